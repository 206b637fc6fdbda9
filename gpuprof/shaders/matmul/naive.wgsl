// An invocation for each element of c. It makes two loads for every multiplication, so the caches set its speed.

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= N || id.y >= M { return; }
    var total = 0.0;
    for (var k = 0u; k < K; k++) { total += a[id.y * K + k] * b[k * N + id.x]; }
    c[id.y * N + id.x] = total;
}
