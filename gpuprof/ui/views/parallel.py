"""Parallel coordinates: an axis for each param that was searched, and a line across them for each configuration."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPen

from gpuprof.api.choices import Value, spell
from gpuprof.api.reports import Clock
from gpuprof.api.wording import format_time, varying_params
from gpuprof.ui.marks import Mark
from gpuprof.ui.rows import Data, Row
from gpuprof.ui.views.canvas import HOVER_PIXELS, Canvas
from gpuprof.ui.views.legend import Entry, variant_entries
from gpuprof.ui.views.readout import Hit

# An axis runs from 0 to 1. Below it is the place for what has no value there.
NONE = -0.16
# Lines that share a value fan out over this height, the fastest on top, so that each can be followed.
FAN = 0.05
# The share of the lines that are drawn in full colour.
LEADING_SHARE = 0.25
MOST_LABELS = 9
MOST_TIME_LABELS = 5


@dataclass(frozen=True)
class _Axis:
    name: str
    # Of each line, and of each label.
    heights: Sequence[float]
    labels: Mapping[float, str]


def _value_axis(name: str, values: Sequence[Value | None]) -> _Axis:
    """Numbers rise, and all values are evenly spaced."""
    distinct = dict.fromkeys(value for value in values if value is not None)
    ordered = [
        *sorted(v for v in distinct if not isinstance(v, str)),
        *sorted(v for v in distinct if isinstance(v, str)),
    ]
    heights = {value: place / (len(ordered) - 1) if len(ordered) > 1 else 0.5 for place, value in enumerate(ordered)}
    labels = {heights[value]: spell(value) for value in ordered[:: math.ceil(len(ordered) / MOST_LABELS)]}
    if None in values:
        labels[NONE] = "none"
    return _Axis(name, [NONE if value is None else heights[value] for value in values], labels)


def _time_axis(name: str, times: Sequence[float | None]) -> _Axis:
    """On a log scale, with the fastest at the top."""
    known = [time for time in times if time]
    fastest = min(known, default=1.0)
    factor = max(known, default=1.0) / fastest
    heights = [1 - math.log(time / fastest, max(factor, 1 + 1e-9)) if time else NONE for time in times]
    shares = np.linspace(0, 1, MOST_TIME_LABELS if factor > 1 else min(1, len(known)))
    labels = {1 - share: format_time(fastest * factor**share) for share in shares}
    if len(known) < len(times):
        labels[NONE] = "not timed"
    return _Axis(name, heights, labels)


class ParallelPlot(Canvas):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.hideAxis("left")
        self.rows: list[Row] = []
        # A row for each line, and a column for each axis.
        self.heights: Data = np.empty((0, 0))
        self.axis_names: list[str] = []
        self._times: dict[Row, float] = {}

    def draw_search(self, marks: Mapping[Row, Mark], clock: Clock, roles: Mapping[str, Row | None]) -> None:
        """After `start`. The rows with `roles` stand out: "best", "defaults" and "selected"."""
        self._times = {row: estimate.median for row in marks if (estimate := row.result.estimate(clock))}
        self.rows = sorted(marks, key=lambda row: self._times.get(row, math.inf))
        axes = self._axes(clock)
        self.axis_names = [axis.name for axis in axes]
        self.heights = np.array([axis.heights for axis in axes]).T
        if len(self.rows) > 1:
            self.heights[:, :-1] += np.linspace(FAN / 2, -FAN / 2, len(self.rows))[:, None]
        self._draw_crowd(marks)
        entries = [self._draw_role(role, row) for role, row in roles.items() if row and row in marks]
        self.set_legend([*reversed(entries), *variant_entries(self.rows, marks)])
        self._draw_axes(axes)

    def _axes(self, clock: Clock) -> list[_Axis]:
        results = [row.result for row in self.rows]
        names = varying_params(results)
        names = [name for name in dict.fromkeys(n for r in results for n in r.own_params) if name in names]
        columns: list[tuple[str, Sequence[Value | None]]] = []
        if len({result.variant for result in results}) > 1 or not names:
            columns.append(("variant", [result.variant for result in results]))
        if len({result.strategy for result in results}) > 1:
            columns.append(("strategy", [result.strategy for result in results]))
        columns += [(name, [result.params.get(name) for result in results]) for name in names]
        times = [self._times.get(row) for row in self.rows]
        title = "GPU time" if clock is Clock.GPU else "Wall time"
        return [*(_value_axis(*column) for column in columns), _time_axis(title, times)]

    def _draw_lines(self, places: Sequence[int], pen: QPen) -> pg.PlotCurveItem:
        """As one item, since hundreds are slow to make."""
        count = len(self.axis_names)
        joined = np.tile(np.arange(count) < count - 1, len(places))
        xs = np.tile(np.arange(count), len(places))
        lines = pg.PlotCurveItem(xs, self.heights[list(places)].ravel(), connect=joined, pen=pen, antialias=True)
        self.plot.addItem(lines)
        return lines

    def _draw_crowd(self, marks: Mapping[Row, Mark]) -> None:
        leaders = math.ceil(LEADING_SHARE * len(self._times))
        # The more lines there are, the more of them lie on one another.
        faint = max(40, 130 - 2 * len(self.rows))
        bundles: dict[tuple[bool, str], list[int]] = {}
        for place, row in enumerate(self.rows):
            bundles.setdefault((place < leaders, marks[row].hue), []).append(place)
        for (is_leading, hue), places in sorted(bundles.items()):
            colour = QColor(hue)
            colour.setAlpha(220 if is_leading else faint)
            self._draw_lines(places, pg.mkPen(colour, width=1.3 if is_leading else 1))

    def _draw_role(self, role: str, row: Row) -> Entry:
        pens = {
            "best": pg.mkPen(self.theme.text, width=3),
            "defaults": pg.mkPen(self.theme.bad, width=2, style=Qt.PenStyle.DashLine),
            "selected": pg.mkPen(self.theme.keyword, width=3),
        }
        return self._draw_lines([self.rows.index(row)], pens[role]), role

    def _draw_axes(self, axes: Sequence[_Axis]) -> None:
        theme = self.theme
        metrics = self.fontMetrics()
        last = len(axes) - 1
        left, right = (
            max(map(metrics.horizontalAdvance, [*a.labels.values(), a.name[:8]])) + 18 for a in (axes[0], axes[-1])
        )
        gap = max(20, (self.width() - 20 - left - right) / last)
        backing = QColor(theme.base)
        backing.setAlpha(200)
        for x, axis in enumerate(axes):
            self.plot.addItem(pg.PlotCurveItem([x, x], [-FAN, 1 + FAN], pen=pg.mkPen(theme.quiet)))
            for y, text in axis.labels.items():
                label = pg.TextItem(text, theme.text, anchor=(0 if x == last else 1, 0.5), fill=backing)
                label.textItem.document().setDocumentMargin(1)
                label.setFont(self.font())
                self.plot.addItem(label, ignoreBounds=True)
                label.setPos(x + (4 if x == last else -4) / gap, y)
        names = [metrics.elidedText(axis.name, Qt.TextElideMode.ElideMiddle, int(gap) - 2) for axis in axes]
        bottom = self.plot.getAxis("bottom")
        bottom.setTicks([list(enumerate(names))])
        bottom.setStyle(textFillLimits=[(0, 2.0)], hideOverlappingLabels=False, tickLength=0)
        bottom.setPen(pg.mkPen(None))
        self.plot.showGrid(False, False)
        lowest = NONE if any(NONE in axis.labels for axis in axes) else 0
        self.plot.setRange(xRange=(-left / gap, last + right / gap), yRange=(lowest - 0.07, 1.07), padding=0)

    def find_line(self, x: float, y: float) -> Hit | None:
        last = len(self.axis_names) - 1
        if not self.rows or not -0.1 <= x <= last + 0.1:
            return None
        x = min(last, max(0, x))
        before = min(int(x), last - 1)
        ys = self.heights[:, before] + (x - before) * (self.heights[:, before + 1] - self.heights[:, before])
        place = int(np.abs(ys - y).argmin())
        if abs(ys[place] - y) > HOVER_PIXELS * self.plot.vb.viewPixelSize()[1]:
            return None
        row = self.rows[place]
        if row in self._times:
            outcome = f"{format_time(self._times[row])}: number {place + 1} of {len(self._times)} by time"
            outcome += f", but {row.result.outcome}" if row.result.error_faults else ""
        else:
            outcome = f"Not timed: {row.result.outcome}"
        return Hit(f"{row.label}\n{outcome}", row, (x, float(ys[place])))
