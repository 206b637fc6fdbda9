"""The results table: its model, and the view whose selection drives every other."""

from __future__ import annotations

import math
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    Qt,
    QTimer,
)
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QMenu, QTableView

from gpuprof.api.rebasing import baseline_name, with_baseline
from gpuprof.api.reports import Status, Verdict
from gpuprof.api.wording import Column
from gpuprof.ui import marks, widgets
from gpuprof.ui.flag_words import reworded
from gpuprof.ui.results_columns import CASE, COLUMNS, MESSAGE, ColumnChoice
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State

# A longer message is cut short, and its tooltip has the whole.
MOST_LINES = 5
# In pixels: the room round a cell's text, and that of a case's swatch.
PADDING = 16
SWATCH = 22
# A longer name or message wraps.
WIDEST_CASE = 380
MESSAGE_WIDTH = 300
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole


class ResultsModel(QAbstractTableModel):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.rows: list[Row] = []
        self._stale: set[Row] = set()
        self._icons: dict[Row, QIcon] = {}
        self._order = (-1, Qt.SortOrder.AscendingOrder)

    def refresh(self) -> None:
        column, order = self._order

        def key(row: Row) -> Any:
            if not (number := COLUMNS[column].numeric):
                return COLUMNS[column].text(row.result)
            return math.inf if (value := number(row.result)) is None else value

        self.beginResetModel()
        self.rows = (
            sorted(self.state.rows, key=key, reverse=order == Qt.SortOrder.DescendingOrder)
            if column >= 0
            else list(self.state.rows)
        )
        self._stale = set(filter(self.state.is_stale, self.rows))
        self._icons = {row: marks.icon(mark) for row, mark in marks.marks_of(self.state).items()}
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = column, order
        self.refresh()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(COLUMNS):
            return None
        column = COLUMNS[section]
        if column is MESSAGE and not any(row.result.message for row in self.rows):
            return None
        answers: dict[int, Any] = {
            _Role.DisplayRole: column.title,
            _Role.ToolTipRole: widgets.tooltip(f"{column.about}.\nClick to sort. Right-click to choose columns."),
            _Role.TextAlignmentRole: _alignment(column),
        }
        return answers.get(role)

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        row = self.rows[index.row()]
        column = COLUMNS[index.column()]
        theme = self.state.theme
        if role == _Role.DisplayRole:
            return self.text(row, column)
        if role == _Role.DecorationRole and index.column() == 0:
            return self._icons.get(row)
        if role == _Role.ToolTipRole:
            return widgets.tooltip(_about(row, column))
        if role == _Role.ForegroundRole and row in self._stale:
            return QColor(theme.quiet)
        if role == _Role.ForegroundRole and (outcome := column.outcome(row.result)):
            if outcome in (Status.PASS, Verdict.FASTER):
                return QColor(theme.good)
            return QColor(theme.bad if outcome in (Status.FAIL, Status.ERROR, Verdict.SLOWER) else theme.text)
        return _alignment(column) if role == _Role.TextAlignmentRole else None

    def text(self, row: Row, column: Column) -> str:
        if column is not CASE:
            return str(column.text(row.result))
        return f"{row.label} (stale)" if row in self._stale else row.label


def _about(row: Row, column: Column) -> str:
    result = row.result
    lines = [result.title, result.adapter.description]
    if column.title == "speedup" and result.speedup and result.speedup.verdict is not Verdict.BASELINE:
        lines.append(f"Against {result.speedup.baseline}, by {result.speedup.clock} time")
    return "\n".join(filter(None, [*lines, result.message]))


def _alignment(column: Column) -> int:
    return int(
        (Qt.AlignmentFlag.AlignRight if column.numeric else Qt.AlignmentFlag.AlignLeft) | Qt.AlignmentFlag.AlignVCenter
    )


