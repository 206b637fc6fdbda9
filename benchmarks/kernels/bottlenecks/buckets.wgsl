// Each workgroup totals 8,192 sizes in its own memory. Nine in ten of them fall in the last bucket.

@group(0) @binding(0) var<storage, read> sizes: array<u32>;
@group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> own: array<atomic<u32>, 8>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    #pragma unroll
    for (var k = 0u; k < 8192u; k += 256u) {
        let size = sizes[group.x * 8192u + k + t];
        atomicAdd(&own[min(size, 7u)], size); // Slow: neighbours meet at one bucket.
    }
    workgroupBarrier();
    if t < 8u {
        atomicAdd(&totals[t], atomicLoad(&own[t]));
    }
}
