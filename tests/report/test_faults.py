from dataclasses import replace

import pytest

import gpuprof
from gpuprof.api import live
from gpuprof.report.fault_text import format_share
from gpuprof.report.faults import Simulation
from gpuprof.report.records import Fingerprint
from gpuprof.report.report import Report
from tests.helpers import STEADY, faulty, made_up, made_up_race, read_csv, report_of

CLEAN = {"simulation": Simulation(1.0)}


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-9, "under 0.1%"), (0.0042, "0.4%"), (0.29, "29%"), (0.996, "99.6%"), (1 - 1e-14, "99.9%"), (1, "100%")],
)  # fmt: skip
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert format_share(share) == text


def test_faults_and_the_share_reach_the_files_and_python(tmp_path):
    races = made_up_race(), made_up_race(lines=(5, 6))
    report = report_of(made_up("off", STEADY), made_up("racy", STEADY / 2, **faulty(*races, share=1 - 1e-9)))
    report.to_csv(tmp_path / "r.csv")
    off, racy = read_csv(tmp_path / "r.csv")
    assert (off["faults"], off["simulated"]) == ("", "")
    assert (racy["check"], racy["faults"], racy["simulated"], racy["speedup"]) == ("fail", "race", "0.9999999", "2")
    report.to_json(tmp_path / "r.json")
    assert Report.from_json(tmp_path / "r.json").results[1].faults == races
    assert report.exit_code == 1
    assert "fail (race), 50 us" in repr(report)
    assert repr(races[0]) == "<Fault k.wgsl:6:5: error: race: invocation 1 writes <b>y</b>[1]>"


def test_a_search_fails_if_faults_leave_it_no_winner():
    search = replace(report_of(made_up("a", STEADY), made_up("b", STEADY, **faulty())), command="tune")
    assert [replace(search, winners=winners).exit_code for winners in ((0,), (1,), ())] == [0, 1, 1]


def test_a_live_verdict_gives_the_fault_and_then_the_speed():
    report = report_of(made_up("a (pinned)", STEADY), made_up("a", STEADY / 2, **faulty()))
    assert live.verdict(report).startswith("Check failed: race at line 6. 2.00× faster")


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (CLEAN, faulty(), "regression: new race at line 6"),
        ({}, faulty(), "fail: race at line 6; the old run was not sanitized, so this may not be new"),
        ({"simulation": Simulation(0.5)}, faulty(), "fail: race at line 6; the old run simulated only 50%, so this may not be new"),
        (faulty(made_up_race(lines=(2, 1))), faulty(), "fail: race at line 6"),
        (faulty(), faulty(made_up_race(lines=(2, 1)), made_up_race()), "regression: new race at line 2"),
        (faulty(), CLEAN, "ok; the race fault has gone"),
        (CLEAN, {**CLEAN, "faults": (made_up_race(severity="warning"),)}, "ok; new warning: race at line 6"),
        (faulty(), {}, "ok; the new run was not sanitized, so the race fault may remain"),
        (faulty(), {**CLEAN, "faults": (made_up_race(severity="warning"),)}, "ok; the race fault is now a warning"),
    ],
)  # fmt: skip
def test_compare_names_faults_that_come_and_go(old, new, outcome):
    before = made_up("a", STEADY, fingerprints=(Fingerprint("y", "1"),), **old)
    after = made_up("a", STEADY, fingerprints=(Fingerprint("y", "2"),), **new)
    comparison = gpuprof.compare(report_of(before), report_of(after))
    assert comparison.changes[0].outcome == outcome
    assert comparison.passed == outcome.startswith("ok")
    assert not any("unchecked" in warning for warning in comparison.warnings)
