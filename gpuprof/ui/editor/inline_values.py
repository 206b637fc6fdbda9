"""The debugger's values, painted beside the lines that made them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from gpuprof.ui.theme import Theme

# In pixels: between a line and its values, and round their text.
GAP = 10
PADDING = 5


@dataclass(frozen=True)
class InlineValues:
    """Of one file."""

    # By line, from 1.
    texts: Mapping[int, str] = field(default_factory=dict)
    # The lines whose values are of another turn of a loop, or are still to come.
    faint: frozenset[int] = frozenset()
    # The line that the debugger is on; 0 if it is in another file.
    current: int = 0


def room_for_values(row_width: int, code_end: int, metrics: QFontMetrics) -> int:
    """In pixels, after the code, which they never cover. 0 if not even an ellipsis fits."""
    room = row_width - max(code_end + GAP, 0)
    return room if room >= metrics.horizontalAdvance("…") + 2 * PADDING else 0


def paint_values(painter: QPainter, values: InlineValues, line: int, room: QRect, theme: Theme) -> None:
    text = values.texts[line]
    is_faint = line in values.faint
    font = painter.font()
    font.setItalic(is_faint)
    painter.setFont(font)
    metrics = painter.fontMetrics()
    wanted = metrics.horizontalAdvance(text) + 2 * PADDING
    box = QRect(room.left(), room.top(), min(wanted, room.width()), room.height())
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.window if is_faint else theme.selection))
    painter.drawRoundedRect(box.adjusted(0, 0, 0, -1), 3, 3)
    painter.setPen(QColor(theme.quiet if is_faint else theme.text))
    if box.width() < wanted:
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, box.width() - 2 * PADDING)
    painter.drawText(box.adjusted(PADDING, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
