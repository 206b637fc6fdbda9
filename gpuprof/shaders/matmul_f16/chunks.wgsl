// The three matrices, 16 bytes at a time. Such a chunk is eight f16 of a or b, left as raw bits, or four f32 of c.
// It is one access only where rows are whole chunks.
// Past the end of the K axis a load gives zeros. Past the other axes it gives something that is never stored.

const LANE = vec4u(0u, 1u, 2u, 3u);

// Eight f16 from five words. A chunk that starts at an odd element starts in the middle of a word.
fn realign(words: vec4u, fifth: u32, element: u32) -> vec4u {
    let shifted = (words >> vec4u(16u)) | (vec4u(words.yzw, fifth) << vec4u(16u));
    return select(words, shifted, element % 2u == 1u);
}

#if K % 8 == 0
@group(0) @binding(0) var<storage, read> a: array<vec4u>;
fn raw_a(row: u32, chunk: u32) -> vec4u { return a[row * (K / 8u) + chunk]; }
#else
@group(0) @binding(0) var<storage, read> a: array<u32>;
fn raw_a(row: u32, chunk: u32) -> vec4u {
    const LAST = u32((M * K - 1) / 2);
    let element = row * K + 8u * chunk;
    let i = min(element / 2u + LANE, vec4u(LAST));
    return realign(vec4u(a[i.x], a[i.y], a[i.z], a[i.w]), a[min(i.w + 1u, LAST)], element);
}
#endif

#if N % 8 == 0
@group(0) @binding(1) var<storage, read> b: array<vec4u>;
fn raw_b(k: u32, chunk: u32) -> vec4u { return b[k * (N / 8u) + min(chunk, N / 8u - 1u)]; }
#else
@group(0) @binding(1) var<storage, read> b: array<u32>;
fn raw_b(k: u32, chunk: u32) -> vec4u {
    const LAST = u32((K * N - 1) / 2);
    let element = k * N + 8u * chunk;
    let i = min(element / 2u + LANE, vec4u(LAST));
    return realign(vec4u(b[i.x], b[i.y], b[i.z], b[i.w]), b[min(i.w + 1u, LAST)], element);
}
#endif

#if K % (2 * MATRIX_K) == 0
fn load_a(row: u32, chunk: u32) -> vec4u { return raw_a(min(row, M - 1u), chunk); }
fn load_b(k: u32, chunk: u32) -> vec4u { return raw_b(k, chunk); }
#else
fn load_a(row: u32, chunk: u32) -> vec4u {
    let k = 8u * chunk + 2u * LANE;
    let low = select(vec4u(), vec4u(0x0000ffffu), k < vec4u(K));
    let high = select(vec4u(), vec4u(0xffff0000u), k + 1u < vec4u(K));
    return raw_a(min(row, M - 1u), min(chunk, (K - 1u) / 8u)) & (low | high);
}
fn load_b(k: u32, chunk: u32) -> vec4u { return select(vec4u(), raw_b(min(k, K - 1u), chunk), k < K); }
#endif

#if N % 4 == 0
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
fn store_c(row: u32, chunk: u32, value: vec4f) {
    if row < M && chunk < N / 4u { c[row * (N / 4u) + chunk] = value; }
}
#else
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
fn store_c(row: u32, chunk: u32, value: vec4f) {
    #pragma unroll
    for (var j = 0u; j < 4u; j++) {
        if row < M && 4u * chunk + j < N { c[row * N + 4u * chunk + j] = value[j]; }
    }
}
#endif
