"""Every sample in order, filling in as they arrive."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Clock
from gpuprof.api.wording import format_time
from gpuprof.ui import widgets
from gpuprof.ui.marks import Mark, marks_of
from gpuprof.ui.rows import Data, Row
from gpuprof.ui.views.base import CLOCK_NAMES, CLOCKS_ABOUT, WIDE_SPREAD, View, clock_with_times, describe_batches
from gpuprof.ui.views.canvas import HOVER_PIXELS
from gpuprof.ui.views.legend import variant_entries
from gpuprof.ui.views.readout import Hit

# A longer series is drawn as the least and greatest of each stretch, so that no spike is lost.
MAX_POINTS = 1200
# With more cases than this, they share the points of so many, and have no warm-up or rings.
FEW_CASES = 12
# Of each curve, and of all together.
MOST_MARKS = 30
ALL_MARKS = 240
MOST_RINGS = 300
# Enough samples to tell whether a clock has times, and roughly what they are.
GLANCE = 100


def envelope(values: Data, start: int = 0, stop: int | None = None, most: int = MAX_POINTS) -> tuple[Data, Data]:
    """Positions and values to draw for `values[start:stop]`."""
    part = values[start:stop]
    if part.size <= most:
        return np.arange(start, start + part.size), part
    starts = np.arange(0, part.size, -(-2 * part.size // most))
    return np.repeat(starts + start, 2), np.column_stack(
        [np.fmin.reduceat(part, starts), np.fmax.reduceat(part, starts)]
    ).ravel()


def visible_stretch(plot: Any, offset: int = 0) -> tuple[int, int | None]:
    """All of a series, or the part that the user has zoomed to."""
    if plot.vb.autoRangeEnabled()[0]:
        return 0, None
    low, high = plot.viewRange()[0]
    return max(0, int(low) - offset - 1), max(0, int(high) - offset + 2)


def _glance(row: Row, clock: Clock) -> float | None:
    for series in (row.samples, row.warm_up):
        if (values := series.clock(clock)[:GLANCE]).size and not np.isnan(values).all():
            return float(np.nanmin(values))
    return None


class Curves(NamedTuple):
    samples: Any
    warm_up: Any
    marks: Any


class IterationsView(View):
    title = "Iterations"
    # For a low strip: the plot alone.
    is_compact = False

    def build(self) -> None:
        self.clock = self.chooser("Clock", list(CLOCK_NAMES), CLOCKS_ABOUT)
        self.log = widgets.check_box("Log scale", self._choose_scale, "Chosen for you where times differ widely")
        self.single = widgets.check_box(
            "Batch of 1", self._set_single, "Time every iteration on its own, from the next run"
        )
        self.canvas = self.add_canvas()
        if self.is_compact:
            self.controls.setContentsMargins(0, 0, 0, 0)
            self.canvas.legend.most_lines = 1
        else:
            self.add_controls(self.clock, self.log, self.single)
        self.point_at_cases(self.canvas, self._find)
        self.canvas.reframed.connect(self.redraw_soon)
        self.state.samples_arrived.connect(self.redraw_soon)
        self.state.setup_changed.connect(self.redraw_soon)
        self.curves: dict[Row, Curves] = {}
        self._has_chosen_scale = False
        self._clock = Clock.GPU
        # What the axes, the legend and each curve were last drawn for, as most redraws change few of them.
        self._framed: tuple[Any, ...] = ()
        self._listed: tuple[Any, ...] = ()
        self._filled: dict[Row, tuple[Any, ...]] = {}

    def _choose_scale(self, _: bool) -> None:
        self._has_chosen_scale = True
        self.redraw_soon()

    def _set_single(self, on: bool) -> None:
        self.state.setup.options["batch"] = "1" if on else ""
        self.state.setup_changed.emit()

    def draw(self) -> QWidget | str:
        shown = self.state.shown
        self.single.setChecked(self.state.setup.options.get("batch", "").strip() == "1")
        name = clock_with_times(self.clock.currentText(), lambda clock: any(_glance(row, clock) for row in shown))
        self._clock = CLOCK_NAMES[name]
        times = {row: time for row in shown if (time := _glance(row, self._clock))}
        if not (rows := self.picture(list(times))):
            self.curves = {}
            self._framed = ()
            return self.why_no_times(self._clock)
        if not self._has_chosen_scale:
            self.log.setChecked(max(times.values()) > WIDE_SPREAD * min(times.values()))
        marks = marks_of(self.state)
        self._frame(rows, name)
        for row in rows:
            self._fill(row, marks[row], len(rows))
        self._ring_outliers(rows)
        self._list(rows, marks)
        self.explain(describe_batches(rows))
        if missing := [row.label for row in shown if row.samples.count and row not in times]:
            self.explain(f" No {name} time for {', '.join(missing[:3])}.")
        if len(rows) > FEW_CASES:
            self.hint = "Hover to name a curve, and click to see it alone."
        elif len(shown) < len(self.state.rows):
            self.hint = "Click the background to see every case."
        if self.is_compact:
            self.caption.clear()
            self.hint = ""
        return self.canvas

    def _frame(self, rows: list[Row], name: str) -> None:
        """Starts afresh, unless the curves that are there can stay."""
        theme = self.state.theme
        is_few = len(rows) <= FEW_CASES
        framed = name, self.log.isChecked(), theme, is_few
        if framed == self._framed and self.curves.keys() <= set(rows):
            return
        self._framed = framed
        self._listed = ()
        self._filled = {}
        self.curves = {}
        self.canvas.start(theme)
        if self.is_compact:
            self.canvas.name_axes("", f"{name} time")
        else:
            self.canvas.name_axes("Sample (warm-up before 0)" if is_few else "Sample", f"{name} time for an iteration")
        self.canvas.show_times("left")
        self.canvas.plot.setLogMode(False, self.log.isChecked())
        self.canvas.add_rule(-0.5)
        self._rings = pg.ScatterPlotItem(size=11, brush=None, pen=theme.text)
        self.canvas.plot.addItem(self._rings)

    def _heights(self, times: Data) -> Data:
        return np.log10(times) if self.log.isChecked() else times

    def _fill(self, row: Row, mark: Mark, cases: int) -> None:
        plot = self.canvas.plot
        if row not in self.curves:
            dotted = pg.mkPen(mark.colour, style=Qt.PenStyle.DotLine)
            self.curves[row] = Curves(pg.PlotCurveItem(), pg.PlotCurveItem(pen=dotted), pg.ScatterPlotItem())
            for item in self.curves[row]:
                plot.vb.addItem(item)
                plot.items.append(item)  # So that it is cleared, without the cost of PlotItem.addItem.
        stretch = visible_stretch(plot)
        # Rounded, so that each new case does not redraw all the others.
        crowding = 2 ** math.ceil(math.log2(max(1, cases / FEW_CASES)))
        filled = row.samples, row.samples.count, row.warm_up.count, stretch, crowding, mark
        if filled == self._filled.get(row):
            return
        self._filled[row] = filled
        curves = self.curves[row]
        x, y = envelope(row.samples.clock(self._clock), *stretch, MAX_POINTS // crowding)
        y = self._heights(y)
        curves.samples.setData(x, y, pen=mark.colour, connect="finite", antialias=crowding == 1 and x.size < 300)
        most_marks = max(1, min(MOST_MARKS, ALL_MARKS // cases))
        marked = np.flatnonzero(np.isfinite(y))[:: -(1 + x.size // (most_marks + 1))]
        curves.marks.setData(x[marked], y[marked], **mark.spot(7))
        if cases <= FEW_CASES:
            x, y = envelope(row.warm_up.clock(self._clock))
            curves.warm_up.setData(x - row.warm_up.count, self._heights(y), connect="finite")

    def _ring_outliers(self, rows: list[Row]) -> None:
        points = [np.empty((0, 2))]
        for row in rows if len(rows) <= FEW_CASES else ():
            outliers = row.samples.outliers
            outliers = outliers[:: 1 + outliers.size * len(rows) // MOST_RINGS]
            points.append(np.column_stack([outliers, self._heights(row.samples.clock(self._clock)[outliers])]))
        rings = np.concatenate(points)
        self._rings.setData(pos=rings[np.isfinite(rings[:, 1])])

    def _list(self, rows: list[Row], marks: dict[Row, Mark]) -> None:
        labels = [row.label for row in rows]
        has_rings = bool(self._rings.data.size) and not self.is_compact
        if (listed := (labels, [marks[row] for row in rows], has_rings, self.canvas.width())) == self._listed:
            return
        self._listed = listed
        if len(rows) <= FEW_CASES and self.canvas.has_room_for([*labels, "outlier"] if has_rings else labels):
            entries = [(pg.ScatterPlotItem(**marks[row].spot()), row.label) for row in rows]
        else:
            entries = variant_entries(rows, marks)
        self.canvas.set_legend([*entries, (self._rings, "outlier")] if has_rings else entries)

    def _find(self, x: float, y: float) -> Hit | None:
        """The nearest sample of any curve."""
        pixel_width, pixel_height = self.canvas.plot.vb.viewPixelSize()
        reach = max(1.0, HOVER_PIXELS * pixel_width)
        found = []
        for row in self.curves:
            is_warm_up = x < -0.5 and len(self.curves) <= FEW_CASES
            times = (row.warm_up if is_warm_up else row.samples).clock(self._clock)
            first = -times.size if is_warm_up else 0
            places = np.arange(max(first, math.ceil(x - reach)), min(first + times.size, math.floor(x + reach) + 1))
            distances = np.hypot((places - x) / pixel_width, (self._heights(times[places]) - y) / pixel_height)
            if np.isfinite(distances).any():
                place = int(places[np.nanargmin(distances)])
                found.append((float(np.nanmin(distances)), row, place, times[place]))
        if not found:
            return None
        distance, row, place, time = min(found, key=lambda item: item[0])
        if distance > 2 * HOVER_PIXELS:
            return None
        which = "Warm-up" if place < 0 else f"Sample {place:,}"
        return Hit(f"{row.label}\n{which}: {format_time(float(time))}", row, (place, float(self._heights(time))))
