// The product on subgroup matrices, which NVIDIA runs on tensor cores. A subgroup holds small matrices, called
// fragments, in its registers, and multiplies two of them in an instruction or two. The hard part is feeding it.
//
// - Each subgroup keeps ROWS by COLS fragments of sums, so every fragment that it reads is used several times.
// - The data moves in a pipeline. A turn takes one tile of the K axis, in two slices that are a fragment deep. While
//   one slice is multiplied, the next is read from workgroup memory, the next tile is written there, and the tile
//   after that is on its way from the buffers.
// - Rows in workgroup memory are an odd number of 16-byte chunks apart, so a fragment's rows lie in different banks.
// - The sums leave through workgroup memory, which makes the stores wide, and lets them stop at any edge of c.
//
// Arrays of fragments are indexed only by unrolled loops. Otherwise they leave the registers, at ten times the cost.

enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;

#import chunks::{Loaded, load_a, load_b, trim_a, trim_b, store_c}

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
const TURNS = (K + BK - 1u) / BK;
// With a chunk for each invocation, the workgroup copies this many rows at a time.
const A_PASS = SIZE / DEPTH;
const B_PASS = SIZE / WIDTH;
const A_LOADS = (HEIGHT + A_PASS - 1u) / A_PASS;
const B_LOADS = (BK + B_PASS - 1u) / B_PASS;
// So many rows of fragments are multiplied while the writes to workgroup memory drain.
const EARLY_ROWS = 1u;

// Workgroup memory has two sides, which take turns to be read and written. Doubling everything would need just over
// 48 KiB, so b's first slice has only one. The tiles of a lie side by side, and the three slices of b follow.
const A_STRIDE = 2u * DEPTH + 1u;
const B_STRIDE = WIDTH | 1u;
const B_START = HEIGHT * A_STRIDE;
// At the end, the same memory holds a fragment of sums for each subgroup.
const C_WIDTH = u32(MATRIX_N / 4);
const C_STRIDE = C_WIDTH + 2u;
const C_STORES = (MATRIX_M * C_WIDTH + SUBGROUP_SIZE - 1u) / SUBGROUP_SIZE;

var<workgroup> tiles: array<vec4u, max(B_START + 3u * MATRIX_K * B_STRIDE, SUBGROUPS * MATRIX_M * C_STRIDE)>;
var<private> a_next: array<Loaded, A_LOADS>;
var<private> b_next: array<Loaded, B_LOADS>;

// The first row of a's tile that an invocation copies. The shuffle puts eight neighbours' writes in different banks.
fn a_row(t: u32) -> u32 {
    let row = t / DEPTH;
    return row / 8u * 8u + row * DEPTH % 8u + row % 8u * DEPTH / 8u;
}

// From the buffers to registers. `corner` is the workgroup's first chunk of a row of b, and its first row of a.
fn fetch(t: u32, corner: vec2u, turn: u32) {
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let row = a_row(t) % A_PASS + j * A_PASS;
        if row < HEIGHT { a_next[j] = load_a(corner.y + row, turn * DEPTH + t % DEPTH); }
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let k = t / WIDTH % B_PASS + j * B_PASS;
        if k < BK { b_next[j] = load_b(turn * BK + k, corner.x + t % WIDTH); }
    }
}

// From registers to workgroup memory.
fn stash(t: u32, corner: vec2u, turn: u32) {
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let row = a_row(t) % A_PASS + j * A_PASS;
        let chunk = trim_a(a_next[j], corner.y + row, turn * DEPTH + t % DEPTH);
        if row < HEIGHT { tiles[row * A_STRIDE + t % DEPTH + turn % 2u * DEPTH] = chunk; }
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let k = t / WIDTH % B_PASS + j * B_PASS;
        let row = k + k / MATRIX_K * (turn % 2u) * MATRIX_K;
        if k < BK { tiles[B_START + row * B_STRIDE + t % WIDTH] = trim_b(b_next[j], turn * BK + k); }
    }
}

// From workgroup memory to fragments. Every argument is taken modulo its limit, which changes nothing, but shows the
// compiler that the loads need no bounds checks.
fn read_slice(subgroup: u32, turn: u32, second: u32) -> Slice {
    let a_start = subgroup / SX % SY * ROWS * MATRIX_M * A_STRIDE + turn % 2u * DEPTH + second % 2u * DEPTH / 2u;
    let b_start = B_START + second % 2u * (1u + turn % 2u) * MATRIX_K * B_STRIDE + subgroup % SX * WIDTH / SX;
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

// Adds a slice's products to the rows of sums from `top` up to `bottom`.
fn multiply(sums: ptr<function, Sums>, slice: Slice, top: u32, bottom: u32) {
    #pragma unroll
    for (var row = 0u; row < ROWS; row++) {
        if top <= row && row < bottom {
            #pragma unroll
            for (var col = 0u; col < COLS; col++) {
                sums[row][col] = subgroupMatrixMultiplyAccumulate(slice.left[row], slice.right[col], sums[row][col]);
            }
        }
    }
}

// `first` arrives as this turn's first slice, and leaves as the next turn's.
fn take_turn(sums: ptr<function, Sums>, first: ptr<function, Slice>, t: u32, subgroup: u32, corner: vec2u, turn: u32) {
    stash(t, corner, turn + 1u);
    multiply(sums, *first, 0u, EARLY_ROWS);
    // The branch also keeps the loads here. Without one, NVIDIA's compiler moves them towards their use.
    if turn + 2u < TURNS { fetch(t, corner, turn + 2u); }
    let second = read_slice(subgroup, turn, 1u);
    multiply(sums, *first, EARLY_ROWS, ROWS);
    workgroupBarrier();
    *first = read_slice(subgroup, turn + 1u, 0u);
    multiply(sums, second, 0u, ROWS);
    workgroupBarrier();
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
    // The remainder changes nothing, but tells the compiler that the indices made from it are in range.
    let t = index % SIZE;
    var sums: Sums;

    fetch(t, corner, 0u);
    stash(t, corner, 0u);
    if TURNS > 1u { fetch(t, corner, 1u); }
    workgroupBarrier();
    var first = read_slice(subgroup, 0u, 0u);
    // The first turn overwrites that slice of b.
    workgroupBarrier();
    // With an even number of turns in a lap, each turn's side is a constant.
    for (var lap = 0u; lap < TURNS / UNROLL; lap++) {
        #pragma unroll
        for (var i = 0u; i < UNROLL; i++) { take_turn(&sums, &first, t, subgroup, corner, lap * UNROLL + i); }
    }
    #pragma unroll
    for (var turn = TURNS / UNROLL * UNROLL; turn < TURNS; turn++) {
        take_turn(&sums, &first, t, subgroup, corner, turn);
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
