// An invocation for each particle. The workgroup finishes each step before it starts the next.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> wind: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

var<workgroup> pushes: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    pushes[t] = wind[t];
    workgroupBarrier();
    let i = group.x * 256u + t;
    var speed = x[i];
    #pragma unroll
    for (var step = 0u; step < 256u; step++) {
        speed = speed * 0.9921875 + pushes[step];
        workgroupBarrier(); // Slow: no step writes what another invocation reads.
    }
    y[i] = speed;
}
