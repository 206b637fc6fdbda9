// As tuned.wgsl, for matrices that fill a GPU with tiles of 256 by 128. It makes fewer passes over workgroup memory:
//
// - The tile of a is stored transposed, so each place along K needs only a few vec4s of a and of b.
// - Neighbouring invocations read the same vec4s in pairs, which the banks serve together.
// - The next tiles are stored part of the way through a turn, and so are in place when the barrier comes.

#import matrices::{load_a, load_b, store_c}

const SIZE = u32(WX * WY);
// An invocation's rows come in QUADS sets of four.
const QUADS = u32(ROWS / 4);
// A tile of a is HEIGHT rows by DEPTH vec4s, and is loaded in blocks of four rows by one vec4.
const HEIGHT = u32(WY * ROWS);
const DEPTH = u32(BK / 4);
const BLOCKS = HEIGHT / 4u * DEPTH;
// A tile of b is BK rows by WIDTH vec4s.
const WIDTH = u32(WX * COLS);
const A_LOADS = (BLOCKS + SIZE - 1u) / SIZE;
const B_LOADS = (BK * WIDTH + SIZE - 1u) / SIZE;
const TURNS = u32((K + BK - 1) / BK);
// So many places along K are multiplied before the next tiles are stored.
const EARLY = u32(BK * 5 / 8);

var<workgroup> a_tiles: array<array<array<array<vec4f, WY>, QUADS>, BK>, 2>;
var<workgroup> b_tiles: array<array<array<array<vec4f, WX>, COLS>, BK>, 2>;
var<private> a_next: array<mat4x4f, A_LOADS>;
var<private> b_next: array<vec4f, B_LOADS>;
// For each column, its vec4s of rows.
var<private> sums: array<array<vec4f, QUADS>, 4 * COLS>;

// Where a quad of rows lies. Invocations that store one quad at different depths would otherwise meet in one bank.
fn skewed(y: u32, depth: u32) -> u32 { return y ^ (depth * 8u / DEPTH % WY); }

fn fetch(t: u32, corner: vec2u, start: u32) {
    #pragma unroll
    for (var j = 0u; j < A_LOADS; j++) {
        let i = t + j * SIZE;
        let row = corner.y + 4u * (i / DEPTH);
        let k = start + 4u * (i % DEPTH);
        if i < BLOCKS {
            a_next[j] = mat4x4f(load_a(row, k), load_a(row + 1u, k), load_a(row + 2u, k), load_a(row + 3u, k));
        }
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
        let block = transpose(a_next[j]);
        let y = skewed(i / DEPTH % WY, i % DEPTH);
        #pragma unroll
        for (var k = 0u; k < 4u; k++) {
            if i < BLOCKS { a_tiles[side][4u * (i % DEPTH) + k][i / DEPTH / WY][y] = block[k]; }
        }
    }
    #pragma unroll
    for (var j = 0u; j < B_LOADS; j++) {
        let i = t + j * SIZE;
        if i < BK * WIDTH { b_tiles[side][i / WIDTH][i % WIDTH / WX][i % WX] = b_next[j]; }
    }
}

// Adds the products at one place along K.
fn multiply(side: u32, k: u32, x: u32, y: u32) {
    var factors: array<vec4f, QUADS>;
    #pragma unroll
    for (var quad = 0u; quad < QUADS; quad++) { factors[quad] = a_tiles[side][k][quad][skewed(y, k / 4u)]; }
    #pragma unroll
    for (var col = 0u; col < COLS; col++) {
        let others = b_tiles[side][k][col][x];
        #pragma unroll
        for (var n = 0u; n < 4u; n++) {
            #pragma unroll
            for (var quad = 0u; quad < QUADS; quad++) {
                sums[4u * col + n][quad] = fma(factors[quad], vec4f(others[n]), sums[4u * col + n][quad]);
            }
        }
    }
}

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    // The remainder changes nothing, but tells the compiler that the indices below are in range.
    let t = index % SIZE;
    let corner = group.xy * vec2u(4u * WIDTH, HEIGHT);
    // Each 32 neighbours cover 8 places along x and 4 along y, in pairs that share x.
    let x = (t / 32u % (WX / 8u) * 8u + t / 2u % 8u) % WX;
    let y = (t / (4u * WX) * 4u + t / 16u % 2u * 2u + t % 2u) % WY;

    fetch(t, corner, 0u);
    stash(t, 0u);
    workgroupBarrier();
    for (var turn = 0u; turn < TURNS; turn++) {
        let side = turn % 2u;
        fetch(t, corner, min(turn + 1u, TURNS - 1u) * BK);
        #pragma unroll
        for (var k = 0u; k < EARLY; k++) { multiply(side, k, x, y); }
        stash(t, 1u - side);
        #pragma unroll
        for (var k = EARLY; k < BK; k++) { multiply(side, k, x, y); }
        workgroupBarrier();
    }

    #pragma unroll
    for (var quad = 0u; quad < QUADS; quad++) {
        #pragma unroll
        for (var col = 0u; col < COLS; col++) {
            let n = 4u * col;
            let block = transpose(mat4x4f(sums[n][quad], sums[n + 1u][quad], sums[n + 2u][quad], sums[n + 3u][quad]));
            #pragma unroll
            for (var row = 0u; row < 4u; row++) {
                store_c(corner.y + 4u * (y + quad * WY) + row, corner.x + 4u * (x + col * WX), block[row]);
            }
        }
    }
}
