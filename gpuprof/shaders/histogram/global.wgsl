// An invocation for each value adds 1 to its bin, in storage.
//
// Atomics on one address take turns, and here the whole GPU contends for 256 addresses. The kernel spends its time in
// those queues, and reads its input at a small fraction of the speed of memory.

#import grid::{Workgroup, workgroup_index}

const BINS = 256u;

@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, BINS>;

@compute @workgroup_size(256)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    let i = workgroup_index(workgroup) * 256u + index;
    if i < n {
        let bin = x[i] % BINS;
        atomicAdd(&bins[bin], 1u); // Slow: every workgroup queues here.
    }
}
