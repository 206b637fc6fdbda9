"""Simulates a case that has been checked, within a budget, and says what is wrong with it."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpuprof.devices.interface import Progress
from gpuprof.errors import Cause, Location
from gpuprof.report.adapter import Implementation
from gpuprof.report.count_text import name_lines
from gpuprof.report.faults import Fault, FaultCode, Note, Simulation
from gpuprof.report.records import Check, Result, Settings, Status
from gpuprof.report.text import format_roughly
from gpuprof.simulator.observer import Oddity
from gpuprof.simulator.observers.barriers import Barriers
from gpuprof.simulator.observers.bounds import Bounds, overrun_fault
from gpuprof.simulator.observers.ordering import Ordering
from gpuprof.simulator.observers.race_reports import race_faults
from gpuprof.simulator.observers.races import Races
from gpuprof.simulator.observers.undefined import Undefineds
from gpuprof.simulator.observers.uninitialised import Uninitialised
from gpuprof.simulator.stops import Endless, NotSimulated, OutOfTime, Stop
from gpuprof.wgsl.source import GENERATED
from gpuprof.wgsl.syntax.words import SUBGROUP_VALUES
from gpuprof.worker.activities import Activity
from gpuprof.worker.checking import verdicts
from gpuprof.worker.runners import Runner
from gpuprof.worker.simulating import freedoms, guards, influence, stray_reads
from gpuprof.worker.simulating.clues import element_clues
from gpuprof.worker.simulating.device_state import DeviceState
from gpuprof.worker.simulating.failures import as_stops
from gpuprof.worker.simulating.reruns import Outputs, Reruns
from gpuprof.worker.simulating.runner import not_simulated, suspect_loop
from gpuprof.worker.simulating.subject import Subject

# Of the budget, for the first tour of a kernel that will be played again at other subgroup sizes or in other orders.
FIRST_TOUR_SHARE = 0.5
# Once something looks wrong, it is worth this much more to be sure.
FOLLOW_UP_S = 2.0
# Each costs a replay.
MOST_UNDEFINED_PLACES = 8


@dataclass(frozen=True)
class Sanitizing:
    budget_s: float
    hard: bool = False
    # Its pin comes again with each edit, so what was found is kept for the next job.
    is_live: bool = False


@dataclass(frozen=True)
class Sanitized:
    faults: tuple[Fault, ...]
    simulation: Simulation
    # A line of any other file is named with that file.
    main_path: str = ""

    def applied_to(self, result: Result) -> Result:
        return replace(result, check=self._judged(result.check), faults=self.faults, simulation=self.simulation)

    def _judged(self, check: Check) -> Check:
        errors = [fault for fault in self.faults if fault.is_error]
        if not errors:
            return check
        first = (f"{fault.code} at {name_lines([fault.location], self.main_path)}" for fault in errors[:3])
        named = ", ".join(dict.fromkeys(first))
        message = "; ".join(filter(None, (named, check.message)))
        if not check.runnable:
            return replace(check, status=Status.FAIL, message=message)
        return Check(Status.FAIL, message, check.outputs if check.passed else (), cause=Cause.FAULT)


def sanitize(
    subject_of: Callable[[], Subject],
    runner: Runner,
    settings: Settings,
    request: Sanitizing,
    check: Check,
    outputs: Outputs,
    progress: Progress,
) -> Sanitized:
    """What goes wrong in the simulator never fails a case."""
    try:
        with as_stops():
            return _Sanitizer(subject_of, runner, settings, request).run(check, outputs, progress)
    except Stop as stop:
        return Sanitized((), Simulation(0.0, not_simulated(stop)))


class _Sanitizer:
    def __init__(
        self, subject_of: Callable[[], Subject], runner: Runner, settings: Settings, request: Sanitizing
    ) -> None:
        self.deadline = time.monotonic() + request.budget_s
        runner.announce(Activity.SIMULATING)
        self.runner = runner
        self.settings = settings
        self.request = request
        self.subject = subject_of()
        self.tour = self.subject.tour(settings.timeout_s)
        self.device = DeviceState(self.subject, runner)
        self.bounds = Bounds()
        self.races = Races()
        self.barriers = Barriers()
        self.undefineds = Undefineds()
        self.ordering = Ordering()
        self.uninitialised = Uninitialised(self._without_init())
        # What there was no time for.
        self.untried: list[str] = []

    def _without_init(self) -> dict[str, int]:
        problem = self.subject.problem
        unset = [r for r in self.subject.plan.resources if r.name in problem.buffers and r.name not in problem.inputs]
        return {each.name: each.size_bytes for each in unset if self.subject.program.reads(each.name)}

    def run(self, check: Check, outputs: Outputs, progress: Progress) -> Sanitized:
        is_hard = self.settings.hard or self.subject.problem.pattern is not None
        reruns = Reruns(self.subject, self.tour, outputs, partial(verdicts.verdict_on, self.runner, hard=is_hard))
        try:
            self._tour(progress)
            faults = self._seen()
            if not self._must_be_mended(faults) and self.tour.visits and not self._cannot_run:
                faults += self._by_playing_again(reruns)
            faults += self._undefined(reruns, faults)
            clues = tuple(self._clues(reruns, check, faults))
        finally:
            self.device.close()
        faults = [self._as_allowed(fault) for fault in faults if fault.location.path != GENERATED]
        ordered = sorted(faults, key=lambda fault: (not fault.is_error, fault.location.path, fault.location.line))
        main_path = str(self.subject.program.stages[0].stage.source)
        return Sanitized(tuple(ordered), Simulation(self.tour.share, self._limit(), clues), main_path)

    def _must_be_mended(self, faults: Iterable[Fault | None]) -> bool:
        """What may follow from such a fault is left out until then. One that is allowed stays, and so hides nothing."""
        allowed = self.subject.program.configuration.variant.allow
        return any(fault and fault.is_error and fault.code not in allowed for fault in faults)

    @property
    def _cannot_run(self) -> bool:
        return self.tour.stop is not None and not isinstance(self.tour.stop, OutOfTime)

    def _tour(self, progress: Progress) -> None:
        observers = [self.bounds, self.races, self.barriers, self.undefineds, self.ordering, self.uninitialised]
        share = 1.0
        with contextlib.suppress(NotSimulated):  # The tour will say so.
            if self._subgroup_values() is not None or any(code.has_atomics for code in self.subject.codes()):
                share = FIRST_TOUR_SHARE
        self.tour.go(observers, progress, share * max(0.0, self.deadline - time.monotonic()), self.device.fetch)

    def _follow_up(self) -> float:
        return time.monotonic() + max(FOLLOW_UP_S, 2 * self.request.budget_s)

    def _seen(self) -> list[Fault]:
        deadline = self._follow_up()
        overruns = []
        for cause in self.bounds.causes():
            every = self.bounds.overruns.values()
            matters = bool(cause[0].writes) or stray_reads.changes_what_is_stored(self.tour, cause, every, deadline)
            overruns.append(overrun_fault(cause, matters))
        barriers = self.barriers.faults()
        # A barrier that some miss leaves races, and a read that races may come before its write.
        races = [] if self._must_be_mended(barriers) else race_faults(self.races.conflicts.values())
        raced = {conflict.variable for conflict in self.races.conflicts.values()}
        unset = [fault for fault in self.uninitialised.faults() if fault.variable not in raced]
        return [*guards.joined(overruns, races, self.races.conflicts.values()), *barriers, *unset]

    def _subgroup_values(self) -> dict[Location, str] | None:
        """None unless the subgroup size is the GPU's to choose. A kernel that asks the adapter for it has chosen."""
        codes = [code for code in self.subject.codes() if code.has_open_size]
        if not codes or self.subject.asks_subgroup_size:
            return None
        return {c.locate(member): name for c in codes for name, member in c.inputs.items() if name in SUBGROUP_VALUES}

    def _by_playing_again(self, reruns: Reruns) -> list[Fault]:
        reruns.deadline = self.deadline
        found = []
        known = {*self.bounds.overruns, *(fault.location for fault in self.barriers.faults())}
        known |= {
            each.place(side)
            for each in self.races.conflicts.values()
            if not each.same_value
            for side in (each.earlier, each.later)
        }
        if self.ordering.suspects:
            with self._unless_out_of_time("other orders of invocations"):
                if not self.tour.is_complete:
                    raise OutOfTime  # Only a whole iteration has outputs to judge.
                found.append(freedoms.order_fault(reruns, self.ordering.suspects.values(), known))
        if not self._must_be_mended(found) and (values := self._subgroup_values()) is not None:
            calls = {
                lanes.batch.launch.locate(node): lanes.batch.launch.module.text(node).partition("(")[0]
                for node, lanes in self.ordering.collectives.items()
            }
            with self._unless_out_of_time("other subgroup sizes"):
                if places := calls or values:
                    found.append(freedoms.subgroup_fault(reruns, places, known, self.request.hard))
        return [fault for fault in found if fault]

    @contextlib.contextmanager
    def _unless_out_of_time(self, what: str) -> Iterator[None]:
        try:
            yield
        except Stop:
            self.untried.append(what)

    def _undefined(self, reruns: Reruns, others: list[Fault]) -> list[Fault]:
        if self._must_be_mended(others):
            return []
        needs_a_size = any(fault.code is FaultCode.SUBGROUP_SIZE for fault in others)
        passed_over = (Oddity.NAN, Oddity.INACTIVE_LANE) if needs_a_size else (Oddity.NAN,)
        found = [odd for odd in self.undefineds.found.values() if odd.oddity not in passed_over]
        places = list(dict.fromkeys(odd.location for odd in found if odd.oddity is not Oddity.INTEGER_DIVISION))
        spoiled: dict[Location, str] = {}
        if places and self.runner.expected and not self._cannot_run:
            is_usual = all(odd.oddity is Oddity.INACTIVE_LANE for odd in found)
            reruns.deadline = self.deadline if is_usual else self._follow_up()
            with contextlib.suppress(Stop):
                spoiled = influence.spoiled_elements(reruns, places[:MOST_UNDEFINED_PLACES])
        lines: dict[tuple[str, int], Fault] = {}
        for odd in sorted(found, key=lambda odd: odd.location not in spoiled):
            if odd.location in spoiled or odd.oddity is not Oddity.INACTIVE_LANE:
                lines.setdefault((odd.location.path, odd.location.line), odd.fault(spoiled.get(odd.location, "")))
        return list(lines.values())

    def _clues(self, reruns: Reruns, check: Check, faults: list[Fault]) -> Iterator[Note]:
        if isinstance(self.tour.stop, Endless) or not (check.runnable or self.tour.share):
            yield from filter(None, [suspect_loop(self.tour.stop)])
        if not check.wrong or self._cannot_run:
            return
        reruns.deadline = self._follow_up()
        with contextlib.suppress(Stop):
            yield from self._element_clues(check, reruns.deadline)
        is_on_device = self.runner.adapter.implementation is not Implementation.SIMULATOR
        if is_on_device and self.tour.is_complete and not (faults or self.untried) and reruns.baseline_check.passed:
            yield Note(
                "the simulator's outputs are right, and it finds no fault, so the driver or its compiler is the "
                "suspect; if the errors are small, WGSL may allow them, as it does of sin, exp and the like"
            )

    def _element_clues(self, check: Check, deadline: float) -> list[Note]:
        return element_clues(self.subject, self.tour, check, deadline, self.device.fetch)

    def _as_allowed(self, fault: Fault) -> Fault:
        configuration = self.subject.program.configuration
        if configuration.kernel.guessed:
            return replace(fault, severity="warning", remedy=f"unless the guessed values cause it, {fault.remedy}")
        return replace(fault, severity="warning") if fault.code in configuration.variant.allow else fault

    def _limit(self) -> str:
        tour = self.tour
        if tour.stop and self._cannot_run:
            return not_simulated(tour.stop)
        budget_s = self.request.budget_s
        timeout = f"the timeout of {self.settings.timeout_s:g} s"
        spent = f"{format_roughly(budget_s)} s" if budget_s < math.inf else timeout
        if not tour.share:
            remedy = "give it longer with --sanitize SECONDS" if budget_s < math.inf else "raise --timeout"
            return f"no workgroup ran to its end in {spent}; check a smaller size, or {remedy}"
        untried = " or ".join(self.untried)
        if tour.is_complete:
            return untried and f"{spent} left no time for {untried}"
        return f"that is what fitted in {spent}" + (untried and f", with no time for {untried}")
