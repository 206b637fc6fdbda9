"""These fail when wgpu-py changes the private interface that gpuprof/devices uses."""

import gc
import re
from dataclasses import replace

import numpy as np
import pytest
import wgpu

from benchmarks import plain
from gpuprof.devices.interface import Stamps
from gpuprof.devices.native import recording
from gpuprof.devices.native.resources import Ring
from gpuprof.devices.wgpu import library
from gpuprof.plan.model import Schedule
from tests.helpers import KERNELS, ROOT, assert_passes, c_names


def test_every_c_name_in_use_exists():
    names = c_names("native", "wgpu")
    assert len(names) > 15
    assert [name for name in names if not hasattr(library.lib, name)] == []


@pytest.mark.parametrize(
    "name",
    ["WGPULimits * ", "WGPUAdapter[]", "struct WGPUChainedStruct *", "char []", "uint32_t[3]", "WGPUDevice const *"],
)
def test_a_c_type_that_is_read_quickly_is_the_one_that_cffi_reads(name):
    parser = library.ffi._parser
    assert parser.parse_type(name) == type(parser).parse_type(parser, name)


def test_only_the_devices_and_a_captures_hooks_use_the_private_interface():
    sources = (ROOT / "gpuprof").rglob("*.py")
    users = {p for p in sources if re.search(r"\._internal\b|wgpu_native", p.read_text(encoding="utf-8"))}
    # They run inside the user's program, on its own device.
    hooks = {ROOT / "gpuprof" / "watching.py", ROOT / "gpuprof" / "capturing" / "program" / "timer.py"}
    assert {path.parent.name for path in users - hooks} == {"native", "wgpu", "dawn"}


@pytest.mark.parametrize(
    "strategy", ["single-pass", "submit-each", "multi-dispatch:chunk=7", "multi-dispatch:chunk=32"]
)
def test_fast_recording_gives_the_same_bits_as_plain_calls(bench, strategy):
    runner = plain.load(bench, "wave", strategy=strategy, params={"nsteps": 80})
    fast, (verdict, ordinary) = runner.run_once(), plain.check_plainly(runner)
    assert verdict.passed
    assert all(np.array_equal(fast[name], ordinary[name]) for name in ("state", "force", "acceleration"))


@pytest.mark.parametrize("schedule", [Schedule(), Schedule(256, 2)])
def test_fast_recording_keeps_wgpus_errors(bench, schedule):
    loaded = plain.load(bench, KERNELS / "saxpy.toml").loaded
    (command,) = loaded.commands()
    recorder = recording.Recorder(loaded.connection, [replace(command, workgroups=(2**31, 1, 1))], 1, None)
    with pytest.raises(wgpu.GPUValidationError, match="dispatch group size"):
        recorder.run(600, schedule, (), False, lambda _: None)


def test_a_batch_runs_every_one_of_its_dispatches(bench):
    runner = plain.load(bench, ROOT / "benchmarks" / "kernels" / "tiny.toml")
    for schedule in (Schedule(), Schedule(1), Schedule(1, 1), Schedule(7, 2), Schedule(pass_each=True)):
        runner.loaded.reset()
        timing = runner.loaded.run(30, schedule, Stamps.SUBMITS, lambda _: None)
        assert runner.read("count") == 30
        assert len(timing.gpu) == -(-30 // (schedule.per_submit or 30))


def test_more_submits_than_one_query_set_holds_are_all_timed(bench):
    runner = plain.load(bench, ROOT / "benchmarks" / "kernels" / "tiny.toml")
    assert len(runner.loaded.run(2100, Schedule(1), Stamps.SUBMITS, lambda _: None).gpu) == 2100


def test_a_rings_buffers_are_powers_of_two_reused_and_released(bench):
    assert [Ring(None, size).size_bytes for size in (4, 16, 20, 100)] == [16, 16, 32, 128]
    runner = plain.load(bench, KERNELS / "step_args.toml", strategy="single-pass:args=ring")
    ring = runner.loaded.rings["args"]
    first = list(ring.buffers)
    runner.time(1)
    assert ring.buffers == first
    runner.time(3)
    assert (len(first), len(ring.buffers), ring.buffers[:8]) == (8, 32, first)
    runner.release()
    assert ring.buffers == []


def test_cases_share_buffers_and_give_them_back(bench):
    gc.collect()
    before = bench.device.held_bytes()
    runners = [plain.load(bench, "copy", params={"n": 4096, "WG": size}) for size in (64, 128)]
    assert bench.device.held_bytes() - before == 2 * 4 * 4096
    for runner in runners:
        runner.release()
    assert bench.device.held_bytes() == before


def test_a_kernel_compiles_without_run_time_checks():
    assert_passes(KERNELS / "saxpy.toml", runtime_checks=False)
