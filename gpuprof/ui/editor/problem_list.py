"""The list under the editor: compile errors, faults, a reference's syntax errors, and what Python printed."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QToolButton, QWidget

from gpuprof.errors import Diagnostic
from gpuprof.ui import widgets
from gpuprof.ui.debugger.asks import about_problem
from gpuprof.ui.debugger.session import Ask
from gpuprof.ui.state import State

PRINTED_LINES = 50


class ProblemList(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.rows = widgets.named(QListWidget(), "Problems")
        self.rows.setWordWrap(True)
        self.rows.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.rows.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.rows.setMinimumHeight(24)
        # For each row that names an invocation.
        self._asks: dict[int, Ask] = {}
        self.debug_button = widgets.named(QToolButton(), "Debug the fault")
        self.debug_button.setText("Debug")
        self.debug_button.setToolTip("Debug the invocation that the selected fault names (Shift+F8)")
        widgets.row(self.rows, widgets.column(self.debug_button, None), margin=0, parent=self).setSpacing(0)
        self.setMinimumHeight(24)
        self.rows.itemClicked.connect(self._on_problem)
        self.rows.itemActivated.connect(self._on_problem_activated)
        self.debug_button.clicked.connect(self.debug_fault)

    def fill(self, problems: Sequence[Diagnostic], stale: Sequence[Diagnostic]) -> None:
        state = self.state
        self.rows.clear()
        self._asks = {}
        for problem in problems:
            self._list(problem, state.theme.severity(problem.severity))
        for problem in stale:
            self._list(problem, QColor(state.theme.quiet), "(stale) ")
        self.debug_button.setVisible(bool(self._asks))
        lines = state.printed.splitlines()[-PRINTED_LINES:]
        if not problems and not stale:
            lines.insert(0, "No problems" if state.compiled else "Compiling…")
        for line in lines:
            QListWidgetItem(line, self.rows).setForeground(QColor(state.theme.quiet))

    def _list(self, problem: Diagnostic, colour: QColor, mark: str = "") -> None:
        item = QListWidgetItem(mark + widgets.describe_problem(problem), self.rows)
        item.setForeground(colour)
        item.setData(Qt.ItemDataRole.UserRole, problem.location)
        if ask := about_problem(self.state.edited_rows, problem):
            self._asks[self.rows.row(item)] = ask
            item.setToolTip("Double-click to debug this invocation")

    def height_of(self, count: int) -> int:
        """Of its first rows. A row's size hint does not allow for wrapping, but its place does."""
        return sum(self.rows.visualItemRect(self.rows.item(row)).height() for row in range(count))

    def _on_problem(self, item: QListWidgetItem) -> None:
        if at := item.data(Qt.ItemDataRole.UserRole):
            self.state.jump_requested.emit(at)

    def _on_problem_activated(self, item: QListWidgetItem) -> None:
        self._on_problem(item)
        if ask := self._asks.get(self.rows.row(item)):
            self.state.debug_requested.emit(ask)

    def debug_fault(self) -> None:
        """The selected one, or else the first."""
        if ask := self._asks.get(self.rows.currentRow()) or next(iter(self._asks.values()), None):
            self.state.debug_requested.emit(ask)
        else:
            self.state.tell("No fault names an invocation. Press F6 to look for faults.")
