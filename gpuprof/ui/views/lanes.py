"""A plot in rows, each with a name at its left and a figure at its right. Too many to fit are scrolled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar

from gpuprof.ui import widgets
from gpuprof.ui.views.canvas import MARGINS, Canvas

# In pixels.
LOWEST_LANE = 19
TALLEST_LANE = 72
AXIS_HEIGHT = 52
TEXT_PADDING = 14


class Lanes(Canvas):
    """The first lane in view is at y = 0, and the next at -1."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.plot.setMouseEnabled(y=False)
        self.plot.showAxis("right")
        self.scroller = widgets.named(QScrollBar(Qt.Orientation.Vertical, self), f"Rows of the {name}")
        self.scroller.valueChanged.connect(self.reframed)
        self.scroller.hide()
        # The indices of the lanes in view.
        self.in_view = range(0)
        # How many lanes high the plot is, which is more than there are if they would be too tall.
        self._depth = 1.0
        self._revealed: tuple[int | None, int] = (None, 0)

    def arrange(self, names: Sequence[str], figures: Sequence[str], chosen: int | None = None) -> range:
        """After the legend is set. Returns the lanes to draw, among which is one that has just been `chosen`."""
        height = self.height() - AXIS_HEIGHT - self.legend.maximumHeight()
        room = max(2, int(height // LOWEST_LANE))
        self._scroll(len(names), room, chosen)
        first = self.scroller.value()
        self.in_view = range(first, min(len(names), first + room))
        self._write("left", self._shortened(names))
        self._write("right", figures)
        self.plot.showGrid(True, False, 0.15)
        self._depth = max(len(self.in_view), height / TALLEST_LANE)
        if chosen is not None and chosen in self.in_view:
            self._shade(first - chosen)
        return self.in_view

    def span(self, low: float, high: float) -> None:
        """After any change of scale. It is the same for all lanes, so that scrolling does not move the axis."""
        self.plot.setRange(xRange=(low, high), yRange=(0.5 - self._depth, 0.5), padding=0)
        self.keep_zoom((low, high))
        if not self._zoom:
            self.plot.hideButtons()

    def lane_at(self, y: float) -> int | None:
        index = self.in_view.start - round(y)
        return index if index in self.in_view else None

    def place_in(self, plot: Any, position: QPointF) -> QPointF | None:
        """A lane's name and figure are part of it."""
        box = plot.vb.sceneBoundingRect()
        return plot.vb.mapSceneToView(position) if box.top() <= position.y() <= box.bottom() else None

    def _scroll(self, count: int, room: int, chosen: int | None) -> None:
        scroller = self.scroller
        scroller.blockSignals(True)
        scroller.setRange(0, max(0, count - room))
        scroller.setPageStep(room)
        if chosen is not None and (chosen, room) != self._revealed and not 0 <= chosen - scroller.value() < room:
            scroller.setValue(chosen - room // 2)
        scroller.blockSignals(False)
        self._revealed = chosen, room
        width = scroller.sizeHint().width() if count > room else 0
        scroller.setGeometry(self.width() - width, 0, width, self.height())
        scroller.setVisible(count > room)
        left, top, _, bottom = MARGINS
        self.ci.layout.setContentsMargins(left, top, width, bottom)

    def _write(self, side: str, texts: Sequence[str]) -> None:
        axis = self.plot.getAxis(side)
        axis.setTicks([[(-place, texts[index]) for place, index in enumerate(self.in_view)]])
        axis.setWidth(max(map(self.fontMetrics().horizontalAdvance, texts)) + TEXT_PADDING)
        # Or pyqtgraph would leave out names that it thinks crowded.
        axis.setStyle(tickLength=0, textFillLimits=[(0, 2.0)], hideOverlappingLabels=False)

    def _shortened(self, names: Sequence[str]) -> Sequence[str]:
        """Cut to fit beside the lanes, but never so that two look alike."""
        for width in (self.width() * 2 // 5, self.width() // 2):
            for mode in (Qt.TextElideMode.ElideLeft, Qt.TextElideMode.ElideMiddle):
                short = [self.fontMetrics().elidedText(name, mode, width) for name in names]
                if len(set(short)) == len(set(names)):
                    return short
        return names

    def _shade(self, y: int) -> None:
        band = pg.LinearRegionItem(
            (y - 0.5, y + 0.5), "horizontal", brush=QColor(self.theme.selection), pen=pg.mkPen(None), movable=False
        )
        band.setZValue(-10)
        self.plot.addItem(band, ignoreBounds=True)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """A longer caption leaves room for fewer lanes."""
        super().resizeEvent(event)
        if event:
            self.reframed.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Where the wheel is needed for scrolling, it zooms only with Ctrl."""
        if self.scroller.maximum() and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.scroller.wheelEvent(event)
            self.hide_readout()
        else:
            super().wheelEvent(event)
