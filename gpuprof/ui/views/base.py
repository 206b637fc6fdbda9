"""What the views share: drawing only when seen, a message when there is nothing to draw, and themed plots."""

from __future__ import annotations

import html
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QComboBox, QStackedWidget, QWidget

from gpuprof.api.adapters import Implementation
from gpuprof.api.reports import Clock
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State
from gpuprof.ui.theme import Theme

CLOCK_NAMES = {"GPU": Clock.GPU, "Wall": Clock.WALL, "Encode": Clock.ENCODE}
NO_TIMES = "Press F5 to time the ticked cases."
# More than this cannot be told apart, and is slow to draw.
MAX_CASES = 24
MAX_LEGEND = 10
SHORTEST_REDRAW_MS = 40
# How far a click may miss.
CLICK_PIXELS = 4


class Axis(pg.AxisItem):  # type: ignore[misc]
    """Plain numbers on a log scale too, and no more of them than fit."""

    def updateAutoSIPrefix(self) -> None:
        """pyqtgraph would show 0.000004 as 4, and leave the factor out of a label that has no unit."""

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        if self.logMode:
            return self.logTickStrings(values)
        return [f"{0 if abs(value) < spacing * 1e-6 else value:,.9g}" for value in values]

    def logTickValues(self, low: float, high: float, size: float, _: Any) -> list[tuple[float | None, list[float]]]:
        if not -300 < low < high < 300:
            return []
        if high - low < 0.7:
            linear = pg.AxisItem.tickSpacing(self, 10**low, 10**high, size)[0][0]
            values = np.arange(math.ceil(10**low / linear), 10**high / linear) * linear
            return [(1.0, np.log10(values).tolist())]
        multiples = (1, 2, 5) if size / (high - low) > 110 else (1,)
        decades = range(math.floor(low), math.ceil(high) + 1, max(1, math.ceil((high - low) * 45 / max(size, 1))))
        return [(1.0, [value for d in decades for m in multiples if low <= (value := d + math.log10(m)) <= high])]

    def logTickStrings(self, values: Sequence[float], *_: Any) -> list[str]:
        return [f"{float(f'{10**value:.6g}'):,.10g}" for value in values]


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """Plots are made once and cleared for each drawing: pyqtgraph does not free the ones that are thrown away."""

    def __init__(self, name: str, count: int = 1, colour_bar: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(200, 90)
        self.ci.layout.setContentsMargins(4, 6, 12, 2)
        self.ci.layout.setSpacing(0)
        self.legend = pg.LegendItem(verSpacing=-6)
        self.addItem(self.legend, 0, 0)
        self.legend.layout.setContentsMargins(50, 0, 0, 0)
        self.plots = [
            self.addPlot(row + 1, 0, axisItems={side: Axis(side) for side in ("left", "bottom")}, enableMenu=False)
            for row in range(count)
        ]
        self.plot = self.plots[0]
        self.bar = pg.ColorBarItem(colorMap="viridis", interactive=False, width=12) if colour_bar else None
        if self.bar:
            self.addItem(self.bar, 1, 1)
            self.bar.axis.setWidth(64)
        self._theme: Theme | None = None

    def start(self, theme: Theme) -> None:
        self.set_legend([])
        self._theme = theme
        self.setBackground(theme.base)
        for plot in self.plots:
            plot.clear()
            plot.setLogMode(False, False)
            plot.showGrid(True, True, 0.15)
            plot.enableAutoRange()
            for side in ("left", "bottom"):
                plot.getAxis(side).setTicks(None)
        for axis in [plot.getAxis(side) for plot in self.plots for side in ("left", "bottom")] + (
            [self.bar.axis] if self.bar else []
        ):
            axis.setPen(theme.quiet)
            axis.setTextPen(theme.text)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1)

    def on_click(self, plot: Any, clicked: Callable[[float, float], object]) -> None:
        """`clicked` is given the place, in the plot's units. A drag is no click."""

        def hear(event: Any) -> None:
            is_plain = event.button() == Qt.MouseButton.LeftButton and not event.double()
            if is_plain and plot.isVisible() and plot.vb.sceneBoundingRect().contains(event.scenePos()):
                place = plot.vb.mapSceneToView(event.scenePos())
                clicked(place.x(), place.y())

        self.scene().sigMouseClicked.connect(hear)

    def name_axes(self, bottom: str, left: str, index: int = 0) -> None:
        """pyqtgraph's labels are HTML."""
        for side, text in (("bottom", bottom), ("left", left)):
            self.plots[index].setLabel(side, html.escape(text))
            self.plots[index].getAxis(side).showLabel(bool(text))

    def set_legend(self, entries: Sequence[tuple[Any, str]]) -> None:
        """Above the plot, where it hides no data. With many cases, the results table's colours serve instead."""
        entries = entries if len(entries) <= MAX_LEGEND else []
        self.legend.clear()
        widest = max((self.fontMetrics().horizontalAdvance(text) + 45 for _, text in entries), default=1)
        self.legend.columnCount = max(1, min(len(entries), (self.width() - 70) // widest))
        for item, text in entries:
            assert self._theme
            self.legend.setLabelTextColor(self._theme.text)
            self.legend.addItem(item, html.escape(text))
        self.legend.setMaximumHeight(20 * -(-len(entries) // self.legend.columnCount))
        self.legend.setVisible(bool(entries))
        # A wider legend may have held the plot at its old width.
        self.legend.layout.invalidate()
        self.ci.layout.invalidate()
        self.resizeEvent(None)

    def show_image(
        self, values: Any, title: str, left: float = 0, top: float = 0, limits: tuple[float, float] | None = None
    ) -> None:
        """Each cell is centred on its index. Cells that are not finite stay blank."""
        assert self.bar
        finite = values[np.isfinite(values)]
        low, high = limits or ((float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0))
        image = pg.ImageItem(
            np.where(np.isfinite(values), values, np.nan).astype(np.float32), axisOrder="row-major", levels=(low, high)
        )
        image.setRect(left - 0.5, top - 0.5, values.shape[1], values.shape[0])
        self.plot.addItem(image)
        self.plot.showGrid(False, False)
        self.bar.setImageItem(image)
        self.bar.setLevels((low, high if high > low else low + max(1e-30, abs(low) * 1e-3)))
        self.bar.getAxis("left").setTextPen(self.bar.axis.textPen())
        self.bar.getAxis("left").setLabel(html.escape(title))


def swatch(colour: QColor | str, symbol: str = "s") -> Any:
    return pg.ScatterPlotItem(symbol=symbol, size=9, brush=colour, pen=None)


class View(QWidget):
    title = ""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.message = widgets.label(quiet=True, wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setMargin(16)
        self.caption = widgets.label(quiet=True, wrap=True)
        self.caption.setContentsMargins(6, 2, 6, 2)
        self.pages = QStackedWidget()
        self.pages.addWidget(self.message)
        self.controls = widgets.row()
        self.body = widgets.column(self.controls, self.pages, self.caption, parent=self)
        self.body.setStretch(1, 1)
        self._timer = QTimer(self, singleShot=True, interval=SHORTEST_REDRAW_MS)
        self._timer.timeout.connect(self.redraw)
        self._built = False
        for signal in (state.results_changed, state.selection_changed, state.theme_changed):
            signal.connect(self.redraw_soon)

    def build(self) -> None:
        """Make the controls and canvases. It is called when the view is first seen, to keep start-up short."""
        raise NotImplementedError

    def draw(self) -> QWidget | str:
        """Returns the page to show, or else what the user should do."""
        raise NotImplementedError

    def add_controls(self, *controls: QWidget) -> None:
        for control in controls:
            self.controls.addWidget(control)
        self.controls.addStretch()

    def add_canvas(self, count: int = 1, colour_bar: bool = False) -> Canvas:
        self.pages.addWidget(canvas := Canvas(f"{self.title} plot", count, colour_bar))
        return canvas

    def chooser(self, name: str, items: Sequence[str]) -> QComboBox:
        box = widgets.combo(name, items, self.redraw_soon)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        return box

    def showEvent(self, event: QShowEvent) -> None:
        self.redraw_soon()

    def resizeEvent(self, event: Any) -> None:
        self.redraw_soon()

    def redraw_soon(self, *_: object) -> None:
        if self.isVisible() and not self._timer.isActive():
            self._timer.start()

    def ensure_built(self) -> None:
        if not self._built:
            self._built = True
            self.build()

    def plot_shown(self) -> Canvas | None:
        return page if isinstance(page := self.pages.currentWidget(), Canvas) else None

    def redraw(self) -> None:
        started = time.perf_counter()
        self.ensure_built()
        self.caption.setText("")
        page = self.draw()
        self.message.setText(page if isinstance(page, str) else "")
        self.pages.setCurrentWidget(self.message if isinstance(page, str) else page)
        self.caption.setVisible(not isinstance(page, str) and bool(self.caption.text()))
        # Drawing takes processor time from a run, so it gets a small share.
        self._timer.setInterval(max(SHORTEST_REDRAW_MS, min(1000, round(8000 * (time.perf_counter() - started)))))

    def rows_with(self, wanted: Callable[[Row], object], most: int = MAX_CASES) -> list[Row]:
        rows = [row for row in self.state.shown if wanted(row)]
        if MAX_LEGEND <= len(rows) <= most == MAX_CASES:
            self.caption.setText("Colours are those of the results table. ")
        if len(rows) > most:
            self.caption.setText(f"The first {most} of {len(rows)} cases; select others in the table. ")
        self.explain_faulty(rows[:most])
        return rows[:most]

    def explain_faulty(self, rows: Sequence[Row]) -> None:
        """In a plot, nothing else sets apart a case that failed and was still timed."""
        if labels := [row.label for row in rows if row.result.check.only_faulty]:
            who = ", ".join(labels) if len(labels) <= 3 else f"{labels[0]} and {len(labels) - 1} more"
            self.explain(f"Failed by a fault: {who}. ")

    def explain(self, text: str) -> None:
        self.caption.setText(self.caption.text() + text)

    def why_no_times(self, clock: Clock = Clock.WALL) -> str:
        shown = self.state.shown
        if any(row.samples.count for row in shown) and clock != Clock.WALL:
            return "These cases have no times on this clock. Choose Wall."
        if failed := next((row for row in shown if not row.result.check.runnable), None):
            return f"{failed.label} was not timed ({failed.result.check.status}): {failed.result.check.message}"
        if shown and all(row.result.adapter.implementation is Implementation.SIMULATOR for row in shown):
            return "The simulator has no times. Tick another adapter."
        return "Waiting for times…" if self.state.running else NO_TIMES


def describe_batches(rows: Sequence[Row]) -> str:
    batches = sorted({row.batch for row in rows})
    if batches == [1]:
        return "Each sample is one iteration."
    sizes = f"{batches[0]:,}" if len(batches) == 1 else f"{batches[0]:,} to {batches[-1]:,}"
    return f"Each sample is the mean of a batch of {sizes}, which hides spikes."
