// An invocation for each key, in the order that they came in.

@group(0) @binding(0) var<storage, read> keys: array<u32>;
@group(0) @binding(1) var<storage, read> rounds: array<u32>;
@group(0) @binding(2) var<storage, read_write> hashes: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    let i = id.x;
    let wanted = min(rounds[i], 1024u);
    var h = keys[i];
    for (var k = 0u; k < wanted; k++) { // Slow: the short wait for their long neighbours.
        h = (h ^ (h >> 15u)) * 0x2c1b3c6du + k;
    }
    hashes[i] = h;
}
