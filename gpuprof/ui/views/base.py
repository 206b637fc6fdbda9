"""What the views share: drawing only when seen, a message when there is nothing to draw, and the choice of cases."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QStackedWidget, QWidget

from gpuprof.api.adapters import Implementation
from gpuprof.api.reports import Clock
from gpuprof.api.timings import Estimate
from gpuprof.api.wording import format_time
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State
from gpuprof.ui.views.canvas import Canvas, Finder

C = TypeVar("C", bound=Canvas)

CLOCK_NAMES = {"GPU": Clock.GPU, "Wall": Clock.WALL, "Encode": Clock.ENCODE}
CLOCKS_ABOUT = "GPU: by the adapter's timestamps. Wall: from recording to work done. Encode: the host's share."
NO_TIMES = "Press F5 to time the ticked cases."
# More than this cannot be set side by side.
MAX_CASES = 24
# Times that differ by more than this factor need a log scale.
WIDE_SPREAD = 25
SHORTEST_REDRAW_MS = 40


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
        # The cases in the plot, whose kernel and adapter an exported picture names.
        self.pictured: list[Row] = []
        # The end of the caption, which is about using the view, and so is left out of a picture.
        self.hint = ""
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
        return self.add_page(Canvas(f"{self.title} plot", count, colour_bar))

    def add_page(self, canvas: C) -> C:
        self.pages.addWidget(canvas)
        return canvas

    def point_at_cases(self, canvas: Canvas, find: Finder) -> None:
        """Hovering reads out what is found. A click selects its case, and a click on nothing clears the selection."""

        def select(x: float, y: float) -> None:
            hit = find(x, y)
            rows = [hit.row] if hit and hit.row and hit.row in self.state.rows else []
            self.state.select([] if rows == self.state.selected else rows)

        canvas.on_hover(canvas.plot, find)
        canvas.on_click(canvas.plot, select)

    def chooser(self, name: str, items: Sequence[str], about: str = "") -> QComboBox:
        box = widgets.combo(name, items, self.redraw_soon)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        box.setMinimumWidth(60)  # Or a long item would widen the window.
        box.setToolTip(widgets.tooltip(about or name))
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
        self.pictured = []
        self.hint = ""
        page = self.draw()
        self.caption.setText(f"{self.caption.text().rstrip()} {self.hint}".strip())
        self.message.setText(page if isinstance(page, str) else "")
        is_newly_shown = not isinstance(page, str) and page is not self.pages.currentWidget()
        self.pages.setCurrentWidget(self.message if isinstance(page, str) else page)
        self.caption.setVisible(not isinstance(page, str) and bool(self.caption.text()))
        # Drawing takes processor time from a run, so it gets a small share.
        self._timer.setInterval(max(SHORTEST_REDRAW_MS, min(1000, round(8000 * (time.perf_counter() - started)))))
        # Its legend and labels were fitted to a width that it did not yet have.
        if is_newly_shown and self.isVisible():
            self._timer.start(SHORTEST_REDRAW_MS)

    @property
    def compared(self) -> list[Row]:
        """The cases to set side by side. One selected row is nothing to compare, so it is only `singled_out`."""
        return self.state.selected if len(self.state.selected) > 1 else self.state.rows

    @property
    def singled_out(self) -> Row | None:
        return self.state.selected[0] if len(self.state.selected) == 1 else None

    def picture(self, rows: Sequence[Row], wanted: Callable[[Row], object] = bool) -> list[Row]:
        """Returns those that are wanted, which are then the view's subject."""
        self.pictured = [row for row in rows if wanted(row)]
        self.explain_faulty(self.pictured)
        return self.pictured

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


def clock_with_times(name: str, has_times: Callable[[Clock], bool]) -> str:
    """Wall time stands in on an adapter that has no timestamps."""
    return "Wall" if CLOCK_NAMES[name] is Clock.GPU and not has_times(Clock.GPU) else name


def describe_median(estimate: Estimate) -> str:
    interval = f" ({format_time(estimate.low)} to {format_time(estimate.high)})" if estimate.low else ""
    return format_time(estimate.median) + interval
