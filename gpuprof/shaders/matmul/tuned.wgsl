// Each invocation keeps TX by TY blocks of 4 by 4 sums in registers, so one vec4 from workgroup memory feeds many
// multiply-adds. While one pair of tiles is multiplied, the next is already on its way from the buffers, and lands
// in a second pair: that hides the latency of memory, and leaves one barrier for each turn.

#import matrices::{load_a, load_b, store_c}

const SIZE = u32(WX * WY);
// A tile's height in a, and its width in b, in vec4s.
const HEIGHT = u32(WY * TY);
const WIDTH = u32(WX * TX);
// a is fetched in blocks of 4 by 4 and transposed, so that four rows of one column are one vec4.
const A_BLOCKS = HEIGHT * (BK / 4u);
const B_UNITS = WIDTH * BK;
const A_TURNS = (4u * A_BLOCKS + SIZE - 1u) / SIZE;
const B_TURNS = (B_UNITS + SIZE - 1u) / SIZE;

var<workgroup> a_tiles: array<f32, 2u * BK * HEIGHT * 4u>;
var<workgroup> b_tiles: array<vec4f, 2u * BK * WIDTH>;
var<private> a_next: array<vec4f, A_TURNS>;
var<private> b_next: array<vec4f, B_TURNS>;

fn fetch(t: u32, corner: vec2u, start: u32) {
    for (var turn = 0u; turn < A_TURNS; turn++) {
        let i = (t + turn * SIZE) % (4u * A_BLOCKS);
        a_next[turn] = load_a(corner.y + i / (BK / 4u), start + 4u * (i % (BK / 4u)));
    }
    for (var turn = 0u; turn < B_TURNS; turn++) {
        let i = (t + turn * SIZE) % B_UNITS;
        b_next[turn] = load_b(start + i / WIDTH, corner.x + 4u * (i % WIDTH));
    }
}

fn stash(t: u32, side: u32) {
    for (var turn = 0u; turn < A_TURNS; turn++) {
        let i = t + turn * SIZE;
        if i < 4u * A_BLOCKS {
            let first = (side * BK + 4u * (i % (BK / 4u))) * (4u * HEIGHT) + i / (BK / 4u);
            for (var j = 0u; j < 4u; j++) { a_tiles[first + j * 4u * HEIGHT] = a_next[turn][j]; }
        }
    }
    for (var turn = 0u; turn < B_TURNS; turn++) {
        let i = t + turn * SIZE;
        if i < B_UNITS { b_tiles[side * B_UNITS + i] = b_next[turn]; }
    }
}

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    let t = index % SIZE;
    let corner = 4u * group.xy * vec2u(WIDTH, HEIGHT);
    let x = t % WX;
    let y = t / WX;
    var sums: array<vec4f, 4u * TY * TX>;

    fetch(t, corner, 0u);
    stash(t, 0u);
    workgroupBarrier();
    const TURNS = (K + BK - 1u) / BK;
    for (var turn = 0u; turn < TURNS; turn++) {
        let side = turn % 2u;
        fetch(t, corner, min(turn + 1u, TURNS - 1u) * BK);
        for (var k = 0u; k < BK; k++) {
            let line = side * BK + k;
            for (var row = 0u; row < 4u * TY; row++) {
                let factor = vec4f(a_tiles[(line * HEIGHT + y + row / 4u * WY) * 4u + row % 4u]);
                for (var col = 0u; col < TX; col++) {
                    sums[row * TX + col] = fma(factor, b_tiles[line * WIDTH + x + col * WX], sums[row * TX + col]);
                }
            }
        }
        stash(t, 1u - side);
        workgroupBarrier();
    }

    for (var row = 0u; row < 4u * TY; row++) {
        for (var col = 0u; col < TX; col++) {
            store_c(corner.y + 4u * (y + row / 4u * WY) + row % 4u, corner.x + 4u * (x + col * WX), sums[row * TX + col]);
        }
    }
}
