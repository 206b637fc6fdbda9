// The ceiling of subgroup matrices: four subgroups, each with eight independent sums whose operands stay in registers.

enable f16;
enable chromium_experimental_subgroup_matrix;

@group(0) @binding(0) var<storage, read> operands: array<f16>;
@group(0) @binding(1) var<storage, read_write> sink: array<f32>;

alias Left = subgroup_matrix_left<f16, ADAPTER_MATRIX_K, ADAPTER_MATRIX_M>;
alias Right = subgroup_matrix_right<f16, ADAPTER_MATRIX_N, ADAPTER_MATRIX_K>;
alias Sum = subgroup_matrix_result<f32, ADAPTER_MATRIX_N, ADAPTER_MATRIX_M>;

const SUMS = 8u;
// Room for the largest matrix.
const STRIDE = 32u;
const AREA = STRIDE * STRIDE;

@compute @workgroup_size(4 * ADAPTER_SUBGROUP_SIZE)
fn main() {
    var left: array<Left, 2>;
    var right: array<Right, 4>;
    var sums: array<Sum, SUMS>;
    #pragma unroll
    for (var i = 0u; i < 2u; i++) { left[i] = subgroupMatrixLoad<Left, row_major>(&operands, i * AREA, STRIDE); }
    #pragma unroll
    for (var i = 0u; i < 4u; i++) { right[i] = subgroupMatrixLoad<Right, row_major>(&operands, (2u + i) * AREA, STRIDE); }
    for (var turn = 0u; turn < turns; turn++) {
        #pragma unroll
        for (var i = 0u; i < SUMS; i++) { sums[i] = subgroupMatrixMultiplyAccumulate(left[i / 4u], right[i % 4u], sums[i]); }
    }
    // Never true, which the compiler cannot know.
    if operands[0] > 2.0 {
        #pragma unroll
        for (var i = 0u; i < SUMS; i++) { subgroupMatrixStore<row_major>(&sink, i * AREA, sums[i], STRIDE); }
    }
}
