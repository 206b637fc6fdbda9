import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuprof
from gpuprof.report.counts import Hardware
from gpuprof.simulator.counting.requests import Requests, wide_wavefronts
from tests.counted import counted, line, write

# Nsight Compute's counters on an H200, for one request: the sectors in storage, and the wavefronts in workgroup memory.
NSIGHT = {
    "f32": {
        "t": (4, 1), "t + 1": (5, 1), "2 * t": (8, 2), "4 * t": (16, 4), "8 * t": (32, 8), "32 * t": (32, 32),
        "33 * t": (32, 1), "0 * t": (1, 1), "t / 2": (2, 1), "(t % 4) * 32 + t / 4": (4, 4),
    },
    "vec2f": {"t": (8, 2), "2 * t": (16, 4)},
    "vec4f": {"t": (16, 4), "2 * t": (32, 8), "8 * t": (32, 32)},
}  # fmt: skip
T = np.arange(32)
# And on an H100, the wavefronts of a load and a store of 8 bytes, and then of 16. A negative lane is not active.
VECTORS = [
    (0 * T, [1, 2, 2, 4]), (T // 2, [1, 2, 2, 4]), (T % 2, [1, 2, 2, 4]), (T % 4, [2, 2, 4, 4]), (T % 16, [2, 2, 4, 4]),
    (T // 2 * 8, [8, 8, 16, 16]), (T % 2 * 8, [1, 2, 4, 8]), (T % 2 * 16, [2, 4, 4, 8]), (T // 16 * 16, [2, 2, 2, 4]),
    (T % 16 * 16 + T // 16, [32, 32, 32, 32]), (T % 8 * 8 + T // 8, [8, 8, 32, 32]),
    (np.where(T < 16, T, -1), [1, 1, 2, 2]), (np.where(T % 2, -1, T // 2), [1, 2, 2, 4]),
    (np.where(T < 16, 0, -1), [1, 1, 1, 2]), (np.where(T < 16, T // 2, T), [2, 2, 4, 4]),
]  # fmt: skip


@pytest.mark.parametrize("element", NSIGHT)
def test_sectors_and_wavefronts_are_those_of_nsight_compute(project, element):
    body = "".join(f"total += x[{index}] + tile[{index}];\n" for index in NSIGHT[element])
    length = 1056 if element == "f32" else 256
    head = f"var<workgroup> tile: array<{element}, {length}>;"
    width = {"f32": "", "vec2f": ", 2", "vec4f": ", 4"}[element]
    body = f"var total = {element}();\n{body}y[t] = total;"
    counts = counted(write(project, body, head, size=32, types=(element, element), x=f"2048{width}", y=f"32{width}"))
    tallies = {index: line(counts, f" x[{index}] ").tally for index in NSIGHT[element]}
    assert {index: (tally.sectors, tally.wavefronts) for index, tally in tallies.items()} == NSIGHT[element]
    assert tallies["t"].ideal_sectors == tallies["2 * t"].ideal_sectors == NSIGHT[element]["t"][0]
    assert tallies["t"].ideal_wavefronts == tallies["2 * t"].ideal_wavefronts == NSIGHT[element]["t"][1]


@pytest.mark.parametrize(("indices", "measured"), VECTORS)
def test_vectors_pass_through_the_banks_a_part_of_a_subgroup_at_a_time(indices, measured):
    lanes = T[indices >= 0]
    found = [
        wide_wavefronts(0 * lanes, lanes, indices[lanes] * size, size, is_load, Hardware())[0].tolist()
        for size in (8, 16)
        for is_load in (True, False)
    ]
    assert found == [[each] for each in measured]


@given(
    st.lists(st.lists(st.integers(0, 200), min_size=1, max_size=32), min_size=1, max_size=4),
    st.sampled_from([(2, 2), (4, 4), (4, 12), (12, 16), (20, 20), (64, 64)]),
)
def test_requests_cost_what_a_plain_count_of_their_bytes_gives(indices, layout):
    size, stride = layout
    numbers = np.repeat(np.arange(len(indices)), [len(each) for each in indices])
    requests = Requests.of(numbers, np.concatenate(indices) * stride, size)
    touched = [{index * stride + byte for index in each for byte in range(size)} for each in indices]
    assert requests.sectors().tolist() == [len({byte // 32 for byte in each}) for each in touched]
    assert requests.ideal(32) == sum(-(-len(each) // 32) for each in touched)
    words = [{byte // 4 for byte in each} for each in touched]
    assert requests.wavefronts(Hardware()).tolist() == [np.bincount([w % 32 for w in each]).max() for each in words]
    assert requests.turns().tolist() == [np.bincount(each).max() for each in indices]


def test_each_line_has_its_executions_lanes_arithmetic_and_bytes(project):
    head = """
        var<workgroup> seen: atomic<u32>;
        fn scaled(v: vec3f) -> f32 {
            return dot(v, v) * 2.0;
        }"""
    body = """
        var total = 0.0;
        for (var k = 0u; k < 3u; k++) {
            total = fma(x[i + k], 2.0, total)
                + exp(total) / 3.0;
        }
        if t % 4u == 0u && total + 1.0 != 1e30 {
            total += scaled(vec3f(total));
            atomicAdd(&seen, 1u);
        }
        workgroupBarrier();
        let folded = 2.0;
        y[i] = total * (folded * folded);"""
    counts = counted(write(project, body, head, groups=2))

    def of(text, *names):
        return [getattr(line(counts, text).tally, name) for name in names]

    assert not counts.is_estimate
    assert of("for (", "executions", "integer_ops") == [4 * 128, 3 * 128]
    assert of("fma", "executions", "flops", "bytes_read", "sectors", "ideal_sectors") == [384, 768, 1536, 56, 48]
    assert of("exp(", "executions", "flops", "special_ops") == [0, 3 * 384, 384]
    assert of("if t", "executions", "active_share", "flops") == [128, 1, 32]
    assert of("dot(", "executions", "active_share", "flops") == [32, 0.25, 6 * 32]
    assert of("atomicAdd", "atomics", "contention", "bytes_read") == [32, 16, 0]
    assert of("Barrier", "barriers") == [128]
    assert of("y[i]", "flops", "bytes_written") == [128, 512]
    assert {part.name: part.tally.flops for part in counts.functions} == {"scaled": 192, "main": 2112}
    assert [(b.name, b.bytes_read, b.distinct_read, b.distinct_written) for b in counts.buffers] == [
        ("x", 1536, 520, 0),
        ("y", 0, 0, 512),
    ]


def test_subgroups_and_banks_are_options(project):
    kernel = write(
        project, "tile[t * 16u] = x[i];\ny[i] = tile[t * 16u];", "var<workgroup> tile: array<f32, 1024>;", size=48
    )

    def of(**options):
        tally = line(counted(kernel, **options), "= x[i]").tally
        return tally.active_share, tally.wavefronts, tally.ideal_wavefronts

    assert of() == (0.75, 16 + 8, 2)
    assert of(subgroup_size=16, banks=16) == (1, 48, 3)
    assert of(subgroup_size=64, bank_bytes=8) == (0.75, 12, 1)
    with pytest.raises(gpuprof.Error, match="banks must be a power of two, not 24"):
        of(banks=24)


def test_the_copies_of_an_unrolled_line_are_one_line(project):
    body = (
        "var total = 0.0;\n#pragma unroll\nfor (var k = 0u; k < 5u; k++) {\ntotal += x[i + 64u * k];\n}\ny[i] = total;"
    )
    counts = counted(write(project, body))
    assert line(counts, "total +=").tally.executions == 5 * 64
    assert [(access.variable, access.requests) for access in counts.accesses] == [("x", 10), ("y", 2)]


@pytest.mark.parametrize("name", ["matmul", "transpose", "life", "sink_dot"])
def test_the_builtins_stated_amounts_are_what_is_counted(name):
    result = gpuprof.check(name, counts=True, sanitize=False).results[0]
    assert (result.work.counted, result.counts.distinct_bytes) == ((), result.work.moved_bytes)
    assert result.counts.total.flops == (result.work.flops or 0)


def test_gpuprofs_own_entry_points_are_not_counted():
    counts = counted("wave", params={"nsteps": 3})
    assert {each.path for each in counts.lines} == {counts.main_path}
    assert len(counts.stages) == 8
    assert sum(stage.tally.flops for stage in counts.stages) == counts.total.flops > 0


def test_a_sample_of_workgroups_and_turns_is_marked_and_is_the_same_each_time():
    options = {"variant": "naive", "params": {"M": 512, "N": 512, "K": 1024}}
    counts = counted("matmul", **options)
    assert 0 < counts.share < 0.01
    assert counts.total.flops == 2 * 512 * 512 * 1024
    assert counts.distinct_bytes == 4 * (2 * 512 * 1024 + 512 * 512)
    assert counted("matmul", **options) == counts


@pytest.mark.parametrize(
    ("body", "flops", "distinct"),
    [
        # Only the first workgroup has more to do.
        ("y[i] = x[i] * 2.0; if i < 64u { for (var k = 0; k < 500; k++) { y[i] += 1.0; } }", 2**20 + 32_000, 2**22),
        # Only the first few have any work.
        ("if i < 6400u { for (var k = 0; k < 200; k++) { y[i] += x[i]; } } else { y[i] = 0.0; }", 200 * 6400, 25_600),
        # They read windows that overlap, in the start of the buffer.
        ("y[i] = x[i / 64u + t] * 2.0 + x[i / 64u + t] + x[i / 64u + t];", 3 * 2**20, 4 * (2**14 + 63)),
        # They all read one small table.
        ("y[i] = x[t] * 2.0 + x[t] + x[t];", 3 * 2**20, 256),
        # Later workgroups have more turns.
        ("var s = x[i]; for (var k = 0u; k < i / 65536u; k++) { s += 1.0; } y[i] = s;", 7.5 * 2**20, 2**22),
    ],
)
def test_estimates_hold_where_workgroups_differ(project, body, flops, distinct):
    counts = counted(write(project, body, groups=2**14, x=2**20, y=2**20))
    assert counts.is_estimate
    assert (counts.total.flops, counts.buffers[0].distinct_read) == pytest.approx((flops, distinct), rel=0.03)


def test_estimates_hold_where_later_turns_do_more(project):
    body = """
        var s = x[i];
        for (var a = 0; a < 200; a++) { for (var b = 0; b < a; b++) { s += 1.0; } }
        y[i] = s;"""
    counts = counted(write(project, body, groups=64))
    assert counts.is_estimate
    assert counts.total.flops == pytest.approx(4096 * 199 * 100, rel=0.01)
    assert "uneven" in counts.caveat


@pytest.mark.parametrize(("period", "caveat"), [(2, False), (7, True)])
def test_steps_that_take_turns_are_sampled_evenly_or_called_uneven(project, period, caveat):
    wgsl = f"""
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        fn tick(i: u32, step: u32) {{ if step % {period}u < {period // 2}u {{ y[i] += 1.0; }} else {{ y[i] = 0.0; }} }}"""
    manifest = """
        source = "k.wgsl"
        steps = 129
        stages = [{ each = "tick", over = 65536 }]
        buffers.y = { shape = [65536], output = true, init = "zeros" }"""
    counts = counted(project.kernel(wgsl, manifest))
    assert (counts.is_estimate, "uneven" in counts.caveat) == (True, caveat)
    assert caveat or counts.total.flops == 65 * 65536


def test_a_loop_whose_values_decide_a_branch_has_every_turn_run(project):
    body = """
        var n = 0u;
        var s = x[i];
        for (var k = 0; k < 3000; k++) { n += 1u; }
        if n == 3000u { s *= 2.0; }
        y[i] = s;"""
    assert counted(write(project, body)).total.flops == 64


def test_workgroups_that_share_a_queue_are_not_sampled(project):
    body = """
        for (var turn = 0; turn < 10; turn++) {
            let job = atomicAdd(&y[0], 1u);
            if job >= 1000u { break; }
            _ = x[job] * 2.0;
        }"""
    counts = counted(write(project, body, groups=8000, types=("f32", "atomic<u32>")))
    assert (counts.total.flops, counts.is_estimate) == (1000, False)
    assert "which invocation reaches an atomic first" in counts.caveat


STAGES = """
    @group(0) @binding(0) var<storage, read_write> flags: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(64) fn mark(@builtin(global_invocation_id) id: vec3u) { flags[id.x] = id.x % 4u; }
    @compute @workgroup_size(64) fn work(@builtin(global_invocation_id) id: vec3u) {
        y[id.x] = 0.0;
        if flags[id.x] == 1u { y[id.x] = f32(id.x) * 2.0; }
    }"""
STAGES_MANIFEST = """
    source = "k.wgsl"
    stages = [{ entry = "mark", invocations = ["n"] }, { entry = "work", invocations = ["n"] }]
    params.n = 2097152
    buffers.flags = { shape = ["n"] }
    buffers.y = { shape = ["n"], output = true }"""


def test_a_stage_that_branches_on_an_earlier_ones_output_starts_from_the_devices_state(project):
    kernel = project.kernel(STAGES, STAGES_MANIFEST)
    counts = counted(kernel)
    assert (counts.is_estimate, counts.total.flops) == (True, 2**19)
    (alone,) = gpuprof.check(kernel, adapter="simulator", counts=True, sanitize=False).results
    assert alone.counts is None
    assert "work depends on what earlier dispatches write" in alone.uncounted
    assert counted(kernel, adapter="simulator", counts="all").total == counts.total


def test_textures_have_bytes_and_no_sectors():
    counts = counted("life", variant="texture", params={"width": 32, "height": 8, "generations": 1})
    asked = sum(buffer.bytes_read + buffer.bytes_written for buffer in counts.buffers)
    assert (counts.total.texture_bytes, counts.total.sectors, counts.total.bytes_read) == (asked, 0, 0)
    assert asked > counts.distinct_bytes == 2 * 4 * 32 * 8
