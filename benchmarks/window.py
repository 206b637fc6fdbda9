"""How quick the window is. Run it on a display, or under xvfb-run. Memory is read on Linux."""

import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks.common import met
from gpuprof.api import authoring
from gpuprof.engine.events import Sampled, Updated
from gpuprof.report import history
from gpuprof.report.records import Sample
from gpuprof.ui.application import create_window

SAMPLES = 1_000_000
CYCLES = 200
START = """
import os
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
import gpuprof.cli.actions, gpuprof.cli.commands
from gpuprof.ui.application import create_window
application = QApplication([])
QTest.qWaitForWindowExposed(create_window())
application.processEvents()
print(flush=True)
os._exit(0)
"""


def wait(condition):
    """Returns the seconds waited, and the longest gap between turns of the event loop."""
    loop, timer, times = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer), [time.perf_counter()]
    timer.timeout.connect(lambda: (times.append(time.perf_counter()), condition() and loop.quit()))
    timer.start()
    loop.exec()
    timer.stop()
    timer.timeout.disconnect()
    return times[-1] - times[0], float(np.diff(times).max())


def pause(seconds):
    until = time.perf_counter() + seconds
    return wait(lambda: time.perf_counter() > until)


def report(what, values, limit):
    print(
        f"{what}: median {statistics.median(values):.3f} s, worst {max(values):.3f} s; {met(max(values) <= limit)}",
        flush=True,
    )


def start_up():
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", START], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        return time.perf_counter() - started


def edit(window, text):
    """Type over the first line."""
    editor = window.editor.current_view()
    editor.setTextCursor(editor.cursor_at(1, 1, 1000))
    QTest.keyClicks(editor, text)


def diagnostic(window, number):
    edit(window, f"const a = b{number};")
    return wait(lambda: any(f"`b{number}`" in p.message for p in window.editor.current_view().problems))[0]


def long_file(window, folder):
    """A bare file, so that each edit is also guessed at. It is a chain of 1,000 functions, a line for each."""
    functions = [f"fn f{n + 1}(x: f32) -> f32 {{ return f{n}(x) * 0.5 + {n}.0; }}" for n in range(1000)]
    lines = [
        "const a = 0;",
        "@group(0) @binding(0) var<storage, read_write> y: array<f32>;",
        "fn f0(x: f32) -> f32 { return x; }",
    ]
    lines += [*functions, "@compute @workgroup_size(1) fn main() { y[0] = f1000(y[0]); }"]
    (path := Path(folder, "long.wgsl")).write_text("\n".join(lines))
    window.workspace.open(path)
    wait(lambda: window.state.compiled and window.state.kernel.path == path)
    times = [diagnostic(window, number) for number in range(10)]
    window.workspace.save()
    return times


def verdict(window, number):
    edit(window, f"const a = {number};")
    state = window.state
    return wait(lambda: not state.running and "check passed" in state.verdict and not state.is_stale(state.rows[-1]))[0]


def stop(window):
    window.state.setup.options["time"] = "100"
    window.menus.actions["Run"].trigger()
    pause(1.5)
    window.menus.actions["Stop"].trigger()
    window.state.setup.options["time"] = ""
    return wait(lambda: not window.state.running)[0]


def flood(window):
    """Made-up samples take a run's real path from the engine thread, far faster than any adapter makes them."""
    before = window.state.report

    def work(_, job):
        result, samples, rng = replace(before.results[-1], samples=()), [], np.random.default_rng(0)
        job.emit(Updated(0, result))
        for number in range(SAMPLES // 1000):
            times = (100 + rng.exponential(3, 1000)).tolist()
            samples += (batch := tuple(Sample(number // 50, 1, us + 20, us, 5.0) for us in times))
            job.emit(Sampled(0, batch))
            time.sleep(0.005)
        history.add(after := replace(before, results=(replace(result, samples=tuple(samples)),)).analysed())
        return after

    window.workspace.running.submit("run", work, lambda: None)
    stall = max(wait(lambda: not window.state.running)[1], pause(2)[1])
    assert window.state.rows[0].samples.count == SAMPLES
    return stall


def resident_mib(window):
    gc.collect()
    engines = window.workspace.running.engine, window.workspace.compiling.engine
    ids = [
        os.getpid(),
        *(worker.process.pid for engine in engines for worker in engine.workers.values() if worker.process),
    ]
    return [round(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256) for pid in ids]


def main(folder):
    os.environ["GPUPROF_HOME"] = folder
    report("Window up", [start_up() for _ in range(5)], 2)
    application, window = QApplication([]), create_window()
    report("Last key to diagnostic, in 1,000 lines", long_file(window, folder), 0.5)
    window.workspace.create(authoring.TEMPLATES / "elementwise" / "kernel.toml", Path(folder, "kernel"))
    window.state.setup.params["n"] = "16384"
    wait(lambda: window.state.compiled)
    report("Last key to diagnostic", [diagnostic(window, number) for number in range(10)], 0.5)
    edit(window, "const a = 0;")
    report("Stop", [stop(window) for _ in range(3)], 1)
    window.menus.actions["Live"].trigger()
    verdict(window, 1000)
    times = []
    for cycle in range(CYCLES + 1):
        times.append(verdict(window, cycle))
        if cycle % 50 == 0 and sys.platform == "linux":
            print(
                f"After {cycle} edits and runs, MiB in the window and its workers: {resident_mib(window)}",
                flush=True,
            )
    report("Last key to live verdict", times, 2)
    window.menus.actions["Live"].trigger()
    report(f"Longest stall while {SAMPLES:,} samples arrive", [flood(window)], 0.1)
    window.close()
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        main(home)
