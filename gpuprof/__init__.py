"""A profiler for WebGPU compute kernels. Only the names in `__all__` are public."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuprof import watching
from gpuprof.version import __version__

if TYPE_CHECKING:
    from gpuprof import quantized
    from gpuprof.api import (
        DeviceError,
        Error,
        Kernel,
        Report,
        Result,
        capture,
        check,
        compare,
        debug,
        define,
        doctor,
        explain,
        load,
        model,
        run,
        tune,
    )

__all__ = [
    "DeviceError",
    "Error",
    "Kernel",
    "Report",
    "Result",
    "__version__",
    "capture",
    "check",
    "compare",
    "debug",
    "define",
    "doctor",
    "explain",
    "load",
    "model",
    "quantized",
    "run",
    "tune",
]

# So that a `with gpuprof.capture(...)` block knows the pipelines and buffers that were made before it.
watching.watch("gpuprof.capturing.program.notes")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `gpuprof --help` does not wait for numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'gpuprof' has no attribute {name!r}")
    if name == "quantized":
        return import_module("gpuprof.quantized")
    return getattr(import_module("gpuprof.api"), name)


def __dir__() -> list[str]:
    return __all__
