"""Dawn finds no adapter on Mesa 22, so most of these need a newer driver."""

import re
import tomllib
from dataclasses import replace

import pytest
import wgpudawn

import gpuprof
from benchmarks import plain
from gpuprof.devices import dawn
from gpuprof.devices.dawn import library
from gpuprof.devices.interface import Stamps
from gpuprof.devices.native import recording
from gpuprof.errors import Cause
from gpuprof.kernel.catalog import builtin_names
from gpuprof.plan.model import Schedule
from tests.helpers import KERNELS, QUICK, ROOT, Y_U32, assert_passes, c_names, checked, read_csv

SAXPY = KERNELS / "saxpy.toml"
TINY = ROOT / "benchmarks" / "kernels" / "tiny.toml"
MAIN = "@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32)"
needs_dawn = pytest.mark.new_driver


@pytest.fixture
def dawn_bench():
    return plain.open_bench("dawn")


def test_every_c_name_in_use_exists_and_the_pins_agree():
    names = c_names("native", "dawn")
    assert len(names) > 15
    assert [name for name in names if not hasattr(library.lib, name)] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras["dawn"] == [f"wgpudawn=={dawn.VERSION}"]


@pytest.fixture
def without_dawn(project, monkeypatch):
    """For a new process and its workers."""
    project.write("site/sitecustomize.py", "import sys\nsys.modules['wgpudawn'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"), prepend=":")


def test_without_dawn_each_message_gives_the_command_that_installs_it(project, without_dawn):
    install = f"-m pip install wgpudawn=={dawn.VERSION}"
    asked = project.cli("check", SAXPY, "--adapter", "dawn")
    assert (asked.returncode, install in asked.stderr) == (2, True)
    assert install in project.cli("adapters").stdout
    for kernel in (["matmul_f16", "--variant", "matrix"], [KERNELS / "pointer_argument.toml"]):
        message = project.cli("check", *kernel).stderr
        assert "use --adapter dawn" in message
        assert install in message


@needs_dawn
@pytest.mark.parametrize("name", builtin_names())
def test_every_builtin_passes_under_every_strategy_or_has_a_true_reason(name):
    for result in gpuprof.check(name, strategies="all", adapter="dawn").results:
        assert result.adapter.implementation == "dawn"
        if result.strategy in ("megakernel", "persistent") and name != "wave":
            assert "needs `each` stages" in result.message
        elif result.strategy == "persistent":
            assert "coherent buffers" in result.message
        else:
            assert result.check.passed, (result.title, result.message)


@needs_dawn
def test_args_reach_it_in_every_way_and_it_runs_without_checks():
    strategies = "single-pass:args=ring/dynamic/immediate"
    assert len(assert_passes(KERNELS / "step_args.toml", strategy=strategies, adapter="dawn")) == 3
    (result,) = gpuprof.run(SAXPY, adapter="dawn", runtime_checks=False, cold=True, **QUICK).results
    assert result.check.passed
    assert result.gpu_us


@needs_dawn
def test_both_are_timed_in_the_same_rounds_with_a_ratio_for_each_case(project):
    arguments = ["--adapter", "wgpu", "--adapter", "dawn", "--time", 0.02, "--csv", "r.csv", "--json", "r.json"]
    printed = project.cli("run", "softmax", *arguments).stdout
    assert "tuned [Dawn]" in printed
    results = gpuprof.Report.from_json(project.folder / "r.json").results
    assert len({result.group for result in results}) == 1
    assert [r.adapter_speedup and r.adapter_speedup.baseline for r in results] == [
        None,
        "tree [wgpu]",
        None,
        "tuned [wgpu]",
    ]
    rows = read_csv(project.folder / "r.csv")
    assert [(row["implementation"], bool(row["adapter_speedup"])) for row in rows] == [
        ("wgpu", False),
        ("dawn", True),
    ] * 2
    assert results[1].roofline.matrix_gflop_per_s > 0
    assert (results[0].roofline.matrix_gflop_per_s, results[0].roofline.f16_gflop_per_s > 0) == (None, True)


@needs_dawn
def test_dawns_adapters_are_numbered_after_wgpus(project):
    listed = re.findall(r"^(\d+)(?: \(the default\))?: (.*)", project.cli("adapters").stdout, re.MULTILINE)
    number, description = next(item for item in listed if item[1].startswith("Dawn"))
    assert int(number) > 0
    assert checked(SAXPY, adapter=number).adapter.description == description


@needs_dawn
def test_tints_errors_notes_and_warnings_are_at_the_users_line(project):
    project.write("inner.wgsl", "// é😀\nfn f() -> u32 { /* é😀 */ return 1.5 + missing; }\n")
    with pytest.raises(gpuprof.Error, match=r"inner\.wgsl:2:39: `missing` is not declared"):
        checked(project.expecting(f'#include "inner.wgsl"\n{Y_U32}{MAIN} {{ y[0] = f(); }}', [0]), adapter="dawn")
    with pytest.raises(gpuprof.Error, match=r"k\.wgsl:4:1: 'workgroupBarrier' must .*; at line 3, control flow"):
        checked(
            project.expecting(f"{Y_U32}{MAIN} {{\nif i > 0 {{\nworkgroupBarrier(); }} y[0] = 0; }}", [0]),
            adapter="dawn",
        )
    result = checked(project.expecting(f"{Y_U32}{MAIN} {{ y[0] = 1; return;\n  y[0] = 2; }}", [1]), adapter="dawn")
    assert result.check.passed
    assert [(d.severity, d.location.line, d.message) for d in result.diagnostics] == [
        ("warning", 3, "code is unreachable")
    ]


