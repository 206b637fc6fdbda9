"""Loads and stores of subgroup matrices. In memory one is a tile: lines, which are rows or columns, a stride apart.

Offsets and strides count the array's own elements, whose bytes are read as the matrix's components.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuprof.simulator.builtins.matrices import matrix_type
from gpuprof.simulator.builtins.site import Builder, Site, pointee
from gpuprof.simulator.fragments import assembled, dealt, leaders
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.memory import shape_of
from gpuprof.simulator.observer import Access, Stray
from gpuprof.simulator.references import Shared
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, in_any_part, spread, widened, zero
from gpuprof.wgsl.semantics.arithmetic import dtype_of
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import Array, Pointer, Scalar, Struct, SubgroupMatrix, Type, Vector
from gpuprof.wgsl.syntax import tree


class _Place(NamedTuple):
    """Where a call says that its tile is. The arrays are values, with a row for each lane."""

    pointer: Shared
    element: Type
    # Of the array: its offset in bytes, and its number of elements.
    start: Data
    length: int
    # In elements.
    first: Data
    stride: Data
    is_row_major: bool


class _Tile:
    """The elements of an array that each subgroup's matrix covers."""

    def __init__(self, site: Site, run: Run, lanes: Lanes, type_: SubgroupMatrix, place: _Place) -> None:
        self.site = site
        self.run = run
        self.lanes = lanes
        self.place = place
        self.leaders = leaders(run, lanes, site.node)
        self.region = place.pointer.region
        self.shape = shape_of(place.element)
        self.dtype = dtype_of(type_.element)
        lines, across = (type_.rows, type_.columns) if place.is_row_major else (type_.columns, type_.rows)
        self.line_bytes = across * type_.element.size
        line_starts = self._each(place.first) + self._each(place.stride) * np.arange(lines)[:, None]
        # These have the axes subgroup, line, and element of the line.
        self.indices = line_starts + np.arange(-(-self.line_bytes // place.element.size))
        self.outside = (self.indices < 0) | (self.indices >= place.length)
        self.offsets = self._each(place.start) + np.where(self.outside, 0, self.indices) * place.element.size
        self.missed = self.outside
        for stray in place.pointer.strays:
            self.missed = self.missed | (self._each(stray.mask) != 0)

    def _each(self, value: Data) -> Data:
        """A value that all of a subgroup share, once for each."""
        return widened(spread(value, self.lanes.count)[:: self.site.subgroup_size].astype(np.intp), 3)

    def load(self) -> Data:
        if self.run.hooks.load and (access := self._access()):
            for hook in self.run.hooks.load:
                hook(access)
        lines = self._bytes()[..., : self.line_bytes].view(self.dtype)
        if self.missed.any():
            self._report_strays(writes=False)
            lines = self._substituted(lines)
        return lines if self.place.is_row_major else lines.swapaxes(1, 2)

    def store(self, matrices: Data) -> None:
        lines = np.ascontiguousarray(matrices if self.place.is_row_major else matrices.swapaxes(1, 2)).view(np.uint8)
        if self.line_bytes % self.place.element.size:
            # A line ends within an element, the rest of which stays as it is.
            lines = np.concatenate([lines, self._bytes()[..., self.line_bytes :]], axis=2)
        blank = zero(self.place.element, 1)
        elements = lines.view(blank.dtype).reshape(-1, *blank.shape[1:])
        if self.missed.any():
            self._report_strays(writes=True)
            elements = elements[~self.missed.ravel()]
        if access := self._access():
            for hook in self.run.hooks.store:
                hook(access, elements)
            self.run.changes += 1
            self.region.store(access.offsets, self.shape, elements)

    def _bytes(self) -> Data:
        elements = np.ascontiguousarray(self.region.load(self.offsets.ravel(), self.shape))
        return elements.view(np.uint8).reshape(*self.offsets.shape[:2], -1)

    def _access(self) -> Access | None:
        """Which lane moves which element is the GPU's secret, and a subgroup cannot race with itself in these calls.

        So all are put down to the subgroup's first lane. The access's lanes repeat, in ascending order.
        """
        ids = np.repeat(self.leaders.ids, self.offsets[0].size)
        offsets = self.offsets.ravel()
        if self.missed.any():
            kept = ~self.missed.ravel()
            ids = ids[kept]
            offsets = offsets[kept]
        if not ids.size:
            return None
        return Access(self.site.node, self.region, Lanes(self.lanes.batch, ids), offsets, self.shape, offsets)

    def _report_strays(self, writes: bool) -> None:
        """For each subgroup, it names the first element that is out of bounds."""
        self.place.pointer.dropping_strays(self.run, self.lanes, writes)
        outside = self.outside.reshape(self.leaders.count, -1)
        if not outside.any():
            return
        indices = self.indices.reshape(outside.shape)[self.leaders.rows, outside.argmax(axis=1)]
        stray = Stray(self.site.node, _array_named(self.site), in_any_part(outside), indices, (self.place.length,))
        for hook in self.run.hooks.stray:
            hook(stray, self.leaders, writes)

    def _substituted(self, lines: Value) -> Value:
        elements = np.arange(0, self.line_bytes, self.dtype.itemsize) // self.place.element.size
        lines = self.run.substituted(self.site.node, self.outside[..., elements], lines, usual=0)
        for stray in self.place.pointer.strays:
            lines = self.run.substituted(stray.node, self._each(stray.mask) != 0, lines, usual=0)
        return lines


def _pointer_position(site: Site) -> int:
    return 1 if site.name.startswith("coopStore") else 0


def _array_named(site: Site) -> tree.Node:
    """The `a` of `&a`, or of `&a[i]` where the pointer is to an element."""
    assert isinstance(site.node, tree.Call)
    node = pointee(site.node.arguments[_pointer_position(site)])
    return node.base if isinstance(node, tree.Index) and site.name.startswith("coop") else node


def _element_type(site: Site) -> Type:
    pointer = site.types[_pointer_position(site)]
    if not isinstance(pointer, Pointer) or pointer.space not in ("storage", "workgroup"):
        raise NotSimulated(f"it gives `{site.name}` a `{pointer}`")
    element = pointer.store
    if not site.name.startswith("coop"):
        element = element.element if isinstance(element, Array) else pointer
    if not isinstance(element, Scalar | Vector) or element.size != element.align:
        raise NotSimulated(f"it gives `{site.name}` a `{pointer}`")
    return element


def _in_dawn(site: Site, type_: SubgroupMatrix, element: Type, values: Sequence[Value]) -> _Place:
    """`values` are the pointer, the offset, perhaps `col_major`, and the stride."""
    pointer, first, *col_major, stride = values
    assert isinstance(site.node, tree.Call)
    assert isinstance(site.types[0], Pointer)
    is_row_major = "row_major" in map(tree.word, site.node.callee.template)
    if col_major:
        is_row_major = not col_major[0][0]
        # This form counts components, of which a word holds four if they are i8 or u8.
        packed = max(1, element.size // type_.element.size)
        first = first // packed
        stride = stride // packed
    return _Place(pointer, element, pointer.offsets, pointer.length(site.types[0].store), first, stride, is_row_major)


def _in_wgpu(site: Site, type_: SubgroupMatrix, element: Type, values: Sequence[Value]) -> _Place:
    """`values` are a pointer to the first element, and perhaps the stride."""
    pointer, *stride = values
    is_row_major = site.name.endswith("T")
    dense = np.array([type_.columns if is_row_major else type_.rows])
    first, length = _in_its_array(pointer, element)
    start = pointer.offsets - first * element.size
    return _Place(pointer, element, start, length, first, stride[0] if stride else dense, is_row_major)


def _in_its_array(pointer: Shared, element: Type) -> tuple[Data, int]:
    """The index of the element that is pointed to, and the length of its array."""
    region = pointer.region
    type_ = region.type
    within = pointer.offsets % region.stride if region.stride else pointer.offsets
    while isinstance(type_, Struct | Array):
        if isinstance(type_, Struct):
            member = type_.member_at(within[0])
            within = within - member.offset
            type_ = member.type
        elif type_.element == element:
            start = pointer.offsets - within
            return within // type_.stride, Shared(region, start, start, ()).length(type_)
        else:
            within = within % type_.stride
            type_ = type_.element
    raise NotSimulated("a cooperative matrix's pointer is not to an element of an array")


def _load(site: Site) -> Evaluate:
    type_ = matrix_type(site.result)
    element = _element_type(site)
    locate = _in_wgpu if site.name.startswith("coop") else _in_dawn

    def evaluate(run: Run, lanes: Lanes) -> Value:
        place = locate(site, type_, element, site.values(run, lanes))
        return dealt(_Tile(site, run, lanes, type_, place).load(), lanes)

    return evaluate


def _store(site: Site) -> Evaluate:
    locate, position = (_in_wgpu, 0) if site.name.startswith("coop") else (_in_dawn, 2)
    type_ = matrix_type(site.types[position])
    element = _element_type(site)

    def evaluate(run: Run, lanes: Lanes) -> None:
        values = site.values(run, lanes)
        matrix = values.pop(position)
        tile = _Tile(site, run, lanes, type_, locate(site, type_, element, values))
        tile.store(assembled(matrix, type_, lanes))

    return evaluate


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("subgroupMatrixLoad", "coopLoad", "coopLoadT"), _load),
    **dict.fromkeys(("subgroupMatrixStore", "coopStore", "coopStoreT"), _store),
}
