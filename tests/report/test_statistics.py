from dataclasses import replace

import numpy as np
import pytest

from gpuprof.plan.strategies import STRATEGIES
from gpuprof.report import statistics
from gpuprof.report.adapter import Adapter
from gpuprof.report.analysis import analyse
from gpuprof.report.columns import RESULT_COLUMNS
from gpuprof.report.records import Check, Roofline, Sample, Settings, StageShape, Status, Work
from gpuprof.report.statistics import Ratio
from tests.helpers import made_up

ROUNDS, EACH, TRIALS = 20, 25, 400


def autocorrelated(rng, count):
    noise, series = rng.normal(0, 0.02, count), np.zeros(count)
    series[0] = noise[0] / np.sqrt(1 - 0.9**2)
    for i in range(1, count):
        series[i] = 0.9 * series[i - 1] + noise[i]
    return np.exp(series)


def interleaved(rng, ratio):
    """Two cases that take turns, in shuffled order, on one wandering machine."""
    machine = autocorrelated(rng, 2 * ROUNDS * EACH).reshape(ROUNDS, 2, EACH)
    first = rng.integers(0, 2, ROUNDS)
    a, b = (100 * machine[np.arange(ROUNDS), side].ravel() for side in (first, 1 - first))
    return analyse([made_up("a", a, EACH), made_up("b", b / ratio, EACH)], Settings())


def test_intervals_cover_the_truth_on_autocorrelated_samples():
    rng = np.random.default_rng(1)
    pairs = [interleaved(rng, 1.2) for _ in range(TRIALS)]
    assert 0.92 <= np.mean([a.gpu_us.low <= 100 <= a.gpu_us.high for a, _ in pairs]) <= 0.985
    assert 0.92 <= np.mean([b.speedup.low <= 1.2 <= b.speedup.high for _, b in pairs]) <= 0.985


def test_an_interval_matches_one_worked_by_hand():
    ratio = statistics.paired_ratio({0: 2.0, 1: 4.0, 2: 8.0}, {0: 1.0, 1: 1.0, 2: 1.0})
    margin = 4.302653 / 3**0.5
    assert ratio == pytest.approx((4, 4 / 2**margin, 4 * 2**margin))


@pytest.mark.parametrize(
    ("ratio", "verdict"),
    [
        (Ratio(1.05, 1.02, 1.08), "faster"),
        (Ratio(0.95, 0.92, 0.98), "slower"),
        (Ratio(1.005, 1.002, 1.008), "same"),
        (Ratio(1.008, 1.002, 1.014), "inconclusive"),
        (Ratio(1.05, 0.99, 1.11), "inconclusive"),
        (Ratio(2.0), "inconclusive"),
    ],
)
def test_verdicts(ratio, verdict):
    assert statistics.verdict(ratio) == verdict


def test_outliers_are_labelled_and_kept():
    (result,) = analyse([made_up("a", [*np.linspace(99, 101, 19), 500], 4)], Settings())
    assert [sample.outlier for sample in result.samples] == [False] * 19 + [True]
    assert (result.gpu_us.minimum, result.gpu_us.p95) == (99, pytest.approx(120.95))


def test_the_baseline_is_the_first_timed_case_of_the_same_size():
    results = [
        made_up("wrong", [1] * 5, params={"n": 1}, check=Check(Status.FAIL)),
        made_up("a", [10] * 5, params={"n": 1}),
        made_up("b", [5] * 5, params={"n": 1, "WG": 64}, own_params=("WG",)),
        made_up("b", [5] * 5, params={"n": 1}, strategy="sync-each", wall_extra=17),
        made_up("b", [7] * 5, params={"n": 2}),
    ]
    found = [
        r.speedup and (round(r.speedup.value, 6), r.speedup.clock, r.speedup.verdict)
        for r in analyse(results, Settings())
    ]
    assert found == [
        None,
        (1, "gpu", "baseline"),
        (2, "gpu", "faster"),
        (0.5, "wall", "slower"),
        (1, "gpu", "baseline"),
    ]


def test_a_named_baseline_is_matched_like_for_like():
    grid = [
        made_up(v, [t] * 5, strategy=s, wall_extra=0)
        for v, s, t in [("a", "x", 8), ("a", "y", 4), ("b", "x", 2), ("b", "y", 2)]
    ]
    assert [r.speedup.value for r in analyse(grid, Settings(baseline="b"))] == pytest.approx([0.25, 0.5, 1, 1])
    assert [r.speedup.value for r in analyse(grid, Settings(baseline="y"))] == pytest.approx([0.5, 1, 1, 1])


ROOF = Roofline(gb_per_s=1000, gflop_per_s=10_000, dispatch_us=2)
FULL = (StageShape("main", 1024, 256),)


def work(**fields):
    return Work(**{"dispatches": 1, "working_set_bytes": 2**30, "stages": FULL, **fields})


