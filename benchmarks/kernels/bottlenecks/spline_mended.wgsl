// The knots are in order, so a binary search finds the piece.

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> knots: array<f32>;
@group(0) @binding(2) var<storage, read> cubics: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    let at = x[id.x];
    var piece = 0u;
    #pragma unroll
    for (var step = 128u; step > 0u; step /= 2u) {
        piece += select(0u, step, knots[piece + step] <= at);
    }
    let offset = at - knots[piece];
    let cubic = cubics[piece];
    var value = 0.0;
    #pragma unroll
    for (var k = 0u; k < 4u; k++) {
        value = value * offset + cubic[k];
    }
    y[id.x] = value;
}
