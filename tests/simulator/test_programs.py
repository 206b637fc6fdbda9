"""Control flow, variables and pointers."""

import itertools

import numpy as np
import pytest

from tests.simulator.playing import IS_FUZZING, on_device, simulated, storage
from tests.simulator.programs import INVOCATIONS, OUTER_BYTES, WORKGROUPS, Program

# Lavapipe takes a second or so to compile each. The program of seed 294 makes wgpu's compiler abort the process.
SEEDS = range(294) if IS_FUZZING else [1, 4, 5, 11]


def for_lanes(body, head="", lanes=4):
    """What `body` leaves in y[i]."""
    wgsl = f"""{storage(y="array<u32>")} {head}
        @compute @workgroup_size({lanes}) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"""
    return simulated(wgsl, {"y": np.zeros(lanes, "u4")})["y"].tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_program_agrees_with_the_device(bench, seed):
    wgsl = Program(seed).text
    buffers = {"hashes": np.zeros(INVOCATIONS, "u4"), "kept": np.zeros((INVOCATIONS, OUTER_BYTES // 4), "u4")}
    options = {"workgroups": (WORKGROUPS,), "overrides": {"GIVEN": 5}}
    theirs = on_device(bench, wgsl, buffers, **options)["hashes"].tolist()
    assert len(set(theirs)) > 1
    assert simulated(wgsl, buffers, **options)["hashes"].tolist() == theirs


@pytest.mark.parametrize("seed", range(100, 600 if IS_FUZZING else 112))
def test_a_generated_program_gives_the_same_in_lockstep_and_apart(seed):
    """Apart, some invocations run alone, and so use none of the code that lets lanes diverge."""
    wgsl = Program(seed).text
    buffers = {"hashes": np.zeros(INVOCATIONS, "u4"), "kept": np.zeros((INVOCATIONS, OUTER_BYTES // 4), "u4")}
    first, second = (simulated(wgsl, buffers, (WORKGROUPS,), overrides={"GIVEN": 2}, apart=a) for a in (False, True))
    assert first["hashes"].tolist() == second["hashes"].tolist()


def test_a_copy_keeps_its_value_when_the_original_changes():
    body = """
        var a: array<vec2u, 2>;
        a[i % 2].x = 1;
        let whole = a;
        let part = a[0];
        var other = a;
        a[0].x += 10;
        other[1].x += 100;
        y[i] = whole[0].x + part.x + other[0].x + a[1].x * 1000;"""
    assert for_lanes(body) == [3, 1000, 3, 1000]


def test_a_pointer_to_a_part_of_a_variable_can_be_passed():
    """wgpu aborts on this, so the generated programs have none."""
    head = "fn add(p: ptr<function, u32>, n: u32) { if n > 0 { *p += n; } }"
    body = "var a = array(1u, 2u, 3u); add(&a[i % 3], i); y[i] = a[0] * 100 + a[1] * 10 + a[2];"
    assert for_lanes(body, head) == [123, 133, 125, 423]


def test_a_compound_assignment_to_a_swizzle_works_out_its_index_once():
    head = "var<private> calls = 0u; fn next() -> u32 { calls++; return calls - 1; }"
    body = "var a = array(vec3(1u, 2, 3), vec3(50u)); a[next()].zx += vec2(i, 1); y[i] = calls * 100 + a[0].x * 10 + a[0].z;"
    assert for_lanes(body, head) == [123, 124, 125, 126]


def test_a_variable_with_no_value_is_zero_at_each_turn():
    assert for_lanes("for (var n = 0u; n <= i; n++) { var s: u32; s += 2; y[i] += s; }") == [2, 4, 6, 8]


def test_chains_may_be_longer_than_pythons_stack_is_deep():
    assert for_lanes(f"y[i] = i {' + i * 2 - 1' * 1000};", lanes=2) == [2**32 - 1000, 1001]
    assert for_lanes(f"y[i] = u32({' || '.join(f'i == {2 * n}' for n in range(1500))});") == [1, 0, 1, 0]
    assert for_lanes(" else ".join(f"if i * 400 == {n} {{ y[i] = {n}; }}" for n in range(1500))) == [0, 400, 800, 1200]


def test_brackets_may_be_as_deep_as_the_parser_allows():
    assert for_lanes(f"y[i] = {'(i + ' * 110}1{')' * 110};") == [1, 111, 221, 331]
    assert for_lanes(f"{'if i > 0 { ' * 110} y[i] = 1; {'}' * 110}") == [0, 1, 1, 1]


def test_every_input_is_right_in_three_dimensions_and_several_batches():
    size = (5, 3, 7)
    counts = (9, 8, 5)
    wgsl = f"""{storage(y="array<array<vec4u, 5>>")}
        struct Ids {{ @builtin(local_invocation_id) local: vec3u, @builtin(workgroup_id) group: vec3u }}
        @compute @workgroup_size{size} fn main(
            ids: Ids, @builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) counts: vec3u,
            @builtin(local_invocation_index) index: u32, @builtin(global_invocation_index) flat: u32,
            @builtin(workgroup_index) group: u32, @builtin(subgroup_size) width: u32, @builtin(subgroup_id) subgroup: u32,
            @builtin(subgroup_invocation_id) place: u32, @builtin(num_subgroups) subgroups: u32,
        ) {{
            y[group * 105 + index] = array(
                vec4(ids.local, 0), vec4(ids.group, 0), vec4(id, flat), vec4(counts, 0), vec4(width, subgroup, place, subgroups)
            );
        }}"""
    y = simulated(wgsl, {"y": np.zeros((360 * 105, 5, 4), "u4")}, counts, subgroup_size=16)["y"]
    places = np.array([*itertools.product(*map(range, (*counts[::-1], *size[::-1])))])
    group = places[:, 2::-1]
    local = places[:, :2:-1]
    ids = group * size + local
    index = local @ (1, 5, 15)
    assert np.array_equal(y[:, :4, :3], np.stack(np.broadcast_arrays(local, group, ids, counts), 1))
    assert np.array_equal(y[:, 2, 3], ids @ (1, 45, 45 * 24))
    assert np.array_equal(y[:, 4], np.stack(np.broadcast_arrays(16, index // 16, index % 16, 7), 1))
