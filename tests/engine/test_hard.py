import shlex

import numpy as np
import pytest

from gpuprof.kernel import generated
from gpuprof.wgsl.semantics.layout import Layout
from tests.helpers import DOUBLE, assert_passes, checked

U32 = ("u32", "u32")
UNIFORM = 'init = "uniform"'


def made(init, dtype, limits=None, pattern=None, shape=(1000,)):
    layout = Layout.plain(shape, np.dtype(dtype))
    return generated.generate(init, layout, generated.random_generator(0, "x"), limits, pattern)


def test_seeded_data_is_as_it_was_released():
    assert [
        made(*how)[:3].tolist()
        for how in (("normal", "<f4"), ("uniform", "<f4", (2, 2.5)), ("uniform", "<u4"), ("normal", "<i1"))
    ] == [
        [-0.7512057423591614, -0.8608627915382385, 0.9383270740509033],
        [2.2404253482818604, 2.4015491008758545, 2.3304920196533203],
        [48, 80, 66],
        [4, 61, -110],
    ]


@pytest.mark.parametrize("dtype", ["<u4", "<i4", "<u8", "<i2", "<f4", "<f2"])
def test_bits_sets_every_bit(dtype):
    values = made("bits", dtype)
    shares = np.unpackbits(values.view(np.uint8)).reshape(1000, -1).mean(axis=0)
    assert 0.4 < shares.min() < shares.max() < 0.6
    assert np.isfinite(values).all()


@pytest.mark.parametrize("pattern", [None, *generated.PATTERNS])
@pytest.mark.parametrize(("init", "dtype"), [("uniform", "<i4"), ("bits", "<u4"), ("bits", "<f4")])
def test_values_keep_within_their_range(pattern, init, dtype):
    values = made(init, dtype, (3, 70_000), pattern)
    assert 3 <= values.min() < values.max() <= 70_000


def test_a_mask_has_whole_rows_and_scattered_elements():
    masked = np.isneginf(made("normal", "<f4", pattern="masked", shape=(4, 64))).mean(axis=1)
    assert (0 < masked[0] < 0.5, masked[1], 0.5 <= masked[2] < 1) == (True, 1, True)


@pytest.mark.parametrize(
    ("body", "reference", "pattern"),
    [
        ("y[i] = countOneBits(x[i] & 255u);", "np.bitwise_count(x)", "bits"),
        ("y[i] = u32(f32(x[i]) / 8.0);", "x // 8", "bits"),
        ("y[i] = (x[i] + 1u) / 2u;", "(x.astype(int) + 1) // 2", "extremes"),
    ],
)
def test_hard_integers_break_what_small_ones_do_not(project, body, reference, pattern):
    kernel = project.elementwise(body, reference, UNIFORM, types=U32)
    assert "most of their bits were never set" in assert_passes(kernel)[0].message
    result = checked(kernel, hard=True)
    assert (result.check.status, result.hard_checks[-1].name) == ("fail", pattern)
    assert project.cli(*shlex.split(result.message.partition("Reproduce with: gpuprof ")[2])).returncode == 1
    (narrowed,) = assert_passes(
        project.elementwise(body, reference, UNIFORM + ", range = [0, 255]", types=U32), hard=True
    )
    assert "never set" not in narrowed.message


def test_a_result_that_its_integer_cannot_hold_is_not_compared(project):
    assert_passes(project.elementwise("y[i] = x[i] * 3u;", "x.astype(int) * 3", UNIFORM, types=U32), hard=True)


def test_masks_are_tried_when_asked_for_or_where_the_range_reaches_them(project):
    def kernel(x='init = "normal"'):
        return project.elementwise("y[i] = x[i] * f32(x[i] > 0.0);", "np.maximum(x, 0)", x)

    (result,) = assert_passes(kernel(), hard=True)
    assert "skipped masked: no input's `range` reaches -inf" in result.message
    assert checked(kernel(), pattern="masked").check.status == "fail"
    assert "(masked)" in checked(kernel('init = "normal", range = [-inf, 10]'), hard=True).message
    assert "applied to nothing" in checked(kernel('init = "normal", range = [-9, 9]'), pattern="masked").message


def test_it_says_what_it_tried_and_what_it_skipped_and_why(project):
    kernel = project.elementwise("y[i] = x[i];", "x", 'init = "ref.py:make"')
    project.write(
        "ref.py",
        "def double(x):\n    assert x.size > 1\n    return x\ndef make(shape, rng):\n    return rng.random(shape)",
    )
    (result,) = assert_passes(kernel, hard=True)
    assert "3 hard checks passed (n=37,63,65)" in result.message
    assert "x is made by a function" in result.message
    skipped = {check.name: check.reason for check in result.hard_checks if check.status != "pass"}
    assert list(skipped) == [*generated.PATTERNS, "n=1"]
    assert "AssertionError" in skipped["n=1"]
    assert "applied to nothing" in assert_passes(kernel, pattern="shifted-up")[0].diagnostics[0].message


def test_an_input_that_is_changed_only_under_a_pattern_is_a_warning(project):
    wgsl = DOUBLE.replace("read>", "read_write>").replace("x[id.x];", "x[id.x]; x[id.x] = min(x[id.x], 100.0);")
    (warning,) = assert_passes(project.kernel(wgsl), hard=True)[0].diagnostics
    assert warning.message.startswith('with shifted-up, the kernel changed its input "x"')
