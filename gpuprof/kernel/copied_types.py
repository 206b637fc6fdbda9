"""The type of a buffer that no WGSL variable sees, from the buffers that it exchanges bytes with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gpuprof.kernel.model import Buffer, Fill, Literal, Transfer
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Array, Scalar, Struct, Vector

USUAL = "<f4"


def copied_dtype(
    buffer: Buffer, buffers: Mapping[str, Buffer], used: Mapping[str, Sequence[Variable]], transfers: Sequence[Transfer]
) -> str:
    """The one kind of number that they all hold, if the buffer's own data allows it; or else f32."""
    copies = [[part.buffer for part in transfer.parts] for transfer in transfers]
    held: set[str] = set()
    linked = [buffer.name]
    for name in linked:
        stated = buffers[name].dtype
        # An integer `dtype` may be there only to compare a buffer's bits, so its variables say more.
        if stated and (name not in used or np.dtype(stated).kind == "f"):
            held.add(stated)
        elif name in used:
            held.update(dtype for variable in used[name] for dtype in _dtypes(variable.type))
        else:
            linked += {other for names in copies if name in names for other in names}.difference(linked)
    if len(held) != 1:
        return USUAL
    (dtype,) = held
    if np.dtype(dtype).kind != "f" and _may_hold_fractions(buffer):
        return USUAL
    # One that only passes bytes on has a shape that counts words, and must keep its size.
    return dtype if buffer.output or np.dtype(dtype).itemsize == np.dtype(USUAL).itemsize else USUAL


def _dtypes(type_: object) -> Iterator[str]:
    if isinstance(type_, Scalar):
        yield SCALAR_DTYPES[type_.name]
    elif isinstance(type_, Array | Vector):
        yield from _dtypes(type_.element)
    elif isinstance(type_, Struct):
        for member in type_.members:
            yield from _dtypes(member.type)


def _may_hold_fractions(buffer: Buffer) -> bool:
    """As when the shader keeps floats' bits in a u32 buffer."""
    literals = [each.value for each in (buffer.init, buffer.expected) if isinstance(each, Literal)]
    is_plain = isinstance(buffer.init, Literal) or buffer.init in (None, Fill.ZEROS, Fill.ONES, Fill.ARANGE)
    return not is_plain or _has_float(literals)


def _has_float(value: object) -> bool:
    return any(map(_has_float, value)) if isinstance(value, list | tuple) else isinstance(value, float)
