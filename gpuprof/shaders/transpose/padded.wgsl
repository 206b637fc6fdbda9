// As tiled.wgsl, with one unused word at the end of each row of the tile.
//
// Each row then starts one bank further on than the last, so a column lies in 32 different banks, and is read in one
// turn. Every access is now as cheap as it can be, and the transpose runs at about the speed of a copy.

#import grid::{Workgroup, workgroup_index}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

const TILE = 32u;
const TILES_ACROSS = (cols + TILE - 1u) / TILE;
var<workgroup> tile: array<array<f32, TILE + 1u>, TILE>;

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
        let value = tile[t.x][t.y + k];
        if left + t.y + k < cols && top + t.x < rows {
            y[(left + t.y + k) * rows + top + t.x] = value;
        }
    }
}
