"""The debugger's values, painted beside the lines that made them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from gpuprof.ui.theme import Theme

# In pixels: between a line and its values, and round their text.
GAP = 10
PADDING = 5
# Values get at least this much room, even if they then cover the end of a long line.
LEAST_CHARACTERS = 20


@dataclass(frozen=True)
class InlineValues:
    """Of one file."""

    # By line, from 1.
    texts: Mapping[int, str] = field(default_factory=dict)
    # The lines whose values are of another turn of a loop, or are still to come.
    faint: frozenset[int] = frozenset()
    # The line that the debugger is on; 0 if it is in another file.
    current: int = 0


def paint_values(painter: QPainter, values: InlineValues, line: int, row: QRect, code_end: int, theme: Theme) -> None:
    """`row` is the line's part of the viewport, and `code_end` is where its code ends."""
    text = values.texts[line]
    is_faint = line in values.faint
    font = painter.font()
    font.setItalic(is_faint)
    painter.setFont(font)
    metrics = painter.fontMetrics()
    wanted = metrics.horizontalAdvance(text) + 2 * PADDING
    left = max(code_end + GAP, 0)
    room = max(row.width() - left, LEAST_CHARACTERS * metrics.averageCharWidth())
    width = min(wanted, room)
    box = QRect(min(left, row.width() - width), row.top(), width, row.height())
    if box.left() < left:
        # A gap parts the values from the code that they cover.
        behind = theme.notice if line == values.current else theme.base
        painter.fillRect(box.adjusted(-PADDING, 0, 0, 0), QColor(behind))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.window if is_faint else theme.selection))
    painter.drawRoundedRect(box.adjusted(0, 0, 0, -1), 3, 3)
    painter.setPen(QColor(theme.quiet if is_faint else theme.text))
    if width < wanted:
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, width - 2 * PADDING)
    painter.drawText(box.adjusted(PADDING, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
