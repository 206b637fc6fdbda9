"""Each case's median as a bar, with its interval."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Clock
from gpuprof.api.wording import format_speedup, format_time
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import CLOCK_NAMES, View

SPEEDUP = "Speedup"
ROW_HEIGHT = 17


@dataclass(frozen=True)
class _Bar:
    value: float
    low: float
    high: float
    text: str


class CompareView(View):
    title = "Compare"

    def build(self) -> None:
        self.measure = self.chooser("Measure", [SPEEDUP, *CLOCK_NAMES])
        self.add_controls(self.measure)
        self.canvas = self.add_canvas()

    def _bar(self, row: Row) -> _Bar | None:
        if (name := self.measure.currentText()) == SPEEDUP:
            s = row.result.speedup
            return _Bar(s.value, s.low or s.value, s.high or s.value, format_speedup(s)) if s else None
        e = row.result.estimate(CLOCK_NAMES[name])
        return _Bar(e.median, e.low or e.median, e.high or e.median, format_time(e.median)) if e else None

    def draw(self) -> QWidget | str:
        name = self.measure.currentText()
        theme = self.state.theme
        if not (rows := self.rows_with(self._bar, max(4, (self.pages.height() - 50) // ROW_HEIGHT))):
            return self.why_no_times(CLOCK_NAMES.get(name, Clock.WALL))
        bars = [bar for row in rows if (bar := self._bar(row))]
        self.canvas.start(theme)
        self._draw_bars(rows, bars)
        self._fit_axes(rows, bars)
        self.explain("Whiskers are 95% intervals.")
        if name == SPEEDUP:
            self.canvas.name_axes("Speedup over the baseline (×)", "")
            self.canvas.plot.addItem(pg.InfiniteLine(1, pen=pg.mkPen(theme.quiet, style=Qt.PenStyle.DashLine)))
            self.explain(" Speedup is by GPU time within a strategy, and else by wall time.")
        else:
            self.canvas.name_axes(f"{name} time for an iteration (µs)", "")
        return self.canvas

    def _draw_bars(self, rows: list[Row], bars: list[_Bar]) -> None:
        theme = self.state.theme
        plot = self.canvas.plot
        places = -np.arange(len(rows))
        values = np.array([bar.value for bar in bars])
        below = np.array([bar.value - bar.low for bar in bars])
        above = np.array([bar.high - bar.value for bar in bars])
        brushes = [theme.case(row.index) for row in rows]
        plot.showGrid(True, False, 0.15)
        plot.addItem(pg.BarGraphItem(x0=0, width=values, y=places, height=0.6, brushes=brushes, pen=pg.mkPen(None)))
        plot.addItem(pg.ErrorBarItem(x=values, y=places, left=below, right=above, beam=0.25, pen=theme.text))
        for place, bar in zip(places, bars, strict=True):
            note = pg.TextItem(bar.text, theme.text, anchor=(0, 0.5))
            plot.addItem(note, ignoreBounds=True)
            note.setPos(bar.high, place)

    def _shortened(self, labels: list[str]) -> list[str]:
        """Cut to fit beside the bars, but never so that two cases look alike."""
        for mode in (Qt.TextElideMode.ElideLeft, Qt.TextElideMode.ElideMiddle):
            short = [self.fontMetrics().elidedText(label, mode, self.width() * 2 // 5) for label in labels]
            if len(set(short)) == len(set(labels)):
                return short
        return labels

    def _fit_axes(self, rows: list[Row], bars: list[_Bar]) -> None:
        plot = self.canvas.plot
        metrics = self.fontMetrics()
        labels = self._shortened([row.label for row in rows])
        margin = max(map(metrics.horizontalAdvance, labels)) + 14
        plot.getAxis("left").setTicks([[(-place, label) for place, label in enumerate(labels)]])
        plot.getAxis("left").setWidth(margin)
        # Room on the right for each bar's text.
        room = max(60, self.width() - margin - 24)
        ends = [bar.high * room / max(room / 4, room - metrics.horizontalAdvance(bar.text) - 12) for bar in bars]
        plot.setXRange(0, max(ends), padding=0)
        plot.setYRange(-max(len(rows), 3) + 0.4, 0.6, padding=0)
