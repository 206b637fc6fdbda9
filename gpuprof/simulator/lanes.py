"""Who runs: a dispatch, a batch of its workgroups, and the lanes of that batch that are active."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.faults import Invocation
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.syntax import tree

Triple = tuple[int, int, int]


def unravel(flat: Data, sizes: Triple) -> Data:
    """As a vec3u for each. x changes fastest."""
    return np.array([flat % sizes[0], flat // sizes[0] % sizes[1], flat // (sizes[0] * sizes[1])], np.uint32).T


@dataclass(frozen=True, eq=False)
class Launch:
    """One dispatch of one step."""

    stage: str
    position: int
    step: int
    counts: Triple
    workgroup_size: Triple
    subgroup_size: int
    module: tree.Module
    locate: Callable[[tree.Node], Location]
    # Its invocations are the items of an `each` stage.
    each: bool
    # Its workgroups wait for one another, so they all run in one batch.
    coresident: bool
    uses_subgroups: bool

    @cached_property
    def size(self) -> int:
        return math.prod(self.workgroup_size)

    @property
    def total(self) -> int:
        return math.prod(self.counts)

    @property
    def subgroups_each(self) -> int:
        return -(-self.size // self.subgroup_size)

    def invocation(self, group: int, local_index: int) -> Invocation:
        """`group` is a workgroup's place in the whole dispatch."""
        workgroup = unravel(np.array([group]), self.counts)[0]
        x, y, z = (workgroup * self.workgroup_size + unravel(np.array([local_index]), self.workgroup_size)[0]).tolist()
        id_ = (group * self.size + local_index, 0, 0) if self.each else (x, y, z)
        return Invocation(self.stage, self.position, self.step, id_, tuple(workgroup.tolist()), local_index)


@dataclass(frozen=True, eq=False)
class Batch:
    """Whole workgroups that run side by side. Each has `launch.size` lanes, which follow those of the one before."""

    launch: Launch
    # Their places in the whole dispatch.
    groups: Data

    @property
    def count(self) -> int:
        return self.groups.size * self.launch.size


class Lanes:
    """Some lanes of a batch, in order, and never none. A value has a row for each, or one row that they all share."""

    def __init__(self, batch: Batch, ids: Data) -> None:
        self.batch = batch
        self.ids = ids
        self.count: int = ids.size
        self._positions: dict[Lanes, Data] = {}

    def where(self, mask: Data) -> Lanes | None:
        chosen = np.count_nonzero(mask)
        if chosen == mask.size:
            return self
        return Lanes(self.batch, self.ids[mask]) if chosen else None

    def joined(self, parts: Sequence[Lanes | None]) -> Lanes | None:
        """Of parts of these lanes that do not overlap."""
        present = [part for part in parts if part]
        if len(present) < 2:
            return present[0] if present else None
        if sum(part.count for part in present) == self.count:
            return self
        return Lanes(self.batch, np.sort(np.concatenate([part.ids for part in present]), kind="stable"))

    def positions_in(self, outer: Lanes) -> Data:
        """The rows of these lanes in a value of lanes that include them."""
        if outer.count == self.batch.count:
            return self.ids
        if outer not in self._positions:
            self._positions[outer] = outer._ranks[self.ids]
        return self._positions[outer]

    @cached_property
    def _ranks(self) -> Data:
        ranks = np.empty(self.batch.count, np.intp)
        ranks[self.ids] = self.rows
        return ranks

    @cached_property
    def rows(self) -> Data:
        return np.arange(self.count)

    @cached_property
    def groups(self) -> Data:
        """Each one's workgroup, counted within the batch."""
        return self.ids // self.batch.launch.size

    @cached_property
    def local_indices(self) -> Data:
        return self.ids % self.batch.launch.size

    @cached_property
    def subgroups(self) -> Data:
        """Each one's subgroup, counted within the batch."""
        launch = self.batch.launch
        return np.asarray(self.groups * launch.subgroups_each + self.local_indices // launch.subgroup_size)

    def invocation(self, row: int) -> Invocation:
        group, local_index = divmod(int(self.ids[row]), self.batch.launch.size)
        return self.batch.launch.invocation(int(self.batch.groups[group]), local_index)
