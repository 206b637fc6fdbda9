"""A stand-in for wgpu on Metal, which nothing here can run: the real library, behaving as wgpu's bug reports say."""

import time
from dataclasses import replace
from types import SimpleNamespace

from benchmarks import plain
from gpuprof.devices.native.device import NativeDevice
from gpuprof.devices.wgpu import library

COMMAND_BUFFERS = 4096
PIPELINE_INVOCATIONS = 512


class Lib:
    """wgpu's C interface. Passes that are recorded and not yet submitted each hold two command buffers."""

    def __init__(self):
        self.sleeps = 0
        self.open_passes = 0
        # The dispatches of a pass that run before the system ends it.
        self.lifetime = None
        # Callbacks are held back until a later submit, as after a command buffer that was ended.
        self.stuck = False
        self.skipped_pipelines = set()
        self._dispatches = 0
        self._pipeline = None

    def __getattr__(self, name):
        return getattr(library.lib, name)

    def wgpuDevicePoll(self, device, wait, index):
        if self.stuck:
            assert not wait, "this would never return"
            return False
        started = time.perf_counter()
        done = library.lib.wgpuDevicePoll(device, wait, index)
        if wait:
            self.sleeps += 1
            time.sleep((started - time.perf_counter()) % 0.001)
        return done

    def wgpuCommandEncoderBeginComputePass(self, *arguments):
        self.open_passes += 1
        self._dispatches = 0
        assert 2 * self.open_passes <= COMMAND_BUFFERS, "the device is lost"
        return library.lib.wgpuCommandEncoderBeginComputePass(*arguments)

    def wgpuComputePassEncoderSetPipeline(self, compute_pass, pipeline):
        self._pipeline = pipeline
        library.lib.wgpuComputePassEncoderSetPipeline(compute_pass, pipeline)

    def wgpuComputePassEncoderDispatchWorkgroups(self, *arguments):
        self._dispatches += 1
        if self._pipeline not in self.skipped_pipelines and self._dispatches <= (self.lifetime or self._dispatches):
            library.lib.wgpuComputePassEncoderDispatchWorkgroups(*arguments)

    def wgpuQueueSubmitForIndex(self, *arguments):
        self.open_passes = 0
        return library.lib.wgpuQueueSubmitForIndex(*arguments)


class Metal(library.Wgpu):
    def __init__(self, allowed_for):
        self.lib = Lib()
        self.allowed_for = allowed_for

    def describe(self, handle):
        info = {**handle.info, "backend_type": "Metal"}
        adapter = super().describe(SimpleNamespace(info=info, features=handle.features, limits=handle.limits))
        return adapter if self.allowed_for else replace(adapter, quirks=())

    def connect(self, found, checks):
        device = super().connect(found, checks).device
        create_module, create_pipeline, submit = (
            device.create_shader_module,
            device.create_compute_pipeline,
            device.queue.submit,
        )

        def module_with_code(code):
            module = create_module(code=code)
            module.code = code
            return module

        def pipeline_within_its_limit(layout, compute):
            pipeline = create_pipeline(layout=layout, compute=compute)
            if f"@workgroup_size({2 * PIPELINE_INVOCATIONS}) fn {compute['entry_point']}" in compute["module"].code:
                self.lib.skipped_pipelines.add(pipeline._internal)
            return pipeline

        def later_submit(commands):
            self.lib.stuck = False
            submit(commands)

        device.create_shader_module = module_with_code
        device.create_compute_pipeline = pipeline_within_its_limit
        device.queue.submit = later_submit
        connection = type("OnMetal", (library.WgpuConnection,), {"lib": self.lib})
        return connection(device, polling="sleeping-wait" in found.adapter.quirks)


def open_metal(allowed_for=True):
    """A worker's service, and its C interface. Unless `allowed_for`, gpuprof does not know that it is on Metal."""
    metal = Metal(allowed_for)
    return plain.open_bench(opener=lambda _: NativeDevice(metal.adapters(only_best=True)[0])), metal.lib
