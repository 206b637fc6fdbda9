import re

import numpy as np
import pytest

import gpuprof
from gpuprof.worker.checking.tolerance import typical_size
from tests.helpers import assert_passes, checked

F32 = np.dtype("<f4")
NORMAL = np.random.default_rng(0).standard_normal(4096)


@pytest.mark.parametrize("scale", [1e-20, 1e-3, 1, 1e6, 1e25])
def test_the_typical_size_of_ordinary_values_is_their_root_mean_square(scale):
    for values in (NORMAL * scale, np.maximum(NORMAL, 0) * scale, NORMAL[:1] * scale):
        assert typical_size(values, F32) == pytest.approx(np.sqrt(np.mean(values**2)))


@pytest.mark.parametrize("huge", [-3e38, -1e9, -1e4, 1e30, -np.inf, np.nan])
@pytest.mark.parametrize("count", [1, 40, 2048, 4000])
def test_masks_and_sentinels_do_not_count(huge, count):
    values = NORMAL.copy()
    values[:count] += huge
    assert 0.7 < typical_size(values, F32) < 1.3


def test_nor_do_a_long_tail_or_a_mask_among_zeros_and_residues_count_as_zeros():
    assert typical_size(1 / NORMAL**3, F32) < 50 < 1e7 < np.sqrt(np.mean(NORMAL**-6))
    assert typical_size(np.where(NORMAL > 0, -1e9, 0), F32) == 1
    assert typical_size(32767 * np.sin(np.linspace(0, 2 * np.pi, 64)), F32) == pytest.approx(23000, rel=0.01)
    assert typical_size(np.eye(64) + 1e-17 * NORMAL.reshape(64, 64), F32) == pytest.approx(1 / 8)


@pytest.mark.parametrize("mask", ["-3e38", "-1e9"])
def test_a_mask_does_not_hide_wrong_values(project, mask):
    def masked(value):
        body = f"y[i] = select({value}, {mask}, i % 2u == 1u);"
        return project.elementwise(body, f"np.where(np.arange(x.size) % 2, {mask}, x / 8)")

    assert "128 of 256 elements wrong" in checked(masked("42.0 + 0.0 * x[i]")).message
    assert_passes(masked("x[i] / 8.0"))


def summing(project, first=0, reference="x.sum()"):
    wgsl = f"""
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() {{
            var sum = 0.0;
            for (var k = {first}u; k < arrayLength(&x); k++) {{ sum += x[k]; }}
            y[0] = sum;
        }}"""
    manifest = """
        source = "k.wgsl"
        reference = "ref.py:total"
        stages = [{ entry = "main", workgroups = [1] }]
        buffers.x = { shape = [4096], init = "normal" }
        buffers.y = { shape = [1], output = true }"""
    return project.kernel(wgsl, manifest, f"import numpy as np\ndef total(x):\n    return {reference}")


def test_a_sum_near_zero_passes_and_one_dropped_element_fails(project):
    for seed in range(20):
        x = np.random.default_rng(seed).standard_normal(4096)
        x[0] = 0.05
        x[1:] -= x.sum() / 4095
        (result,) = assert_passes(summing(project), inputs={"x": x})
        assert "terms cancel" in result.message
        assert result.check.outputs[0].atol < 0.005
        assert checked(summing(project, first=1), inputs={"x": x}).check.status == "fail"


@pytest.mark.parametrize(
    "reference", ["np.floor(x).sum() + 0.5", "np.random.rand() / 10 + 0.01", "1000 * (x + 1).var() + 0.01"]
)
def test_a_reference_that_jumps_or_curves_earns_no_tolerance(project, reference):
    ones = np.resize([1.0, -1.0], 4096) if "var" not in reference else np.zeros(4096)
    assert checked(summing(project, reference=reference), inputs={"x": ones}).check.status == "fail"


@pytest.mark.parametrize(
    ("body", "reference", "keys", "types"),
    [
        ("y[i] = 0.0 * x[i];", "x - 1e5", {"x": 'init = "uniform", range = [1e5, 100001]'}, ("f32", "f32")),
        ("y[i] = pack2x16float(vec2f(x[2u * i], x[2u * i + 1u]) - 272.15);", "x - 273.15",
         {"x": 'init = "uniform", range = [273, 274]', "y": 'dtype = "f16"'}, ("f32", "u32")),
        ("y[i] = pack2x16float(vec2f(0.8 * x[2u * i], -100.0));", "np.where(np.arange(x.size) % 2, -100, x)", {"y": 'dtype = "f16"'}, ("f32", "u32")),
        ("y[i] = select(0.0, exp(10.0 * x[i]), x[i] > 0.0);", "np.exp(10 * x)", {}, ("f32", "f32")),
        ("y[i] = select(0.0, x[i], abs(x[i]) > 1e25);", "x", {"x": 'init = "bits"'}, ("f32", "f32")),
    ],
    ids=["an offset", "an offset into f16", "a low mask in f16", "a long tail", "every size"],
)  # fmt: skip
def test_large_terms_or_large_neighbours_do_not_hide_a_wrong_kernel(project, body, reference, keys, types):
    assert checked(project.elementwise(body, reference, types=types, **keys)).check.status == "fail"


