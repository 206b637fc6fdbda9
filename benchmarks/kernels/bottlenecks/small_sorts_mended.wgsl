// Unrolled, the loops need no counters, and `held` stays in registers.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    var held: array<f32, 16>;
    #pragma unroll
    for (var k = 0u; k < 16u; k++) { held[k] = x[k * n + id.x]; }
    #pragma unroll
    for (var sweep = 0u; sweep < 15u; sweep++) {
        #pragma unroll
        for (var k = 0u; k < 15u; k++) {
            let low = min(held[k], held[k + 1u]);
            held[k + 1u] = max(held[k], held[k + 1u]);
            held[k] = low;
        }
    }
    #pragma unroll
    for (var k = 0u; k < 16u; k++) { y[k * n + id.x] = held[k]; }
}
