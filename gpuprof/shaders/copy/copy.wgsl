// A copy: the most that any kernel bound by memory can hope for.
// Neighbouring invocations move neighbouring vec4s, so every transaction with memory is full.

#import grid::{Workgroup, workgroup_index}

@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;

// gpuprof pads both buffers to whole vec4s.
const UNITS = (n + 3u) / 4u;

@compute @workgroup_size(WG)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    let first = workgroup_index(workgroup) * (WG * ITEMS) + index;
    #pragma unroll
    for (var k = 0u; k < ITEMS; k++) {
        let i = first + k * WG;
        if i < UNITS { y[i] = x[i]; }
    }
}
