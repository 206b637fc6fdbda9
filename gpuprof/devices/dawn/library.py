"""Dawn's adapters and devices. tests/devices/test_dawn.py fails loudly when wgpudawn changes its private interface."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import wgpudawn
from wgpudawn.backends.dawn import _api, _helpers, extras
from wgpudawn.backends.dawn._ffi import ffi, lib

from gpuprof.devices import tint
from gpuprof.devices.interface import Checks, Rejected, Remark
from gpuprof.devices.native.library import Connection, Found, Library, describe, ranked
from gpuprof.errors import Cause, DeviceError
from gpuprof.report.adapter import Adapter, Implementation, MatrixShape, Quirk

# Experimental features; f16 on NVIDIA, which Dawn holds back on Vulkan; and a timer that is not made coarse.
ENABLED_TOGGLES = ("allow_unsafe_apis", "vulkan_enable_f16_on_nvidia")
DISABLED_TOGGLES = ("timestamp_quantization",)
METAL_QUIRKS = (Quirk.KILLS_LONG_SUBMITS, Quirk.FAST_MATH, Quirk.UNORDERED_STAMPS)
# The supervisor keeps the deadline.
_FOREVER_NS = 2**64 - 1
_NO_ADAPTER = {
    "linux": "It needs a recent Vulkan driver: a GPU's own, or lavapipe from Mesa 26 (Mesa 22's is too old)",
    "darwin": "It needs a Mac that supports Metal",
    "win32": "Install your GPU's latest driver, with Vulkan or Direct3D 12",
}

# What Dawn has to say is for the worker's log. Its `sys.stderr` reaches the user.
wgpudawn.logger.addHandler(logging.StreamHandler(sys.__stderr__))
wgpudawn.logger.propagate = False


class Dawn(Library):
    checks_each_module = False

    def __init__(self) -> None:
        extras.set_instance_extras(["Primary"], enable_toggles=ENABLED_TOGGLES, disable_toggles=DISABLED_TOGGLES)

    def adapters(self, only_best: bool) -> list[Found]:
        found = ranked(Found(self, handle, _describe(handle)) for handle in wgpudawn.gpu.enumerate_adapters_sync())
        if not found:
            raise DeviceError(f"Dawn found no adapter. {_NO_ADAPTER.get(sys.platform, _NO_ADAPTER['linux'])}.")
        return found

    def connect(self, found: Found, checks: Checks) -> Connection:
        handle = found.handle
        if checks is Checks.NONE:  # A handle opens one device, and the one with checks came first.
            handle = next(each.handle for each in self.adapters(False) if each.adapter == found.adapter)
        features = [name for name in tint.FEATURES if name in handle.features]
        features += found.adapter.format_features
        toggles = ["disable_robustness"] if checks is Checks.NONE else []
        try:
            return DawnConnection(
                extras.request_device_sync(handle, required_features=features, enable_toggles=toggles)
            )
        except (RuntimeError, wgpudawn.GPUError) as error:
            raise DeviceError(f"cannot open {found.adapter.description}: {error}") from None


def _describe(handle: Any) -> Adapter:
    features = [name for name in tint.FEATURES if name in handle.features]
    if handle.limits["max-immediate-size"]:
        features.append("immediates")
    adapter = describe(handle, features)
    return replace(
        adapter,
        implementation=Implementation.DAWN,
        subgroup_size=_largest_subgroup(handle),
        matrix=_matrix_shape(handle) if "shader-f16" in features else None,
        quirks=METAL_QUIRKS if adapter.backend == "Metal" else (),
    )


def _largest_subgroup(handle: Any) -> int:
    """wgpudawn's own figure is always 128."""
    info = ffi.new("WGPUAdapterInfo *")
    lib.wgpuAdapterGetInfo(handle._internal, info)
    size = int(info.subgroupMaxSize)
    lib.wgpuAdapterInfoFreeMembers(info[0])
    return size


def _matrix_shape(handle: Any) -> MatrixShape | None:
    shapes = [
        MatrixShape(config["m"], config["n"], config["k"])
        for config in extras.get_adapter_properties(handle).get("subgroup_matrix_configs", ())
        if (config["component_type"], config["result_component_type"]) == ("f16", "f32")
    ]
    return max(shapes, key=lambda shape: shape.m * shape.n * shape.k, default=None)


class DawnConnection(Connection):
    api = wgpudawn
    ffi = ffi
    lib = lib
    submits_in_parallel = False

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self.submit = lib.wgpuQueueSubmit
        self._instance = _helpers.get_wgpu_instance()
        self._queue = device.queue._internal
        self._on_done = ffi.callback("void(WGPUQueueWorkDoneStatus, WGPUStringView, void *, void *)", lambda *_: None)
        fields = {"mode": lib.WGPUCallbackMode_WaitAnyOnly, "callback": self._on_done}
        self._done_info = ffi.new("WGPUQueueWorkDoneCallbackInfo *", fields)
        self._awaited = ffi.new("WGPUFutureWaitInfo *")
        self._unawaited: list[int] = []

    def create_module(self, code: str, checks: Checks) -> tuple[Any, Sequence[Remark]]:
        self.device.push_error_scope("validation")
        module = self.device.create_shader_module(code=code)
        error = self.device.pop_error_scope_async().sync_wait()
        messages = [
            tint.Message(m.type, m.message, m.line_num, m.offset, m.length)
            for m in module.get_compilation_info_async().sync_wait().messages
        ]
        warnings = tint.warnings_among(messages, 0, code, "utf-8")
        if error:
            raise Rejected(Remark(str(error), 0))
        return module, warnings

    @contextmanager
    def errors(self) -> Iterator[Callable[[], object]]:
        yield _api.error_handler.pending.__len__
        lib.wgpuInstanceProcessEvents(self._instance)
        # A lost device does no work, and finishes it at once.
        lost = self.device._lost_promise
        if lost._state != "pending":
            about = " ".join(lost.sync_wait().message.split())
            raise DeviceError(f"the device was lost: {about}", cause=Cause.DEVICE_LOST)
        _api.error_handler.raise_pending()

    def mark(self, submitted: Any) -> Any:
        future = int(lib.wgpuQueueOnSubmittedWorkDone(self._queue, self._done_info[0]).id)
        self._unawaited.append(future)
        return future

    def wait(self, mark: Any = None) -> None:
        """Dawn keeps each future until it has been waited for."""
        last = self.mark(None) if mark is None else mark
        while self._unawaited and self._unawaited[0] <= last:
            self._awaited.future.id = self._unawaited.pop(0)
            if lib.wgpuInstanceWaitAny(self._instance, 1, self._awaited, _FOREVER_NS) != lib.WGPUWaitStatus_Success:
                raise DeviceError("Dawn could not wait for the GPU", cause=Cause.DEVICE_LOST)

    def deliver(self) -> None:
        self.wait()
        lib.wgpuInstanceProcessEvents(self._instance)
