"""Findings that name a line: what was counted there, what was measured with that cost removed, and what to change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gpuprof.errors import Location
from gpuprof.report import limits, line_advice, suspects
from gpuprof.report.count_text import REMOVALS, name_lines
from gpuprof.report.counts import AccessCounts, AccessKind, Counts, ExperimentKind, LineCounts, ScopeCounts, ScopeKind
from gpuprof.report.line_advice import Advice
from gpuprof.report.records import Experiment, Finding, Limit, Result, Speedup, Verdict
from gpuprof.report.suspects import Suspect
from gpuprof.report.text import describe_speedup, format_speedup

# The least speedup that is worth a finding: for a cost that can be mended, and for taking out work that is needed.
GAIN = 1.1
WORK_GAIN = 1.25
# With no measurement, a kind of waste is named from this share of the whole weight.
WASTE_SHARE = 0.15
IDLE_SHARE = 0.25
LOADS_SHARE = 0.4
# The nearest cache hides much of a smaller excess of sectors.
SURELY_SCATTERED = 3
# And it holds all of a table of this size.
SMALL_TABLE_BYTES = 16_384
# Of the lanes that reach a branch or a loop, the most that are active within a divergent one.
DIVERGENT = 0.65
# From this many times its distinct bytes, a line's requests are repeats.
REPEATS = 4
# What lies within a loop or a function explains it, if it saves this share of what skipping the whole does.
EXPLAINED_BY_A_REMEDY = 0.25
EXPLAINED_BY_ITS_PARTS = 0.5
MOST_OF_A_KIND = 3

_CODES = {
    ExperimentKind.COALESCED: "uncoalesced",
    ExperimentKind.NO_BANK_CONFLICT: "bank-conflict",
    ExperimentKind.SPREAD_ATOMICS: "contended-atomics",
}
_CRUDER = {AccessKind.LOAD: ExperimentKind.CACHED, AccessKind.STORE: ExperimentKind.NO_STORE}


@dataclass(frozen=True)
class _Lead:
    code: str
    location: Location
    advice: Advice
    weight: float = 0
    experiment: Experiment | None = None
    # The loops, branches and functions round it.
    within: tuple[Location, ...] = ()
    # Mending it leaves the kernel all its work, so it is worth naming even at a limit.
    is_waste: bool = False
    # The part of its experiment's speedup that another finding has.
    shared_gain: float = 1.0

    @property
    def gain(self) -> float:
        return _gain(self.experiment) / self.shared_gain

    @property
    def saving(self) -> float:
        return 1 - 1 / self.gain


def line_findings(result: Result) -> list[Finding]:
    """In order of measured gain, and then of their counts. A CPU's gains say little, so there the counts lead."""
    if not (counts := result.counts):
        return []
    leads = _Search(result, counts).leads()
    if limits.reached_limit(result):
        leads = [lead for lead in leads if lead.is_waste and lead.gain >= GAIN]
    on_cpu = result.adapter.software
    leads.sort(key=lambda lead: (on_cpu and not lead.is_waste, lead.code == "no-gain", -lead.gain, -lead.weight))
    return [_finding(lead, counts, _doubt(result)) for lead in leads]


def _doubt(result: Result) -> str:
    """Why its experiments may say little of the kernel as it ships."""
    if result.adapter.software:
        return "a CPU pays other costs than a GPU does"
    return "at this size it does not fill a GPU" if limits.is_too_small(result) else ""


def _gain(experiment: Experiment | None) -> float:
    """1 unless it is surely faster."""
    speedup = experiment.speedup if experiment else None
    return speedup.value if speedup and speedup.verdict is Verdict.FASTER else 1.0


def _finding(lead: _Lead, counts: Counts, doubt: str) -> Finding:
    evidence = lead.advice.evidence
    speedup = lead.experiment.speedup if lead.experiment else None
    if lead.experiment and speedup:
        removal = REMOVALS[lead.experiment.kind]
        if lead.experiment.is_joint:
            removal += f" at {name_lines(list(lead.experiment.places), counts.main_path)} together"
        evidence += f" With {removal}, {_outcome(speedup)}"
        evidence += f", but {doubt}." if doubt else "."
    return Finding(lead.code, evidence, lead.advice.remedy, lead.location, speedup)


