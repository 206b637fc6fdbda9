"""Metal and Direct3D, through stand-ins. Each fault is first shown to bite where gpuprof does not allow for it."""

import sys

import numpy as np
import pytest

from benchmarks.plain import load
from gpuprof.api.options import Request
from gpuprof.devices.interface import Stamps
from gpuprof.devices.wgpu import library, polling
from gpuprof.errors import Cause, DeviceError
from gpuprof.plan.model import SHORT_SUBMIT_BUDGET_US, Schedule
from gpuprof.report.records import Settings
from tests.devices.metal import open_metal
from tests.helpers import KERNELS, ROOT, Y_U32

TINY = ROOT / "benchmarks" / "kernels" / "tiny.toml"


def prepared(bench, kernel, **options):
    (case,) = Request.of("check", kernel, options).cases()
    bench.release([], forget_data=True)
    return bench.prepare(None, case, Settings(), None, False).result


@pytest.mark.parametrize("schedule", [Schedule(), Schedule(1, 1), Schedule(7, 2), Schedule(256, 2)])
@pytest.mark.parametrize("allowed_for", [False, True])
def test_no_wait_sleeps_and_each_still_sees_all_the_work(allowed_for, schedule):
    bench, lib = open_metal(allowed_for)
    runner = load(bench, TINY)
    runner.loaded.reset()
    timing = runner.loaded.run(600, schedule, Stamps.SUBMITS, lambda _: None)
    assert (lib.sleeps == 0) == allowed_for
    assert timing.gpu_us <= timing.wall_us
    assert runner.read("count") == 600


def test_pass_each_keeps_within_the_command_buffers():
    unaware, runner = (load(open_metal(allowed_for)[0], TINY, strategy="pass-each") for allowed_for in (False, True))
    unaware.dispatch_us = runner.dispatch_us = 1
    with pytest.raises(AssertionError, match="the device is lost"):
        unaware.time(2049)
    runner.time(2049, settling=True)
    assert runner.read("count") == 2049
    assert runner.notes[0].startswith("cut into submits")


def test_submits_are_short_and_a_killed_one_gives_no_time():
    bench, lib = open_metal()
    runner = load(bench, TINY)
    runner.dispatch_us = 10_000
    assert len(runner.time(40).gpu) == 40 * runner.dispatch_us / SHORT_SUBMIT_BUDGET_US
    lib.lifetime = 5
    with pytest.raises(DeviceError, match="the system ended a dispatch") as raised:
        runner.time(40)
    assert raised.value.cause is Cause.DEVICE_LOST


def test_a_wait_for_a_killed_submit_ends(monkeypatch):
    monkeypatch.setattr(polling, "NUDGE_S", 0.01)
    bench, lib = open_metal()
    connection = load(bench, TINY).loaded.connection
    lib.stuck = True
    connection.wait()
    assert not lib.stuck


def test_a_stage_that_is_silently_skipped_is_named_and_never_timed(project):
    """Its scratch buffer reaches no output, so the check alone would pass."""
    wgsl = f"""{Y_U32}@group(0) @binding(1) var<storage, read_write> scratch: u32;
        @compute @workgroup_size(SIZE) fn heavy() {{ scratch = 1; }}
        @compute @workgroup_size(1) fn main() {{ y[0] = 7; }}"""
    manifest = """source = "k.wgsl"
        stages = [{ entry = "heavy", workgroups = [1] }, { entry = "main", workgroups = [1] }]
        buffers = { y = { shape = [1], output = true, expected = [7] }, scratch = {} }"""
    kernel = project.kernel(wgsl.replace("SIZE", "1024"), manifest)
    assert prepared(open_metal(allowed_for=False)[0], kernel).check.passed
    bench, _ = open_metal()
    check = prepared(bench, kernel).check
    assert (check.status, "silently skips heavy" in check.message) == ("unsupported", True)
    assert prepared(bench, project.kernel(wgsl.replace("SIZE", "512"), manifest)).check.passed


def test_a_failure_on_nan_names_fast_math(project):
    """The kernel is what fast math makes of `select(x, 0.0, x != x)`."""
    kernel = project.elementwise("y[i] = x[i];", "np.nan_to_num(x) + 1e3 * (x > 9)", n=2)
    bench, _ = open_metal()
    assert "fast math" in prepared(bench, kernel, inputs={"x": np.array([1, np.nan])}).message
    wrong = prepared(bench, kernel, inputs={"x": np.array([1.0, 10.0])})
    assert (wrong.check.status, "fast math" in wrong.message) == ("fail", False)


def test_an_all_ones_stamp_costs_only_its_own_sample(bench, monkeypatch):
    runner = load(bench, KERNELS / "saxpy.toml")
    connection = runner.loaded.connection
    read = connection.read_mapped
    with monkeypatch.context() as patch:
        patch.setattr(connection, "read_mapped", lambda *a: np.r_[read(*a)[:8], np.full(8, 255, np.uint8)])
        assert runner.time(1).gpu_us is None
    assert runner.time(1).gpu_us > 0


def test_direct3d_gets_the_compiler_that_onnx_runtime_brings(project, monkeypatch):
    """As far as the descriptor that wgpu-py builds, whose shader model is not the one that it is given."""
    project.write("onnxruntime_ep_webgpu/__init__.py", "")
    dll = project.write("onnxruntime_ep_webgpu/dxcompiler.dll", "")
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.delitem(sys.modules, "onnxruntime_ep_webgpu", raising=False)
    seen = []

    def create_instance(extras):
        seen.append(
            (extras.dx12ShaderCompiler, extras.dxcMaxShaderModel, library._api.from_c_string_view(extras.dxcPath))
        )

    monkeypatch.setattr(library._helpers, "_the_instance", None)
    monkeypatch.setattr(library.extras, "get_wgpu_instance", create_instance)
    monkeypatch.setattr(library.wgpu.gpu, "enumerate_adapters_sync", list)
    library.Wgpu().enumerate(with_opengl=False)
    assert seen == [(library.lib.WGPUDx12Compiler_Dxc, library.lib.WGPUDxcMaxShaderModel_V6_5, str(dll))]
