"""A missing guard can make both a race and an overrun. This makes one fault of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, Note
from gpuprof.simulator.observers.conflicts import Conflict

# A test against the array's length would stop the overrun, and leave the race.
_ROW_REMEDY = "test each coordinate against its own size first, as an index past the end of a row lands in the next"
_SURPLUS_REMEDY = "if not every invocation should run this line, test the index first; otherwise"


def joined(overruns: Sequence[Fault], races: Sequence[Fault], conflicts: Collection[Conflict]) -> list[Fault]:
    stores = _plain_stores(conflicts)
    strays = list(overruns)
    faults = []
    for race in races:
        write = next((each for each in strays if each.location == race.location and each.location in stores), None)
        read = next((each for each in strays if not each.is_error and _is_other_side(each, race)), None)
        if write:
            others = [each for each in strays if each is not write and _in_one_stage(each, write)]
            notes = (*write.notes, _as_note(race), *map(_as_note, others))
            faults.append(replace(write, remedy=_ROW_REMEDY, notes=notes))
            strays = [each for each in strays if each is not write and each not in others]
        elif read:
            notes = (*race.notes, _as_note(read), *read.notes)
            faults.append(replace(race, remedy=f"{_SURPLUS_REMEDY} {race.remedy}", notes=notes))
            strays.remove(read)
        else:
            faults.append(race)
    return [*strays, *faults]


def _plain_stores(conflicts: Collection[Conflict]) -> set[Location]:
    """Those that race with themselves. A racing `+=` needs an atomic, whatever its index."""
    stores = {each.place(each.later) for each in conflicts if each.earlier.node is each.later.node}
    reads = {each.place(each.other) for each in conflicts if not each.other.writes}
    return stores - reads


def _is_other_side(overrun: Fault, race: Fault) -> bool:
    """On the write's own line, as in a tree reduction in which all take part at every level."""
    return overrun.location == race.notes[0].location and overrun.location.line == race.location.line


def _in_one_stage(first: Fault, second: Fault) -> bool:
    assert first.invocation
    assert second.invocation
    return first.invocation.position == second.invocation.position


def _as_note(fault: Fault) -> Note:
    return Note(f"also, {fault.message}", fault.location, fault.invocation)
