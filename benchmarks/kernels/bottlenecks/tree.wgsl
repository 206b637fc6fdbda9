// Adds neighbours, then the neighbouring sums, and so on.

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
    for (var stride = 1u; stride < BLOCK; stride *= 2u) {
        for (var i = 2u * stride * t; i < BLOCK; i += 2u * stride * 256u) {
            sums[i] += sums[i + stride]; // Slow: each level uses half as many banks.
        }
        workgroupBarrier();
    }
    if t == 0u { y[group.x] = sums[0]; }
}
