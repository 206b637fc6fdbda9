"""Kernels from strings, arrays and functions."""

import inspect
import io
import threading
from functools import partial

import numpy as np
import onnx.parser
import pytest

import gpuprof
from gpuprof.api.options import Options
from tests.helpers import DOUBLE, QUICK, checked

X = np.linspace(-1, 1, 120, dtype="f4").reshape(10, 12)
STAGES = [{"entry": "main", "invocations": [X.size]}]


def defined(wgsl=DOUBLE, **more):
    return gpuprof.define(wgsl, **({"stages": STAGES, "inputs": {"x": X}, "reference": lambda x: 2 * x} | more))


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return X


class OnlyDlpack:
    __dlpack__ = staticmethod(X.__dlpack__)
    __dlpack_device__ = staticmethod(X.__dlpack_device__)


@pytest.mark.parametrize(
    "x",
    [X, X.astype("f8"), X.tolist(), np.asfortranarray(X), OnlyArray(), OnlyDlpack()],
    ids=lambda x: type(x).__name__,
)
def test_shapes_come_from_the_arrays_and_outputs_come_back(x):
    result = checked(defined(inputs={"x": x}), keep_outputs=True, sanitize=False)
    assert result.check.passed
    np.testing.assert_array_equal(result.outputs["y"], 2 * X, strict=True)
    assert result.outputs["y"].flags.writeable


def test_a_closure_runs_on_the_callers_thread_with_what_it_holds():
    lock, threads, scale = threading.Lock(), set(), [2]

    def reference(x):
        with lock:
            threads.add(threading.current_thread())
            x *= scale[0]
            return {"y": x}

    kernel = defined(reference=reference)
    gpuprof.run(kernel, **QUICK).assert_passed()
    scale[0] = 3
    assert checked(kernel).check.status == "fail"
    assert threads == {threading.current_thread()}


def test_any_callable_serves():
    class Scaler:
        def __call__(self, x, factor=2):
            return OnlyArray().__array__() * factor

    for reference in (Scaler(), partial(lambda k, x: k * x, 2), lambda x, /: x + x, lambda **given: 2 * given["x"]):
        assert checked(defined(reference=reference), sanitize=False).check.passed


def test_generated_inputs_sweep_and_take_hard_checks_and_rows_have_a_column_for_each_param():
    buffers = {"x": {"shape": ["n"], "init": "normal", "range": [-9, 9]}, "y": {"shape": ["n"], "output": True}}
    stages = [{"entry": "main", "invocations": ["n"]}]
    kernel = defined(inputs={}, buffers=buffers, stages=stages, params={"n": np.int64(8), "batch": 3})
    assert "hard checks passed" in checked(kernel, hard=True).message
    rows = gpuprof.check(kernel, params={"n": [5, 70]}).to_rows()
    assert [(row["n"], row["param_batch"], row["check"], row["nmse"]) for row in rows] == [
        (5, 3, "pass", 0),
        (70, 3, "pass", 0),
    ]
    assert {type(cell) for row in rows for cell in row.values()} <= {str, int, float, type(None)}


def test_an_init_function_gets_the_same_generator_as_one_in_a_file(project):
    body = "def double(x):\n    return 2 * x\ndef fill(shape, rng):\n    return rng.random(shape)\n"
    manifest = project.kernel(reference=body)
    manifest.write_text(manifest.read_text().replace('"normal"', '"ref.py:fill"'))
    buffers = {
        "x": {"shape": [100], "init": lambda shape, rng: rng.random(shape)},
        "y": {"shape": [100], "output": True},
    }
    first, second = (
        checked(k, keep_outputs=True).outputs["y"] for k in (manifest, defined(inputs={}, buffers=buffers))
    )
    np.testing.assert_array_equal(first, second)


def test_variants_a_rival_and_expected_arrays():
    graph = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 21]> g (float[10, 12] x) => (float[10, 12] y) { y = Add(x, x) }'
    )
    variants = {"right": DOUBLE, "wrong": {"source": DOUBLE.replace("2.0", "2.5")}}
    buffers = {"y": {"output": True, "expected": 2 * X}}
    report = gpuprof.check(defined(None, variants=variants, onnx=graph, buffers=buffers, reference=None), onnx=True)
    assert [(r.variant, r.check.status) for r in report.results] == [
        ("right", "pass"),
        ("wrong", "fail"),
        ("onnx", "pass"),
    ]


