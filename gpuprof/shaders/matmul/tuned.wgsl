// Each invocation keeps ROWS by COLS vec4s of sums in registers, so one read of workgroup memory feeds many
// multiply-adds. While one pair of tiles is multiplied, the next is already on its way from the buffers, and lands
// in a second pair: that hides the latency of memory, and leaves one barrier for each turn.
//
// Every loop but the outermost is unrolled, so that the sums are registers. The tiles are nested arrays, so that
// most indices are constants and need no bounds check.

#if TRANSPOSED
#include "large.wgsl"
#else
#import matrices::{load_a, load_b, store_c}

const SIZE = u32(WX * WY);
// A tile of a is HEIGHT rows by DEPTH vec4s, and a tile of b is BK rows by WIDTH vec4s.
const HEIGHT = u32(WY * ROWS);
const DEPTH = u32(BK / 4);
const WIDTH = u32(WX * COLS);
const A_LOADS = (HEIGHT * DEPTH + SIZE - 1u) / SIZE;
const B_LOADS = (BK * WIDTH + SIZE - 1u) / SIZE;
const TURNS = u32((K + BK - 1) / BK);

var<workgroup> a_tiles: array<array<array<array<vec4f, DEPTH>, WY>, ROWS>, 2>;
var<workgroup> b_tiles: array<array<array<array<vec4f, WX>, COLS>, BK>, 2>;
var<private> a_next: array<vec4f, A_LOADS>;
var<private> b_next: array<vec4f, B_LOADS>;

fn fetch(t: u32, corner: vec2u, start: u32) {
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let i = (t + j * SIZE) % (HEIGHT * DEPTH);
        a_next[j] = load_a(corner.y + i / DEPTH, start + 4u * (i % DEPTH));
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let i = (t + j * SIZE) % (BK * WIDTH);
        b_next[j] = load_b(start + i / WIDTH, corner.x + 4u * (i % WIDTH));
    }
}

fn stash(t: u32, side: u32) {
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let i = t + j * SIZE;
        if i < HEIGHT * DEPTH { a_tiles[side][i / DEPTH / WY][i / DEPTH % WY][i % DEPTH] = a_next[j]; }
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let i = t + j * SIZE;
        if i < BK * WIDTH { b_tiles[side][i / WIDTH][i % WIDTH / WX][i % WX] = b_next[j]; }
    }
}

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    // The remainder changes nothing, but tells the compiler that the indices below are in range.
    let t = index % SIZE;
    let corner = group.xy * vec2u(4u * WIDTH, HEIGHT);
    let x = t % WX;
    let y = t / WX;
    var sums: array<array<vec4f, COLS>, ROWS>;

    fetch(t, corner, 0u);
    stash(t, 0u);
    workgroupBarrier();
    for (var turn = 0u; turn < TURNS; turn++) {
        let side = turn % 2u;
        fetch(t, corner, min(turn + 1u, TURNS - 1u) * BK);
        #pragma unroll
        for (var d = 0u; d < DEPTH; d++) {
            #pragma unroll
            for (var k = 0u; k < 4u; k++) {
                #pragma unroll
                for (var row = 0u; row < ROWS; row++) {
                    let factors = a_tiles[side][row][y][d];
                    #pragma unroll
                    for (var col = 0u; col < COLS; col++) {
                        sums[row][col] = fma(vec4f(factors[k]), b_tiles[side][4u * d + k][col][x], sums[row][col]);
                    }
                }
            }
        }
        stash(t, 1u - side);
        workgroupBarrier();
    }

    #pragma unroll
    for (var row = 0u; row < ROWS; row++) {
        #pragma unroll
        for (var col = 0u; col < COLS; col++) {
            store_c(corner.y + y + row * WY, corner.x + 4u * (x + col * WX), sums[row][col]);
        }
    }
}
#endif
