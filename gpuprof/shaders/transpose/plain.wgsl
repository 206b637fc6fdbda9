// An invocation for each element. Neighbouring invocations read neighbouring elements, but write a whole row apart.
//
// Memory moves in sectors of 32 bytes. The loads of 32 neighbours are coalesced: they fill 4 sectors. Their stores
// touch 32, and use an eighth of each, which is slow. Going down the columns of x would only move that to the loads.

#import grid::{Workgroup, workgroup_index}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) index: u32) {
    let i = workgroup_index(workgroup) * 256u + index;
    let row = i / cols;
    let col = i % cols;
    if row < rows {
        let value = x[row * cols + col];
        y[col * rows + row] = value; // Slow: neighbours write a row apart.
    }
}
