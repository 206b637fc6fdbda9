"""A table of what costs the most, with the first column shaded by each row's share."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QTableView

from gpuprof.errors import printable
from gpuprof.ui import widgets
from gpuprof.ui.state import State

WIDEST_COLUMN = 440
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
        self.resizeColumnsToContents()
        for column in range(len(columns)):
            self.setColumnWidth(column, min(WIDEST_COLUMN, self.columnWidth(column) + 12))
            self.setColumnHidden(column, not any(row.cells[column] for row in rows))
