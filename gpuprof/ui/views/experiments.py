"""One case's experiments: the speedup that was measured with each cost removed, as a bar with its interval."""

from __future__ import annotations

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette, QWheelEvent
from PySide6.QtWidgets import QLabel, QScrollArea, QWidget

from gpuprof.api.adapters import Implementation
from gpuprof.api.reports import Command, Experiment, Speedup, Verdict
from gpuprof.api.wording import EXPERIMENT_CAVEAT, experiment_label, experiment_outcome, format_verdict
from gpuprof.ui import marks, widgets
from gpuprof.ui.counts import places
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State
from gpuprof.ui.views.base import View
from gpuprof.ui.views.canvas import Canvas
from gpuprof.ui.views.readout import Hit

NO_EXPERIMENTS = "Press F4 to time the kernel with each suspect cost removed."
# In pixels: a bar with its words above it; and the axis below them all.
ROW_HEIGHT = 34
AXIS_HEIGHT = 52
# In rows. A bar lies at a whole number, and its words take the rest of the row above.
BAR_HEIGHT = 0.34
ROW_TOP = 0.75


class _ScrollingCanvas(Canvas):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """The wheel moves the page that holds it."""
        event.ignore()


class ExperimentsView(View):
    title = "Experiments"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        for signal in (state.explained_changed, state.setup_changed, state.activity_changed, state.documents.changed):
            signal.connect(self.redraw_soon)
        self.measured: list[Experiment] = []
        self._dropped: list[Experiment] = []

    def build(self) -> None:
        self.controls.setContentsMargins(0, 0, 0, 0)
        self.canvas = _ScrollingCanvas("Experiments plot")
        self.canvas.plot.setMouseEnabled(False, False)
        self.canvas.plot.hideButtons()
        self.canvas.on_click(self.canvas.plot, self._on_click)
        self.canvas.on_hover(self.canvas.plot, self._read_out)
        self.dropped = widgets.named(QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True, margin=6), "Dropped")
        self.dropped.setMinimumWidth(40)
        self.dropped.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.dropped.linkActivated.connect(lambda index: self._go_to(self._dropped[int(index)]))
        inner = QWidget()
        widgets.column(self.canvas, self.dropped, None, parent=inner)
        self.page = QScrollArea(widgetResizable=True)
        self.page.setBackgroundRole(QPalette.ColorRole.Base)
        self.page.setFrameShape(QScrollArea.Shape.NoFrame)
        self.page.setWidget(inner)
        self.pages.addWidget(self.page)

    def plot_shown(self) -> Canvas | None:
        return self.canvas if self._built and self.canvas.isVisible() else None

    def draw(self) -> QWidget | str:
        row = self.state.explained
        if not row or not row.result.experiments:
            return self._why_none(row)
        self.measured = [experiment for experiment in row.result.experiments if experiment.speedup]
        self._dropped = [experiment for experiment in row.result.experiments if not experiment.speedup]
        self.canvas.setVisible(bool(self.measured))
        if self.measured:
            self._draw_bars(row, [experiment.speedup for experiment in self.measured if experiment.speedup])
            self._label_bars(row)
        self._list_dropped(row)
        stale = " (stale)" if self.state.counts_are_stale(row) else ""
        self.explain(f"Experiments on {row.label}{stale}. {EXPERIMENT_CAVEAT}")
        self.explain(" Whiskers are 95% intervals.")
        self.hint = "A click leads to the line."
        self.pictured = [row]
        return self.page

    def _draw_bars(self, row: Row, speedups: list[Speedup]) -> None:
        theme = self.state.theme
        plot = self.canvas.plot
        self.canvas.start(theme)
        self.canvas.setFixedHeight(len(speedups) * ROW_HEIGHT + AXIS_HEIGHT)
        ys = -np.arange(len(speedups))
        values = np.array([speedup.value for speedup in speedups])
        lows = np.array([speedup.low or speedup.value for speedup in speedups])
        highs = np.array([speedup.high or speedup.value for speedup in speedups])
        # Only a certain gain gets the case's colour.
        colour = marks.mark_of(self.state, row).colour
        brushes = [colour if s.verdict is Verdict.FASTER else QColor(theme.line) for s in speedups]
        plot.showGrid(False, False)
        plot.addItem(pg.BarGraphItem(x0=0, width=values, y=ys, height=BAR_HEIGHT, brushes=brushes, pen=pg.mkPen(None)))
        plot.addItem(pg.InfiniteLine(1, pen=pg.mkPen(theme.quiet, style=Qt.PenStyle.DashLine)))
        plot.addItem(
            pg.ErrorBarItem(x=values, y=ys, left=values - lows, right=highs - values, beam=0.25, pen=theme.text)
        )
        # One wild interval must not squeeze every bar.
        plot.setXRange(0, 1.05 * max(1.0, min(highs.max(), 2 * values.max())), padding=0)
        plot.setYRange(ROW_TOP - len(speedups) - 0.1, ROW_TOP, padding=0)
        self.canvas.name_axes("Speedup with the cost removed (×)", "")
        plot.hideAxis("left")

    def _label_bars(self, row: Row) -> None:
        theme = self.state.theme
        metrics = self.fontMetrics()
        for position, experiment in enumerate(self.measured):
            label = experiment_label(experiment, row.result.main_path)
            outcome = f": {experiment_outcome(experiment)}"
            width = self.page.viewport().width() - 30
            # The whisker and the read-out still give the interval.
            if metrics.horizontalAdvance(label + outcome) > width:
                outcome = f": {format_verdict(experiment.speedup)}"
            room = width - metrics.horizontalAdvance(outcome)
            text = metrics.elidedText(label, Qt.TextElideMode.ElideMiddle, max(room, 120)) + outcome
            note = pg.TextItem(text, theme.text, anchor=(0, 1), fill=theme.base)
            note.textItem.document().setDocumentMargin(1)
            note.setFont(self.font())
            self.canvas.plot.addItem(note, ignoreBounds=True)
            note.setPos(0, BAR_HEIGHT / 2 + 0.03 - position)

    def _list_dropped(self, row: Row) -> None:
        lines = []
        for index, experiment in enumerate(self._dropped):
            label = html.escape(experiment_label(experiment, row.result.main_path))
            if experiment.places:
                label = f"<a href='{index}' style='color:{self.state.theme.accent}'>{label}</a>"
            lines.append(f"<p style='margin:0 0 3px 0'>{label}: {html.escape(experiment_outcome(experiment))}</p>")
        self.dropped.setText("".join(lines))
        self.dropped.setVisible(bool(lines))

    def _experiment_at(self, y: float) -> Experiment | None:
        return self.measured[position] if 0 <= (position := int(ROW_TOP - y)) < len(self.measured) else None

    def _read_out(self, _: float, y: float) -> Hit | None:
        if not (row := self.state.explained) or not (experiment := self._experiment_at(y)):
            return None
        return Hit(f"{experiment_label(experiment, row.result.main_path)}\n{experiment_outcome(experiment)}")

    def _on_click(self, _: float, y: float) -> None:
        if experiment := self._experiment_at(y):
            self._go_to(experiment)

    def _go_to(self, experiment: Experiment) -> None:
        if (row := self.state.explained) and experiment.places:
            places.go_to(self.state, row, experiment.places[0])

    def _why_none(self, row: Row | None) -> str:
        state = self.state
        if state.running:
            return "Waiting for the run to end…"
        if not row or not state.report or state.report.command != Command.EXPLAIN:
            return NO_EXPERIMENTS
        result = row.result
        if not result.check.runnable:
            return (
                f"{row.label} was not timed ({result.check.status}): {result.check.message}\n\nMend it, and press F4."
            )
        if result.adapter.implementation is Implementation.SIMULATOR:
            return "The simulator has no times, and so no experiments. Tick another adapter, and press F4."
        if result.uncounted:
            return f"Experiments need counts, and {row.label} was not counted: {result.uncounted}"
        if state.report.interrupted:
            return f"The run was stopped before it had experiments on {row.label}. Press F4 to start again."
        if state.report.settings.most_experiments == 0:
            return "Experiments is 0, under Counts on the left. Clear it, and press F4."
        return f"No line of {row.label} was a suspect, so there was nothing to try. The Lines view has its counts."
