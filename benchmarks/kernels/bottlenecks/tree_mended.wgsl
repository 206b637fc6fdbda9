// Adds the upper half to the lower, so that neighbours stay in neighbouring banks.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

const BLOCK = 4096u;
var<workgroup> sums: array<f32, BLOCK>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    #pragma unroll
    for (var k = 0u; k < BLOCK; k += 256u) {
        sums[k + t] = x[group.x * BLOCK + k + t];
    }
    workgroupBarrier();
    #pragma unroll
    for (var half = BLOCK / 2u; half > 0u; half /= 2u) {
        for (var i = t; i < half; i += 256u) {
            sums[i] += sums[i + half];
        }
        workgroupBarrier();
    }
    if t == 0u { y[group.x] = sums[0]; }
}
