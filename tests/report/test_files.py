import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import gpuprof
from gpuprof.files import decode, write_atomically
from gpuprof.report import history
from gpuprof.report.records import Adapter, Check, Status
from gpuprof.report.report import Report
from tests.helpers import KERNELS, QUICK, ROOT, made_up, read_csv

FORMAT_1 = ROOT / "tests" / "fixtures" / "report_format_1.json"
STEADY = np.array([100, 100.1, 99.9, 100, 100.05, 99.95])


def report_of(*results):
    return Report(1, "run", "2026-01-01T00:00:00+00:00", results).analysed()


def test_a_report_opens_again_whole(tmp_path):
    report = gpuprof.run([KERNELS / "saxpy.toml", KERNELS / "dropped_tail.toml"], inputs={}, seed=3, **QUICK)
    report.to_json(tmp_path / "r.json")
    again = Report.from_json(tmp_path / "r.json")
    assert again == report == Report.from_json(history.paths()[0])
    assert again.texts(again.results[0])[str(KERNELS / "saxpy.wgsl")] == (KERNELS / "saxpy.wgsl").read_text()
    assert (again.settings.seed, again.versions["gpuprof"]) == (3, gpuprof.__version__)


def test_a_report_of_format_1_opens_whole(tmp_path):
    def contains(new, old):
        if isinstance(old, dict):
            return all(key in new and contains(new[key], value) for key, value in old.items())
        return len(new) == len(old) and all(map(contains, new, old)) if isinstance(old, list) else new == old

    report = Report.from_json(FORMAT_1)
    report.to_json(tmp_path / "again.json")
    assert contains(json.loads((tmp_path / "again.json").read_bytes()), json.loads(FORMAT_1.read_bytes()))
    assert [(r.variant, r.check.status, r.speedup.verdict) for r in report.results] == [
        ("tree", "pass", "baseline"),
        ("tuned", "pass", "faster"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2}', "upgrade gpuprof"), ("[1]", "not a gpuprof report"), ('{"format": 1', "not a gpuprof report")],
)
def test_what_is_no_report_is_refused(project, text, message):
    with pytest.raises(gpuprof.Error, match=message):
        Report.from_json(project.write("r.json", text))


def test_csv_keeps_text_as_text_and_leaves_the_unmeasured_empty(tmp_path):
    failed = made_up('=cmd|"é"', STEADY, params={"b": 1, "a": True}, check=Check(Status.FAIL, "-1 is wrong,\nhere"))
    report_of(made_up("a", STEADY), failed).to_csv(tmp_path / "r.csv")
    good, bad = read_csv(tmp_path / "r.csv")
    assert (good["gpu_us"], good["verdict"], good["samples"], good["gb_per_s"]) == ("100", "baseline", "6", "")
    assert (bad["variant"], bad["message"], bad["params"]) == ('\'=cmd|"é"', "'-1 is wrong,\nhere", "a=true;b=1")
    assert bad["wall_us"] == bad["speedup"] == bad["samples"] == ""
    assert (tmp_path / "r.csv").read_bytes().startswith(b"\xef\xbb\xbfkernel,")


def test_the_trace_has_a_lane_for_the_host_and_for_the_gpu(tmp_path):
    report = Report.from_json(FORMAT_1)
    report.to_trace(tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {"Host", "GPU", "tree", "tuned"} <= {event["args"]["name"] for event in events if event["ph"] == "M"}
    durations = [event["dur"] for event in events if event["name"] == "main" and event["pid"] == 1]
    assert durations == [span.duration_us for span in report.results[0].timeline.gpu]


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
    with pytest.raises(gpuprof.Error, match="no case in common"):
        gpuprof.compare(report_of(old), report_of(replace(new, params={"n": 2})))


def test_history_is_capped_and_survives_kills_and_rivals(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "folder", lambda: tmp_path)
    monkeypatch.setattr(history, "MAX_RUNS", 5)
    (tmp_path / ".killed.partial").write_text('{"format"')
    os.utime(tmp_path / ".killed.partial", (0, 0))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(history.add, [report_of(made_up("a", STEADY))] * 20))
    assert len(list(tmp_path.iterdir())) == 5
    assert all(history.entry(path).results[0].kernel == "k" for path in history.paths())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "f", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(gpuprof.Error, match="no space left"):
        write_atomically(tmp_path / "f", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_saved_as_it_was_found(encoding):
    data = "é\r\nb\r\n".encode(encoding)
    assert (decode(data).text, decode(data).encode()) == ("é\nb\n", data)