def test_two_kernels_of_one_name_keep_their_own_data():
    kernels = [defined(inputs={"x": X + shift}) for shift in (0, 1)]
    results = gpuprof.check(kernels, keep_outputs=True).results
    assert [(r.kernel, r.outputs["y"][0, 0]) for r in results] == [("kernel 1", -2), ("kernel 2", 0)]


def test_every_command_takes_one():
    kernel = defined(DOUBLE.replace("(64)", "(WG)"), tune={"WG": [32, 64]})
    search = gpuprof.tune(kernel, **QUICK)
    assert len(search.results) == 2 and "Best, or tied with it: " in search._repr_html_()
    explained = gpuprof.explain(kernel, **QUICK)
    assert explained.results[0].counts and "2.0 * x[id.x]" in explained._repr_html_()
    debugged = gpuprof.debug(kernel, element="y[0, 3]")
    assert "y[0, 3]" in str(debugged) and "y[0, 3]" in debugged._repr_html_()


def test_assert_passed_says_where_and_why():
    report = gpuprof.check(
        defined(DOUBLE.replace("2.0 * x[id.x]", "select(2.0, 3.0, id.x == 13) * x[id.x]"), name="twice")
    )
    with pytest.raises(AssertionError) as failure:
        report.assert_passed()
    first, *rest = str(failure.value).splitlines()
    assert first.startswith("twice default: fail: y: 1 of 120 elements wrong: first at index [1, 1]")
    assert any("<twice>.wgsl:6:" in line for line in rest)
    with pytest.raises(AssertionError, match="unchecked: nothing is expected"):
        gpuprof.check(defined(reference=None, buffers={"y": {"shape": [120], "output": True}})).assert_passed()
    partly = gpuprof.check(defined(), strategies=["single-pass", "megakernel"])
    partly.assert_passed(allow_unsupported=True)
    with pytest.raises(AssertionError, match="1 of 2 cases did not pass"):
        partly.assert_passed()


def test_a_reference_that_raises_is_an_error_at_its_line_and_the_next_call_works():
    def broken(x):
        return x[99]

    with pytest.raises(gpuprof.Error, match=r"test_define.py:\d+:9: broken raised IndexError"):
        gpuprof.check(defined(reference=broken, buffers={"y": {"shape": [120], "output": True}}))
    with pytest.raises(gpuprof.Error, match="cannot call gpuprof"):
        gpuprof.check(
            defined(reference=lambda x: gpuprof.check("copy"), buffers={"y": {"shape": [120], "output": True}})
        )

    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuprof.check(defined(reference=interrupted, buffers={"y": {"shape": [120], "output": True}}))
    assert checked(defined()).check.passed


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: defined(refrence=len), 'define has no option "refrence"; did you mean "reference"'),
        (lambda: defined(buffers={"y": {"outpt": True}}), 'did you mean "output"'),
        (lambda: defined(buffers={"y": X}), "give an array under inputs"),
        (lambda: defined(reference=X), "reference must be a function"),
        (lambda: defined(reference=lambda x: None), "returns None"),
        (lambda: defined(stages=None), "define needs stages"),
        (lambda: defined(inputs={"x": object()}), "holds Python objects"),
        (lambda: defined(reference=lambda z: z), 'asks for "z"'),
        (lambda: defined(args={"p": {1, 2}}), "args.p cannot be a set"),
        (lambda: gpuprof.load("copy", includes=[]), 'did you mean "include"'),
        (lambda: gpuprof.compare(1, 2, treshold=1), 'did you mean "threshold"'),
        (lambda: gpuprof.doctor(adaptor="dawn"), 'did you mean "adapter"'),
        (lambda: gpuprof.check(), "missing a required argument"),
        (lambda: gpuprof.check("copy", rtol=-1), "rtol must be finite"),
        (lambda: checked(defined()).outputs, "keep_outputs=True"),
    ],
)
def test_a_wrong_argument_is_an_error_that_names_the_near_one(call, words):
    with pytest.raises(gpuprof.Error, match=words):
        call()


