"""Each case against its adapter's measured limits."""

from __future__ import annotations

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Clock
from gpuprof.api.wording import format_number, format_time
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import View, swatch


class RooflineView(View):
    title = "Roofline"

    def build(self) -> None:
        self.canvas = self.add_canvas()

    def draw(self) -> QWidget | str:
        rows = self.rows_with(lambda row: row.result.roofline and row.result.gb_per_s)
        if not rows:
            if any(row.result.roofline for row in self.state.shown):
                return 'Give the manifest `bytes`, and `flops` if it computes much: for example, bytes = "8 * n".'
            return self.why_no_times(Clock.GPU)
        # One adapter's limits say nothing of another's cases.
        roof = rows[0].result.roofline
        rows = [row for row in rows if row.result.roofline == roof]
        assert roof
        self.canvas.start(self.state.theme)
        if all(row.result.gflop_per_s for row in rows):
            self.canvas.name_axes("Arithmetic intensity (FLOP for each byte)", "GFLOP/s")
            points = [
                ((r.result.work.flops or 0) / (r.result.work.moved_bytes or 1), r.result.gflop_per_s or 0) for r in rows
            ]
            self._draw(rows, points, roof.gb_per_s, roof.gflop_per_s, "memory", "arithmetic")
        else:
            # With no flops, the other limit is how fast dispatches can be launched.
            self.canvas.name_axes("Bytes moved by each dispatch (MB)", "GB/s")
            points = [
                ((r.result.work.moved_bytes or 0) / r.result.work.dispatches / 1e6, r.result.gb_per_s or 0)
                for r in rows
            ]
            self._draw(rows, points, 1e3 / roof.dispatch_us, roof.gb_per_s, "launches", "memory")
        limits = f"{format_number(roof.gb_per_s)} GB/s, {format_number(roof.gflop_per_s)} GFLOP/s, "
        limits += f"{format_time(roof.dispatch_us)} a dispatch"
        self.explain(f"Measured limits: {limits}. A point above the memory roof is served by a cache.")
        return self.canvas

    def _draw(
        self, rows: list[Row], points: list[tuple[float, float]], slope: float, ceiling: float, rising: str, flat: str
    ) -> None:
        theme = self.state.theme
        plot = self.canvas.plot
        ridge = ceiling / slope
        xs = [ridge, *(x for x, _ in points)]
        left, right = min(xs) / 8, max(xs) * 8
        roofs = [
            plot.plot(
                [left, ridge],
                [left * slope, ceiling],
                pen=pg.mkPen(theme.text, width=2, style=Qt.PenStyle.DashLine),
                antialias=True,
            ),
            plot.plot([ridge, right], np.full(2, ceiling), pen=pg.mkPen(theme.text, width=2)),
        ]
        for row, (x, y) in zip(rows, points, strict=True):
            plot.plot(
                [x], [y], pen=None, symbol="o", symbolSize=11, symbolPen=theme.base, symbolBrush=theme.case(row.index)
            )
        plot.setLogMode(True, True)
        cases = [(swatch(theme.case(row.index), "o"), row.label) for row in rows]
        self.canvas.set_legend(
            [(roofs[0], f"{rising} limit"), (roofs[1], f"{flat} limit"), *(cases if len(cases) <= 8 else [])]
        )
