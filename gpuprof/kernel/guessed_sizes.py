"""A dispatch and lengths of buffers that suit what an entry point does with its ids."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from gpuprof.kernel.model import Unit
from gpuprof.wgsl.semantics.origins import Id, Length, Level, Loaded, Loop, Origins, Uniform
from gpuprof.wgsl.semantics.reflection import EntryPoint
from gpuprof.wgsl.semantics.types import Texture, Type, has_atomics
from gpuprof.wgsl.semantics.usage import Usage, among

# The side of a guessed square, and of a cube. Both hold at most SIDE * SIDE elements.
SIDE = 256
CUBE_SIDE = 32
# A constant that bounds an id is taken for the dispatch's length if it lies in the range for that many axes.
_FIXED_LENGTHS = {1: range(64, 2**22 + 1), 2: range(32, 1025), 3: range(8, 129)}
# The type, and the functions that give every workgroup the same.
_PLAIN_ATOMICS = ("atomic", "atomicLoad", "atomicStore")


@dataclass(frozen=True)
class Size:
    """A product of params."""

    names: tuple[str, ...] = ()
    factor: Fraction = Fraction(1)

    def __mul__(self, other: Size | int | Fraction) -> Size:
        if isinstance(other, Size):
            return Size((*self.names, *other.names), self.factor * other.factor)
        return Size(self.names, self.factor * other)

    def value(self, params: Mapping[str, int]) -> int:
        return math.ceil(self.factor * math.prod(params[name] for name in self.names))

    @property
    def written(self) -> str | int:
        """As a manifest has it."""
        if not self.names:
            return math.ceil(self.factor)
        text = " * ".join([*([str(self.factor.numerator)] if self.factor.numerator > 1 else []), *self.names])
        return text if self.factor.denominator == 1 else f"ceil_div({text}, {self.factor.denominator})"


ONE = Size()
N = Size(("n",))
ROW = Size(("side",))
EDGE = Size(("edge",))
SIZE_PARAMS = (N * ROW * EDGE).names


class Sizes:
    def __init__(self, entry: EntryPoint, usage: Usage, called: Collection[str] = ()) -> None:
        """`called` has the names that the entry point's functions use, among them the builtin functions'."""
        self.entry = entry
        self._updates_atomics = any(name.startswith("atomic") and name not in _PLAIN_ATOMICS for name in called)
        self.usage = usage
        self._ids = [id_ for id_ in usage.ids if id_.level is not Level.LOCAL and id_.axis not in usage.folded_axes]
        self._written = {v.type.dimension for v in entry.variables if isinstance(v.type, Texture) and v.writable}
        # The items along each axis.
        self.extents = self._extents()
        self.total = math.prod(self.extents, start=ONE)
        self.long_loops = [loop for loop in usage.loops if loop.bounds and not loop.is_shared]
        # Each item is a row, which a loop runs along.
        is_split = any(id_.is_split and id_.level is Level.GLOBAL for id_ in self._ids)
        self.has_rows = self.extents == [N] and not is_split and any(map(self._runs_along_rows, self._indices()))
        self._is_few = self.has_rows or (entry.invocations == 1 and not self._ids) or self._items_per_workgroup(0) == 1
        self.defaults = {"n": SIDE if self._is_few else SIDE * SIDE, "side": SIDE, "edge": CUBE_SIDE}
        fixed = self._fixed_length()
        self.is_fixed = fixed is not None
        if fixed:
            self.defaults[self.extents[0].names[0]] = fixed

    def _fixed_length(self) -> int | None:
        """Where the host bounds an id too, a constant only picks out some invocations."""
        if any(self.reach(bound.varying) for bound in self.usage.bounds):
            return None
        limits = [limit for id_, limit in self.usage.fixed_bounds if id_ in self._ids]
        return max((limit for limit in limits if limit in _FIXED_LENGTHS[len(self.extents)]), default=None)

    def _extents(self) -> list[Size]:
        _, y, z = self.entry.workgroup_size
        axes = {id_.axis for id_ in self._ids}
        if z > 1 or self._written & {"3d", "2d_array"}:
            return [EDGE] * 3
        # Where a workgroup is flat, z counts batches, and one is enough.
        return [ROW, ROW] if y > 1 or 1 in axes or self._written - {"1d"} else [ROW if self._written else N]

    def _indices(self) -> Iterator[Origins]:
        return (index for indices in self.usage.indices.values() for index in indices if not isinstance(index, int))

    def _runs_along_rows(self, index: Origins) -> bool:
        return not among(index, Loop).isdisjoint(self.long_loops)

    def _items_per_workgroup(self, axis: int) -> int:
        ids = [id_ for id_ in self._ids if id_.axis == axis]
        width = self.entry.workgroup_size[axis]
        if not ids or any(id_.level is Level.GLOBAL for id_ in ids):
            return width
        scale = math.ceil(max(id_.scale for id_ in ids))
        if self.extents == [N]:
            # A workgroup for each row, or for each tile of one long array.
            return 1 if any(id_.is_split or id_.is_spread for id_ in ids) or scale < width else scale
        return min(scale, SIDE)

    @property
    def _is_one_workgroup(self) -> bool:
        """Workgroups that no id or atomic tells apart would all write the same elements."""
        has_ids = any(id_.level is not Level.LOCAL for id_ in self.usage.ids)
        shared = [v.type for v in self.entry.variables if v.space == "storage" and isinstance(v.type, Type)]
        return not has_ids and not (self._updates_atomics and any(map(has_atomics, shared)))

    @property
    def dispatch(self) -> tuple[Unit, list[Size]]:
        if self._is_one_workgroup:
            return Unit.WORKGROUPS, [ONE]
        covered = [self._items_per_workgroup(axis) for axis in range(len(self.extents))]
        if covered == list(self.entry.workgroup_size[: len(covered)]):
            return Unit.INVOCATIONS, self.extents
        return Unit.WORKGROUPS, [extent * Fraction(1, each) for extent, each in zip(self.extents, covered, strict=True)]

    def invocations(self, params: Mapping[str, int]) -> int:
        unit, counts = self.dispatch
        each = self.entry.invocations if unit is Unit.WORKGROUPS else 1
        return each * math.prod(count.value(params) for count in counts)

    def reach(self, origins: Origins) -> Size | None:
        """How far a value that is made from ids goes. None if it has no id that spans the dispatch."""
        ids = [id_ for id_ in among(origins, Id) if id_ in self._ids and not id_.is_split]
        axes = sorted({id_.axis for id_ in ids})
        if not ids:
            return None
        size = math.prod((self._reach_along(axis, ids) for axis in axes), start=ONE)
        if len(axes) > 1 and any(id_.is_spread for id_ in ids):
            return self.total
        return size * ROW if len(size.names) == 1 and self._is_short(size) and any(i.is_spread for i in ids) else size

    def _is_short(self, size: Size) -> bool:
        return self._is_few or size.names != N.names

    def _reach_along(self, axis: int, ids: list[Id]) -> Size:
        if axis >= len(self.extents):
            return ONE
        per_item = Fraction(1, self._items_per_workgroup(axis))
        factor = max(id_.scale * (1 if id_.level is Level.GLOBAL else per_item) for id_ in ids if id_.axis == axis)
        return self.extents[axis] * (factor if len(self.extents) == 1 or factor < 1 else 1)

    def length(self, buffer: str) -> Size:
        """Of a runtime-sized array."""
        is_measured = any(Length(buffer) in bound.limit for bound in self.usage.bounds)
        indices = self.usage.indices.get(buffer)
        is_atomic = any(
            v.name == buffer and isinstance(v.type, Type) and has_atomics(v.type) for v in self.entry.variables
        )
        if is_measured and not (self.has_rows and any(self._is_of_matrix(index) for index in indices or ())):
            return self.total
        sizes = [
            Size((), Fraction(index + 1)) if isinstance(index, int) else self._spanned(index, is_atomic)
            for index in indices or ()
        ]
        return max(sizes, key=lambda size: size.value(self.defaults), default=self.total)

    def _is_of_matrix(self, index: Origins | int) -> bool:
        return not isinstance(index, int) and self._runs_along_rows(index) and self.reach(index) is not None

    def _spanned(self, index: Origins, is_atomic: bool) -> Size:
        whole = self.total * ROW if self.total == N and self._is_short(N) else self.total
        ids = among(index, Id)
        loops = among(index, Loop)
        if among(index, Loaded):
            return ROW if is_atomic else whole  # Such atomics are a histogram's bins.
        if any(id_.is_split for id_ in ids) or any(loop.is_shared for loop in loops):
            return whole
        reach = self.reach(index)
        if self._runs_along_rows(index):
            is_flat = reach is None and len(loops) == 1 and among(index, Uniform).isdisjoint(self.usage.factors)
            return ROW if is_flat and self.has_rows else whole
        if reach is None:
            return ROW if self.entry.invocations <= SIDE and all(id_.scale == 1 for id_ in ids) else whole
        # Beside a workgroup's own id, an invocation's takes it along a row.
        is_tiled = any(id_.level is Level.LOCAL for id_ in ids) or loops
        return max([reach, whole], key=lambda size: size.value(self.defaults)) if is_tiled else reach
