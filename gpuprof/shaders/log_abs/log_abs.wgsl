// An element-wise kernel whose length is an argument and not a constant, so that one pipeline serves every length.
// At small sizes its cost is all dispatch, which makes it the place to compare ways of passing scalars:
//     gpuprof run log_abs --strategy single-pass:args=ring/dynamic/immediate

#import grid::{Workgroup, workgroup_index}

struct Args { n: u32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> args: Args;

@compute @workgroup_size(256)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    let i = workgroup_index(workgroup) * 256u + index;
    if i < args.n { y[i] = log(abs(x[i] + 1.0)); }
}
