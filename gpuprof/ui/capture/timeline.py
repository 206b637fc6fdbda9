"""A capture's timeline: a lane for each kind of event, and a colour for each of the costliest kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication
from PySide6.QtWidgets import QWidget

from gpuprof.api.capturing import Capture, Moment, MomentKind, moment_label
from gpuprof.api.wording import format_bytes, format_time
from gpuprof.errors import printable
from gpuprof.ui import widgets
from gpuprof.ui.state import State
from gpuprof.ui.views.canvas import CLICK_PIXELS, Canvas
from gpuprof.ui.views.legend import swatch
from gpuprof.ui.views.readout import Hit

HINT = "Scroll to zoom, and drag to move. Click a dispatch for its kernel, and Shift+click another for a range."
# The palette's last colour is grey, which here stands for all the other kernels.
COLOURED = 7
_LANES = {
    MomentKind.DISPATCH: "dispatches",
    MomentKind.COPY: "copies",
    MomentKind.RENDER: "render passes",
    MomentKind.SUBMIT: "submits",
    MomentKind.WRITE: "writes",
    MomentKind.READ_BACK: "read-backs",
    MomentKind.WAIT: "waits",
    MomentKind.PIPELINE: "pipelines made",
}


class CaptureTimeline(QWidget):
    # With a kernel's position; and with the numbers of two dispatches.
    kernel_chosen = Signal(int)
    range_chosen = Signal(int, int)

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.canvas = Canvas("Timeline of the capture")
        self.caption = widgets.label(HINT, quiet=True, wrap=True)
        widgets.column(self.canvas, self.caption, spacing=2, parent=self).setStretch(0, 1)
        self.capture: Capture | None = None
        self.lanes: list[list[Moment]] = []
        self._extents: list[Any] = []
        self._marks: Any = None
        self._anchor: int | None = None
        self.canvas.plot.setMouseEnabled(y=False)
        self.canvas.on_click(self.canvas.plot, self.click)
        self.canvas.on_hover(self.canvas.plot, self._read_out)
        state.theme_changed.connect(self._draw)

    def show_capture(self, capture: Capture) -> None:
        self.capture = capture
        self._anchor = None
        lanes = ([moment for moment in capture.timeline if moment.kind is kind] for kind in _LANES)
        self.lanes = [lane for lane in lanes if lane]
        self._extents = [_extents_ms(lane) for lane in self.lanes]
        self._draw()

    def _draw(self) -> None:
        if not (capture := self.capture):
            return
        theme = self.state.theme
        plot = self.canvas.plot
        self.canvas.start(theme)
        self.canvas.name_axes("Time (ms)", "")
        plot.showGrid(True, False, 0.15)
        legend = []
        for place, lane in enumerate(self.lanes):
            if lane[0].kind is not MomentKind.DISPATCH:
                self._bars(lane, place, QColor(theme.quiet))
                continue
            self._bars([m for m in lane if (m.kernel or 0) >= COLOURED], place, theme.case(COLOURED))
            for index, kernel in reversed(list(enumerate(capture.kernels[:COLOURED]))):
                self._bars([m for m in lane if m.kernel == index], place, theme.case(index))
                legend.append((swatch(theme.case(index)), printable(kernel.folder or kernel.label[:24], one_line=True)))
        others = [(swatch(theme.case(COLOURED)), "the others")] if len(capture.kernels) > COLOURED else []
        self.canvas.set_legend([*reversed(legend), *others])
        names = [_LANES[lane[0].kind] for lane in self.lanes]
        plot.getAxis("left").setTicks([[(-place, name) for place, name in enumerate(names)]])
        plot.getAxis("left").setWidth(max(map(self.fontMetrics().horizontalAdvance, names), default=0) + 14)
        plot.setYRange(0.4 - len(names), 0.8, padding=0)
        self._marks = pg.ScatterPlotItem(symbol="t", size=7, brush=theme.text, pen=None)
        plot.addItem(self._marks, ignoreBounds=True)

    def _bars(self, moments: Sequence[Moment], place: int, colour: QColor) -> None:
        if moments:
            starts, ends = _extents_ms(moments)
            # The outline keeps a short one visible.
            bars = pg.BarGraphItem(
                x0=starts, x1=ends, y=np.full(len(starts), -place), height=0.6, brush=colour, pen=colour
            )
            self.canvas.plot.addItem(bars)

    def mark(self, kernels: Sequence[int]) -> None:
        """Points at each dispatch of these."""
        if self._marks and self.lanes:
            starts, ends = _extents_ms([moment for moment in self.lanes[0] if moment.kernel in kernels])
            self._marks.setData((starts + ends) / 2, np.full(len(starts), 0.52))

    def moment_at(self, x: float, y: float) -> Moment | None:
        if not 0 <= (place := round(-y)) < len(self.lanes):
            return None
        starts, ends = self._extents[place]
        distances = np.maximum(np.maximum(starts - x, x - ends), 0)
        nearest = int(distances.argmin())
        is_near = distances[nearest] <= CLICK_PIXELS * self.canvas.plot.vb.viewPixelSize()[0]
        return self.lanes[place][nearest] if is_near else None

    def click(self, x: float, y: float) -> None:
        moment = self.moment_at(x, y)
        if not moment or moment.kernel is None or moment.number is None:
            return
        if self._anchor and QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.range_chosen.emit(*sorted((self._anchor, moment.number)))
        else:
            self._anchor = moment.number
            self.kernel_chosen.emit(moment.kernel)

    def _read_out(self, x: float, y: float) -> Hit | None:
        moment = self.moment_at(x, y)
        return Hit(_describe(self.capture, moment)) if self.capture and moment else None


def _extents_ms(moments: Sequence[Moment]) -> tuple[Any, Any]:
    starts = np.array([moment.start_us for moment in moments], float)
    return starts / 1e3, (starts + [moment.duration_us or 0 for moment in moments]) / 1e3


def _describe(capture: Capture, moment: Moment) -> str:
    facts = [
        printable(moment_label(capture, moment), one_line=True),
        format_bytes(moment.size_bytes) if moment.size_bytes else "",
        f"at {format_time(moment.start_us)}",
        f"for {format_time(moment.duration_us)}" if moment.duration_us else "",
    ]
    name = f"{moment.kind} {moment.number}" if moment.number else moment.kind
    return f"{name.capitalize()}: {', '.join(filter(None, facts))}"
