"""One count of each line, painted as a bar in the gutter."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from gpuprof.ui.theme import Theme

# In pixels.
PADDING = 3
_WIDEST_FIGURE = "≈999.9 MiB"


@dataclass(frozen=True)
class HeatBar:
    text: str
    # From 0 to 1.
    heat: float
    has_finding: bool
    # Worded only on a hover, as the bars are made again at every key.
    describe: Callable[[], str]


@dataclass(frozen=True)
class Heat:
    """Of one file."""

    # By the line as it now stands, from 1.
    bars: Mapping[int, HeatBar] = field(default_factory=dict)
    is_stale: bool = False


def heat_width(metrics: QFontMetrics) -> int:
    """The same for every count, so that the code does not shift as they change."""
    return metrics.horizontalAdvance(_WIDEST_FIGURE) + 2 * PADDING


def paint_heat(painter: QPainter, heat: Heat, line: int, area: QRect, theme: Theme) -> None:
    if not (bar := heat.bars.get(line)):
        return
    if bar.heat:
        filled = QRect(area.left(), area.top() + 1, max(1, round(bar.heat * area.width())), area.height() - 2)
        painter.fillRect(filled, QColor(theme.line) if heat.is_stale else theme.heat(0.5 + bar.heat / 2))
    painter.save()
    font = painter.font()
    font.setBold(bar.has_finding)
    painter.setFont(font)
    painter.setPen(QColor(theme.quiet if heat.is_stale else theme.text))
    painter.drawText(
        area.adjusted(0, 0, -PADDING, 0), Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, bar.text
    )
    painter.restore()
