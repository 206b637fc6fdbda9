"""Between the dense numpy arrays that users see and the padded bytes that a shader sees."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Array, Scalar, Struct, Type, Vector, round_up, runtime_array

Data = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class _Leaf:
    """All the scalars at one path of field names, as a strided view of the bytes."""

    path: tuple[str, ...]
    dtype: str
    offset: int
    shape: Shape
    strides: Shape


@dataclass(frozen=True)
class Layout:
    """`shape` and `dtype` are those of the dense array."""

    shape: Shape
    dtype: np.dtype[Any]
    size_bytes: int
    # Empty where the dense array's own bytes are the buffer's.
    leaves: tuple[_Leaf, ...] = ()

    @staticmethod
    def plain(shape: Shape, dtype: np.dtype[Any], multiple: int = 4) -> Layout:
        return Layout(shape, dtype, round_up(math.prod(shape) * dtype.itemsize, math.lcm(multiple, 4)))

    @staticmethod
    def of(type_: Type, shape: Shape | None, dtype: np.dtype[Any] | None = None) -> Layout:
        """Raises ValueError if the shape does not suit the type."""
        type_ = unwrapped(type_)
        tail = runtime_array(type_)
        if shape is None and tail:
            raise ValueError(f"it needs a `shape`, as `{type_}` has no length of its own")
        if dtype is not None:
            layout = Layout.plain(shape or (type_.size // dtype.itemsize,), dtype, tail.stride if tail else 4)
            if layout.size_bytes < type_.size or (not tail and layout.size_bytes > round_up(type_.size, 4)):
                raise ValueError(f"it has {layout.size_bytes} bytes, but `{type_}` has {type_.size}")
            return layout
        if isinstance(type_, Struct):
            return _struct_layout(type_, shape)
        scalar, natural = _dense(type_, 1)
        each, wanted = math.prod(natural), math.prod(shape or natural)
        padded = each * scalar.itemsize != type_.size or scalar.names is not None
        if tail and padded and wanted % each:
            raise ValueError(f"its shape holds {wanted} values, which is no multiple of the {each} in `{tail.element}`")
        if not tail and wanted != each:
            raise ValueError(f"its shape holds {wanted} values, but `{type_}` holds {each}")
        count = -(-wanted // each)
        leaves = tuple(_leaves(type_, count, (), 0, (), ())) if padded else ()
        return Layout(natural if shape is None else shape, scalar, round_up(count * type_.size, 4), leaves)

    def views(self) -> tuple[_Leaf, ...]:
        """Where each field's scalars lie in the bytes, also where nothing is padded."""
        return self.leaves or (
            _Leaf((), "<" + self.dtype.str[1:], 0, (math.prod(self.shape),), (self.dtype.itemsize,)),
        )

    def pack(self, dense: Data) -> NDArray[np.uint8]:
        if not self.leaves:
            flat = np.ascontiguousarray(dense, self.dtype).reshape(-1).view(np.uint8)
            return flat if flat.size == self.size_bytes else np.pad(flat, (0, self.size_bytes - flat.size))
        raw = np.zeros(self.size_bytes, np.uint8)
        for leaf in self.leaves:
            _view(raw, leaf)[...] = field(dense, leaf.path).reshape(leaf.shape)
        return raw

    def unpack(self, raw: Any) -> Data:
        if not self.leaves:
            return np.frombuffer(raw, self.dtype, math.prod(self.shape)).reshape(self.shape)
        dense = np.empty(self.shape, self.dtype)
        for leaf in self.leaves:
            part = field(dense, leaf.path)
            part[...] = _view(raw, leaf).reshape(part.shape)
        return dense


def unwrapped(type_: Type) -> Type:
    """A struct that only wraps one array counts as that array."""
    if isinstance(type_, Struct) and len(type_.members) == 1:
        inner = type_.members[0].type
        if type(inner) is Array and (inner.size == type_.size or inner.count is None):
            return inner
    return type_


def field(dense: Data, path: tuple[str, ...]) -> Data:
    for name in path:
        dense = dense[name]
    return dense


def field_type(dtype: np.dtype[Any], path: tuple[str, ...]) -> np.dtype[Any]:
    return field(np.empty(0, dtype), path).dtype


def field_paths(dtype: np.dtype[Any]) -> list[tuple[str, ...]]:
    """The path to each field of plain numbers; an unstructured array has one, the empty path."""
    if dtype.base.names is None:
        return [()]
    return [(name, *rest) for name in dtype.base.names for rest in field_paths(dtype.base[name])]


def _struct_layout(struct: Struct, shape: Shape | None) -> Layout:
    """One record. If it ends in a runtime-sized array, `shape` is that array's."""
    tail = runtime_array(struct)
    if not tail:
        if shape and math.prod(shape) != 1:
            raise ValueError(f"`{struct}` is one record, so leave out `shape`")
        return Layout((), _dense(struct, 1)[0], round_up(struct.size, 4), tuple(_leaves(struct, 1, (), 0, (), ())))
    assert shape is not None
    each, wanted = math.prod(_dense(tail, 1)[1]), math.prod(shape)
    if wanted % each:
        raise ValueError(f"its shape holds {wanted} values, which is no multiple of the {each} in `{tail.element}`")
    count = wanted // each
    size = max(struct.size, round_up(struct.members[-1].offset + count * tail.stride, 4))
    return Layout((), _dense(struct, count)[0], size, tuple(_leaves(struct, count, (), 0, (), ())))


def _dense(type_: Type, runtime_count: int) -> tuple[np.dtype[Any], Shape]:
    if isinstance(type_, Scalar):
        return np.dtype(SCALAR_DTYPES[type_.name]), ()
    if isinstance(type_, Struct):
        return np.dtype([(member.name, *_dense(member.type, runtime_count)) for member in type_.members]), ()
    dtype, shape = _dense(type_.element, runtime_count)
    return dtype, (type_.count or runtime_count, *shape)


def _leaves(
    type_: Type, count: int, path: tuple[str, ...], offset: int, shape: Shape, strides: Shape
) -> Iterator[_Leaf]:
    if isinstance(type_, Scalar):
        yield _Leaf(path, SCALAR_DTYPES[type_.name], offset, shape, strides)
    elif isinstance(type_, Vector | Array):
        yield from _leaves(type_.element, count, path, offset, (*shape, type_.count or count), (*strides, type_.stride))
    else:
        for member in type_.members:
            yield from _leaves(member.type, count, (*path, member.name), offset + member.offset, shape, strides)


def _view(raw: Any, leaf: _Leaf) -> Data:
    return np.ndarray(leaf.shape, leaf.dtype, raw, leaf.offset, leaf.strides)
