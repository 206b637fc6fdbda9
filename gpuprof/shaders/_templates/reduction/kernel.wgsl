// WG and cols are params, which gpuprof supplies as constants. WG must be a power of two.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> sums: array<f32, WG>;

@compute @workgroup_size(WG)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) t: u32) {
    var sum = 0.0;
    for (var i = t; i < cols; i += WG) {
        sum += x[row.x * cols + i];
    }
    sums[t] = sum;
    for (var half = WG / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if t < half { sums[t] += sums[t + half]; }
    }
    if t == 0u { y[row.x] = sums[0]; }
}
