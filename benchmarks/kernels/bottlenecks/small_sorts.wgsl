// An invocation sorts a column in a local array, in plain loops.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    var held: array<f32, 16>;
    for (var k = 0u; k < 16u; k++) { held[k] = x[k * n + id.x]; }
    for (var sweep = 0u; sweep < 15u; sweep++) { // Slow: with wgpu's counter, it is not unrolled.
        for (var k = 0u; k < 15u; k++) { // Slow: not unrolled, it takes `held` out of the registers.
            let low = min(held[k], held[k + 1u]);
            held[k + 1u] = max(held[k], held[k + 1u]);
            held[k] = low;
        }
    }
    for (var k = 0u; k < 16u; k++) { y[k * n + id.x] = held[k]; }
}
