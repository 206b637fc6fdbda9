"""Data races, as WGSL's memory model defines them.

Each cell of writable memory has a token for its last write, and two for its reads. A token is a time and an invocation.
Two accesses are ordered if they are one invocation's, or if their workgroup passed a barrier between them.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuprof.report.faults import Invocation
from gpuprof.simulator.lanes import Batch, Lanes, Launch
from gpuprof.simulator.memory import Region
from gpuprof.simulator.observer import Access, Observer
from gpuprof.simulator.observers.conflicts import Conflict, Side
from gpuprof.simulator.values import Value, differs, narrowed, spread
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import I32, U32, Array, Struct, Type
from gpuprof.wgsl.syntax import tree

_TIME_SHIFT = 34
_INVOCATION = 2**_TIME_SHIFT - 1
# Reads are noted only if a write follows before a barrier does, or once this many lanes of them have piled up.
MOST_PENDING = 2**21
_NO_ROWS = np.zeros(0, np.intp)
_SPACES = {"workgroupBarrier": "workgroup", "storageBarrier": "storage", "textureBarrier": "texture"}


def _cell_bytes(type_: Type) -> int:
    """No two of its vectors and lone scalars start within this."""
    if isinstance(type_, Struct):
        return min(_cell_bytes(member.type) for member in type_.members)
    return _cell_bytes(type_.element) if isinstance(type_, Array) else type_.align


@dataclass
class _Stamped:
    """An access, with a row for each cell that each lane touches."""

    access: Access
    time: int
    # How many invocations of the dispatch came before its batch.
    first: int
    shift: int

    @cached_property
    def cells(self) -> Data:
        starts = self.access.shape.cells
        offsets = (self.access.cells[:, None] + starts).ravel() if starts.size > 1 else self.access.cells
        return np.asarray(offsets >> self.shift)

    @cached_property
    def invocations(self) -> Data:
        return np.repeat(self.access.lanes.ids + self.first, self.access.shape.cells.size)

    @cached_property
    def tokens(self) -> Data:
        return np.asarray(self.invocations | self.time << _TIME_SHIFT)

    def lane_rows(self, rows: Data) -> Data:
        return rows // self.access.shape.cells.size

    def keys(self) -> Data:
        return np.asarray(self.invocations * 2**28 + self.cells)


class _Shadow:
    """Its arrays take memory only where they are touched."""

    def __init__(self, region: Region, is_coherent: bool) -> None:
        self.region = region
        self.is_coherent = is_coherent
        self.shift = _cell_bytes(region.type).bit_length() - 1
        self.size = (region.data.size >> self.shift) + 1
        self.writes = np.zeros(self.size, np.int64)
        self.written_at = self.read_at = 0
        self.pending: list[_Stamped] = []
        self.pending_lanes = 0
        # How many of those are in `read_times`.
        self.timed = 0
        # The latest write in which several invocations stored one value.
        self.chorus: _Stamped | None = None

    def forget_pending(self) -> None:
        self.pending = []
        self.pending_lanes = self.timed = 0

    def last_read(self, cells: Data) -> int:
        """Far quicker to keep than who read them."""
        for read in self.pending[self.timed :]:
            self.read_times[read.cells] = read.time
        self.timed = len(self.pending)
        return int(self.read_times[cells].max())

    @cached_property
    def read_times(self) -> Data:
        return np.zeros(self.size, np.int32)

    @cached_property
    def readers(self) -> tuple[Data, Data]:
        """The lowest and the highest invocation among those whose reads may yet race."""
        return np.zeros(self.size, np.int64), np.zeros(self.size, np.int64)


class Races(Observer):
    def __init__(self) -> None:
        self.conflicts: dict[object, Conflict] = {}

    def launch(self, launch: Launch) -> None:
        self._launch = launch
        self._shadows: dict[Region, _Shadow] = {}
        # The place in the dispatch of each workgroup that has run. The rest of this class counts them as this does.
        self._groups = array("q")
        self._first_group = 0
        # The code of each time. No token has the time 0.
        self._nodes: list[tree.Node] = [launch.module.items[0]]
        most = min(launch.total, 2**26)
        # For each workgroup, the time of its last barrier.
        self._fences = {space: np.zeros(most, np.int64) for space in _SPACES.values()}
        self._subgroup_fences: Data | None = None
        # Where memory is coherent: when it last read an atomic, what it has published, and what it can see.
        self._polled, self._released, self._acquired = np.zeros((3, most), np.int64)

    def batch(self, batch: Batch, regions: Sequence[Region]) -> None:
        self._first_group = len(self._groups)
        self._groups.extend(batch.groups.tolist())
        # No access of workgroup memory before this can race with a later one.
        self._settled = 0
        self._shadows = {
            region: self._shadows.get(region) or _Shadow(region, self._is_coherent(region))
            for region in regions
            if region.writable
        }

    def _is_coherent(self, region: Region) -> bool:
        return region.space == "storage" and (self._launch.coresident or bool(region.variable.attribute("coherent")))

    def _tick(self, node: tree.Node) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _stamped(self, access: Access, shadow: _Shadow) -> _Stamped:
        return _Stamped(access, self._tick(access.node), self._first_group * self._launch.size, shadow.shift)

    def _is_live(self, shadow: _Shadow, time: int) -> bool:
        return time > (self._settled if shadow.region.stride else 0)

    def barrier(self, node: tree.Node, function: str, lanes: Lanes) -> None:
        now = self._tick(node)
        if function not in _SPACES:
            each = self._launch.subgroups_each
            if self._subgroup_fences is None:
                self._subgroup_fences = np.zeros(self._polled.size * each, np.int64)
            self._subgroup_fences[self._first_group * each + lanes.subgroups] = now
            return
        is_whole = lanes.count == lanes.batch.count
        groups = slice(self._first_group, len(self._groups)) if is_whole else self._first_group + lanes.groups
        self._fences[_SPACES[function]][groups] = now
        if function == "storageBarrier":
            self._acquired[groups] = self._polled[groups]
        elif function == "workgroupBarrier" and is_whole:
            self._settled = now
            for shadow in self._shadows.values():
                if shadow.region.stride:
                    shadow.forget_pending()

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        if access.region.space == "storage" and any(shadow.is_coherent for shadow in self._shadows.values()):
            groups = self._first_group + access.lanes.groups
            if is_used:
                self._polled[groups] = self._tick(access.node)
            if function != "atomicLoad":
                self._released[groups] = self._fences["storage"][groups]

    def load(self, access: Access) -> None:
        if not (shadow := self._shadows.get(access.region)):
            return
        read = self._stamped(access, shadow)
        if self._is_live(shadow, shadow.written_at):
            earlier = shadow.writes[read.cells]
            rows = self._unordered(shadow, earlier, read)
            if rows.size:
                chorus = shadow.chorus
                sang = np.isin(read.keys()[rows], chorus.keys()) if chorus else np.zeros(rows.size, bool)
                harmless = sang & (earlier[rows] >> _TIME_SHIFT == (chorus.time if chorus else 0))
                self._found(shadow, read, rows[~harmless], earlier, writes=(True, False))
        shadow.read_at = read.time
        shadow.pending.append(read)
        shadow.pending_lanes += access.lanes.count + 100
        if shadow.pending_lanes > MOST_PENDING:
            self._note_reads(shadow)

    def _note_reads(self, shadow: _Shadow) -> None:
        for read in shadow.pending:
            for readers, is_beyond, way in zip(shadow.readers, (np.less, np.greater), (-1, 1), strict=True):
                earlier = readers[read.cells]
                rows = self._unordered(shadow, earlier, read)
                tokens = read.tokens
                if rows.size:
                    kept = rows[~is_beyond(read.invocations[rows], earlier[rows] & _INVOCATION)]
                    tokens = tokens.copy()
                    tokens[kept] = earlier[kept]
                readers[read.cells[::way]] = tokens[::way]
            shadow.read_times[read.cells] = read.time
        shadow.forget_pending()

    def store(self, access: Access, value: Value) -> None:
        if not (shadow := self._shadows.get(access.region)):
            return
        write = self._stamped(access, shadow)
        repeats = _NO_ROWS
        if self._is_live(shadow, shadow.written_at):
            earlier = shadow.writes[write.cells]
            rows = self._unordered(shadow, earlier, write)
            if rows.size:
                lanes = write.lane_rows(rows)
                changes = differs(access.region.load(access.offsets[lanes], access.shape), narrowed(value, lanes))
                repeats = self._found_writes(shadow, write, rows, earlier, changes)
        if self._is_live(shadow, shadow.read_at) and self._is_live(shadow, shadow.last_read(write.cells)):
            self._note_reads(shadow)
            self._against_reads(shadow, write, repeats)
        shadow.writes[write.cells[::-1]] = write.tokens[::-1]
        shadow.written_at = write.time
        self._against_itself(shadow, write, value)

    def _against_reads(self, shadow: _Shadow, write: _Stamped, repeats: Data) -> None:
        """A write that only repeats another's value cannot change what is read."""
        for readers in shadow.readers:
            earlier = readers[write.cells]
            rows = self._unordered(shadow, earlier, write)
            if rows.size:
                rows = np.setdiff1d(rows, repeats, assume_unique=True)
                self._found(shadow, write, rows, earlier, writes=(False, True))
                repeats = np.union1d(repeats, rows)

    def _against_itself(self, shadow: _Shadow, write: _Stamped, value: Value) -> None:
        """Lanes that write one cell in the same statement."""
        firsts = shadow.writes[write.cells]
        rows = np.flatnonzero(firsts != write.tokens)
        if rows.size:
            access = write.access
            lanes = write.lane_rows(rows)
            others = np.searchsorted(access.lanes.ids, (firsts[rows] & _INVOCATION) - write.first)
            changes = differs(narrowed(value, lanes), narrowed(value, others))
            self._found_writes(shadow, write, rows, firsts, changes | (access.offsets[lanes] != access.offsets[others]))

    def _found_writes(self, shadow: _Shadow, write: _Stamped, rows: Data, earlier: Data, changes: Data) -> Data:
        """Returns the rows that wrote the value that the other did."""
        changes = spread(changes, rows.size)
        self._found(shadow, write, rows[changes], earlier, writes=(True, True))
        self._found(shadow, write, rows[~changes], earlier, writes=(True, True), same_value=True)
        if not changes.any():
            shadow.chorus = write
        return np.asarray(rows[~changes])

    def _unordered(self, shadow: _Shadow, earlier: Data, access: _Stamped) -> Data:
        """The rows whose earlier token is another invocation's, with no barrier since."""
        if not self._is_live(shadow, int(earlier.max()) >> _TIME_SHIFT):
            return _NO_ROWS
        rows = np.flatnonzero(((earlier & _INVOCATION) != access.invocations) & (earlier != 0))
        if not rows.size:
            return rows
        size = self._launch.size
        times = earlier[rows] >> _TIME_SHIFT
        theirs = earlier[rows] & _INVOCATION
        ours = access.invocations[rows]
        their_group = theirs // size
        our_group = ours // size
        ordered = (their_group == our_group) & (times < self._fences[shadow.region.space][our_group])
        if self._subgroup_fences is not None:
            ordered |= (self._subgroup(theirs) == self._subgroup(ours)) & (
                times < self._subgroup_fences[self._subgroup(ours)]
            )
        if shadow.is_coherent:
            seen = np.minimum(self._released[their_group], self._acquired[our_group])
            ordered |= (their_group != our_group) & (times < seen)
        return np.asarray(rows[~ordered])

    def _subgroup(self, invocations: Data) -> Data:
        launch = self._launch
        groups, local = np.divmod(invocations, launch.size)
        return np.asarray(groups * launch.subgroups_each + local // launch.subgroup_size)

    def _found(
        self,
        shadow: _Shadow,
        later: _Stamped,
        rows: Data,
        earlier: Data,
        writes: tuple[bool, bool],
        same_value: bool = False,
    ) -> None:
        if not rows.size:
            return
        size = self._launch.size
        tokens = earlier[rows]
        apart = (tokens & _INVOCATION) // size != later.invocations[rows] // size
        spans_subgroups = bool((self._subgroup(tokens & _INVOCATION) != self._subgroup(later.invocations[rows])).any())
        kinds, firsts, counts = np.unique(2 * (tokens >> _TIME_SHIFT) + apart, return_index=True, return_counts=True)
        for kind, first, count in zip(kinds.tolist(), firsts.tolist(), counts.tolist(), strict=True):
            time = kind // 2
            key = self._nodes[time], later.access.node, writes, kind % 2, same_value
            if key not in self.conflicts:
                row = rows[first]
                sides = (
                    Side(self._nodes[time], self._invocation(int(tokens[first]) & _INVOCATION), writes[0], time),
                    Side(later.access.node, self._invocation(int(later.invocations[row])), writes[1], later.time),
                )
                element = shadow.region.element(int(later.cells[row]) << shadow.shift)
                is_component = later.access.cells is not later.access.offsets
                region = shadow.region
                lanes = later.access.lanes
                is_integer = later.access.shape.type in (I32, U32)
                traits = same_value, is_component, is_integer, lanes.count < lanes.batch.count
                self.conflicts[key] = Conflict(self._launch, region.name, region.space, *element, *sides, *traits)
            conflict = self.conflicts[key]
            conflict.count += count
            conflict.spans_subgroups |= spans_subgroups
            if conflict.launch is self._launch:
                conflict.last_times = time, later.time

    def _invocation(self, number: int) -> Invocation:
        group, local_index = divmod(number, self._launch.size)
        return self._launch.invocation(self._groups[group], local_index)
