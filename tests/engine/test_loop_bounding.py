from dataclasses import replace

import pytest

import gpuprof
from benchmarks.plain import load
from gpuprof.engine.session import Session
from gpuprof.engine.warm_up import Clocks, Movement
from gpuprof.errors import DeviceError
from gpuprof.report.records import Clock, Speedup, Verdict
from gpuprof.worker.messages import CheckUnbounded, Conclude, LoadUnbounded, TakeSamples
from gpuprof.worker.runners import PlanRunner
from tests.helpers import KERNELS, QUICK, STEADY, made_up, report_of

LOOP = "var s = 0.0; for (var k = 0u; k < 8u; k++) { s += x[i]; } y[i] = s;"


def test_only_a_kernel_with_loops_that_has_passed_is_timed_without_bounding(project):
    def speedup(body, reference="8 * x", **options):
        (result,) = gpuprof.run(project.elementwise(body, reference), **QUICK, **options).results
        return result.unbounded_speedup

    found = speedup(LOOP)
    assert found.low <= found.value <= found.high
    assert speedup(LOOP, reference="9 * x") is None
    assert speedup(LOOP, runtime_checks=False) is None
    assert speedup(LOOP.replace("for", "\n#pragma unroll\nfor")) is None


def test_the_twin_is_other_code_and_must_pass_too(bench, project, monkeypatch):
    runner = bench._runners[7] = load(bench, project.elementwise(LOOP, "8 * x"))
    assert bench.check_unbounded(7)
    bench.load_unbounded(7, 8)
    assert bench._runners[8].loaded.pipelines[0].pipeline is not runner.loaded.pipelines[0].pipeline
    monkeypatch.setattr(PlanRunner, "unpacked", lambda self, name: -self.problem.input("x"))
    assert not bench.check_unbounded(7)
    bench.release([7, 8], forget_data=True)


def test_it_is_checked_before_the_warm_up_and_timed_while_the_clocks_are_up(project, monkeypatch):
    send, steps = Session.send, []
    monkeypatch.setattr(Session, "send", lambda self, c, call: steps.append(type(call)) or send(self, c, call))
    monkeypatch.setattr(Clocks, "moved", lambda _: steps.append(Clocks) or Movement.STEADY)
    gpuprof.run(project.elementwise(LOOP, "8 * x"), **QUICK)
    loaded = steps.index(LoadUnbounded)
    assert steps.index(CheckUnbounded) < steps.index(TakeSamples) < loaded < steps.index(Conclude)
    assert steps[loaded + 1 :][:6] == [Clocks, TakeSamples, TakeSamples] * 2


@pytest.mark.parametrize("fatal", [CheckUnbounded, LoadUnbounded])
def test_a_crash_without_bounding_does_not_cost_the_case_its_result(project, monkeypatch, fatal):
    send = Session.send

    def crashing(self, contender, call):
        if isinstance(call, fatal):
            contender.worker.close(gently=False)
            raise DeviceError("the worker process crashed")
        return send(self, contender, call)

    monkeypatch.setattr(Session, "send", crashing)
    report = gpuprof.run([project.elementwise(LOOP, "8 * x"), KERNELS / "saxpy.toml"], **QUICK)
    assert [(result.check.status, bool(result.wall_us)) for result in report.results] == [("pass", True)] * 2
    assert "not timed without loop bounding, as the worker process crashed" in report.results[0].message


@pytest.mark.parametrize(
    ("ratio", "found"), [((24.3, 24.1, 24.5), True), ((1.05, 1.04, 1.06), False), ((2, 0.9, 4), False)]
)
def test_the_finding_gives_the_factor_where_it_surely_matters(ratio, found):
    result = replace(made_up("a", STEADY), unbounded_speedup=Speedup(*ratio, Verdict.FASTER, Clock.GPU, ""))
    findings = [f for f in report_of(result).results[0].findings if f.code == "loop-bounding"]
    assert ["24.30× faster" in f.evidence and "--adapter dawn" in f.remedy for f in findings] == (
        [True] if found else []
    )
