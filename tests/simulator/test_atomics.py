"""Contended atomics, which must act as if invocations took turns, and barriers."""

import operator
from collections import Counter

import numpy as np
import pytest

from tests.simulator.playing import on_device, simulated, storage

LANES = 192
# From the old value and the argument, to the new value.
UPDATES = {
    "atomicAdd": operator.add, "atomicSub": operator.sub, "atomicMax": np.maximum, "atomicMin": np.minimum,
    "atomicAnd": operator.and_, "atomicOr": operator.or_, "atomicXor": operator.xor,
    "atomicExchange": lambda old, given: given,
}  # fmt: skip
MAIN = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) index: u32)"


def is_linearisable(start, end, olds, news):
    """Whether the steps from each old value to its new one can be put in a line, from start to end: an Euler path."""
    olds = olds.tolist()
    news = news.tolist()
    reached = {start.item()}
    while more := {new for old, new in zip(olds, news, strict=True) if old in reached} - reached:
        reached |= more
    return reached >= set(olds) and Counter([start.item(), *news]) == Counter([*olds, end.item()])


def contend(run, scalar, names, cells):
    """Each function has its own cells. Two lanes in three call it, and then call it again and ignore the result."""
    calls = "".join(
        f"found[{row}][i] = {name}(&used[{row}][i % {cells}], x[i]); {name}(&unused[{row}][i % {cells}], x[i]);"
        for row, name in enumerate(names)
    )
    table = f"array<array<atomic<{scalar}>, {cells}>>"
    head = storage(x=f"array<{scalar}>", used=table, unused=table, found=f"array<array<{scalar}, {LANES}>>")
    dice = np.random.default_rng(0)
    draw = dice.normal if scalar == "f32" else lambda size: dice.integers(2**32, size=size)
    dtype = f"{scalar[0]}4"
    x = draw(size=LANES).astype(dtype)
    start = draw(size=(len(names), cells)).astype(dtype)
    buffers = {"x": x, "used": start, "unused": start, "found": np.zeros((len(names), LANES), dtype)}
    after = run(f"{head} {MAIN} {{ let i = id.x; if i % 3 != 1 {{ {calls} }} }}", buffers, (LANES // 64,))
    for row, name in enumerate(names):
        for cell in range(cells):
            lanes = [i for i in range(cell, LANES, cells) if i % 3 != 1]
            olds = after["found"][row, lanes]
            assert is_linearisable(start[row, cell], after["used"][row, cell], olds, UPDATES[name](olds, x[lanes])), (
                name
            )
            if name == "atomicExchange":
                assert after["unused"][row, cell] in x[lanes]
            elif scalar != "f32":
                assert after["unused"][row, cell] == after["used"][row, cell], name


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("cells", [1, 5, 47])
@pytest.mark.parametrize("scalar", ["u32", "i32", "f32"])
def test_contended_atomics_take_turns(scalar, cells, backwards):
    names = ["atomicAdd", "atomicSub", "atomicExchange"] if scalar == "f32" else list(UPDATES)
    contend(lambda *given: simulated(*given, backwards=backwards), scalar, names, cells)


def test_the_device_meets_the_same_conditions(bench):
    contend(lambda *given: on_device(bench, *given), "i32", list(UPDATES), 5)


@pytest.mark.parametrize("backwards", [False, True])
def test_compare_and_exchange_takes_turns(backwards):
    wgsl = f"""{storage(x="array<vec2u>", cells="array<atomic<u32>>", found="array<vec2u>")} {MAIN} {{
        let result = atomicCompareExchangeWeak(&cells[id.x % 16], x[id.x].x, x[id.x].y);
        found[id.x] = vec2(result.old_value, u32(result.exchanged));
    }}"""
    x = np.random.default_rng(0).integers(3, size=(LANES, 2)).astype("u4")
    start = np.ones(16, "u4")
    after = simulated(wgsl, {"x": x, "cells": start, "found": x}, (LANES // 64,), backwards=backwards)
    olds, exchanged = after["found"].T
    assert np.array_equal(exchanged, olds == x[:, 0])
    news = np.where(exchanged, x[:, 1], olds)
    assert (news != olds).any()
    for cell in range(16):
        assert is_linearisable(start[cell], after["cells"][cell], olds[cell::16], news[cell::16])


def test_wgpus_wide_atomics_keep_every_bit():
    wgsl = f"""{storage(y="array<atomic<u64>>")} {MAIN} {{
        let wide = (u64(1) << 60) + u64(id.x);
        atomicStoreMax(&y[0], wide);
        atomicStoreMin(&y[1], wide);
    }}"""
    assert simulated(wgsl, {"y": np.array([0, 2**63], "u8")})["y"].tolist() == [2**60 + 63, 2**60]


@pytest.mark.parametrize("apart", [False, True])
def test_each_workgroup_has_its_own_memory(bench, apart):
    wgsl = f"""{storage(y="array<vec2u>")}
        struct Counts {{ is_odd: bool, total: atomic<u32> }}
        var<workgroup> counts: Counts;
        var<workgroup> last: vec2u;
        {MAIN} {{
            if index == 0 {{ atomicStore(&counts.total, 5); counts.is_odd = id.x % 128 == 64; }}
            workgroupBarrier();
            atomicAdd(&counts.total, id.x);
            storageBarrier();
            workgroupBarrier();
            if index == 63 {{ last = vec2(atomicLoad(&counts.total), u32(counts.is_odd)); }}
            y[id.x] = workgroupUniformLoad(&last);
        }}"""
    buffers = {"y": np.zeros((LANES, 2), "u4")}
    expected = np.repeat([[2021, 0], [6117, 1], [10213, 0]], 64, axis=0)
    assert np.array_equal(simulated(wgsl, buffers, (3,), apart=apart)["y"], expected)
    assert np.array_equal(on_device(bench, wgsl, buffers, (3,))["y"], expected)
