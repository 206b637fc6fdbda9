"""A part of the sidebar that folds away, and remembers whether it has."""

from __future__ import annotations

from PySide6.QtWidgets import QBoxLayout, QLabel, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.icons import Shape, icon
from gpuprof.ui.look import Role
from gpuprof.ui.state import State
from gpuprof.ui.tile import Tile


class Fold(QWidget):
    def __init__(
        self, state: State, title: str, about: str, *parts: QWidget | QBoxLayout, is_open: bool = False
    ) -> None:
        super().__init__()
        self.state = state
        self.title = title
        self._key = f"folds/{title}"
        self._arrow = QLabel()
        # So that a choice that is folded away is not forgotten.
        self.gist = widgets.label()
        self.gist.setMinimumWidth(1)
        self.header = Tile(title, Role.FOLD)
        self.header.setToolTip(widgets.tooltip(about))
        line = widgets.row(self._arrow, widgets.heading(title), None, self.gist)
        line.setSpacing(3)
        self.header.fill(line)
        self.body = QWidget()
        widgets.column(*parts, spacing=3, parent=self.body).setContentsMargins(8, 0, 6, 6)
        widgets.column(self.header, self.body, parent=self)
        self.body.setVisible(bool(state.settings.value(self._key, is_open, type=bool)))
        self.header.clicked.connect(self._toggle)
        state.theme_changed.connect(self._paint)
        self._paint()

    def _toggle(self) -> None:
        self.body.setHidden(not self.body.isHidden())
        self.state.remember(self._key, not self.body.isHidden())
        self._paint()

    def _paint(self) -> None:
        theme = self.state.theme
        is_folded = self.body.isHidden()
        self._arrow.setPixmap(icon(Shape.FOLDED if is_folded else Shape.UNFOLDED, theme.quiet).pixmap(14, 14))
        self.header.setAccessibleDescription("folded" if is_folded else "unfolded")
        self.gist.setVisible(is_folded)
        self.gist.setStyleSheet(f"color: {theme.accent}")

    def count(self, how_many: int) -> None:
        """Of its choices, those that are not at their defaults."""
        self.gist.setText(f"{how_many} set" if how_many else "")
