import os
import re
import tomllib

import pytest
from onnx import parser, save
from packaging.requirements import Requirement

import gpuprof
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Settings
from gpuprof.report.text import case_labels, format_speedup
from tests.helpers import (
    DOUBLE_MANIFEST,
    KERNELS,
    QUICK,
    ROOT,
    STEADY,
    assert_passes,
    checked,
    made_up,
    read_csv,
    report_of,
)


def with_graph(project, key, factor):
    text = f'<ir_version: 10, opset_import: ["" : 21]> g (float[100] x) => (float[100] y) <float k = {{{factor}}}> {{ y = Mul (x, k) }}'
    save(parser.parse_model(text), project.folder / "m.onnx")
    manifest = (
        DOUBLE_MANIFEST.replace("ref.py:double", "m.onnx")
        if key == "reference"
        else 'onnx = "m.onnx"\n' + DOUBLE_MANIFEST
    )
    return project.kernel(manifest=manifest)


def test_a_model_serves_as_the_reference(project):
    assert_passes(with_graph(project, "reference", 2.0))
    assert checked(with_graph(project, "reference", 3.0)).check.status == "fail"


def test_the_rivals_own_outputs_are_checked(project):
    assert [r.check.status for r in gpuprof.check(with_graph(project, "onnx", 3.0), onnx=True).results] == [
        "pass",
        "fail",
    ]


def test_a_file_that_is_no_model_is_refused(project):
    kernel = with_graph(project, "reference", 2.0)
    project.write("m.onnx", "not a model")
    with pytest.raises(gpuprof.Error, match="cannot read the ONNX model"):
        gpuprof.check(kernel)


def test_the_rival_is_timed_and_its_provider_named():
    tuned, rival = gpuprof.run("sink_dot", variants="tuned", onnx=True, baseline="onnx", **QUICK).results
    assert rival.check.passed
    assert f"24 nodes on {rival.adapter.backend}" in rival.notes
    assert ("WebGPU provider cannot run it" in rival.message) == (rival.adapter.name == "ONNX Runtime CPU")
    assert (rival.gpu_us, tuned.speedup.baseline, tuned.speedup.clock) == (None, "onnx", "wall")


def test_a_kernel_with_no_graph_has_no_rival():
    assert "has no ONNX graph" in checked(KERNELS / "saxpy.toml", variants="onnx").message


@pytest.mark.new_driver
@pytest.mark.parametrize("kernel", ["sink_dot", "softmax", "log_abs", "matmul", "attention"])
def test_each_graph_is_captured_on_the_webgpu_provider(kernel):
    (result,) = gpuprof.run(kernel, variants="onnx", **QUICK).results
    assert result.check.passed, result.message
    assert "graph captured" in result.notes
    assert "CPU" not in result.message


def test_the_cpu_provider_is_named_wherever_its_time_or_speedup_appears(project):
    cpu = Adapter("ONNX Runtime CPU", "CPUExecutionProvider")
    rival = made_up("onnx", STEADY, strategy="graph", adapter=cpu)
    report = report_of(made_up("a", STEADY / 2), rival, settings=Settings(baseline="onnx"))
    report.to_json(project.folder / "r.json")
    report.to_csv(project.folder / "r.csv")
    assert case_labels(report.results) == ["a", "onnx (CPU)"]
    assert "against ONNX Runtime CPU" in format_speedup(report.results[0].speedup)
    assert "(CPU)" in repr(report.results[1])
    assert [row["baseline_adapter"] for row in read_csv(project.folder / "r.csv")] == [cpu.name] * 2
    assert "onnx (CPU)" in project.cli("compare", "r.json", "r.json").stdout


@pytest.mark.new_driver
@pytest.mark.parametrize(("last", "shape"), [("Reshape (m, square)", "10, 10"), ("Unsqueeze (m, first)", "1, 100")])
def test_a_graph_that_ends_in_a_change_of_shape_passes(project, last, shape):
    kernel = with_graph(project, "onnx", 2.0)
    text = f"""<ir_version: 10, opset_import: ["" : 21]> g (float[100] x) => (float[{shape}] y)
        <float k = {{2.0}}, int64[2] square = {{10, 10}}, int64[1] first = {{0}}> {{ m = Mul (x, k) y = {last} }}"""
    save(parser.parse_model(text), project.folder / "m.onnx")
    (result,) = gpuprof.run(kernel, variants="onnx", **QUICK).results
    assert (result.check.status, result.adapter.name) == ("pass", "ONNX Runtime WebGPU")
    assert "graph not captured" in result.notes


