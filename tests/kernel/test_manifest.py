import json
import tomllib

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuprof
from gpuprof.api import authoring
from gpuprof.api.options import Request
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.sweeps import parse_values
from gpuprof.kernel.toml_table import Table
from gpuprof.kernel.toml_text import toml_pair
from gpuprof.worker.sent_case import SentCase
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, assert_passes


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("reference =", "refrence =", 2, 'did you mean "reference"'),
        ("output = true", "ouput = true", 6, 'did you mean "output"'),
        ("output = true", 'output = "yes"', 6, "must be true or false"),
        ("buffers.y", "buffers.yy", 6, 'no buffer "yy" in k.wgsl; did you mean "y"'),
        ('"main"', '"mian"', 3, 'did you mean "main"'),
        ('"normal"', '"norml"', 5, 'did you mean "normal"'),
        ('shape = ["n"], init', 'shape = ["N"], init', 5, 'no param "N"; did you mean "n"'),
        ("n = 100", "n = 0", 3, "at least 1"),
        ('shape = ["n"], init', "shape = [0], init", 5, "cannot be empty"),
        ('shape = ["n"], init', 'shape = ["n ** 9"], init', 5, "over gpuprof's limit"),
        ('shape = ["n"], init', 'shape = ["__import__(1)"], init', 5, "no function"),
        ('invocations = ["n"]', 'over = "n"', 3, "a stage has"),
        ("n = 100 }", "n = 100", 4, "not valid TOML"),
        ('"k.wgsl"', '"gone.wgsl"', 1, "cannot read"),
        ("ref.py:double", "ref.py:duble", 2, 'did you mean "double"'),
        ("source =", "format = 2\nsource =", 1, "format 1, not 2"),
        ("params =", "presets.big.m = 1\nparams =", 4, 'no param "m"'),
        ("params =", 'bytes = "-8 * n"\nparams =', 4, "`bytes` must be a finite number of 0 or more"),
        ("params =", "flops = inf\nparams =", 4, "`flops` must be a finite number of 0 or more"),
        ("params =", "args.dims = 1\nparams =", 4, 'no uniform "dims"'),
    ],
)
def test_a_mistake_gives_its_line_and_the_nearest_name(project, old, new, line, message):
    with pytest.raises(gpuprof.Error, match=message) as raised:
        gpuprof.check(project.kernel(manifest=DOUBLE_MANIFEST.replace(old, new)))
    at = raised.value.diagnostic.location
    assert (at.path, at.line) == (str(project.folder / "k.toml"), line)


def test_each_key_has_its_own_line():
    table = Table.parse(
        "f",
        '[a.y]\nk = """\n[b.y]\n"""\n[b]\ny.k = [\n {e = 1},\n {e = 2},\n]\n[[b.s]]\ne = 1\n[[b.s]]\ne = 2 # e = 3\n',
    )
    lines = [
        table.at(*path).line for path in [("a", "y", "k"), ("b", "y"), ("b", "y", "k", 1, "e"), ("b", "s", 1, "e")]
    ]
    assert lines == [2, 6, 8, 13]


def test_opening_a_manifest_runs_none_of_its_python(project):
    kernel = gpuprof.load(project.kernel(reference=f"open({str(project.folder / 'ran')!r}, 'w')"))
    assert kernel.python_files == [project.folder / "ref.py"]
    assert not (project.folder / "ran").exists()


def test_a_folder_names_its_kernel_and_a_bare_word_a_builtin(project, monkeypatch):
    project.write("softmax/kernel.toml", DOUBLE_MANIFEST)
    monkeypatch.chdir(project.folder)
    assert (gpuprof.load("softmax").builtin, gpuprof.load("./softmax").builtin) == (True, False)
    with pytest.raises(gpuprof.Error, match='did you mean "softmax"'):
        gpuprof.load("sofmax")


