// Each element is both read and written, so the sanitizer has to watch every one for races.
@group(0) @binding(0) var<storage, read_write> x: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < n { x[id.x] = 2.0 * x[id.x] + 1.0; }
}
