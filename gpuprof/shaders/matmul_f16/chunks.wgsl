// The three matrices, 16 bytes at a time. Such a chunk is eight f16 of a or b, left as raw bits, or four f32 of c.
// It is one access only where rows are whole chunks.
//
// Reading takes two steps, as touching a value waits for it to arrive. `load_` only asks for the words, and `trim_`
// later makes them the chunk: zeros past the end of the K axis, and past the other axes something that is never stored.

const LANE = vec4u(0u, 1u, 2u, 3u);

// A chunk that starts at an odd element starts in the middle of a word, and reaches into a fifth.
struct Loaded { words: vec4u, fifth: u32 }

fn realign(loaded: Loaded, element: u32) -> vec4u {
    let shifted = (loaded.words >> vec4u(16u)) | (vec4u(loaded.words.yzw, loaded.fifth) << vec4u(16u));
    return select(loaded.words, shifted, element % 2u == 1u);
}

#if K % 8 == 0
@group(0) @binding(0) var<storage, read> a: array<vec4u>;
fn raw_a(row: u32, chunk: u32) -> Loaded { return Loaded(a[row * (K / 8u) + chunk], 0u); }
#else
@group(0) @binding(0) var<storage, read> a: array<u32>;
fn raw_a(row: u32, chunk: u32) -> Loaded {
    const LAST = u32((M * K - 1) / 2);
    let i = min(row * K / 2u + 4u * chunk + LANE, vec4u(LAST));
    return Loaded(vec4u(a[i.x], a[i.y], a[i.z], a[i.w]), a[min(i.w + 1u, LAST)]);
}
#endif

#if N % 8 == 0
@group(0) @binding(1) var<storage, read> b: array<vec4u>;
fn raw_b(k: u32, chunk: u32) -> Loaded { return Loaded(b[k * (N / 8u) + min(chunk, N / 8u - 1u)], 0u); }
#else
@group(0) @binding(1) var<storage, read> b: array<u32>;
fn raw_b(k: u32, chunk: u32) -> Loaded {
    const LAST = u32((K * N - 1) / 2);
    let i = min(k * N / 2u + 4u * chunk + LANE, vec4u(LAST));
    return Loaded(vec4u(b[i.x], b[i.y], b[i.z], b[i.w]), b[min(i.w + 1u, LAST)]);
}
#endif

// A tile is two fragments deep. If the K axis is whole tiles, nothing is read past its end.
#if K % (2 * MATRIX_K) == 0
fn load_a(row: u32, chunk: u32) -> Loaded { return raw_a(min(row, M - 1u), chunk); }
fn load_b(k: u32, chunk: u32) -> Loaded { return raw_b(k, chunk); }
fn trim_a(loaded: Loaded, row: u32, chunk: u32) -> vec4u { return loaded.words; }
fn trim_b(loaded: Loaded, k: u32) -> vec4u { return realign(loaded, k * N); }
#else
fn load_a(row: u32, chunk: u32) -> Loaded { return raw_a(min(row, M - 1u), min(chunk, (K - 1u) / 8u)); }
fn load_b(k: u32, chunk: u32) -> Loaded { return raw_b(min(k, K - 1u), chunk); }
fn trim_a(loaded: Loaded, row: u32, chunk: u32) -> vec4u {
    let k = 8u * chunk + 2u * LANE;
    let low = select(vec4u(), vec4u(0x0000ffffu), k < vec4u(K));
    let high = select(vec4u(), vec4u(0xffff0000u), k + 1u < vec4u(K));
    return realign(loaded, row * K) & (low | high);
}
fn trim_b(loaded: Loaded, k: u32) -> vec4u { return select(vec4u(), realign(loaded, k * N), k < K); }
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
