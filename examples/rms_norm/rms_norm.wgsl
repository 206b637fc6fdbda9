// RMS normalisation, as it might stand in an inference engine: a workgroup for each row.

struct Params { rows: u32, cols: u32, eps: f32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

const WG = 64u;
var<workgroup> sums: array<f32, WG>;

@compute @workgroup_size(WG)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) t: u32) {
    if row.x >= params.rows { return; }
    let base = row.x * params.cols;
    var sum = 0.0;
    for (var c = t; c < params.cols; c += WG) { sum += x[base + c] * x[base + c]; }
    sums[t] = sum;
    for (var half = WG / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if t < half { sums[t] += sums[t + half]; }
    }
    workgroupBarrier();
    let scale = inverseSqrt(sums[0] / f32(params.cols) + params.eps);
    for (var c = t; c < params.cols; c += WG) { y[base + c] = x[base + c] * scale * weight[c]; }
}
