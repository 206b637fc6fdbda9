"""Dawn's views, which give a type to a part of a `buffer`."""

from __future__ import annotations

import numpy as np

from gpuprof.simulator.builtins.site import Builder, Site, pointee
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.observer import Stray
from gpuprof.simulator.references import Indexable, Shared
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, narrowed
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType, Array, Pointer, Struct, Type, runtime_array
from gpuprof.wgsl.syntax import tree


class View(Shared):
    """A runtime-sized array in it reaches to the view's end, and not to the buffer's."""

    __slots__ = ("ends",)

    def __init__(self, whole: Shared, ends: Data) -> None:
        super().__init__(whole.region, whole.offsets, whole.cells, whole.strays)
        self.ends = ends

    def member(self, struct: AnyType, position: int) -> View:
        return View(super().member(struct, position), self.ends)

    def narrowed(self, rows: Data) -> View:
        return View(super().narrowed(rows), narrowed(self.ends, rows))

    def _lengths(self, type_: Array) -> Data:
        return np.asarray((self.ends - self.offsets) // type_.stride)

    def length(self, type_: Indexable) -> int:
        if not isinstance(type_, Array) or type_.count:
            return super().length(type_)
        lengths = self._lengths(type_)
        if (lengths != lengths[0]).any():
            raise NotSimulated("it takes the length of a view that differs between invocations")
        return int(lengths[0])

    def element(self, run: Run, node: tree.Node, base: tree.Node, type_: Indexable, index: Data) -> Shared:  # type: ignore[override]
        if not isinstance(type_, Array) or type_.count:
            return super().element(run, node, base, type_, index)
        index, lengths = np.broadcast_arrays(index, self._lengths(type_))
        mask = (index < 0) | (index >= lengths)
        if not mask.any():
            return self.part(type_, index, self.strays)
        stray = Stray(node, base, mask, index, (int(lengths[mask.argmax()]),))
        return self.part(type_, np.where(mask, 0, index), (*self.strays, stray))


def _size_bytes(site: Site, buffer: Shared) -> int:
    """A function's parameter may leave out the size that the variable has."""
    assert isinstance(site.types[0], Pointer)
    sized = (type_ for type_ in (site.types[0].store, buffer.region.type) if isinstance(type_, Array) and type_.count)
    return next((type_.size for type_ in sized), buffer.region.data.size)


def _least_bytes(type_: Type) -> int:
    """A runtime-sized array has at least one element."""
    tail = runtime_array(type_)
    return type_.members[-1].offset + tail.stride if tail and isinstance(type_, Struct) else type_.size


def _view(site: Site) -> Evaluate:
    """One that does not fit strays as a whole. Its index is then its last byte."""
    assert isinstance(site.node, tree.Call)
    assert isinstance(site.result, Pointer)
    base = pointee(site.node.arguments[0])
    type_ = site.result.store
    if not isinstance(type_, Type):
        raise NotSimulated(f"it views a buffer as a `{type_}`")
    least = _least_bytes(type_)

    def evaluate(run: Run, lanes: Lanes) -> Value:
        buffer, offset, *size = site.values(run, lanes)
        room = _size_bytes(site, buffer)
        if least > room:
            raise NotSimulated(f"it views {room} bytes as a `{type_}`", run.launch.locate(site.node))
        # WGSL rounds a misaligned offset down.
        starts = offset.astype(np.uint32).astype(np.intp) // type_.align * type_.align
        ends = np.maximum(starts + size[0].astype(np.uint32) if size else room, starts + least)
        mask = ends > room
        strays = (Stray(site.node, base, mask, ends - 1, (room,)),) if mask.any() else ()
        offsets = buffer.offsets + np.where(mask, 0, starts)
        return View(Shared(buffer.region, offsets, offsets, strays), buffer.offsets + np.where(mask, room, ends))

    return evaluate


def _length(site: Site) -> Evaluate:
    (buffer,) = site.arguments
    return lambda run, lanes: np.array([_size_bytes(site, buffer(run, lanes))], np.uint32)


BUILDERS: dict[str, Builder] = {"bufferView": _view, "bufferArrayView": _view, "bufferLength": _length}
