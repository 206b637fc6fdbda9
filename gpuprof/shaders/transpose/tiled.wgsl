// The workgroup reads a tile of x by rows into workgroup memory, and writes the tile's columns as rows of y.
// Both the loads and the stores are now coalesced.
//
// But workgroup memory is 32 banks, which take its words in turn, and a bank serves one word at a time. A row of this
// tile is 32 words, so a whole column lies in one bank. Reading it is a bank conflict, and takes 32 turns, not 1.

#import grid::{Workgroup, workgroup_index}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

const TILE = 32u;
const TILES_ACROSS = (cols + TILE - 1u) / TILE;
var<workgroup> tile: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, WY)
fn main(workgroup: Workgroup, @builtin(local_invocation_id) t: vec3u) {
    let top = workgroup_index(workgroup) / TILES_ACROSS * TILE;
    let left = workgroup_index(workgroup) % TILES_ACROSS * TILE;
    // Past an edge, the last row or column stands in. With no branch between them, the loads are all in flight at once.
    #pragma unroll
    for (var k = 0u; k < TILE; k += WY) {
        let value = x[min(top + t.y + k, rows - 1u) * cols + min(left + t.x, cols - 1u)];
        tile[t.y + k][t.x] = value;
    }
    workgroupBarrier();
    #pragma unroll
    for (var k = 0u; k < TILE; k += WY) {
        let value = tile[t.x][t.y + k]; // Slow: neighbours read one bank.
        if left + t.y + k < cols && top + t.x < rows {
            y[(left + t.y + k) * rows + top + t.x] = value;
        }
    }
}
