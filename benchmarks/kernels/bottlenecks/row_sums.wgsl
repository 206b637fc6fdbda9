// An invocation for each row.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= rows { return; }
    var total = 0.0;
    for (var col = 0u; col < cols; col++) {
        total += x[id.x * cols + col]; // Slow: neighbours read a row apart.
    }
    y[id.x] = total;
}
