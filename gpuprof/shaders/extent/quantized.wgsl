// WGSL's atomics are integers, so floats go in as fixed point. That rounds to 2^-15, and overflows at 65,536.
// Every element contends for the same two words, which is slow.

#import grid::{Workgroup, workgroup_index}

const SCALE = 32768.0;

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> bounds: array<atomic<i32>, 2>;
@group(0) @binding(2) var<storage, read_write> extent: array<f32, 2>;

// A stage of its own. Inside `scan`, one invocation's reset would race with other workgroups' updates.
@compute @workgroup_size(1)
fn reset() {
    atomicStore(&bounds[0], 2147483647);
    atomicStore(&bounds[1], -2147483647 - 1);
}

@compute @workgroup_size(256)
fn scan(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    let i = workgroup_index(workgroup) * 256u + index;
    if i < n {
        let fixed = i32(round(x[i] * SCALE));
        atomicMin(&bounds[0], fixed);
        atomicMax(&bounds[1], fixed);
    }
}

@compute @workgroup_size(1)
fn convert() {
    extent[0] = f32(atomicLoad(&bounds[0])) / SCALE;
    extent[1] = f32(atomicLoad(&bounds[1])) / SCALE;
}
