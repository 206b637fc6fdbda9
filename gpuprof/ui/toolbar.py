"""The commonest commands, with Run foremost."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.icons import Shape, icon, switch
from gpuprof.ui.look import Role, style_sheet, styled
from gpuprof.ui.state import State

# By the names of their actions.
_JOBS = {
    "Run": Shape.RUN,
    "Check": Shape.CHECK,
    "Explain": Shape.EXPLAIN,
    "Tune": Shape.TUNE,
    "Debug the invocation": Shape.DEBUG,
    "Stop": Shape.STOP,
}
_EDITING = {"Live": Shape.LIVE, "Pin baseline": Shape.PIN}
_PANELS = {"Sidebar": Shape.SIDEBAR, "Editor": Shape.EDITOR, "Views": Shape.VIEWS, "Results": Shape.RESULTS}
# A longer name is cut short, or it would push the rest off a laptop's screen.
WIDEST_ADAPTER = 340


class ToolBar(QToolBar):
    def __init__(self, state: State, actions: Mapping[str, QAction], adapters: QToolButton, exports: QMenu) -> None:
        super().__init__("Tools", movable=False)
        self.setObjectName("tools")
        self.state = state
        self._actions = actions
        self._adapters = adapters
        self._export = widgets.menu_button("Export", exports)
        self._export.setToolTip("Save the results, a plot, or a page that runs in a browser")
        self.toggleViewAction().setVisible(False)
        for overflow in self.findChildren(QToolButton):
            overflow.setAccessibleName("More tools")
        self.setIconSize(QSize(18, 18))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for group in (_JOBS, _EDITING):
            self.addActions([actions[name] for name in group])
            self.addSeparator()
        adapters.setMaximumWidth(WIDEST_ADAPTER)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        for widget in (adapters, gap, self._export):
            self.addWidget(widget)
        self.addSeparator()
        for button in (adapters, self._export):
            button.setToolButtonStyle(self.toolButtonStyle())
        for name in _PANELS:
            self.addAction(actions[name])
            self.button(name).setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
            self.button(name).setStyleSheet("QToolButton { border: none; padding: 3px }")
        for action in self.actions():
            action.setIconVisibleInMenu(False)
        styled(self.button("Run"), Role.PRIMARY)
        state.theme_changed.connect(self._paint)
        self._paint()

    def button(self, name: str) -> QToolButton:
        button = self.widgetForAction(self._actions[name])
        assert isinstance(button, QToolButton)
        return button

    def _paint(self) -> None:
        theme = self.state.theme
        colours = {"Run": theme.base, "Stop": theme.bad}
        for name, shape in (_JOBS | _EDITING).items():
            self._actions[name].setIcon(icon(shape, colours.get(name, theme.text), disabled=theme.quiet))
        for name, shape in _PANELS.items():
            self._actions[name].setIcon(switch(shape, on=theme.accent, off=theme.quiet))
        self._adapters.setIcon(icon(Shape.ADAPTER, theme.text))
        self._export.setIcon(icon(Shape.EXPORT, theme.text))
        self.button("Run").setStyleSheet(style_sheet(theme) + "QToolButton { margin: 1px 4px }")
