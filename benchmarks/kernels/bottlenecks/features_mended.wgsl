// An invocation for each four features, so that neighbours write side by side.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> weights: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n * 8u { return; }
    let sample = x[id.x / 8u];
    let features = max(sample * weights[id.x % 8u], vec4f(0.0));
    y[id.x] = features;
}
