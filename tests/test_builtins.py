from pathlib import Path

import numpy as np
import pytest

import gpuprof
from benchmarks.plain import load
from gpuprof.api import authoring
from gpuprof.files import Files
from gpuprof.kernel.catalog import BUILTIN_FOLDER, builtin_names
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.shader import load_shader
from tests.helpers import assert_passes

# tests/devices/test_dawn.py has the other, as Mesa 22 lacks f16.
WITHOUT_F16 = [name for name in builtin_names() if name != "matmul_f16"]
TEMPLATES = [authoring.TEMPLATES / name for name in authoring.template_names()]


@pytest.mark.parametrize("name", WITHOUT_F16)
def test_passes_hard_checks(name):
    # Each size in turn grows to a workgroup's, so the others start small.
    params = {"heads": 2, "dim": 8, "cache": 40} if name == "attention" else {}
    for result in assert_passes(name, hard=True, params=params):
        assert "hard checks passed" in result.message
        assert not result.faults
        assert not any("non-uniform" in diagnostic.message for diagnostic in result.diagnostics)


@pytest.mark.parametrize("name", WITHOUT_F16)
def test_every_strategy_passes_or_has_a_true_reason(name):
    for result in gpuprof.check(name, strategies="all").results:
        fused = result.strategy in ("megakernel", "persistent") and name != "wave"
        assert "needs `each` stages" in result.message if fused else result.check.passed, result.title
        assert not result.faults


@pytest.mark.parametrize("name", ["softmax", "extent", "attention"])
def test_passes_without_subgroups_and_at_default_limits(name):
    results = assert_passes(name, params={"HAS_SUBGROUPS": False, "MAX_WORKGROUP_SIZE": 256})
    assert all("drop-enable-subgroups" not in result.rewrites and not result.diagnostics for result in results)


def test_softmax_takes_any_width():
    assert_passes(
        "softmax", params={"rows": 3, "cols": [2, 128, 4096, 16383, 16385, 40961, 65536]}, pattern="shifted-down"
    )


def test_softmax_takes_masked_rows():
    x = np.where(np.tri(40, dtype=bool), 1.0, -np.inf)
    assert_passes("softmax", params={"rows": 40, "cols": 40}, inputs={"x": x})


@pytest.mark.parametrize("cols", [1, 37, 333, 1024, 50257])
def test_softmax_takes_the_whole_of_f32(cols):
    top, dice = float(np.finfo(np.float32).max), np.random.default_rng(0)
    rows = [
        np.full(cols, -top),
        np.full(cols, top),
        dice.choice([-top, top], cols),
        np.r_[np.full(cols - 1, -np.inf), -top],
    ]
    assert_passes("softmax", params={"rows": 4, "cols": cols}, inputs={"x": np.stack(rows)})


def test_softmax_is_tried_on_masks():
    for result in assert_passes("softmax", params={"rows": 4, "cols": 37}, hard=True):
        assert [check.status for check in result.hard_checks if check.name == "masked"] == ["pass"]


def test_the_wave_passes_for_as_long_as_f32_allows_and_then_says_so():
    long, longer = gpuprof.check("wave", strategy="megakernel", params={"n": 37, "nsteps": [15000, 20000]}).results
    assert (long.check.status, longer.check.status) == ("pass", "unsupported")
    assert "f32 rounding" in longer.message


def test_attention_splits_a_long_cache():
    (result,) = assert_passes("attention", variants="fused", params={"heads": 2, "dim": 20, "cache": 3001})
    assert [stage.name for stage in result.work.stages] == ["attend", "merge"]


def test_log_abs_has_one_pipeline_for_every_length(bench):
    short, long = (load(bench, "log_abs", params={"n": n}) for n in (2049, 256 * 65536 + 1))
    assert long.plan.dispatches[0].workgroups[1] == 2
    assert short.loaded.pipelines[0][0] is long.loaded.pipelines[0][0]
    short.release()
    long.release()


def test_extent_finds_a_bound_in_the_last_element_of_either_sign():
    for x in (np.linspace(5, 9, 4099), np.linspace(-5, -9, 4099)):
        assert_passes("extent", params={"n": 4099}, inputs={"x": x})


def simulated(project, **params):
    assert_passes("wave", strategies="megakernel", params=params, save_outputs=project.folder)
    return (np.load(project.folder / f"{name}.npy") for name in ("state", "acceleration", "force"))


def test_the_wave_travels_at_the_bars_speed(project):
    peaks = [list(simulated(project, probe=probe, nsteps=400))[1].argmax() * 0.5 for probe in (40, 140)]
    assert 100 / (peaks[1] - peaks[0]) == pytest.approx(1, abs=0.03)


def test_the_wave_keeps_energy_and_momentum(project):
    state, _, force = simulated(project, viscosity=0.0, nsteps=400)
    velocity, strain, stress = state[1], state[4], state[5]
    mass = np.r_[10, np.ones(255)]
    assert (mass * velocity**2 + stress * strain).sum() / 2 == pytest.approx(5, rel=0.005)
    assert (mass * velocity).sum() == pytest.approx(10, rel=1e-4)
    assert force.sum() * 0.5 == pytest.approx(velocity[1:].sum(), rel=1e-3)


@pytest.mark.parametrize(
    "folder",
    [*TEMPLATES, BUILTIN_FOLDER / "softmax"],
    ids=lambda p: p.name,
)
def test_a_copy_of_a_template_or_a_builtin_runs_where_it_lands(project, folder):
    assert_passes(
        authoring.copy_kernel(folder / "kernel.toml", project.folder / "mine", Files()), hard=folder.name != "softmax"
    )


@pytest.mark.parametrize(
    "folder",
    [*TEMPLATES, *sorted(p.parent for p in Path(__file__).parents[1].glob("examples/*/kernel.toml"))],
    ids=lambda p: p.name,
)
def test_templates_and_examples_have_no_fault_under_any_strategy(folder):
    results = [r for r in gpuprof.check(folder, strategies="all").results if r.check.status != "unsupported"]
    assert {(result.outcome, result.faults, result.simulated > 0) for result in results} == {("pass", (), True)}


def test_the_calibration_kernels_do_the_work_that_they_claim(project):
    """The arithmetic rate counts fused multiply-adds, so those in the source must be what the manifest says."""
    kernel = gpuprof.load(BUILTIN_FOLDER / "_calibration" / "fma.toml")
    calls = load_shader(kernel.sources[0], Context({"turns": 1})).module.source.text.count("fma(")
    assert kernel.flops.number({"groups": 1, "turns": 1}) == 256 * calls * 4 * 2


def test_the_matmul_for_large_matrices_is_right_at_awkward_sizes():
    sizes = {"M": 70, ("N", "K"): [(33, 37), (64, 48)], ("WX", "WY", "ROWS", "BK"): [(16, 8, 8, 8), (8, 4, 4, 16)]}
    for result in assert_passes("matmul", variant="tuned", params={**sizes, "TRANSPOSED": True}, sanitize="all"):
        assert any(path.endswith("large.wgsl") for path in result.sources)
        assert (result.faults, result.simulated) == ((), 1)
