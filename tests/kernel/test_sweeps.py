import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuprof
from gpuprof.api.choices import as_command_line, parse_params
from gpuprof.api.options import Request
from gpuprof.kernel.pairs import find_paired, parse_pairs, write_pairs
from gpuprof.kernel.sweeps import parse_values, write_values
from tests.cli.in_process import command_line
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, Y_U32, read_csv

VALUES = st.one_of(
    st.booleans(), st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.text("a1.,'\" <>()^e-\n")
)
TWO_VARIANTS = DOUBLE_MANIFEST.replace("n = 100", "n = 100, m = 1, k = 1") + (
    "variants.plain = {}\nvariants.tiled.params = { TM = 1, TN = 1 }\n"
)


def typed(values):
    return [(type(value), value) for value in values]


@given(st.lists(VALUES, min_size=1, max_size=4))
def test_any_values_are_read_back_as_they_were_written(values):
    assert typed(parse_values(write_values(values))) == typed(values)
    assert [typed(pair) for pair in parse_pairs(write_pairs([values, values]))] == [typed(values)] * 2


def test_quotes_of_either_kind_make_one_value():
    assert parse_values("""'8, 8, 1', "0..4",'', vec2<u32>(1, 2), 4""") == ["8, 8, 1", "0..4", "", "vec2<u32>(1, 2)", 4]


def swept(project, texts, *names):
    request = Request.of("run", project.kernel(DOUBLE, TWO_VARIANTS), {"params": parse_params(texts)})
    configurations = [case.configuration for case in request.cases()]
    return [(c.variant.name, *(c.params.get(name) for name in names)) for c in configurations]


def test_pairs_are_crossed_with_other_sweeps_and_not_with_each_other(project):
    cases = swept(project, {"m, k": "(64, 2^7), (64, 8),(4,8)", "n": "1,2"}, "m", "k", "n")
    assert [case[1:] for case in cases if case[0] == "plain"] == [
        (64, 128, 1), (64, 128, 2), (64, 8, 1), (64, 8, 2), (4, 8, 1), (4, 8, 2)
    ]  # fmt: skip


def test_a_size_paired_with_a_variants_param_runs_the_others_once_and_keeps_each_problem_together(project):
    assert swept(project, {"n,TM": "(8,2),(16,2),(8,4)"}, "n", "TM") == [
        ("plain", 8, None), ("tiled", 8, 2), ("tiled", 8, 4), ("plain", 16, None), ("tiled", 16, 2)
    ]  # fmt: skip


def test_the_limit_on_cases_counts_pairs(project):
    assert len(swept(project, {"m,k": write_pairs((i, i) for i in range(100))})) == 200


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"m,k": "(1,2),(3)"}, r'"m,k" takes 2 values at a time, and \(3\) has 1'),
        ({"m,k": "(1,2),3"}, 'cannot read the pair "3"'),
        ({"m,k": "(1,2..8)"}, "holds a range"),
        ({"m,m": "(1,2)"}, '"m" is given twice'),
        ({"m,k": "(1,2)", "k": "3"}, '"k" is given twice'),
        ({"m,": "(1,2)"}, "each needs a name"),
        ({"m,kk": "(1,2)"}, 'no param "kk"'),
        ({"n": ""}, 'takes a number, not ""'),
        ({"n": '"8, 8'}, "must end with it"),
    ],
)
def test_a_bad_sweep_says_why(project, texts, message):
    with pytest.raises(gpuprof.Error, match=message):
        swept(project, texts)


def test_a_second_list_of_pairs_does_not_silently_replace_the_first():
    with pytest.raises(gpuprof.Error, match='"m,k" is given twice'):
        command_line("check", "matmul", "--set", "m,k=(1,2)", "--set", "m,k=(3,4)")


def test_pairs_are_found_again_in_the_cases():
    cases = [{"m": m, "n": n, "k": k, "same": 1} for m, k in ((1, 2), (1, 3), (4, 3)) for n in (5, 6)]
    assert find_paired(cases) == [("m", "k")]
    assert find_paired([{"a": a, "b": b} for a in (1, 2) for b in (1, 2)] + [{"a": 3}]) == []
    assert find_paired([{"a": a, "b": b, "c": a ^ b} for a in (0, 1) for b in (0, 1)]) == [("a", "b", "c")]


def test_tune_searches_each_pair_apart(project):
    wgsl = "const WG = 1u;\n" + DOUBLE.replace("(64)", "(WG)")
    manifest = DOUBLE_MANIFEST.replace("n = 100", "m = 1, k = 1").replace('"n"', '"m * k"') + "tune.WG = [32, 64]"
    report = gpuprof.tune(project.kernel(wgsl, manifest), params={("m", "k"): [(2, 8), (4, 16)]}, time=0.01)
    assert len(report.results) == 4
    assert {(report.results[i].params["m"], report.results[i].params["k"]) for i in report.winners} == {(2, 8), (4, 16)}


TILED = (
    Y_U32
    + "@compute @workgroup_size({{tile}}) fn main(@builtin(local_invocation_index) i: u32) { y[i] = {{sign}}(1u); }"
)


def test_text_with_commas_or_with_nothing_survives_the_copied_command_the_csv_and_a_new_manifest(project):
    params = {"tile": "8, 8, 1", ("sign", "side"): [("", 16), ("~", 32)]}
    command = as_command_line(Request.of("check", project.write("k.wgsl", TILED), {"params": params}))
    assert command_line(*shlex.split(command)[1:], "--csv", project.folder / "out.csv").exit_code == 0
    assert [row["params"] for row in read_csv(project.folder / "out.csv")] == [
        "side=16;sign=;tile=8, 8, 1",
        "side=32;sign=~;tile=8, 8, 1",
    ]
    command_line("new", project.folder / "k.wgsl", "--set", "tile='8, 8, 1'", "--set", "sign=")
    assert gpuprof.load(project.folder / "k.toml").params.items() >= {"tile": "8, 8, 1", "sign": ""}.items()


def test_a_sweep_that_repeats_a_value_still_sweeps_and_shows_the_quoted_form(project):
    done = command_line("compile", project.write("k.wgsl", TILED), "--set", "tile=8, 8, 2", "--set", "sign=")
    assert done.stdout.splitlines() == ["tile=8: ok", "tile=2: ok"]
    assert """write --set 'tile="8, 8, 2"'""" in done.stderr
