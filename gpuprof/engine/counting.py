"""How much of each case is counted."""

from __future__ import annotations

from gpuprof.report.records import Command, Settings
from gpuprof.simulator.counting.census import Effort
from gpuprof.worker.explaining.counting import Counting

# A desktop's core gets through about 10⁹ in a second.
EXPLAIN_EFFORT = Effort(2.5e8, 5e9)
RUN_EFFORT = Effort(6e7, 1.5e9)
LIVE_EFFORT = Effort(4e7, 4e8)
# In a sweep of more cases than this each gets less, down to the least that still counts most kernels.
FULLY_COUNTED_CASES = 20
LEAST_SHARE = 0.25
RUN_FETCH_S = 0.2


def counting_for(command: Command, settings: Settings, cases: int, is_live: bool) -> Counting | None:
    """A check, or a run with the sanitizer off, counts only if it is asked to."""
    if settings.counts == "all":
        return Counting(None, settings.timeout_s, "try a smaller size")
    if command is Command.EXPLAIN:
        return Counting(EXPLAIN_EFFORT, settings.timeout_s, "try a smaller size, or give it time with --counts all")
    is_usual = command is Command.RUN and settings.sanitize != 0
    if not (is_usual if settings.counts is None else settings.counts):
        return None
    share = max(LEAST_SHARE, min(1.0, FULLY_COUNTED_CASES / cases))
    effort = LIVE_EFFORT if is_live else Effort(share * RUN_EFFORT.usual, share * RUN_EFFORT.most)
    return Counting(effort, RUN_FETCH_S, "`gpuprof explain` gives it longer")
