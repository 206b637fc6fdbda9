// Transposes a square picture of vec4s through an unpadded tile: wide accesses, with a bank conflict and without.

@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;

var<workgroup> tile: array<array<vec4f, 16>, 16>;

@compute @workgroup_size(16, 16)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) t: vec3u) {
    let corner = group.xy * 16u;
    tile[t.y][t.x] = x[(corner.y + t.y) * side + corner.x + t.x];
    workgroupBarrier();
    y[(corner.x + t.y) * side + corner.y + t.x] = tile[t.x][t.y];
}