class ResultsTable(QTableView):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.results = ResultsModel(state)
        self.setModel(self.results)
        widgets.style_table(self, "Results")
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setSortIndicatorClearable(True)
        self.horizontalHeader().setMinimumSectionSize(PADDING)
        self.setSortingEnabled(True)
        self.setWordWrap(True)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.columns = ColumnChoice(state, self._fit)
        self.menu = QMenu(self)
        for part, show in ((self, self._show_row_menu), (self.horizontalHeader(), self._show_column_menu)):
            part.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            part.customContextMenuRequested.connect(show)
        # Of the columns that have any text, measured once for each set of rows.
        self._widths: dict[str, int] = {}
        self._restoring = False
        # A sweep can update faster than a table can be laid out.
        self._timer = QTimer(self, singleShot=True, interval=30)
        self._timer.timeout.connect(self.results.refresh)
        self.results.modelReset.connect(self._restore)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        self.doubleClicked.connect(self._show_failure)
        state.selection_changed.connect(self._follow_selection)
        documents = state.documents
        for signal in (
            state.results_changed,
            state.setup_changed,
            documents.changed,
            documents.watched_changed,
            state.theme_changed,
        ):
            signal.connect(self._refresh_soon)
        self._restore()

    def _refresh_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _follow_selection(self) -> None:
        """Another panel has chosen cases."""
        rows = self.results.rows
        chosen = [position for position, row in enumerate(rows) if row in self._state.selected]
        if chosen != sorted(index.row() for index in self.selectionModel().selectedRows()):
            self._show_selection()
            if chosen:
                self.scrollTo(self.results.index(chosen[0], 0))

    def _show_failure(self, index: QModelIndex) -> None:
        if self.results.rows[index.row()].result.check.status is Status.FAIL:
            self._state.view_requested.emit("Check")

    def _show_selection(self) -> None:
        model = self.results
        selection = QItemSelection()
        for position, row in enumerate(model.rows):
            if row in self._state.selected:
                selection.select(model.index(position, 0), model.index(position, len(COLUMNS) - 1))
        self._restoring = True
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._restoring = False

    def _restore(self) -> None:
        self._show_selection()
        self._widths = {column.title: width for column in COLUMNS if (width := self._measure(column))}
        self._fit()

    def _measure(self, column: Column) -> int:
        """0 if no row has anything to say in it. A table without rows keeps its headings."""
        metrics = self.fontMetrics()
        texts = {self.results.text(row, column) for row in self.results.rows}
        if texts and not any(texts):
            return 0
        if column is CASE:
            # With room for the mark, so that the columns stay put when an edit makes the rows stale.
            texts = {f"{row.label} (stale)" for row in self.results.rows}
        widest = max(map(metrics.horizontalAdvance, [f"{column.title}  ", *texts])) + PADDING
        if column is CASE:
            return min(WIDEST_CASE, widest + SWATCH)
        return min(MESSAGE_WIDTH, widest) if column is MESSAGE else widest

    def _fit(self) -> None:
        # Room is always left for the scroll bar, or the columns would change as it came and went.
        room = self.contentsRect().width() - self.verticalScrollBar().sizeHint().width() - PADDING
        shown = self.columns.shown([row.result for row in self.results.rows], self._widths, room)
        for index, column in enumerate(COLUMNS):
            # The last stays, even if empty: a figure that took the spare room would stand far from its row.
            self.setColumnHidden(index, column.title not in shown and column is not MESSAGE)
            self.setColumnWidth(index, self._widths.get(column.title, PADDING))
        others = sum(self._widths[title] for title in shown if title != MESSAGE.title)
        self._wrap_rows(max(room - others, self._widths.get(MESSAGE.title, 0)))

    def _wrap_rows(self, message_width: int) -> None:
        metrics = self.fontMetrics()

        def lines(text: str, width: int) -> int:
            height = metrics.boundingRect(0, 0, width - PADDING // 2, 0, Qt.TextFlag.TextWordWrap, text).height()
            return round(height / metrics.lineSpacing()) if text else 1

        for position, row in enumerate(self.results.rows):
            name_lines = lines(self.results.text(row, CASE), self._widths[CASE.title] - SWATCH)
            more = min(MOST_LINES, max(name_lines, lines(row.result.message, message_width))) - 1
            self.setRowHeight(position, self.verticalHeader().defaultSectionSize() + more * metrics.lineSpacing())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit()

    def _show_row_menu(self, at: QPoint) -> None:
        self.menu.clear()
        if (position := self.rowAt(at.y())) >= 0:
            row = self.results.rows[position]
            action = self.menu.addAction("Set as baseline", lambda: self._set_baseline(row))
            action.setEnabled(self._can_be_baseline(row))
        self._offer_columns(self.menu.addMenu("Columns"))
        self.menu.popup(self.viewport().mapToGlobal(at))

    def _show_column_menu(self, at: QPoint) -> None:
        self.menu.clear()
        self._offer_columns(self.menu)
        self.menu.popup(self.horizontalHeader().mapToGlobal(at))

    def _offer_columns(self, menu: QMenu) -> None:
        shown = [column.title for index, column in enumerate(COLUMNS) if not self.isColumnHidden(index)]
        self.columns.fill_menu(menu, shown, self._widths)

    def _can_be_baseline(self, row: Row) -> bool:
        state = self._state
        return bool(state.report and not state.running and row in state.rows and row.result.wall_us)

    def _set_baseline(self, chosen: Row) -> None:
        """The samples are compared afresh, with no new run."""
        state = self._state
        # A run may have started while the menu was open.
        if not state.report or not self._can_be_baseline(chosen):
            return
        state.report = with_baseline(state.report, state.rows.index(chosen))
        for row, result in zip(state.rows, state.report.results, strict=True):
            row.result = reworded(result)
        name = baseline_name(state.report.results, chosen.result)
        can_run = state.kernel and name in (*state.kernel.variants, *state.setup.strategies)
        state.setup.options["baseline"] = name if can_run else ""
        state.setup_changed.emit()
        state.results_changed.emit()

    def _on_selection(self) -> None:
        if not self._restoring:
            positions = sorted(index.row() for index in self.selectionModel().selectedRows())
            self._state.select([self.results.rows[position] for position in positions])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clearSelection()
        super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.results.rows:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(self._state.theme.quiet))
                painter.drawText(
                    self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, "Press F5 to check and time the ticked cases."
                )
