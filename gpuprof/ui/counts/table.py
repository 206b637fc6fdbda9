"""A sheet of counts as a sortable table, whose rows may stand for places in the code."""

from __future__ import annotations

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QTableView

from gpuprof.errors import Location
from gpuprof.ui import widgets
from gpuprof.ui.counts.sheets import Entry, Sheet
from gpuprof.ui.state import State

# In pixels. The editor has the whole of each line, and the counts need the room.
WIDEST_TEXT = 170
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
_Align = Qt.AlignmentFlag


class SheetModel(QAbstractTableModel):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.sheet = Sheet()
        self.entries: list[Entry] = []

    def fill(self, sheet: Sheet, column: int, order: Qt.SortOrder) -> None:
        """A column of -1 leaves the sheet's own order."""

        def key(entry: Entry) -> tuple[float, str]:
            cell = entry.cells[column]
            return cell.value or 0.0, "" if cell.value is not None else cell.text

        self.beginResetModel()
        self.sheet = sheet
        self.entries = list(sheet.entries)
        if column >= 0:
            self.entries.sort(key=key, reverse=order == Qt.SortOrder.DescendingOrder)
            # Whichever the order, a blank says nothing, and so goes last.
            self.entries.sort(key=lambda entry: not entry.cells[column].text)
        self.endResetModel()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.sheet.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(self.sheet.headings):
            return None
        heading = self.sheet.headings[section]
        answers: dict[int, Any] = {
            _Role.DisplayRole: "\n".join(heading.lines),
            _Role.ToolTipRole: widgets.tooltip(heading.about),
            _Role.TextAlignmentRole: self._alignment(section),
            _Role.InitialSortOrderRole: int(heading.is_figure),
        }
        return answers.get(role)

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        entry = self.entries[index.row()]
        cell = entry.cells[index.column()]
        if role == _Role.DisplayRole:
            return cell.text
        if role == _Role.ToolTipRole:
            return widgets.tooltip(entry.about)
        if role == _Role.BackgroundRole and cell.heat:
            return self.state.theme.heat(cell.heat)
        return self._alignment(index.column()) if role == _Role.TextAlignmentRole else None

    def _alignment(self, column: int) -> int:
        return int(
            (_Align.AlignRight if self.sheet.headings[column].is_figure else _Align.AlignLeft) | _Align.AlignVCenter
        )


class SheetTable(QTableView):
    # With a Location: the user has moved to its row; or has double-clicked it, or pressed Enter.
    place_chosen = Signal(object)
    place_opened = Signal(object)

    def __init__(self, name: str, state: State) -> None:
        super().__init__()
        self.sheets = SheetModel(state)
        self.setModel(self.sheets)
        widgets.style_table(self, name)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setFrameShape(QTableView.Shape.NoFrame)
        header = self.horizontalHeader()
        header.setStretchLastSection(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        # By its title, as the columns come and go with the case.
        self._sorted_by = ""
        self._is_arranging = False
        header.sortIndicatorChanged.connect(self._on_sort)
        self.selectionModel().currentRowChanged.connect(self._on_chosen)
        self.clicked.connect(self._on_chosen)
        self.activated.connect(self._on_opened)

    @property
    def place(self) -> Location | None:
        """Of the selected row."""
        return next((self.sheets.entries[index.row()].place for index in self.selectionModel().selectedRows()), None)

    def show_sheet(self, sheet: Sheet) -> None:
        if sheet != self.sheets.sheet:
            self._arrange(sheet)
            self._fit_columns()

    def select(self, place: Location | None) -> None:
        """Without telling anyone, as it only follows the editor."""
        if place == self.place:
            return
        rows = (row for row, entry in enumerate(self.sheets.entries) if place and entry.place == place)
        across = self.horizontalScrollBar().value()
        self._is_arranging = True
        self.setCurrentIndex(self.sheets.index(next(rows, -1), 0))
        self._is_arranging = False
        self.horizontalScrollBar().setValue(across)

    def _arrange(self, sheet: Sheet) -> None:
        header = self.horizontalHeader()
        titles = [heading.title for heading in sheet.headings]
        column = titles.index(self._sorted_by) if self._sorted_by in titles else -1
        order = header.sortIndicatorOrder()
        place = self.place
        self._is_arranging = True
        self.sheets.fill(sheet, column, order)
        header.setSortIndicator(column, order)
        self._is_arranging = False
        self.select(place)

    def _fit_columns(self) -> None:
        metrics = self.fontMetrics()
        for column, heading in enumerate(self.sheets.sheet.headings):
            texts = [*heading.lines, *(entry.cells[column].text for entry in self.sheets.entries)]
            widest = max(map(metrics.horizontalAdvance, texts))
            self.setColumnWidth(column, (widest if heading.is_figure else min(widest, WIDEST_TEXT)) + 14)

    def _on_sort(self, column: int) -> None:
        if not self._is_arranging:
            headings = self.sheets.sheet.headings
            self._sorted_by = headings[column].title if 0 <= column < len(headings) else ""
            self._arrange(self.sheets.sheet)
            self.verticalScrollBar().setValue(0)

    def _on_chosen(self, index: QModelIndex) -> None:
        if not self._is_arranging and index.isValid() and (place := self.sheets.entries[index.row()].place):
            self.place_chosen.emit(place)

    def _on_opened(self, index: QModelIndex) -> None:
        if place := self.sheets.entries[index.row()].place:
            self.place_opened.emit(place)
