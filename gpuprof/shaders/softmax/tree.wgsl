// The textbook softmax: a workgroup for each row, working in place.
// It reads the row three times and writes it twice, and each tree takes a barrier for every level.

#import grid::{Workgroup, workgroup_index}

struct Shape { rows: u32, cols: u32, row_stride: u32, col_stride: u32 }

const SIZE = 128u;

@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@group(0) @binding(1) var<uniform> shape: Shape;
var<workgroup> tree: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(workgroup: Workgroup, @builtin(local_invocation_index) t: u32) {
    let row = workgroup_index(workgroup);
    if row >= shape.rows { return; }
    let base = row * shape.row_stride;

    // Start from an element, not from zero: a whole row may lie far below zero.
    var top = y[base];
    for (var c = t; c < shape.cols; c += SIZE) { top = max(top, y[base + c * shape.col_stride]); }
    tree[t] = top;
    workgroupBarrier();
    for (var half = SIZE / 2u; half > 0u; half /= 2u) {
        if t < half { tree[t] = max(tree[t], tree[t + half]); }
        workgroupBarrier();
    }
    top = tree[0];
    // Everyone has now read y[base] and tree[0], so both may be overwritten.
    storageBarrier();
    workgroupBarrier();

    var total = 0.0;
    for (var c = t; c < shape.cols; c += SIZE) {
        let i = base + c * shape.col_stride;
        y[i] = exp(y[i] - top);
        total += y[i];
    }
    tree[t] = total;
    workgroupBarrier();
    for (var half = SIZE / 2u; half > 0u; half /= 2u) {
        if t < half { tree[t] += tree[t + half]; }
        workgroupBarrier();
    }

    for (var c = t; c < shape.cols; c += SIZE) { y[base + c * shape.col_stride] /= tree[0]; }
}
