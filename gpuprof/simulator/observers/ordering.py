"""Atomics whose outcome may depend on who comes first. They are suspects until another order changes the outputs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.faults import Invocation
from gpuprof.simulator.lanes import Batch, Lanes, Launch
from gpuprof.simulator.memory import Region
from gpuprof.simulator.observer import Access, Observer
from gpuprof.wgsl.syntax import tree

_OVERWRITING = ("atomicStore", "atomicExchange", "atomicCompareExchangeWeak")
# Of the places in the code that use one variable between two barriers.
MOST_USES = 16


@dataclass(frozen=True)
class Use:
    """Its first time since the last barrier."""

    access: Access
    function: str
    is_used: bool

    @property
    def location(self) -> Location:
        return self.access.lanes.batch.launch.locate(self.access.node)

    def is_continued_by(self, other: Use) -> bool:
        """Whether those that make both use the same element in each."""
        ours, theirs = self.access, other.access
        _, rows, others = np.intersect1d(ours.lanes.ids, theirs.lanes.ids, return_indices=True)
        is_one_batch = ours.lanes.batch is theirs.lanes.batch
        return is_one_batch and rows.size > 0 and np.array_equal(ours.offsets[rows], theirs.offsets[others])

    def commutes_with(self, other: Use) -> bool:
        kinds = {use.function.replace("Sub", "Add") for use in (self, other)}
        if kinds == {"atomicLoad"}:
            return True
        return len(kinds) == 1 and not (self.is_used or other.is_used or self.function in _OVERWRITING)


@dataclass(frozen=True)
class Suspect:
    first: Use
    second: Use
    # An offset at which two invocations were seen to meet, with the one of each use.
    meeting: tuple[int, Invocation, Invocation] | None

    @property
    def likelihood(self) -> tuple[bool, bool, bool]:
        """A store among other atomics is nearly always a slip. Two uses say more than one does."""
        is_pair = self.first is not self.second
        return bool(self.meeting), is_pair and "atomicStore" in (self.first.function, self.second.function), is_pair


class Ordering(Observer):
    def __init__(self) -> None:
        self.suspects: dict[tuple[tree.Node, tree.Node], Suspect] = {}
        self._uses: dict[Region, dict[tree.Node, Use]] = {}
        # The first call of each subgroup function.
        self.collectives: dict[tree.Node, Lanes] = {}

    def launch(self, launch: Launch) -> None:
        self._uses = {}

    def batch(self, batch: Batch, regions: Sequence[Region]) -> None:
        self._uses = {region: uses for region, uses in self._uses.items() if not region.stride}

    def barrier(self, node: tree.Node, function: str, lanes: Lanes) -> None:
        if self._uses and function != "subgroupBarrier":
            is_alone = lanes.batch.launch.total == 1
            self._uses = {region: uses for region, uses in self._uses.items() if not region.stride and not is_alone}

    def collective(self, node: tree.Node, lanes: Lanes) -> None:
        self.collectives.setdefault(node, lanes)

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        uses = self._uses.setdefault(access.region, {})
        if access.node in uses or len(uses) == MOST_USES:
            return
        new = uses[access.node] = Use(access, function, is_used)
        for old in uses.values():
            key = old.access.node, access.node
            if key not in self.suspects and not old.commutes_with(new):
                self.suspects[key] = Suspect(old, new, _meeting(old.access, access))


def _meeting(first: Access, second: Access) -> tuple[int, Invocation, Invocation] | None:
    """It looks at the first and the last lane at each of a few shared offsets."""
    shared, counts = np.unique(second.offsets[np.isin(second.offsets, first.offsets)], return_counts=True)
    for offset in shared[np.argsort(-counts, kind="stable")[:4]].tolist():
        ours, theirs = (np.flatnonzero(access.offsets == offset) for access in (first, second))
        for row, other in itertools.product((ours[0], ours[-1]), (theirs[0], theirs[min(1, theirs.size - 1)])):
            pair = first.lanes.invocation(row), second.lanes.invocation(other)
            if pair[0] != pair[1]:
                return offset, *pair
    return None
