// The three matrices, four neighbouring columns at a time. A vec4 is one load only where rows are whole vec4s.
// Past the end of the K axis a load gives zeros. Past the other axes it gives something that is never stored.

const LANE = vec4u(0u, 1u, 2u, 3u);

#if K % 4 == 0
@group(0) @binding(0) var<storage, read> a: array<vec4f>;
fn raw_a(row: u32, k: u32) -> vec4f { return a[row * (K / 4u) + k / 4u]; }
#else
@group(0) @binding(0) var<storage, read> a: array<f32>;
fn raw_a(row: u32, k: u32) -> vec4f {
    let i = row * K + min(k + LANE, vec4u(K - 1u));
    return vec4f(a[i.x], a[i.y], a[i.z], a[i.w]);
}
#endif

#if N % 4 == 0
@group(0) @binding(1) var<storage, read> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
fn raw_b(k: u32, col: u32) -> vec4f { return b[k * (N / 4u) + min(col, N - 1u) / 4u]; }
fn store_c(row: u32, col: u32, value: vec4f) {
    if row < M && col < N { c[row * (N / 4u) + col / 4u] = value; }
}
#else
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
fn raw_b(k: u32, col: u32) -> vec4f {
    let i = k * N + min(col + LANE, vec4u(N - 1u));
    return vec4f(b[i.x], b[i.y], b[i.z], b[i.w]);
}
fn store_c(row: u32, col: u32, value: vec4f) {
    #pragma unroll
    for (var j = 0u; j < 4u; j++) {
        if row < M && col + j < N { c[row * N + col + j] = value[j]; }
    }
}
#endif

#if K % BK == 0
fn load_a(row: u32, k: u32) -> vec4f { return raw_a(min(row, M - 1u), k); }
fn load_b(k: u32, col: u32) -> vec4f { return raw_b(k, col); }
#else
fn load_a(row: u32, k: u32) -> vec4f { return select(vec4f(), raw_a(min(row, M - 1u), min(k, K - 1u)), k + LANE < vec4u(K)); }
fn load_b(k: u32, col: u32) -> vec4f { return select(vec4f(), raw_b(min(k, K - 1u), col), k < K); }
#endif
