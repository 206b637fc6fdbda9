"""From a ledger to the record of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from gpuprof.errors import MAX_QUOTED_CHARACTERS, Location
from gpuprof.report.counts import (
    AccessCounts,
    BufferCounts,
    Counts,
    LineCounts,
    PartCounts,
    ScopeCounts,
    ScopeKind,
    Tally,
)
from gpuprof.simulator.counting.ledger import AccessKey, Amounts, Ledger, Place, Scope, amounts


def totals(ledger: Ledger, main_path: str, caveat: str = "") -> Counts:
    by_line: dict[tuple[str, int], dict[Place, Amounts]] = defaultdict(dict)
    by_function: dict[Scope, dict[Place, Amounts]] = defaultdict(dict)
    by_stage: dict[str, dict[Place, Amounts]] = defaultdict(dict)
    by_scope: dict[Scope, dict[Place, Amounts]] = defaultdict(dict)
    by_access: dict[AccessKey, dict[Place, Amounts]] = defaultdict(dict)
    for place, tally in ledger.tallies.items():
        by_line[place.location.path, place.location.line][place] = tally
        by_function[next(s for s in reversed(place.within) if s.kind is ScopeKind.FUNCTION)][place] = tally
        by_stage[place.stage][place] = tally
        for scope in place.within:
            by_scope[scope][place] = tally
        if place.access:
            by_access[place.access][place] = tally

    def order(at: Location) -> tuple[bool, str, int, int]:
        return at.path != main_path, at.path, at.line, at.column

    lines = sorted(by_line.values(), key=lambda part: order(next(iter(part)).location))
    functions = sorted(by_function, key=lambda scope: order(scope.location))
    return Counts(
        hardware=ledger.hardware,
        main_path=main_path,
        total=tally_of(ledger.tallies),
        lines=tuple(map(_line, lines)),
        accesses=tuple(sorted(_accesses(ledger, by_access), key=lambda access: order(access.location))),
        scopes=tuple(sorted(_scopes(ledger, by_scope), key=lambda scope: order(scope.location))),
        functions=tuple(PartCounts(f.name, tally_of(by_function[f]), _brief(f.location)) for f in functions),
        stages=tuple(PartCounts(name, tally_of(part)) for name, part in by_stage.items()),
        buffers=tuple(_buffer(name, each) for name, each in sorted(ledger.buffers.items())),
        share=ledger.simulated / ledger.scaled if ledger.scaled else 1.0,
        caveat=caveat,
    )


def tally_of(part: Mapping[Place, Amounts]) -> Tally:
    """A line has as many executions as the statement on it that ran most."""
    sums = amounts()
    statements: dict[tuple[Location, str], float] = defaultdict(float)
    for place, tally in part.items():
        for name, amount in tally.items():
            sums[name] += amount
        statements[place.location, place.text] += tally.get("executions", 0)
    lines: dict[tuple[str, int], float] = defaultdict(float)
    for (at, _), executions in statements.items():
        lines[at.path, at.line] = max(lines[at.path, at.line], executions)
    sums["executions"] = sum(map(round, lines.values()))
    return Tally(**{name: round(amount) for name, amount in sums.items()})


def _brief(at: Location) -> Location:
    """A generated file can be one enormous line, which each of its places would repeat."""
    return Location(at.path, at.line, at.column, at.text[:MAX_QUOTED_CHARACTERS], at.length)


def _line(part: Mapping[Place, Amounts]) -> LineCounts:
    place = next(iter(part))
    at = _brief(place.location)
    # On a line such as `for (...) { ... }`, the head lies outside what the body lies in.
    telling = [place for place, tally in part.items() if tally.get("barriers") or tally.get("special_ops")]
    within = _common(place.within for place in telling or part)
    return LineCounts(at.path, at.line, at.text, place.function, tally_of(part), within)


def _common(chains: Iterable[tuple[Scope, ...]]) -> tuple[Location, ...]:
    """The scopes that are in every one."""
    first, *others = chains
    shared = set(first).intersection(*others)
    return tuple(_brief(scope.location) for scope in first if scope in shared)


def _accesses(ledger: Ledger, parts: Mapping[AccessKey, Mapping[Place, Amounts]]) -> Iterator[AccessCounts]:
    for key, part in parts.items():
        entry = ledger.accesses[key]
        yield AccessCounts(
            location=_brief(key.location),
            text=" ".join(entry.text.split())[:MAX_QUOTED_CHARACTERS],
            variable=key.variable,
            space=entry.site.space,
            kind=key.kind,
            size_bytes=entry.site.size_bytes,
            element_bytes=entry.site.element_bytes,
            requests=round(entry.requests),
            tally=tally_of(part),
            distinct_bytes=round(entry.distinct_bytes),
            conflicts=round(entry.conflicts),
            turns=round(entry.turns),
            offsets=entry.site.offsets,
            together=entry.site.together,
            within=_common(place.within for place in part),
        )


def _scopes(ledger: Ledger, parts: Mapping[Scope, Mapping[Place, Amounts]]) -> Iterator[ScopeCounts]:
    for scope, part in parts.items():
        own = ledger.scopes[scope]
        yield ScopeCounts(
            kind=scope.kind,
            location=_brief(scope.location),
            name=scope.name,
            entries=round(own["entries"]),
            entry_lanes=round(own["entry_lanes"]),
            turns=round(own["turns"]),
            turn_lanes=round(own["turn_lanes"]),
            tally=tally_of(part),
            within=_common(place.within[: place.within.index(scope)] for place in part),
        )


def _buffer(name: str, own: Amounts) -> BufferCounts:
    fields = ("bytes_read", "distinct_read", "bytes_written", "distinct_written")
    return BufferCounts(name, *(round(own[field]) for field in fields))
