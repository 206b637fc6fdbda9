import struct
import sys

import numpy as np
from gpu import Gpu, unary, wgpu

print("result arguments", sys.argv[1:])
gpu = Gpu()
device = gpu.device
x = gpu.ramp(256)

overrides = "override SCALE: f32 = 1.0; @id(7) override SHIFT: i32; override ON = false;"
scaled = unary("select(0.0, x[i] * SCALE + f32(SHIFT), ON)", overrides)
gpu.run(gpu.pipeline("overrides", scaled, {"SCALE": 0.1, "7": -3, "ON": 1}), [x, y := gpu.zeros(256)], 4)
gpu.say("overrides", y)

arena = gpu.ramp(1024)
sides = [{"buffer": x, "offset": 256, "size": 256}, {"buffer": arena, "offset": 512, "size": 256}]
gpu.run(gpu.pipeline("ranges", unary("x[i] + 1.0")), sides, 1)
gpu.say("ranges", arena)

twice = unary("x[i] * other[i]", "@group(0) @binding(2) var<storage, read> other: array<f32>;")
gpu.run(gpu.pipeline("read twice", twice), [x, y := gpu.zeros(256), x], 4)
gpu.say("read twice", y)
halves = gpu.pipeline("written twice", unary("x[i] - 0.5").replace("read>", "read_write>"))
gpu.run(halves, [{"buffer": arena, "size": 256}, {"buffer": arena, "offset": 1024, "size": 256}], 1)
gpu.say("written twice", arena)

# A uniform that is written, at a dynamic offset, in debug groups, with two dispatches in one pass.
kinds = [{"type": "read-only-storage"}, {"type": "storage"}, {"type": "uniform", "has_dynamic_offset": True}]
entries = [{"binding": n, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind} for n, kind in enumerate(kinds)]
layout = device.create_pipeline_layout(bind_group_layouts=[device.create_bind_group_layout(entries=entries)])
uniform = "struct P { gain: f32, n: u32, bias: vec2f } @group(0) @binding(2) var<uniform> p: P;"
code = unary("y[i] + x[i] * p.gain + p.bias.y + f32(p.n)", uniform)
dynamic = gpu.pipeline("dynamic", code, layout=layout)
table = device.create_buffer(size=512, usage="UNIFORM|COPY_DST")
gpu.queue.write_buffer(table, 256, struct.pack("<fIff", 0.1, 9, 3, 4))
entries = [{"buffer": x}, {"buffer": (y := gpu.zeros(256))}, {"buffer": table, "size": 16}]
encoder = device.create_command_encoder()
encoder.push_debug_group("layer 1")
computing = encoder.begin_compute_pass()
computing.push_debug_group("attention")
computing.set_pipeline(dynamic)
computing.set_bind_group(0, gpu.group(dynamic, *entries), [256])
computing.dispatch_workgroups(4)
computing.dispatch_workgroups(4)
computing.pop_debug_group()
computing.end()
encoder.pop_debug_group()
gpu.queue.submit([encoder.finish()])
gpu.say("dynamic", y)
print("result usage", table.usage, "timestamp-query" in device.features)

later = device.create_compute_pipeline_async(**gpu.describe("async indirect", unary("sqrt(x[i])"))).sync_wait()
counts = gpu.buffer(np.array([0, 3, 1, 1], "u4"), "INDIRECT")
staging = device.create_buffer(size=1024, usage="MAP_READ|COPY_DST")
encoder = device.create_command_encoder()
computing = encoder.begin_compute_pass()
computing.set_pipeline(later)
computing.set_bind_group(0, gpu.group(later, x, y := gpu.zeros(256)))
computing.dispatch_workgroups_indirect(counts, 4)
computing.end()
encoder.copy_buffer_to_buffer(y, 0, staging, 0, 1024)
gpu.queue.submit([encoder.finish()])
staging.map_sync("READ")
print("result async indirect", np.frombuffer(staging.read_mapped(), "f4").sum())

# A picture is rendered, blurred into a storage texture, and that is read into a buffer.
drawn = device.create_texture(size=(10, 6, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|TEXTURE_BINDING")
blurred = device.create_texture(size=(10, 6, 1), format="r32float", usage="STORAGE_BINDING|TEXTURE_BINDING")
module = device.create_shader_module(
    code="""
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var near: sampler;
@group(0) @binding(2) var out: texture_storage_2d<r32float, write>;
@vertex fn cover(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f { return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1); }
@fragment fn fill(@builtin(position) at: vec4f) -> @location(0) vec4f { return vec4f(at.xy / 16, 0.5, 1); }
@compute @workgroup_size(10, 6) fn blur(@builtin(global_invocation_id) id: vec3u) {
    textureStore(out, id.xy, textureSampleLevel(picture, near, (vec2f(id.xy) + 3.5) / vec2f(10, 6), 0) + 1);
}"""
)
fragment = {"module": module, "entry_point": "fill", "targets": [{"format": "rgba8unorm"}]}
drawing = device.create_render_pipeline(
    layout="auto", vertex={"module": module, "entry_point": "cover"}, fragment=fragment
)
blur = device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": "blur"})
flatten = """
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(60) fn main(@builtin(local_invocation_index) i: u32) { y[i] = textureLoad(picture, vec2u(i % 10, i / 10), 0).x; }"""
encoder = device.create_command_encoder()
target = {"view": drawn.create_view(), "load_op": "clear", "store_op": "store"}
painting = encoder.begin_render_pass(label="paint", color_attachments=[target])
painting.set_pipeline(drawing)
painting.draw(3)
painting.end()
sampler = device.create_sampler(address_mode_u="repeat", address_mode_v="repeat")
gpu.dispatch(encoder, blur, [drawn.create_view(), sampler, blurred.create_view()], 1)
gpu.dispatch(encoder, gpu.pipeline("flatten", flatten), [blurred.create_view(), y := gpu.zeros(60)], 1)
gpu.queue.submit([encoder.finish()])
gpu.say("textures", y)

second = Gpu()
second.run(second.pipeline("second device", unary("x[i] * 5.0")), [second.ramp(64), y := second.zeros(64)], 1)
second.say("second device", y)
