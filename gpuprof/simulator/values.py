"""WGSL's values, for many lanes at once.

A scalar, a vector, a matrix or an array of them is a numpy array. Its first axis has a row for each active lane, or one
row that all share. A struct is a tuple of its members, and an array of structs is a tuple of arrays. Pointers, textures
and samplers are `Handle`s. A value is never changed once it is made.

Arrays are laid out in Fortran order where that is easy, so that numpy's inner loop runs along the lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.stops import NotSimulated
from gpuprof.wgsl.semantics.arithmetic import dtype_of
from gpuprof.wgsl.semantics.constants import Constant
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import (
    AnyType,
    Array,
    Collection,
    Matrix,
    Record,
    Scalar,
    Struct,
    SubgroupMatrix,
    Vector,
)

Value = Any


class Handle:
    def narrowed(self, rows: Data) -> Self:
        """For some of the lanes that it was made for."""
        return self


def mapped(function: Callable[..., Any], *values: Value) -> Value:
    """Applies it to the arrays at each place of values of one type."""
    if type(values[0]) is tuple:
        return tuple(mapped(function, *parts) for parts in zip(*values, strict=True))
    return function(*values)


def leaves(value: Value) -> Iterator[Data]:
    if type(value) is tuple:
        for part in value:
            yield from leaves(part)
    elif isinstance(value, np.ndarray):
        yield value


def narrowed(value: Value, rows: Data) -> Value:
    if type(value) is tuple:
        return tuple(narrowed(part, rows) for part in value)
    if isinstance(value, Handle):
        return value.narrowed(rows)
    return value if len(value) == 1 else value.T.take(rows, -1).T


def spread(array: Data, count: int) -> Data:
    """With a row for each lane."""
    return array if len(array) == count else np.broadcast_to(array, (count, *array.shape[1:]))


def widened(array: Data, rank: int) -> Data:
    """So that a scalar meets each component of a vector."""
    return array.reshape(array.shape + (1,) * (rank - array.ndim))


def in_any_part(mask: Data) -> Data:
    """For each row, whether any of its components is set."""
    return np.asarray(mask.any(axis=tuple(range(1, mask.ndim))))


def stacked(parts: Sequence[Value]) -> Value:
    """The vector, matrix or array that has these elements."""

    def stack(*arrays: Data) -> Data:
        whole = np.empty((max(map(len, arrays)), len(arrays), *arrays[0].shape[1:]), arrays[0].dtype, order="F")
        for position, array in enumerate(arrays):
            whole[:, position] = array
        return whole

    return mapped(stack, *parts)


def merged(lanes: Lanes, parts: Sequence[tuple[Lanes, Value]]) -> Value:
    """One value, from those of parts of the lanes. A later part wins, and lanes that are in none get zero."""

    def merge(*arrays: Data) -> Data:
        whole = np.zeros((lanes.count, *arrays[0].shape[1:]), arrays[0].dtype, order="F")
        for (part, _), array in zip(parts, arrays, strict=True):
            whole[slice(None) if part is lanes else part.positions_in(lanes)] = array
        return whole

    last, value = parts[-1]
    return value if last.count == lanes.count else mapped(merge, *(value for _, value in parts))


def differs(first: Value, second: Value) -> Data:
    """For each row, whether any bit does."""
    pairs = zip(leaves(first), leaves(second), strict=True)
    masks = [in_any_part(a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")) for a, b in pairs]
    return np.asarray(reduce(np.logical_or, masks, np.zeros(1, bool)))


def zero(type_: AnyType, subgroup_size: int, outer: tuple[int, ...] = ()) -> Value:
    """A subgroup matrix is dealt out among the lanes of its subgroup, as on a GPU."""
    match type_:
        case Scalar():
            return np.broadcast_to(np.zeros((), dtype_of(type_)), (1, *outer))
        case Vector(element, count) | Array(element, int(count)) | Collection("array", element, int(count)):
            return zero(element, subgroup_size, (*outer, count))
        case Struct():
            return tuple(zero(member.type, subgroup_size, outer) for member in type_.members)
        case Record():
            return tuple(zero(member, subgroup_size, outer) for member in type_.members.values())
        case SubgroupMatrix():
            return zero(type_.element, subgroup_size, (*outer, -(-type_.rows * type_.columns // subgroup_size)))
    raise NotSimulated(f"it has a value of the type `{type_}`")


def from_constant(constant: Constant, type_: AnyType) -> Value:
    if isinstance(type_, Struct):
        return tuple(from_constant(part, member.type) for part, member in zip(constant, type_.members, strict=True))
    if isinstance(type_, Array) and not isinstance(type_, Matrix):
        return stacked([from_constant(part, type_.element) for part in constant])
    return np.asarray(constant)[None]
