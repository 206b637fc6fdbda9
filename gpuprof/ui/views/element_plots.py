"""A buffer's elements as curves, or as maps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor

from gpuprof.ui.rows import Data
from gpuprof.ui.views.canvas import Canvas
from gpuprof.ui.views.elements import Elements, Quantity, places_near
from gpuprof.ui.views.iterations import envelope, visible_stretch
from gpuprof.ui.views.legend import swatch
from gpuprof.ui.views.readout import Hit

# How much is shown on each side of the worst element.
NEIGHBOURS = 40
# Up to so many elements each get a dot, as one alone makes no curve.
MOST_DOTS = 100
# Of the elements that are drawn one by one.
MOST_MARKED = 300
MOST_FILTERED = 2000


def _thinned(places: Data, most: int) -> Data:
    return places[:: 1 + places.size // most]


def _limits(arrays: Sequence[Data]) -> tuple[float, float]:
    finite = np.concatenate([array[np.isfinite(array)] for array in arrays])
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)


class ElementPlot(Canvas):
    def __init__(self, name: str, count: int, colour_bar: bool, clicked: Callable[[int], object]) -> None:
        """`clicked` is given an element's place."""
        super().__init__(name, count, colour_bar)
        self.elements: Elements | None = None
        self.only_wrong = False
        self._clicked = clicked
        for plot in self.plots:
            self.on_hover(plot, self._find)
            self.on_click(plot, self._on_click)

    def places_at(self, elements: Elements, x: float, y: float) -> Data:
        raise NotImplementedError

    def _place_at(self, x: float, y: float) -> int | None:
        elements = self.elements
        return elements.worst_of(self.places_at(elements, x, y), self.only_wrong) if elements else None

    def _find(self, x: float, y: float) -> Hit | None:
        place = self._place_at(x, y)
        return Hit(self.elements.describe(place)) if self.elements and place is not None else None

    def _on_click(self, x: float, y: float) -> None:
        if (place := self._place_at(x, y)) is not None:
            self._clicked(place)


class Curves(ElementPlot):
    """The values above, and their errors below."""

    def __init__(self, clicked: Callable[[int], object]) -> None:
        super().__init__("Check plot", 2, False, clicked)
        self.plots[1].setXLink(self.plot)
        self.ci.layout.setRowStretchFactor(1, 3)
        self.ci.layout.setRowStretchFactor(2, 2)
        for plot in self.plots:
            plot.getAxis("left").setWidth(66)
            plot.setMouseEnabled(y=False)

    def places_at(self, elements: Elements, x: float, y: float) -> Data:
        return places_near(x - elements.buffer.start, self.plot.vb.viewPixelSize()[0], elements.buffer.values.size)

    def draw(self, elements: Elements, only_wrong: bool, colour: QColor) -> None:
        """After `start`. Only the stretch in view is drawn, so it is called again after a zoom."""
        self.elements = elements
        self.only_wrong = only_wrong
        theme = self.theme
        buffer = elements.buffer
        upper, lower = self.plots
        is_checked = Quantity.ERROR in elements.values
        self.name_axes("" if is_checked else "Element, in flat order", "Value")
        self.name_axes("Element, in flat order", "Error", 1)
        upper.getAxis("bottom").setStyle(showValues=not is_checked)
        lower.setVisible(is_checked)
        lower.setMaximumHeight(10_000 if is_checked else 0)
        upper.setXRange(buffer.start - 0.5, buffer.start + buffer.values.size - 0.5, padding=0.01)
        self.keep_zoom((buffer.name, buffer.shape, buffer.start))
        start, stop = visible_stretch(upper, buffer.start)
        wrong = elements.wrong[slice(*np.searchsorted(elements.wrong, [start, stop or 0]))]
        # The expected curve is the wider, so that it shows round an actual one that matches it.
        pale = QColor(theme.quiet)
        pale.setAlpha(150)
        pens = {
            Quantity.EXPECTED: pg.mkPen(pale, width=1 if buffer.values[start:stop].size > MOST_MARKED else 4),
            Quantity.ACTUAL: pg.mkPen(colour),
            Quantity.ERROR: pg.mkPen(theme.text),
        }
        legend = []
        for name in (name for name in pens if name in elements.values):
            values = elements.values[name]
            places = _thinned(wrong, MOST_FILTERED)
            x, y = (places, values[places]) if only_wrong else envelope(values, start, stop)
            self._draw_values(lower if name is Quantity.ERROR else upper, x + buffer.start, y, pens[name])
            legend.append((swatch(pens[name].color()), str(name)))
        if elements.wrong.size and not only_wrong:
            legend.append((self._ring_wrong(elements, _thinned(wrong, MOST_MARKED)), "wrong"))
        if elements.is_exact:
            self._say_exact()
        # What is not finite cannot be drawn at its height, so it is marked along the foot.
        lost = ~np.isfinite(elements.values[Quantity.ACTUAL])
        if (places := np.flatnonzero(lost & elements.is_wrong if only_wrong else lost)).size:
            x = _thinned(places, MOST_MARKED) + buffer.start
            crosses = pg.ScatterPlotItem(x, np.zeros(x.size), symbol="x", size=9, pen=None, brush=theme.warning)
            (lower if is_checked else upper).addItem(crosses)
            legend.append((crosses, "NaN, infinite or never written"))
        self.set_legend(legend)

    def _draw_values(self, plot: Any, x: Data, y: Data, pen: Any) -> None:
        finite = np.isfinite(y)
        if not finite.any():
            return
        if not self.only_wrong:
            plot.addItem(pg.PlotCurveItem(x, np.where(finite, y, np.nan), pen=pen, connect="finite"))
        if self.only_wrong or x.size <= MOST_DOTS:
            size = 4 + pen.width() if x.size > MOST_DOTS else 5 + pen.width()
            plot.addItem(pg.ScatterPlotItem(x[finite], y[finite], size=size, pen=None, brush=pen.color()))

    def _ring_wrong(self, elements: Elements, places: Data) -> Any:
        actual = elements.values[Quantity.ACTUAL]
        places = places[np.isfinite(actual[places])]
        rings = pg.ScatterPlotItem(
            places + elements.buffer.start, actual[places], size=10, pen=self.theme.bad, brush=None
        )
        self.plot.addItem(rings)
        return rings

    def _say_exact(self) -> None:
        lower = self.plots[1]
        lower.setYRange(0, 1)
        lower.getAxis("left").setTicks([[(0, "0")]])
        note = pg.TextItem("Every error is 0.", self.theme.good, anchor=(0.5, 0.5))
        lower.addItem(note, ignoreBounds=True)
        note.setPos(sum(self.plot.viewRange()[0]) / 2, 0.5)

    def go_to(self, index: int) -> None:
        self.plot.setXRange(index - NEIGHBOURS, index + NEIGHBOURS)
        self.note_zoom()


