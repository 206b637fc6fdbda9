"""The worker may crash, hang or be killed. The engine says why, and goes on."""

import signal
import sys

import pytest

import gpuprof
from benchmarks.plain import load
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.devices.native import recording
from gpuprof.engine.events import Advanced, Sampled
from gpuprof.plan import model
from tests.helpers import KERNELS, QUICK, Y_U32, assert_passes, checked, has_ended, wait_until

SAXPY = KERNELS / "saxpy.toml"
SLEEPER = (
    "import os, time\ndef double(x):\n    open(__file__ + '.pid', 'w').write(str(os.getpid()))\n    time.sleep(100)"
)


@pytest.mark.skipif(sys.platform != "linux", reason="the fault is in wgpu's compiler for Vulkan")
def test_a_compiler_abort_is_blamed_on_the_compiler_and_the_other_cases_go_on():
    """When wgpu mends this fault, the test needs another kernel that aborts it."""
    report = gpuprof.run([SAXPY, KERNELS / "pointer_argument.toml", KERNELS / "vec3_stride.toml"], **QUICK)
    before, aborted, after = report.results
    assert before.wall_us
    assert after.wall_us
    assert (aborted.check.status, report.exit_code) == ("error", 3)
    assert "the shader compiler crashed (SIGABRT" in aborted.message


def slow_kernel(project, adapter):
    """It outlasts any test on a software adapter. On a GPU it ends by itself, in seconds."""
    turns, workgroups = (4_000_000_000, 4096) if adapter.software else (600_000_000, 1)
    main = f"@compute @workgroup_size(64) fn main() {{ var s = y[0]; for (var k = 0u; k < {turns}u; k++) {{ s = s * s + k; }} y[0] = s; }}"
    kernel = project.expecting(Y_U32 + main, [0])
    return project.write("k.toml", kernel.read_text().replace("workgroups = [1]", f"workgroups = [{workgroups}]"))


@pytest.mark.new_driver
def test_a_kernel_that_does_not_end_times_out(project, adapter):
    slow, after = gpuprof.check([slow_kernel(project, adapter), SAXPY], timeout=1).results
    assert slow.check.exit_code == 3
    assert "timed out after 1 s while running the first dispatch" in slow.message
    assert slow.simulation.clues[0].location.text.count("for (var k") == 1
    assert after.check.passed


def test_a_worker_killed_in_mid_run_costs_one_case():
    killed = []

    def listen(_, event):
        if isinstance(event, Sampled) and not event.warm_up and not killed:
            killed.append(service.shared_engine().workers[""].process)
            killed[0].kill()

    request = Request.of("run", SAXPY, {"params": {"n": [10, 20, 30]}, "time": 0.1})
    report = service.start(service.shared_engine(), request, listen).wait()
    failed = [result for result in report.results if not result.wall_us]
    assert len(failed) == 1
    assert "was killed (SIGKILL)" in failed[0].message
    assert report.exit_code == 3


def test_a_worker_killed_between_runs_is_replaced():
    assert_passes(SAXPY)
    process = service.shared_engine().workers[""].process
    process.kill()
    process.wait()
    assert_passes(SAXPY)


def test_stop_ends_a_hung_call_and_keeps_what_had_finished(project):
    job = service.start(service.shared_engine(), Request.of("check", [SAXPY, project.kernel(reference=SLEEPER)], {}))
    wait_until((project.folder / "ref.py.pid").exists)
    job.stop()
    report = job.wait()
    assert (report.interrupted, [result.kernel for result in report.results]) == (True, ["saxpy"])
    assert checked(SAXPY).check.passed


def test_a_long_iteration_is_cut_into_submits_and_reports_progress(bench, monkeypatch):
    shares = []
    monkeypatch.setattr(model, "SUBMIT_BUDGET_US", 1000)
    monkeypatch.setattr(recording, "PROGRESS_INTERVAL_S", 0)
    monkeypatch.setattr(bench, "progress", shares.append)
    runner = load(bench, KERNELS / "ring_shift.toml")
    assert len(set(shares)) > 1
    runner.time(1, settling=True)
    assert "cut into submits" in runner.notes[0]


def test_a_run_reports_its_phases():
    events = []
    service.start(
        service.shared_engine(), Request.of("run", SAXPY, QUICK), lambda _, event: events.append(event)
    ).wait()
    assert {"Checking", "Timing", "Checking again"} <= {event.text for event in events if isinstance(event, Advanced)}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_the_worker_and_its_children_die_with_their_parent(project, name):
    reference = """
        import os, subprocess
        def double(x):
            child = subprocess.Popen(["sleep", "100"])
            open(__file__ + ".pids", "w").write(f"{os.getpid()} {child.pid}.")
            sum(range(10**11))  # It holds the interpreter's lock."""
    parent = project.start("check", project.kernel(reference=reference))
    marker = project.folder / "ref.py.pids"
    wait_until(lambda: marker.exists() and marker.read_text().endswith("."))
    parent.send_signal(getattr(signal, name))
    parent.communicate()
    assert wait_until(lambda: all(map(has_ended, marker.read_text()[:-1].split())), 20)
