from dataclasses import replace

import pytest

import gpuprof
from gpuprof.api.options import Request
from gpuprof.plan import guards
from gpuprof.plan.builder import Learned
from gpuprof.plan.model import MAX_RING_SLOTS, SUBMIT_BUDGET_US, Schedule, SubmitLimits
from gpuprof.plan.program import Program, Target
from gpuprof.plan.strategies import STRATEGIES, parse_strategies
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Settings
from tests.helpers import KERNELS, QUICK, Y_U32, assert_passes, checked

RING_SHIFT = KERNELS / "ring_shift.toml"
EVERY_MODE = [f"{name}:args=ring/dynamic/immediate" for name, kind in STRATEGIES.items() if "args" in kind.options]
LIMITS = SubmitLimits(SUBMIT_BUDGET_US)


def planned(strategy, fit=None, kernel=RING_SHIFT, **params):
    (case,) = Request.of("run", kernel, {"strategy": strategy, "params": params}).cases()
    return case.strategy.plan(Program(case.configuration, Adapter("none"), Target()).read(), fit)


@pytest.mark.parametrize(
    ("strategy", "dispatches", "schedule"),
    [
        ("sync-each", 2060, Schedule(1, 1)),
        ("submit-each", 2060, Schedule(1)),
        ("pass-each", 2060, Schedule(pass_each=True)),
        ("single-pass", 2060, Schedule()),
        ("multi-dispatch:chunk=256,inflight=3", 2060, Schedule(512, 3)),
        ("indirect", 2060, Schedule(indirect=True)),
        ("megakernel", 2, Schedule(16, 2)),
        ("persistent:chunk=100", 11, Schedule(8, 2)),
    ],
)
def test_each_strategy_plans_without_a_gpu(strategy, dispatches, schedule):
    plan = planned(strategy).plan
    assert (plan.dispatch_count, plan.schedule) == (dispatches, schedule)


def test_options_sweep():
    found = [str(strategy) for strategy in parse_strategies(["multi-dispatch:inflight=3,chunk=64..256"])]
    assert found == [f"multi-dispatch:chunk={chunk},inflight=3" for chunk in (64, 128, 256)]


@pytest.mark.parametrize("strategy", ["single-pass", "pass-each", "multi-dispatch", "megakernel", "persistent"])
def test_no_submit_is_planned_to_outlast_the_watchdog(strategy):
    step_us = 10_000
    plan = planned(strategy, Learned(step_us=step_us)).plan
    dispatch_us = step_us * 1030 / plan.dispatch_count
    assert 0 < plan.schedule_for(plan.dispatch_count, dispatch_us, LIMITS).per_submit * dispatch_us <= SUBMIT_BUDGET_US


def test_a_ring_is_never_planned_with_more_dispatches_than_slots():
    plan = planned("single-pass:args=ring", nsteps=100_000).plan
    assert plan.schedule_for(plan.dispatch_count, 0, LIMITS).per_submit == MAX_RING_SLOTS
    assert replace(plan, args=()).schedule_for(plan.dispatch_count, 0, LIMITS) == Schedule()


def test_a_simulation_is_exact_under_every_strategy():
    assert [result.strategy for result in assert_passes(RING_SHIFT, strategies="all")] == list(STRATEGIES)


def test_short_last_chunks_are_exact_and_stay_so_through_timing():
    strategies = [
        "multi-dispatch:chunk=7,inflight=3",
        "megakernel:chunk=7,per_submit=2",
        "persistent:chunk=7,per_submit=2",
    ]
    results = gpuprof.run(RING_SHIFT, strategies=strategies, params={"nsteps": 30}, batch=3, **QUICK).results
    assert [(r.check.status, r.samples[0].batch) for r in results] == [("pass", 3)] * 3
    assert results[0].per_step_us("encode") == results[0].encode_us.median / 30


def test_changing_args_arrive_by_every_route():
    assert (
        len(assert_passes(KERNELS / "step_args.toml", strategies=[*EVERY_MODE, "multi-dispatch:chunk=4,args=ring"]))
        == 19
    )


def test_args_and_the_step_travel_together(project):
    wgsl = f"""{Y_U32}struct A {{ i: i32, f: f32 }}
        @group(0) @binding(1) var<uniform> a: A;
        @group(1) @binding(0) var<uniform> u: u32;
        fn go(i: u32, step: u32) {{ y[step] = u32(a.i + 10) + u32(a.f * 2.0) * 100u + u * 1000u + step * 10000u; }}"""
    manifest = """
        source = "k.wgsl"
        steps = 3
        stages = [{ each = "go", over = 1 }]
        args = { a = { i = "-step", f = "step / 2" }, u = 7 }
        buffers.y = { shape = [3], output = true, expected = [7010, 17109, 27208] }"""
    kernel = project.kernel(wgsl, manifest)
    assert_passes(kernel, strategies=EVERY_MODE)
    assert 'cannot change "a"' in checked(kernel, strategies="megakernel").message


