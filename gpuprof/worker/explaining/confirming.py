"""Holds an experiment's counts against the kernel's own: the cost must have gone, and nothing else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from gpuprof.errors import Location
from gpuprof.report.count_text import name_lines
from gpuprof.report.counts import AccessKind, ExperimentKind, Tally
from gpuprof.report.suspects import Suspect, weight
from gpuprof.simulator.counting.ledger import Amounts, Ledger, Place, amounts
from gpuprof.simulator.counting.totals import tally_of
from gpuprof.simulator.player import GENERATED_PREFIX
from gpuprof.wgsl.passes.removals import ZERO, Unfit
from gpuprof.worker.explaining.edits import CACHED_BYTES

# Of a cost, the most that may be left.
LEFT_SHARE = 0.3
# Of the other work. Other values take a branch on random data about as often, but not exactly so.
CHANGED_SHARE = 0.03
# Where the cost was nearly all of the kernel, the other work counts as this much of it.
LEAST_OTHER_SHARE = 0.1

# A file, a line and a column, and the kind of an access there.
_Spot = tuple[str, int, int, AccessKind | None]


def confirm(suspect: Suspect, before: Ledger, after: Ledger, main_path: str) -> None:
    """Raises Unfit."""
    is_target = _target_test(suspect)
    costs = [_cost(suspect, ledger, is_target) for ledger in (before, after)]
    if not costs[0]:
        raise Unfit("the sample that would confirm it does not have that cost")
    if suspect.kind is ExperimentKind.CACHED and LEFT_SHARE * costs[0] < CACHED_BYTES * len(suspect.accesses):
        raise Unfit("what it reads fits in the nearest cache already")
    if costs[1] > LEFT_SHARE * costs[0]:
        raise Unfit("the counts show that the cost did not go")
    # The edits add statements, in the suspect's own places and where no statement was.
    statements = {_spot(place.location) for place in before.tallies if place.text}
    added = {_spot(place.location) for place in after.tallies if GENERATED_PREFIX in place.text} - statements
    edited = added | {_spot(at) for at in suspect.places}
    old, new = (_other_work(ledger, is_target, edited) for ledger in (before, after))
    changes = {spot: _difference(old.get(spot, {}), new.get(spot, {})) for spot in {**old, **new}}
    rest = max(
        sum(_difference(each, {}) for each in old.values()), LEAST_OTHER_SHARE * weight(tally_of(before.tallies))
    )
    if sum(changes.values()) > CHANGED_SHARE * rest:
        path, line, *_ = max(changes, key=changes.__getitem__)
        raise Unfit(f"the counts show that it changes other work, at {name_lines([Location(path, line)], main_path)}")


def _spot(at: Location, kind: AccessKind | None = None) -> _Spot:
    return at.path, at.line, at.column, kind


def _target_test(suspect: Suspect) -> Callable[[Place], bool]:
    accesses = {_spot(access.location, access.kind) for access in suspect.accesses}
    spots = {_spot(at) for at in suspect.places}
    if accesses:
        return lambda place: _spot(place.location, place.kind) in accesses
    if suspect.places[0].column:
        return lambda place: any(_spot(scope.location) in spots for scope in place.within)
    return lambda place: not place.kind and (place.location.path, place.location.line, 0, None) in spots


def _cost(suspect: Suspect, ledger: Ledger, is_target: Callable[[Place], bool]) -> float:
    part = {place: each for place, each in ledger.tallies.items() if is_target(place)}
    tally = tally_of(part)
    entries = [ledger.accesses[key] for key in {place.access for place in part} if key]
    match suspect.kind:
        case ExperimentKind.COALESCED:
            return tally.sectors - tally.ideal_sectors
        case ExperimentKind.NO_BANK_CONFLICT:
            return sum(entry.conflicts for entry in entries)
        case ExperimentKind.SPREAD_ATOMICS:
            return (tally.contention or 0) if tally.sectors else sum(e.turns - e.requests for e in entries)
        case ExperimentKind.CACHED:
            return sum(entry.reach_bytes for entry in entries)
        case ExperimentKind.NO_STORE:
            return tally.bytes_written
        case ExperimentKind.NO_BARRIER:
            return tally.barriers
        case ExperimentKind.NO_SPECIAL_OPS:
            return tally.special_ops
    # The test that skips a function lies within it, at its brace.
    added = {place.location for place in part if ZERO in place.text}
    return weight(tally_of({place: each for place, each in part.items() if place.location not in added}))


def _other_work(ledger: Ledger, is_target: Callable[[Place], bool], edited: set[_Spot]) -> dict[_Spot, Amounts]:
    found: dict[_Spot, Amounts] = defaultdict(amounts)
    for place, tally in ledger.tallies.items():
        if is_target(place) or place.variable.startswith(GENERATED_PREFIX):
            continue
        at = place.location
        if place.kind or (place.text and _spot(at) not in edited):
            spot = _spot(at, place.kind)
        elif not place.text:
            spot = at.path, at.line, 0, None
        else:
            continue
        for name, amount in tally.items():
            found[spot][name] += amount
    return found


def _difference(old: Amounts, new: Amounts) -> float:
    """Without integer operations, of which the edits add a few."""

    def change(name: str) -> int:
        return round(abs(old.get(name, 0) - new.get(name, 0)))

    lanes = change("issued_lanes") + change("active_lanes")
    names = ("flops", "special_ops", "sectors", "texture_bytes", "wavefronts", "barriers")
    return weight(Tally(active_lanes=lanes, issued_lanes=lanes, **{name: change(name) for name in names}))
