import shlex

import numpy as np
import pytest

import gpuprof
from benchmarks.plain import load
from gpuprof.api.options import Request
from gpuprof.devices.choice import open_device
from gpuprof.errors import Location
from gpuprof.kernel.binding import BoundBuffer
from gpuprof.kernel.model import Buffer
from gpuprof.report.records import Settings
from gpuprof.wgsl.semantics.layout import Layout
from gpuprof.worker.checking import elements
from gpuprof.worker.checking.verdicts import judge
from gpuprof.worker.service import Service
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, QUICK, Y_U32, assert_passes, checked


def compare(got, want, dtype="<f4", hard=False, **spec):
    got = np.asarray(got, dtype)
    buffer = BoundBuffer(Buffer("y", Location("f"), **spec), Layout.plain(got.shape, got.dtype))
    (compared,) = elements.compare(buffer, got, np.asarray(want), True, hard)
    return compared.check


@pytest.mark.parametrize(
    ("got", "want", "options", "wrong"),
    [
        ([1.0001], [1.0], {}, 0),
        ([1.0002], [1.0], {}, 1),
        ([0.0, 1e-9], [1e-9, 1e-9], {}, 1),
        ([1.015], [1.0], {"dtype": "<f2"}, 0),
        ([1.03], [1.0], {"dtype": "<f2"}, 1),
        ([2**31 + 1], [2**31], {"dtype": "<u4"}, 1),
        ([2**62 + 1], [2**62], {"dtype": "<i8"}, 1),
        ([1.5], [1.0], {"atol": 0.5, "rtol": 0}, 0),
        ([np.inf, np.nan, -np.inf], [np.inf, np.nan, -1e300], {}, 0),
        ([1.0, 1.0, np.inf, np.nan], [np.inf, np.nan, -np.inf, 1.0], {}, 4),
        ([0.0, 5.0], [1e300, 1.0], {}, 2),
        ([1.0, 1.0, 1.0, 2.0], [np.inf, np.nan, 1e300, 1.0], {"hard": True}, 1),
    ],
)
def test_an_element_passes_within_its_tolerance(got, want, options, wrong):
    assert compare(got, want, **options).wrong == wrong


def test_errors_are_found_across_pieces():
    want = np.ones((3, elements.PIECE))
    got = want.astype(np.float32)
    got[1, 5], got[2, 9], got[2, 11] = 1.5, 3, np.nan
    elements.bits(got)[2, 20:23] = elements.FLOAT_POISON[4]
    found = compare(got, want)
    assert (found.wrong, found.nan, found.unwritten, found.first_index) == (6, 1, 3, (1, 5))
    assert (found.max_abs_error, found.max_rel_error, found.max_ulp_error) == (2, 2, 2**24)
    assert [(e.index, e.got) for e in found.worst[::4]] == [((2, 11), "nan"), ((2, 9), "3")]


def test_an_element_never_written_fails_even_where_zero_is_expected():
    result = checked(KERNELS / "dropped_tail.toml")
    assert result.check.status == "fail"
    assert "8 never written (elements 192 to 199)" in result.message
    assert result.check.max_abs_error is None


def test_poison_is_never_the_expected_value(project):
    kernel = project.expecting(
        Y_U32 + "@compute @workgroup_size(1) fn main() { y[0] = 1u; }", [1, 0xA5A5A5A5, 0x3C3C3C3C]
    )
    assert checked(kernel).check.outputs[0].unwritten == 2


def test_a_missing_barrier_fails_with_its_count_and_first_index(adapter):
    # The last of these must not pass on what the others left in workgroup memory.
    *_, result = (checked(KERNELS / "missing_barrier.toml", sanitize=False) for _ in range(4))
    # A GPU may run both halves of the workgroup closely enough in step to hide it.
    if adapter.software or not result.check.passed:
        (output,) = result.check.outputs
        assert f"{output.wrong} of 64 elements wrong" in result.message
        assert f"first at index {output.first_index[0]}" in result.message


def test_a_long_loop_passes_or_names_the_drivers_cap(adapter, project):
    result = checked(KERNELS / "long_loop.toml")
    assert result.check.passed != bool(adapter.loop_cap)
    assert ("65,535 iterations" in result.message) == bool(adapter.loop_cap)
    assert "iterations" not in checked(KERNELS / "tree_sum.toml", params={"WG": 96}).message


def test_a_buffer_that_is_read_and_written_is_restored():
    (result,) = gpuprof.run(KERNELS / "saxpy.toml", repeat=3, **QUICK).results
    assert result.check.passed
    assert result.wall_us


