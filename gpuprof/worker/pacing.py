"""Finds the batch in which a case is timed: long enough to measure, and safe."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

from gpuprof.devices.interface import Timing
from gpuprof.kernel.catalog import is_calibration
from gpuprof.report.records import Sample
from gpuprof.worker import batching
from gpuprof.worker.runners import PlanRunner, Runner

MIN_SAMPLE_TICKS = 100
LONG_SAMPLE_US = 50_000
MAX_BATCH = 2**20

FRESH = "the manifest says fresh"


@dataclass(frozen=True)
class Pace:
    batch: int
    # All that a sample costs, with its reset and read-back.
    sample_s: float
    notes: tuple[str, ...]
    # Why the batch must be 1.
    unbatched: str = ""


@dataclass(frozen=True)
class Reading:
    """A timing without its spans, per iteration."""

    wall_us: float
    gpu_us: float | None
    encode_us: float | None
    tick_us: float

    @staticmethod
    def of(timing: Timing, batch: int) -> Reading:
        gpu_us = timing.gpu_us
        encode_us = timing.encode_us
        return Reading(
            timing.wall_us / batch, gpu_us and gpu_us / batch, encode_us and encode_us / batch, timing.tick_us
        )

    def sample(self, round_: int, batch: int) -> Sample:
        return Sample(round_, batch, self.wall_us, self.gpu_us, self.encode_us)


@dataclass(frozen=True)
class Pacer:
    runner: Runner
    evictor: Runner | None
    shortest_sample_us: float
    time_s: float

    def find(self, fixed: int | None) -> Pace:
        runner = self.runner
        configuration = runner.problem.configuration
        if configuration.variant.fresh and isinstance(runner, PlanRunner):
            runner.unbatched = FRESH
        batch, cost_s = self._grow(1 if runner.unbatched else fixed)
        settled = is_calibration(configuration.kernel) or runner.unbatched or batch <= runner.safe_batch
        if isinstance(runner, PlanRunner) and not settled:
            runner.unbatched = batching.why_unbatched(runner, batch)
            runner.safe_batch = batch
            if runner.unbatched:
                batch, cost_s = self._grow(1)
        return Pace(batch, cost_s, runner.notes, runner.unbatched)

    def _grow(self, fixed: int | None) -> tuple[int, float]:
        """The batch and a sample's cost. It doubles, so that cases of about the same speed get the same one."""
        batch = fixed or 1
        while True:
            timing, cost_s = self._settle(batch)
            growth = self._growth(timing, batch)
            if fixed or growth <= 1 or batch >= MAX_BATCH:
                return batch, cost_s
            batch <<= max(1, min(3, int(math.log2(growth))))

    def _growth(self, timing: Timing, batch: int) -> float:
        """How many times as long the sample should be."""
        # A timer that has not been seen to tick is coarser than the batch.
        ticks = timing.gpu_us / timing.tick_us if timing.gpu_us and timing.tick_us else 1
        wanted = max(MIN_SAMPLE_TICKS / ticks if timing.gpu else 0, self.runner.natural_batch / batch)
        # A batch grows past this for neither a coarse timer nor a strategy's overlap.
        longest_us = max(LONG_SAMPLE_US, min(self.time_s, 0.5) * 1e6)
        return max(self.shortest_sample_us / timing.wall_us, min(wanted, longest_us / 2 / timing.wall_us))

    def _settle(self, batch: int) -> tuple[Timing, float]:
        """The faster of two tries, as one may have been interrupted."""
        tries = [self._try(batch)]
        if tries[0][0].wall_us <= LONG_SAMPLE_US:
            tries.append(self._try(batch))
        return min(tries, key=lambda pair: pair[0].wall_us)

    def _try(self, batch: int) -> tuple[Timing, float]:
        started = time.perf_counter()
        timing = self.runner.time(batch, evictor=self.evictor, settling=True)
        return timing, time.perf_counter() - started