class Maps(ElementPlot):
    """Side by side, on one scale, and zoomed together."""

    def __init__(self, count: int, clicked: Callable[[int], object]) -> None:
        super().__init__("Check map", count, True, clicked)
        for plot in self.plots:
            plot.invertY()
            plot.getAxis("left").setWidth(56)
        for plot in self.plots[1:]:
            plot.hideAxis("left")
            plot.layout.setContentsMargins(10, 1, 1, 1)
        for plot in self.plots:
            plot.vb.sigRangeChanged.connect(self._follow)

    def _follow(self, leader: Any, *_: object) -> None:
        """pyqtgraph's own links line plots up on the screen, which suits only those that are stacked."""
        across, down = leader.viewRange()
        for plot in self.plots:
            if not np.allclose(plot.viewRange(), (across, down), rtol=0, atol=1e-6):
                plot.setRange(xRange=across, yRange=down, padding=0)

    def places_at(self, elements: Elements, x: float, y: float) -> Data:
        buffer = elements.buffer
        pixel_width, pixel_height = self.plot.vb.viewPixelSize()
        rows = places_near(y - buffer.start // buffer.width, pixel_height, buffer.values.size // buffer.width)
        return np.ravel(np.add.outer(rows * buffer.width, places_near(x, pixel_width, buffer.width)))

    def draw(self, elements: Elements, only_wrong: bool, names: Sequence[Quantity]) -> None:
        """After `start`."""
        self.elements = elements
        self.only_wrong = only_wrong
        buffer = elements.buffer
        width = buffer.width
        arrays = [elements.values[name] for name in names]
        if only_wrong:
            arrays = [np.where(elements.is_wrong, array, np.nan) for array in arrays]
        self.show_images([array.reshape(-1, width) for array in arrays], _limits(arrays), "", buffer.start // width)
        self.keep_zoom((buffer.name, buffer.shape, buffer.start))
        ys, xs = np.divmod(elements.wrong + buffer.start, width)
        # A few wrong cells could not be seen in a large map, and many rings would hide it.
        has_rings = 0 < xs.size <= MOST_MARKED
        for index, (plot, name) in enumerate(zip(self.plots, names, strict=True)):
            plot.setTitle(str(name), color=self.theme.text)
            self.name_axes("Last axis" if width == buffer.shape[-1] else "Last two axes", "" if index else "Row", index)
            if index:
                plot.hideAxis("left")
            if has_rings:
                plot.addItem(
                    rings := pg.ScatterPlotItem(xs, ys, size=12, pen=pg.mkPen(self.theme.bad, width=1.5), brush=None)
                )
                self.set_legend([(rings, "wrong")])
        # The first also has the rows' axis.
        self.plot.setPreferredWidth(self.width() / len(names) + 46)
        for plot in self.plots[1:]:
            plot.setPreferredWidth(self.width() / len(names))

    def go_to(self, index: int) -> None:
        assert self.elements
        y, x = divmod(index, self.elements.buffer.width)
        buffer = self.elements.buffer
        top = buffer.start // buffer.width
        rows = _around(y, top, top + buffer.values.size // buffer.width)
        self.plot.setRange(xRange=_around(x, 0, buffer.width), yRange=rows, padding=0)
        self.note_zoom()
        self.ring(x, y)


def _around(index: int, start: int, stop: int) -> tuple[float, float]:
    """The edges of some cells round this one, all within the map."""
    first = max(start, min(index - NEIGHBOURS // 4, stop - NEIGHBOURS // 2))
    return first - 0.5, min(stop, first + NEIGHBOURS // 2) - 0.5
