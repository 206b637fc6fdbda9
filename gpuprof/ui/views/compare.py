"""Each case's median as a bar, with its interval."""

from __future__ import annotations

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.wording import format_speedup, format_time
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import CLOCK_NAMES, View

SPEEDUP = "Speedup"
ROW_HEIGHT = 17


class CompareView(View):
    title = "Compare"

    def build(self) -> None:
        self.measure = self.chooser("Measure", [SPEEDUP, *CLOCK_NAMES])
        self.add_controls(self.measure)
        self.canvas = self.add_canvas()

    def _bar(self, row: Row) -> tuple[float, float, float, str] | None:
        """A value, its interval and its text."""
        if (name := self.measure.currentText()) == SPEEDUP:
            s = row.result.speedup
            return (s.value, s.low or s.value, s.high or s.value, format_speedup(s)) if s else None
        e = row.result.estimate(CLOCK_NAMES[name])
        return (e.median, e.low or e.median, e.high or e.median, format_time(e.median)) if e else None

    def draw(self) -> QWidget | str:
        name, theme, plot = self.measure.currentText(), self.state.theme, self.canvas.plot
        if not (rows := self.rows_with(self._bar, max(4, (self.pages.height() - 50) // ROW_HEIGHT))):
            return self.why_no_times(CLOCK_NAMES.get(name, "wall"))
        bars = [bar for row in rows if (bar := self._bar(row))]
        values, lows, highs = (np.array([bar[part] for bar in bars]) for part in range(3))
        places, metrics = -np.arange(len(rows)), self.fontMetrics()
        self.canvas.start(theme)
        self.canvas.name_axes(
            "Speedup over the baseline (×)" if name == SPEEDUP else f"{name} time for an iteration (µs)", ""
        )
        plot.showGrid(True, False, 0.15)
        plot.addItem(
            pg.BarGraphItem(
                x0=0,
                width=values,
                y=places,
                height=0.6,
                brushes=[theme.case(row.index) for row in rows],
                pen=pg.mkPen(None),
            )
        )
        plot.addItem(
            pg.ErrorBarItem(x=values, y=places, left=values - lows, right=highs - values, beam=0.25, pen=theme.text)
        )
        for place, (_, _, high, text) in zip(places, bars, strict=True):
            plot.addItem(note := pg.TextItem(text, theme.text, anchor=(0, 0.5)), ignoreBounds=True)
            note.setPos(high, place)
        if name == SPEEDUP:
            plot.addItem(pg.InfiniteLine(1, pen=pg.mkPen(theme.quiet, style=Qt.PenStyle.DashLine)))
        labels = [metrics.elidedText(row.label, Qt.TextElideMode.ElideLeft, self.width() * 2 // 5) for row in rows]
        plot.getAxis("left").setTicks([list(zip(places.tolist(), labels, strict=True))])
        plot.getAxis("left").setWidth(margin := max(map(metrics.horizontalAdvance, labels)) + 14)
        # Room on the right for each bar's text.
        room = max(60, self.width() - margin - 24)
        plot.setXRange(
            0,
            max(high * room / max(room / 4, room - metrics.horizontalAdvance(text) - 12) for _, _, high, text in bars),
            padding=0,
        )
        plot.setYRange(-max(len(rows), 3) + 0.4, 0.6, padding=0)
        self.explain(
            "Whiskers are 95% intervals."
            + " Speedup is by GPU time within a strategy, and else by wall time." * (name == SPEEDUP)
        )
        return self.canvas
