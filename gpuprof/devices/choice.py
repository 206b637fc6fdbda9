"""From the text that a user gives to a device. Only `open_device` and `list_adapters` load a library."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpuprof.devices.dialect import Dialect
from gpuprof.devices.interface import Device
from gpuprof.devices.simulator import AsWritten, SimulatorDevice
from gpuprof.devices.tint import Tint
from gpuprof.devices.wgpu.dialect import Naga
from gpuprof.errors import Error
from gpuprof.plan import places
from gpuprof.report.adapter import Adapter, Implementation

if TYPE_CHECKING:
    from gpuprof.devices.native.library import Library

DEFAULT = ""
WGPU = Implementation.WGPU.value
DAWN = Implementation.DAWN.value
BROWSER = Implementation.BROWSER.value
PAIR = places.PAIR
SIMULATOR = Implementation.SIMULATOR.value


def dialect_of(adapter: Adapter) -> Dialect:
    if adapter.implementation is Implementation.SIMULATOR:
        return AsWritten()
    return Naga() if adapter.implementation is Implementation.WGPU else Tint()


def needs_scratch(choice: str) -> bool:
    """Whether its device wants a folder, which must be removed even if the worker is killed."""
    return choice == BROWSER


def list_adapters(implementation: Implementation) -> list[Adapter]:
    return [found.adapter for found in _library(implementation).adapters(only_best=False)]


def open_device(choice: str, scratch: Path | None = None) -> Device:
    if choice == SIMULATOR:
        return SimulatorDevice()
    if choice == BROWSER:
        from gpuprof.devices.browser.device import StartedBrowser

        assert scratch
        return StartedBrowser(scratch)
    from gpuprof.devices.native.device import NativeDevice

    words = choice.lower().replace(":", " ").split()
    library = _library(Implementation.DAWN if DAWN in words else Implementation.WGPU)
    found = library.adapters(only_best=words in ([], [WGPU]))
    if choice.isdecimal() and int(choice) >= len(found):
        with contextlib.suppress(Error):  # Then Dawn has no numbers.
            found += _library(Implementation.DAWN).adapters(only_best=False)
    chosen = found[choose([each.adapter for each in found], choice)]
    return NativeDevice(chosen)


def choose(adapters: Sequence[Adapter], text: str) -> int:
    """By number in the list, or by words of the name, the back end, the driver, the kind or the implementation."""
    if text.isdecimal() and int(text) < len(adapters):
        return int(text)
    for index, adapter in enumerate(adapters):
        about = f"{adapter.description} {adapter.driver} {adapter.kind} {adapter.implementation}".lower()
        if adapter.name.startswith("llvmpipe") and adapter.backend == "Vulkan":
            about += " lavapipe"
        if all(word in about for word in text.lower().split()) and (len(text) > 2 or not text.isdecimal()):
            return index
    listed = "; ".join(adapter.description for adapter in adapters)
    has_dawn = any(adapter.implementation is Implementation.DAWN for adapter in adapters)
    hint = "" if has_dawn else f". Dawn's are chosen with the word {DAWN}"
    raise Error(f'no adapter matches "{text}"; there are: {listed}{hint}')


def _library(implementation: Implementation) -> Library:
    if implementation is Implementation.DAWN:
        from gpuprof.devices.dawn import load_dawn

        return load_dawn()
    from gpuprof.devices.wgpu.library import Wgpu

    return Wgpu()
