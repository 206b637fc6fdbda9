"""The bytes that invocations share: a plan's resources, and the part of one that a variable sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpuprof.plan.model import Clear, Copy, Range
from gpuprof.simulator.values import Handle, Value, leaves
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Array, Scalar, Struct, Type, Vector, round_up
from gpuprof.wgsl.syntax import tree

Content = Callable[[], Data]


class Memory:
    """Each resource's bytes. They are made when first wanted, and copied when first written."""

    def __init__(self, contents: Mapping[str, Content]) -> None:
        self._contents: dict[str, Content] = {name: cache(make) for name, make in contents.items()}
        self._own: dict[str, Data] = {}

    def read(self, name: str) -> Data:
        return self._own[name] if name in self._own else self._contents[name]()

    def writable(self, name: str) -> Data:
        if name not in self._own:
            self._own[name] = self.read(name).copy()
        return self._own[name]

    def blank(self, name: str, size_bytes: int) -> None:
        """Zeros, of which the system makes only the pages that are used."""
        self._own[name] = np.zeros(size_bytes, np.uint8)

    def fork(self) -> Memory:
        """Neither sees what the other writes from now on."""
        self._contents |= {name: _holding(data) for name, data in self._own.items()}
        self._own = {}
        twin = Memory({})
        twin._contents = dict(self._contents)
        return twin

    def swap(self, first: str, second: str) -> None:
        others = {first: second, second: first}
        self._contents = {others.get(name, name): make for name, make in self._contents.items()}
        self._own = {others.get(name, name): data for name, data in self._own.items()}

    def transfer(self, command: Copy | Clear) -> None:
        data = self.read(command.source.resource)[span(command.source)] if isinstance(command, Copy) else 0
        self.writable(command.target.resource)[span(command.target)] = data


def _holding(data: Data) -> Content:
    return lambda: data


def span(range_: Range) -> slice:
    return slice(range_.offset_bytes, range_.offset_bytes + range_.size_bytes)


class _Leaf(NamedTuple):
    scalar: Scalar
    # From bytes to scalars.
    shift: int
    # Each scalar's distance from the start of the value, with its axes reversed and one more for the lanes.
    steps: Data | None


class Shape:
    """Where the parts of a type lie in memory."""

    def __init__(self, type_: Type) -> None:
        self.type = type_
        self._cells: list[Data] = []
        self.scalars: list[tuple[Data, int]] = []
        self.leaves = self._lay_out(type_, np.zeros((), np.intp), None)
        # The offset of each vector, and of each scalar that is in none. Invocations cannot share one of these.
        self.cells = np.concatenate(self._cells)

    def _lay_out(self, type_: Type, offsets: Data, cells: Data | None) -> Any:
        if isinstance(type_, Struct):
            return [self._lay_out(member.type, offsets + member.offset, None) for member in type_.members]
        if not isinstance(type_, Scalar):
            inner = offsets[..., None] + np.arange(type_.count or 0) * type_.stride
            return self._lay_out(type_.element, inner, offsets if isinstance(type_, Vector) else None)
        self._cells.append(np.ravel(offsets if cells is None else cells))
        self.scalars.append((np.ravel(offsets), type_.size))
        shift = type_.size.bit_length() - 1
        return _Leaf(type_, shift, (offsets.T >> shift)[..., None] if offsets.ndim or offsets else None)


shape_of = lru_cache(1024)(Shape)


class Region(Handle):
    """What one module-scope variable sees. Of workgroup memory, each workgroup of the batch has `stride` bytes."""

    def __init__(self, variable: tree.Variable, type_: Type, data: Data, bound: Range | None, writable: bool) -> None:
        self.variable = variable
        self.name = variable.name
        self.space = variable.space
        self.type = type_
        self.data = data
        # The part of a resource that it is; None for workgroup memory and args.
        self.bound = bound
        # Whether the dispatch has code that writes it.
        self.writable = writable
        self.stride = round_up(type_.size, 16) if self.space == "workgroup" else 0
        self._views: dict[str, Data] = {}

    def view(self, scalar: Scalar) -> Data:
        if scalar.name not in self._views:
            whole = self.data[: self.data.size // scalar.size * scalar.size]
            self._views[scalar.name] = whole.view(SCALAR_DTYPES[scalar.name])
        return self._views[scalar.name]

    def load(self, offsets: Data, shape: Shape) -> Value:
        return self._gather(offsets, shape.leaves)

    def _gather(self, offsets: Data, leaf: Any) -> Value:
        if type(leaf) is list:
            return tuple(self._gather(offsets, part) for part in leaf)
        values = self.view(leaf.scalar).take(_indices(offsets, leaf)).T
        return values != 0 if leaf.scalar.name == "bool" else values

    def store(self, offsets: Data, shape: Shape, value: Value) -> None:
        self._scatter(offsets, shape.leaves, value)

    def _scatter(self, offsets: Data, leaf: Any, value: Value) -> None:
        if type(leaf) is list:
            for part, member in zip(leaf, value, strict=True):
                self._scatter(offsets, part, member)
        else:
            array = next(leaves(value))
            self.view(leaf.scalar)[_indices(offsets, leaf)] = (array[-1:] if len(offsets) == 1 else array).T

    def element(self, offset: int) -> tuple[str, tuple[int, ...]]:
        """The vector or the scalar at an offset, as WGSL spells it, and its indices."""
        text = self.name
        indices = []
        type_ = self.type
        offset = offset % self.stride if self.stride else offset
        while isinstance(type_, Struct | Array):
            if isinstance(type_, Struct):
                member = type_.member_at(offset)
                text += f".{member.name}"
                offset -= member.offset
                type_ = member.type
            else:
                index, offset = divmod(offset, type_.stride)
                text += f"[{index}]"
                indices.append(index)
                type_ = type_.element
        return text, tuple(indices)


def _indices(offsets: Data, leaf: _Leaf) -> Data:
    first = offsets >> leaf.shift
    return first if leaf.steps is None else leaf.steps + first
