// A step reads `heat` and writes `next`. The manifest's `swap` then has the two change places.

@group(0) @binding(0) var<storage, read> heat: array<f32>;
@group(0) @binding(1) var<storage, read_write> next: array<f32>;

// Beyond an edge it is as warm as at the edge, so no heat leaves the plate.
fn heat_at(x: i32, y: i32) -> f32 {
    return heat[clamp(y, 0, side - 1) * side + clamp(x, 0, side - 1)];
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= side || id.y >= side { return; }
    let x = i32(id.x);
    let y = i32(id.y);
    let around = heat_at(x - 1, y) + heat_at(x + 1, y) + heat_at(x, y - 1) + heat_at(x, y + 1);
    next[y * side + x] = heat_at(x, y) + rate * (around - 4.0 * heat_at(x, y));
}
