from dataclasses import replace

import pytest

import gpuprof
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Check, Fingerprint, Settings, Status, Work
from tests.helpers import STEADY, made_up, report_of


@pytest.mark.parametrize(
    ("factor", "threshold", "kind", "passed"),
    [(1.0, 0, "discrete", True), (1.04, 5, "discrete", True), (1.07, 5, "discrete", False), (1.04, 2, "discrete", False),
     (1.008, 0, "discrete", True), (0.5, 5, "discrete", True), (1.1, 5, "software", True), (1.5, 5, "software", False)],
)  # fmt: skip
def test_the_gate_fails_on_a_slowdown_beyond_threshold_and_noise(factor, threshold, kind, passed):
    old, new = (report_of(made_up("a", STEADY * f, adapter=Adapter("x", kind=kind))) for f in (1, factor))
    assert gpuprof.compare(old, new, threshold=threshold).passed == passed


def test_the_gate_matches_across_edits_and_warns_of_another_adapter():
    old = made_up("a|b", STEADY, params={"n": 1, "WG": 64}, own_params=("WG",), source_hash="x")
    new = replace(old, params={"n": 1, "WG": 128}, source_hash="y", adapter=Adapter("other"))
    comparison = gpuprof.compare(report_of(old, made_up("gone", STEADY)), report_of(new))
    assert [change.outcome for change in comparison.changes] == ["ok", "only in the old run"]
    assert "adapters differ" in comparison.warnings[0]
    assert "| a\\|b" in comparison.to_markdown()
    assert not gpuprof.compare(report_of(old), report_of(replace(new, check=Check(Status.FAIL)))).passed


def case(variant="a", slowdown=1, n=100, wg=64, **fields):
    known = {"params": {"n": n, "WG": wg}, "size_params": ("n",), "work": Work(dispatches=1, working_set_bytes=n)}
    return made_up(
        variant,
        STEADY * n * slowdown,
        **{"source_hash": "code", "fingerprints": (Fingerprint("y", str(n)),), **known, **fields},
    )


def passes(old, new, **options):
    return gpuprof.compare(report_of(*old), report_of(*new), **options).passed


@pytest.mark.parametrize("status", [status for status in Status if status is not Status.PASS])
def test_a_lost_pass_fails(status):
    assert not passes([case(), case("b")], [case(), case("b", check=Check(status))])
    assert passes([case(), case("b", check=Check(status))], [case(), case("b")])


def test_an_interrupted_run_or_one_with_no_timed_case_in_common_fails():
    old = report_of(case())
    assert gpuprof.compare(old, report_of(case(), interrupted=True)).failures == ("the new run was interrupted",)
    for new in (report_of(case(samples=())), report_of(case(n=10)), report_of()):
        comparison = gpuprof.compare(old, new)
        assert (comparison.passed, "Failed: the two runs have no timed case" in comparison.to_markdown()) == (
            False,
            True,
        )


@pytest.mark.parametrize(
    "change",
    [
        {"wg": 128},
        {"variant": "renamed"},
        {"kernel": "moved"},
        {"kernel": "moved", "variant": "z", "wg": 32, "source_hash": "new"},
    ],
)
@pytest.mark.parametrize("size_params", [("n",), None], ids=["recorded", "released"])
def test_a_changed_case_is_paired_size_by_size_and_judged_by_its_times(change, size_params):
    old = [case(n=n, size_params=size_params) for n in (100, 200, 400)]
    for slowdown in (1, 57):
        new = [
            case(n=n, slowdown=slowdown if n == 200 else 1, size_params=size_params, **change) for n in (400, 200, 100)
        ]
        comparison = gpuprof.compare(report_of(*old), report_of(*new))
        assert [(each.old.params["n"], each.failed) for each in comparison.changes] == [
            (400, False),
            (200, slowdown > 1),
            (100, False),
        ]
        assert " to " in comparison.changes[0].label


@pytest.mark.parametrize(
    "new",
    [[case("c"), case("d")], [case(wg=32), case(wg=128), case("b")], [case(n=50), case("b")]],
    ids=["two renamed", "two to choose from", "another size"],
)
def test_unmatched_cases_on_both_sides_fail_where_they_cannot_be_paired(new):
    assert not passes([case("kept"), case(), case("b")], [case("kept"), *new])


def test_a_renamed_kernel_is_told_from_a_new_one_beside_it():
    kept, old = case(kernel="kept", source_hash="k"), case(kernel="scale")
    unrelated = case(kernel="added", source_hash="other", fingerprints=(Fingerprint("y", "other"),), slowdown=35)
    comparison = gpuprof.compare(report_of(kept, old), report_of(kept, unrelated))
    assert (comparison.passed, "scale has gone and added has come" in comparison.warnings[0]) == (True, True)
    for slowdown in (1, 35):
        renamed = case(kernel="v2", source_hash="edited", slowdown=slowdown)
        assert passes([kept, old], [kept, unrelated, renamed]) == (slowdown == 1)
    assert not passes([kept, old], [kept, case(kernel="v2"), case(kernel="v3")])
    assert not passes([kept, old], [kept, case(kernel="v2", n=7)])


def test_a_subset_or_an_added_case_is_listed_and_passes_unless_strict():
    few, many = [case()], [case(), case("b"), case(kernel="other", n=7)]
    for old, new, outcome in ((few, many, "only in the new run"), (many, few, "only in the old run")):
        comparison = gpuprof.compare(report_of(*old), report_of(*new))
        assert (comparison.passed, [change.outcome for change in comparison.changes]) == (
            True,
            ["ok", outcome, outcome],
        )
        assert not passes(old, new, strict=True)
    assert passes(many, many, strict=True)


@pytest.mark.parametrize(
    ("fields", "run", "warning"),
    [
        ({}, {"settings": Settings(seed=1)}, "seed: 0 against 1"),
        ({}, {"settings": Settings(pattern="huge")}, "pattern"),
        ({}, {"inputs": {"x": "x.npy (sha256 other)"}}, "inputs differ: x"),
        ({"input_origins": {"w": "uniform"}}, {}, "inputs differ: w"),
        ({"canary_us": (130, 130)}, {}, "the GPU itself ran 1.30× slower"),
        ({"canary_us": (101, 101)}, {"inputs": {"x": "moved.npy (sha256 same)"}}, ""),
    ],
)
def test_it_warns_of_what_else_may_have_moved_the_times(fields, run, warning):
    old = case(canary_us=(100, 100), input_origins={"w": "normal"})
    inputs = {"inputs": {"x": "x.npy (sha256 same)"}}
    warnings = gpuprof.compare(report_of(old, **inputs), report_of(replace(old, **fields), **inputs | run)).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_a_lost_pass_is_not_blamed_on_sizes():
    broken = made_up("a", [], check=Check(Status.FAIL, "wrong"))
    comparison = gpuprof.compare(report_of(made_up("a", STEADY)), report_of(broken))
    assert comparison.failures == (
        "the two runs have no timed case in common, as what the old one timed no longer passes or runs",
    )
    assert comparison.changes[0].cells[1] == "gpu"
