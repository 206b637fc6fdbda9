// Writes the even elements alone, so that the odd ones must still hold their poison.

@group(0) @binding(0) var<storage, read_write> floats: array<f32>;
@group(0) @binding(1) var<storage, read_write> integers: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    floats[2u * id.x] = 0.0;
    integers[2u * id.x] = 0u;
}
