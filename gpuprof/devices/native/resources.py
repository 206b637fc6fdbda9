"""Buffers and textures: making, sharing, filling and reading them."""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from gpuprof.devices.interface import Content
from gpuprof.devices.native import textures
from gpuprof.devices.native.library import Connection
from gpuprof.plan.model import Resource, ResourceKind

# Transfers go in pieces, so that a large buffer needs no large staging buffer.
TRANSFER_BYTES = 64 * 2**20
SMALLEST_RING_BUFFER = 16

_USAGE = "STORAGE | UNIFORM | COPY_SRC | COPY_DST"


class _Key(NamedTuple):
    resource: Resource
    is_original: bool
    content: Hashable


class Resources:
    """Cases share their resources. That saves memory, and no variant gains by where its buffers happen to lie."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.device = connection.device
        self._shared: weakref.WeakValueDictionary[_Key, Any] = weakref.WeakValueDictionary()

    def held_bytes(self) -> int:
        return sum(key.resource.size_bytes for key in self._shared)

    def buffer(self, size_bytes: int, data: Any = None, usage: str = _USAGE) -> Any:
        buffer = self.device.create_buffer(size=size_bytes, usage=usage)
        if data is not None:
            self.write(buffer, data)
        return buffer

    def shared(self, resource: Resource, content: Content | None, is_original: bool = False) -> Any:
        """One object for each resource, and one to restore it from. It is filled with `content` when first made."""
        key = _Key(resource, is_original, content and content.key)
        if (item := self._shared.get(key)) is None:
            item = self._create(resource)
            if content:
                self.fill(item, resource, content.make())
            self._shared[key] = item
        return item

    def _create(self, resource: Resource) -> Any:
        if resource.kind is ResourceKind.TEXTURE:
            return textures.create_texture(self.device, resource)
        return self.buffer(resource.size_bytes, usage=f"{_USAGE} | INDIRECT" if resource.indirect else _USAGE)

    def fill(self, item: Any, resource: Resource, data: Any) -> None:
        if resource.kind is ResourceKind.TEXTURE:
            textures.write_texture(self.device, item, resource, data)
        else:
            self.write(item, data)

    def write(self, item: Any, data: Any) -> None:
        raw = np.frombuffer(data, np.uint8)
        for start in range(0, raw.size, TRANSFER_BYTES):
            self.device.queue.write_buffer(item, start, raw[start : start + TRANSFER_BYTES])
            if raw.size > TRANSFER_BYTES:
                self.flush()

    def read(self, item: Any) -> Any:
        raw = np.empty(item.size, np.uint8)
        staging = self.device.create_buffer(size=min(item.size, TRANSFER_BYTES), usage="COPY_DST | MAP_READ")
        for start in range(0, item.size, TRANSFER_BYTES):
            size = min(item.size - start, TRANSFER_BYTES)
            encoder = self.device.create_command_encoder()
            encoder.copy_buffer_to_buffer(item, start, staging, 0, size)
            self.flush(encoder)
            raw[start : start + size] = self.connection.read_mapped(staging, size)
        staging.destroy()
        return raw

    def flush(self, encoder: Any = None) -> None:
        """Finish every write, so that none lands in a timed region."""
        self.device.queue.submit([(encoder or self.device.create_command_encoder()).finish()])
        self.connection.wait()


class Ring:
    """Rotating uniform buffers for one `[args]` value.

    A write to a buffer lands before the whole of the next submit, and after every earlier one. So a slot may be
    written again in a later submit, but never twice for the same one: there is a slot for each of its dispatches.
    """

    def __init__(self, resources: Resources, size_bytes: int) -> None:
        self._resources = resources
        self.size_bytes = max(SMALLEST_RING_BUFFER, 1 << (size_bytes - 1).bit_length())
        self.buffers: list[Any] = []

    def grow(self, slots: int) -> None:
        self.buffers += [self._resources.buffer(self.size_bytes) for _ in range(slots - len(self.buffers))]

    def release(self) -> None:
        for buffer in self.buffers:
            buffer.destroy()
        self.buffers = []
