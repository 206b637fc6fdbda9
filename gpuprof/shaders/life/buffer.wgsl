// One generation of the Game of Life: a cell lives on with two or three living neighbours, and is born with three.
//
// A cell's neighbours must see its old value, so it cannot be updated in place. Each step reads one grid and writes
// the other, and the manifest's `swap` then has the two change places. That moves no data: the host only alternates
// between two bind groups.
//
// A workgroup is wide and flat, so that neighbouring invocations read neighbouring words. The rows above and below
// are another invocation's own, and mostly come from cache.

@group(0) @binding(0) var<storage, read> cells: array<u32>;
@group(0) @binding(1) var<storage, read_write> next: array<u32>;

const SIZE = vec2u(width, height);

// The living cells among three of one row.
fn living(xs: vec3u, y: u32) -> u32 {
    let row = y * SIZE.x;
    return cells[row + xs[0]] + cells[row + xs[1]] + cells[row + xs[2]];
}

@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= SIZE) { return; }
    // The edges wrap round.
    let before = (id.xy + SIZE - 1u) % SIZE;
    let after = (id.xy + 1u) % SIZE;
    let xs = vec3u(before.x, id.x, after.x);
    let i = id.y * SIZE.x + id.x;
    let neighbours = living(xs, before.y) + living(xs, id.y) + living(xs, after.y) - cells[i];
    next[i] = u32(neighbours == 3u || (neighbours == 2u && cells[i] == 1u));
}
