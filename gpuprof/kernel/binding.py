"""Matches a manifest's buffers and args with the variables that its WGSL declares."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuprof.errors import Diagnostic, Error, did_you_mean, nearest_name
from gpuprof.kernel.arguments import Argument
from gpuprof.kernel.configuration import Configuration, Scope
from gpuprof.kernel.copied_types import copied_dtype
from gpuprof.kernel.model import Buffer, Copy, Swap, Transfer, Variant
from gpuprof.kernel.textures import FORMATS, BoundTexture, bind_texture
from gpuprof.report.text import format_bytes
from gpuprof.wgsl.semantics.conversions import loaded, scalar_of
from gpuprof.wgsl.semantics.layout import Layout, field_paths, field_type, unwrapped
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Array, Sampler, Texture, Type, innermost, runtime_array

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
    # The buffer that it changes places with after every step, if any.
    partner: str = ""

    @property
    def texture_format(self) -> str:
        return self.texture.format if self.texture else ""


@dataclass(frozen=True)
class Bindings:
    buffers: dict[str, BoundBuffer]
    arguments: dict[str, Argument]


@dataclass(frozen=True)
class Uses:
    """What the stages that run do with each buffer, by its name."""

    # The variables that they use, and those of them that see the whole buffer.
    used: Mapping[str, Sequence[Variable]]
    whole: Mapping[str, Sequence[Variable]]
    # The rest of their sources' variables.
    unused: Mapping[str, Variable | None]
    transfers: Sequence[Transfer]
    # Those that hold workgroup counts.
    counts: Collection[str]

    @property
    def touched(self) -> list[str]:
        return [*self.used, *self.counts, *(part.buffer for transfer in self.transfers for part in transfer.parts)]

    def twins(self, name: str) -> Iterator[str]:
        """The buffers that it is copied to or from, whole."""
        for transfer in self.transfers:
            names = [part.buffer for part in transfer.parts if part.is_whole]
            if name in names:
                yield from (other for other in names if other != name)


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


def bind(configuration: Configuration, scope: Scope, uses: Uses) -> Bindings:
    variant = configuration.variant
    partners = {a: b for swap in variant.swaps for a, b in (swap.names, swap.names[::-1])}
    _check_names(variant, uses, partners)
    arguments = {
        name: Argument(name, variables[0], variant.args.get(name), scope)
        for name, variables in uses.used.items()
        if name not in variant.buffers and not isinstance(variables[0].type, Sampler)
    }
    if lacking := [field for argument in arguments.values() for field in argument.lacking]:
        raise Error.of(lacking)
    buffers = {}
    for name in variant.buffers:
        if bound := _bind_declared(variant, name, partners.get(name, ""), scope, uses):
            buffers[name] = bound
    for name, buffer in variant.buffers.items():
        needed = name in uses.touched or name in partners
        if name not in buffers and (needed or buffer.init is not None or buffer.output):
            is_counts = name in uses.counts or any(twin in uses.counts for twin in uses.twins(name))
            dtype = "<u4" if is_counts else copied_dtype(buffer, variant.buffers, uses.used, uses.transfers)
            buffers[name] = _bind_undeclared(buffer, scope, buffers.values(), dtype)
    buffers = {name: _with_role(buffer, partners.get(name, ""), uses) for name, buffer in buffers.items()}
    for swap in variant.swaps:
        _check_swap(swap, buffers, uses)
    check_memory(buffers)
    return Bindings(buffers, arguments)


def _check_names(variant: Variant, uses: Uses, swapped: Iterable[str]) -> None:
    """The manifest and the WGSL must name the same buffers and uniforms."""
    used = uses.used
    declared = [*uses.touched, *uses.unused, *swapped]
    files = ", ".join(dict.fromkeys(stage.source.name for stage in variant.stages)) or "the stages"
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
        text = '"{0}" is not in the manifest; add [buffers.{0}] with its shape'
        raise Error.of([Diagnostic(text.format(name), used[name][0].location) for name in lacking])


def _with_role(buffer: BoundBuffer, partner: str, uses: Uses) -> BoundBuffer:
    spec = buffer.spec
    targets = [transfer.target.buffer for transfer in uses.transfers]
    writable = bool(partner) or spec.name in targets or any(v.writable for v in uses.used.get(spec.name, ()))
    if buffer.texture and buffer.texture.is_drawn:
        is_copied = any(part.buffer == spec.name for transfer in uses.transfers for part in transfer.parts)
        if spec.init is None or spec.output or writable or is_copied:
            kind = "multisampled" if buffer.texture.samples > 1 else buffer.texture.format
            raise Error(f'texture "{spec.name}" is {kind}, so it can only be an input, and needs an `init`', spec.at)
    on_device = spec.output or bool(partner) or spec.name in uses.touched
    return replace(buffer, on_device=on_device, writable=writable, partner=partner)


def _check_swap(swap: Swap, buffers: Mapping[str, BoundBuffer], uses: Uses) -> None:
    names = " and ".join(f'"{name}"' for name in swap.names)
    if not any(name in uses.touched for name in swap.names):
        raise Error(f"{names} change places, but no stage uses either; give this variant swap = []", swap.at)
    first, second = (buffers[name] for name in swap.names)
    if (first.layout, first.texture) != (second.layout, second.texture):
        forms = [f"{list(b.layout.shape)} of {b.texture_format or b.layout.dtype}" for b in (first, second)]
        raise Error(f"{names} change places, so they need one shape and type, not {' and '.join(forms)}", swap.at)


def _bind_undeclared(buffer: Buffer, scope: Scope, bound: Iterable[BoundBuffer], usual_dtype: str) -> BoundBuffer:
    """A buffer that the WGSL lacks takes its layout from the manifest, or else from a buffer that copies it."""
    twin = next((other.layout for other in bound if other.spec.init == Copy(buffer.name)), None)
    dtype = twin.dtype if twin and not buffer.dtype else np.dtype(buffer.dtype or usual_dtype)
    shape = buffer_shape(buffer, scope) or (twin.shape if twin else None)
    if shape is None:
        raise Error(f'"{buffer.name}" needs a `shape`', buffer.at)
    return BoundBuffer(buffer, Layout.plain(shape, dtype))


def _bind_declared(variant: Variant, name: str, partner: str, scope: Scope, uses: Uses) -> BoundBuffer | None:
    """A buffer has the type of its variables and its partner's, or else of a buffer that it is copied to or from."""
    buffer = variant.buffers[name]
    names = [each for each in (name, partner) if each in uses.used]
    if not names and (unused := uses.unused.get(name)):
        return _bind_buffer(buffer, scope, [unused], [unused])
    if not names and not buffer.dtype:
        names = [twin for twin in uses.twins(name) if twin in uses.used][:1]
    if not names:
        return None
    formats = (variant.buffers[each].format for each in (name, partner, *names) if each in variant.buffers)
    buffer = replace(buffer, format=next(filter(None, formats), None))
    variables = [variable for each in names for variable in uses.used[each]]
    return _bind_buffer(buffer, scope, variables, [variable for each in names for variable in uses.whole[each]])


