"""Ranges of buffers, worked out for one case and held to WebGPU's rules."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from gpuprof.errors import Diagnostic, Error, Unsupported
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.model import Part, Transfer
from gpuprof.plan.model import COUNTS_BYTES, Binding, BindingKind, Clear, Copy, Range
from gpuprof.plan.program import Program
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture, round_up, runtime_array

# What a device has unless it asks for less, which gpuprof does not in a browser.
DEFAULT_ALIGNMENT = 256
WORD_BYTES = 4


def bound_range(program: Program, part: Part, variable: Variable) -> Range:
    """Without a `size`, it is as long as a type of fixed size, and else the rest of the buffer."""
    type_ = variable.type
    if isinstance(type_, Texture | Sampler):
        raise Error(f'"{variable.name}" is a `{type_}`, and only a buffer has ranges', part.at)
    range_ = _resolve(program, part, None if runtime_array(type_) else round_up(type_.size, WORD_BYTES))
    if range_.size_bytes < type_.size:
        raise Error(f"this range has {range_.size_bytes:,} bytes, too few for `{type_}`", part.at)
    alignment = program.adapter.limits.get(f"min-{variable.space}-buffer-offset-alignment", DEFAULT_ALIGNMENT)
    if range_.offset_bytes % alignment:
        raise Unsupported(
            f'"{variable.name}" is bound at offset {range_.offset_bytes:,}, and {program.adapter.title} needs a '
            f"multiple of {alignment}",
            part.at,
        )
    return range_


def alignment_warning(range_: Range, part: Part, variable: Variable) -> Diagnostic | None:
    if not range_.offset_bytes % DEFAULT_ALIGNMENT:
        return None
    text = (
        f'"{variable.name}" is bound at offset {range_.offset_bytes:,}, and by default WebGPU needs a multiple of '
        f"{DEFAULT_ALIGNMENT}; a page must ask for a lower min{variable.space.title()}BufferOffsetAlignment, "
        "which not every GPU has"
    )
    return Diagnostic(text, part.at, "warning")


def counts_range(program: Program, part: Part) -> Range:
    """Where an `indirect` stage finds its three workgroup counts."""
    if program.bindings.buffers[part.buffer].texture:
        raise Error(f'"{part.buffer}" is a texture, and workgroup counts come from a buffer', part.at)
    return _resolve(program, part, COUNTS_BYTES)


def transfer_command(program: Program, transfer: Transfer) -> Copy | Clear:
    source, target = transfer.source, transfer.target
    if source is None:
        if program.bindings.buffers[target.buffer].texture:
            raise Error(f'WebGPU cannot clear the texture "{target.buffer}"; copy one of zeros to it', target.at)
        return Clear(f"clear {target.buffer}", _resolve(program, target, None))
    _check_textures(program, source, target)
    # One `size` serves both sides.
    size = source.size or target.size
    size_bytes = _bytes(program, size, "size") if size else None
    read, written = (_resolve(program, part, size_bytes) for part in (source, target))
    if read.size_bytes != written.size_bytes:
        raise Error(
            f'this copies {read.size_bytes:,} bytes of "{source.buffer}" to {written.size_bytes:,} of '
            f'"{target.buffer}"; make them equal, or give one `size`: {{ buffer = "{source.buffer}", size = BYTES }}',
            source.at,
        )
    return Copy(f"copy {source.buffer} to {target.buffer}", read, written)


def _check_textures(program: Program, source: Part, target: Part) -> None:
    first, second = (program.bindings.buffers[part.buffer].texture for part in (source, target))
    if not first and not second:
        return
    if not (first and second and first.is_like(second) and source.is_whole and target.is_whole):
        raise Error("a texture is copied whole, to or from a texture of the same shape and format", source.at)


def _resolve(program: Program, part: Part, usual_bytes: int | None) -> Range:
    whole = program.bindings.buffers[part.buffer].layout.size_bytes
    offset = _bytes(program, part.offset, "offset") if part.offset else 0
    if offset >= whole:
        raise Error(f'offset {offset:,} is past the end of "{part.buffer}", which has {whole:,} bytes', part.at)
    size = _bytes(program, part.size, "size") if part.size else usual_bytes or whole - offset
    if offset + size > whole:
        raise Error(
            f'{size:,} bytes from offset {offset:,} run past the end of "{part.buffer}", which has {whole:,}', part.at
        )
    return Range(part.buffer, offset, size)


def _bytes(program: Program, expression: Expression, key: str) -> int:
    value = (expression.count if key == "size" else expression.amount)(program.scope, f"`{key}`")
    if value % WORD_BYTES:
        raise Error(f"`{key}` counts bytes, and must be a multiple of {WORD_BYTES}, but it is {value:g}", expression.at)
    return int(value)


def refuse_aliases(entry: EntryPoint, bindings: Sequence[Binding], counts: Part | None) -> None:
    """In one dispatch, a buffer is either only read, or bound as writable everywhere, in ranges that lie apart."""
    variables = {(variable.group, variable.binding): variable for variable in entry.variables}
    for first, second in itertools.combinations(bindings, 2):
        if first.resource == second.resource and (first.writable or second.writable):
            _refuse_pair(first, second, variables)
    for binding in bindings:
        if counts and binding.writable and binding.resource == counts.buffer:
            variable = variables[binding.group, binding.binding]
            raise Error(
                "WebGPU lets no dispatch take its workgroup counts from a buffer that it can write, and "
                f'"{counts.buffer}" is bound to "{variable.name}"; copy the counts to a buffer of their own',
                counts.at,
                others=[Diagnostic(f'"{variable.name}" can write "{counts.buffer}"', variable.location)],
            )


def _refuse_pair(first: Binding, second: Binding, variables: Mapping[tuple[int, int], Variable]) -> None:
    is_buffer = first.kind is BindingKind.BUFFER
    if not is_buffer or _overlap(first, second):
        remedy = (
            "give each its own buffer or range, or if neither writes, declare both as `read`"
            if is_buffer
            else "give each its own texture"
        )
        why = f"and one of the two can write what the other sees; {remedy}"
    elif first.writable != second.writable:
        why = (
            "and WebGPU lets no dispatch use a buffer as both read-only and writable, even in ranges that lie apart; "
            "declare both as var<storage, read_write>, or give each its own buffer"
        )
    else:
        return
    one, other = (variables[binding.group, binding.binding] for binding in (first, second))
    raise Error(
        f'"{first.resource}" is bound twice in one stage, to "{one.name}" and "{other.name}", {why}',
        one.location,
        others=[Diagnostic(f'"{other.name}" is the other binding of "{first.resource}"', other.location)],
    )


def _overlap(first: Binding, second: Binding) -> bool:
    if not first.size_bytes or not second.size_bytes:
        return True
    start = max(first.offset_bytes, second.offset_bytes)
    return start < min(first.offset_bytes + first.size_bytes, second.offset_bytes + second.size_bytes)
