"""Where the four panels stand, how large they are, and which are hidden."""

from __future__ import annotations

from PySide6.QtCore import QByteArray, QObject, Qt, Signal
from PySide6.QtWidgets import QSplitter, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.state import State

HIDDEN = "hidden_panels"
# In pixels, on a screen of 1280 by 720.
WIDTHS = (205, 545, 530)
HEIGHTS = (500, 130)


class Panels(QObject):
    changed = Signal()

    def __init__(self, state: State, sidebar: QWidget, editor: QWidget, views: QWidget, results: QWidget) -> None:
        super().__init__()
        self.state = state
        self.by_name = {"Sidebar": sidebar, "Editor": editor, "Views": views, "Results": results}
        parts = list(zip((sidebar, editor, views), WIDTHS, (0, 1, 1), strict=True))
        self._upper = widgets.splitter("Upper panels", Qt.Orientation.Horizontal, parts)
        parts = list(zip((self._upper, results), HEIGHTS, (4, 1), strict=True))
        self.whole = widgets.splitter("Upper panels and results", Qt.Orientation.Vertical, parts)
        # A panel that was dragged shut would seem lost, and its button would seem to do nothing.
        for splitter in (self._upper, self.whole):
            splitter.setChildrenCollapsible(False)
        # Whatever is asked for must be seen.
        state.jump_requested.connect(lambda _: self.show("Editor"))
        for signal in (state.view_requested, state.debug_requested):
            signal.connect(lambda _: self.show("Views"))

    def is_shown(self, name: str) -> bool:
        return not self.by_name[name].isHidden()

    def show(self, name: str, on: bool = True) -> None:
        if on == self.is_shown(name):
            return
        self.by_name[name].setVisible(on)
        # One of the two stays, or the window would be empty.
        if not self.is_shown("Editor") and not self.is_shown("Views"):
            self.by_name["Views" if name == "Editor" else "Editor"].show()
        self.changed.emit()

    def toggle(self, name: str) -> None:
        self.show(name, not self.is_shown(name))

    def reset(self) -> None:
        for name in self.by_name:
            self.show(name)
        sidebar, editor, views = WIDTHS
        scale = (self._upper.width() - sidebar) / (editor + views)
        self._upper.setSizes([sidebar, round(editor * scale), round(views * scale)])
        self.whole.setSizes([round(height * self.whole.height() / sum(HEIGHTS)) for height in HEIGHTS])

    def _splitters(self) -> list[QSplitter]:
        return [self.whole, *self.whole.findChildren(QSplitter)]

    def restore(self) -> None:
        for splitter in self._splitters():
            if isinstance(sizes := self.state.settings.value(f"splitters/{splitter.objectName()}"), QByteArray):
                splitter.restoreState(sizes)
        for name in self.state.remembered(HIDDEN):
            if name in self.by_name:
                self.show(name, False)

    def save(self) -> None:
        hidden = [name for name in self.by_name if not self.is_shown(name)]
        for splitter in self._splitters():
            self.state.settings.setValue(f"splitters/{splitter.objectName()}", splitter.saveState())
        self.state.remember(HIDDEN, hidden)
