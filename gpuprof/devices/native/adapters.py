"""Finding, describing and choosing adapters."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from gpuprof.devices.native import recording
from gpuprof.errors import DeviceError, Error
from gpuprof.report.records import Adapter, AdapterKind

# Asking for every advertised feature fails, as some are experimental.
FEATURES = (
    "timestamp-query", "subgroup", "subgroup-barrier", "shader-f16", "immediates", "float32-filterable",
    "memory-decoration-coherent", "memory-decoration-volatile", "shader-f64", "shader-int64", "shader-i16",
    "shader-float32-atomic", "shader-int64-atomic-all-ops", "shader-int64-atomic-min-max",
    "texture-adapter-specific-format-features", "texture-atomic",
)  # fmt: skip
_KINDS = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "CPU": "software"}
_KIND_ORDER = ("discrete", "integrated", "unknown", "software")
_REMEDIES = {
    "linux": "Install your GPU's Vulkan driver, or a software one: `sudo apt install libvulkan1 mesa-vulkan-drivers` "
    "on Debian or Ubuntu, `sudo dnf install vulkan-loader mesa-vulkan-drivers` on Fedora.",
    "darwin": "It needs a Mac that supports Metal.",
    "win32": "Install your GPU's latest driver, with Vulkan or Direct3D 12.",
}


def describe(adapter: Any) -> Adapter:
    info = adapter.info
    driver = " ".join(dict.fromkeys(filter(None, (info["vendor"], info["description"]))))
    return Adapter(
        name=info["device"],
        backend=info["backend_type"],
        driver=driver,
        kind=AdapterKind(_KINDS.get(info["adapter_type"], "unknown")),
        # wgpu's `subgroup` is what the standard calls `subgroups`.
        features=tuple(sorted("subgroups" if f == "subgroup" else f for f in FEATURES if f in adapter.features)),
        limits=dict(adapter.limits),
    )


def enumerate_adapters(only_best: bool = False) -> list[Any]:
    """Best first: a real GPU before a software one, and anything before OpenGL on the same kind."""

    def rank(adapter: Any) -> tuple[bool, bool, int]:
        found = describe(adapter)
        return found.software, found.backend.startswith("OpenGL"), _KIND_ORDER.index(found.kind)

    adapters = sorted(recording.enumerate_adapters(with_opengl=not only_best), key=rank)
    if only_best and all(describe(adapter).software for adapter in adapters):
        return enumerate_adapters()
    if not adapters:
        raise DeviceError(f"no WebGPU adapter was found. {_REMEDIES.get(sys.platform, _REMEDIES['linux'])}")
    return adapters


def choose(adapters: Sequence[Adapter], text: str) -> int:
    """By number in the list, or by words of the name, the back end, the driver or the kind."""
    if text.isdecimal() and int(text) < len(adapters):
        return int(text)
    for index, adapter in enumerate(adapters):
        about = f"{adapter.description} {adapter.driver} {adapter.kind}".lower()
        about += " lavapipe" * (adapter.name.startswith("llvmpipe") and adapter.backend == "Vulkan")
        if all(word in about for word in text.lower().split()) and (len(text) > 2 or not text.isdecimal()):
            return index
    raise Error(f'no adapter matches "{text}"; there are: {"; ".join(a.description for a in adapters)}')
