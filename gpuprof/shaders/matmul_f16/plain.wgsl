// The product without matrix hardware. A workgroup copies a tile of each matrix into workgroup memory, widening it to
// f32 once. Each invocation keeps 4 by 4 sums in registers, so two reads of workgroup memory feed 16 multiply-adds.
//
// f16 halves the bytes to load, but the arithmetic is still f32's, and that is the limit.

enable f16;

@group(0) @binding(0) var<storage, read> a: array<f16>;
@group(0) @binding(1) var<storage, read> b: array<f16>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

// An invocation has every TILE-th row and column, so that neighbours touch neighbouring elements.
const TILE = 16u;
const STEPS = TILE * vec4u(0u, 1u, 2u, 3u);

var<workgroup> a_tile: array<array<vec4f, TILE>, TILE>;
var<workgroup> b_tile: array<array<vec4f, TILE>, TILE>;

// Past the end of the K axis a load gives zeros. Past the other axes it gives something that is never stored.
fn load_a(rows: vec4u, k: u32) -> vec4f {
    let i = min(rows, vec4u(M - 1u)) * K + min(k, K - 1u);
    return select(vec4f(), vec4f(vec4h(a[i.x], a[i.y], a[i.z], a[i.w])), k < K);
}

fn load_b(k: u32, cols: vec4u) -> vec4f {
    let i = min(k, K - 1u) * N + min(cols, vec4u(N - 1u));
    return select(vec4f(), vec4f(vec4h(b[i.x], b[i.y], b[i.z], b[i.w])), k < K);
}

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) t: vec3u) {
    let rows = 4u * TILE * group.y + t.y + STEPS;
    let cols = 4u * TILE * group.x + t.x + STEPS;
    var sums: array<vec4f, 4>;

    for (var start = 0u; start < K; start += TILE) {
        a_tile[t.y][t.x] = load_a(rows, start + t.x);
        b_tile[t.y][t.x] = load_b(start + t.y, cols);
        workgroupBarrier();
        #pragma unroll
        for (var k = 0u; k < TILE; k++) {
            let left = a_tile[t.y][k];
            let right = b_tile[k][t.x];
            #pragma unroll
            for (var i = 0u; i < 4u; i++) { sums[i] = fma(vec4f(left[i]), right, sums[i]); }
        }
        workgroupBarrier();
    }

    #pragma unroll
    for (var i = 0u; i < 4u; i++) {
        #pragma unroll
        for (var j = 0u; j < 4u; j++) {
            if rows[i] < M && cols[j] < N { c[rows[i] * N + cols[j]] = sums[i][j]; }
        }
    }
}
