"""Copies and clears as calls of WebGPU's C interface."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpuprof.devices.native.library import Connection
from gpuprof.plan.model import Clear, Copy


@dataclass(frozen=True)
class Transfer:
    """It is recorded between passes, as `function(encoder, *arguments)`."""

    function: Any
    arguments: tuple[Any, ...]

    @staticmethod
    def of(connection: Connection, command: Copy | Clear, items: Mapping[str, Any]) -> Transfer:
        lib = connection.lib
        target = items[command.target.resource]
        written = (target._internal, command.target.offset_bytes, command.target.size_bytes)
        if isinstance(command, Clear):
            return Transfer(lib.wgpuCommandEncoderClearBuffer, written)
        source = items[command.source.resource]
        if not isinstance(source, connection.api.GPUTexture):
            read = (source._internal, command.source.offset_bytes)
            return Transfer(lib.wgpuCommandEncoderCopyBufferToBuffer, (*read, *written))
        new = connection.ffi.new
        whole = [
            new("WGPUTexelCopyTextureInfo *", {"texture": texture._internal, "aspect": lib.WGPUTextureAspect_All})
            for texture in (source, target)
        ]
        return Transfer(lib.wgpuCommandEncoderCopyTextureToTexture, (*whole, new("WGPUExtent3D *", source.size)))
