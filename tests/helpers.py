import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

import gpuprof
from gpuprof.errors import Cause, Location
from gpuprof.report.adapter import Adapter
from gpuprof.report.faults import Fault, FaultCode, Note, Simulation
from gpuprof.report.records import Check, OutputCheck, Result, Sample, Status
from gpuprof.report.report import Report
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.shader import load_shader
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax.lexer import split, without_comments
from gpuprof.wgsl.syntax.parser import parse

KERNELS = Path(__file__).parent / "kernels"
ROOT = Path(__file__).parents[1]
RELEASED = Path(__file__).parent / "fixtures" / "release_0_1"
STEADY = np.array([100, 100.1, 99.9, 100, 100.05, 99.95])
QUICK = {"time": 0.02}

Y_U32 = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;\n"
DOUBLE = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&y) { y[id.x] = 2.0 * x[id.x]; }
}
"""
DOUBLE_MANIFEST = """\
source = "k.wgsl"
reference = "ref.py:double"
stages = [{ entry = "main", invocations = ["n"] }]
params = { n = 100 }
buffers.x = { shape = ["n"], init = "normal" }
buffers.y = { shape = ["n"], output = true }
"""


class Project:
    """A user's folder."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def kernel(self, wgsl=DOUBLE, manifest=DOUBLE_MANIFEST, reference="def double(x):\n    return 2 * x\n"):
        self.write("k.wgsl", wgsl)
        self.write("ref.py", reference)
        return self.write("k.toml", manifest)

    def expecting(self, wgsl, expected, more=""):
        """One workgroup of `main`, which must leave these numbers in `y`."""
        stage = 'source = "k.wgsl"\nstages = [{ entry = "main", workgroups = [1] }]\n'
        output = f"buffers.y = {{ shape = [{len(expected)}], output = true, expected = {expected} }}\n"
        return self.kernel(wgsl, stage + output + textwrap.dedent(more))

    def elementwise(self, body, reference, x='init = "normal"', y="", types=("f32", "f32"), n=256, head=""):
        """`body` sets y[i] from x[i]. `reference` is an expression in x and np; `x` and `y` are the buffers' keys."""
        wgsl = f"""{head}
            @group(0) @binding(0) var<storage, read> x: array<{types[0]}>;
            @group(0) @binding(1) var<storage, read_write> y: array<{types[1]}>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
                let i = id.x;
                if i < arrayLength(&y) {{ {body} }}
            }}"""
        manifest = DOUBLE_MANIFEST.replace("n = 100", f"n = {n}").replace('init = "normal"', x)
        manifest = manifest.replace("output = true", f"output = true, {y}".rstrip(", "))
        return self.kernel(wgsl, manifest, f"import numpy as np\ndef double(x):\n    return {reference}\n")

    def shader(self, text, folders=(), **params):
        return load_shader(self.write("k.wgsl", text), Context(params, folders))

    def words(self, text, **params):
        return " ".join(token.text for token in split(without_comments(self.shader(text, **params).module.source)))

    def cli(self, *arguments, **options):
        command = [sys.executable, "-m", "gpuprof", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *arguments):
        """The command, left running. It hears Ctrl+C even if this process does not."""
        command = [sys.executable, "-m", "gpuprof", *map(str, arguments)]
        hear = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True, preexec_fn=hear)


def reflect(text):
    """Of plain WGSL, with no preprocessing."""
    return Reflection(parse(Source.of("k.wgsl", text)))


def checked(kernel, **options):
    (result,) = gpuprof.check(kernel, **options).results
    return result


def assert_passes(kernel, **options):
    results = gpuprof.check(kernel, **options).results
    assert results
    assert [(r.title, r.message) for r in results if not r.check.passed] == []
    return results


def released_home(project, monkeypatch):
    """Release 0.1's project in this folder, and the data folder that it left."""
    shutil.copytree(RELEASED / "project", project.folder, dirs_exist_ok=True)
    for path in filter(Path.is_file, (RELEASED / "home").rglob("*")):
        text = path.read_text(encoding="utf-8").replace("@PROJECT@", project.folder.as_posix())
        project.write(path.relative_to(RELEASED), text.encode())
    monkeypatch.setenv("GPUPROF_HOME", str(project.folder / "home"))
    return project.folder / "home"


def contains(new, old):
    """Whether JSON holds all that older JSON did."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(contains, new, old)) if isinstance(old, list) else new == old


def has_ended(pid):
    try:
        return "zombie" in Path("/proc", str(pid), "status").read_text()
    except OSError:
        return True


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def made_up(variant, times, per_round=1, wall_extra=1.0, **fields):
    """A timed result with these GPU times, for the code that only does arithmetic on them."""
    samples = tuple(Sample(i // per_round, 1, float(t) + wall_extra, float(t), 0.1) for i, t in enumerate(times))
    defaults = {
        "kernel": "k",
        "strategy": "single-pass",
        "params": {},
        "adapter": Adapter("gpu", kind="discrete"),
        "check": Check(Status.PASS),
    }
    return Result(**{**defaults, "variant": variant, "samples": samples, **fields})


def made_up_race(path="k.wgsl", lines=(6, 5), index=1, severity="error"):
    """Between two lines of `DOUBLE`."""
    here, there = (Location(str(path), line, 5, DOUBLE.splitlines()[line - 1], 2) for line in lines)
    message = f"invocation {index} writes <b>y</b>[{index}]"
    return Fault(FaultCode.RACE, severity, here, message, "add a barrier", "y", notes=(Note("it is read here", there),))


def faulty(*faults, share=1.0):
    """The fields of a result whose outputs are right, and that fails by these faults."""
    check = Check(Status.FAIL, "race at line 6", (OutputCheck("y", 100),), cause=Cause.FAULT)
    return {"check": check, "faults": faults or (made_up_race(),), "simulation": Simulation(share)}


def report_of(*results, **fields):
    return Report(1, "run", "2026-01-01T00:00:00+00:00", results, **fields).analysed()


def c_names(*packages):
    """Of WebGPU's C interface, those that these packages of devices use."""
    texts = (p.read_text(encoding="utf-8") for name in packages for p in (ROOT / "gpuprof/devices" / name).glob("*.py"))
    return set(re.findall(r"\b_?libf?\.((?:wgpu|WGPU)\w+)", "".join(texts)))


def shell(command, folder):
    """As typed by someone who has activated this environment."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path}
    return subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False)
