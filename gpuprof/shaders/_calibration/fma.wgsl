// The arithmetic ceiling: 32 independent chains of fused multiply-adds, enough to hide their latency.
// It is also the canary, and the load that warms the GPU.

#ifdef HALF
enable f16;
alias T = f16;
#else
alias T = f32;
#endif

@group(0) @binding(0) var<storage, read_write> sink: array<vec4f>;

#define STEP a = fma(a, m, k); b = fma(b, m, k); c = fma(c, m, k); d = fma(d, m, k); \
    e = fma(e, m, k); f = fma(f, m, k); g = fma(g, m, k); h = fma(h, m, k);

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    // From memory, so that the compiler can work nothing out beforehand.
#ifdef HALF
    // With one number in all four lanes, an H200 runs f16 no faster than f32.
    let m = vec4<T>(sink[2]) + 0.999;
    let k = vec4<T>(sink[0]) + 0.001;
#else
    let m = vec4(T(sink[0].x + 0.999));
    let k = vec4(T(sink[0].y + 0.001));
#endif
    var a = vec4<T>(0.0, 0.1, 0.2, 0.3) + T(id.x & 255u);
    var b = a + 1.0; var c = a + 2.0; var d = a + 3.0;
    var e = a + 4.0; var f = a + 5.0; var g = a + 6.0; var h = a + 7.0;
    for (var turn = 0u; turn < turns; turn++) { STEP STEP STEP STEP STEP STEP STEP STEP }
    let total = vec4f(a + b + c + d + e + f + g + h);
    // Never true, which the compiler cannot know.
    if dot(total, vec4f(1.0)) < 0.0 { sink[1] = total; }
}
