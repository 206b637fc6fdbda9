"""Every sample in order, filling in as they arrive."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Clock
from gpuprof.api.wording import format_time
from gpuprof.ui import widgets
from gpuprof.ui.rows import Data, Row
from gpuprof.ui.views.base import CLOCK_NAMES, View, describe_batches, swatch

# A longer series is drawn as the least and greatest of each stretch, so that no spike is lost.
MAX_POINTS = 1200
MAX_MARKS = 300
DOTTED_UP_TO = 150


def envelope(values: Data, start: int = 0, stop: int | None = None) -> tuple[Data, Data]:
    """Positions and values to draw for `values[start:stop]`."""
    part = values[start:stop]
    if part.size <= MAX_POINTS:
        return np.arange(start, start + part.size), part
    starts = np.arange(0, part.size, -(-2 * part.size // MAX_POINTS))
    return np.repeat(starts + start, 2), np.column_stack(
        [np.fmin.reduceat(part, starts), np.fmax.reduceat(part, starts)]
    ).ravel()


def visible_stretch(plot: Any, offset: int = 0) -> tuple[int, int | None]:
    """All of a series, or the part that the user has zoomed to."""
    if plot.vb.autoRangeEnabled()[0]:
        return 0, None
    low, high = plot.viewRange()[0]
    return max(0, int(low) - offset - 1), max(0, int(high) - offset + 2)


class IterationsView(View):
    title = "Iterations"

    def build(self) -> None:
        self.clock = self.chooser("Clock", list(CLOCK_NAMES))
        self.log = widgets.check_box("Log scale", self.redraw_soon)
        self.single = widgets.check_box(
            "Batch of 1", self._set_single, "Time every iteration on its own, from the next run"
        )
        self.readout = widgets.label(quiet=True)
        self.readout.setMinimumWidth(1)
        self.add_controls(self.clock, self.log, self.single, self.readout)
        self.canvas = self.add_canvas()
        self.canvas.scene().sigMouseMoved.connect(self._hover)
        self.canvas.plot.vb.sigRangeChangedManually.connect(self.redraw_soon)
        self.canvas.plot.autoBtn.clicked.connect(self.redraw_soon)
        self.state.samples_arrived.connect(self.redraw_soon)
        self.state.setup_changed.connect(self.redraw_soon)
        self._drawn: tuple[Any, ...] = ()
        self.curves: dict[Row, tuple[Any, Any, Any]] = {}

    def _set_single(self, on: bool) -> None:
        self.state.setup.options["batch"] = "1" if on else ""
        self.state.setup_changed.emit()

    def _measured(self, row: Row, clock: Clock) -> bool:
        return any(
            series.count and not np.isnan(series.clock(clock)[:100]).all() for series in (row.samples, row.warm_up)
        )

    def draw(self) -> QWidget | str:
        self.single.setChecked(self.state.setup.options.get("batch", "").strip() == "1")
        name = self.clock.currentText()
        if CLOCK_NAMES[name] is Clock.GPU and not any(self._measured(row, Clock.GPU) for row in self.state.shown):
            name = "Wall"
        self._clock = clock = CLOCK_NAMES[name]
        rows = self.rows_with(lambda row: self._measured(row, clock))
        plot = self.canvas.plot
        if not rows:
            self.curves = {}
            self._drawn = ()
            return self.why_no_times(clock)
        if (
            drawn := (rows, [row.label for row in rows], name, self.log.isChecked(), self.state.theme, self.width())
        ) != self._drawn:
            self._drawn = drawn
            self._make_curves(rows, name)
        start, stop = visible_stretch(plot)
        for row, (curve, warm_up, marks) in self.curves.items():
            values = row.samples.clock(clock)
            early = row.warm_up.clock(clock)
            x, y = envelope(values, start, stop)
            curve.setData(x, y, symbol="o" if x.size <= DOTTED_UP_TO else None, connect="finite")
            warm_up.setData(np.arange(-early.size, 0), early, connect="finite")
            outliers = row.samples.outliers
            outliers = outliers[:: 1 + outliers.size // MAX_MARKS]
            marks.setData(outliers, values[outliers])
        missing = [row.label for row in self.state.shown if row.samples.count and not self._measured(row, clock)]
        self.explain(describe_batches(rows))
        if missing:
            self.explain(f" No {name} time for {', '.join(missing[:3])}.")
        return self.canvas

    def _make_curves(self, rows: list[Row], name: str) -> None:
        theme = self.state.theme
        plot = self.canvas.plot
        self.canvas.start(theme)
        self.canvas.name_axes("Sample (warm-up before 0)", f"{name} time for an iteration (µs)")
        self.curves = {}
        for row in rows:
            colour = theme.case(row.index)
            self.curves[row] = (
                plot.plot(pen=pg.mkPen(colour), symbolSize=4, symbolBrush=colour, symbolPen=None, symbol=None),
                plot.plot(pen=pg.mkPen(colour, style=Qt.PenStyle.DotLine)),
                plot.plot(pen=None, symbol="o", symbolSize=10, symbolBrush=None, symbolPen=theme.text),
            )
        plot.addItem(pg.InfiniteLine(-0.5, pen=pg.mkPen(theme.quiet, style=Qt.PenStyle.DashLine)), ignoreBounds=True)
        plot.setLogMode(False, self.log.isChecked())
        ring = pg.ScatterPlotItem(size=10, brush=None, pen=theme.text)
        self.canvas.set_legend([*((swatch(theme.case(row.index)), row.label) for row in rows), (ring, "outlier")])

    def _hover(self, position: QPointF) -> None:
        point = self.canvas.plot.vb.mapSceneToView(position)
        found = []
        index = round(point.x())
        for row in self.curves:
            values = (row.samples if index >= 0 else row.warm_up).clock(self._clock)
            if -values.size <= index < values.size and (value := float(values[index])) > 0:
                found.append((abs((np.log10(value) if self.log.isChecked() else value) - point.y()), row.label, value))
        self.readout.setText(f"{min(found)[1]}, sample {index:,}: {format_time(min(found)[2])}" if found else "")
