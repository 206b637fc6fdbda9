"""Raises a GPU's clocks, and keeps them up. WebGPU cannot read them, so the canary kernel's speed stands for them."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Iterator

from gpuprof.engine import calibration
from gpuprof.engine.session import Session

# An idle H100 holds 345 MHz, steadily, through its first second of load, and may then climb in steps.
# The shorter time is enough only once the canary has reached a speed that is known to be this adapter's full one.
SHORTEST_WARM_UP_S = 0.5
LONGEST_WARM_UP_S = 3.0
SOFTWARE_WARM_UP_S = 0.1
# After this long without load, the clocks may have dropped.
STAYS_WARM_S = 0.5
BURST_S = 0.02
# Light cases let the clocks fall even while they run, so a burst comes between them this often.
BURST_INTERVAL_S = 0.1
# A change in the canary's time that is a change of clock, and not a boost clock's wandering.
CLOCK_STEP = 1.06


class Clocks:
    def __init__(self, session: Session, choice: str) -> None:
        self.session, self.choice = session, choice
        self.worker = session.job.engine.worker(choice)
        self.adapter = self.worker.open(session.job)

    def burst(self) -> float:
        """A short spell of heavy work. Returns the canary's time, or infinity if it cannot run."""
        worker, canary = self.worker, calibration.fixture(self.session, self.choice, calibration.CANARY)
        loaded_s, started = self._loaded_s(), time.monotonic()
        count = max(3, round(BURST_S / canary.pace.sample_s)) if canary.pace else 0
        times = calibration.time_fixture(self.session, canary, count)
        worker.loaded_at = time.monotonic()
        worker.loaded_s = loaded_s + (worker.loaded_at - started if times else math.inf)
        return statistics.median(times) if times else math.inf

    def _loaded_s(self) -> float:
        return self.worker.loaded_s if time.monotonic() - self.worker.loaded_at < STAYS_WARM_S else 0.0

    def warm_up(self) -> Iterator[float]:
        """By load, and not until steady: the slow plateau is as steady as the fast one. Yields the share done."""
        worker, software = self.worker, self.adapter.software
        shortest, longest = (SOFTWARE_WARM_UP_S,) * 2 if software else (SHORTEST_WARM_UP_S, LONGEST_WARM_UP_S)
        known = worker.canary_us or calibration.recorded_canary_us(self.session, self.choice, self.adapter)
        started = time.monotonic()
        while True:
            canary_us = self.burst()
            if known is None or software or canary_us == math.inf:
                done = worker.loaded_s >= longest
            else:
                done = worker.loaded_s >= shortest and (
                    canary_us < known * CLOCK_STEP or time.monotonic() - started > longest
                )
            if done:
                worker.canary_us = canary_us
                return
            yield worker.loaded_s / (shortest if known else longest)
            # What the caller did meanwhile was load of a kind, and the next burst will show if it was too little.
            worker.loaded_at = time.monotonic()

    def moved(self) -> int:
        """Between cases: 1 if the clocks have risen since the warm-up, -1 if they have fallen, and else 0."""
        worker = self.worker
        if self.adapter.software or time.monotonic() - worker.loaded_at < BURST_INTERVAL_S:
            return 0
        worker.loaded_at = time.monotonic()
        canary_us, known = self.burst(), worker.canary_us
        if known is None or known / CLOCK_STEP <= canary_us <= known * CLOCK_STEP:
            return 0
        worker.canary_us = min(known, canary_us)
        return 1 if canary_us < known else -1
