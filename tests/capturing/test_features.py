"""A page and a program that use each of WebGPU's ways to bind and to dispatch."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpuprof
from gpuprof.report.captures import read_capture
from tests.capturing.visiting import BRIEFLY, PAGES, PROGRAMS, by_label, manifest, results_in, uncaptured
from tests.helpers import QUICK, assert_passes, checked, read_csv

LABELS = {
    "overrides",
    "ranges",
    "read twice",
    "written twice",
    "dynamic",
    "async indirect",
    "blur",
    "flatten",
    "second device",
}
ARGUMENTS = ["a b", "--out"]


def capture_printing(target, out, **options):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        return gpuprof.capture(target, out, **options), results_in(printed.getvalue())


def plainly():
    done = subprocess.run(
        [sys.executable, PROGRAMS / "features.py", *ARGUMENTS], capture_output=True, text=True, check=True
    )
    return results_in(done.stdout)


@pytest.fixture(scope="module", params=["features.html", "features.py"])
def recorded(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("capture")
    if request.param.endswith(".py"):
        return capture_printing(PROGRAMS / request.param, out, args=ARGUMENTS, ranges="8..9")
    return capture_printing(PAGES / request.param, out, ranges=(8, 9), **BRIEFLY)


@pytest.fixture
def capture(recorded):
    return recorded[0]


def folder_of(capture, label):
    return Path(capture.folder, by_label(capture)[label].folder)


def test_the_results_are_those_of_a_run_without_capture(recorded):
    capture, results = recorded
    assert len(results) >= 10
    assert results == (plainly() if capture.target.endswith(".py") else uncaptured(PAGES, capture.target, len(results)))


def test_every_kernel_has_a_folder_that_agrees_with_the_original(capture):
    elsewhere = {"in a frame", "in a worker"} if capture.target.endswith(".html") else set()
    assert set(by_label(capture)) == LABELS | elsewhere
    assert len(capture.folders) == len(capture.kernels) + 1
    results = gpuprof.check(capture.folders).results
    assert {(result.check.status, result.message) for result in results} == {("pass", "agrees with the original")}


def test_the_table_is_ranked_and_its_shares_add_up_to_the_timelines_time(capture):
    times = [kernel.gpu_us for kernel in capture.kernels]
    assert times == sorted(times, reverse=True)
    assert sum(kernel.share for kernel in capture.kernels) == pytest.approx(1)
    rows = read_csv(Path(capture.folder, "timeline.csv"))
    dispatches = [row for row in rows if row["kind"] == "dispatch"]
    assert len(dispatches) == sum(kernel.dispatches for kernel in capture.kernels) == len(capture.kernels) + 1
    assert sum(float(row["duration_us"]) for row in dispatches) == pytest.approx(capture.gpu_us, rel=1e-4)
    assert {"submit", "copy", "render", "write", "read-back", "pipeline"} < {row["kind"] for row in rows}
    trace = json.loads(Path(capture.folder, "trace.json").read_text())["traceEvents"]
    assert sum(event["ph"] != "M" for event in trace) == len(rows)
    assert (capture.findings, capture.warnings) == ((), ())


def test_a_manifest_reads_as_the_program_was_written(capture):
    assert manifest(capture, "overrides")["params"] == {"SCALE": 0.1, "SHIFT": -3, "ON": True}
    assert manifest(capture, "dynamic")["args"] == {"p": {"gain": 0.1, "n": 9, "bias": [3, 4]}}
    assert by_label(capture)["dynamic"].scopes == ("layer 1 / attention",)
    assert manifest(capture, "ranges")["buffers"]["x"]["shape"] == [64]
    assert manifest(capture, "read twice")["stages"][0]["bind"] in ({"x": "other"}, {"other": "x"})
    assert manifest(capture, "async indirect")["buffers"]["counts"]["init"] == [3, 1, 1]
    assert manifest(capture, "blur")["samplers"] == {"near": {"filter": "nearest", "address": "repeat"}}
    assert (folder_of(capture, "ranges") / "kernel.wgsl").read_text().endswith("{ y[i] = x[i] + 1.0; }\n}")


def test_an_edit_that_changes_the_outputs_differs_and_one_that_writes_nothing_fails(capture, tmp_path):
    source = shutil.copytree(folder_of(capture, "ranges"), tmp_path / "moved") / "kernel.wgsl"
    original = source.read_text()
    assert_passes(source.parent)
    source.write_text(original.replace("+ 1.0", "+ 1.5"))
    assert checked(source.parent).message.startswith("differs from the original; y: 64 of 64")
    source.write_text(original.replace("i < arrayLength(&y)", "i < 0u"))
    assert "never written" in checked(source.parent).message


def test_every_command_works_on_a_folder_at_once(capture):
    folder = folder_of(capture, "overrides")
    (explained,) = gpuprof.explain(folder, **QUICK).results
    assert explained.gpu_us and explained.counts
    assert "y[3]" in str(gpuprof.debug(folder, element="y[3]"))
    tuned = gpuprof.tune(folder, **QUICK).results
    assert {(r.work.stages[0].workgroup_size, r.check.status) for r in tuned} == {
        (n, "pass") for n in (32, 64, 128, 256)
    }
    with pytest.raises(gpuprof.Error, match="is a whole capture; name one of the kernel folders"):
        gpuprof.check(capture.folder)


def test_equal_data_is_stored_once_and_a_moved_capture_opens_whole(capture, tmp_path):
    files = list(Path(capture.folder).glob("*/*.bin"))
    assert len({file.stat().st_ino for file in files}) == len({file.read_bytes() for file in files}) < len(files)
    assert not any(file.stat().st_mode & 0o222 for file in files)
    opened = read_capture(shutil.copytree(capture.folder, tmp_path / "moved"))
    assert (opened.kernels, opened.timeline) == (capture.kernels, capture.timeline)
    assert all(folder.is_relative_to(tmp_path) for folder in opened.folders)


def test_tensorflow_js_in_a_worker(tmp_path):
    capture, results = capture_printing(PAGES / "tfjs.html", tmp_path, ranges="1..12", **BRIEFLY)
    assert results == uncaptured(PAGES, "tfjs.html")
    assert [kernel.dispatches for kernel in capture.kernels] == [3] * 12
    assert sum(kernel.share for kernel in capture.kernels) == pytest.approx(1)
    assert len(capture.folders) == 13
    assert_passes(capture.folders, sanitize=False)
    assert sum("output" in buffer for buffer in manifest(capture, "range-1-12")["buffers"].values()) == 1


@pytest.mark.new_driver
def test_a_program_on_dawn(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "LIBRARY", "wgpudawn")
    capture, results = capture_printing(PROGRAMS / "features.py", tmp_path, args=ARGUMENTS)
    assert results == plainly()
    assert all(kernel.gpu_us and kernel.adapter.endswith("(Dawn)") for kernel in capture.kernels)
    assert len(capture.folders) == len(LABELS)
    assert_passes(capture.folders, adapter=["dawn", "wgpu"])
