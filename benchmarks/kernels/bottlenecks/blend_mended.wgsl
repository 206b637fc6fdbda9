// Neighbouring invocations differ in x, so that is the column.

@group(0) @binding(0) var<storage, read> back: array<f32>;
@group(0) @binding(1) var<storage, read> front: array<f32>;
@group(0) @binding(2) var<storage, read_write> blended: array<f32>;

@compute @workgroup_size(32, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let row = id.y;
    let col = id.x;
    if row >= height || col >= width { return; }
    let i = row * width + col;
    blended[i] = mix(back[i], front[i], 0.25);
}
