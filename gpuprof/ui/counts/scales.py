"""How hot a count is, from 0 to 1, and how it is written."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.api.reports import Counts, Tally
from gpuprof.api.wording import CountColumn

ESTIMATE_MARK = "≈"
# A share that is best at 1, and ratios that are best at 1. Every other count is an amount.
_SHARE = "active"
_RATIOS = ("sectors/ideal", "wavefronts/ideal", "per address")
# No ratio below this fills its bar, even if it is the worst: 1.25 is only a misaligned row.
_HOT_RATIO = 4.0


def heats(column: CountColumn, tallies: Sequence[Tally]) -> list[float]:
    """Amounts are set against the largest. A share or a ratio is as hot as it is wasteful."""
    values = [column.value(tally) or 0.0 for tally in tallies]
    if column.title == _SHARE:
        return [1 - value if value else 0.0 for value in values]
    if column.title in _RATIOS:
        worst = max([_HOT_RATIO, *values])
        return [max(0.0, value - 1) / (worst - 1) for value in values]
    if len(values) == 1:  # The largest of one is not hot.
        return [0.0]
    most = max(values, default=0.0) or 1.0
    return [value / most for value in values]


def marked(text: str, counts: Counts) -> str:
    """A figure that was scaled up from a sample says so wherever it stands."""
    return ESTIMATE_MARK + text if text and counts.is_estimate else text
