// The workgroup copies a tile of each matrix into workgroup memory, so each load from a buffer serves 16 products.
// Every multiplication still makes two reads of workgroup memory, and that is now the limit.

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

const TILE = 16u;
var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) t: vec3u) {
    var total = 0.0;
    for (var start = 0u; start < K; start += TILE) {
        a_tile[t.y][t.x] = select(0.0, a[min(id.y, M - 1u) * K + min(start + t.x, K - 1u)], start + t.x < K);
        b_tile[t.y][t.x] = select(0.0, b[min(start + t.y, K - 1u) * N + min(id.x, N - 1u)], start + t.y < K);
        workgroupBarrier();
        #pragma unroll
        for (var k = 0u; k < TILE; k++) { total += a_tile[t.y][k] * b_tile[k][t.x]; }
        workgroupBarrier();
    }
    if id.x < N && id.y < M { c[id.y * N + id.x] = total; }
}
