"""How each case's samples are spread, in a row of its own."""

from __future__ import annotations

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Clock
from gpuprof.api.timings import Estimate
from gpuprof.api.wording import format_time
from gpuprof.ui import widgets
from gpuprof.ui.marks import Mark
from gpuprof.ui.rows import Data, Row
from gpuprof.ui.views.base import CLOCK_NAMES, CLOCKS_ABOUT, clock_with_times, describe_batches, describe_median
from gpuprof.ui.views.stacked import StackedView

MOST_BINS = 80
# So that a narrow histogram can be seen beside far ones, no bin is less than this share of the axis.
NARROWEST_BIN = 1 / 120
# Of a lane's height: where a histogram stands, below the middle; its tallest bin; and its lowest that has a sample.
FOOT = 0.28
TALLEST = 0.72
LOWEST = 0.08


class DistributionView(StackedView):
    title = "Distribution"

    def build(self) -> None:
        super().build()
        self.clock = self.chooser("Clock", list(CLOCK_NAMES), CLOCKS_ABOUT)
        about = "Divide each case's times by its median, to compare the spread of fast and slow cases"
        self.aligned = widgets.check_box("Align medians", self.redraw_soon, about)
        self.add_controls(self.clock, self.by_speed, self.aligned)
        self._clock = Clock.GPU

    def _estimate(self, row: Row) -> Estimate:
        estimate = row.result.estimate(self._clock)
        assert estimate
        return estimate

    def _places(self, row: Row, times: Data) -> Data:
        return np.log10(times / self._estimate(row).median if self.aligned.isChecked() else times)

    def describe(self, row: Row) -> str:
        estimate = self._estimate(row)
        ends = f"minimum {format_time(estimate.minimum)}, p95 {format_time(estimate.p95)}"
        return f"Median {describe_median(estimate)}\n{row.samples.count:,} samples: {ends}"

    def draw(self) -> QWidget | str:
        timed = [row for row in self.compared if row.samples.count]
        name = clock_with_times(self.clock.currentText(), lambda clock: any(r.result.estimate(clock) for r in timed))
        self._clock = clock = CLOCK_NAMES[name]
        if not (rows := self.picture(timed, lambda row: row.result.estimate(clock))):
            return self.why_no_times(clock)
        medians = {row: self._estimate(row).median for row in rows}
        marks = self.stack(rows, lambda row: format_time(medians[row]), medians.__getitem__)
        low, high = self._extent(rows)
        self.canvas.plot.setLogMode(True, False)
        self.canvas.span(low, high)
        left, right = self.canvas.plot.viewRange()[0]
        for place, (row, mark) in enumerate(marks.items()):
            self._draw_histogram(row, mark, -place - FOOT, NARROWEST_BIN * (right - left))
        self.mark_medians(list(marks.values()), [self._interval(row) for row in marks], FOOT)
        if self.aligned.isChecked():
            self.canvas.name_axes(f"{name} time over the median", "")
            self.canvas.plot.getAxis("bottom").wording = lambda ratio: f"{ratio:g}×"
        else:
            self.canvas.name_axes(f"{name} time (log scale)", "")
            self.canvas.show_times("bottom")
        self.explain(f"A mark is the median, with its 95% interval. {describe_batches(rows)}")
        return self.canvas

    def _interval(self, row: Row) -> list[float]:
        estimate = self._estimate(row)
        times = [estimate.low or estimate.median, estimate.median, estimate.high or estimate.median]
        return list(self._places(row, np.array(times)))

    def _extent(self, rows: list[Row]) -> tuple[float, float]:
        ends = []
        for row in rows:
            times = row.samples.clock(self._clock)
            ends += [*self._places(row, np.array([np.nanmin(times), np.nanmax(times)])), *self._interval(row)]
        margin = max(0.04 * (max(ends) - min(ends)), 1e-3)
        return min(ends) - margin, max(ends) + margin

    def _draw_histogram(self, row: Row, mark: Mark, foot: float, narrowest: float) -> None:
        places = self._places(row, row.samples.clock(self._clock))
        places = places[np.isfinite(places)]
        low = places.min()
        extent = places.max() - low
        wanted = min(MOST_BINS, math.ceil(2 * math.sqrt(places.size)))
        count = max(1, min(wanted, int(extent / narrowest)))
        width = max(narrowest, extent / count)
        counts = np.bincount(np.minimum((places - low) / width, count - 1).astype(int))
        bins = np.flatnonzero(counts)
        heights = np.maximum(LOWEST, TALLEST * counts[bins] / counts.max())
        fill = mark.colour
        fill.setAlpha(130)
        bars = pg.BarGraphItem(
            x0=low + width * bins, width=width, y0=foot, height=heights, brush=fill, pen=pg.mkPen(None)
        )
        self.canvas.plot.addItem(bars)
