import codecs
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpuprof
from gpuprof.files import decode, write_atomically
from gpuprof.report import history
from gpuprof.report.records import Check, Status
from gpuprof.report.report import Report
from gpuprof.report.text import format_time
from tests.helpers import KERNELS, QUICK, ROOT, STEADY, contains, made_up, read_csv, report_of

FORMAT_1 = ROOT / "tests" / "fixtures" / "report_format_1.json"


def test_a_report_opens_again_whole(tmp_path):
    report = gpuprof.run([KERNELS / "saxpy.toml", KERNELS / "dropped_tail.toml"], inputs={}, seed=3, **QUICK)
    report.to_json(tmp_path / "r.json")
    again = Report.from_json(tmp_path / "r.json")
    assert again == report == Report.from_json(history.paths()[0])
    assert again.texts(again.results[0])[str(KERNELS / "saxpy.wgsl")] == (KERNELS / "saxpy.wgsl").read_text()
    assert (again.settings.seed, again.versions["gpuprof"]) == (3, gpuprof.__version__)


def test_a_report_of_format_1_opens_whole(tmp_path):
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


TEXTS = ["é\r\nb = 1;\r\n", "const a = " + "1+" * 500 + "1; // é\r\n", "const é = 1;\0", "F = 2222"]
MARKS = {"utf-8": codecs.BOM_UTF8, "utf-16-le": codecs.BOM_UTF16_LE, "utf-16-be": codecs.BOM_UTF16_BE,
         "utf-32-le": codecs.BOM_UTF32_LE, "utf-32-be": codecs.BOM_UTF32_BE}  # fmt: skip


@pytest.mark.parametrize("text", TEXTS, ids=["short", "dense", "nul", "even"])
@pytest.mark.parametrize(
    ("encoding", "mark"), [*MARKS.items(), *((name, b"") for name in ("utf-8", "cp1252", "utf-16-le", "utf-16-be"))]
)
def test_text_is_read_and_saved_as_it_was_found(text, encoding, mark):
    data = mark + text.encode(encoding)
    assert (decode(data).text, decode(data).encode()) == (text.replace("\r", ""), data)


def test_a_report_is_never_written_over_its_own_sources(project):
    report = gpuprof.check(project.kernel())
    with pytest.raises(gpuprof.Error, match="an input of this run"):
        report.to_csv(project.folder / "k.wgsl")
    assert "@compute" in (project.folder / "k.wgsl").read_text()


def test_a_figure_that_rounds_up_keeps_three_digits():
    assert [format_time(us) for us in (9.999, 99.99, 9.99)] == ["10.0 µs", "100 µs", "9.99 µs"]
