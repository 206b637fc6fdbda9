"""`tune`: search each variant's `tune` space, then time the finalists against one another."""

from __future__ import annotations

import contextlib
import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from gpuprof.engine.bench import text_key
from gpuprof.engine.jobs import check_case, is_full, reported
from gpuprof.engine.measure import Measurement
from gpuprof.engine.session import Session, Slot
from gpuprof.errors import Error
from gpuprof.files import data_folder, resolve
from gpuprof.kernel.data import digest
from gpuprof.plan.case import Case
from gpuprof.report.records import Result, Verdict, params_text
from gpuprof.report.report import Report
from gpuprof.wgsl.constants import Value

DEFAULT_BUDGET = 64
# A larger space is sampled, and never listed to see how much of it `require` leaves.
MAX_LISTED = 100_000
# A sampler that mostly meets `require` or its own earlier picks gives up after this many for each of the budget.
TRIES_FOR_EACH = 50
# How many configurations are timed between two lessons for the sampler, and between two saves.
ASKED_AT_ONCE = 8
FINALISTS = 5
# Screening need only find the finalists.
SCREENING_SHARE = 0.2
JOURNAL_FORMAT = 1


def tune_cases(session: Session, cases: Sequence[Case], fixed: Sequence[str], budget: int) -> Report:
    """`fixed` names the params that the user has set, which are then not searched."""
    if not any(case.configuration.variant.tune for case in cases):
        name = cases[0].configuration.kernel.name
        raise Error(f"{name} has nothing to tune; add, for example, tune = {{ WG = [64, 128, 256] }} to its manifest")
    journal = _Journal(session, cases)
    finalists: list[Slot] = []

    def work() -> None:
        for _, same in itertools.groupby(cases, lambda case: case.problem):
            first, starts = len(session.slots), list(same)
            for case in starts:
                _Search(session, journal, case, fixed, budget).run()
            finalists.extend(_final(session, session.slots[first:], starts))
        journal.remove()

    return _ranked(reported(session, "tune", cases, work), {slot.index for slot in finalists})


def _score(result: Result, by_wall: bool = False) -> float:
    return (result.wall_us.median if by_wall and result.wall_us else result.time_us) or math.inf


def _final(session: Session, slots: Sequence[Slot], starts: Sequence[Case]) -> list[Slot]:
    """The fastest of a noisy search was partly lucky, so the leaders are timed afresh, with the manifest's values."""
    by_wall = len({slot.result.strategy for slot in slots}) > 1
    timed = sorted((slot for slot in slots if slot.result.wall_us), key=lambda slot: _score(slot.result, by_wall))
    chosen = timed[:FINALISTS] + [slot for slot in timed[FINALISTS:] if _identity(slot.case) in map(_identity, starts)]
    Measurement(session, chosen, session.settings.time_s).run()
    session.release(chosen)
    return chosen


def _ranked(report: Report, finalists: set[int]) -> Report:
    """Fastest first within each problem, so that the winner is the baseline."""
    by_wall = len({result.strategy for result in report.results}) > 1
    problems = list(dict.fromkeys(params_text(result.kernel_params) for result in report.results))

    def rank(index: int) -> tuple[Any, ...]:
        result = report.results[index]
        return (
            problems.index(params_text(result.kernel_params)),
            not result.wall_us,
            index not in finalists,
            _score(result, by_wall),
        )

    order = sorted(range(len(report.results)), key=rank)
    report = replace(report, results=tuple(report.results[index] for index in order)).analysed()
    winners = [
        position
        for position, (index, result) in enumerate(zip(order, report.results, strict=True))
        if index in finalists and result.speedup and result.speedup.verdict is not Verdict.SLOWER
    ]
    return replace(report, winners=tuple(winners))


def _identity(case: Case) -> str:
    c = case.configuration
    return f"{c.variant.name} {case.strategy} {case.adapter} {params_text(dict(c.params))}"


