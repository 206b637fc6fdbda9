"""Captured bytes, as the types that the WGSL gives them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuprof.capturing.events import Obstacle, Texels
from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.kernel.textures import FORMATS
from gpuprof.wgsl.semantics.layout import Layout, unwrapped
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Array, Sampler, Scalar, Struct, Texture, Type, runtime_array
from gpuprof.worker.checking.poison import differences

# A uniform with more is a table of data, which nobody would read or edit.
MOST_NAMED_VALUES = 256
MANY_WORDS = 16


def bound_shape(variable: Variable, size_bytes: int, texels: Texels | None) -> tuple[int, ...] | None:
    """A manifest's `shape` for a binding. None for a type of fixed size."""
    type_ = variable.type
    if isinstance(type_, Texture | Sampler):
        if not texels or texels.format not in FORMATS:
            raise CannotSave.of(Obstacle.FORMAT)
        dimension = type_.dimension if isinstance(type_, Texture) else ""
        axes = (texels.layers, texels.height, texels.width)[-{"1d": 1, "2d": 2}.get(dimension, 3) :]
        return (*axes, FORMATS[texels.format].channels)
    if size_bytes < type_.size:
        raise CannotSave.of(Obstacle.NOT_RUN)
    if not (tail := runtime_array(type_)):
        return None
    start = type_.members[-1].offset if isinstance(type_, Struct) else 0
    return Layout.of(Array(tail.element, (size_bytes - start) // tail.stride), None).shape


def bound_layout(variable: Variable, size_bytes: int, texels: Texels | None) -> Layout:
    """Of as much of a binding as its type can see."""
    shape = bound_shape(variable, size_bytes, texels)
    if isinstance(variable.type, Texture | Sampler):
        assert shape and texels
        return Layout.plain(shape, np.dtype(FORMATS[texels.format].dtype))
    return Layout.of(variable.type, shape)


def texel_rows(data: bytes, texels: Texels) -> bytes:
    """Without the padding that WebGPU gives each row."""
    format_ = FORMATS[texels.format]
    used = texels.width * format_.channels * np.dtype(format_.dtype).itemsize
    if not 0 < used <= texels.row_bytes or len(data) != texels.row_bytes * texels.height * texels.layers:
        raise CannotSave.of(Obstacle.NOT_READ)
    return np.frombuffer(data, np.uint8).reshape(-1, texels.row_bytes)[:, :used].tobytes()


def unchanged_count(layout: Layout, before: bytes, after: bytes) -> int:
    total = sum(math.prod(view.shape) for view in layout.views())
    return total - differences(layout.unpack(before), layout.unpack(after))


def is_monotonous(before: bytes, after: bytes) -> bool:
    """Whether all the words that it changed, and they were many, became one value."""
    old, new = (np.frombuffer(data, "<u4", len(data) // 4) for data in (before, after))
    written = new[old != new]
    return written.size >= MANY_WORDS and bool((written == written[0]).all())


def named_values(variable: Variable, data: bytes) -> Any:
    """What `[args]` would say to give these bytes. None if they are better left as a file."""
    type_ = variable.type
    if isinstance(type_, Texture | Sampler) or variable.writable or runtime_array(type_):
        return None
    if variable.space == "immediate":
        return _values(type_, data.ljust(type_.size, b"\0"), 0)
    if variable.space == "storage" and not isinstance(unwrapped(type_), Struct):
        return None
    layout = Layout.of(type_, None)
    if sum(math.prod(view.shape) for view in layout.views()) > MOST_NAMED_VALUES:
        return None
    # TOML has one NaN, and these may be integers that the kernel casts back.
    arrays = (np.ndarray(view.shape, view.dtype, data, view.offset, view.strides) for view in layout.views())
    return None if any(np.isnan(array).any() for array in arrays) else _values(type_, data, 0)


def _values(type_: Type, data: bytes, offset: int) -> Any:
    if isinstance(type_, Struct):
        return {member.name: _values(member.type, data, offset + member.offset) for member in type_.members}
    if not isinstance(type_, Scalar):
        return [_values(type_.element, data, offset + index * type_.stride) for index in range(type_.count or 0)]
    value = np.frombuffer(data, SCALAR_DTYPES[type_.name], 1, offset)[0]
    if value.dtype.kind != "f":
        return int(value)
    # 0.1, and not 0.10000000149011612.
    short = float(str(value))
    with np.errstate(over="ignore"):
        is_same = value.dtype.type(short) == value and abs(short) <= float(np.finfo(value.dtype).max)
    return short if is_same else float(value)
