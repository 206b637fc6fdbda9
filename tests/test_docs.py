import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from gpuprof.api.options import Options
from gpuprof.cli import flags
from gpuprof.kernel import manifest
from gpuprof.report import exports
from tests.helpers import ROOT, read_csv

EXAMPLE = ROOT / "examples" / "rms_norm"


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", page("tutorial"), re.DOTALL)


def test_the_tutorials_commands_run_as_written(tmp_path):
    for name in ("rms_norm.wgsl", "kernel.toml", "reference.py", "from_python.py"):
        shutil.copy(EXAMPLE / name, tmp_path)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in "".join(blocks("sh")).splitlines():
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, check=False
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
    assert [row["check"] for row in read_csv(tmp_path / "results.csv")] == ["pass"] * 3
    assert blocks("toml") + blocks("python") == [
        (EXAMPLE / name).read_text() for name in ("kernel.toml", "reference.py")
    ]


def test_every_key_flag_option_and_column_is_documented():
    keys = (*manifest._KERNEL_KEYS, *manifest._SHARED_KEYS, *manifest._BUFFER_KEYS, *manifest._STAGE_KEYS)
    switches = re.findall(r'"(-[-\w]+)"', Path(flags.__file__).read_text(encoding="utf-8"))
    wanted = {
        "manifest": keys,
        "command-line": switches,
        "python": Options.__annotations__,
        "reports": (*exports.RESULT_COLUMNS, *exports.SAMPLE_COLUMNS),
    }
    assert [
        (name, word)
        for name, words in wanted.items()
        for word in words
        if not re.search(rf"[`\[ ]{word}\b", page(name))
    ] == []


def test_links_between_pages_lead_somewhere():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        links = re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8"))
        assert [link for link in links if not (path.parent / link).exists()] == []
