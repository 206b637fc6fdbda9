"""Matches a manifest's buffers and args with the variables that its WGSL declares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuprof.errors import Error, did_you_mean, nearest_name
from gpuprof.kernel.arguments import Argument
from gpuprof.kernel.configuration import Configuration, Scope
from gpuprof.kernel.model import Buffer, Copy, Variant
from gpuprof.kernel.textures import FORMATS, BoundTexture, bind_texture
from gpuprof.report.text import format_bytes
from gpuprof.wgsl.semantics.layout import Layout
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture

MAX_BUFFER_BYTES = 16 * 2**30
MAX_AXES = 16


@dataclass(frozen=True)
class BoundBuffer:
    spec: Buffer
    layout: Layout
    # False for an input that only a copy or the reference reads.
    on_device: bool = True
    writable: bool = False
    texture: BoundTexture | None = None

    @property
    def texture_format(self) -> str:
        return self.texture.format if self.texture else ""


@dataclass(frozen=True)
class Bindings:
    buffers: dict[str, BoundBuffer]
    arguments: dict[str, Argument]


def buffer_shape(buffer: Buffer, scope: Scope) -> tuple[int, ...] | None:
    if buffer.shape is None:
        return None
    if len(buffer.shape) > MAX_AXES:
        raise Error(f'"{buffer.name}" has over {MAX_AXES} axes', buffer.at)
    return tuple(axis.count(scope, f'each axis of "{buffer.name}" (which cannot be empty)') for axis in buffer.shape)


def check_memory(buffers: Mapping[str, BoundBuffer]) -> None:
    if (total := sum(buffer.layout.size_bytes for buffer in buffers.values())) > MAX_BUFFER_BYTES:
        largest = max(buffers.values(), key=lambda buffer: buffer.layout.size_bytes).spec
        message = f"the buffers need {format_bytes(total)}, over gpuprof's limit of {format_bytes(MAX_BUFFER_BYTES)}"
        raise Error(f'{message}; the largest is "{largest.name}"', largest.at)


def bind(
    configuration: Configuration,
    scope: Scope,
    used: Mapping[str, Sequence[Variable]],
    unused: Mapping[str, Variable | None],
) -> Bindings:
    """`used` has the variables that the stages use, by the name of their buffer; `unused`, the rest."""
    variant = configuration.variant
    _check_names(variant, used, unused)
    arguments = {
        name: Argument(name, variables[0], variant.args.get(name), scope)
        for name, variables in used.items()
        if name not in variant.buffers and not isinstance(variables[0].type, Sampler)
    }
    buffers = {}
    for name, buffer in variant.buffers.items():
        variables = used.get(name) or [variable for variable in [unused.get(name)] if variable]
        if variables:
            buffers[name] = _bind_buffer(buffer, scope, variables, on_device=name in used or buffer.output)
    for name, buffer in variant.buffers.items():
        if name not in buffers and (buffer.init is not None or buffer.output):
            buffers[name] = _bind_undeclared(buffer, scope, buffers.values())
    check_memory(buffers)
    return Bindings(buffers, arguments)


def _check_names(
    variant: Variant, used: Mapping[str, Sequence[Variable]], unused: Mapping[str, Variable | None]
) -> None:
    """The manifest and the WGSL must name the same buffers and uniforms."""
    declared = [*used, *unused]
    files = ", ".join(dict.fromkeys(stage.source.name for stage in variant.stages))
    for name, arg in variant.args.items():
        if name in declared:
            continue
        # A shared one may be meant for another variant, unless it looks like a slip.
        if not arg.shared or nearest_name(name, set(used) - set(variant.args)):
            raise Error(f'no uniform "{name}" in {files}{did_you_mean(name, declared)}', arg.at)
    unlisted = [name for name in used if name not in variant.buffers and name not in variant.args]
    lacking = [name for name in unlisted if used[name][0].space == "storage" or isinstance(used[name][0].type, Texture)]
    copied = {buffer.init.buffer for buffer in variant.buffers.values() if isinstance(buffer.init, Copy)}
    for name, buffer in variant.buffers.items():
        if name not in declared and name not in copied and (buffer.output or lacking):
            raise Error(f'no buffer "{name}" in {files}{did_you_mean(name, lacking or declared)}', buffer.at)
    if lacking:
        name = lacking[0]
        raise Error(f'"{name}" is not in the manifest; add [buffers.{name}] with its shape', used[name][0].location)


def _bind_undeclared(buffer: Buffer, scope: Scope, bound: Iterable[BoundBuffer]) -> BoundBuffer:
    """A buffer that the WGSL lacks takes its layout from the manifest, or else from a buffer that copies it."""
    twin = next((other.layout for other in bound if other.spec.init == Copy(buffer.name)), None)
    dtype = twin.dtype if twin and not buffer.dtype else np.dtype(buffer.dtype or "<f4")
    shape = buffer_shape(buffer, scope) or (twin.shape if twin else None)
    if shape is None:
        raise Error(f'"{buffer.name}" needs a `shape`', buffer.at)
    return BoundBuffer(buffer, Layout.plain(shape, dtype), on_device=buffer.output)


def _bind_buffer(buffer: Buffer, scope: Scope, variables: Sequence[Variable], on_device: bool) -> BoundBuffer:
    """Stages may see one buffer as several types. The first gives it its meaning, and the largest its size."""
    shape = buffer_shape(buffer, scope)
    writable = any(variable.writable for variable in variables)
    textures = [variable.type for variable in variables if isinstance(variable.type, Texture)]
    if textures:
        if len(textures) != len(variables):
            raise Error(f'"{buffer.name}" is bound both as a texture and as a buffer', buffer.at)
        return _bind_texture(buffer, shape, textures, on_device, writable)
    type_ = variables[0].type
    if isinstance(type_, Texture | Sampler) or variables[0].space == "immediate":
        table = "samplers" if isinstance(type_, Sampler) else "args"
        raise Error(f'"{buffer.name}" is not a buffer; list it under [{table}]', buffer.at)
    try:
        layout = Layout.of(type_, shape, np.dtype(buffer.dtype) if buffer.dtype else None)
    except ValueError as error:
        raise Error(f'buffer "{buffer.name}": {error}', buffer.at) from None
    for other in variables[1:]:
        if not isinstance(other.type, Texture | Sampler) and other.type.size > layout.size_bytes:
            raise Error(f'"{buffer.name}" has {layout.size_bytes} bytes, too few for `{other.type}`', other.location)
    return BoundBuffer(buffer, layout, on_device, writable)


def _bind_texture(
    buffer: Buffer, shape: tuple[int, ...] | None, textures: Sequence[Texture], on_device: bool, writable: bool
) -> BoundBuffer:
    try:
        texture = bind_texture(textures, shape, buffer.format)
    except ValueError as error:
        raise Error(f'texture "{buffer.name}" {error}', buffer.at) from None
    if texture.is_drawn and (buffer.init is None or buffer.output or writable):
        kind = "multisampled" if texture.samples > 1 else texture.format
        raise Error(f'texture "{buffer.name}" is {kind}, so it can only be an input, and needs an `init`', buffer.at)
    layout = Layout.plain(texture.shape, np.dtype(FORMATS[texture.format].dtype))
    return BoundBuffer(replace(buffer, range=buffer.range or texture.value_range), layout, on_device, writable, texture)
