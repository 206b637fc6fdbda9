"""Loops that never end, that are merely long, and that wait for other invocations."""

import numpy as np
import pytest

from gpuprof.simulator.stops import Endless, NotSimulated, OutOfTime
from tests.simulator.playing import simulated, storage

LINE = 9


def played(body, groups=1, size=4, **options):
    """The body starts at `LINE`."""
    wgsl = f"""{storage(y="array<u32>", flags="array<atomic<u32>>")}var<workgroup> turns: u32;
        var<private> own: u32;
        fn tick() -> bool {{ own++; return own < 300; }}
        alias Counter = ptr<function, u32>;
        fn count(p: Counter) {{ while *p < 300 {{ *p += 1; }} }}
        @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u) {{
        {body}
        }}"""
    zeros = np.zeros(max(groups, size), "u4")
    return simulated(wgsl, {"y": zeros, "flags": zeros}, (groups,), **options)["y"].tolist()


@pytest.mark.parametrize(
    ("body", "who"),
    [
        ("loop { if i > 9 { break; } }", 0),
        ("var n = 0u; while n < 5 { y[i] += 1; }", 0),
        ("var m = 0u; for (var n = 0u; n < 5; m++) { }", 0),
        ("for (var n = 0u; n < 5; n += u32(i != 2)) { }", 2),
        ("for (var x = 16777000.0; x < 16777300.0; x += 1.0) { }", 0),
        ("var n = 0u; while y[i] == 0 { n++; }", 0),
    ],
)
def test_an_endless_loop_is_reported_at_its_line(body, who):
    with pytest.raises(Endless, match=f"for invocation {who},") as raised:
        played(body)
    assert raised.value.location.line == LINE


def test_a_loop_that_keeps_changing_is_named_when_time_runs_out():
    with pytest.raises(OutOfTime, match=r"this loop had made [\d,]+ turns in invocation 0") as raised:
        played("for (var n = 9u; n >= 0; n--) {\n for (var m = 0; m < 2; m++) { } }", timeout_s=0.2)
    assert raised.value.location.line == LINE


@pytest.mark.parametrize(
    "body",
    [
        "var n = 0u; var done = false; while !done { n++; if n == 300 { done = true; } } y[i] = n;",
        "var n = 0u; var m = 0u; while m == 0 { n++; let share = n / 300; m = share; } y[i] = n;",
        "while y[i] < 300 { y[i]++; }",
        "while tick() { } y[i] = own;",
        "var n = 0u; count(&n); y[i] = n;",
        "var n = 0u; let p = &n; let q = p; while *q < 300 { *q += 1; } y[i] = n;",
        "var n = 0u; while atomicLoad(&flags[i]) == 0 { n++; atomicMax(&flags[i], n / 300); } y[i] = n;",
        "var n = 0u; while n < 300 && atomicLoad(&flags[0]) == 0 { n++; } y[i] = n;",
        "while atomicAdd(&flags[i], 1) < 299 { } y[i] = atomicLoad(&flags[i]);",
    ],
)
def test_a_long_loop_is_left_to_finish(body):
    assert played(body) == [300] * 4


def test_a_loop_that_another_invocation_ends_is_left_to_finish_when_they_run_apart():
    body = "while workgroupUniformLoad(&turns) < 150 { if i == 0 { turns++; } } y[i] = turns;"
    assert played(body, apart=True) == [150] * 4


@pytest.mark.parametrize("giving_up", ["", "tries++; if tries > 100000 { return; }"])
def test_a_workgroup_may_spin_on_the_one_before(giving_up):
    body = f"""if i == 0 {{
        var before = 0u;
        var tries = 0u;
        while group.x > 0 && before == 0 {{ before = atomicLoad(&flags[group.x - 1]); {giving_up} }}
        atomicStore(&flags[group.x], before + group.x + 1);
        y[group.x] = before;
    }}"""
    assert played(body, groups=20) == [n * (n + 1) // 2 for n in range(20)]


LOCKED = "while !atomicCompareExchangeWeak(&flags[0], 0, 1).exchanged { } y[0]++; atomicStore(&flags[0], 0);"


def test_workgroups_may_share_a_spin_lock():
    assert played(f"if i == 0 {{ {LOCKED} }}", groups=20)[0] == 20


def test_invocations_may_share_a_lock_that_is_freed_inside_its_loop():
    body = "loop { if atomicExchange(&flags[0], 1) == 0 { y[0]++; atomicStore(&flags[0], 0); break; } }"
    assert played(body, groups=3, size=50)[0] == 150


def test_a_lock_that_may_hang_a_gpu_is_not_simulated():
    with pytest.raises(NotSimulated, match="does not promise") as raised:
        played(LOCKED)
    assert raised.value.location.line == LINE
