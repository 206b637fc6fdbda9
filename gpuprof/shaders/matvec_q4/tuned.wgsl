// A workgroup for each ROWS rows. An invocation takes one block of 32 weights from each of them, so neighbours load
// neighbouring vec4s, ROWS loads are in flight together, and its 32 values of x serve all the rows.
//
// Decoding the weights would be the limit, so a first stage moves most of that work over to x, which is small. A weight
// is left where it lies, and is read as a subnormal f16; x is scaled to make up for that. The 8 that stands for zero is
// taken off once for each block. x is also transposed, so that its loads coalesce.

#import grid::{Workgroup, workgroup_index}

@group(0) @binding(0) var<storage, read> weights: array<vec4u>;
@group(0) @binding(1) var<storage, read> scales: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> arranging: Arranged;
@group(0) @binding(5) var<storage, read> arranged: Arranged;

const BLOCKS = u32(K / 32);

struct Arranged {
    parts: array<array<vec4f, BLOCKS>, 8>,
    offsets: array<f32, BLOCKS>,
}

// What the lowest bit of an f16 is worth, and of the weight above it.
const UNITS = vec4f(0x1p-24, 0x1p-20, 0x1p-24, 0x1p-20);
// So many invocations share the final sum of each row.
const TEAM = u32(WG / ROWS);

// Padded, so that the rows start in different banks.
var<workgroup> partials: array<array<f32, WG + TEAM>, ROWS>;

@compute @workgroup_size(32)
fn arrange(@builtin(global_invocation_id) id: vec3u) {
    let block = id.x;
    if block >= BLOCKS { return; }
    var sum = vec4f();
    #pragma unroll
    for (var word = 0u; word < 4u; word++) {
        let low = x[8u * block + 2u * word];
        let high = x[8u * block + 2u * word + 1u];
        arranging.parts[2u * word][block] = vec4f(low.xy, high.xy) / UNITS;
        arranging.parts[2u * word + 1u][block] = vec4f(low.zw, high.zw) / UNITS;
        sum += low + high;
    }
    arranging.offsets[block] = dot(sum, vec4f(-8.0));
}

// WGSL lets a GPU flush subnormal numbers to zero. On one that does, the check fails until SUBNORMALS is false.
fn halves(bits: u32) -> vec2f {
    if SUBNORMALS { return unpack2x16float(bits); }
    return vec2f(vec2u(bits & 0xFFFF, bits >> 16u)) * UNITS.x;
}

// The weights in the first and the third byte of a word, in UNITS.
fn decode(word: u32) -> vec4f {
    let even = halves(word & 0x000F000F);
    let odd = halves(word & 0x00F000F0);
    return vec4f(even.x, odd.x, even.y, odd.y);
}

@compute @workgroup_size(WG)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) lane: u32) {
    let first = workgroup_index(workgroup) * ROWS;
    var totals = array<f32, ROWS>();
    for (var block = lane; block < BLOCKS; block += WG) {
        var words: array<vec4u, ROWS>;
        var factors: array<f32, ROWS>;
        var sums: array<f32, ROWS>;
        let offset = arranged.offsets[block];
        #pragma unroll
        for (var r = 0u; r < ROWS; r++) {
            let at = min(first + r, N - 1u) * BLOCKS + block;
            words[r] = weights[at];
            factors[r] = unpack2x16float(scales[at / 2u] >> (16u * (at % 2u))).x;
            sums[r] = offset;
        }
        #pragma unroll
        for (var part = 0u; part < 8u; part++) {
            let v = arranged.parts[part][block];
            #pragma unroll
            for (var r = 0u; r < ROWS; r++) {
                let w = decode(words[r][part / 2u] >> (8u * (part % 2u)));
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
