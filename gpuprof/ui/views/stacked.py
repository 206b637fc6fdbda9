"""What Distribution and Compare share: a lane for each case."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyqtgraph as pg

from gpuprof.ui import widgets
from gpuprof.ui.marks import Mark, marks_of
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import View
from gpuprof.ui.views.lanes import Lanes
from gpuprof.ui.views.legend import variant_entries
from gpuprof.ui.views.readout import Hit


class StackedView(View):
    def build(self) -> None:
        self.by_speed = widgets.check_box("Fastest first", self.redraw_soon, "Otherwise in the order that they ran")
        self.canvas = self.add_page(Lanes(f"{self.title} plot"))
        self.canvas.reframed.connect(self.redraw_soon)
        self.point_at_cases(self.canvas, self._find)
        self._lanes: list[Row] = []
        self._readouts: dict[Row, str] = {}

    def describe(self, row: Row) -> str:
        """For the read-out, under the case's name."""
        raise NotImplementedError

    def stack(self, rows: list[Row], figure: Callable[[Row], str], cost: Callable[[Row], float]) -> dict[Row, Mark]:
        """Starts the drawing. Returns the cases in view, from the top."""
        canvas = self.canvas
        marks = marks_of(self.state)
        self._lanes = sorted(rows, key=cost) if self.by_speed.isChecked() else rows
        canvas.start(self.state.theme)
        # With one case for each variant, the lanes' names are the legend.
        if len({row.result.variant for row in rows}) < len(rows):
            canvas.set_legend(variant_entries(rows, marks))
        chosen = self._lanes.index(self.singled_out) if self.singled_out in self._lanes else None
        in_view = canvas.arrange([row.label for row in self._lanes], list(map(figure, self._lanes)), chosen)
        if len(in_view) < len(rows):
            self.explain(f"Cases {in_view.start + 1} to {in_view.stop} of {len(rows):,}. ")
        shown = {self._lanes[index]: marks[self._lanes[index]] for index in in_view}
        # Worded now, as the controls or the results may have changed by the time that one is read.
        self._readouts = {row: f"{row.label}\n{self.describe(row)}" for row in shown}
        return shown

    def mark_medians(self, marks: Sequence[Mark], spans: Sequence[Sequence[float]], drop: float = 0.0) -> None:
        """For each lane in view: the low end of its interval, its value, and the high end."""
        plot = self.canvas.plot
        pen = pg.mkPen(self.state.theme.text, width=1.5)
        lows, values, highs = np.array(spans).T
        ys = -np.arange(len(marks)) - drop
        plot.addItem(pg.ErrorBarItem(x=values, y=ys, left=values - lows, right=highs - values, beam=0.2, pen=pen))
        spots = [{"pos": (x, y), **mark.spot()} for x, y, mark in zip(values, ys, marks, strict=True)]
        plot.addItem(pg.ScatterPlotItem(spots))

    def _find(self, _: float, y: float) -> Hit | None:
        index = self.canvas.lane_at(y)
        return None if index is None else Hit(self._readouts[self._lanes[index]], self._lanes[index])
