"""Times a group of cases: warm-up by load, a pilot, then shuffled rounds. docs/method.md gives the reasons."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gpuprof.engine import calibration, roofline
from gpuprof.engine.calibration import Fixture
from gpuprof.engine.events import Sampled, Settled
from gpuprof.engine.experiments import Experiments
from gpuprof.engine.loop_bounding import passes_unbounded, time_unbounded
from gpuprof.engine.session import Contender, Session
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.warm_up import BURST_S, Clocks, Movement
from gpuprof.report.analysis import summarise
from gpuprof.report.records import Check, Sample, Status
from gpuprof.worker.messages import Conclude, TakeSamples

MAX_ROUNDS = 24
MIN_ROUNDS = 5
# For a case so slow that the usual fewest rounds would overrun its budget tenfold.
MIN_ROUNDS_IF_SLOW = 3
# A round's median shrugs off one disturbed sample only if it has three.
SAMPLES_IN_A_ROUND = 3
# The longest that one call should take, so that plots fill in and Stop is heard.
CALL_S = 0.1
# In a round, and only beside a case that cannot be batched.
MAX_LONE_SAMPLES = 15
# Clocks climb in a step or two.
MAX_RESTARTS = 2
# A case with more dispatches than this would be too long a pause in the warm-up's load.
WARM_UP_DISPATCHES = 100
# With a smaller share of its samples stamped, a case has wall time alone.
STAMPED_SHARE = 0.5

NO_TIMESTAMPS = "no usable GPU timestamps, so only wall time is given"


class Measurement:
    def __init__(self, session: Session, contenders: Sequence[Contender], time_s: float) -> None:
        self.session = session
        self.job = session.job
        self.settings = session.settings
        self.time_s = time_s
        self.contenders = [contender for contender in contenders if contender.result.check.runnable]
        self.choices = list(dict.fromkeys(contender.case.adapter for contender in self.contenders))
        self.clocks = {choice: Clocks(session, choice) for choice in self.choices}
        self.restarts = 0
        self._unbatched: list[Contender] = []
        self.group = next(session.groups)
        self.canary: dict[str, list[float]] = {choice: [] for choice in self.choices}

    def run(self, with_unbounded: bool = False, explained: int = 0) -> None:
        """`explained` is how many cases share the job's time for experiments, if it has any."""
        for contender in self.contenders:
            contender.forget_samples()
            contender.pace = None
        loopers = [each for each in self.contenders if with_unbounded and passes_unbounded(self.session, each)]
        trials = [Experiments(self.session, each) for each in self.contenders if explained]
        try:
            for experiments in trials:
                experiments.make(explained)
            for contender in self.contenders:
                self.session.ensure_loaded(contender)
            for choice in self.choices:
                self._warm_up(choice)
            for contender in self.contenders:
                self._pace(contender)
                self._keep_warm(contender.case.adapter)
            self._rounds()
            for contender in loopers:
                keep_warm = partial(self._keep_warm, contender.case.adapter)
                time_unbounded(self.session, contender, self._evictor(contender), keep_warm)
            for experiments in trials:
                keep_warm = partial(self._keep_warm, experiments.contender.case.adapter)
                experiments.time(self.time_s, self._evictor(experiments.contender), keep_warm)
        except Stopped:
            for experiments in trials:
                experiments.abandon()
            for contender in self._alive():
                if contender.samples:
                    self._record(contender, "stopped early")
            raise
        self._conclude()
        for choice in self.choices:
            calibration.drop_fixture(self.session, choice, Fixture.EVICTOR)

    def _alive(self) -> list[Contender]:
        return [contender for contender in self.contenders if contender.pace and contender.result.check.runnable]

    def _evictor(self, contender: Contender) -> int | None:
        if not self.settings.cold:
            return None
        evictor = calibration.fixture(self.session, contender.case.adapter, Fixture.EVICTOR)
        if not evictor.pace:
            self.session.update(
                contender, check=Check(Status.UNSUPPORTED, f"cannot flush the cache: {evictor.result.message}")
            )
        return evictor.key

    def _pace(self, contender: Contender) -> None:
        batch = 1 if self.settings.cold else self.settings.batch
        contender.pace = self.session.pace(contender, batch, self._evictor(contender), self.time_s)

    def _keep_warm(self, choice: str) -> None:
        if self.clocks[choice].moved() is Movement.FELL:
            self._warm_up(choice)

    def _warm_up(self, choice: str) -> None:
        mine = itertools.cycle(
            [contender for contender in self.contenders if contender.case.adapter == choice and not contender.samples]
        )
        for share in self.clocks[choice].warm_up():
            self.job.advance("Warming up", share, 1)
            # These samples are only drawn, to show the ramp.
            if (
                (contender := next(mine, None))
                and not contender.pace
                and contender.result.work.commands < WARM_UP_DISPATCHES
            ):
                self._pace(contender)
            if contender and contender.pace and contender.pace.sample_s < BURST_S:
                self._sample(contender, -1, 1)

    def _sample(self, contender: Contender, round_: int, count: int) -> None:
        assert contender.pace
        batch = contender.pace.batch
        most = max(1, int(CALL_S / contender.pace.sample_s))
        for done in range(0, count, most):
            readings = self.session.call(
                contender, TakeSamples(contender.key, batch, min(most, count - done), self._evictor(contender))
            )
            if not readings:
                return
            samples = tuple(reading.sample(round_, batch) for reading in readings)
            if round_ >= 0:
                contender.samples += samples
            contender.result = replace(contender.result, tick_us=readings[-1].tick_us)
            self.session.emit(Sampled(contender.index, samples, warm_up=round_ < 0))

    def _sample_alone(self, contender: Contender, round_: int, count: int) -> None:
        """A batch of one also pays for its pass and its submit, so it is compared only with other batches of one."""
        rivals = (other for other in self._unbatched if other.case.problem == contender.case.problem)
        if contender.pace and contender.pace.batch > 1 and any(rivals):
            count = min(max(count, SAMPLES_IN_A_ROUND), MAX_LONE_SAMPLES)
            readings = self.session.call(contender, TakeSamples(contender.key, 1, count, None))
            contender.lone_samples += [reading.sample(round_, 1) for reading in readings or ()]

    def _rounds(self) -> None:
        """The number of rounds is fixed here, before any of their samples is seen."""
        costs = {contender: contender.pace.sample_s for contender in self._alive() if contender.pace}
        if not costs:
            return
        self._unbatched = [contender for contender in costs if contender.pace and contender.pace.unbatched]
        affordable = self.time_s / max(costs.values())
        fewest = MIN_ROUNDS if affordable > MIN_ROUNDS / 10 else MIN_ROUNDS_IF_SLOW
        rounds = max(
            fewest, min(MAX_ROUNDS, int(affordable / SAMPLES_IN_A_ROUND)), min(2 * MIN_ROUNDS, int(affordable))
        )
        # Which case goes first must not follow from the seed: that would favour the same one in every run.
        shuffler = random.Random()
        round_ = 0
        while round_ < rounds:
            order = self._alive()
            shuffler.shuffle(order)
            round_ += 1
            for position, contender in enumerate(order):
                self.job.advance("Timing", (round_ - 1) * len(order) + position, rounds * len(order))
                if self._turn(contender, round_ - 1, max(1, round(self.time_s / rounds / costs[contender]))):
                    round_ = 0
                    break
            else:
                for choice in self.choices:
                    canary = calibration.fixture(self.session, choice, Fixture.CANARY)
                    self.canary[choice] += calibration.time_fixture(self.session, canary, 1)

    def _turn(self, contender: Contender, round_: int, count: int) -> bool:
        """One case's samples of a round. Returns whether the rounds must start again.

        Samples are thrown away only on the canary's word that the clocks were low, and never for their own values.
        """
        choice = contender.case.adapter
        if not contender.loaded and self.session.ensure_loaded(contender):
            self._warm_up(choice)
        kept = len(contender.samples)
        kept_lone = len(contender.lone_samples)
        for again in (False, True):
            if contender.pace:
                self._sample(contender, round_, count)
                self._sample_alone(contender, round_, count)
            moved = self.clocks[choice].moved()
            if moved is Movement.ROSE and self.restarts < MAX_RESTARTS:
                self.restarts += 1
                self.canary = {each: [] for each in self.choices}
                for other in self.contenders:
                    other.forget_samples()
                return True
            if moved is not Movement.FELL:
                break
            self._warm_up(choice)
            if not again:
                del contender.samples[kept:], contender.lone_samples[kept_lone:]
        return False

    def _record(self, contender: Contender, *more_notes: str, **changes: Any) -> None:
        assert contender.pace
        samples = _usable(contender.samples)
        timed = replace(
            contender.result,
            samples=samples,
            lone_samples=_usable(contender.lone_samples),
            unbatched=contender.pace.unbatched,
            group=self.group,
            canary_us=tuple(self.canary[contender.case.adapter]),
            notes=(*_notes(contender, samples), *more_notes),
            **changes,
        )
        contender.result = summarise(timed, self.settings)
        self.session.update(contender)

    def _conclude(self) -> None:
        alive = self._alive()
        for contender in alive:
            self._record(contender)
        rooflines = {
            choice: roofline.limits_of(self.session, choice, self.clocks[choice].adapter, self.canary[choice])
            for choice in self.choices
            if any(contender.case.adapter == choice and contender.result.gpu_us for contender in alive)
        }
        for position, contender in enumerate(alive):
            assert contender.pace
            self.job.advance("Checking again", position, len(alive))
            call = Conclude(contender.key, contender.pace.batch, contender.settings)
            if concluded := self.session.call(contender, call):
                failed = replace(concluded.check, message=f"after timing, {concluded.check.message}")
                check = contender.result.check if concluded.check.runnable else failed
                limits = rooflines.get(contender.case.adapter) if contender.result.gpu_us else None
                self._record(contender, check=check, timeline=concluded.timeline, roofline=limits)
            self.session.emit(Settled(contender.index))


def _usable(samples: Sequence[Sample]) -> tuple[Sample, ...]:
    """Metal loses a timestamp now and then. That costs the sample, and not the case its GPU time."""
    stamped = tuple(sample for sample in samples if sample.gpu_us)
    return stamped if len(stamped) >= STAMPED_SHARE * len(samples) else tuple(samples)


def _notes(contender: Contender, samples: Sequence[Sample]) -> tuple[str, ...]:
    assert contender.pace
    notes = [*contender.pace.notes, *contender.check_notes]
    if contender.pace.unbatched:
        notes.append(f"timed in batches of one, each from a restored state, as {contender.pace.unbatched}")
    if contender.lone_samples:
        notes.append("also timed in batches of one, for its speedup against a case that allows no other")
    if not contender.case.configuration.is_onnx and not all(sample.gpu_us for sample in samples):
        notes.append(NO_TIMESTAMPS)
    if lost := len(contender.samples) - len(samples):
        notes.append(
            f"{lost:,} of {len(contender.samples):,} samples are left out, as their GPU timestamps were unusable"
        )
    return tuple(notes)
