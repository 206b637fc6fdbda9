"""A table of what costs the most, with the first column shaded by each row's share."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QTableView

from gpuprof.errors import printable
from gpuprof.ui import widgets
from gpuprof.ui.state import State

# In pixels.
WIDEST_COLUMN = 440
NARROWEST_TEXT = 70
PADDING = 6
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
_Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class RankedRow:
    cells: Sequence[str]
    share: float | None = None
    about: str = ""


class _Model(QAbstractTableModel):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        # Each heading, and what it means.
        self.columns: list[tuple[str, str]] = []
        self.text_columns: Collection[str] = ()
        self.rows: Sequence[RankedRow] = ()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(self.columns):
            return None
        return self._answer(role, section, *self.columns[section])

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        row = self.rows[index.row()]
        if role == _Role.BackgroundRole and index.column() == 0 and row.share:
            return self.state.theme.heat(row.share / (self.rows[0].share or 1))
        text = printable(row.cells[index.column()], one_line=True)
        return self._answer(role, index.column(), text, row.about or text)

    def _answer(self, role: int, column: int, text: str, about: str) -> Any:
        if role == _Role.TextAlignmentRole:
            side = _Align.AlignLeft if self.columns[column][0] in self.text_columns else _Align.AlignRight
            return int(side | _Align.AlignVCenter)
        return text if role == _Role.DisplayRole else widgets.tooltip(about) if role == _Role.ToolTipRole else None


class RankedTable(QTableView):
    # With a row's number, after a double click or Enter.
    opened = Signal(int)
    chosen = Signal()

    def __init__(self, name: str, state: State) -> None:
        super().__init__()
        self._model = _Model(state)
        self.setModel(self._model)
        widgets.style_table(self, name)
        self.setWordWrap(True)
        self.horizontalHeader().setStretchLastSection(False)
        self._natural_widths: dict[int, int] = {}
        # Long names tend to differ at their ends.
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setStyleSheet("QHeaderView::section { padding: 2px 8px } QTableView::item { padding: 0 6px }")
        self.doubleClicked.connect(lambda index: self.opened.emit(index.row()))
        self.selectionModel().selectionChanged.connect(lambda *_: self.chosen.emit())

    @property
    def chosen_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedRows())

    def keyPressEvent(self, event: Any) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self.opened.emit(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def fill(self, columns: Mapping[str, str], text_columns: Collection[str], rows: Sequence[RankedRow]) -> None:
        """Empty columns are hidden."""
        model = self._model
        model.beginResetModel()
        model.columns = list(columns.items())
        model.text_columns = text_columns
        model.rows = rows
        model.endResetModel()
        self._natural_widths = {}
        for column in range(len(columns)):
            self.setColumnHidden(column, not any(row.cells[column] for row in rows))
            if not self.isColumnHidden(column):
                widest = max(self.fontMetrics().horizontalAdvance(row.cells[column]) for row in rows) + 4 * PADDING
                self._natural_widths[column] = max(widest, self.horizontalHeader().sectionSizeHint(column))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit()

    def _fit(self) -> None:
        """The widest columns of text give way until none is out of sight. The last has the rest, and wraps."""
        if not (widths := dict(self._natural_widths)):
            return
        model = self._model
        room = self.viewport().width()
        texts = [column for column in widths if model.columns[column][0] in model.text_columns]
        for most in range(WIDEST_COLUMN, NARROWEST_TEXT, -10):
            widths |= {column: min(most, widths[column]) for column in texts}
            if sum(widths.values()) <= room:
                break
        last = max(widths)
        widths[last] += max(0, room - sum(widths.values()))
        for column, width in widths.items():
            self.setColumnWidth(column, width)
        line = QRect(0, 0, widths[last] - 4 * PADDING, 0)
        for number, row in enumerate(model.rows):
            wrapped = self.fontMetrics().boundingRect(line, Qt.TextFlag.TextWordWrap, row.cells[last] or " ")
            self.setRowHeight(number, wrapped.height() + PADDING)