def test_a_strategy_that_cannot_run_says_why():
    result = checked(KERNELS / "saxpy.toml", strategies="persistent")
    assert (result.check.status, result.message) == (
        "unsupported",
        'persistent needs `each` stages, and "main" is an `entry` stage',
    )


def test_stages_fold_past_the_workgroup_limit(project):
    manifest = """
        source = "k.wgsl"
        reference = "ref.py:count"
        workgroup_size = 2
        stages = [{ each = "go", over = 140001 }]
        buffers.y = { shape = [140001], init = "zeros", output = true }"""
    reference = "import numpy as np\ndef count():\n    return np.arange(140001) + 1"
    assert_passes(project.kernel(Y_U32 + "fn go(i: u32, step: u32) { y[i] += i + 1u; }", manifest, reference))


@pytest.mark.parametrize(
    ("declaration", "size", "workgroups", "message"),
    [
        ("var<workgroup> w: array<u32, 100000>;", "1", 1, "400,000 bytes of workgroup memory"),
        ("var<workgroup> w: array<u32, 1>; override N = 4096u;", "N", 1, "workgroup size of 4,096"),
        ("var<workgroup> w: array<u32, 1>;", "1", 65536, "fold = true"),
    ],
)
def test_what_is_over_a_limit_is_unsupported(project, declaration, size, workgroups, message):
    kernel = project.expecting(
        f"{Y_U32}{declaration}\n@compute @workgroup_size({size}) fn main() {{ y[0] = w[0]; }}", [0]
    )
    report = gpuprof.check(
        project.write("k.toml", kernel.read_text().replace("workgroups = [1]", f"workgroups = [{workgroups}]"))
    )
    assert (report.results[0].check.status, report.exit_code) == ("unsupported", 2)
    assert message in report.results[0].message


MEETING = """
    @group(0) @binding(0) var<storage, read_write> y: array<atomic<u32>>;
    @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32, @builtin(num_workgroups) n: vec3u) {
        if i > 0u { return; }
        atomicAdd(&y[0], 1u);
        for (var spins = 0u; spins < 20000000u && atomicLoad(&y[0]) < n.x; spins++) { }
        atomicAdd(&y[1], u32(atomicLoad(&y[0]) == n.x));
    }"""
MEETING_MANIFEST = """
    source = "k.wgsl"
    params.groups = 2
    stages = [{ entry = "main", workgroups = ["groups"], coresident = true }]
    buffers.y = { shape = [2], init = "zeros", output = true, expected = [2, 2] }"""


def test_more_workgroups_than_run_side_by_side_are_refused(project):
    result = checked(project.kernel(MEETING, MEETING_MANIFEST), params={"groups": 60_000})
    assert result.check.status == "unsupported"
    assert "60,000 workgroups must run side by side" in result.message


@pytest.mark.new_driver
@pytest.mark.alone
def test_workgroups_meet_at_a_spin_barrier(project):
    (result,) = assert_passes(RING_SHIFT, strategies="persistent:workgroups=2", params={"nsteps": 100}, repeat=3)
    assert result.notes == ("2 workgroups",)
    assert_passes(project.kernel(MEETING, MEETING_MANIFEST))


@pytest.mark.new_driver
@pytest.mark.alone
def test_a_barrier_that_gives_up_is_a_failure_with_a_reason(bench, monkeypatch):
    """The probe is made to lie, as it would if other work took part of the GPU after it."""
    monkeypatch.setattr(guards, "probed_count", lambda _: 4096)
    monkeypatch.setattr(guards, "spin_bound", lambda _: 4096)
    options = {"strategy": "persistent:workgroups=4096", "params": {"nsteps": 2}}
    (case,) = Request.of("run", RING_SHIFT, options).cases()
    check = bench.prepare(None, case, Settings(), None, False).result.check
    assert check.status == "fail"
    assert "gave up waiting" in check.message


@pytest.mark.parametrize("name", ["step", "id", "status", "megakernel"])
def test_an_each_stage_may_share_its_name_with_what_is_generated(project, name):
    wgsl = Y_U32 + f"fn {name}(i: u32, at: u32) {{ y[i] = at; }}"
    manifest = f"""source = "k.wgsl"
        steps = 3
        stages = [{{ each = "{name}", over = 2 }}]
        buffers.y = {{ shape = [2], output = true, expected = [2, 2] }}"""
    assert_passes(project.kernel(wgsl, manifest), strategy=["single-pass", "megakernel"])
