"""Each case's speedup or median as a bar, with its interval."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Clock, Verdict
from gpuprof.api.wording import format_speedup, format_time, format_verdict
from gpuprof.ui.marks import Mark
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import CLOCK_NAMES, CLOCKS_ABOUT, WIDE_SPREAD, describe_median
from gpuprof.ui.views.stacked import StackedView

SPEEDUP = "Speedup"
BAR_HEIGHT = 0.6
# Round factors for the ticks on each side of 1.
FACTORS = (1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 1e3, 1e4, 1e5, 1e6)
TICK_PIXELS = 44


@dataclass(frozen=True)
class _Bar:
    value: float
    low: float
    high: float
    # Beside it, and in its read-out.
    figure: str
    details: str


def _speedup_bar(row: Row) -> _Bar | None:
    if not (speedup := row.result.speedup):
        return None
    details = format_speedup(speedup)
    if speedup.verdict is not Verdict.BASELINE:
        details += f"\nAgainst {speedup.baseline}, by {'GPU' if speedup.clock is Clock.GPU else 'wall'} time"
    figure = format_verdict(speedup)
    return _Bar(speedup.value, speedup.low or speedup.value, speedup.high or speedup.value, figure, details)


def _time_bar(row: Row, clock: Clock) -> _Bar | None:
    if not (estimate := row.result.estimate(clock)):
        return None
    median = estimate.median
    details = f"Median {describe_median(estimate)}"
    return _Bar(median, estimate.low or median, estimate.high or median, format_time(median), details)


def _factor_ticks(low: float, high: float, pixels: float) -> list[tuple[float, str]]:
    """Half as fast reads 2×, on the slower side, as it does in the table."""
    gap = TICK_PIXELS * (high - low) / max(pixels, 1)
    ticks = [(0.0, "1×")]
    last = 0.0
    for factor in FACTORS:
        if (place := math.log10(factor)) - last >= gap:
            ticks += [(place, f"{factor:,.10g}×"), (-place, f"{factor:,.10g}×")]
            last = place
    return ticks


class CompareView(StackedView):
    title = "Compare"

    def build(self) -> None:
        super().build()
        about = f"Speedup: over the baseline of the same size. {CLOCKS_ABOUT}"
        self.measure = self.chooser("Measure", [SPEEDUP, *CLOCK_NAMES], about)
        self.add_controls(self.measure, self.by_speed)
        self._bars: dict[Row, _Bar] = {}
        self._is_speedup = False
        self.canvas.plot.vb.sigResized.connect(self._tick_factors)

    def describe(self, row: Row) -> str:
        return self._bars[row].details

    def draw(self) -> QWidget | str:
        name = self.measure.currentText()
        speedups = [row.result.speedup for row in self.compared if row.result.speedup]
        if name == SPEEDUP and all(speedup.verdict is Verdict.BASELINE for speedup in speedups):
            # With nothing to compare, every bar would be empty.
            name = "GPU" if all(row.result.gpu_us for row in self.compared if row.result.wall_us) else "Wall"
        self._is_speedup = name == SPEEDUP
        found = {r: _speedup_bar(r) if self._is_speedup else _time_bar(r, CLOCK_NAMES[name]) for r in self.compared}
        self._bars = bars = {row: bar for row, bar in found.items() if bar}
        if not (rows := self.picture(list(bars))):
            return self.why_no_times(CLOCK_NAMES.get(name, Clock.WALL))
        sign = -1 if self._is_speedup else 1
        marks = self.stack(rows, lambda row: bars[row].figure, lambda row: sign * bars[row].value)
        if self._is_speedup:
            self._draw_speedups(marks)
        else:
            self._draw_times(marks, name)
        self.explain("Whiskers are 95% intervals.")
        if self._is_speedup:
            self.explain(" Speedup is by GPU time within a strategy, and else by wall time.")
        return self.canvas

    def _spans(self, rows: list[Row]) -> list[list[float]]:
        return [[bar.low, bar.value, bar.high] for bar in map(self._bars.__getitem__, rows)]

    def _draw_speedups(self, marks: dict[Row, Mark]) -> None:
        """On a log scale, where twice as fast and twice as slow are as long."""
        self._draw_bars(marks, np.log10(self._spans(list(marks))).tolist())
        lows, values, highs = np.log10(self._spans(list(self._bars))).T
        # One wild interval must not squeeze every bar.
        reach = max(2 * np.abs(values).max(), math.log10(2))
        low = min(0, max(lows.min(), -reach))
        high = max(0, min(highs.max(), reach))
        margin = max(0.08 * (high - low), 0.005)
        self.canvas.span(low - margin, high + margin)
        self.canvas.add_rule(0)
        self.canvas.name_axes("← slower | faster →", "")
        self._tick_factors()

    def _tick_factors(self, *_: object) -> None:
        plot = self.canvas.plot
        if self._is_speedup:
            low, high = plot.viewRange()[0]
            plot.getAxis("bottom").setTicks([_factor_ticks(low, high, plot.vb.width())])

    def _draw_times(self, marks: dict[Row, Mark], name: str) -> None:
        canvas = self.canvas
        lows, values, highs = np.array(self._spans(list(self._bars))).T
        canvas.show_times("bottom")
        if values.max() > WIDE_SPREAD * values.min():
            # A bar has no length on a log scale.
            self.mark_medians(list(marks.values()), np.log10(self._spans(list(marks))).tolist())
            canvas.plot.setLogMode(True, False)
            canvas.span(math.log10(lows.min()) - 0.1, math.log10(highs.max()) + 0.1)
            canvas.name_axes(f"{name} time (log scale)", "")
        else:
            self._draw_bars(marks, self._spans(list(marks)))
            canvas.span(0, 1.05 * min(highs.max(), 2 * values.max()))
            canvas.name_axes(f"{name} time for an iteration", "")

    def _draw_bars(self, marks: dict[Row, Mark], spans: list[list[float]]) -> None:
        fills = [pg.mkColor(mark.hue) for mark in marks.values()]
        for fill in fills:
            fill.setAlpha(130)
        ends = np.array([value for _, value, _ in spans])
        bars = pg.BarGraphItem(
            x0=np.minimum(ends, 0),
            width=np.abs(ends),
            y=-np.arange(len(marks)),
            height=BAR_HEIGHT,
            brushes=fills,
            pen=pg.mkPen(None),
        )
        self.canvas.plot.addItem(bars)
        self.mark_medians(list(marks.values()), spans)
