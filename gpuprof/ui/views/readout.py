"""What is said at the cursor about the thing under it."""

from __future__ import annotations

from dataclasses import dataclass

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLabel, QWidget

from gpuprof.ui.rows import Row
from gpuprof.ui.theme import Theme

# From the cursor, in pixels.
OFFSET = 14


@dataclass(frozen=True)
class Hit:
    text: str
    # The case that a click selects.
    row: Row | None = None
    # The point to ring, in the plot's units.
    at: tuple[float, float] | None = None


class Readout(QLabel):
    """Unlike a tooltip, it appears at once and follows the cursor."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText, margin=4)
        self.setAccessibleName("Read-out")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def set_theme(self, theme: Theme) -> None:
        style = f"background: {theme.button}; color: {theme.text}; border: 1px solid {theme.quiet}; border-radius: 4px"
        if style != self.styleSheet():
            self.setStyleSheet(style)

    def show_at(self, text: str, cursor: QPoint) -> None:
        """It stays within its parent, on whichever side of the cursor has room."""
        parent = self.parentWidget()
        assert parent
        self.setText(text)
        self.setWordWrap(False)
        width = min(self.sizeHint().width(), parent.width())
        self.setWordWrap(width == parent.width())
        self.resize(width, self.heightForWidth(width) if self.wordWrap() else self.sizeHint().height())
        left = cursor.x() + OFFSET
        top = cursor.y() + OFFSET
        if left + width > parent.width():
            left = cursor.x() - OFFSET - width
        if top + self.height() > parent.height():
            top = cursor.y() - OFFSET - self.height()
        self.move(max(0, left), max(0, top))
        self.show()
