// A workgroup for each ROWS rows. An invocation takes one block of 32 weights from each of them, so neighbours load
// neighbouring vec4s, ROWS loads are in flight together, and its 32 values of x serve all the rows.
//
// Converting an integer to a float is several times slower than other arithmetic, and would be the limit. So a weight's
// 4 bits are left where they lie, and given an exponent that makes their lowest worth 1.

#import grid::{Workgroup, workgroup_index}

@group(0) @binding(0) var<storage, read> weights: array<vec4u>;
@group(0) @binding(1) var<storage, read> scales: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

const BLOCKS = u32(K / 32);
// The exponents of 2^23, 2^19, 2^15 and 2^11, and those powers plus the 8 that stands for zero.
const EXPONENTS = vec4u(0x4B000000, 0x49000000, 0x47000000, 0x45000000);
const ZEROS = vec4f(8388616.0, 524296.0, 32776.0, 2056.0);
// So many invocations share the final sum of each row.
const TEAM = u32(WG / ROWS);

// Padded, so that the rows start in different banks.
var<workgroup> partials: array<array<f32, WG + TEAM>, ROWS>;

// The four weights in the low half of a word.
fn decode(word: u32) -> vec4f {
    return bitcast<vec4f>((vec4u(word) & vec4u(0xF, 0xF0, 0xF00, 0xF000)) | EXPONENTS) - ZEROS;
}

@compute @workgroup_size(WG)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) lane: u32) {
    let first = workgroup_index(workgroup) * ROWS;
    var totals = array<f32, ROWS>();
    for (var block = lane; block < BLOCKS; block += WG) {
        var words: array<vec4u, ROWS>;
        var factors: array<f32, ROWS>;
        #pragma unroll
        for (var r = 0u; r < ROWS; r++) {
            let at = min(first + r, N - 1u) * BLOCKS + block;
            words[r] = weights[at];
            factors[r] = unpack2x16float(scales[at / 2u] >> (16u * (at % 2u))).x;
        }
        var sums = array<f32, ROWS>();
        #pragma unroll
        for (var part = 0u; part < 8u; part++) {
            let v = x[8u * block + part];
            #pragma unroll
            for (var r = 0u; r < ROWS; r++) {
                let w = decode(words[r][part / 2u] >> (16u * (part % 2u)));
                sums[r] = fma(w.w, v.w, fma(w.z, v.z, fma(w.y, v.y, fma(w.x, v.x, sums[r]))));
            }
        }
        #pragma unroll
        for (var r = 0u; r < ROWS; r++) { totals[r] = fma(sums[r], factors[r], totals[r]); }
    }

    #pragma unroll
    for (var r = 0u; r < ROWS; r++) { partials[r][lane] = totals[r]; }
    workgroupBarrier();
    let row = lane / TEAM;
    var sum = 0.0;
    #pragma unroll
    for (var i = 0u; i < ROWS; i++) { sum += partials[row][i * TEAM + lane % TEAM]; }
    partials[row][lane % TEAM] = sum;
    workgroupBarrier();
    if lane < ROWS && first + lane < N {
        var total = 0.0;
        #pragma unroll
        for (var i = 0u; i < TEAM; i++) { total += partials[lane][i]; }
        y[first + lane] = total;
    }
}
