"""What each invocation has for itself: lets, parameters, and variables of the function and private address spaces."""

from __future__ import annotations

import numpy as np

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.values import Value, mapped, narrowed, spread
from gpuprof.wgsl.semantics.layout import Data

# An index that all the lanes share, or one for each.
Subscript = int | Data


class Slot:
    """It has rows for the lanes that declared it, and is used by those or by some of them."""

    __slots__ = ("_owned", "_seen", "_seen_by", "lanes", "value")

    def __init__(self, lanes: Lanes, value: Value) -> None:
        self.lanes = lanes
        self.value = value
        # By id, the arrays that no value shares, which may so be changed in place.
        self._owned: dict[int, Data] = {}
        self._seen_by: Lanes | None = None
        self._seen: Value = None

    def read(self, lanes: Lanes) -> Value:
        if lanes.count == self.lanes.count and not self._owned:
            return self.value
        if self._seen_by is not lanes:
            self._seen = (
                self.load(lanes, (), ()) if self._owned else narrowed(self.value, lanes.positions_in(self.lanes))
            )
            self._seen_by = lanes
        return self._seen

    def write(self, lanes: Lanes, value: Value) -> None:
        if lanes.count == self.lanes.count and not self._owned:
            self.value = value
            self._seen_by = None
        else:
            self.store(lanes, (), (), value)

    def load(self, lanes: Lanes, members: tuple[int, ...], indices: tuple[Subscript, ...]) -> Value:
        part = self.value
        for member in members:
            part = part[member]
        varies = any(type(index) is not int for index in indices)

        def pick(array: Data) -> Value:
            if varies:
                return array[(0 if len(array) == 1 else self._rows(lanes), *indices)]
            view = array[(slice(None), *indices)]
            if lanes.count < self.lanes.count and len(view) > 1:
                return view.T.take(lanes.positions_in(self.lanes), -1).T
            return view.copy("F") if id(array) in self._owned else view

        return mapped(pick, part)

    def store(self, lanes: Lanes, members: tuple[int, ...], indices: tuple[Subscript, ...], value: Value) -> None:
        is_whole = lanes.count == self.lanes.count and all(type(index) is int for index in indices)

        def put(array: Data, new: Data) -> Data:
            if is_whole and not indices:
                self._owned.pop(id(array), None)
                return new
            array = self._own(array, max(len(array), len(new)) if is_whole else self.lanes.count)
            array[(slice(None) if is_whole else self._rows(lanes), *indices)] = new
            return array

        def within(part: Value, path: tuple[int, ...]) -> Value:
            if not path:
                return mapped(put, part, value)
            return (*part[: path[0]], within(part[path[0]], path[1:]), *part[path[0] + 1 :])

        self.value = within(self.value, members)
        self._seen_by = None

    def _rows(self, lanes: Lanes) -> Data:
        return lanes.rows if lanes.count == self.lanes.count else lanes.positions_in(self.lanes)

    def _own(self, array: Data, rows: int) -> Data:
        if id(array) not in self._owned or len(array) != rows:
            self._owned.pop(id(array), None)
            array = np.array(spread(array, rows), order="F")
            self._owned[id(array)] = array
        return array
