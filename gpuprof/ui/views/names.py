"""Names beside a plot's points. They cover no point and no other name, and find new places as the plot is zoomed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from gpuprof.ui.theme import LIGHT, Theme

# More would hide the plot.
MOST_NAMES = 16
# In pixels.
POINT_RADIUS = 6
# Of the plot's area, for each name, where not all can be shown anyway.
ROOM_IN_A_CROWD = 200 * 150
GAPS = (9, 28)
# In lines of text, from the point's own.
SHIFTS = (0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6)


@dataclass(frozen=True)
class Name:
    """In the plot's units, which on a log scale are logarithms. With no text, it only keeps names off its point."""

    x: float
    y: float
    text: str = ""
    # At the end of a line, where a name on the left would cover it.
    only_right: bool = False


class Names(pg.GraphicsWidget):  # type: ignore[misc]
    def __init__(self, box: Any) -> None:
        super().__init__(box)
        self._box = box
        self._names: Sequence[Name] = ()
        self._theme = LIGHT
        self._placed: list[tuple[str, QPointF, QRectF]] | None = None
        self.setZValue(100)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigResized.connect(self._forget_places)
        box.sigRangeChanged.connect(self._forget_places)

    def set_names(self, names: Sequence[Name], theme: Theme) -> None:
        """Where not all fit, the earlier ones are shown."""
        self._names = names
        self._theme = theme
        self._forget_places()

    def _forget_places(self, *_: object) -> None:
        self._placed = None
        self.resize(self._box.size())
        self.update()

    @property
    def placed(self) -> list[tuple[str, QPointF, QRectF]]:
        """Each name that has found room, with its point and its place, in pixels."""
        if self._placed is None:
            self._placed = self._place()
        return self._placed

    def _place(self) -> list[tuple[str, QPointF, QRectF]]:
        area = self._box.rect()
        points = [(name, self._box.mapFromView(QPointF(name.x, name.y))) for name in self._names]
        points = [(name, point) for name, point in points if area.contains(point)]
        reach = QPointF(POINT_RADIUS, POINT_RADIUS)
        taken = [QRectF(point - reach, point + reach) for _, point in points]
        placed = []
        is_crowd = sum(bool(name.text) for name, _ in points) > MOST_NAMES
        most = min(MOST_NAMES, max(3, int(area.width() * area.height() / ROOM_IN_A_CROWD))) if is_crowd else MOST_NAMES
        # A crowd's later points seldom find room, and trying is slow.
        for name, point in [(name, point) for name, point in points if name.text][: 3 * MOST_NAMES]:
            inside = (place for place in self._places_for(name, point) if area.contains(place))
            if place := next((place for place in inside if not any(map(place.intersects, taken))), None):
                taken.insert(0, place)
                placed.append((name.text, point, place))
            if len(placed) == most:
                break
        return placed

    def _places_for(self, name: Name, point: QPointF) -> Iterator[QRectF]:
        metrics = QFontMetrics(self.font())
        width = metrics.horizontalAdvance(name.text) + 4
        height = metrics.height()
        for shift in SHIFTS:
            for gap in GAPS[1:] if shift else GAPS:
                top = point.y() + shift * (height + 1) - height / 2
                yield QRectF(point.x() + gap, top, width, height)
                if not name.only_right:
                    yield QRectF(point.x() - gap - width, top, width, height)

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setFont(self.font())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        backing = QColor(self._theme.base)
        backing.setAlpha(210)
        painter.setPen(QColor(self._theme.quiet))
        for _text, point, place in self.placed:
            end = QPointF(place.left() if place.left() > point.x() else place.right(), place.center().y())
            painter.drawLine(point + (end - point) * (POINT_RADIUS / abs(end.x() - point.x())), end)
        painter.setPen(QColor(self._theme.text))
        for text, _point, place in self.placed:
            painter.fillRect(place, backing)
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)