def _bind_buffer(buffer: Buffer, scope: Scope, variables: Sequence[Variable], whole: Sequence[Variable]) -> BoundBuffer:
    """Stages may see one buffer as several types. The first that sees all of it gives it its meaning."""
    shape = buffer_shape(buffer, scope)
    textures = [variable.type for variable in variables if isinstance(variable.type, Texture)]
    if textures:
        if len(textures) != len(variables):
            raise Error(f'"{buffer.name}" is bound both as a texture and as a buffer', buffer.at)
        return _bind_texture(buffer, shape, textures)
    types = [v.type for v in whole or variables if not isinstance(v.type, Texture | Sampler)]
    if not types or variables[0].space == "immediate":
        raise Error(f'"{buffer.name}" is not a buffer; list it under [{"args" if types else "samplers"}]', buffer.at)
    try:
        layout = Layout.of(
            types[0] if whole else _arena(types), shape, np.dtype(buffer.dtype) if buffer.dtype else None
        )
    except ValueError as error:
        raise Error(f'buffer "{buffer.name}": {error}', buffer.at) from None
    if buffer.output and len(whole) < len(variables):
        _refuse_mixed(buffer, layout, variables)
    for other in whole[1:]:
        if not isinstance(other.type, Texture | Sampler) and other.type.size > layout.size_bytes:
            raise Error(f'"{buffer.name}" has {layout.size_bytes} bytes, too few for `{other.type}`', other.location)
    return BoundBuffer(buffer, layout)


def _refuse_mixed(buffer: Buffer, layout: Layout, variables: Sequence[Variable]) -> None:
    """A small integer's bits are a tiny float, which any tolerance lets through."""
    types = [unwrapped(v.type) for v in variables if not isinstance(v.type, Texture | Sampler)]
    held = list(dict.fromkeys(str(loaded(scalar_of(type_) or innermost(type_))) for type_ in types))
    if len(held) > 1 and any(field_type(layout.dtype, path).kind == "f" for path in field_paths(layout.dtype)):
        raise Error(
            f'the ranges of the output "{buffer.name}" hold {" and ".join(held)}, and it would be compared as one of '
            f'them; copy each result to an output of its own, with {{ copy = {{ buffer = "{buffer.name}", offset = '
            'BYTES, size = BYTES }, to = "result" }, or give it dtype = "u32" to compare its bits',
            buffer.at,
        )


def _arena(types: Sequence[Type]) -> Type:
    """The type of a buffer that is seen only in ranges: any number of what the first array among them holds."""
    arrays = [type_ for type_ in map(unwrapped, types) if type(type_) is Array]
    tail = runtime_array(types[0])
    return Array(arrays[0].element if arrays else tail.element if tail else types[0], None)


def _bind_texture(buffer: Buffer, shape: tuple[int, ...] | None, types: Sequence[Texture]) -> BoundBuffer:
    try:
        texture = bind_texture(types, shape, buffer.format)
    except ValueError as error:
        raise Error(f'texture "{buffer.name}" {error}', buffer.at) from None
    layout = Layout.plain(texture.shape, np.dtype(FORMATS[texture.format].dtype))
    return BoundBuffer(replace(buffer, range=buffer.range or texture.value_range), layout, texture=texture)
