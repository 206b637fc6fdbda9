"""From the pairs of accesses that raced to one fault for each cause."""

from __future__ import annotations

from collections.abc import Iterable

from gpuprof.report.faults import Fault, FaultCode, Note
from gpuprof.simulator.observers.conflicts import Conflict
from gpuprof.simulator.observers.race_remedies import remedy
from gpuprof.simulator.observers.wording import circumstances, who, workgroup

MOST_OTHERS = 3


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
        remedy(cause),
        first.variable,
        first.index,
        writer.invocation,
        count,
        tuple(notes),
    )
