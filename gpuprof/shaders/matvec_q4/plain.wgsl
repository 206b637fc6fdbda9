// An invocation for each row. It is slow twice over: neighbouring invocations read a whole row apart, so their loads do
// not coalesce, and a few thousand rows are too few invocations to fill a GPU.

// Eight weights of 4 bits in a word, and two f16 scales.
@group(0) @binding(0) var<storage, read> weights: array<u32>;
@group(0) @binding(1) var<storage, read> scales: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

const BLOCKS = u32(K / 32);

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let row = id.x;
    if row >= u32(N) { return; }
    var total = 0.0;
    for (var block = 0u; block < BLOCKS; block++) {
        let at = row * BLOCKS + block;
        var sum = 0.0;
        for (var part = 0u; part < 4u; part++) {
            let word = weights[4u * at + part];
            #pragma unroll
            for (var i = 0u; i < 8u; i++) {
                sum += (f32((word >> (4u * i)) & 15u) - 8.0) * x[32u * block + 8u * part + i];
            }
        }
        total += sum * unpack2x16float(scales[at / 2u])[at % 2u];
    }
    y[row] = total;
}