def test_hard_inputs_break_a_softmax_whose_maximum_starts_at_zero(project):
    assert_passes(KERNELS / "softmax_zero_max.toml")
    result = checked(KERNELS / "softmax_zero_max.toml", hard=True)
    assert result.check.status == "fail"
    assert "all far below zero" in result.message
    assert project.cli(*shlex.split(result.message.partition("Reproduce with: gpuprof ")[2])).returncode == 1


def test_hard_sizes_break_a_dropped_tail_unless_it_is_ruled_out(project):
    manifest = DOUBLE_MANIFEST.replace('invocations = ["n"]', 'workgroups = ["max(1, n // 64)"]').replace(
        "n = 100", "n = 128"
    )
    assert "--set n=65" in checked(project.kernel(manifest=manifest), hard=True).message
    assert_passes(project.kernel(manifest=manifest + 'require = ["n % 64 == 0"]'), hard=True)


def test_hard_inputs_keep_to_a_declared_range(project):
    clamped = DOUBLE.replace("x[id.x];", "clamp(x[id.x], -0.3, 7.1);")
    assert_passes(
        project.kernel(clamped, DOUBLE_MANIFEST.replace('"normal"', '"normal", range = [-0.3, 7.1]')), hard=True
    )
    assert not checked(project.kernel(clamped)).check.passed


def test_outputs_that_differ_between_runs_are_a_race(bench, monkeypatch, project):
    """No race shows on every adapter, so one element is changed on its way back."""
    runner, runs = load(bench, project.kernel()), []
    read = runner.loaded.read

    def flicker(name):
        runs.append(data := read(name))
        data[0] ^= len(runs) == 3
        return data

    monkeypatch.setattr(runner.loaded, "read", flicker)
    verdict, _ = judge(runner, Settings(repeat=5), lambda *_: None)
    assert (verdict.status, verdict.message) == ("fail", "a race: 1 element of y differs between run 1 and run 3")


def test_a_fault_that_shows_only_after_timing_leaves_no_speed(bench, project):
    bench._runners[9] = runner = load(bench, project.kernel())
    runner.loaded.write("x", np.zeros(100, np.float32))
    assert bench.conclude(9, 1, Settings()).check.status == "fail"
    bench.release([9], forget_data=True)
    (result,) = gpuprof.run(KERNELS / "dropped_tail.toml", **QUICK).results
    assert (result.wall_us, result.gpu_us, result.speedup, result.samples) == (None, None, None, ())


def test_a_changed_input_is_a_warning_and_working_space_is_not(project):
    wgsl = DOUBLE.replace("read>", "read_write>").replace("x[id.x];", "x[id.x]; x[id.x] = 7.0;")
    (warning,) = assert_passes(project.kernel(wgsl))[0].diagnostics
    assert (warning.severity, warning.location.line) == ("warning", 5)
    assert 'changed its input "x", in 100 of its values' in warning.message
    assert assert_passes(project.kernel(wgsl, DOUBLE_MANIFEST.replace('"normal"', '"zeros"')))[0].diagnostics == ()
    assert assert_passes(project.kernel(DOUBLE.replace("read>", "read_write>")))[0].diagnostics == ()


def test_a_loop_that_is_cut_short_has_no_time_even_if_its_outputs_are_right(project, adapter):
    main = "@compute @workgroup_size(1) fn main() { var v = y[0]; for (var k = 0u; k < 100000u; k++) { v /= 2u; } y[0] = v; }"
    (result,) = gpuprof.run(project.expecting(Y_U32 + main, [0]), **QUICK).results
    cut = bool(adapter.loop_cap)
    assert (result.check.status, result.wall_us is None) == ("unsupported" if cut else "pass", cut)
    assert ("65,535 iterations" in result.message) == cut


def test_an_output_that_is_exactly_right_in_some_pieces_is_still_judged_in_the_rest(project):
    kernel = project.elementwise("y[i] = x[i] + f32(i == 199999u);", "x", n=200_000)
    (output,) = checked(kernel, sanitize=False).check.outputs
    assert (output.compared, output.wrong, output.first_index) == (200_000, 1, (199_999,))
    (output,) = checked(project.elementwise("y[i] = x[i];", "x"), sanitize=False).check.outputs
    assert (output.compared, output.max_abs_error, output.max_rel_error, output.max_ulp_error) == (256, 0, 0, 0)


def test_outputs_that_change_after_a_pass_are_compared_again(project):
    request = Request.of("run", project.kernel(), {})
    service = Service(lambda choice: open_device(choice, project.folder), lambda activity: None, lambda share: None)
    service.open("")
    try:
        assert service.prepare(1, request.cases()[0], request.settings, None, False).result.check.passed
        assert service.conclude(1, 1, request.settings).check.passed
        service._runners[1].loaded.write("x", np.ones(100, np.float32))
        assert service.conclude(1, 1, request.settings).check.wrong == 100
    finally:
        service.close()
