// Each of 32 neighbours has its own copy of the buckets, in a bank of its own.

@group(0) @binding(0) var<storage, read> sizes: array<u32>;
@group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> own: array<array<atomic<u32>, 32>, 8>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    #pragma unroll
    for (var k = 0u; k < 8192u; k += 256u) {
        let size = sizes[group.x * 8192u + k + t];
        atomicAdd(&own[min(size, 7u)][t % 32u], size);
    }
    workgroupBarrier();
    if t < 8u {
        var total = 0u;
        #pragma unroll
        for (var copy = 0u; copy < 32u; copy++) { total += atomicLoad(&own[t][(copy + t) % 32u]); }
        atomicAdd(&totals[t], total);
    }
}
