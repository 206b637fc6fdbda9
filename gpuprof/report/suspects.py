"""Which lines the counts make suspects.

Costs of different kinds are set against each other by a rough weight. That only chooses what to try and what to
mention: it is never shown, as a count is no time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from gpuprof.errors import Location
from gpuprof.report.counts import (
    SECTOR_BYTES,
    AccessCounts,
    AccessKind,
    Counts,
    ExperimentKind,
    ScopeCounts,
    ScopeKind,
    Tally,
)

# A weight is about a cycle of one of a GPU's cores. That does so many operations, or a sector, or a wavefront.
OPERATIONS = 128
SPECIAL_OPERATIONS = 16
BARRIER_LANES = 8
# Atomics at one address go one at a time.
CONTENDED_ATOMIC = 2
# From so many atomics for each address of storage, or so many lanes of a request at one of workgroup memory.
CONTENTION = 64
COLLISIONS = 4
# Of the whole weight: the least that is worth an experiment, for a cost that can be mended and for plain work.
WASTE_SHARE = 0.02
WORK_SHARE = 0.1
# Beside so many operations in each turn of a loop, its counter is lost.
LONG_TURN = 2000
# Of each kind.
MOST_LINES = 3
# An access is scattered from this many times its ideal, and this many sectors too many for each request.
SCATTERED_RATIO = 1.5
SCATTERED_EXCESS = 2


@dataclass(frozen=True)
class Suspect:
    """An experiment to try. A place with no column stands for its whole line."""

    kind: ExperimentKind
    places: tuple[Location, ...]
    weight: float
    accesses: tuple[AccessCounts, ...] = ()


def arithmetic_weight(tally: Tally) -> float:
    """An idle lane costs as much as an active one."""
    work = (tally.flops + tally.integer_ops) / OPERATIONS + tally.special_ops / SPECIAL_OPERATIONS
    return work / (tally.busy_share or 1) + tally.issued_lanes / OPERATIONS


def weight(tally: Tally) -> float:
    sectors = tally.sectors + tally.texture_bytes / SECTOR_BYTES
    return arithmetic_weight(tally) + sectors + tally.wavefronts + tally.barriers / BARRIER_LANES


def whole_weight(counts: Counts) -> float:
    return max(1.0, weight(counts.total) + sum(map(contention_waste, counts.accesses)))


def sector_waste(access: AccessCounts) -> float:
    excess = access.tally.sectors - access.tally.ideal_sectors
    is_scattered = access.ratio >= SCATTERED_RATIO and excess >= SCATTERED_EXCESS * access.requests
    return excess if is_scattered and not contention_waste(access) else 0


def wavefront_waste(access: AccessCounts) -> float:
    is_slowed = SCATTERED_RATIO * (access.tally.wavefronts - access.conflicts) <= access.tally.wavefronts
    return access.conflicts if is_slowed and access.kind is not AccessKind.ATOMIC else 0


def contention_waste(access: AccessCounts) -> float:
    if access.kind is not AccessKind.ATOMIC or access.text.startswith("atomicLoad"):
        return 0
    if access.space == "storage":
        return CONTENDED_ATOMIC * access.tally.atomics if (access.tally.contention or 0) >= CONTENTION else 0
    return CONTENDED_ATOMIC * access.turns if access.turns >= COLLISIONS * access.requests else 0


WASTES = {
    ExperimentKind.COALESCED: sector_waste,
    ExperimentKind.NO_BANK_CONFLICT: wavefront_waste,
    ExperimentKind.SPREAD_ATOMICS: contention_waste,
}


def lane_stride(access: AccessCounts) -> int | None:
    """The bytes from one invocation's address to the next's, if most neighbours are that far apart."""
    steps = Counter(abs(b - a) for a, b in pairwise(access.offsets) if a is not None and b is not None and a != b)
    return next((step for step, count in steps.most_common(1) if 2 * count > steps.total()), None)


def by_line(counts: Counts, kind: ExperimentKind, cost: Callable[[AccessCounts], float]) -> list[Suspect]:
    """A suspect for each line that has the cost, the heaviest first."""
    found = []
    for _, grouped in groupby(filter(cost, counts.accesses), lambda a: (a.location.path, a.location.line)):
        accesses = tuple(grouped)
        places = tuple(dict.fromkeys(access.location for access in accesses))
        found.append(Suspect(kind, places, sum(map(cost, accesses)), accesses))
    return _heaviest_first(found)


def suspects(counts: Counts) -> list[Suspect]:
    """In the order in which to try them: first what has a remedy of its own, and then plain work."""
    whole = whole_weight(counts)
    wastes = [_chosen(by_line(counts, kind, waste), WASTE_SHARE * whole, True) for kind, waste in WASTES.items()]
    least = WORK_SHARE * whole
    works = [
        _chosen(_scopes(counts, ScopeKind.LOOP, ExperimentKind.NO_LOOP), least),
        _chosen(_scopes(counts, ScopeKind.FUNCTION, ExperimentKind.NO_FUNCTION), least),
        _chosen(_lines(counts, ExperimentKind.NO_SPECIAL_OPS, lambda t: t.special_ops / SPECIAL_OPERATIONS), least),
        _chosen(_lines(counts, ExperimentKind.NO_BARRIER, lambda t: t.barriers / BARRIER_LANES), least / 4, True),
        _chosen(by_line(counts, ExperimentKind.CACHED, sectors_of(AccessKind.LOAD)), least / 2),
        _chosen(by_line(counts, ExperimentKind.NO_STORE, sectors_of(AccessKind.STORE)), least / 2),
    ]
    return [each for kinds in (wastes, works) for each in _heaviest_first(s for found in kinds for s in found)]


def has_short_turns(counts: Counts) -> bool:
    """Whether a counter in each loop could matter."""
    return any(scope.tally.flops + scope.tally.integer_ops < LONG_TURN * scope.turns for scope in counts.scopes)


def _heaviest_first(found: Iterable[Suspect]) -> list[Suspect]:
    return sorted(found, key=lambda suspect: -suspect.weight)


def _chosen(found: Iterable[Suspect], least: float, also_jointly: bool = False) -> list[Suspect]:
    """One cost can hide another of its kind, so that only taking out both shows a gain."""
    ranked = _heaviest_first(found)
    chosen = [suspect for suspect in ranked[:MOST_LINES] if suspect.weight >= least]
    if also_jointly and len(ranked) > 1 and (joint := _joined(ranked)).weight >= least:
        chosen.append(joint)
    return chosen


def _joined(parts: Sequence[Suspect]) -> Suspect:
    places = sorted((at for part in parts for at in part.places), key=lambda at: (at.path, at.line, at.column))
    accesses = tuple(access for part in parts for access in part.accesses)
    return Suspect(parts[0].kind, tuple(places), sum(part.weight for part in parts), accesses)


def sectors_of(kind: AccessKind) -> Callable[[AccessCounts], float]:
    return lambda access: access.tally.sectors if access.kind is kind else 0


def _lines(counts: Counts, kind: ExperimentKind, cost: Callable[[Tally], float]) -> Iterator[Suspect]:
    for line in counts.lines:
        if amount := cost(line.tally):
            yield Suspect(kind, (line.location,), amount)


def _scopes(counts: Counts, of: ScopeKind, kind: ExperimentKind) -> Iterator[Suspect]:
    for scope in counts.scopes:
        if scope.kind is of and scope.within and _is_worth_skipping(scope):
            yield Suspect(kind, (scope.location,), weight(scope.tally))


def _is_worth_skipping(scope: ScopeCounts) -> bool:
    """The accesses of a function that does little else have experiments of their own."""
    if scope.kind is ScopeKind.LOOP:
        return scope.turns > 0
    return 2 * scope.tally.sectors < weight(scope.tally)
