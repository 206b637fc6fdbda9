"""Raises a GPU's clocks, and keeps them up. WebGPU cannot read them, so the canary kernel's speed stands for them."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Iterator
from enum import Enum, auto

from gpuprof.engine import calibration, roofline
from gpuprof.engine.calibration import Fixture
from gpuprof.engine.session import Session
from gpuprof.report.adapter import AdapterKind

# An idle H100 holds 345 MHz, steadily, through its first second of load, and may then climb in steps.
# The shorter time is enough only once the canary has reached a speed that is known to be this adapter's full one.
SHORTEST_WARM_UP_S = 0.5
LONGEST_WARM_UP_S = 3.0
# An integrated GPU's clocks rise at once, and longer load only heats it.
LONGEST_INTEGRATED_WARM_UP_S = 1.0
SOFTWARE_WARM_UP_S = 0.1
# After this long without load, the clocks may have dropped.
STAYS_WARM_S = 0.5
BURST_S = 0.02
# Light cases let the clocks fall even while they run, so a burst comes between them this often.
BURST_INTERVAL_S = 0.1
# A change in the canary's time that is a change of clock, and not a boost clock's wandering.
CLOCK_STEP = 1.06
# A laptop's clocks wander this far as it throttles, and no load brings them back. After so many falls of less than
# this, the job stops chasing them: shared rounds keep its speedups true, and the drift is reported.
WANDERING_STEP = 1.4
SMALL_FALLS = 2


class Movement(Enum):
    STEADY = auto()
    ROSE = auto()
    FELL = auto()


class Clocks:
    def __init__(self, session: Session, choice: str) -> None:
        self.session = session
        self.choice = choice
        self.worker = session.job.engine.worker(choice)
        self.adapter = self.worker.open(session.job)

    @property
    def _step(self) -> float:
        return WANDERING_STEP if self.session.small_falls[self.choice] >= SMALL_FALLS else CLOCK_STEP

    def burst(self) -> float:
        """A short spell of heavy work. Returns the canary's time, or infinity if it cannot run."""
        worker = self.worker
        canary = calibration.fixture(self.session, self.choice, Fixture.CANARY)
        started = time.monotonic()
        loaded_s = worker.loaded_s if started - worker.loaded_at < STAYS_WARM_S else 0.0
        count = max(3, round(BURST_S / canary.pace.sample_s)) if canary.pace else 0
        times = calibration.time_fixture(self.session, canary, count)
        worker.loaded_at = time.monotonic()
        worker.loaded_s = loaded_s + (worker.loaded_at - started if times else math.inf)
        return statistics.median(times) if times else math.inf

    def _warm_up_limits(self) -> tuple[float, float]:
        if self.adapter.software:
            return SOFTWARE_WARM_UP_S, SOFTWARE_WARM_UP_S
        integrated = self.adapter.kind is AdapterKind.INTEGRATED
        return SHORTEST_WARM_UP_S, LONGEST_INTEGRATED_WARM_UP_S if integrated else LONGEST_WARM_UP_S

    def warm_up(self) -> Iterator[float]:
        """By load, and not until steady: the slow plateau is as steady as the fast one. Yields the share done."""
        worker = self.worker
        shortest, longest = self._warm_up_limits()
        known = worker.canary_us or roofline.recorded_canary_us(self.session, self.choice, self.adapter)
        started = time.monotonic()
        while True:
            canary_us = self.burst()
            if known is None or self.adapter.software or canary_us == math.inf:
                done = worker.loaded_s >= longest
            else:
                is_up = canary_us < known * self._step or time.monotonic() - started > longest
                done = is_up and worker.loaded_s >= shortest
            if done:
                worker.canary_us = canary_us
                return
            yield worker.loaded_s / (shortest if known else longest)
            # What the caller did meanwhile was load of a kind, and the next burst will show if it was too little.
            worker.loaded_at = time.monotonic()

    def moved(self) -> Movement:
        """Between cases: how the clocks stand against the end of the warm-up."""
        worker = self.worker
        if self.adapter.software or time.monotonic() - worker.loaded_at < BURST_INTERVAL_S:
            return Movement.STEADY
        worker.loaded_at = time.monotonic()
        canary_us = self.burst()
        known = worker.canary_us
        if known is None or known / self._step <= canary_us <= known * self._step:
            return Movement.STEADY
        if canary_us < known:
            worker.canary_us = canary_us
            return Movement.ROSE
        if canary_us < known * WANDERING_STEP:
            self.session.small_falls[self.choice] += 1
        return Movement.FELL
