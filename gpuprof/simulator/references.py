"""References and pointers: a variable, and each lane's way to a part of it. They check bounds, and tell observers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import reduce
from typing import Self

import numpy as np

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.memory import Region, shape_of
from gpuprof.simulator.observer import Access, Stray
from gpuprof.simulator.run import Run
from gpuprof.simulator.values import Handle, Value, narrowed, spread
from gpuprof.simulator.variables import Slot, Subscript
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType, Array, Collection, Struct, Type, Vector
from gpuprof.wgsl.syntax import tree

Indexable = Vector | Array | Collection


class Reference(Handle, ABC):
    """A stray index is replaced. Through it, a write is dropped, and a read gives what the conditions say."""

    __slots__ = ()
    strays: tuple[Stray, ...]

    @abstractmethod
    def member(self, struct: AnyType, position: int) -> Self: ...

    @abstractmethod
    def part(self, type_: Indexable, index: Data, strays: tuple[Stray, ...]) -> Self:
        """The element at an index that is within bounds."""

    @abstractmethod
    def _read(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType) -> Value: ...

    @abstractmethod
    def _write(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType, value: Value) -> None: ...

    def length(self, type_: Indexable) -> int:
        return type_.count or 0

    def element(self, run: Run, node: tree.Node, base: tree.Node, type_: Indexable, index: Data) -> Self:
        count = type_.count or self.length(type_)
        unsigned = index if index.dtype.kind == "u" else index.view(f"u{index.itemsize}")
        if (unsigned.item() if len(index) == 1 else int(unsigned.max())) < count:
            return self.part(type_, index, self.strays)
        mask = unsigned >= count
        buffer = self.region.name if isinstance(self, Shared) and not type_.count else ""
        stray = Stray(node, base, mask, index, (count,), buffer)
        return self.part(type_, run.landed(node, mask, index, count), (*self.strays, stray))

    def load(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType) -> Value:
        value = self._read(run, lanes, node, type_)
        for stray in self.strays:
            for hook in run.hooks.stray:
                hook(stray, lanes, False)
            value = run.substituted(stray.node, stray.mask, value, usual=0)
        return value

    def store(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType, value: Value) -> None:
        if not self.strays:
            self._write(run, lanes, node, type_, value)
        elif kept := self.dropping_strays(run, lanes):
            rows = kept.positions_in(lanes)
            self.narrowed(rows)._write(run, kept, node, type_, narrowed(value, rows))

    def dropping_strays(self, run: Run, lanes: Lanes, writes: bool = True) -> Lanes | None:
        for stray in self.strays:
            for hook in run.hooks.stray:
                hook(stray, lanes, writes)
        return self.within_bounds(lanes)

    def within_bounds(self, lanes: Lanes) -> Lanes | None:
        return lanes.where(~reduce(np.logical_or, (stray.mask for stray in self.strays))) if self.strays else lanes

    def _narrowed_strays(self, rows: Data) -> tuple[Stray, ...]:
        strays = (s._replace(mask=narrowed(s.mask, rows), indices=narrowed(s.indices, rows)) for s in self.strays)
        return tuple(stray for stray in strays if stray.mask.any())


class Local(Reference):
    """Into what each invocation has for itself."""

    __slots__ = ("indices", "members", "slot", "strays")

    def __init__(
        self, slot: Slot, members: tuple[int, ...], indices: tuple[Subscript, ...], strays: tuple[Stray, ...]
    ) -> None:
        self.slot = slot
        self.members = members
        self.indices = indices
        self.strays = strays

    def member(self, struct: AnyType, position: int) -> Local:
        return Local(self.slot, (*self.members, position), self.indices, self.strays)

    def part(self, type_: Indexable, index: Data, strays: tuple[Stray, ...]) -> Local:
        return Local(self.slot, self.members, (*self.indices, index.item() if len(index) == 1 else index), strays)

    def narrowed(self, rows: Data) -> Local:
        indices = tuple(index if isinstance(index, int) else index[rows] for index in self.indices)
        return Local(self.slot, self.members, indices, self._narrowed_strays(rows))

    def _read(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType) -> Value:
        return self.slot.load(lanes, self.members, self.indices)

    def _write(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType, value: Value) -> None:
        self.slot.store(lanes, self.members, self.indices, value)


class Shared(Reference):
    """Into a buffer, or workgroup memory."""

    __slots__ = ("cells", "offsets", "region", "strays")

    def __init__(self, region: Region, offsets: Data, cells: Data, strays: tuple[Stray, ...]) -> None:
        self.region = region
        self.offsets = offsets
        self.cells = cells
        self.strays = strays

    @staticmethod
    def of(region: Region, lanes: Lanes) -> Shared:
        is_apart = region.stride and lanes.batch.groups.size > 1
        offsets = lanes.groups * region.stride if is_apart else _START
        return Shared(region, offsets, offsets, ())

    def member(self, struct: AnyType, position: int) -> Shared:
        assert isinstance(struct, Struct)
        offsets = self.offsets + struct.members[position].offset
        return Shared(self.region, offsets, offsets, self.strays)

    def part(self, type_: Indexable, index: Data, strays: tuple[Stray, ...]) -> Shared:
        assert not isinstance(type_, Collection)
        offsets = index.astype(np.intp)
        offsets *= type_.stride
        if self.offsets is not _START:
            offsets = offsets + self.offsets
        return Shared(self.region, offsets, self.offsets if isinstance(type_, Vector) else offsets, strays)

    def length(self, type_: Indexable) -> int:
        assert not isinstance(type_, Collection)
        return type_.count or (self.region.data.size - int(self.offsets[0])) // type_.stride

    def narrowed(self, rows: Data) -> Shared:
        offsets = narrowed(self.offsets, rows)
        cells = offsets if self.cells is self.offsets else narrowed(self.cells, rows)
        return Shared(self.region, offsets, cells, self._narrowed_strays(rows))

    def access(self, lanes: Lanes, node: tree.Node, type_: Type) -> Access:
        offsets = spread(self.offsets, lanes.count)
        cells = offsets if self.cells is self.offsets else spread(self.cells, lanes.count)
        return Access(node, self.region, lanes, offsets, shape_of(type_), cells)

    def _read(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType) -> Value:
        assert isinstance(type_, Type)
        if run.hooks.load and (kept := self.within_bounds(lanes)):
            part = self if kept is lanes else self.narrowed(kept.positions_in(lanes))
            access = part.access(kept, node, type_)
            for hook in run.hooks.load:
                hook(access)
        return self.region.load(self.offsets, shape_of(type_))

    def _write(self, run: Run, lanes: Lanes, node: tree.Node, type_: AnyType, value: Value) -> None:
        assert isinstance(type_, Type)
        for hook in run.hooks.store:
            hook(self.access(lanes, node, type_), value)
        run.changes += 1
        self.region.store(self.offsets, shape_of(type_), value)


_START = np.zeros(1, np.intp)
