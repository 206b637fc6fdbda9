// The same generation as in buffer.wgsl, with the two grids as textures.
//
// A GPU lays a texture out in small tiles, so the rows above and below a cell lie as near in memory as its left and
// right. That favours squarer workgroups. It helps most where a buffer's three rows would not stay in cache, and a
// texel costs more to address than a word does, so time both.
//
// After the swap, the texture that was written as storage is the one that is sampled, so both take `next`'s format.

@group(0) @binding(0) var cells: texture_2d<u32>;
@group(0) @binding(1) var next: texture_storage_2d<r32uint, write>;

const SIZE = vec2u(width, height);

fn cell(x: u32, y: u32) -> u32 { return textureLoad(cells, vec2u(x, y), 0).x; }

// The living cells among three of one row.
fn living(xs: vec3u, y: u32) -> u32 { return cell(xs[0], y) + cell(xs[1], y) + cell(xs[2], y); }

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= SIZE) { return; }
    // The edges wrap round.
    let before = (id.xy + SIZE - 1u) % SIZE;
    let after = (id.xy + 1u) % SIZE;
    let xs = vec3u(before.x, id.x, after.x);
    let own = cell(id.x, id.y);
    let neighbours = living(xs, before.y) + living(xs, id.y) + living(xs, after.y) - own;
    textureStore(next, id.xy, vec4u(u32(neighbours == 3u || (neighbours == 2u && own == 1u))));
}
