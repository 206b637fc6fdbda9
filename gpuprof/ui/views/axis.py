"""A plot's axis, whose ticks read as the results table does."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg

from gpuprof.api.wording import time_unit

# What a tick's text needs, in pixels.
TICK_WIDTH = 48
TICK_HEIGHT = 22


def time_tick(us: float) -> str:
    """In the table's unit, but with just the digits that a tick has, however far the plot is zoomed."""
    if not us:
        return "0"
    size_us, unit = time_unit(abs(us))
    return f"{us / size_us:,.7g} {unit}"


class Axis(pg.AxisItem):  # type: ignore[misc]
    """Plain numbers on a log scale too, and no more of them than fit."""

    # Words a tick's value, where a bare number would not do.
    wording: Callable[[float], str] | None = None

    def updateAutoSIPrefix(self) -> None:
        """pyqtgraph would show 0.000004 as 4, and leave the factor out of a label that has no unit."""

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        if self.logMode:
            return self.logTickStrings(values)
        exact = [0 if abs(value) < spacing * 1e-6 else value for value in values]
        return [self.wording(value) if self.wording else f"{value:,.9g}" for value in exact]

    def logTickValues(self, low: float, high: float, size: float, _: Any) -> list[tuple[float | None, list[float]]]:
        if not -300 < low < high < 300:
            return []
        if high - low < 0.7:
            linear = pg.AxisItem.tickSpacing(self, 10**low, 10**high, size)[0][0]
            values = np.arange(math.ceil(10**low / linear), 10**high / linear) * linear
            return [(1.0, np.log10(values).tolist())]
        # How many ticks' texts a decade has room for.
        room = size / (high - low) / (TICK_WIDTH if self.orientation == "bottom" else TICK_HEIGHT)
        multiples = (1, 2, 5) if room > 3.3 else (1, 3) if room > 2.1 else (1,)
        decades = range(math.floor(low), math.ceil(high) + 1, max(1, math.ceil(1 / max(room, 0.01))))
        return [(1.0, [value for d in decades for m in multiples if low <= (value := d + math.log10(m)) <= high])]

    def logTickStrings(self, values: Sequence[float], *_: Any) -> list[str]:
        exact = [float(f"{10**value:.6g}") for value in values]
        return [self.wording(value) if self.wording else f"{value:,.10g}" for value in exact]
