"""Themed plots, with a legend above them and a read-out at the cursor."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtWidgets import QGraphicsEllipseItem

from gpuprof.ui.rows import Data
from gpuprof.ui.theme import LIGHT, Theme
from gpuprof.ui.views.axis import Axis, time_tick
from gpuprof.ui.views.legend import Entry, Legend
from gpuprof.ui.views.names import Names
from gpuprof.ui.views.readout import Hit, Readout

# How far a click may miss an element; and how far the cursor may be from a point or a line.
CLICK_PIXELS = 4
HOVER_PIXELS = 14
RING_RADIUS = 8
MARGINS = (4, 6, 12, 2)
SIDES = ("left", "bottom", "right")

Finder = Callable[[float, float], Hit | None]


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """Plots are made once and cleared for each drawing: pyqtgraph does not free the ones that are thrown away."""

    # The user has zoomed, panned or scrolled, or has undone that.
    reframed = Signal()

    def __init__(self, name: str, count: int = 1, colour_bar: bool = False) -> None:
        """Several plots are stacked; or with a colour bar, they share it side by side."""
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(200, 90)
        self.ci.layout.setContentsMargins(*MARGINS)
        self.ci.layout.setSpacing(0)
        self.legend = Legend()
        self.addItem(self.legend, 0, 0, colspan=count if colour_bar else 1)
        cells = [(1, place) if colour_bar else (place + 1, 0) for place in range(count)]
        self.plots = [
            self.addPlot(*cell, axisItems={side: Axis(side) for side in SIDES}, enableMenu=False) for cell in cells
        ]
        self.plot = self.plots[0]
        self.bar = pg.ColorBarItem(colorMap="viridis", interactive=False, width=12) if colour_bar else None
        if self.bar:
            self.bar.axis.tickStrings = lambda values, *_: [self.bar_wording(value) for value in values]
            self.addItem(self.bar, 1, count)
            self.bar.axis.setWidth(58)
            self.bar.layout.setContentsMargins(8, 8, 0, 40)  # Level with the plot, and not with its axis.
        # Words a value on the colour bar. With fewer digits, close ticks would all read the same.
        self.bar_wording: Callable[[float], str] = "{:.7g}".format
        self.names = Names(self.plot.vb)
        self.readout = Readout(self)
        self.theme = LIGHT
        self._ring = QGraphicsEllipseItem(-RING_RADIUS, -RING_RADIUS, 2 * RING_RADIUS, 2 * RING_RADIUS, self.ci)
        self._ring.setZValue(1000)
        self._ring.hide()
        self._finders: list[tuple[Any, Finder]] = []
        self._zoom: list[list[float]] | None = None
        self._zoomed_on: object = None
        self.scene().sigMouseMoved.connect(self._on_move)
        self.scene().sigMouseClicked.connect(self._on_double_click)
        for plot in self.plots:
            plot.hideAxis("right")
            plot.vb.sigRangeChangedManually.connect(self.note_zoom)
            plot.autoBtn.clicked.connect(self._unzoom)

    def start(self, theme: Theme) -> None:
        self.theme = theme
        self.set_legend([])
        self.names.set_names([], theme)
        self.readout.set_theme(theme)
        self._ring.setPen(pg.mkPen(theme.text, width=1.5))
        self.setBackground(theme.base)
        for plot in self.plots:
            plot.clear()
            plot.setLogMode(False, False)
            plot.showGrid(True, True, 0.15)
            plot.enableAutoRange()
        axes = [plot.getAxis(side) for plot in self.plots for side in SIDES]
        for axis in axes:
            axis.setTicks(None)
            axis.wording = None
        for axis in [*axes, self.bar.axis] if self.bar else axes:
            axis.setPen(theme.quiet)
            axis.setTextPen(theme.text)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1)

    def name_axes(self, bottom: str, left: str, index: int = 0) -> None:
        """pyqtgraph's labels are HTML."""
        for side, text in (("bottom", bottom), ("left", left)):
            self.plots[index].setLabel(side, html.escape(text))
            self.plots[index].getAxis(side).showLabel(bool(text))

    def show_times(self, side: str) -> None:
        """That axis is in microseconds, and its ticks carry their units."""
        self.plot.getAxis(side).wording = time_tick

    @property
    def _legend_width(self) -> int:
        return int(self.width()) - (100 if self.bar else 20)

    def has_room_for(self, entries: Sequence[str]) -> bool:
        return self.legend.has_room(entries, self._legend_width)

    def set_legend(self, entries: Sequence[Entry]) -> None:
        self.legend.fill(entries, self._legend_width, self.theme.text)

    def add_rule(self, x: float) -> None:
        pen = pg.mkPen(self.theme.quiet, style=Qt.PenStyle.DashLine)
        self.plot.addItem(pg.InfiniteLine(x, pen=pen), ignoreBounds=True)

    def ring(self, x: float, y: float) -> None:
        """Round the selected case's point."""
        pen = pg.mkPen(self.theme.accent, width=2)
        self.plot.addItem(pg.ScatterPlotItem([x], [y], size=2 * RING_RADIUS + 4, pen=pen, brush=None))

    def show_images(self, images: Sequence[Data], limits: tuple[float, float], title: str, top: float = 0) -> None:
        """One in each plot, on one scale. Each cell is centred on its index. Cells that are not finite stay blank."""
        assert self.bar
        low, high = limits
        items = []
        for plot, values in zip(self.plots, images, strict=True):
            with np.errstate(over="ignore"):
                cells = np.where(np.isfinite(values), values, np.nan).astype(np.float32)
            plot.showGrid(False, False)
            if not np.isnan(cells).all():
                items.append(image := pg.ImageItem(cells, axisOrder="row-major", levels=limits))
                image.setRect(-0.5, top - 0.5, values.shape[1], values.shape[0])
                plot.addItem(image)
            plot.setRange(xRange=(-0.5, values.shape[1] - 0.5), yRange=(top - 0.5, top + len(values) - 0.5), padding=0)
        self.bar.setImageItem(items)
        self.bar.setLevels((low, high if high > low else low + max(1e-30, abs(low) * 1e-3)))
        self.bar.getAxis("left").setTextPen(self.bar.axis.textPen())
        self.bar.getAxis("left").setLabel(html.escape(title))

    def note_zoom(self, *_: object) -> None:
        self._zoom = self.plot.viewRange()
        self.hide_readout()
        self.plot.showButtons()
        self.reframed.emit()

    def keep_zoom(self, subject: object) -> None:
        """After drawing: goes back to where the user had zoomed, unless the plot is now of something else."""
        if subject != self._zoomed_on:
            self._zoomed_on = subject
            self._zoom = None
        if self._zoom:
            across, down = self.plot.vb.mouseEnabled()
            self.plot.setRange(
                xRange=self._zoom[0] if across else None, yRange=self._zoom[1] if down else None, padding=0
            )

    def _unzoom(self, *_: object) -> None:
        self._zoom = None
        for plot in self.plots:
            plot.enableAutoRange()
        self.reframed.emit()

    def _on_double_click(self, event: Any) -> None:
        if event.double() and self._zoom:
            self._unzoom()

    def place_in(self, plot: Any, position: QPointF) -> QPointF | None:
        """From the scene's units to the plot's, if it is within that plot."""
        is_inside = plot.isVisible() and plot.vb.sceneBoundingRect().contains(position)
        return plot.vb.mapSceneToView(position) if is_inside else None

    def on_click(self, plot: Any, clicked: Callable[[float, float], object]) -> None:
        """`clicked` is given the place, in the plot's units. A drag is no click."""

        def hear(event: Any) -> None:
            is_plain = event.button() == Qt.MouseButton.LeftButton and not event.double()
            is_on_button = event.isAccepted() and event.acceptedItem is plot.autoBtn
            if is_plain and not is_on_button and (place := self.place_in(plot, event.scenePos())) is not None:
                clicked(place.x(), place.y())

        self.scene().sigMouseClicked.connect(hear)

    def on_hover(self, plot: Any, find: Finder) -> None:
        """`find` is given the cursor's place, in the plot's units."""
        self._finders.append((plot, find))

    def _on_move(self, position: QPointF) -> None:
        for plot, find in self._finders:
            if (place := self.place_in(plot, position)) is not None and (hit := find(place.x(), place.y())):
                self.readout.show_at(hit.text, self.mapFromScene(position))
                self._ring.setVisible(hit.at is not None)
                if hit.at:
                    self._ring.setPos(self.ci.mapFromScene(plot.vb.mapViewToScene(QPointF(*hit.at))))
                return
        self.hide_readout()

    def hide_readout(self) -> None:
        self.readout.hide()
        self._ring.hide()

    def leaveEvent(self, event: QEvent) -> None:
        self.hide_readout()
        super().leaveEvent(event)

    def nearest(self, hits: Sequence[Hit], x: float, y: float) -> Hit | None:
        """The one whose point the cursor is on."""
        width, height = self.plot.vb.viewPixelSize()
        distances = {hit: math.hypot((hit.at[0] - x) / width, (hit.at[1] - y) / height) for hit in hits if hit.at}
        return min(
            (hit for hit in distances if distances[hit] <= HOVER_PIXELS), key=distances.__getitem__, default=None
        )
