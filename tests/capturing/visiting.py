"""The tests' pages and programs, with and without capture."""

import contextlib
import re
import shutil
import tomllib
from pathlib import Path

from gpuprof.capturing.options import Options
from gpuprof.capturing.page.realms import Realms
from gpuprof.capturing.page.server import FolderServer

PAGES = Path(__file__).parent / "pages"
PROGRAMS = Path(__file__).parent / "programs"
# A page has ended once it has been quiet for so long.
BRIEFLY = {"offline": True, "idle": 0.6}


def results_in(printed):
    return sorted(re.findall(r"result (.*)", printed))


def uncaptured(folder, page, count=0):
    """What a page prints in a browser with no hooks in it, up to "result done" or so many results."""
    lines = []
    with contextlib.closing(FolderServer(folder)) as server:
        realms = Realms(Options(offline=True), "", lambda *_: None, lines.append)
        with contextlib.closing(realms.tools):

            def pump(is_done):
                while not is_done():
                    realms.tools.handle_next(0.05)

            pump(lambda: realms.tab)
            realms.tools.send(realms.tab, "Page.navigate", url=f"http://127.0.0.1:{server.server_port}/{page}")
            pump(lambda: "result done" in lines and len(results_in("\n".join(lines))) >= count)
    return results_in("\n".join(lines))


def write_page(project, script, body=""):
    shutil.copy(PAGES / "gpu.js", project.folder)
    head = 'import { open, simple, unary } from "./gpu.js";'
    return project.write("page.html", f'<!doctype html>{body}<script type="module">{head}\n{script}</script>')


def write_program(project, code):
    shutil.copy(PROGRAMS / "gpu.py", project.folder)
    project.write("program.py", code)
    head = "import numpy as np\nfrom gpu import Gpu, unary, wgpu\ngpu = Gpu()\n"
    return project.write("program.py", head + (project.folder / "program.py").read_text())


def by_label(capture):
    return {kernel.label: kernel for kernel in capture.kernels}


def manifest(capture, name):
    """Of the kernel with this label, or of the folder with this name."""
    folder = by_label(capture)[name].folder if name in by_label(capture) else name
    return tomllib.loads(Path(capture.folder, folder, "kernel.toml").read_text(encoding="utf-8"))
