"""From the pairs of accesses that raced to one fault for each cause."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, FaultCode, Invocation, Note
from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.observers.wording import circumstances, who, workgroup
from gpuprof.wgsl.syntax import tree

MOST_OTHERS = 3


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
    count: int = 0
    # Some pair of its invocations is not of one subgroup.
    spans_subgroups: bool = False
    # Of its last pair in that launch. What races with the turn before does so only from a loop's second turn on.
    last_times: tuple[int, int] = (0, 0)

    @property
    def between_workgroups(self) -> bool:
        return self.earlier.invocation.workgroup != self.later.invocation.workgroup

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


def race_faults(conflicts: Iterable[Conflict]) -> list[Fault]:
    """What no barrier can mend comes first in a cause, and writes of one value come last."""
    causes: list[list[Conflict]] = []
    for conflict in sorted(conflicts, key=lambda each: (each.same_value, not each.between_workgroups)):
        if cause := next((each for each in causes if any(map(conflict.shares_a_cause, each[:100]))), None):
            cause.append(conflict)
        else:
            causes.append([conflict])
    return [_fault(cause) for cause in causes]


def _fault(cause: list[Conflict]) -> Fault:
    first = cause[0]
    launch = first.launch
    writer, other = first.writer, first.other
    here, there = first.place(writer), first.place(other)
    count = sum(each.count for each in cause if each.lines == first.lines and each.variable == first.variable)
    rival = who(other.invocation, launch)
    if first.between_workgroups and not launch.each:
        rival += f", of {workgroup(other.invocation, launch)},"
    action = "writes the same value" if first.same_value else f"{other.verb} it"
    where = "too" if there == here and other.writes else f"at {there.seen_from(here)}"
    message = f"{who(writer.invocation, launch)} writes {first.element} while {rival} {action} {where}"
    notes = [Note(f"{who(other.invocation, launch)} {other.verb} {first.element} here", there, other.invocation)]
    others = {(each.lines, each.variable): each for each in reversed(cause)}
    for each in [each for each in reversed(others.values()) if each is not first][:MOST_OTHERS]:
        place = each.place(each.writer)
        kind = "write" if each.other.writes else "read"
        second = each.place(each.other)
        is_same = second == place and each.other.writes
        partner = "the same write by another invocation" if is_same else f"a {kind} at {second.seen_from(place)}"
        text = f"this write of {each.variable} also races, with {partner}"
        notes.append(Note(text, place, each.writer.invocation))
    return Fault(
        FaultCode.RACE,
        "warning" if first.same_value else "error",
        here,
        f"{message} {circumstances(writer.invocation, launch, count)}",
        _remedy(first),
        first.variable,
        first.index,
        writer.invocation,
        count,
        tuple(notes),
    )


def _remedy(conflict: Conflict) -> str:
    is_one_place = conflict.place(conflict.earlier) == conflict.place(conflict.later)
    atomic = "" if conflict.space == "texture" else ", or make it atomic"
    if conflict.same_value:
        return "let only one of them write it"
    if conflict.is_component and conflict.other.writes:
        return "writing one component may write the whole vector, so give each its own vector, or use scalars"
    if is_one_place:
        return f"give each its own element{atomic}"
    if conflict.launch.each:
        return "the items of a stage run in any order, so write to another buffer, or split the stage in two"
    if conflict.between_workgroups:
        return f"no barrier orders workgroups, so write to another buffer, split the stage in two{atomic}"
    barrier = f"{conflict.space}Barrier()"
    if conflict.space != "workgroup":
        return f"put a {barrier} between them, as workgroupBarrier() orders only workgroup memory"
    if len(conflict.lines) == 1 and conflict.later.writes and not conflict.earlier.writes:
        return f"read into a `let`, and put a {barrier} between that and the write"
    if conflict.launch.uses_subgroups and not conflict.spans_subgroups and not conflict.earlier.writes:
        # Such code is often in a loop over subgroups, where no barrier may stand.
        return (
            f"sharing a subgroup does not order them, so put a {barrier} between them, "
            "or let only the writer read it, and pass the value on with subgroupBroadcast()"
        )
    return f"put a {barrier} {_where_between(conflict)}"


def _where_between(conflict: Conflict) -> str:
    """Where the order in time is not that of the text, the lines between may have a barrier already."""
    first, second = conflict.place(conflict.earlier), conflict.place(conflict.later)
    here = conflict.place(conflict.writer)
    if first.path == second.path and first.line < second.line:
        return "between them"
    if loop := _innermost_loop_round(conflict):
        place = conflict.launch.locate(loop).seen_from(here)
        return f"at the end of each turn of the loop at {place}, where every invocation reaches it"
    earlier, later = ("write" if side.writes else "read" for side in (conflict.earlier, conflict.later))
    return f"after the {earlier} at {first.seen_from(here)}, and before the next {later}"


def _innermost_loop_round(conflict: Conflict) -> tree.Node | None:
    nodes = conflict.earlier.node, conflict.later.node
    loops = [
        statement
        for function in conflict.launch.module.functions
        for statement in tree.statements(function.body)
        if isinstance(statement, tree.For | tree.While | tree.Loop)
        and all(statement.start <= node.start < statement.end for node in nodes)
    ]
    return max(loops, key=lambda loop: loop.start, default=None)
