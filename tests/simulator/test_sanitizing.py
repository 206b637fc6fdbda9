"""The sanitizer beside a real device: its budget, its samples, and its place in each command."""

import math

import numpy as np
import pytest

import gpuprof
from gpuprof.api.options import Request
from gpuprof.engine import sanitizing
from gpuprof.kernel.catalog import builtin_names
from gpuprof.plan.case import Case
from gpuprof.report.records import Settings
from gpuprof.report.text import format_roughly
from gpuprof.simulator.sampling import EdgesFirst
from gpuprof.simulator.tour import Tour
from gpuprof.worker.simulating.sanitizer import Sanitizing
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, QUICK, checked
from tests.simulator.sanitized import found, write

UNGUARDED = DOUBLE.replace("if id.x < arrayLength(&y) ", "")


@pytest.mark.parametrize("counts", [(1, 1, 1), (1000, 1, 1), (7, 5, 3), (1, 9, 1)])
def test_a_sample_starts_at_the_edges_and_comes_to_each_workgroup_once(counts):
    order = EdgesFirst(counts)
    first = order.take(order.leaders)
    total = math.prod(counts)
    assert {0, counts[0] - 1, total - counts[0], total - 1} <= set(first)
    rest = [order.take(13) for _ in range(total // 13 + 1)]
    assert sorted(np.concatenate([first, *rest])) == list(range(total))


def test_a_sweep_shares_its_budget():
    case = Case(None, None)
    assert [sanitizing.budget_s(Settings(), case, n) for n in (1, 20, 40, 10_000)] == [1, 1, 0.5, 0.1]
    assert [sanitizing.budget_s(Settings(sanitize=given), case, 40) for given in (0, 3, "all")] == [0, 3, math.inf]


def test_a_case_with_a_fault_fails_and_is_still_timed(project):
    manifest = project.kernel(UNGUARDED)
    report = gpuprof.run(manifest, sanitize="all", **QUICK)
    (result,) = report.results
    assert (result.outcome, report.exit_code, result.simulated) == ("fail (out-of-bounds)", 1, 1)
    assert result.time_us
    off = checked(manifest, sanitize=False)
    assert (off.outcome, off.simulated) == ("pass", None)


def test_hard_sanitizes_its_sizes(project):
    manifest = project.kernel(UNGUARDED, DOUBLE_MANIFEST.replace("n = 100", "n = 128"))
    assert checked(manifest, sanitize="all").outcome == "pass"
    result = checked(manifest, hard=True, sanitize="all")
    assert result.outcome == "fail (out-of-bounds)"
    assert result.faults[0].message.startswith("with n=1, invocation 1 writes y[1]")


def test_tune_passes_over_a_finalist_with_a_fault(project):
    wgsl = "const WG = 64u;\n" + UNGUARDED.replace("(64)", "(WG)")
    manifest = project.kernel(wgsl, DOUBLE_MANIFEST.replace("n = 100", "n = 100, WG = 50") + "tune = { WG = [50, 64] }")
    report = gpuprof.tune(manifest, sanitize="all", **QUICK)
    assert {r.params["WG"]: r.outcome for r in report.results} == {50: "pass", 64: "fail (out-of-bounds)"}
    assert [report.results[index].params["WG"] for index in report.winners] == [50]


@pytest.fixture
def one_batch_each(monkeypatch):
    """As a budget would that fits one batch of each dispatch, on a machine of any speed."""
    monkeypatch.setattr(Tour, "_end_of_turn", lambda self, index: 0.0)
    monkeypatch.setattr(Tour, "_has_time_to_go_on", lambda self, step_s, index: False)


def sampled(bench, manifest, **options):
    (case,) = Request.of("check", manifest, options).cases()
    try:
        return bench.prepare(None, case, Settings(), None, False, Sanitizing(60.0)).result
    finally:
        bench.release([], forget_data=True)


@pytest.mark.parametrize("strategy", ["single-pass", "megakernel"])
def test_a_sample_of_the_last_step_starts_from_the_state_of_the_device(project, bench, one_batch_each, strategy):
    wgsl = """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<storage, read> table: array<u32>;
        fn step(i: u32, step: u32) { y[i] += table[y[i] + u32(i == 8191u)]; }"""
    manifest = """source = "k.wgsl"
        steps = 5
        workgroup_size = 64
        stages = [{ each = "step", over = 8192 }]
        buffers.y = { shape = [8192], init = "zeros", output = true }
        buffers.table = { shape = [5], init = "ones" }"""
    result = sampled(bench, project.kernel(wgsl, manifest), strategy=strategy)
    (fault,) = result.faults
    assert (fault.severity, fault.index, fault.invocation.step, fault.invocation.id[0]) == ("error", (5,), 4, 8191)
    assert result.simulated == 2 * 64 / (5 * 128)


def test_a_sample_is_tried_at_other_subgroup_sizes(project, bench, one_batch_each):
    sound = "let sum = subgroupAdd(1u);\ny[i] = x[i] * f32(min(sum, 1u));"
    assert sampled(bench, write(project, sound, "x", size=64, groups=128)).faults == ()
    sensitive = "y[i] = x[i] * f32(subgroupAdd(1u) < 64u);"
    result = sampled(bench, write(project, sensitive, "x", size=64, groups=128))
    assert (found(result), result.simulated) == ([("warning", "subgroup-size", "subgroupAdd(1u)")], 0.5)


def test_the_driver_is_the_suspect_when_only_the_device_is_wrong(project):
    """wgpu does not zero a loop's variable again, unless gpuprof rewrites the loop."""
    body = "for (var k = 0; k < 3; k++) { var sum: f32; sum += x[i]; y[i] = sum; }"
    result = checked(write(project, body, "x"), rewrites=False, sanitize="all")
    assert (result.outcome, result.faults) == ("fail", ())
    assert "the driver or its compiler is the suspect" in result.simulation.clues[-1].message
    wrong = checked(write(project, "y[i] = -x[i];", "x"), sanitize="all")
    assert not any("driver" in clue.message for clue in wrong.simulation.clues)


def test_what_cannot_be_simulated_is_no_failure(project, bench, monkeypatch):
    monkeypatch.setattr("gpuprof.simulator.code.MAX_BATCH_BYTES", 1)
    result = sampled(bench, project.kernel())
    assert (result.outcome, result.simulated) == ("pass", 0)
    assert result.simulation.limit.startswith("not simulated, as its variables need")


def test_what_needs_times_says_that_the_simulator_has_none(project):
    done = project.cli("run", project.kernel(), "--adapter", "simulator")
    assert (done.returncode, "the simulator has no times" in done.stderr) == (0, True)
    for command in (["doctor"], ["tune", "softmax"]):
        done = project.cli(*command, "--adapter", "simulator")
        assert (done.returncode, "choose another adapter" in done.stderr) == (2, True)


SMALL = {
    "copy": {"n": 5000}, "extent": {"n": 5000}, "attention": {"heads": 2, "cache": 70}, "wave": {"nsteps": 6},
    "matmul": {"M": 40, "N": 36, "K": 20}, "matmul_f16": {"M": 32, "N": 32, "K": 32}, "softmax": {"rows": 5},
    "life": {"generations": 3},
}  # fmt: skip


@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_is_clean(name):
    results = gpuprof.check(name, variants="all", params=SMALL.get(name, {}), adapter="simulator").results
    assert [(r.variant, r.outcome, r.faults, r.simulated) for r in results] == [
        (r.variant, "pass", (), 1) for r in results
    ]


def test_a_budget_is_worded_with_no_exponent_and_never_as_zero():
    assert [format_roughly(seconds) for seconds in (0.004, 1 / 3, 124)] == ["0.004", "0.33", "120"]
