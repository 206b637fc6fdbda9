// Floats as unsigned keys that sort the same way: flip every bit of a negative one, and the sign of any other.
// The minimum is kept as the maximum of inverted keys, so that zero starts both and no stage need set them up.

@group(0) @binding(1) var<storage, read_write> bounds: array<atomic<u32>, 2>;
@group(0) @binding(2) var<storage, read_write> extent: array<f32, 2>;

const SIGN = 0x80000000u;

fn to_key(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    return select(bits | SIGN, ~bits, bits >= SIGN);
}

fn from_key(key: u32) -> f32 { return bitcast<f32>(select(~key, key ^ SIGN, key >= SIGN)); }

fn widen(low: f32, high: f32) {
    atomicMax(&bounds[0], ~to_key(low));
    atomicMax(&bounds[1], to_key(high));
}

// It leaves zeros behind, ready for the next iteration.
@compute @workgroup_size(1)
fn convert() {
    extent[0] = from_key(~atomicExchange(&bounds[0], 0u));
    extent[1] = from_key(atomicExchange(&bounds[1], 0u));
}
