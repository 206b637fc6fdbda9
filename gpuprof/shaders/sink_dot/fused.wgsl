// Every layer in one dispatch, with an invocation for each dot. One launch is paid for, and not one for each layer.

#import one_dot::one_dot

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < layers * heads { one_dot(id.x); }
}
