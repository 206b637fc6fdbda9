// An invocation for each field.

@group(0) @binding(0) var<storage, read> keys: array<u32>;
@group(0) @binding(1) var<storage, read_write> hashes: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let i = group.x * 256u + t;
    var h = keys[i];
    switch i % 4u { // Slow: neighbours take all four ways.
        case 0u {
            #pragma unroll
            for (var k = 0u; k < 48u; k++) { h = (h ^ (h >> 15u)) * 0x2c1b3c6du; }
        }
        case 1u {
            #pragma unroll
            for (var k = 0u; k < 48u; k++) { h = (h + (h >> 7u)) ^ (h << 9u); }
        }
        case 2u {
            #pragma unroll
            for (var k = 0u; k < 48u; k++) { h = (h * 0x297a2d39u) ^ (h >> 11u); }
        }
        default {
            #pragma unroll
            for (var k = 0u; k < 48u; k++) { h = (h ^ (h << 5u)) + (h >> 3u); }
        }
    }
    hashes[i] = h;
}
