import itertools
import threading
from dataclasses import replace
from functools import partial

import pytest

import gpuprof
from gpuprof.api import live, service
from gpuprof.api.options import Request
from gpuprof.engine.supervisor import Worker
from gpuprof.files import Files
from gpuprof.worker.activities import Activity
from gpuprof.worker.messages import Doing, TakeSamples
from tests.helpers import DOUBLE, KERNELS, QUICK

SAXPY = KERNELS / "saxpy.toml"


@pytest.fixture
def calls(monkeypatch):
    """Each call to any worker, with the activities that it announced. Also the calls that began during another."""
    made, overlapping = [], []
    busy = threading.Lock()
    call, receive = Worker.call, Worker._receive

    def watched_call(worker, caller, timeout_s, message):
        if not busy.acquire(blocking=False):
            overlapping.append(message)
            return call(worker, caller, timeout_s, message)
        made.append((message, []))
        try:
            return call(worker, caller, timeout_s, message)
        finally:
            busy.release()

    def watched_receive(worker, activity):
        frame, reply = receive(worker, activity)
        if isinstance(reply, Doing):
            made[-1][1].append(reply.activity)
        return frame, reply

    monkeypatch.setattr(Worker, "call", watched_call)
    monkeypatch.setattr(Worker, "_receive", watched_receive)
    return made, overlapping


def test_simulating_never_runs_beside_a_timed_sample(calls, monkeypatch):
    monkeypatch.setattr("gpuprof.engine.jobs.GROUP_CASES", 4)
    # The simulator has a worker of its own, which could work while the device's is timed.
    options = {"params": {"n": [64, 65, 66]}, "adapter": ["wgpu", "simulator"], **QUICK, "sanitize": True}
    results = gpuprof.run(SAXPY, **options).results
    made, overlapping = calls
    assert not overlapping
    # Each simulation's outcome came back with its call, so none was left running.
    assert [result.simulation.share for result in results] == [1] * 6
    phases = []
    for message, activities in made:
        if isinstance(message, TakeSamples):
            assert Activity.SIMULATING not in activities
            phases.append("timing")
        elif Activity.SIMULATING in activities:
            phases.append("simulating")
    groups = {result.group for result in results if result.samples}
    assert len(groups) > 1
    # Nor does one come between the rounds of a group, where it would let the GPU's clocks fall.
    assert [phase for phase, _ in itertools.groupby(phases)] == ["simulating", "timing"] * len(groups)


def test_a_pin_is_simulated_once_for_many_edits_and_keeps_its_fault(project, calls):
    racy = DOUBLE.replace("if id.x", "last = id.x;\n    if id.x") + "var<workgroup> last: u32;"
    request = Request.of("run", project.kernel(racy), QUICK | {"sanitize": True})
    pin = live.Pin(live.single_case(request, "default"))
    counts = []
    for text in (DOUBLE, DOUBLE + "\n", racy + "\n"):
        calls[0].clear()
        edited = replace(request, files=Files({str(project.folder / "k.wgsl"): text}))
        job = service.shared_engine().submit(partial(live.time_edit, request=edited, pin=pin, variant="default"))
        pinned, edit = job.wait().results
        assert ([fault.code for fault in pinned.faults], bool(edit.faults)) == (["race"], text.startswith(racy))
        counts.append(sum(Activity.SIMULATING in activities for _, activities in calls[0]))
    assert counts == [2, 1, 1]
