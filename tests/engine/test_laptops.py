"""Slow GPUs, wandering clocks, lost stamps and lost devices. No adapter here has them, so readings are altered."""

import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

import gpuprof
from gpuprof.engine import calibration, roofline, warm_up
from gpuprof.engine.session import MAX_LOSSES, Session
from gpuprof.engine.supervisor import Worker
from gpuprof.engine.warm_up import Movement
from gpuprof.errors import Cause, DeviceError
from gpuprof.report.adapter import Adapter, AdapterKind
from gpuprof.worker.messages import Prepare, TakeSamples
from tests.helpers import KERNELS, QUICK

SAXPY = KERNELS / "saxpy.toml"
GROUP_FLOPS = calibration._kernel(calibration.Fixture.CANARY).flops.number({"groups": 1, "turns": 16})


@pytest.mark.parametrize(("tflops", "groups"), [(60, 8192), (10, 8192), (2.6, 4096), (0.1, 128), (0.001, 16)])
def test_the_canary_fits_the_gpus_speed(monkeypatch, tflops, groups):
    monkeypatch.setattr(calibration, "_load", lambda _s, _c, _a, _n, groups, batch: groups)
    monkeypatch.setattr(calibration, "time_fixture", lambda _, groups, __: [groups * GROUP_FLOPS / tflops / 1e6])
    session = SimpleNamespace(release=lambda _: None)
    assert calibration._fitting_groups(session, "", Adapter("gpu", kind=AdapterKind.INTEGRATED)) == groups


@pytest.mark.parametrize(("kind", "most_s"), [(AdapterKind.INTEGRATED, 3.1), (AdapterKind.DISCRETE, 9.1)])
def test_clocks_that_wander_are_not_chased_for_long(monkeypatch, kind, most_s):
    """Over 100 turns the canary slows by a tenth now and then, and recovers, as a throttled laptop's does."""
    gpu = SimpleNamespace(now=100.0, canary_us=100.0)
    worker = SimpleNamespace(loaded_s=0.0, loaded_at=0.0, canary_us=None, open=lambda _: Adapter("gpu", kind=kind))

    def time_fixture(*_):
        gpu.now += warm_up.BURST_S
        return [gpu.canary_us]

    monkeypatch.setattr(warm_up, "time", SimpleNamespace(monotonic=lambda: gpu.now))
    monkeypatch.setattr(calibration, "fixture", lambda *_: SimpleNamespace(pace=SimpleNamespace(sample_s=0.002)))
    monkeypatch.setattr(calibration, "time_fixture", time_fixture)
    monkeypatch.setattr(roofline, "recorded_canary_us", lambda *_: None)
    job = SimpleNamespace(engine=SimpleNamespace(worker=lambda _: worker))
    clocks = warm_up.Clocks(SimpleNamespace(job=job, small_falls=Counter()), "")
    warming_s = len(list(clocks.warm_up())) * warm_up.BURST_S
    dice = random.Random(0)
    for _ in range(100):
        gpu.now += 0.2
        gpu.canary_us = dice.uniform(85, 115)
        if clocks.moved() is Movement.FELL:
            warming_s += len(list(clocks.warm_up())) * warm_up.BURST_S
    assert warming_s < most_s
    gpu.now += 0.2
    gpu.canary_us = 570
    assert clocks.moved() is Movement.FELL


def test_a_lost_stamp_costs_its_sample_and_not_the_gpu_time(monkeypatch):
    call, dice = Session.call, random.Random(0)

    def sometimes_stripped(self, contender, message):
        answer = call(self, contender, message)
        if not isinstance(message, TakeSamples):
            return answer
        return [replace(reading, gpu_us=None) if dice.random() < 0.2 else reading for reading in answer]

    monkeypatch.setattr(Session, "call", sometimes_stripped)
    (result,) = gpuprof.run(SAXPY, time=0.2, batch=1).results
    assert result.gpu_us
    assert "samples are left out, as their GPU timestamps were unusable" in result.message


def test_a_run_ends_after_repeated_losses_and_keeps_what_it_has(monkeypatch, capsys):
    call, tried = Worker.call, []

    def losing(self, caller, timeout_s, message):
        if isinstance(message, Prepare) and message.case.params.get("n", 0) in range(20, 100):
            tried.append(message.case.params["n"])
            raise DeviceError("the device was lost", cause=Cause.DEVICE_LOST)
        return call(self, caller, timeout_s, message)

    monkeypatch.setattr(Worker, "call", losing)
    report = gpuprof.run(SAXPY, params={"n": range(10, 100, 10)}, **QUICK)
    assert len(tried) == MAX_LOSSES
    assert [result.check.status for result in report.results] == ["pass", "error", "error", "error"]
    assert report.exit_code == 3
    assert report.halted in capsys.readouterr().err
