"""Times a case without wgpu's loop bounding, in turn with the case itself."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from gpuprof.devices.interface import Checks
from gpuprof.worker.checking import verdicts
from gpuprof.worker.pacing import Reading
from gpuprof.worker.runners import PlanRunner, Runner

FEWEST_PAIRS = 4
MOST_PAIRS = 16
BUDGET_S = 0.1


@dataclass(frozen=True)
class Unbounded:
    """Readings in pairs."""

    bounded: list[Reading]
    unbounded: list[Reading]


def time_unbounded(runner: PlanRunner, batch: int, evictor: Runner | None) -> Unbounded | None:
    """None if its outputs are then wrong, as a wrong kernel has no speed."""
    twin = runner.twin(Checks.BOUNDS)
    try:
        if not verdicts.judge(twin, replace(twin.compiler.settings, repeat=1), twin.announce)[0].passed:
            return None
        found = Unbounded([], [])
        sides = [(runner, found.bounded), (twin, found.unbounded)]
        started = time.monotonic()
        for pair in range(MOST_PAIRS):
            if pair >= FEWEST_PAIRS and time.monotonic() - started > BUDGET_S:
                break
            for side, readings in sides:
                readings.append(Reading.of(side.time(batch, evictor=evictor), batch))
            sides.reverse()
        return found
    finally:
        twin.release()
