"""`tune`: search each variant's `tune` space, then time the finalists against one another."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gpuprof.devices.choice import SIMULATOR
from gpuprof.engine.events import Searched
from gpuprof.engine.jobs import check_case, is_full, reported
from gpuprof.engine.measure import Measurement
from gpuprof.engine.session import Contender, Session
from gpuprof.engine.supervisor import Halted
from gpuprof.engine.tuning.grid import SCREENING_SHARE, TRIES_FOR_EACH, Grid, Point
from gpuprof.engine.tuning.journal import Journal, identity
from gpuprof.engine.tuning.spaces import search_spaces
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report import statistics
from gpuprof.report.analysis import by_problem, comparable_samples, do_the_same
from gpuprof.report.records import Clock, Command, Result, Verdict
from gpuprof.report.report import Report
from gpuprof.wgsl.passes.widths import WIDTH_PARAM

DEFAULT_BUDGET = 64
# How many configurations are timed between two lessons for the sampler, and between two saves.
ASKED_AT_ONCE = 8
FINALISTS = 5
# If so many of the fastest have faults, the rest will too.
MOST_SANITIZED = 20


def tune_cases(session: Session, cases: Sequence[Case], fixed: Sequence[str], budget: int, study: str = "") -> Report:
    """`fixed` names the params that the user has set, which are then not searched. `study` is a shared one's URL."""
    if not any(case.configuration.variant.tune for case in cases):
        name = cases[0].configuration.kernel.name
        example = f"tune = {{ {WIDTH_PARAM} = [64, 128, 256] }}"
        raise Error(f"{name} has nothing to tune; list a constant's values in its manifest, or try {example}")
    if any(case.adapter == SIMULATOR for case in cases):
        raise Error("the simulator has no times to tune by; choose another adapter")
    # A study is its own record.
    journal = None if study else Journal(session, cases)
    finalists: list[Contender] = []

    def work() -> None:
        spaces = search_spaces(session, cases, fixed)
        for _, same in itertools.groupby(cases, lambda case: case.problem):
            starts = list(same)
            for adapter in dict.fromkeys(case.adapter for case in starts):
                first = len(session.contenders)
                own = [case for case in starts if case.adapter == adapter]
                for case in own:
                    opened = session.job.engine.worker(adapter).open(session.job)
                    grid = Grid(case, spaces[case.configuration.variant.name], opened)
                    if journal:
                        _Search(session, journal, grid, budget).run()
                    else:
                        _share(session, study, grid, budget)
                finalists.extend(_final(session, session.contenders[first:], own))
        if journal:
            journal.remove()

    return _ranked(reported(session, Command.TUNE, cases, work), {contender.index for contender in finalists})


def _share(session: Session, url: str, grid: Grid, budget: int) -> None:
    from gpuprof.engine.tuning.shared import SharedSearch  # It imports optuna, which is slow.
    from gpuprof.engine.tuning.study import StudyError

    try:
        SharedSearch(session, url, grid, budget).run()
    except StudyError as error:
        if not session.contenders:
            raise
        raise Halted(f"the search was ended, and resumes when it is run again: {error}") from None


def scores(results: Sequence[Result]) -> list[float]:
    """Times that can be set side by side: on one clock, and in batches of one if any case allows no other."""
    timed = [result for result in results if result.wall_us]
    stamped = all(result.gpu_us for result in timed) and len({result.strategy for result in timed}) == 1
    alone = any(result.unbatched for result in timed)

    def score(result: Result) -> float:
        samples = comparable_samples(result, alone)
        clock = Clock.GPU if stamped else Clock.WALL
        estimate = statistics.estimate(samples, clock) or statistics.estimate(samples, Clock.WALL)
        return estimate.median if estimate else math.inf

    return [score(result) for result in results]


def _unwritten(contender: Contender) -> float:
    """How much of its outputs it left. With no fingerprint at all, it wrote nothing finite."""
    fingerprints = contender.result.fingerprints
    return math.inf if fingerprints == () else sum(fingerprint.unwritten for fingerprint in fingerprints or ())


def _final(session: Session, contenders: Sequence[Contender], starts: Sequence[Case]) -> list[Contender]:
    """The fastest of a noisy search was partly lucky, so the leaders are timed afresh, with the manifest's values."""
    timed = [contender for contender in contenders if contender.result.wall_us]
    originals = [contender for contender in timed if identity(contender.case) in map(identity, starts)]
    # With no reference, a configuration could win by doing less. Those from an older journal are judged once reloaded.
    standard = min([*originals, *timed], key=_unwritten, default=None)
    if standard:
        if standard.result.fingerprints is None:
            session.ensure_loaded(standard)
        timed = [s for s in timed if s.result.fingerprints is None or do_the_same(standard.result, s.result)]
    times = dict(zip(timed, scores([contender.result for contender in timed]), strict=True))
    session.sanitized_cases = FINALISTS
    leaders = sorted(timed, key=times.__getitem__)[:MOST_SANITIZED]
    sound = list(itertools.islice((each for each in leaders if _is_sound(session, each)), FINALISTS))
    for original in originals:
        _is_sound(session, original)
    session.sanitized_cases = 0
    chosen = list(dict.fromkeys([*sound, *originals]))
    Measurement(session, chosen, session.settings.time_s).run(with_unbounded=True)
    session.release(chosen)
    eligible = [contender for contender in chosen if not contender.result.error_faults]
    return [contender for contender in eligible if standard and do_the_same(standard.result, contender.result)]