def _outcome(speedup: Speedup) -> str:
    if speedup.verdict in (Verdict.FASTER, Verdict.SLOWER):
        return f"the kernel measures {describe_speedup(speedup)}"
    return f"this adapter measures {format_speedup(speedup)}"


def _line(at: Location) -> tuple[str, int]:
    return at.path, at.line


class _Search:
    def __init__(self, result: Result, counts: Counts) -> None:
        self.result = result
        self.counts = counts
        self.whole = suspects.whole_weight(counts)
        self.measured = [experiment for experiment in result.experiments if experiment.speedup]
        self.words = line_advice.Words(counts)
        self.loops = [scope for scope in counts.scopes if scope.kind is ScopeKind.LOOP and scope.turns]

    def leads(self) -> list[_Lead]:
        found = [lead for kind in _CODES for lead in self._wastes(kind)]
        named = {_line(lead.location) for lead in found if lead.code != "no-gain"}
        found += [lead for lead in (*self._loads(), *self._stores()) if _line(lead.location) not in named]
        found += [*self._barriers(), *self._special_lines(), *self._checks()]
        divergent = list(self._divergent())
        return [*found, *divergent, *self._skipped([*found, *divergent])]

    def _experiment(self, kind: ExperimentKind, at: Location, joint: bool = False) -> Experiment | None:
        for each in self.measured:
            if each.kind is kind and each.is_joint == joint and _line(at) in map(_line, each.places):
                return each
        return None

    def _of_scope(self, scope: ScopeCounts) -> Experiment | None:
        kind = ExperimentKind.NO_LOOP if scope.kind is ScopeKind.LOOP else ExperimentKind.NO_FUNCTION
        return next((e for e in self.measured if e.kind is kind and e.places == (scope.location,)), None)

    def _wastes(self, kind: ExperimentKind) -> Iterator[_Lead]:
        lines = suspects.by_line(self.counts, kind, suspects.WASTES[kind])
        sure = [line for line in lines if kind is not ExperimentKind.COALESCED or _is_surely_scattered(line)]
        stands_out = sum(line.weight for line in sure) >= WASTE_SHARE * self.whole
        for line in lines[:MOST_OF_A_KIND]:
            access = max(line.accesses, key=suspects.WASTES[kind])
            advice = self.words.waste(kind, access)
            experiment = self._telling(kind, access)
            lead = _Lead(_CODES[kind], access.location, advice, line.weight, experiment, access.within, is_waste=True)
            if lead.gain >= GAIN:
                yield lead
            elif stands_out and line in sure and line.weight >= WASTE_SHARE * lines[0].weight:
                is_free = lead.experiment and not _doubt(self.result) and _is_surely_small(lead.experiment)
                yield replace(lead, code="no-gain", advice=line_advice.leave_it(lead.advice)) if is_free else lead

    def _telling(self, kind: ExperimentKind, access: AccessCounts) -> Experiment | None:
        """The line's own experiment. Failing that, one of several lines, or one that takes out more than the waste."""
        own = self._experiment(kind, access.location)
        if _gain(own) >= GAIN:
            return own
        if _gain(joint := self._experiment(kind, access.location, joint=True)) >= GAIN and not self._explains(kind):
            return joint
        if (
            own is None
            and kind is ExperimentKind.COALESCED
            and access.ratio >= SURELY_SCATTERED
            and access.kind in _CRUDER
        ):
            return self._experiment(_CRUDER[access.kind], access.location)
        return own

    def _explains(self, kind: ExperimentKind) -> bool:
        """Whether one line gains about what all the lines of its kind do together."""
        joint, alone = (
            max((_gain(e) for e in self.measured if e.kind is kind and e.is_joint == is_joint), default=1.0)
            for is_joint in (True, False)
        )
        return alone >= GAIN and joint < GAIN * alone

    def _requests(self, kind: AccessKind) -> Iterator[tuple[_Lead, AccessCounts, bool]]:
        """Each heavy line of loads or stores, its heaviest access, and whether that asks for the same bytes again."""
        lines = suspects.by_line(self.counts, _CRUDER[kind], suspects.sectors_of(kind))
        for line in lines[:MOST_OF_A_KIND]:
            access = max(line.accesses, key=lambda each: each.tally.sectors)
            experiment = self._experiment(line.kind, access.location)
            lead = _Lead("", access.location, Advice("", ""), line.weight, experiment, access.within)
            yield lead, access, line_advice.repeats(access) >= REPEATS

    def _loads(self) -> Iterator[_Lead]:
        nears_memory = limits.nears(self.result, Limit.MEMORY)
        for lead, access, is_repeated in self._requests(AccessKind.LOAD):
            stands_out = lead.weight >= LOADS_SHARE * self.whole and self._loads_each(access) >= REPEATS
            # Loads that hit the cache still cost their requests, so it is named even if its experiment gains nothing.
            if is_repeated and (lead.gain >= WORK_GAIN or stands_out):
                yield replace(lead, code="repeated-loads", advice=self.words.repeated(access))
            elif lead.gain >= WORK_GAIN and not nears_memory:
                yield replace(lead, code="slow-loads", advice=self.words.waiting(access))

    def _loads_each(self, access: AccessCounts) -> float:
        """Of its variable, for each invocation. With one or two, there is little to keep and use again."""
        requests = sum(each.requests for each in self.counts.accesses if each.variable == access.variable)
        lanes = sum(scope.entry_lanes for scope in self.counts.scopes if scope.location in access.within[:1])
        return requests * self.counts.hardware.subgroup_size / max(1, lanes)

    def _stores(self) -> Iterator[_Lead]:
        for lead, access, is_repeated in self._requests(AccessKind.STORE):
            if is_repeated and (
                lead.gain >= WORK_GAIN or (not lead.experiment and lead.weight >= LOADS_SHARE * self.whole)
            ):
                yield replace(lead, code="costly-store", advice=self.words.repeated(access))

    def _lines_that_gain(self, kind: ExperimentKind) -> list[Experiment]:
        found = [e for e in self.measured if e.kind is kind and _gain(e) >= WORK_GAIN]
        return [each for each in found if not each.is_joint or not self._explains(kind)]

    def _barriers(self) -> Iterator[_Lead]:
        for experiment in self._lines_that_gain(ExperimentKind.NO_BARRIER)[:1]:
            lines = [line for line in self.counts.lines if (line.path, line.line) in map(_line, experiment.places)]
            line = max(lines, key=lambda each: each.tally.barriers)
            yield _Lead("costly-barrier", line.location, self.words.barrier(line), 0, experiment, line.within)

    def _special_lines(self) -> Iterator[_Lead]:
        for experiment in self._lines_that_gain(ExperimentKind.NO_SPECIAL_OPS):
            at = experiment.places[0]
            line = next(line for line in self.counts.lines if (line.path, line.line) == _line(at))
            yield _Lead("costly-function", at, self.words.special(line), 0, experiment, line.within)

    def _checks(self) -> Iterator[_Lead]:
        unbounded = self.result.unbounded_speedup
        if self.loops and unbounded and limits.loop_bounding_matters(unbounded):
            loop = max(self.loops, key=lambda each: each.turns)
            experiment = Experiment(ExperimentKind.NO_LOOP_BOUNDING, (), unbounded)
            advice = self.words.loop_bounding(loop)
            yield _Lead("loop-bounding", loop.location, advice, 0, experiment, (*loop.within, loop.location), True)
        unchecked = next((each for each in self.measured if each.kind is ExperimentKind.NO_CHECKS), None)
        of_loops = max(1.0, unbounded.value) if unbounded else 1.0
        if self.counts.accesses and _gain(unchecked) >= WORK_GAIN * of_loops:
            access = max(self.counts.accesses, key=lambda each: each.requests)
            advice = self.words.checked(access, of_loops if of_loops >= GAIN else None)
            yield _Lead("bounds-checks", access.location, advice, 0, unchecked, access.within, True, of_loops)

    def _divergent(self) -> Iterator[_Lead]:
        idle = {scope.location: self._idle_weight(scope) for scope in self.counts.scopes}
        found = [scope for scope in self.counts.scopes if idle[scope.location] >= IDLE_SHARE * self.whole]
        # Lanes part at the innermost.
        outer = {at for scope in found for at in scope.within}
        for scope in [scope for scope in found if scope.location not in outer][:MOST_OF_A_KIND]:
            has_even_turns = scope.turns * scope.entry_lanes > DIVERGENT * scope.turn_lanes * scope.entries
            line = self._heaviest_line(scope) if scope.kind is ScopeKind.FUNCTION or has_even_turns else None
            at = line.location if line else scope.location
            advice = self.words.divergent(scope, line)
            yield _Lead("divergent", at, advice, idle[scope.location], self._within_gain(scope), scope.within)

    def _within_gain(self, scope: ScopeCounts) -> Experiment | None:
        """What skipping it, or the most costly part of it, measured."""
        parts = (s for s in self.counts.scopes if s is scope or scope.location in s.within)
        best = max(map(self._of_scope, parts), key=_gain)
        return best if _gain(best) >= GAIN else None

    def _idle_weight(self, scope: ScopeCounts) -> float:
        if not scope.entry_lanes or not scope.entries:
            return 0
        tally = scope.tally
        kept = (tally.busy_share or tally.active_share or 1) / (scope.entries / scope.entry_lanes)
        return (1 - kept) * (suspects.arithmetic_weight(tally) + tally.ideal_wavefronts) if kept <= DIVERGENT else 0

    def _heaviest_line(self, scope: ScopeCounts) -> LineCounts:
        """By its idle lanes."""
        lines = [line for line in self.counts.lines if scope.location in line.within] or self.counts.lines
        return max(
            lines, key=lambda each: (1 - (each.tally.active_share or 1)) * suspects.arithmetic_weight(each.tally)
        )

    def _skipped(self, others: list[_Lead]) -> Iterator[_Lead]:
        """Skipping the loop that does a kernel's work always gains. It is named only if nothing in it explains that."""
        told = [lead.experiment for lead in others]
        leads = [
            (scope, _Lead(f"costly-{scope.kind}", scope.location, self.words.work(scope), 0, each, scope.within))
            for scope in self.counts.scopes
            if _gain(each := self._of_scope(scope)) >= WORK_GAIN and each not in told
        ]
        for scope, lead in leads:
            remedies = _inside(scope, others)
            if any(other.saving >= EXPLAINED_BY_A_REMEDY * lead.saving for other in remedies):
                continue
            if any(
                other.is_waste and other.weight >= EXPLAINED_BY_A_REMEDY * suspects.weight(scope.tally)
                for other in remedies
            ):
                continue
            parts = _inside(scope, (other for _, other in leads))
            if sum(part.saving for part in parts) >= EXPLAINED_BY_ITS_PARTS * lead.saving:
                continue
            if not (line_advice.is_mostly_storage(scope.tally) and self._has_word_on_memory(remedies)):
                yield lead

    def _has_word_on_memory(self, remedies: list[_Lead]) -> bool:
        return bool(remedies) or limits.nears(self.result, Limit.MEMORY)


def _inside(scope: ScopeCounts, leads: Iterable[_Lead]) -> list[_Lead]:
    return [lead for lead in leads if scope.location in lead.within and lead.code != "no-gain"]


def _is_surely_scattered(line: Suspect) -> bool:
    return any(
        access.ratio >= SURELY_SCATTERED
        and not (access.distinct_bytes <= SMALL_TABLE_BYTES and line_advice.repeats(access) >= REPEATS)
        and suspects.sector_waste(access) >= 2 * suspects.SCATTERED_EXCESS * access.requests
        for access in line.accesses
    )


def _is_surely_small(experiment: Experiment) -> bool:
    speedup = experiment.speedup
    return bool(speedup and speedup.high and speedup.value < GAIN and speedup.high < WORK_GAIN)