def test_a_sweep_covers_kernel_params_and_each_variants_own():
    results = assert_passes("softmax", params={"rows": 2, "cols": [5, 8], "SHARE": [4, 8]})
    found = [(r.params["cols"], r.variant, r.params.get("SHARE")) for r in results]
    assert found == [(cols, *rest) for cols in (5, 8) for rest in (("tree", None), ("tuned", 4), ("tuned", 8))]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"nn": 1}}, 'did you mean "n"'),
        ({"params": {"n": "many"}}, "takes a number"),
        ({"params": {"n": range(1, 100), "a": range(100)}}, "over the limit of 4,096"),
        ({"variants": ["fast"]}, 'no variant "fast"'),
        ({"strategies": ["single-pas"]}, 'did you mean "single-pass"'),
        ({"strategies": ["multi-dispatch:chunk=0"]}, "whole number"),
        ({"preset": "large"}, 'no preset "large"'),
        ({"preset": ["large"]}, "preset must be one name"),
        ({"pattern": ["huge"]}, "pattern must be one name"),
        ({"hard": "no"}, "hard must be True or False"),
        ({"params": {"n": "2^10"}}, "only --set reads"),
        ({"strategy": [1]}, "strategy must be a name or a list of names"),
        ({"inputs": {"z": [1]}}, 'no buffer "z"'),
        ({"baseline": "nobody"}, "no variant or strategy"),
        ({"tme": 1}, 'did you mean "time"'),
        ({"batch": 0}, "batch must be"),
        ({"adapter": "no such card"}, "no adapter matches"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(gpuprof.Error, match=message):
        gpuprof.check(KERNELS / "saxpy.toml", **options)


@pytest.mark.parametrize(
    ("written", "file"),
    [(r"caf\u00e9.wgsl", "café.wgsl"), (r"src\tree.wgsl", "src/tree.wgsl"), (r"src\util.wgsl", "src/util.wgsl"),
     (r"src\\a.wgsl", "src/a.wgsl"), (r"src\ubeef.wgsl", "src/ubeef.wgsl"), (r"src\\caf\u00e9.wgsl", "src/café.wgsl")],
)  # fmt: skip
def test_a_backslash_is_an_escape_unless_only_a_windows_path_makes_sense(project, written, file):
    project.write(file, DOUBLE)
    manifest = DOUBLE_MANIFEST.replace("k.wgsl", written)
    kernel = gpuprof.load(project.write("k.toml", manifest))
    assert kernel.sources == [project.folder / file]
    text, _ = authoring.duplicate_variant(kernel, "default", "b")
    assert text.startswith(manifest)
    assert gpuprof.load(project.write("k.toml", text)).variants["b"].stages[0].source.name == "b.wgsl"


@given(
    st.text(),
    st.recursive(
        st.text() | st.booleans() | st.floats(allow_nan=False),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=5,
    ),
)
def test_what_is_written_as_toml_reads_back(name, value):
    assert tomllib.loads(toml_pair(name, value)) == {name: value}


def test_a_caret_in_a_manifest_is_xor_and_gets_a_warning(project):
    kernel = project.kernel(manifest=DOUBLE_MANIFEST.replace('["n"]', '["2^20"]'))
    (result,) = assert_passes(kernel)
    assert (result.check.outputs[0].compared, [d.location.line for d in result.diagnostics]) == (22, [3, 5, 6])
    assert "k.toml:3:29: warning: in a manifest ^ is XOR" in project.cli("compile", kernel).stderr
    assert assert_passes(project.write("k.toml", kernel.read_text().replace("2^20", "xor(2, 20)")))[0].diagnostics == ()


def test_what_is_sent_for_a_case_does_not_hold_the_other_variants(project):
    def sent_bytes(count):
        manifest = DOUBLE_MANIFEST + "".join(f"variants.v{i} = {{}}\n" for i in range(count))
        case = Request.of("check", project.kernel(manifest=manifest), {}).cases()[0]
        return len(msgspec.json.encode(SentCase.of(case), enc_hook=str)) - len(json.dumps(manifest))

    assert sent_bytes(400) < 1.1 * sent_bytes(4)


def test_values_and_ranges():
    assert parse_values("1,2.5,true,1e3,2^4,array<f32, 4>") == [1, 2.5, True, 1000, 16, "array<f32, 4>"]
    assert parse_values("64..300,0..10+5") == [64, 128, 256, 0, 5, 10]


ARITHMETIC = st.recursive(
    st.integers(0, 9).map(str) | st.just("n"),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "//", "%", "/", "<", "=="]), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner)
    ),
    max_leaves=8,
)


@given(ARITHMETIC)
def test_expressions_agree_with_python(text):
    try:
        wanted = eval(text, {"n": 7})
    except ZeroDivisionError:
        with pytest.raises(gpuprof.Error, match="zero"):
            Expression(text).value({"n": 7})
    else:
        assert Expression(text).value({"n": 7}) == wanted


@given(
    st.lists(
        st.sampled_from(
            [*"n9(),.-[]'\0 ", "**", "<<", "1e308", "*", "'a'", "min", "next_pow2", " if ", " else ", "lambda:"]
        ),
        max_size=12,
    )
)
def test_any_expression_has_a_value_or_is_refused(pieces):
    try:
        assert isinstance(Expression("".join(pieces)).value({"n": 7}), bool | int | float | str)
    except gpuprof.Error as error:
        assert "expression" in str(error) or "evaluate" in str(error) or "no param" in str(error)
