"""Times a group of cases: warm-up by load, a pilot, then shuffled rounds. docs/method.md gives the reasons."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace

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
        self.group = next(session.groups)
        self.canary: dict[str, list[float]] = {choice: [] for choice in self.choices}

    def run(self) -> None:
        try:
            for slot in self.slots:
                slot.samples, slot.pace = [], None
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
                    self._record(slot, notes=(*slot.result.notes, "stopped early"))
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
        one_at_a_time = self.settings.cold or slot.case.configuration.variant.fresh
        slot.pace = self.session.call(
            slot, "pace", 1 if one_at_a_time else self.settings.batch, self._evictor(slot), self.time_s
        )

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

    def _rounds(self) -> None:
        """The number of rounds is fixed here, before any of their samples is seen."""
        costs = {slot: slot.pace.sample_s for slot in self._alive() if slot.pace}
        if not costs:
            return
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
        kept = len(slot.samples)
        for again in (False, True):
            if slot.pace:
                self._sample(slot, round_, count)
            moved = self.clocks[choice].moved()
            if moved > 0 and self.restarts < MAX_RESTARTS:
                self.restarts += 1
                self.canary = {each: [] for each in self.choices}
                for other in self.slots:
                    other.samples = []
                return True
            if moved >= 0:
                break
            self._warm_up(choice)
            if not again:
                del slot.samples[kept:]
        return False

    def _record(self, slot: Slot, **changes: object) -> None:
        canary = tuple(self.canary[slot.case.adapter])
        timed = replace(slot.result, samples=tuple(slot.samples), group=self.group, canary_us=canary, **changes)  # type: ignore[arg-type]
        slot.result = summarise(timed, self.settings)
        self.session.update(slot)

    def _conclude(self) -> None:
        alive = self._alive()
        for slot in alive:
            assert slot.pace
            hard = [note for note in slot.result.notes if "hard check" in note]
            untimed = not slot.case.configuration.is_onnx and not all(sample.gpu_us for sample in slot.samples)
            self._record(slot, notes=(*slot.pace.notes, *hard, *[NO_TIMESTAMPS] * untimed))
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
