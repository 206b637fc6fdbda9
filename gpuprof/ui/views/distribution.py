"""How each case's samples are spread."""

from __future__ import annotations

import numpy as np
from PySide6.QtWidgets import QWidget

from gpuprof.ui.views.base import CLOCK_NAMES, View, describe_batches, swatch

MAX_BINS = 60


class DistributionView(View):
    title = "Distribution"

    def build(self) -> None:
        self.clock = self.chooser("Clock", list(CLOCK_NAMES))
        self.add_controls(self.clock)
        self.canvas = self.add_canvas()

    def draw(self) -> QWidget | str:
        name = self.clock.currentText()
        theme = self.state.theme
        clock = CLOCK_NAMES[name]
        if not (rows := self.rows_with(lambda row: row.samples.count and row.result.estimate(clock))):
            return self.why_no_times(clock)
        self.canvas.start(theme)
        self.canvas.name_axes(f"{name} time for an iteration (µs, log scale)", "Samples in the bin (%)")
        logs = [np.log10(row.samples.clock(clock)) for row in rows]
        low, high = min(values.min() for values in logs), max(values.max() for values in logs)
        # The same bins for every case, so that heights compare.
        width = max(high - low, 1e-3) / min(MAX_BINS, 10 + max(values.size for values in logs))
        for row, values in zip(rows, logs, strict=True):
            counts = np.bincount(((values - low) / width).astype(int))
            first = int(np.flatnonzero(counts)[0])
            edges = low + width * np.arange(first, counts.size + 1)
            colour = theme.case(row.index)
            fill = theme.case(row.index)
            fill.setAlpha(110)
            heights = np.r_[0, np.repeat(100 * counts[first:] / values.size, 2), 0]
            self.canvas.plot.plot(10 ** np.repeat(edges, 2), heights, pen=colour, fillLevel=0, brush=fill)
        self.canvas.plot.setLogMode(True, False)
        self.canvas.set_legend([(swatch(theme.case(row.index)), row.label) for row in rows])
        self.explain(describe_batches(rows))
        return self.canvas