@pytest.mark.new_driver
@pytest.mark.parametrize(
    ("nodes", "label"), [("y = Softsign (x)", "onnx (CPU)"), ("a = Abs (x) y = Softsign (a)", "onnx (partly CPU)")]
)
def test_nodes_that_fall_back_to_the_cpu_are_in_the_label(project, nodes, label):
    kernel = with_graph(project, "onnx", 2.0)
    text = f'<ir_version: 10, opset_import: ["" : 21]> g (float[100] x) => (float[100] y) {{ {nodes} }}'
    save(parser.parse_model(text), project.folder / "m.onnx")
    assert case_labels(gpuprof.check(kernel, variants="onnx").results) == [label]


ABSENT = "raise ModuleNotFoundError(\"No module named 'onnxruntime'\", name='onnxruntime')"
BROKEN = "raise ImportError('DLL load failed while importing onnxruntime_pybind11_state')"


@pytest.mark.parametrize(("stand_in", "why"), [(ABSENT, "is not installed.*no wheel"), (BROKEN, "DLL load failed")])
def test_without_onnx_runtime_only_what_needs_it_is_lost(project, monkeypatch, stand_in, why):
    monkeypatch.setenv("PYTHONPATH", str(project.write("site/onnxruntime.py", stand_in).parent), prepend=os.pathsep)
    own, rival = gpuprof.run(with_graph(project, "onnx", 2.0), onnx=True, **QUICK).results
    assert (own.check.status, bool(own.wall_us), rival.check.status) == ("pass", True, "unsupported")
    assert re.search(f"needs ONNX Runtime, which .*{why}", rival.message)
    with pytest.raises(gpuprof.Error, match=rf"k\.toml:2:\d+: an \.onnx reference needs ONNX Runtime, which .*{why}"):
        gpuprof.check(with_graph(project, "reference", 2.0))


BOTH = {"onnxruntime", "onnxruntime-ep-webgpu"}
CPU_ONLY = {"onnxruntime"}
NEITHER = set()


@pytest.mark.parametrize(
    ("system", "machine", "darwin", "from_python_3_12_on"),
    [
        ("linux", "x86_64", 0, [BOTH, BOTH, BOTH, NEITHER]),
        ("linux", "aarch64", 0, [BOTH, BOTH, BOTH, NEITHER]),
        ("win32", "AMD64", 0, [BOTH, BOTH, BOTH, NEITHER]),
        ("win32", "ARM64", 0, [BOTH, BOTH, BOTH, NEITHER]),
        ("darwin", "arm64", 23, [BOTH, BOTH, BOTH, NEITHER]),
        ("darwin", "arm64", 22, [CPU_ONLY, CPU_ONLY, NEITHER, NEITHER]),
        ("darwin", "arm64", 21, [CPU_ONLY, NEITHER, NEITHER, NEITHER]),
        ("darwin", "x86_64", 24, [CPU_ONLY, CPU_ONLY, NEITHER, NEITHER]),
        ("darwin", "x86_64", 21, [CPU_ONLY, NEITHER, NEITHER, NEITHER]),
    ],
)
def test_onnx_runtime_is_required_only_where_it_has_wheels(system, machine, darwin, from_python_3_12_on):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    requirements = [each for each in map(Requirement, listed) if each.name in BOTH]
    version = f"Darwin Kernel Version {darwin}.6.0: Mon Jul 29 21:14:30 PDT 2024" if darwin else "10.0.26100"
    platform = {"sys_platform": system, "platform_machine": machine, "platform_version": version}
    for python, expected in zip(("3.12", "3.13", "3.14", "3.15"), from_python_3_12_on, strict=True):
        found = {each.name for each in requirements if each.marker.evaluate({**platform, "python_version": python})}
        assert found == expected, python
