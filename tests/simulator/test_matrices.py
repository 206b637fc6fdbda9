import numpy as np
import pytest

from benchmarks.plain import load
from gpuprof.simulator.observer import Oddity
from tests.helpers import assert_passes
from tests.simulator.watching import bench_of, outputs, watched

DAWN = """
enable f16;
enable chromium_experimental_subgroup_matrix;
alias Left = subgroup_matrix_left<f16, 8, 8>;
alias Right = subgroup_matrix_right<f16, 8, 8>;
alias Sum = subgroup_matrix_result<f32, 8, 8>;
"""
EVERY_FORM = """
@group(0) @binding(0) var<storage, read> halves: array<f16>;
@group(0) @binding(1) var<storage, read> bytes: array<i32>;
@group(0) @binding(2) var<storage, read> pairs: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> z: array<i32>;
@group(0) @binding(5) var<storage, read_write> w: array<vec4u>;
var<workgroup> staged: array<vec4u, 16>;
alias Small = subgroup_matrix_left<i8, 8, 8>;

@compute @workgroup_size(32) fn main(@builtin(workgroup_id) group: vec3u) {
    let g = group.x;
    let left = subgroupMatrixLoad<Left, row_major>(&halves, 8 * g, 16);
    let right = subgroupMatrixLoad<Right>(&halves, 16, true, 8 + 8 * g);
    var sums = array(Sum(), Sum(2));
    sums[1] = subgroupMatrixMultiplyAccumulate(subgroupMatrixScalarAdd(left, 1), right, sums[1]);
    sums[0] = subgroupMatrixScalarMultiply(subgroupMatrixScalarSubtract(sums[1], f32(g)), 0.5);
    subgroupMatrixStore<col_major>(&y, 128 * g, sums[0], 16);
    subgroupMatrixStore(&y, 128 * g + 8, sums[1], false, 16);

    subgroupMatrixStore<row_major>(&staged, 1, subgroupMatrixMultiply<f16>(left, right), 2);
    workgroupBarrier();
    subgroupMatrixStore<row_major>(&w, 16 * g, subgroupMatrixLoad<Left, col_major>(&staged, 1, 2), 1);
    let a = subgroupMatrixLoad<subgroup_matrix_left<u8, 8, 8>, row_major>(&pairs, g, 2);
    let b = subgroupMatrixLoad<subgroup_matrix_right<u8, 8, 8>, col_major>(&pairs, 3, 1);
    subgroupMatrixStore<row_major>(&w, 32 + 16 * g, subgroupMatrixMultiply<u32>(a, b), 2);

    let c = subgroupMatrixLoad<subgroup_matrix_right<i8, 8, 8>, row_major>(&bytes, 4 * g, 4);
    let d = subgroupMatrixLoad<Small>(&bytes, 16, false, 16);
    subgroupMatrixStore<row_major>(&z, 128 * g, subgroupMatrixMultiply<i32>(d, c), 8);
    subgroupMatrixStore<row_major>(&z, 128 * g + 64, subgroupMatrixScalarAdd(d, 300), 2);
    subgroupMatrixStore<row_major>(&z, 128 * g + 80, Small(-300), 2);
}
"""
EVERY_FORM_MANIFEST = """
source = "k.wgsl"
stages = [{ entry = "main", workgroups = 2 }]
buffers.halves = { shape = [256], init = "ref.py:small" }
buffers.bytes = { shape = [64], init = "bits" }
buffers.pairs = { shape = [32, 2], init = "bits" }
buffers.y = { shape = [256], output = true, init = "zeros" }
buffers.z = { shape = [256], output = true, init = "zeros" }
buffers.w = { shape = [64, 4], output = true, init = "zeros" }
"""
# Their sums are exact in any order, even in f16.
SMALL = "def small(shape, rng):\n    return rng.integers(-8, 8, shape)\n"
BUFFERS = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
"""
MANIFEST = """
source = "k.wgsl"
stages = [{ entry = "main", workgroups = 1 }]
buffers.x = { shape = [128], init = "arange" }
buffers.y = { shape = [128], output = true, init = "ones" }
"""
X = np.arange(128.0).reshape(2, 8, 8)


def kernel(project, body, head=DAWN, size=32):
    main = f"@compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) i: u32)"
    return project.kernel(f"{head} {BUFFERS} {main} {{ {body} }}", MANIFEST)


def assert_agrees_with_dawn(path):
    real = outputs(bench_of("dawn"), path)
    for name, simulated in outputs(bench_of("simulator"), path).items():
        np.testing.assert_array_equal(simulated, real[name], name)


@pytest.mark.new_driver
def test_every_form_agrees_with_dawn(project):
    if bench_of("dawn").device.adapter.subgroup_size != 8:
        pytest.skip("it has the shapes of lavapipe's matrices")
    assert_agrees_with_dawn(project.kernel(DAWN + EVERY_FORM, EVERY_FORM_MANIFEST, SMALL))


def test_the_built_in_with_matrices_passes():
    (result,) = assert_passes("matmul_f16", variant="matrix", adapter="simulator")
    assert not result.faults


def test_each_subgroup_has_its_own_matrix_and_one_lane_answers_for_it(project):
    body = """
        let a = subgroupMatrixLoad<subgroup_matrix_left<f32, 4, 3>, row_major>(&x, i / 32 * 64, 8);
        let b = subgroupMatrixLoad<subgroup_matrix_right<f32, 2, 4>, col_major>(&x, 0, 8);
        subgroupMatrixStore<row_major>(&y, i / 32 * 6, subgroupMatrixMultiply<f32>(a, b), 2);"""
    recorder, results = watched(kernel(project, body, size=64))
    assert results["y"][:12].tolist() == (X[:, :3, :4] @ X[0, :2, :4].T).ravel().tolist()
    assert recorder.stores[0][0].lanes.ids.tolist() == [0] * 6 + [32] * 6
    recorder.assert_stores_are_in_memory()


def test_elements_out_of_bounds_are_read_as_zero_and_not_written(project):
    body = "subgroupMatrixStore<row_major>(&y, 68, subgroupMatrixLoad<Sum, row_major>(&x, 72, 8), 8);"
    recorder, results = watched(kernel(project, body))
    assert results["y"].tolist() == [1] * 68 + list(range(72, 128)) + [0] * 4
    assert recorder.strays == [("x", [128], (128,), False), ("y", [128], (128,), True)]
    assert recorder.loads[0].offsets.size == 56
    recorder.assert_stores_are_in_memory()


def test_a_line_that_ends_within_an_element_leaves_the_rest_of_it(project):
    wgsl = f"""{DAWN}
        @group(0) @binding(0) var<storage, read_write> y: array<vec2u>;
        @compute @workgroup_size(32) fn main() {{
            subgroupMatrixStore<row_major>(&y, 0, subgroup_matrix_left<u8, 4, 2>(2), 1);
        }}"""
    recorder, results = watched(project.kernel(wgsl, MANIFEST.replace("buffers.x", "#").replace("[128]", "[2, 2]")))
    assert results["y"].tolist() == [[0x02020202, 1]] * 2
    recorder.assert_stores_are_in_memory()


def test_a_sum_that_overflows_is_noticed(project):
    body = "subgroupMatrixStore<row_major>(&y, 0, subgroupMatrixMultiply<f16>(Left(100), Right(100)), 4);"
    recorder, _ = watched(kernel(project, body))
    assert recorder.oddities == [Oddity.OVERFLOW]


@pytest.mark.parametrize(
    ("size", "lanes", "reason"),
    [(48, 48, "a workgroup of 48 is not whole subgroups of 32"), (64, 32, "only part of a subgroup")],
)
def test_part_of_a_subgroup_is_not_simulated(project, size, lanes, reason):
    body = f"if (i + 1) % {size} < {lanes} {{ subgroupMatrixStore<row_major>(&y, 0, Sum(), 8); }}"
    with pytest.raises(AssertionError, match=f"not simulated, as .*{reason}"):
        load(bench_of("simulator"), kernel(project, body, size=size))


def test_cooperative_matrices(project):
    head = "enable wgpu_cooperative_matrix; struct Held { n: u32, rows: array<array<f32, 64>, 2> }"
    head += "var<workgroup> held: Held;"
    body = """
        let a = coopLoadT<coop_mat8x8<f32, A>>(&x[0], 8u);
        let b = coopLoad<coop_mat8x8<f32, B>>(&x[64]);
        var c = coopMultiplyAdd(a, b, coop_mat8x8<f32, C>());
        c += 2.0 * c - c * 0.5;
        coopStore(c, &held.rows[1][0], 8u);
        coopStoreT(coopLoadT<coop_mat8x8<f32, C>>(&held.rows[1][8], 8u), &y[64], 8u);"""
    recorder, results = watched(kernel(project, body, head))
    assert results["y"][64:].tolist() == [*(2.5 * X[0] @ X[1].T).T.ravel()[8:], *[0] * 8]
    assert [stray[1:] for stray in recorder.strays] == [([64], (64,), False)]