@pytest.mark.parametrize(
    ("code", "fields"),
    [
        ("memory-bound", {"work": work(moved_bytes=9e7, flops=1e8)}),
        ("arithmetic-bound", {"work": work(moved_bytes=1e7, flops=9e8)}),
        ("launch-bound", {"work": work(dispatches=45)}),
        ("below-limits", {"work": work(moved_bytes=1e7)}),
        ("host-bound", {"wall_extra": 400}),
        ("few-workgroups", {"work": work(stages=(StageShape("main", 4, 64),))}),
        ("idle-lanes", {"work": work(stages=(StageShape("main", 4096, 40),))}),
        ("cached", {"work": work(moved_bytes=1e6, working_set_bytes=10**6), "roofline": None}),
        ("drift", {"canary_us": (100, 100, 101, 105, 110, 110)}),
        ("coarse-timer", {"tick_us": 65.536}),
        ("noisy", {"times": [60, 80, 100, 120, 140]}),
        ("software-adapter", {"adapter": Adapter("llvmpipe", kind="software")}),
        (None, {}),
        (None, {"work": work(stages=(StageShape("choose", 1, 1), StageShape("main", 0, 64, indirect=True)))}),
    ],
)
def test_each_finding_is_provoked_alone(code, fields):
    (result,) = analyse([made_up("a", **{"times": [100] * 5, "work": work(), "roofline": ROOF, **fields})], Settings())
    assert [finding.code for finding in result.findings] == ([code] if code else [])
    assert all(finding.evidence and finding.remedy for finding in result.findings)


@pytest.mark.parametrize(("copied", "impossible"), [(0, ("memory",)), (2**29, ())])
def test_a_cpus_own_copy_may_beat_its_shaders(copied, impossible):
    fields = {"work": work(moved_bytes=2**30, transferred_bytes=copied), "adapter": Adapter("cpu", kind="software")}
    (result,) = analyse([made_up("a", [100] * 5, roofline=ROOF, **fields)], Settings())
    assert result.impossible == impossible


def test_the_bound_is_the_nearest_limit():
    (result,) = analyse([made_up("a", [100] * 5, work=work(moved_bytes=5e7, flops=1e8), roofline=ROOF)], Settings())
    assert (result.bound.limit, result.bound.share, result.gb_per_s, result.gflop_per_s) == ("memory", 0.5, 500, 1000)


@pytest.mark.parametrize(
    ("amounts", "code", "limit", "has_rate"),
    [
        ({"flops": 1.5e11}, "impossible-rate", "impossible", False),
        ({"moved_bytes": 5e8}, "impossible-rate", "impossible", False),
        ({"moved_bytes": 5e8, "working_set_bytes": 2**26}, "above-limit", "above memory", True),
        ({"flops": 2e9}, "above-limit", "above arithmetic", True),
        ({"dispatches": 100}, "launch-bound", "launches", False),
    ],
)
def test_a_share_beyond_a_limit_is_flagged_and_never_shown(amounts, code, limit, has_rate):
    (result,) = analyse([made_up("a", [100] * 5, work=work(**amounts), roofline=ROOF)], Settings())
    assert (result.bound, [finding.code for finding in result.findings]) == (None, [code])
    assert bool(result.gb_per_s or result.gflop_per_s) == has_rate
    assert next(column for column in RESULT_COLUMNS if column.title == "limit").text(result) == limit


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_finding_advises_what_the_run_already_does(strategy):
    def remedies(settings, **fields):
        timed = made_up("a", [100] * 5, strategy=strategy, wall_extra=400, roofline=ROOF, tick_us=65.0, **fields)
        return " ".join(finding.remedy for finding in analyse([timed], settings)[0].findings)

    advice = remedies(Settings(), work=work(dispatches=45, steps=45, fusable=True))
    assert [word for word in (strategy, "--batch", "fuse stages") if word in advice] == []
    assert "megakernel" not in remedies(Settings(), work=work(dispatches=45, steps=45))
    advice = remedies(Settings(cold=True), work=work(moved_bytes=9e7, uses_f16=True, working_set_bytes=10**6))
    assert ("fewer bytes" in advice, "f16" in advice, "--cold" in advice) == (True, False, False)


def test_beside_a_case_that_cannot_be_batched_only_batches_of_one_are_compared():
    def samples(batch, time_us):
        return tuple(Sample(round_, batch, time_us + 1, time_us) for round_ in range(5))

    alone = made_up("queue", [20.0] * 5, unbatched="it keeps state")
    batched = made_up("plain", [], samples=samples(64, 5.0))
    assert analyse([replace(batched, lone_samples=samples(1, 15.0)), alone], Settings())[
        1
    ].speedup.value == pytest.approx(0.75)
    _, refused = analyse([batched, alone], Settings())
    assert (refused.speedup, refused.findings[0].code) == (None, "different-batches")
