"""wgpu's adapters and devices. tests/devices/test_native.py fails loudly when wgpu-py changes its private interface."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import wgpu
from wgpu.backends.wgpu_native import _api, _helpers, extras
from wgpu.backends.wgpu_native._ffi import ffi, lib

from gpuprof.devices.interface import Checks, Rejected, Remark
from gpuprof.devices.native.library import Connection, Found, Library, describe, ranked
from gpuprof.devices.wgpu.c_types import read_types_quickly
from gpuprof.devices.wgpu.polling import Poller
from gpuprof.errors import DeviceError, Diagnostic
from gpuprof.report.adapter import Adapter, Quirk

# Asking for every advertised feature fails, as some are experimental.
FEATURES = (
    "timestamp-query", "subgroup", "subgroup-barrier", "shader-f16", "immediates", "float32-filterable",
    "memory-decoration-coherent", "memory-decoration-volatile", "shader-f64", "shader-int64", "shader-i16",
    "shader-float32-atomic", "shader-int64-atomic-all-ops", "shader-int64-atomic-min-max",
    "texture-adapter-specific-format-features", "texture-atomic",
)  # fmt: skip
METAL_QUIRKS = (
    Quirk.SLEEPING_WAIT,
    Quirk.FEW_COMMAND_BUFFERS,
    Quirk.KILLS_LONG_SUBMITS,
    Quirk.SKIPS_LARGE_WORKGROUPS,
    Quirk.FAST_MATH,
    Quirk.UNORDERED_STAMPS,
)
# wgpu-py takes 6 from this, and means to multiply by ten. So this asks for model 6.5; f16 needs 6.2.
DXC_SHADER_MODEL = 6.0 + 5
_REMEDIES = {
    "linux": "Install your GPU's Vulkan driver, or a software one: `sudo apt install libvulkan1 mesa-vulkan-drivers` "
    "on Debian or Ubuntu, `sudo dnf install vulkan-loader mesa-vulkan-drivers` on Fedora.",
    "darwin": "It needs a Mac that supports Metal.",
    "win32": "Install your GPU's latest driver, with Vulkan or Direct3D 12.",
}

# What wgpu has to say is for the worker's log. Its `sys.stderr` reaches the user.
wgpu.logger.addHandler(logging.StreamHandler(sys.__stderr__))
wgpu.logger.propagate = False
read_types_quickly(ffi)


class Wgpu(Library):
    checks_each_module = True

    def adapters(self, only_best: bool) -> list[Found]:
        # Starting OpenGL takes a large part of a second.
        handles = self.enumerate(with_opengl=not only_best)
        found = ranked(Found(self, handle, self.describe(handle)) for handle in handles)
        if only_best and all(each.adapter.software for each in found):
            return self.adapters(only_best=False)
        if not found:
            remedy = _REMEDIES.get(sys.platform, _REMEDIES["linux"])
            offer = Diagnostic("to check without one, use --adapter simulator", None, "note")
            raise DeviceError(f"no WebGPU adapter was found. {remedy}", others=[offer])
        return found

    def enumerate(self, with_opengl: bool) -> list[Any]:
        """Changing back ends means replacing wgpu-py's one instance."""
        _helpers._the_instance = None
        extras.set_instance_extras(backends=["All" if with_opengl else "Primary"], **_direct3d_compiler())
        return list(wgpu.gpu.enumerate_adapters_sync())

    def describe(self, handle: Any) -> Adapter:
        # wgpu's `subgroup` is what the standard calls `subgroups`.
        adapter = describe(handle, ("subgroups" if f == "subgroup" else f for f in FEATURES if f in handle.features))
        return replace(adapter, quirks=METAL_QUIRKS if adapter.backend == "Metal" else ())

    def connect(self, found: Found, checks: Checks) -> Connection:
        features = [name for name in FEATURES if name in found.handle.features]
        features += found.adapter.format_features
        try:
            device = found.handle.request_device_sync(required_features=features)
        except (RuntimeError, wgpu.GPUError) as error:
            raise DeviceError(f"cannot open {found.adapter.description}: {error}") from None
        return WgpuConnection(device, polling=Quirk.SLEEPING_WAIT in found.adapter.quirks)


