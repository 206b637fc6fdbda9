"""How a case looks wherever it is drawn: its variant's colour, and a mark that parts it from others of that colour."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QIcon, QImage, QPainter, QPen, QPixmap

from gpuprof.api import live
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State
from gpuprof.ui.theme import Theme

# The counts of shapes and shades share no factor, so neighbours differ in both, and all 55 pairs come in turn.
SHAPES = ("o", "s", "t1", "d", "t", "star", "+", "p", "t2", "x", "t3")
# The share of white that is mixed in, or if negative of black.
SHADES = (0.0, -0.3, 0.3, -0.15, 0.15)
DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DashDotLine)
# In pixels. It is drawn large, and scaled down for the screen.
ICON_SIZE = 48


class Fill(Enum):
    SOLID = auto()
    HOLLOW = auto()
    OUTLINED = auto()
    PALE = auto()


@dataclass(frozen=True)
class Mark:
    theme: Theme
    # Its variant's.
    hue: str
    # How many earlier cases have that hue.
    number: int = 0

    @property
    def colour(self) -> QColor:
        shade = SHADES[self.number % len(SHADES)]
        hue = QColor(self.hue)
        white = max(0.0, shade)
        red, green, blue = (part * (1 - abs(shade)) + white for part in (hue.redF(), hue.greenF(), hue.blueF()))
        return QColor.fromRgbF(red, green, blue)

    @property
    def shape(self) -> str:
        """One of pyqtgraph's symbols."""
        return SHAPES[self.number % len(SHAPES)]

    @property
    def fill(self) -> Fill:
        return list(Fill)[self.number // (len(SHAPES) * len(SHADES)) % len(Fill)]

    @property
    def brush(self) -> QBrush:
        colour = self.colour
        colour.setAlpha({Fill.HOLLOW: 0, Fill.PALE: 90}.get(self.fill, 255))
        return QBrush(colour)

    @property
    def outline(self) -> QPen:
        pen: QPen = pg.mkPen(self.theme.text if self.fill is Fill.OUTLINED else self.colour)
        return pen

    def line(self, width: float = 1) -> QPen:
        pen: QPen = pg.mkPen(self.colour, width=width, style=DASHES[self.number % len(DASHES)])
        return pen

    def spot(self, size: int = 9) -> dict[str, Any]:
        """The options of a scatter plot, or of one of its points."""
        return {"symbol": self.shape, "size": size, "pen": self.outline, "brush": self.brush}


def variant_colour(state: State, variant: str) -> QColor:
    """Of one of the open kernel's variants, whether or not it has run."""
    names = list(state.kernel.variants) if state.kernel else []
    return QColor(_hue(state.theme, names.index(variant) if variant in names else len(names)))


def marks_of(state: State, rows: Sequence[Row] | None = None) -> dict[Row, Mark]:
    """Of every result. A variant keeps its colour when others are unticked, and a pinned baseline is grey."""
    ordered = sorted(state.rows if rows is None else rows, key=lambda row: row.index)
    kernel = state.kernel
    places: dict[tuple[str, str], int] = {}
    if kernel and any(row.result.kernel == kernel.name for row in ordered):
        places = {(kernel.name, name): place for place, name in enumerate(kernel.variants)}
    used: Counter[str] = Counter()
    marks = {}
    for row in ordered:
        if live.is_pinned(row.result):
            hue = state.theme.cases[-1]
        else:
            hue = _hue(state.theme, places.setdefault((row.result.kernel, row.result.variant), len(places)))
        marks[row] = Mark(state.theme, hue, used[hue])
        used[hue] += 1
    return marks


def mark_of(state: State, row: Row) -> Mark:
    """The row may be one that a later run has replaced."""
    return marks_of(state, state.rows if row in state.rows else [row])[row]


def _hue(theme: Theme, place: int) -> str:
    colours = theme.cases[:-1]
    return colours[place % len(colours)]


def icon(mark: Mark) -> QIcon:
    """For a table or a list."""
    return QIcon(QPixmap.fromImage(_picture(mark)))


@lru_cache(maxsize=512)
def _picture(mark: Mark) -> QImage:
    picture = QImage(ICON_SIZE, ICON_SIZE, QImage.Format.Format_ARGB32_Premultiplied)
    picture.fill(Qt.GlobalColor.transparent)
    outline = mark.outline
    outline.setWidth(ICON_SIZE // 16)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(ICON_SIZE / 2, ICON_SIZE / 2)
        drawSymbol(painter, mark.shape, 0.7 * ICON_SIZE, outline, mark.brush)
    return picture
