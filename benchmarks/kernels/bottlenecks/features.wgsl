// An invocation for each sample writes its row of features.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> weights: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    let sample = x[id.x];
    for (var k = 0u; k < 32u; k++) {
        let feature = max(sample * weights[k], 0.0);
        y[id.x * 32u + k] = feature; // Slow: neighbours write a row apart.
    }
}
