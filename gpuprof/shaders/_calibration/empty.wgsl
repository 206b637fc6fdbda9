// The least that a dispatch can cost when the next one must wait for it.

@group(0) @binding(0) var<storage, read_write> flag: u32;

@compute @workgroup_size(1)
fn main() { flag = 1u; }
