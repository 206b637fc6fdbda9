// Work in proportion to TURNS, and the same answer for any.

@group(0) @binding(0) var<storage, read_write> y: array<u32>;
// From memory, so that the compiler must keep the loop.
@group(0) @binding(1) var<storage, read> zero: u32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var turn = 0u; turn < TURNS; turn++) { state = (state ^ (state >> 7u)) * 2654435761u + turn; }
    y[id.x] = state & zero;
}
