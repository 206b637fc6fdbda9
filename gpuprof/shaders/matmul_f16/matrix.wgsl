// The product on subgroup matrices, which NVIDIA runs on tensor cores. A subgroup holds small matrices, called
// fragments, in its registers, and multiplies two of them in an instruction or two. The hard part is feeding it.
//
// - Each subgroup keeps ROWS by COLS fragments of sums, so every fragment that it reads is used several times.
// - The data moves in a pipeline, so that the multiplications never wait. While one slice of the K axis is multiplied,
//   the next is read from workgroup memory, the next tile is written there, and the tile after is on its way from the
//   buffers. A tile is two slices deep.
// - Rows in workgroup memory are an odd number of 16-byte chunks apart, so a fragment's rows lie in different banks.
// - The sums leave through workgroup memory, which makes the stores wide, and lets them stop at any edge of c.

enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;

#import chunks::{load_a, load_b, store_c}

alias Left = subgroup_matrix_left<f16, MATRIX_K, MATRIX_M>;
alias Right = subgroup_matrix_right<f16, MATRIX_N, MATRIX_K>;
alias Sums = array<array<subgroup_matrix_result<f32, MATRIX_N, MATRIX_M>, COLS>, ROWS>;
struct Slice { left: array<Left, ROWS>, right: array<Right, COLS> }

const SUBGROUPS = u32(SX * SY);
const SIZE = SUBGROUPS * SUBGROUP_SIZE;
// A tile of a is HEIGHT rows by DEPTH chunks, and a tile of b is BK rows by WIDTH chunks.
const BK = u32(2 * MATRIX_K);
const HEIGHT = u32(SY * ROWS * MATRIX_M);
const DEPTH = BK / 8u;
const WIDTH = u32(SX * COLS * MATRIX_N / 8);
const A_LOADS = (HEIGHT * DEPTH + SIZE - 1u) / SIZE;
const B_LOADS = (BK * WIDTH + SIZE - 1u) / SIZE;
const TURNS = (K + BK - 1u) / BK;

// Two tiles of a lie side by side, and then come three slices of b: two whole tiles would be just over 48 KiB.
const A_STRIDE = 2u * DEPTH + 1u;
const B_STRIDE = WIDTH | 1u;
const B_START = HEIGHT * A_STRIDE;
// At the end, the same memory holds a fragment of sums for each subgroup.
const C_WIDTH = u32(MATRIX_N / 4);
const C_STRIDE = C_WIDTH + 2u;
const C_STORES = (MATRIX_M * C_WIDTH + SUBGROUP_SIZE - 1u) / SUBGROUP_SIZE;

var<workgroup> tiles: array<vec4u, max(B_START + 3u * MATRIX_K * B_STRIDE, SUBGROUPS * MATRIX_M * C_STRIDE)>;
var<private> a_next: array<vec4u, A_LOADS>;
var<private> b_next: array<vec4u, B_LOADS>;

// The row of a's tile to which its i-th chunk belongs. The shuffle puts eight neighbours' writes in different banks.
fn a_row(i: u32) -> u32 {
    let row = i / DEPTH;
    return row / 8u * 8u + row * DEPTH % 8u + row % 8u * DEPTH / 8u;
}

// From the buffers to registers. `corner` is the tile's first chunk of b and first row of a.
fn fetch(t: u32, corner: vec2u, turn: u32) {
    let tile = min(turn, TURNS - 1u);
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let i = (t + j * SIZE) % (HEIGHT * DEPTH);
        a_next[j] = load_a(corner.y + a_row(i), tile * DEPTH + i % DEPTH);
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let i = (t + j * SIZE) % (BK * WIDTH);
        b_next[j] = load_b(tile * BK + i / WIDTH, corner.x + i % WIDTH);
    }
}

// From registers to workgroup memory.
fn stash(t: u32, side: u32) {
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let i = t + j * SIZE;
        if i < HEIGHT * DEPTH { tiles[a_row(i) * A_STRIDE + side * DEPTH + i % DEPTH] = a_next[j]; }
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let i = t + j * SIZE;
        let k = i / WIDTH;
        let row = select(k, k + side * MATRIX_K, k >= MATRIX_K);
        if k < BK { tiles[B_START + row * B_STRIDE + i % WIDTH] = b_next[j]; }
    }
}