def test_every_keyword_is_in_the_signature_and_the_docstring():
    assert set(Options.__annotations__) < set(inspect.signature(gpuprof.run).parameters)
    assert [
        name for name in Options.__annotations__ if f"\n{name}: " not in gpuprof.run.__doc__.replace("    ", "")
    ] == []


def test_writers_take_open_files_and_a_notebook_gets_a_table(tmp_path):
    report = gpuprof.run(defined(name="<b>$x$"), keep_outputs=True, **QUICK)
    for write in (report.to_csv, report.to_samples_csv, report.to_lines_csv, report.to_trace, report.to_json):
        write(tmp_path / "file")
        write(text := io.StringIO())
        write(data := io.BytesIO())
        assert data.getvalue() == (tmp_path / "file").read_bytes()
        assert text.getvalue() == (tmp_path / "file").read_text(encoding="utf-8-sig")
    assert gpuprof.Report.from_json(io.StringIO(text.getvalue())).results == report.results
    html = report._repr_html_()
    assert "<table>" in html and ">pass<" in html and "<b>" not in html


def test_a_bar_shows_only_where_it_is_watched_or_wanted(capsys):
    gpuprof.check(defined())
    assert capsys.readouterr().err == ""
    gpuprof.check(defined(), progress=True)
    assert "\r[" in (shown := capsys.readouterr().err) and shown.endswith(" \r")


def test_a_function_with_no_names_takes_the_inputs_in_order():
    for reference in (np.vectorize(lambda v: 2 * v), partial(np.multiply, 2), lambda *a, **k: 2 * a[0]):
        assert checked(defined(reference=reference), sanitize=False).check.passed


def test_the_reference_always_gets_its_buffers_types():
    seen = set()
    words = DOUBLE.replace("f32", "u32").replace("2.0", "2")
    kernel = defined(words, inputs={"x": np.ones(120)}, reference=lambda x: seen.add(x.dtype) or x << 1)
    assert checked(kernel).check.passed and seen == {np.dtype("u4")}


def test_wgsl_beside_variants_is_checked_too():
    report = gpuprof.check(defined(DOUBLE.replace("2.0", "9.0"), variants={"fast": DOUBLE}))
    assert [(r.variant, r.check.status) for r in report.results] == [("default", "fail"), ("fast", "pass")]
    assert not report.passed
    with pytest.raises(gpuprof.Error, match="wgsl would never run"):
        defined(variants={"default": DOUBLE})


def test_with_no_reference_what_is_written_comes_back():
    result = checked(defined(reference=None, buffers={"y": {"shape": X.shape}}), keep_outputs=True)
    np.testing.assert_array_equal(result.outputs["y"], 2 * X)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"reference": lambda x: {"y": 2 * x, "x": 9 * x}, "buffers": {"y": {"output": True}}}, "also gives x"),
        ({"inputs": {"x": X.astype(float) * 1e-60}}, "every expected value is 0"),
        ({"buffers": {"y": {"output": True, "rtol": 2}}, "reference": lambda x: 9 * x}, "only because rtol is 2"),
        (
            {
                "wgsl": DOUBLE.replace("read>", "read_write>").replace("* x[id.x];", "* x[id.x]; x[id.x] = 0.0;"),
                "buffers": {"y": {"output": True}},
            },
            "changed its input",
        ),
    ],
)
def test_a_doubtful_pass_warns_in_a_test_and_in_a_notebook(more, words):
    report = gpuprof.check(defined(**more))
    with pytest.warns(UserWarning, match=words):
        report.assert_passed()
    assert report.passed and words in report._repr_html_()


def test_a_hard_failure_is_reproduced_in_python():
    buffers = {"x": {"shape": [120], "init": "normal"}, "y": {"shape": [120]}}
    kernel = defined(DOUBLE.replace("2.0 * x[id.x]", "min(2.0 * x[id.x], 99.0)"), inputs={}, buffers=buffers)
    assert "Reproduce with: gpuprof.check(kernel, pattern='shifted-up')" in checked(kernel, hard=True).message