@needs_dawn
def test_a_mistake_in_an_override_is_at_its_line(project):
    wgsl = f"{Y_U32}override D = 1u;\noverride Q = 8u / D;\n{MAIN} {{ y[0] = Q; }}"
    with pytest.raises(gpuprof.Error, match=r"k\.wgsl:3:\d+: '8 / 0' cannot be represented"):
        checked(project.expecting(wgsl, [8], "params = { D = 0 }"), adapter="dawn")


@needs_dawn
def test_what_only_dawn_can_run_says_so_under_wgpu_and_the_advice_works(project):
    swizzle = project.expecting(f"{Y_U32}{MAIN} {{ var v = vec3u(); v.xy = vec2u(1, 2); y[0] = v.y; }}", [2])
    for kernel in ([swizzle], [KERNELS / "pointer_argument.toml"], ["matmul_f16", "--variant", "matrix"]):
        assert "Dawn compiles it: use --adapter dawn" in project.cli("check", *kernel).stderr
        assert project.cli("check", *kernel, "--adapter", "dawn").returncode == 0


@needs_dawn
def test_a_plain_mistake_gets_no_advice_to_use_dawn(project):
    with pytest.raises(gpuprof.Error) as raised:
        checked(project.expecting(f"{Y_U32}{MAIN} {{ y[0] = 1.5; }}", [0]))
    assert "dawn" not in raised.value.diagnostic.message.lower()


@needs_dawn
def test_a_batch_runs_every_one_of_its_dispatches_and_keeps_dawns_errors(dawn_bench):
    runner = plain.load(dawn_bench, TINY)
    for schedule in (
        Schedule(),
        Schedule(1),
        Schedule(1, 1),
        Schedule(7, 2),
        Schedule(256, 2),
        Schedule(pass_each=True),
    ):
        runner.loaded.reset()
        timing = runner.loaded.run(600, schedule, Stamps.SUBMITS, lambda _: None)
        assert runner.read("count") == 600
        assert len(timing.gpu) == -(-600 // (schedule.per_submit or 600))
    (command,) = runner.loaded.commands()
    recorder = recording.Recorder(runner.loaded.connection, [replace(command, workgroups=(2**31, 1, 1))], 1, None)
    with pytest.raises(wgpudawn.GPUValidationError, match="exceeds max"):
        recorder.run(2, Schedule(), (), False, lambda _: None)


@needs_dawn
def test_a_lost_device_gives_no_time(dawn_bench):
    runner = plain.load(dawn_bench, TINY)
    runner.loaded.device.destroy()
    with pytest.raises(gpuprof.DeviceError) as raised:
        runner.loaded.run(4, Schedule(), Stamps.NONE, lambda _: None)
    assert raised.value.cause is Cause.DEVICE_LOST


@needs_dawn
def test_matmul_f16_passes_hard_checks_and_its_space_can_be_searched():
    assert_passes("matmul_f16", variant="plain", hard=True)
    assert_passes("matmul_f16", variant="matrix", adapter="dawn", hard=True, params={"M": 40, "N": 72, "K": 56})
    # lavapipe takes many seconds to compile the larger tiles.
    small = {"K": 33, "SY": 1, "ROWS": 2, "COLS": 2, "UNROLL": 1}
    report = gpuprof.tune("matmul_f16", variant="matrix", adapter="dawn", time=0.01, params=small)
    assert {2, 4, 8} <= {result.params["SX"] for result in report.results}
    assert all(result.check.passed for result in report.results)
    assert all(result.work.uses_matrices for result in report.results)


@needs_dawn
def test_the_name_that_is_printed_chooses_it_and_onnx_runs_once():
    adapter = checked(SAXPY, adapter="dawn").adapter
    assert checked(SAXPY, adapter=adapter.title).adapter == adapter
    results = gpuprof.check("matmul_f16", variant="plain", onnx=True, adapter=["wgpu", "dawn"]).results
    assert [(r.adapter.implementation, r.check.status) for r in results] == [
        (i, "pass") for i in ("wgpu", "dawn", "onnxruntime")
    ]


@needs_dawn
def test_an_untyped_buffer_is_bound_as_words(project):
    wgsl = (
        f"@group(0) @binding(0) var<storage, read_write> y: buffer;\n{MAIN} {{ bufferView<array<u32>>(&y, 0)[i] = i; }}"
    )
    assert_passes(project.expecting(wgsl, [0, 1, 2, 3]), adapter="dawn")
