"""Whether a slow link changes any figure: `python -m benchmarks.remote`.

It starts an OpenSSH server on loopback, and reaches it through a relay that adds 50 ms to each round trip.
"""

import os
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import gpuprof
from benchmarks.common import KERNELS, met, print_adapter
from gpuprof.api import live
from gpuprof.api.options import Request
from gpuprof.engine.thread import Engine
from gpuprof.files import Files
from gpuprof.report.records import Clock
from gpuprof.report.statistics import unpaired_ratio
from gpuprof.report.text import format_time
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, Project
from tests.servers import Cable, SshServer

ROUND_TRIP_S = 0.05
RUNS = 6
EDITS = 10
LARGER = {"softmax": {"rows": 2048, "cols": 4096}, "matmul": {"M": 2048, "N": 2048, "K": 2048}}
DATA_VALUES = 2**23
WORK = {
    "softmax": ("softmax", {"variant": "tuned"}),
    "matmul": ("matmul", {"variant": "tuned"}),
    "a tiny dispatch, `submit-each`": (KERNELS / "tiny.toml", {"strategy": "submit-each"}),
}


def spelled(times):
    return f"{format_time(statistics.median(times))} ({format_time(min(times))} to {format_time(max(times))})"


def compare_times(far, is_software):
    """Two runs differ by more than each one's own interval, even here, so the ratio's interval is from several."""
    print(f"| Work | Clock | Here, over {RUNS} runs | Through the link | Ratio, with its interval | |")
    print("|---|---|--:|--:|--:|---|")
    for name, (kernel, options) in WORK.items():
        sized = {} if is_software or not isinstance(kernel, str) else {"params": LARGER[kernel]}
        runs = [
            gpuprof.run(kernel, sanitize=False, **options, **sized, **where).results[0] for where in ({}, far) * RUNS
        ]
        for clock in (Clock.GPU, Clock.WALL):
            times = [result.estimate(clock).median for result in runs]
            here, there = times[::2], times[1::2]
            value, low, high = unpaired_ratio(there, here, 0.0)
            cells = [name, "GPU" if clock is Clock.GPU else "wall", spelled(here), spelled(there)]
            print(f"| {' | '.join(cells)} | {value:.3f} ({low:.3f} to {high:.3f}) | {met(low <= 1 <= high)} |")


def verdict_s(where):
    """From an edit to its verdict, as the window gets it: a compile on one engine, and then a run on another."""
    compiling, running = Engine(), Engine()
    request = Request.of("run", "softmax", where)
    source = request.load()[0].variants["tuned"].stages[0].source
    pin = live.Pin(live.single_case(request, "tuned"))
    seconds = []
    for edit in range(EDITS + 1):
        edited = replace(request, files=Files({str(source): f"{source.read_text()}\nconst EDIT = {edit};"}))
        live.keep_warm(running, request.selection.adapters[0], on=True)
        time.sleep(0.5)
        started = time.perf_counter()
        compiling.submit(lambda job, edited=edited: list(live.compile_variants(job, edited, ["tuned"]))).wait()
        report = running.submit(lambda job, edited=edited: live.time_edit(job, edited, pin, "tuned")).wait()
        seconds.append(time.perf_counter() - started)
        assert live.verdict(report).endswith("check passed")
    for engine in (compiling, running):
        engine.close()
    # The first also starts the workers.
    return statistics.median(seconds[1:]), max(seconds[1:])


def bytes_sent(folder, cable, far, cache):
    """In each of two processes."""
    project = Project(folder)
    manifest = DOUBLE_MANIFEST.replace('"normal"', '"x.npy"').replace("100", str(DATA_VALUES))
    kernel = project.kernel(DOUBLE.replace("(64)", "(256)"), manifest)
    np.save(folder / "x.npy", np.random.default_rng(0).random(DATA_VALUES, "f4"))
    cached = lambda: {(file.name, file.stat().st_ino) for file in cache.iterdir()}  # noqa: E731
    for _ in range(2):
        before = cable.sent_bytes, cached()
        done = project.cli("run", kernel, "--host", far["host"], "--host-python", far["host_python"])
        assert done.returncode == 0, done.stderr
        yield cable.sent_bytes - before[0], len(cached() - before[1])


def main():
    is_software = print_adapter().software
    with tempfile.TemporaryDirectory() as folder:
        server = SshServer(Path(folder))
        cable = Cable(server.port, ROUND_TRIP_S)
        os.environ["GPUPROF_SSH"] = server.command
        far = {"host": server.add_host("slow", Port=cable.port), "host_python": server.python("slow")}
        try:
            compare_times(far, is_software)
            (here, worst_here), (there, worst_there) = verdict_s({}), verdict_s(far)
            print(
                f"\nA live verdict, the median of {EDITS}: {here:.2f} s here (at worst {worst_here:.2f} s), and ",
                end="",
            )
            print(f"{there:.2f} s through the link (at worst {worst_there:.2f} s): {met(there - here <= 1)}")
            first, second = bytes_sent(Path(folder, "kernel"), cable, far, server.home("slow") / "cache" / "files")
            print(f"A first run sends {first[1]} files in {first[0]:,} bytes, ", end="")
            print(f"and a second {second[1]} files in {second[0]:,} bytes: {met(second[1] == 0)}")
        finally:
            cable.close()
            server.close()


if __name__ == "__main__":
    main()
