// A dispatch for each layer, as a framework that runs a graph node by node would make.
// Each has a few hundred multiplications to do, so launching it costs far more than running it.

#import one_dot::one_dot

@group(1) @binding(0) var<uniform> layer: u32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < heads { one_dot(layer * heads + id.x); }
}
