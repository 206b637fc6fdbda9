"""NMSE and cosine: their values, and bounds on them."""

import numpy as np
import pytest

import gpuprof
from tests.cli.in_process import command_line
from tests.devices.chromium import played
from tests.helpers import DOUBLE, checked, read_csv

X = np.random.default_rng(1).normal(size=70_000).astype("f4")
NOISY = "x[id.x] + 0.01 * sin(f32(id.x % 100))"


def kernel(expression=NOISY, x=X, **bounds):
    stages = [{"entry": "main", "invocations": [x.size]}]
    buffers = {"y": {"output": True, **bounds}}
    return gpuprof.define(
        DOUBLE.replace("2.0 * x[id.x]", expression),
        stages=stages,
        inputs={"x": x},
        buffers=buffers,
        reference=lambda x: x,
    )


def verdict(*args, options=None, **bounds):
    return checked(kernel(*args, **bounds), sanitize=False, **(options or {})).check


def test_the_figures_are_those_of_their_definitions():
    result = checked(kernel(), keep_outputs=True, sanitize=False)
    got, want = result.outputs["y"].astype(float), X.astype(float)
    assert result.check.nmse == pytest.approx(np.sum((got - want) ** 2) / np.sum(want**2), rel=1e-9)
    assert 1 - result.check.cosine == pytest.approx(
        1 - got @ want / np.linalg.norm(got) / np.linalg.norm(want), rel=1e-6
    )


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ({"max_nmse": 1e-4}, None),
        ({"min_cosine": 0.9999}, None),
        ({"max_nmse": 1e-5}, "is over 1e-05"),
        ({"min_cosine": 0.99999}, "is under 0.99999"),
        ({"max_nmse": 1e-4, "atol": 1e-3}, "elements wrong"),
        ({"max_nmse": 1e-5, "atol": 1}, "is over 1e-05"),
    ],
)
def test_a_bound_replaces_the_default_tolerances_and_holds_beside_stated_ones(bounds, words):
    for check in (verdict(**bounds), verdict(options=bounds)):
        assert check.passed == (words is None)
        assert (words or "") in check.message


def test_no_bound_forgives_a_nan_or_an_element_that_was_never_written():
    assert "1 NaN" in verdict("select(x[id.x], sqrt(-abs(x[id.x])), id.x == 5)", max_nmse=0.5).message
    source = DOUBLE.replace("2.0 * ", "").replace("< arrayLength(&y)", "< 99")
    unwritten = gpuprof.define(
        source, stages=[{"entry": "main", "workgroups": [2]}], inputs={"x": X[:100]}, reference=lambda x: x
    )
    check = checked(unwritten, min_cosine=0.5).check
    assert "1 never written" in check.message and check.nmse is None
    assert not verdict("0.0", min_cosine=0.1).passed
    assert not verdict("1e-9", np.zeros(64, "f4"), max_nmse=0.5).passed


def test_a_pass_says_what_its_bound_cannot_see():
    assert "2 times as large as expected" in verdict("2.0 * x[id.x]", min_cosine=0.999).message
    masked = np.where(np.arange(X.size) % 7, X, np.float32(-1e9))
    assert "such as a mask" in verdict("select(0.0, x[id.x], x[id.x] < -1e8)", masked, max_nmse=1e-7).message


def test_a_larger_error_is_seen_even_where_both_pass():
    variants = {
        name: DOUBLE.replace("2.0 * x[id.x]", f"x[id.x] * {factor}")
        for name, factor in (("f32", 1.001), ("f16", 1.006))
    }
    both = gpuprof.define(
        variants=variants, stages=[{"entry": "main", "workgroups": [2]}], inputs={"x": X[:99]}, reference=lambda x: x
    )
    first, second = gpuprof.check(both, rtol=0.01).results
    assert first.check.passed and second.check.passed and not first.findings
    assert "6.00× that of f32" in second.findings[0].evidence


def test_the_command_line_overrides_floats_and_never_integers(project):
    floats = project.elementwise("y[i] = x[i] * 1.001;", "x")
    assert command_line("check", floats).exit_code == 1
    done = command_line("check", floats, "--rtol", 0.002, "--csv", project.folder / "k.csv")
    assert done.exit_code == 0 and "NMSE" in done.stdout
    assert float(read_csv(project.folder / "k.csv")[0]["nmse"]) == pytest.approx(1e-6, rel=1e-3)
    integers = project.elementwise("y[i] = x[i] + 1;", "x", types=("u32", "u32"))
    assert command_line("check", integers, "--atol", 5).exit_code == 1


def test_an_exported_page_holds_the_same_bound(project):
    manifest = project.elementwise("y[i] = x[i] * (1 + E);", "x", y="max_nmse = 1e-5")
    loose, tight = played(project, manifest, "--set", "E=0.001,0.01")
    assert (loose.check.status, tight.check.status) == ("pass", "fail")
    assert loose.check.nmse == pytest.approx(1e-6, rel=1e-3)


def test_a_bound_lets_tiny_results_be_flushed_and_nothing_else(project):
    squares = project.elementwise("y[i] = x[i] * x[i];", "x * x", y="max_nmse = 1e-9")
    assert checked(squares, pattern="tiny").check.passed
    assert not checked(project.elementwise("y[i] = 0.0;", "x", y="max_nmse = 1e-9"), pattern="tiny").check.passed


def test_the_rounding_of_f32_is_not_blamed_on_f16():
    result = checked("matvec_q4", variant="plain", params={"N": 16, "K": 128}, rtol=0, atol=1e-8, sanitize=False)
    assert result.check.status == "fail" and "f16" not in result.message