def _is_sound(session: Session, contender: Contender) -> bool:
    """Only those that might win are sanitized. One may be fast because it races, or skips a guard."""
    if (sanitizing := session.sanitizing(contender.case)) and not contender.result.simulation:
        session.job.advance("Sanitizing the finalists", 0, 1)
        found = session.prepare(contender, keep=False, sanitizing=sanitizing).result
        check = contender.result.check if found.check.runnable and not found.error_faults else found.check
        session.update(contender, check=check, faults=found.faults, simulation=found.simulation)
    return contender.result.check.runnable and not contender.result.error_faults


def _ranked(report: Report, finalists: set[int]) -> Report:
    """Fastest first within each problem and adapter, so that each one's winner is its baseline."""
    order: list[int] = []
    for indices in by_problem(report.results, range(len(report.results)), within_adapters=True):
        for part in ([i for i in indices if i in finalists], [i for i in indices if i not in finalists]):
            times = scores([report.results[index] for index in part])
            order += [index for _, index in sorted(zip(times, part, strict=True))]
    report = replace(report, results=tuple(report.results[index] for index in order)).analysed()
    winners = [
        position
        for position, (index, result) in enumerate(zip(order, report.results, strict=True))
        if index in finalists and result.speedup and result.speedup.verdict is not Verdict.SLOWER
    ]
    return replace(report, winners=tuple(winners))


class _Search:
    def __init__(self, session: Session, journal: Journal, grid: Grid, budget: int) -> None:
        self.session = session
        self.journal = journal
        self.grid = grid
        self.start = grid.start
        self.space = grid.space
        self.budget = budget
        self.done = 0

    def run(self) -> None:
        if (points := self.grid.listed(self.budget)) is None:
            self._sample()
            return
        # If `require` leaves nothing, one row says why.
        cases = list(map(self.grid.case_at, points)) or [self.start]
        self.budget = len(cases)
        for first in range(0, len(cases), ASKED_AT_ONCE):
            self._try(cases[first : first + ASKED_AT_ONCE])

    def _sample(self) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=self.session.settings.seed % 2**32, constant_liar=True)
        )
        # By position in the list, so that the sampler knows which values are neighbours.
        axes: dict[str, Any] = {
            name: optuna.distributions.IntDistribution(0, len(values) - 1) for name, values in self.space.items()
        }
        for params in [self.start.configuration.params, *self.journal.params_of(self.start)]:
            if (point := self.grid.point_of(params)) is not None:
                study.enqueue_trial(dict(zip(self.space, point, strict=True)))
        proposals = self._proposals(study, axes)
        while asked := list(itertools.islice(proposals, min(ASKED_AT_ONCE, self.budget - self.done))):
            for (trial, _), contender in zip(asked, self._try([case for _, case in asked]), strict=True):
                study.tell(trial, contender.result.time_us or math.inf)
        if not self.done:
            self._try([self.start])

    def _proposals(self, study: Any, axes: dict[str, Any]) -> Iterator[tuple[Any, Case]]:
        import optuna

        seen: set[str] = set()
        dice = random.Random(self.session.settings.seed)
        misses = 0

        def case_at(point: Point) -> Case | None:
            case = self.grid.case_at(point)
            return case if identity(case) not in seen and self.grid.allows(point) else None

        while misses < TRIES_FOR_EACH * self.budget:
            trial = study.ask(axes)
            if case := case_at(tuple(trial.params[name] for name in self.space)):
                seen.add(identity(case))
                yield trial, case
                continue
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            # The sampler would offer the same point again, so a random new one is queued in its place.
            while (misses := misses + 1) < TRIES_FOR_EACH * self.budget:
                if case_at(point := self.grid.any_point(dice)):
                    study.enqueue_trial(dict(zip(self.space, point, strict=True)))
                    break

    def _try(self, cases: Sequence[Case]) -> list[Contender]:
        session = self.session
        contenders = []
        group: list[Contender] = []
        for position, case in enumerate(cases):
            session.job.advance(f"Searching {case.configuration.variant.name}", self.done, self.budget)
            self.done += 1
            if not (contender := self.journal.recall(case)):
                group.append(contender := check_case(session, case, keep=True))
            contenders.append(contender)
            session.job.emit(Searched(self.done, self.budget))
            if group and (position + 1 == len(cases) or is_full(session, group, cases[position + 1])):
                Measurement(session, group, session.settings.time_s * SCREENING_SHARE).run()
                session.release(group)
                self.journal.add(group)
                group = []
        return contenders