def test_the_noise_beside_a_peak_passes_with_no_reference_to_vary(project):
    """A tone's spectrum: two peaks, and elsewhere only rounding."""
    body = "var sum = 0.0; for (var k = 0u; k < 64u; k++) { sum += x[k] * cos(6.2831853 * f32(i * k % 64u) / 64.0); } y[i] = sum;"
    tone = np.cos(2 * np.pi * 5 * np.arange(64) / 64).astype(np.float32)
    np.save(project.folder / "x.npy", tone)
    np.save(project.folder / "y.npy", np.fft.fft(tone.astype(float)).real)
    keys = {"x": 'init = "x.npy"', "y": 'expected = "y.npy"', "n": 64}
    assert "terms cancel" in assert_passes(project.elementwise(body, "None", **keys))[0].message
    assert checked(project.elementwise(body.replace("6.2831853", "6.283"), "None", **keys)).check.status == "fail"


def test_a_wrong_factor_is_not_taken_for_rounding_however_large_the_terms(project):
    def slope(factor):
        body = f"y[i] = {factor} * (x[(i + 1u) % 256u] - x[i]);"
        return project.elementwise(body, "np.roll(x, -1) - x", 'init = "uniform", range = [300, 300.001]')

    assert_passes(slope(1.0))
    assert checked(slope(1.05)).check.status == "fail"


def test_subnormal_f16_outputs_can_pass(project):
    body = "y[i] = pack2x16float(vec2f(x[2u * i], x[2u * i + 1u]) * 1e-6);"
    assert_passes(project.elementwise(body, "x * 1e-6", y='dtype = "f16"', types=("f32", "u32")))


@pytest.mark.parametrize(("variance", "status"), [("deviations", "pass"), ("squares - mean * mean", "fail")])
def test_a_shift_tells_a_sound_variance_from_one_that_cancels(project, variance, status):
    body = f"""
        var mean = 0.0; var squares = 0.0; var deviations = 0.0;
        let n = arrayLength(&x);
        for (var k = 0u; k < n; k++) {{ mean += x[k]; squares += x[k] * x[k] / f32(n); }}
        mean /= f32(n);
        for (var k = 0u; k < n; k++) {{ deviations += (x[k] - mean) * (x[k] - mean) / f32(n); }}
        y[i] = (x[i] - mean) / sqrt({variance});"""
    assert checked(project.elementwise(body, "(x - x.mean()) / x.std()"), pattern="shifted-up").check.status == status


def test_a_reference_with_no_finite_value_proves_nothing(project):
    result = checked(project.elementwise("y[i] = sqrt(-1.0 - abs(x[i]));", "np.log(-1 - abs(x))"))
    assert (result.check.status, result.message) == ("unchecked", "the reference has no finite value")
    assert "are NaN" in assert_passes(project.elementwise("y[i] = sqrt(x[i]);", "np.sqrt(x)"))[0].message


def test_a_users_atol_grows_under_huge_and_shrinks_under_tiny(project):
    limits = "rtol = 0, atol = 1e-5"
    assert_passes(project.elementwise("y[i] = 3.3 * x[i];", "3.3 * x", y=limits), hard=True)
    flushing = project.elementwise("y[i] = select(3.3 * x[i], 0.0, abs(x[i]) < 1e-20);", "3.3 * x", y=limits)
    assert "(tiny)" in checked(flushing, hard=True).message


def test_a_kernel_in_fixed_point_is_told_how_to_keep_its_atol(project):
    def kernel(more=""):
        keys = {"x": 'init = "normal", range = [-99, 99]', "y": f"rtol = 0, atol = 1e-3{more}"}
        return project.elementwise("y[i] = round(x[i] * 1024.0) / 1024.0;", "x", **keys)

    advice = re.search(r"give the buffer y: (\w+ = true)", checked(kernel(), hard=True).message)[1]
    assert_passes(kernel(f", {advice}"), hard=True)


def test_under_a_shift_it_grows_no_looser_than_the_default(project):
    kernel = project.elementwise("y[i] = x[i] + 5.0 * f32(x[i] > 100.0);", "x", y="rtol = 0, atol = 0.01")
    assert checked(kernel, pattern="shifted-up").check.status == "fail"


def test_an_atol_that_any_output_would_meet_is_pointed_out(project):
    (result,) = assert_passes(project.elementwise("y[i] = 0.0 * x[i];", "x * 1e-6", y="atol = 1e-3"))
    assert "zeros would pass too" in result.message
    (result,) = assert_passes(project.elementwise("y[i] = max(x[i], 0.0);", "np.maximum(x, x * 2e-6)"))
    assert "are nothing like their expected values" in result.message


def test_rounding_to_f16_fails_with_a_tolerance_that_works_when_pasted(project):
    # With a bit that it cannot know to be 0, or a GPU's compiler would leave the rounding out.
    body = "y[i] = unpack2x16float(pack2x16float(vec2f(x[i])) ^ u32(x[0] > 99.0)).x * 3.0;"
    result = checked(project.elementwise(body, "3 * x"))
    assert (result.check.status, "rounding to f16" in result.message) == ("fail", True)
    pasted = project.elementwise(body, "3 * x", y=result.message.rpartition("buffer y: ")[2])
    for seed in range(3):
        assert assert_passes(pasted, seed=seed)[0].check.outputs[0].rtol <= 0.003


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = unpack2x16float(pack2x16float(vec2f(x[i]))).x * 3.03;",
        "y[i] = unpack2x16float(pack2x16float(vec2f(x[i]))).x * 3.0 + f32(i == 7u);",
        "y[i] = x[i] * (3.0 + 0.002 * sin(f32(i)));",
    ],
    ids=["a wrong constant", "a wrong element", "no f16"],
)
def test_other_errors_are_not_blamed_on_f16(project, body):
    (result,) = gpuprof.check(project.elementwise(body, "3 * x")).results
    assert (result.check.status, "f16" in result.message) == ("fail", False)
