"""Times a group of cases: warm-up by load, a pilot, then shuffled rounds. docs/method.md gives the reasons."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpuprof.engine import calibration
from gpuprof.engine.clocks import BURST_S, Clocks
from gpuprof.engine.events import Sampled
from gpuprof.engine.session import Session, Slot
from gpuprof.engine.supervisor import Stopped
from gpuprof.report.analysis import summarise
from gpuprof.report.records import Check, Sample, Status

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

NO_TIMESTAMPS = "no usable GPU timestamps, so only wall time is given"


class Measurement:
    def __init__(self, session: Session, slots: Sequence[Slot], time_s: float) -> None:
        self.session, self.job, self.settings = session, session.job, session.settings
        self.slots, self.time_s = [slot for slot in slots if slot.result.check.runnable], time_s
        self.choices = list(dict.fromkeys(slot.case.adapter for slot in self.slots))
        self.clocks = {choice: Clocks(session, choice) for choice in self.choices}
        self.restarts = 0
        self._unbatched: list[Slot] = []
        self.group = next(session.groups)
        self.canary: dict[str, list[float]] = {choice: [] for choice in self.choices}

    def run(self) -> None:
        try:
            for slot in self.slots:
                slot.samples, slot.lone_samples, slot.pace = [], [], None
                self.session.ensure_loaded(slot)
            for choice in self.choices:
                self._warm_up(choice)
            for slot in self.slots:
                self._pace(slot)
                if self.clocks[slot.case.adapter].moved() < 0:
                    self._warm_up(slot.case.adapter)
            self._rounds()
        except Stopped:
            for slot in self._alive():
                if slot.samples:
                    self._record(slot, notes=(*_notes(slot), "stopped early"))
            raise
        self._conclude()

    def _alive(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.pace and slot.result.check.runnable]

    def _evictor(self, slot: Slot) -> int | None:
        if not self.settings.cold:
            return None
        evictor = calibration.fixture(self.session, slot.case.adapter, calibration.EVICTOR)
        if not evictor.pace:
            self.session.update(
                slot, check=Check(Status.UNSUPPORTED, f"cannot flush the cache: {evictor.result.message}")
            )
        return evictor.key

    def _pace(self, slot: Slot) -> None:
        batch = 1 if self.settings.cold else self.settings.batch
        slot.pace = self.session.pace(slot, batch, self._evictor(slot), self.time_s)

    def _warm_up(self, choice: str) -> None:
        mine = itertools.cycle([slot for slot in self.slots if slot.case.adapter == choice and not slot.samples])
        for share in self.clocks[choice].warm_up():
            self.job.advance("Warming up", share, 1)
            # These samples are only drawn, to show the ramp.
            if (slot := next(mine, None)) and not slot.pace and slot.result.work.dispatches < WARM_UP_DISPATCHES:
                self._pace(slot)
            if slot and slot.pace and slot.pace.sample_s < BURST_S:
                self._sample(slot, -1, 1)

    def _sample(self, slot: Slot, round_: int, count: int) -> None:
        assert slot.pace
        batch, most = slot.pace.batch, max(1, int(CALL_S / slot.pace.sample_s))
        for done in range(0, count, most):
            readings = self.session.call(slot, "sample", batch, min(most, count - done), self._evictor(slot))
            if not readings:
                return
            samples = tuple(Sample(round_, batch, r.wall_us, r.gpu_us, r.encode_us) for r in readings)
            if round_ >= 0:
                slot.samples += samples
            slot.result = replace(slot.result, tick_us=readings[-1].tick_us)
            self.job.emit(Sampled(slot.index, samples, warm_up=round_ < 0))

    def _sample_alone(self, slot: Slot, round_: int, count: int) -> None:
        """A batch of one also pays for its pass and its submit, so it is compared only with other batches of one."""
        rivals = (other for other in self._unbatched if other.case.problem == slot.case.problem)
        if slot.pace and slot.pace.batch > 1 and any(rivals):
            readings = self.session.call(slot, "sample", 1, min(max(count, SAMPLES_IN_A_ROUND), MAX_LONE_SAMPLES), None)
            slot.lone_samples += [Sample(round_, 1, r.wall_us, r.gpu_us, r.encode_us) for r in readings or ()]

    def _rounds(self) -> None:
        """The number of rounds is fixed here, before any of their samples is seen."""
        costs = {slot: slot.pace.sample_s for slot in self._alive() if slot.pace}
        if not costs:
            return
        self._unbatched = [slot for slot in costs if slot.pace and slot.pace.unbatched]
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
            for position, slot in enumerate(order):
                self.job.advance("Timing", (round_ - 1) * len(order) + position, rounds * len(order))
                if self._turn(slot, round_ - 1, max(1, round(self.time_s / rounds / costs[slot]))):
                    round_ = 0
                    break
            else:
                for choice in self.choices:
                    canary = calibration.fixture(self.session, choice, calibration.CANARY)
                    self.canary[choice] += calibration.time_fixture(self.session, canary, 1)

    def _turn(self, slot: Slot, round_: int, count: int) -> bool:
        """One case's samples of a round. Returns whether the rounds must start again.

        Samples are thrown away only on the canary's word that the clocks were low, and never for their own values.
        """
        choice = slot.case.adapter
        if not slot.loaded and self.session.ensure_loaded(slot):
            self._warm_up(choice)
        kept, kept_lone = len(slot.samples), len(slot.lone_samples)
        for again in (False, True):
            if slot.pace:
                self._sample(slot, round_, count)
                self._sample_alone(slot, round_, count)
            moved = self.clocks[choice].moved()
            if moved > 0 and self.restarts < MAX_RESTARTS:
                self.restarts += 1
                self.canary = {each: [] for each in self.choices}
                for other in self.slots:
                    other.samples, other.lone_samples = [], []
                return True
            if moved >= 0:
                break
            self._warm_up(choice)
            if not again:
                del slot.samples[kept:], slot.lone_samples[kept_lone:]
        return False

    def _record(self, slot: Slot, **changes: Any) -> None:
        canary = tuple(self.canary[slot.case.adapter])
        assert slot.pace
        timed = replace(
            slot.result,
            samples=tuple(slot.samples),
            lone_samples=tuple(slot.lone_samples),
            unbatched=slot.pace.unbatched,
            group=self.group,
            canary_us=canary,
            **changes,
        )
        slot.result = summarise(timed, self.settings)
        self.session.update(slot)

    def _conclude(self) -> None:
        alive = self._alive()
        for slot in alive:
            self._record(slot, notes=_notes(slot))
        rooflines = {
            choice: calibration.roofline(self.session, choice, self.clocks[choice].adapter, self.canary[choice])
            for choice in self.choices
            if any(slot.case.adapter == choice and slot.result.gpu_us for slot in alive)
        }
        for position, slot in enumerate(alive):
            assert slot.pace
            self.job.advance("Checking again", position, len(alive))
            if answer := self.session.call(slot, "conclude", slot.pace.batch, slot.settings):
                check, timeline = answer
                check = (
                    slot.result.check if check.runnable else replace(check, message=f"after timing, {check.message}")
                )
                roofline = rooflines.get(slot.case.adapter) if slot.result.gpu_us else None
                self._record(slot, check=check, timeline=timeline, roofline=roofline)
        for choice in self.choices:
            calibration.drop_fixture(self.session, choice, calibration.EVICTOR)


def _notes(slot: Slot) -> tuple[str, ...]:
    assert slot.pace
    notes = [*slot.pace.notes, *slot.check_notes]
    if slot.pace.unbatched:
        notes.append(f"timed in batches of one, each from a restored state, as {slot.pace.unbatched}")
    if slot.lone_samples:
        notes.append("also timed in batches of one, for its speedup against a case that allows no other")
    if not slot.case.configuration.is_onnx and not all(sample.gpu_us for sample in slot.samples):
        notes.append(NO_TIMESTAMPS)
    return tuple(notes)