// From workgroup memory to fragments. The remainders show the compiler that the loads need no bounds checks.
fn read_slice(subgroup: u32, side: u32, second: u32) -> Slice {
    let a_start = subgroup / SX % SY * ROWS * MATRIX_M * A_STRIDE + side % 2u * DEPTH + second % 2u * DEPTH / 2u;
    let b_start = B_START + second % 2u * (1u + side % 2u) * MATRIX_K * B_STRIDE + subgroup % SX * WIDTH / SX;
    var slice: Slice;
    #pragma unroll
    for (var row = 0u; row < ROWS; row++) {
        slice.left[row] = subgroupMatrixLoad<Left, row_major>(&tiles, a_start + row * MATRIX_M * A_STRIDE, A_STRIDE);
    }
    #pragma unroll
    for (var col = 0u; col < COLS; col++) {
        slice.right[col] = subgroupMatrixLoad<Right, row_major>(&tiles, b_start + col * MATRIX_N / 8u, B_STRIDE);
    }
    return slice;
}

fn multiply(sums: ptr<function, Sums>, slice: Slice) {
    #pragma unroll
    for (var row = 0u; row < ROWS; row++) {
        #pragma unroll
        for (var col = 0u; col < COLS; col++) {
            sums[row][col] = subgroupMatrixMultiplyAccumulate(slice.left[row], slice.right[col], sums[row][col]);
        }
    }
}

// Copies one fragment of each subgroup from workgroup memory to c.
fn drain(t: u32, corner: vec2u, row: u32, col: u32) {
    let owner = t / SUBGROUP_SIZE;
    let top = corner.y + (owner / SX * ROWS + row) * MATRIX_M;
    let left = 2u * corner.x + (owner % SX * COLS + col) * C_WIDTH;
    #pragma unroll
    for (var j = 0u; j < C_STORES; j++) {
        let i = t % SUBGROUP_SIZE + j * SUBGROUP_SIZE;
        if i < MATRIX_M * C_WIDTH {
            let bits = tiles[(owner * MATRIX_M + i / C_WIDTH) * C_STRIDE + i % C_WIDTH];
            store_c(top + i / C_WIDTH, left + i % C_WIDTH, bitcast<vec4f>(bits));
        }
    }
}

@compute @workgroup_size(SIZE)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    // Workgroups start in order of x. Going down a band of rows first, those that run together share more of the cache.
    let corner = vec2u(group.y * WIDTH, (group.z * BAND + group.x) * HEIGHT);
    if corner.y >= M { return; }
    let t = index % SIZE;
    var sums: Sums;

    fetch(t, corner, 0u);
    stash(t, 0u);
    fetch(t, corner, 1u);
    workgroupBarrier();
    var first = read_slice(subgroup, 0u, 0u);
    workgroupBarrier();
    for (var turn = 0u; turn < TURNS; turn++) {
        let side = turn % 2u;
        stash(t, 1u - side);
        fetch(t, corner, turn + 2u);
        let second = read_slice(subgroup, side, 1u);
        multiply(&sums, first);
        workgroupBarrier();
        first = read_slice(subgroup, 1u - side, 0u);
        multiply(&sums, second);
        workgroupBarrier();
    }

    #pragma unroll
    for (var row = 0u; row < ROWS; row++) {
        #pragma unroll
        for (var col = 0u; col < COLS; col++) {
            // Where subgroups are smaller than SUBGROUP_SIZE, the extra ones have only repeated the others' work.
            if subgroup < SUBGROUPS {
                let start = subgroup % SUBGROUPS * MATRIX_M * C_STRIDE;
                subgroupMatrixStore<row_major>(&tiles, start, sums[row][col], C_STRIDE);
            }
            workgroupBarrier();
            drain(t, corner, row, col);
            workgroupBarrier();
        }
    }
}
