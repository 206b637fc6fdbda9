// The sum of each cell and its four neighbours. Rows and neighbours are unaligned, and the edges leave lanes idle.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(32, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= cols || id.y >= rows { return; }
    let i = id.y * cols + id.x;
    var total = x[i];
    if id.x > 0u { total += x[i - 1u]; }
    if id.x + 1u < cols { total += x[i + 1u]; }
    if id.y > 0u { total += x[i - cols]; }
    if id.y + 1u < rows { total += x[i + cols]; }
    y[i] = total;
}
