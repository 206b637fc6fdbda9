"""Time and memory at the usual size and at ten times that, each in a new process. Memory is read on Linux.

python -m benchmarks.scale [parsing | help | steps | samples | cases | variants | buffer | gibibyte ...]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuprof
from benchmarks.common import KERNELS, met
from gpuprof.api import service
from gpuprof.wgsl.passes import rewrites
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.uniformity import uniformity_warnings
from gpuprof.wgsl.shader import load_shader


def check_variants(count):
    manifest = (KERNELS / "tiny.toml").read_text().replace("tiny.wgsl", (KERNELS / "tiny.wgsl").as_posix())
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "k.toml")).write_text(manifest + "".join(f"variants.v{i} = {{}}\n" for i in range(count)))
        return gpuprof.check(path)


# Each gives its report, and how much of the thing it did.
JOBS = {
    "steps": lambda k: (gpuprof.check("wave", strategy="multi-dispatch", params={"nsteps": 200 * k}), 200 * k),
    "samples": lambda k: (r := gpuprof.run(KERNELS / "tiny.toml", batch=1, time=k), len(r.results[0].samples)),
    "cases": lambda k: (gpuprof.run("log_abs", params={"n": range(1, 20 * k + 1)}, time=0.02), 20 * k),
    "variants": lambda k: (check_variants(40 * k), 40 * k),
    "buffer": lambda k: (gpuprof.check("copy", params={"n": 3 * 2**20 * k}), 12 * 2**20 * k),
    "gibibyte": lambda _: (gpuprof.check("copy", params={"n": 2**28}), 2**30),
}


def peak_mib():
    ids = ["self", service.shared_engine().workers[""].process.pid]
    return sum(int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) for pid in ids) / 1024


def measure(name, factor):
    gpuprof.run(KERNELS / "tiny.toml", time=0.01)
    before, started = peak_mib(), time.perf_counter()
    report, amount = JOBS[name](factor)
    outcome = {str(result.check.status) for result in report.results}
    print(json.dumps([amount, time.perf_counter() - started, peak_mib() - before, *outcome]))


def job(name):
    for factor in (1,) if name == "gibibyte" else (1, 10):
        output = subprocess.check_output([sys.executable, "-m", "benchmarks.scale", "--one", name, str(factor)])
        amount, seconds, mib, *outcome = json.loads(output)
        print(f"{name} {amount:,}: {seconds:.2f} s, {mib:,.0f} MiB more at the peak; {', '.join(outcome)}", flush=True)


def parsing():
    function = "#ifdef A\nfn f{0}(t: u32) -> u32 {{\n  var s = w[t];\n  for (var i = 0u; i < N; i++) {{\n"
    function += "    var k: u32;\n    s += k + i * {{{{B}}}};\n  }}\n  return s;\n}}\n#endif\n"
    for lines in (1000, 10_000):
        calls = " ".join(f"w[t] = f{i}(t);" for i in range(lines // 10))
        text = "#define N 4u\nvar<workgroup> w: array<u32, 8>;\n" + "".join(map(function.format, range(lines // 10)))
        text += "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) t: u32) "
        text += f"{{ {calls} workgroupBarrier(); }}"
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "k.wgsl")).write_text(text)
            started = time.perf_counter()
            shader = load_shader(path, Context({"A": True, "B": 2}))
            shader.changes_by(rewrites.FOR_WGPU)[0].source()
            shader.reflection.entry_point("main")
            shader.reflection.typer.type_all()
            uniformity_warnings(shader.reflection)
            print(f"parsing {lines:,} lines: {time.perf_counter() - started:.2f} s")


def help_time():
    times = []
    for _ in range(9):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "gpuprof", "--help"], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    print(f"--help: {statistics.median(times):.2f} s, {met(statistics.median(times) < 0.3)}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure(sys.argv[2], int(sys.argv[3]))
    else:
        for chosen in sys.argv[1:] or ["parsing", "help", *JOBS]:
            job(chosen) if chosen in JOBS else {"parsing": parsing, "help": help_time}[chosen]()
