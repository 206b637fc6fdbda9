"""Times a group of cases: warm-up by load, a pilot, then shuffled rounds. docs/method.md gives the reasons."""

from __future__ import annotations

import itertools
import math
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from gpuprof.engine import calibration
from gpuprof.engine.events import Sampled
from gpuprof.engine.session import Session, Slot
from gpuprof.engine.supervisor import Stopped, Worker
from gpuprof.report.analysis import summarise
from gpuprof.report.records import Check, Sample, Status

# An idle H100 holds 345 MHz, steadily, through its first second of load.
WARM_UP_S = 1.5
SOFTWARE_WARM_UP_S = 0.1
# After this long without load, the clocks may have dropped.
STAYS_WARM_S = 0.5
LOAD_BURST_S = 0.02
MAX_ROUNDS = 24
MIN_ROUNDS = 5
# For a case so slow that the usual fewest rounds would overrun its budget tenfold.
MIN_ROUNDS_IF_SLOW = 3
# A round's median shrugs off one disturbed sample only if it has three.
SAMPLES_IN_A_ROUND = 3
# The longest that one call should take, so that plots fill in and Stop is heard.
CALL_S = 0.1

NO_TIMESTAMPS = "no usable GPU timestamps, so only wall time is given"


def apply_load(session: Session, choice: str) -> None:
    """A short burst of heavy work. The cases themselves may be too light to raise the clocks."""
    canary = calibration.fixture(session, choice, calibration.CANARY)
    worker, started = canary.worker, time.monotonic()
    loaded_s = _loaded_s(worker)
    if canary.pace:
        calibration.time_fixture(session, canary, max(1, round(LOAD_BURST_S / canary.pace.sample_s)))
    worker.loaded_at = time.monotonic()
    worker.loaded_s = loaded_s + (worker.loaded_at - started if canary.pace else math.inf)


def _loaded_s(worker: Worker) -> float:
    return worker.loaded_s if time.monotonic() - worker.loaded_at < STAYS_WARM_S else 0.0


class Measurement:
    def __init__(self, session: Session, slots: Sequence[Slot], time_s: float) -> None:
        self.session, self.job, self.settings = session, session.job, session.settings
        self.slots, self.time_s = [slot for slot in slots if slot.result.check.runnable], time_s
        self.choices = list(dict.fromkeys(slot.case.adapter for slot in self.slots))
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
        slot.pace = self.session.call(slot, "pace", 1 if one_at_a_time else self.settings.batch, self._evictor(slot), self.time_s)

    def _warm_up(self, choice: str) -> None:
        """By load, and not until stable: the slow plateau is as steady as the fast one."""
        worker = self.job.engine.worker(choice)
        duration = SOFTWARE_WARM_UP_S if worker.open(self.job).software else WARM_UP_S
        mine = [slot for slot in self.slots if slot.case.adapter == choice and not slot.samples]
        for slot in itertools.cycle(mine or [None]):
            if _loaded_s(worker) >= duration:
                return
            self.job.advance("Warming up", _loaded_s(worker), duration)
            apply_load(self.session, choice)
            # These samples are only drawn, to show the ramp.
            if slot and not slot.pace:
                self._pace(slot)
            if slot and slot.pace and slot.pace.sample_s < LOAD_BURST_S:
                self._sample(slot, -1, 1)
            worker.loaded_at = time.monotonic()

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
        for round_ in range(rounds):
            order = self._alive()
            shuffler.shuffle(order)
            for position, slot in enumerate(order):
                self.job.advance("Timing", round_ * len(order) + position, rounds * len(order))
                if not slot.loaded and self.session.ensure_loaded(slot):
                    self._warm_up(slot.case.adapter)
                if slot.pace:
                    self._sample(slot, round_, max(1, round(self.time_s / rounds / costs[slot])))
            for choice in self.choices:
                canary = calibration.fixture(self.session, choice, calibration.CANARY)
                self.canary[choice] += calibration.time_fixture(self.session, canary, 1)
                canary.worker.loaded_at = time.monotonic()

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
            choice: calibration.roofline(self.session, choice, self.job.engine.worker(choice).open(self.job))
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
