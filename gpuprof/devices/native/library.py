"""Where wgpu and Dawn differ. Everything else in this package serves both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from gpuprof.devices.interface import Checks, Remark
from gpuprof.errors import Cause, DeviceError
from gpuprof.plan.textures import BGRA_STORAGE, NORM_16
from gpuprof.report.adapter import Adapter, AdapterKind

_KINDS = {"DiscreteGPU": AdapterKind.DISCRETE, "IntegratedGPU": AdapterKind.INTEGRATED, "CPU": AdapterKind.SOFTWARE}
_KIND_ORDER = (AdapterKind.DISCRETE, AdapterKind.INTEGRATED, AdapterKind.UNKNOWN, AdapterKind.SOFTWARE)


@dataclass(frozen=True)
class Found:
    """An adapter, with its library's object for it."""

    library: Library
    handle: Any
    adapter: Adapter


class Library(ABC):
    # If not, a device has run-time checks for all its modules or for none.
    checks_each_module: bool

    @abstractmethod
    def adapters(self, only_best: bool) -> list[Found]:
        """Best first. Raises DeviceError if there is none. With `only_best`, some of the rest may be left out."""

    @abstractmethod
    def connect(self, found: Found, checks: Checks) -> Connection: ...


class Connection(ABC):
    """An open device: wgpu-py's object for it, and the C interface beneath, which is several times faster to call."""

    api: ModuleType
    ffi: Any
    lib: Any
    # A C function of the queue, a count and an array of command buffers.
    submit: Callable[[Any, int, Any], Any]
    # Another thread may finish and submit an encoder while this one records.
    submits_in_parallel: bool
    timestamp_period_ns = 1.0

    def __init__(self, device: Any) -> None:
        self.device = device
        self._map_results: list[int] = []
        self._on_mapped = self.ffi.callback(
            "void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)",
            lambda status, *_: self._map_results.append(status),
        )

    @abstractmethod
    def create_module(self, code: str, checks: Checks) -> tuple[Any, Sequence[Remark]]:
        """With the compiler's warnings, which are all said to be of module 0. Raises Rejected."""

    @abstractmethod
    def errors(self) -> AbstractContextManager[Callable[[], object]]:
        """Raises what C calls reported meanwhile. Yields a test of whether they have."""

    @abstractmethod
    def mark(self, submitted: Any) -> Any:
        """From what the latest `submit` returned, something to wait for."""

    @abstractmethod
    def wait(self, mark: Any = None) -> None:
        """Until that submit has finished, or else all of them."""

    @abstractmethod
    def deliver(self) -> None:
        """Wait for all the work, and run the callbacks that are then due."""

    def many_passes(self) -> AbstractContextManager[None]:
        """Goes round a run that records many passes in one encoder."""
        return nullcontext()

    def read_mapped(self, buffer: Any, size_bytes: int) -> np.ndarray[Any, Any]:
        """Map, copy and unmap on this thread. wgpu-py's way wakes a polling thread, which runs on into a sample."""
        ffi = self.ffi
        lib = self.lib
        handle = buffer._internal
        fields = {"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": self._on_mapped}
        info = ffi.new("WGPUBufferMapCallbackInfo *", fields)
        with self.errors():
            lib.wgpuBufferMapAsync(handle, self.api.MapMode.READ, 0, size_bytes, info[0])
            while not self._map_results:
                self.deliver()
        if self._map_results.pop() != lib.WGPUMapAsyncStatus_Success:
            raise DeviceError("a buffer could not be read back, so the device has been lost", cause=Cause.DEVICE_LOST)
        data = ffi.buffer(lib.wgpuBufferGetConstMappedRange(handle, 0, size_bytes), size_bytes)
        copy = np.frombuffer(data, np.uint8).copy()
        lib.wgpuBufferUnmap(handle)
        return copy


def describe(handle: Any, features: Iterable[str]) -> Adapter:
    """What both libraries say alike."""
    info = handle.info
    description = info["description"].removeprefix(f"{info['vendor']}: ")
    return Adapter(
        name=info["device"],
        backend=info["backend_type"],
        driver=" ".join(dict.fromkeys(filter(None, (info["vendor"], description)))),
        kind=_KINDS.get(info["adapter_type"], AdapterKind.UNKNOWN),
        features=tuple(sorted(features)),
        limits=dict(handle.limits),
        format_features=tuple(name for name in (BGRA_STORAGE, NORM_16) if name in handle.features),
    )


def ranked(found: Iterable[Found]) -> list[Found]:
    """A real GPU before a software one, and anything before OpenGL on the same kind."""

    def rank(each: Found) -> tuple[bool, bool, int]:
        adapter = each.adapter
        return adapter.software, adapter.backend.startswith("OpenGL"), _KIND_ORDER.index(adapter.kind)

    numbered: list[Found] = []
    for each in sorted(found, key=rank):
        card = sum(replace(other.adapter, card=0) == each.adapter for other in numbered)
        numbered.append(replace(each, adapter=replace(each.adapter, card=card)))
    return numbered
