"""What the tests' programs share. `say` prints a digest of a buffer, so that a run can be compared with another."""

import importlib
import os
import zlib

import numpy as np

wgpu = importlib.import_module(os.environ.get("LIBRARY", "wgpu"))


def unary(expression, head=""):
    return f"""{head}
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.x;
    if i < arrayLength(&y) {{ y[i] = {expression}; }}
}}"""


class Gpu:
    def __init__(self, **asked):
        self.device = wgpu.gpu.request_adapter_sync(power_preference="high-performance").request_device_sync(**asked)
        self.queue = self.device.queue

    def buffer(self, data, usage="STORAGE|COPY_SRC|COPY_DST"):
        return self.device.create_buffer_with_data(data=data, usage=usage)

    def ramp(self, count, start=1):
        return self.buffer(np.arange(start, start + count, dtype="f4"))

    def zeros(self, count):
        return self.device.create_buffer(size=4 * count, usage="STORAGE|COPY_SRC|COPY_DST")

    def describe(self, label, code, constants=None, layout="auto"):
        compute = {"module": self.device.create_shader_module(code=code), "entry_point": "main", "constants": constants}
        return {"label": label, "layout": layout, "compute": compute}

    def pipeline(self, *args, **more):
        return self.device.create_compute_pipeline(**self.describe(*args, **more))

    def group(self, pipeline, *resources):
        given = [{"buffer": each} if isinstance(each, wgpu.GPUBuffer) else each for each in resources]
        entries = [{"binding": number, "resource": each} for number, each in enumerate(given)]
        return self.device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

    def dispatch(self, encoder, pipeline, resources, *counts):
        computing = encoder.begin_compute_pass()
        computing.set_pipeline(pipeline)
        computing.set_bind_group(0, self.group(pipeline, *resources))
        computing.dispatch_workgroups(*counts)
        computing.end()

    def run(self, *args):
        encoder = self.device.create_command_encoder()
        self.dispatch(encoder, *args)
        self.queue.submit([encoder.finish()])

    def say(self, name, buffer):
        print("result", name, zlib.crc32(self.queue.read_buffer(buffer)), flush=True)
