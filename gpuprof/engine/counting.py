"""How much of each case is counted."""

from __future__ import annotations

from gpuprof.report.records import Command, Settings
from gpuprof.worker.explaining.counting import Counting

# The simulator spends about this much effort in a second, on one core of 2024.
EFFORT_IN_A_SECOND = 5e8
EXPLAIN_EFFORT = 1.0 * EFFORT_IN_A_SECOND
RUN_EFFORT = 0.2 * EFFORT_IN_A_SECOND
# In a sweep of more cases than this each gets less, down to the least that still counts most kernels.
FULLY_COUNTED_CASES = 20
LEAST_SHARE = 0.25
RUN_FETCH_S = 0.2


def counting_for(command: Command, settings: Settings, cases: int) -> Counting | None:
    """With the sanitizer off, a run simulates nothing unless it is asked to."""
    if settings.counts == "all":
        return Counting(None, settings.timeout_s, "try a smaller size")
    if command is Command.EXPLAIN:
        return Counting(EXPLAIN_EFFORT, settings.timeout_s, "try a smaller size, or give it time with --counts all")
    if command is not Command.RUN or settings.counts is False or (settings.counts is None and settings.sanitize == 0):
        return None
    share = max(LEAST_SHARE, min(1.0, FULLY_COUNTED_CASES / cases))
    return Counting(share * RUN_EFFORT, RUN_FETCH_S, "`gpuprof explain` gives it longer")
