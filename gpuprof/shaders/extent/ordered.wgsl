// Exact at any magnitude, as keys lose no bits. Every element still contends for the same two words.

#import grid::{Workgroup, workgroup_index}
#import keys::widen

@group(0) @binding(0) var<storage, read> x: array<f32>;

@compute @workgroup_size(256)
fn scan(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    let i = workgroup_index(workgroup) * 256u + index;
    if i < n { widen(x[i], x[i]); }
}
