from dataclasses import replace

import pytest

import gpuprof
from gpuprof.api.rebasing import with_baseline
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Clock, Estimate, Speedup, Verdict
from gpuprof.report.text import case_labels, format_estimate, format_speedup
from tests.helpers import STEADY, made_up, report_of


@pytest.mark.parametrize(
    ("ratio", "verdict", "text"),
    [
        ((0.0867, 0.08, 0.1), Verdict.SLOWER, "11.53× slower (10.00 to 12.50)"),
        ((2, 1.9, 2.1), Verdict.FASTER, "2.00× faster (1.90 to 2.10)"),
        ((1, 0.995, 1.005), Verdict.SAME, "the same speed (within 1%)"),
        ((1, 0.8, 1.1), Verdict.INCONCLUSIVE, "no clear difference (1.25× slower to 1.10× faster)"),
        ((0.5, None, None), Verdict.INCONCLUSIVE, "no clear difference (measured 2.00× slower)"),
    ],
)
def test_a_factor_is_never_below_one(ratio, verdict, text):
    assert format_speedup(Speedup(*ratio, verdict, Clock.GPU, "a")) == text


def test_a_wide_interval_is_given_by_its_ends():
    assert format_estimate(Estimate(1200, 280, 5190, 0, 0, 0)) == "1.20 ms (280 µs to 5.19 ms)"
    assert format_estimate(Estimate(1200, 1195, 1204, 0, 0, 0)) == "1.20 ms ±0.5%"


def swept(variant="a", sizes=(1,)):
    return [
        made_up(variant, STEADY * wg * n, params={"n": n, "WG": wg}, own_params=("WG",))
        for n in sizes
        for wg in (1, 2, 4)
    ]


def test_cases_are_named_by_what_differs_but_the_csv_keeps_its_names():
    report = report_of(*swept())
    assert case_labels(report.results) == ["WG=1", "WG=2", "WG=4"]
    assert case_labels(report.results, without=["WG"]) == ["a"] * 3
    assert case_labels([*swept(), *swept("b")])[2:4] == ["a WG=4", "b WG=1"]
    assert {row["baseline"] for row in report.to_rows()} == {"a WG=1"}


def test_any_case_can_become_the_baseline_of_every_size():
    report = with_baseline(report_of(*swept(sizes=(1, 2))), 4)
    assert [round(result.speedup.value, 2) for result in report.results] == [2, 1, 0.5] * 2


def test_a_change_in_the_time_of_the_same_code_is_called_that():
    old = made_up("a", STEADY * 1.5, source_hash="x", sources={"kernel.toml": "1"})
    new = replace(old, samples=made_up("a", STEADY).samples)
    comparison = gpuprof.compare(report_of(old), report_of(new))
    assert "1.50× faster" in comparison.to_markdown()
    assert "with the same code" in comparison.to_markdown()
    assert "not from an edit" in comparison.warnings[0]
    for edit in ({"source_hash": "y"}, {"sources": {"kernel.toml": "2"}}):
        assert "same code" not in gpuprof.compare(report_of(old), report_of(replace(new, **edit))).to_markdown()


def test_machines_are_told_apart_and_so_are_the_adapters_of_one():
    adapters = [Adapter("gpu"), Adapter("gpu", machine="box"), Adapter("gpu", machine="box", browser="Chrome")]
    cases = [made_up("a", STEADY, adapter=adapter) for adapter in adapters]
    assert case_labels(cases) == ["a [local]", "a [box, native]", "a [box, Chrome]"]
