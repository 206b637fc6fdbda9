// Each workgroup counts its share of the values in bins of its own, and then adds those to the bins in storage.
//
// Atomics in workgroup memory are cheap, and only one workgroup contends for them. Storage gets one atomic for every
// 4 * ITEMS values, so the kernel runs about as fast as memory can be read.

#import grid::{Workgroup, workgroup_index}

const BINS = 256u;
const LAST = (n - 1u) / 4u;

@group(0) @binding(0) var<storage, read> x: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, BINS>;

var<workgroup> own_bins: array<atomic<u32>, BINS>;

// An invocation for each bin.
@compute @workgroup_size(BINS)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    // WGSL promises zeros here, but wgpu does not always give them.
    atomicStore(&own_bins[index], 0u);
    workgroupBarrier();
    let first = workgroup_index(workgroup) * (BINS * ITEMS) + index;
    #pragma unroll
    for (var k = 0u; k < ITEMS; k++) {
        let i = first + k * BINS;
        let bin = x[min(i, LAST)] % BINS;
        // A value past the end adds 0. With no branch between them, several loads are in flight at once.
        let weight = vec4u(4u * i + vec4u(0u, 1u, 2u, 3u) < vec4u(n));
        #pragma unroll
        for (var c = 0u; c < 4u; c++) {
            atomicAdd(&own_bins[bin[c]], weight[c]);
        }
    }
    workgroupBarrier();
    let count = atomicLoad(&own_bins[index]);
    atomicAdd(&bins[index], count);
}
