from pathlib import Path

import pytest

from gpuprof.api.applying import apply_winner
from gpuprof.api.winners import contests, find_defaults, gain
from gpuprof.errors import Error
from gpuprof.files import Files
from gpuprof.report.adapter import Adapter
from tests.helpers import STEADY, faulty, made_up, report_of

HEAD = '# Mine\nsource = "k.wgsl"  # and this\nstages = [{ entry = "main", workgroups = [1] }]\n'
TUNE = "tune = { WG = [32, 64], B = [1, 2] }\n"
SUBTABLE = "\n# Derived\n[variants.v.derive]\nC = 1\n"
BUFFER = "\n# The input\n[buffers.x]\nshape = [1]\n"


def tried(variant, factor=1, params=None, **fields):
    params = params or {"WG": 64, "B": 1}
    return made_up(variant, STEADY * factor, params=params, own_params=tuple(set(params) - {"n"}), **fields)


def applied(text, winner):
    return apply_winner(Path("k.toml"), HEAD + text, Files(), winner)


@pytest.mark.parametrize(
    ("variant", "before", "after"),
    [
        ("default", TUNE, TUNE + "params = { WG = 64 }\n"),
        ("default", TUNE + "params = { n = 1 }  # why\n", TUNE + "params = { n = 1, WG = 64 }  # why\n"),
        ("default", TUNE + "[params]\nWG = 32  # why\nn = 1\n", TUNE + "[params]\nWG = 64  # why\nn = 1\n"),
        ("default", TUNE + "params.WG = 32  # why\n", TUNE + "params.WG = 64  # why\n"),
        ("default", TUNE + "params = {WG=64}\n", TUNE + "params = {WG=64}\n"),
        ("default", TUNE + "[params]\nn = 1\n" + BUFFER, TUNE + "[params]\nn = 1\nWG = 64\n" + BUFFER),
        ("v", TUNE + "[variants.v]\n[variants.w]\n", TUNE + "[variants.v]\nparams = { WG = 64 }\n[variants.w]\n"),
        ("v", "[variants.v]\n" + TUNE + SUBTABLE, "[variants.v]\n" + TUNE + "params = { WG = 64 }\n" + SUBTABLE),
        ("v", TUNE + "variants.v.steps = 1\n", TUNE + "variants.v.steps = 1\nvariants.v.params = { WG = 64 }\n"),
    ],
)
def test_applying_changes_only_the_values_that_differ_and_keeps_comments(variant, before, after):
    assert applied(before, tried(variant)).text == HEAD + after


def test_a_formula_is_replaced_only_where_it_would_give_another_value():
    text = TUNE + 'derive = { B = "WG // 32" }\nparams = { WG = 32 }\npresets.big = { WG = 32 }\n'
    follows = applied(text, tried("default", params={"WG": 64, "B": 2}))
    assert ("params = { WG = 64 }" in follows.text, follows.underived, follows.presets) == (True, (), ("big",))
    differs = applied(text, tried("default"))
    assert (differs.text.splitlines()[differs.line - 1], differs.underived) == ("params = { WG = 64, B = 1 }", ("B",))


@pytest.mark.parametrize(("text", "why"), [(TUNE + "[variants.other]\n", "its variant v"), ("params = {", "k.toml")])
def test_a_manifest_that_cannot_take_the_winner_says_why(text, why):
    with pytest.raises(Error, match=why):
        applied(text, tried("v"))


def test_each_size_and_machine_has_a_best_and_a_faulty_case_is_never_it():
    here, there = Adapter("gpu"), Adapter("gpu", machine="far")
    results = report_of(
        tried("default", 2, {"n": 1, "WG": 32}, adapter=here),
        tried("default", 1, {"n": 1, "WG": 64}, adapter=here),
        tried("default", 2, {"n": 1, "WG": 32}, adapter=there),
        tried("default", 1, {"n": 1, "WG": 64}, adapter=there, **faulty()),
        tried("default", 1, {"n": 2, "WG": 64}, adapter=there),
    ).results
    found = contests(results, ())
    assert [contest.best for contest in found] == [1, 2, 4]
    assert len({contest.name for contest in found}) == 3
    texts = {"k.toml": HEAD + TUNE}
    assert find_defaults(results[1], results[:2], texts) is results[0]
    assert find_defaults(results[4], results[4:], texts) is None
    assert gain(results[1], results[0]).value == pytest.approx(2)
