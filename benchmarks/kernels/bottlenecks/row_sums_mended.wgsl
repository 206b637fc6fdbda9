// Eight invocations share a row, and read it side by side.

@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

var<workgroup> parts: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let row = group.x * 32u + t / 8u;
    var totals = vec4f(0.0);
    #pragma unroll
    for (var k = 0u; k < cols / 4u; k += 8u) {
        totals += x[row * (cols / 4u) + k + t % 8u];
    }
    parts[t] = dot(totals, vec4f(1.0));
    workgroupBarrier();
    if t % 8u == 0u {
        var total = 0.0;
        #pragma unroll
        for (var k = 0u; k < 8u; k++) { total += parts[t + k]; }
        y[row] = total;
    }
}