class _Search:
    def __init__(self, session: Session, journal: _Journal, start: Case, fixed: Sequence[str], budget: int) -> None:
        self.session, self.journal, self.start, self.budget = session, journal, start, budget
        self.space = {name: values for name, values in start.configuration.variant.tune.items() if name not in fixed}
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
                self.budget, cases = len(cases) or 1, cases or [self.start]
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
            for (trial, _), slot in zip(asked, self._try([case for _, case in asked]), strict=True):
                study.tell(trial, _score(slot.result))
        if not self.done:
            self._try([self.start])

    def _proposals(self, study: Any, axes: dict[str, Any]) -> Iterator[tuple[Any, Case]]:
        import optuna

        seen: set[str] = set()
        dice, misses = random.Random(self.session.settings.seed), 0

        def case_at(point: dict[str, int]) -> Case | None:
            case = self.start.with_params({name: self.space[name][index] for name, index in point.items()})
            return case if _identity(case) not in seen and self._allowed(case) else None

        while misses < TRIES_FOR_EACH * self.budget:
            trial = study.ask(axes)
            if case := case_at(trial.params):
                seen.add(_identity(case))
                yield trial, case
                continue
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            # The sampler would offer the same point again, so a random new one is queued in its place.
            while (misses := misses + 1) < TRIES_FOR_EACH * self.budget:
                if case_at(point := {name: dice.randrange(len(values)) for name, values in self.space.items()}):
                    study.enqueue_trial(point)
                    break

    def _try(self, cases: Sequence[Case]) -> list[Slot]:
        session, slots = self.session, []
        group: list[Slot] = []
        for position, case in enumerate(cases):
            session.job.advance(f"Searching {case.configuration.variant.name}", self.done, self.budget)
            self.done += 1
            if not (slot := self.journal.recall(case)):
                group.append(slot := check_case(session, case, keep=True))
            slots.append(slot)
            if group and (position + 1 == len(cases) or is_full(session, group, cases[position + 1])):
                Measurement(session, group, session.settings.time_s * SCREENING_SHARE).run()
                session.release(group)
                self.journal.add(group)
                group = []
        return slots


@dataclass(frozen=True)
class _Entry:
    identity: str
    result: Result
    texts: dict[str, str]


class _Journal:
    """The finished rows of a search, a line each, so that an interrupted one resumes."""

    def __init__(self, session: Session, cases: Sequence[Case]) -> None:
        self.session, self.kernel = session, cases[0].configuration.kernel
        adapters = [session.job.engine.worker(case.adapter).open(session.job) for case in cases]
        inputs = {name: _describe_input(source) for name, source in cases[0].configuration.inputs.items()}
        about = (
            JOURNAL_FORMAT,
            self.kernel.path,
            self.kernel.manifest,
            session.settings,
            inputs,
            adapters,
            *map(_identity, cases),
        )
        self.path = data_folder() / "searches" / f"{text_key(repr(about))}.jsonl"
        self.entries: dict[str, _Entry] = {}
        with contextlib.suppress(OSError):
            for line in self.path.read_bytes().splitlines():
                # A kill may have cut the last line short, and a source may have been edited or removed since.
                with contextlib.suppress(msgspec.DecodeError, Error):
                    entry = msgspec.json.decode(line, type=_Entry)
                    sources = entry.result.sources.items()
                    if sources and all(
                        text_key(self.kernel.files.read(resolve(self.path, p))) == key for p, key in sources
                    ):
                        self.entries[entry.identity] = entry

    def params_of(self, start: Case) -> list[dict[str, Value]]:
        return [e.result.params for e in self.entries.values() if e.result.variant == start.configuration.variant.name]

    def recall(self, case: Case) -> Slot | None:
        if not (entry := self.entries.get(_identity(case))):
            return None
        slot = self.session.new_slot(case, len(self.session.slots), replace(self.session.settings, hard=False))
        self.session.slots.append(slot)
        self.session.texts |= entry.texts
        slot.result = entry.result
        # A group of its own, as its rounds were not this process's.
        self.session.update(
            slot, group=next(self.session.groups), notes=(*entry.result.notes, "from an earlier search")
        )
        return slot

    def add(self, slots: Sequence[Slot]) -> None:
        texts = self.session.texts
        entries = [
            _Entry(_identity(s.case), s.result, {key: texts[key] for key in s.result.sources.values()}) for s in slots
        ]
        with contextlib.suppress(OSError):  # Without a journal the search still works, and only cannot resume.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(b"".join(b"\n" + msgspec.json.encode(entry) for entry in entries))

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()


def _describe_input(source: Any) -> str:
    return digest(source) if isinstance(source, np.ndarray) else str(source.path) + source.key