def _direct3d_compiler() -> dict[str, Any]:
    """The default, FXC, has neither subgroups nor f16. ONNX Runtime's plugin brings DXC on Windows."""
    plugin = find_spec("onnxruntime_ep_webgpu")
    for folder in (plugin and plugin.submodule_search_locations) or ():
        if (path := Path(folder, "dxcompiler.dll")).is_file():
            return {"dx12_compiler": "Dxc", "dxc_path": str(path), "dxc_max_shader_model": DXC_SHADER_MODEL}
    return {}


class WgpuConnection(Connection):
    api = wgpu
    ffi = ffi
    lib = lib
    submits_in_parallel = True
    PARKED_ENCODERS = 4

    def __init__(self, device: Any, polling: bool) -> None:
        super().__init__(device)
        self.submit = self.lib.wgpuQueueSubmitForIndex
        # Timestamps are raw ticks, and wgpu-py never applies this.
        self.timestamp_period_ns = float(self.lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
        self._handle = device._internal
        self._awaited = ffi.new("WGPUSubmissionIndex *")
        self._poller = Poller(self) if polling else None
        self._parked: list[Any] = []

    def create_module(self, code: str, checks: Checks) -> tuple[Any, Sequence[Remark]]:
        try:
            if checks is Checks.ALL:
                return self.device.create_shader_module(code=code), ()
            return self._create_trusted(
                code, lib.WGPUShaderRuntimeChecks_BoundsChecks if checks is Checks.BOUNDS else 0
            ), ()
        except wgpu.GPUError as error:
            raise Rejected(Remark(str(error), 0)) from None

    def _create_trusted(self, code: str, flags: int) -> Any:
        text = code.encode()
        characters = ffi.from_buffer(text)
        source = ffi.new("WGPUShaderSourceWGSL *")
        source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
        source.code.data = characters
        source.code.length = len(text)
        descriptor = ffi.new("WGPUShaderModuleDescriptor *", {"nextInChain": ffi.cast("WGPUChainedStruct *", source)})
        handle = _api.libf.wgpuDeviceCreateShaderModuleTrusted(self._handle, descriptor, flags)
        return _api.GPUShaderModule("", handle, self.device)

    @contextmanager
    def errors(self) -> Iterator[Callable[[], object]]:
        """Each thread has its own. Submitting what failed to record would abort the process."""
        _api.error_handler.capture("gpuprof")
        try:
            slot = _api.error_handler._get_proxy_stack()[-1]
            yield lambda: slot.message
        finally:
            error = _api.error_handler.release("gpuprof")
        if error:
            raise wgpu.GPUValidationError(error[1])

    def mark(self, submitted: Any) -> Any:
        return self._poller.mark() if self._poller else submitted

    def wait(self, mark: Any = None) -> None:
        if self._poller:
            self._poller.wait(mark or self._poller.mark())
        elif mark is None:
            self.lib.wgpuDevicePoll(self._handle, True, ffi.NULL)
        else:
            self._awaited[0] = mark
            self.lib.wgpuDevicePoll(self._handle, True, self._awaited)

    def deliver(self) -> None:
        self.wait()

    @contextmanager
    def many_passes(self) -> Iterator[None]:
        """Keeps the encoders that have recorded many passes away from other cases.

        wgpu reuses encoders, and resetting one costs time for each pass that it has ever held. On an H200, a submit of
        one dispatch went from 30 µs to 80 µs once `pass-each` had run. The free encoders are a stack, so taking the top
        few just after such a run sets them aside, and putting them back just before the next returns them to it.
        """
        while self._parked:
            lib.wgpuCommandEncoderRelease(self._parked.pop())
        try:
            yield
        finally:
            self._parked = [
                lib.wgpuDeviceCreateCommandEncoder(self._handle, ffi.NULL) for _ in range(self.PARKED_ENCODERS)
            ]
