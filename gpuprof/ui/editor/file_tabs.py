"""Tabs that wrap on to a second row, and then into a menu, so that none is ever clipped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMenu, QTabWidget, QToolButton, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.theme import Theme

MOST_ROWS = 2
PADDING = 18
# In pixels. A longer name loses its middle.
WIDEST_NAME = 190


class TabStrip(QWidget):
    """Stands in for the bar of its `tabs`. Call `refresh` when they or their names change."""

    def __init__(self, tabs: QTabWidget, theme: Theme) -> None:
        super().__init__()
        self._tabs = tabs
        self.buttons: list[QToolButton] = []
        self._menu = QMenu(self)
        self.more = QToolButton(self)
        self.more.setAccessibleName("More files")
        self.more.setMenu(self._menu)
        self.more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        tabs.tabBar().hide()
        tabs.currentChanged.connect(self.refresh)
        self.set_theme(theme)

    def set_theme(self, theme: Theme) -> None:
        self.setStyleSheet(
            f"QToolButton {{ border: none; border-top: 2px solid transparent; color: {theme.quiet} }}"
            f"QToolButton:hover, QToolButton:focus {{ color: {theme.text}; background: {theme.line} }}"
            f"QToolButton:checked {{ color: {theme.text}; background: {theme.base}; border-color: {theme.accent} }}"
            "QToolButton::menu-indicator { image: none }"
        )

    def _choose(self, index: int) -> None:
        self._tabs.setCurrentIndex(index)
        self._tabs.currentWidget().setFocus()
        self.refresh()

    def refresh(self) -> None:
        tabs = self._tabs
        while len(self.buttons) < tabs.count():
            button = QToolButton(self)
            button.setCheckable(True)
            button.clicked.connect(partial(self._choose, len(self.buttons)))
            self.buttons.append(button)
        metrics = self.fontMetrics()
        for index, button in enumerate(self.buttons[: tabs.count()]):
            room = min(WIDEST_NAME, self.width() - PADDING)
            button.setText(metrics.elidedText(tabs.tabText(index), Qt.TextElideMode.ElideMiddle, room))
            button.setAccessibleName(tabs.tabText(index))
            button.setToolTip(tabs.tabToolTip(index))
            button.setChecked(index == tabs.currentIndex())
        self._arrange()

    def _arrange(self) -> None:
        tabs = self._tabs
        shown = self.buttons[: tabs.count()]
        self._menu.clear()
        hidden: list[int] = []
        while len(self._rows([*shown, self.more] if hidden else shown)) > MOST_ROWS and len(shown) > 1:
            last = next(button for button in reversed(shown) if not button.isChecked())
            shown.remove(last)
            hidden.append(self.buttons.index(last))
            self.more.setText(f"{len(hidden)} more ▾")
        for index in sorted(hidden):
            self._menu.addAction(tabs.tabText(index), partial(self._choose, index))
        if hidden:
            shown.append(self.more)
        for button in (*self.buttons, self.more):
            button.setVisible(button in shown)
        height = self.fontMetrics().height() + 9
        rows = self._rows(shown)
        for number, row in enumerate(rows):
            left = 0
            for button in row:
                button.setGeometry(left, number * height, self._width_of(button), height)
                left += button.width()
        self.setFixedHeight(len(rows) * height)

    def _width_of(self, button: QToolButton) -> int:
        """The same with the mark of unsaved edits as without, so that the first key does not move the tabs."""
        return self.fontMetrics().horizontalAdvance(button.text().removesuffix(" •")) + PADDING + 4

    def _rows(self, buttons: list[QToolButton]) -> list[list[QToolButton]]:
        rows: list[list[QToolButton]] = [[]]
        for button in buttons:
            if rows[-1] and sum(map(self._width_of, [*rows[-1], button])) > self.width():
                rows.append([])
            rows[-1].append(button)
        return rows

    def minimumSizeHint(self) -> QSize:
        return QSize(100, 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.refresh()


class TabbedPane(QWidget):
    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__()
        self.tabs = widgets.named(QTabWidget(documentMode=True), name)
        self.strip = TabStrip(self.tabs, theme)
        widgets.column(self.strip, self.tabs, parent=self).setStretch(1, 1)

    def hold(self, views: Sequence[QWidget]) -> None:
        """These and no others, in this order, each under its accessible name."""
        tabs = self.tabs
        for index, view in enumerate(views):
            if tabs.widget(index) is not view:
                tabs.insertTab(index, view, widgets.literal(view.accessibleName()))
                tabs.setTabToolTip(index, widgets.tooltip(view.accessibleDescription()))
        while tabs.count() > len(views):
            tabs.removeTab(len(views))
        self.strip.refresh()
