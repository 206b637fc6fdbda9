"""`tune`: search each variant's `tune` space, then time the finalists against one another."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpuprof.devices.choice import SIMULATOR
from gpuprof.engine.events import Searched
from gpuprof.engine.jobs import check_case, is_full, reported
from gpuprof.engine.measure import Measurement
from gpuprof.engine.session import Contender, Session
from gpuprof.engine.tuning.journal import Journal, identity
from gpuprof.engine.tuning.spaces import search_spaces
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report import statistics
from gpuprof.report.analysis import by_problem, comparable_samples, do_the_same
from gpuprof.report.records import Clock, Command, Result, Verdict
from gpuprof.report.report import Report
from gpuprof.wgsl.values import Value

DEFAULT_BUDGET = 64
# A larger space is sampled, and never listed to see how much of it `require` leaves.
MAX_LISTED = 100_000
# A sampler that mostly meets `require` or its own earlier picks gives up after this many for each of the budget.
TRIES_FOR_EACH = 50
# How many configurations are timed between two lessons for the sampler, and between two saves.
ASKED_AT_ONCE = 8
FINALISTS = 5
# If so many of the fastest have faults, the rest will too.
MOST_SANITIZED = 20
# Screening need only find the finalists.
SCREENING_SHARE = 0.2


def tune_cases(session: Session, cases: Sequence[Case], fixed: Sequence[str], budget: int) -> Report:
    """`fixed` names the params that the user has set, which are then not searched."""
    if not any(case.configuration.variant.tune for case in cases):
        name = cases[0].configuration.kernel.name
        raise Error(f"{name} has nothing to tune; add, for example, tune = {{ WG = [64, 128, 256] }} to its manifest")
    if any(case.adapter == SIMULATOR for case in cases):
        raise Error("the simulator has no times to tune by; choose another adapter")
    journal = Journal(session, cases)
    finalists: list[Contender] = []

    def work() -> None:
        spaces = search_spaces(session, cases, fixed)
        for _, same in itertools.groupby(cases, lambda case: case.problem):
            starts = list(same)
            for adapter in dict.fromkeys(case.adapter for case in starts):
                first = len(session.contenders)
                own = [case for case in starts if case.adapter == adapter]
                for case in own:
                    _Search(session, journal, case, spaces[case.configuration.variant.name], budget).run()
                finalists.extend(_final(session, session.contenders[first:], own))
        journal.remove()

    return _ranked(reported(session, Command.TUNE, cases, work), {contender.index for contender in finalists})


def _scores(results: Sequence[Result]) -> list[float]:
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
    scores = dict(zip(timed, _scores([contender.result for contender in timed]), strict=True))
    session.sanitized_cases = FINALISTS
    leaders = sorted(timed, key=scores.__getitem__)[:MOST_SANITIZED]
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
            scores = _scores([report.results[index] for index in part])
            order += [index for _, index in sorted(zip(scores, part, strict=True))]
    report = replace(report, results=tuple(report.results[index] for index in order)).analysed()
    winners = [
        position
        for position, (index, result) in enumerate(zip(order, report.results, strict=True))
        if index in finalists and result.speedup and result.speedup.verdict is not Verdict.SLOWER
    ]
    return replace(report, winners=tuple(winners))


class _Search:
    def __init__(
        self, session: Session, journal: Journal, start: Case, space: Mapping[str, Sequence[Value]], budget: int
    ) -> None:
        self.session = session
        self.journal = journal
        self.start = start
        self.space = space
        self.budget = budget
        self.adapter = session.job.engine.worker(start.adapter).open(session.job)
        self.done = 0

    def _allowed(self, case: Case) -> bool:
        try:
            return not case.configuration.unmet(self.adapter)
        except Error:
            return True  # Its row will say what is wrong.

    def run(self) -> None:
        if math.prod(map(len, self.space.values())) <= MAX_LISTED:
            points = (dict(zip(self.space, values, strict=True)) for values in itertools.product(*self.space.values()))
            cases = list(itertools.islice(filter(self._allowed, map(self.start.with_params, points)), self.budget + 1))
            if len(cases) <= self.budget:
                # If `require` leaves nothing, one row says why.
                self.budget = len(cases) or 1
                cases = cases or [self.start]
                for first in range(0, len(cases), ASKED_AT_ONCE):
                    self._try(cases[first : first + ASKED_AT_ONCE])
                return
        self._sample()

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
            if all(params.get(name) in values for name, values in self.space.items()):
                study.enqueue_trial({name: values.index(params[name]) for name, values in self.space.items()})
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

        def case_at(point: dict[str, int]) -> Case | None:
            case = self.start.with_params({name: self.space[name][index] for name, index in point.items()})
            return case if identity(case) not in seen and self._allowed(case) else None

        while misses < TRIES_FOR_EACH * self.budget:
            trial = study.ask(axes)
            if case := case_at(trial.params):
                seen.add(identity(case))
                yield trial, case
                continue
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            # The sampler would offer the same point again, so a random new one is queued in its place.
            while (misses := misses + 1) < TRIES_FOR_EACH * self.budget:
                if case_at(point := {name: dice.randrange(len(values)) for name, values in self.space.items()}):
                    study.enqueue_trial(point)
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
