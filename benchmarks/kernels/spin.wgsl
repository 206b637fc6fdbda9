// Work in proportion to TURNS, for testing what a comparison can tell apart.
@group(0) @binding(0) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x;
    for (var turn = 0u; turn < TURNS; turn++) { state = (state ^ (state >> 7u)) * 2654435761u + turn; }
    // The same for any TURNS, which the compiler cannot know.
    y[id.x] = u32(state == 0x12345678u);
}
