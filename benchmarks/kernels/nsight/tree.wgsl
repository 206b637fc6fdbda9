// The sum of each block of 256, by a tree whose stride doubles: its bank conflicts and its active lanes both change.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

var<workgroup> sums: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    var value = 0.0;
    if group.x * 256u + t < n { value = x[group.x * 256u + t]; }
    sums[t] = value;
    workgroupBarrier();
    for (var stride = 1u; stride < 256u; stride *= 2u) {
        let i = 2u * stride * t;
        if i < 256u { sums[i] = sums[i] + sums[i + stride]; }
        workgroupBarrier();
    }
    if t == 0u { y[group.x] = sums[0]; }
}
