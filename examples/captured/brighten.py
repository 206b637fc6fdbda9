"""A wgpu-py program to capture. It brightens a picture and then dims it, ten times, and knows nothing of gpuprof."""

import numpy as np
import wgpu

SIDE = 1024
WGSL = """
struct Picture { side: u32, gain: f32 }
@group(0) @binding(0) var<uniform> picture: Picture;
@group(0) @binding(1) var<storage, read> before: array<f32>;
@group(0) @binding(2) var<storage, read_write> after: array<f32>;

@compute @workgroup_size(64)
fn brighten(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x * picture.side + id.y;
    after[i] = before[i] * picture.gain + 0.25;
}

@compute @workgroup_size(64)
fn dim(@builtin(global_invocation_id) id: vec3u) {
    let i = id.y * picture.side + id.x;
    after[i] = before[i] / picture.gain;
}
"""

device = wgpu.gpu.request_adapter_sync(power_preference="high-performance").request_device_sync()
module = device.create_shader_module(code=WGSL)
pixels = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
first, second = (device.create_buffer_with_data(data=pixels, usage="STORAGE|COPY_SRC") for _ in range(2))
picture = device.create_buffer_with_data(data=np.array([(SIDE, 1.5)], "u4, f4").tobytes(), usage="UNIFORM")


def stage(entry, *buffers):
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": entry})
    entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate(buffers)]
    return pipeline, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)


stages = [stage("brighten", picture, first, second), stage("dim", picture, second, first)]
for _ in range(10):
    for pipeline, group in stages:
        encoder = device.create_command_encoder()
        computing = encoder.begin_compute_pass()
        computing.set_pipeline(pipeline)
        computing.set_bind_group(0, group)
        computing.dispatch_workgroups(SIDE // 64, SIDE)
        computing.end()
        device.queue.submit([encoder.finish()])
print(f"mean {np.frombuffer(device.queue.read_buffer(first), np.float32).mean():.4f}")
