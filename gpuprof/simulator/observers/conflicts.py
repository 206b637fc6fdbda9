"""Pairs of accesses that raced."""

from __future__ import annotations

from dataclasses import dataclass

from gpuprof.errors import Location
from gpuprof.report.faults import Invocation
from gpuprof.simulator.lanes import Launch
from gpuprof.wgsl.syntax import tree


@dataclass(frozen=True)
class Side:
    node: tree.Node
    invocation: Invocation
    writes: bool
    time: int

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"


@dataclass
class Conflict:
    """Two places in the code that race, with their first time as the example."""

    launch: Launch
    variable: str
    space: str
    element: str
    index: tuple[int, ...]
    earlier: Side
    later: Side
    same_value: bool
    is_component: bool
    is_integer: bool
    # Only some of the workgroup's invocations make the later access.
    is_divergent: bool
    count: int = 0
    # Some pair of its invocations is not of one subgroup.
    spans_subgroups: bool = False
    # Of its last pair in that launch. What races with the turn before does so only from a loop's second turn on.
    last_times: tuple[int, int] = (0, 0)

    @property
    def between_workgroups(self) -> bool:
        return self.earlier.invocation.workgroup != self.later.invocation.workgroup

    @property
    def is_one_write(self) -> bool:
        """Both invocations write, at one place in the code."""
        return self.earlier.node is self.later.node and self.other.writes

    @property
    def writer(self) -> Side:
        return self.later if self.later.writes else self.earlier

    @property
    def other(self) -> Side:
        return self.earlier if self.later.writes else self.later

    def place(self, side: Side) -> Location:
        return self.launch.locate(side.node)

    @property
    def lines(self) -> frozenset[tuple[str, int]]:
        return frozenset((place.path, place.line) for place in map(self.place, (self.earlier, self.later)))

    def shares_a_cause(self, other: Conflict) -> bool:
        """They are on the same lines or the same variable, or one barrier would part both pairs."""
        if self.lines == other.lines:
            return True
        if self.launch.position != other.launch.position:
            return False
        if self.variable == other.variable or self._shares_an_index(other):
            return True
        overlap = self.earlier.time < other.later.time and other.earlier.time < self.later.time
        overlap |= self.last_times[0] < other.last_times[1] and other.last_times[0] < self.last_times[1]
        within = not self.between_workgroups and not other.between_workgroups
        return self.launch is other.launch and self.space == other.space and within and overlap

    def _shares_an_index(self, other: Conflict) -> bool:
        """The same two invocations take one index for their own, and write two arrays at it."""
        if not self.index or self.index != other.index:
            return False
        are_stores = all(each.earlier.node is each.later.node and each.other.writes for each in (self, other))
        pairs = [{each.earlier.invocation, each.later.invocation} for each in (self, other)]
        return are_stores and pairs[0] == pairs[1]
