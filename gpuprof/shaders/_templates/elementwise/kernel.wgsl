// Each field takes the param of its name, and the param WG replaces this constant's value.
struct Args { n: u32, scale: f32 }
const WG = 64u;

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> args: Args;

@compute @workgroup_size(WG)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < args.n {
        y[id.x] = args.scale * max(x[id.x], 0.0);
    }
}
