"""Subgroup and quad functions, against a plain model. The device is held to the same model, at whatever size it has."""

import operator
from functools import reduce

import numpy as np
import pytest

from tests.simulator.playing import on_device, simulated, storage


def ballot(places):
    mask = sum(1 << place for place in places)
    return reduce(operator.xor, ((mask >> 32 * word) * (2 * word + 1) % 2**32 for word in range(4)))


def product(values):
    return reduce(operator.mul, values, 1)


# From the active invocations' values by place, and the caller's place. None where WGSL leaves it open.
MODELS = {
    "subgroupAdd(v)": lambda vs, p: sum(vs.values()),
    "subgroupAdd(vec2(1u, v)).y + subgroupAdd(3u)": lambda vs, p: sum(vs.values()) + 3 * len(vs),
    "u32(subgroupAdd(f32(v % 64)))": lambda vs, p: sum(v % 64 for v in vs.values()),
    "subgroupMul(v | 1)": lambda vs, p: product(v | 1 for v in vs.values()),
    "subgroupMax(v)": lambda vs, p: max(vs.values()),
    "u32(subgroupMin(i32(v)))": lambda vs, p: min(vs.values(), key=lambda v: v ^ 2**31),
    "subgroupAnd(v | 0x5555)": lambda vs, p: reduce(operator.and_, vs.values()) | 0x5555,
    "subgroupOr(v & (v >> 9) & (v >> 5))": lambda vs, p: reduce(
        operator.or_, (v & v >> 9 & v >> 5 for v in vs.values())
    ),
    "subgroupXor(v)": lambda vs, p: reduce(operator.xor, vs.values()),
    "u32(subgroupAll(v % 16 != 0))": lambda vs, p: all(v % 16 for v in vs.values()),
    "u32(subgroupAny(v % 16 == 0))": lambda vs, p: not all(v % 16 for v in vs.values()),
    "subgroupInclusiveAdd(v)": lambda vs, p: sum(v for q, v in vs.items() if q <= p),
    "subgroupExclusiveAdd(vec3(v)).z": lambda vs, p: sum(v for q, v in vs.items() if q < p),
    "subgroupInclusiveMul(v | 1)": lambda vs, p: product(v | 1 for q, v in vs.items() if q <= p),
    "subgroupExclusiveMul(v | 1)": lambda vs, p: product(v | 1 for q, v in vs.items() if q < p),
    "folded(subgroupBallot(v % 2 == 1))": lambda vs, p: ballot(q for q, v in vs.items() if v % 2),
    "subgroupBroadcastFirst(v)": lambda vs, p: vs[min(vs)],
    "subgroupBroadcast(v, 2u)": lambda vs, p: vs.get(2),
    "subgroupShuffle(v, v % 4)": lambda vs, p: vs.get(vs[p] % 4),
    "subgroupShuffleUp(v, 1u)": lambda vs, p: vs.get(p - 1),
    "subgroupShuffleDown(vec2(v), 2u).y": lambda vs, p: vs.get(p + 2),
    "subgroupShuffleXor(v, 3u)": lambda vs, p: vs.get(p ^ 3),
}
# wgpu lacks the first, and Mesa 22 the rest.
SIMULATED_MODELS = {
    **MODELS,
    "u32(subgroupElect())": lambda vs, p: p == min(vs),
    "quadBroadcast(v, 1u)": lambda vs, p: vs.get(p // 4 * 4 + 1),
    "quadSwapX(v)": lambda vs, p: vs.get(p ^ 1),
    "quadSwapY(vec2(v)).x": lambda vs, p: vs.get(p ^ 2),
    "quadSwapDiagonal(v)": lambda vs, p: vs.get(p ^ 3),
}


def assert_follows(models, run, size, diverges):
    """Each invocation says which subgroup it is in, and where, so no layout is assumed."""
    stores = "".join(f"y[id.x][{column}] = {text};" for column, text in enumerate(models))
    wgsl = f"""{storage(x="array<u32>", y=f"array<array<u32, {len(models)}>>", places="array<vec2u>")}
        fn folded(b: vec4u) -> u32 {{ return b.x ^ (b.y * 3) ^ (b.z * 5) ^ (b.w * 7); }}
        @compute @workgroup_size({size})
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(subgroup_invocation_id) place: u32, @builtin(subgroup_id) subgroup: u32) {{
            places[id.x] = vec2(subgroup, place);
            subgroupBarrier();
            let v = x[id.x];
            if {"v % 5 < 3" if diverges else "true"} {{ {stores} }}
        }}"""
    x = np.random.default_rng(0).integers(2**32, size=2 * size).astype("u4")
    buffers = {"x": x, "y": np.zeros((x.size, len(models)), "u4"), "places": np.zeros((x.size, 2), "u4")}
    after = run(wgsl, buffers, (2,))
    subgroups = {}
    for i, (subgroup, place) in enumerate(after["places"].tolist()):
        if x[i] % 5 < 3 or not diverges:
            subgroups.setdefault((i // size, subgroup), {})[place] = i
    wrong = set()
    for members in subgroups.values():
        values = {place: int(x[i]) for place, i in members.items()}
        for place, i in members.items():
            for (text, model), found in zip(models.items(), after["y"][i].tolist(), strict=True):
                if (expected := model(values, place)) is not None and expected % 2**32 != found:
                    wrong.add(text)
    assert wrong == set()
    return after["places"]


@pytest.mark.parametrize("diverges", [False, True])
@pytest.mark.parametrize("width", [4, 8, 16, 32, 64, 128])
def test_the_simulator_follows_the_model_with_a_partial_last_subgroup(width, diverges):
    size = width + width // 2 + 1
    places = assert_follows(SIMULATED_MODELS, lambda *given: simulated(*given, subgroup_size=width), size, diverges)
    assert places[:size].tolist() == [[i // width, i % width] for i in range(size)]


def test_the_device_follows_the_model(bench):
    if not {"subgroups", "subgroup-barrier"} <= set(bench.device.adapter.features):
        pytest.skip("the adapter has no subgroups")
    assert_follows(MODELS, lambda *given: on_device(bench, *given), 128, diverges=False)
