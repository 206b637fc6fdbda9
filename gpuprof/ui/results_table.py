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
    Qt,
    QTimer,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QTableView

from gpuprof.api.reports import Status, Verdict
from gpuprof.api.wording import RESULT_COLUMNS, SPREAD_COLUMNS, Column, format_size
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State

COLUMNS = (
    Column("case", "What sets this case apart from the others", lambda result: result.title),
    Column("size", "The params that size this case's problem, as it was run", format_size),
    *RESULT_COLUMNS,
    *(column for column in SPREAD_COLUMNS if column.title in ("minimum", "p95", "spread")),
    Column("message", "Why a case failed or could not run, and notes on how it ran", lambda result: result.message),
)
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole


class ResultsModel(QAbstractTableModel):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.rows: list[Row] = []
        self._stale: set[Row] = set()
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
        answers: dict[int, Any] = {
            _Role.DisplayRole: column.title,
            _Role.ToolTipRole: column.about,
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
            return self._label(row) if index.column() == 0 else str(column.text(row.result))
        if role == _Role.DecorationRole and index.column() == 0:
            return theme.case(row.index)
        if role == _Role.ToolTipRole:
            return widgets.tooltip(
                "\n".join(filter(None, (row.result.title, row.result.adapter.description, row.result.message)))
            )
        if role == _Role.ForegroundRole and row in self._stale:
            return QColor(theme.quiet)
        if role == _Role.ForegroundRole and (outcome := column.outcome(row.result)):
            if outcome in (Status.PASS, Verdict.FASTER):
                return QColor(theme.good)
            return QColor(theme.bad if outcome in (Status.FAIL, Status.ERROR, Verdict.SLOWER) else theme.text)
        return _alignment(column) if role == _Role.TextAlignmentRole else None

    def _label(self, row: Row) -> str:
        return f"{row.label} (stale)" if row in self._stale else row.label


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
        self.setSortingEnabled(True)
        self._restoring = False
        # A sweep can update faster than a table can be laid out.
        self._timer = QTimer(self, singleShot=True, interval=30)
        self._timer.timeout.connect(self.results.refresh)
        self.results.modelReset.connect(self._restore)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        documents = state.documents
        for signal in (
            state.results_changed,
            state.setup_changed,
            documents.changed,
            documents.watched_changed,
            state.theme_changed,
        ):
            signal.connect(self._refresh_soon)

    def _refresh_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _restore(self) -> None:
        model = self.results
        selection = QItemSelection()
        for position, row in enumerate(model.rows):
            if row in self._state.selected:
                selection.select(model.index(position, 0), model.index(position, len(COLUMNS) - 1))
        self._restoring = True
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._restoring = False
        self._fit_columns()

    def _fit_columns(self) -> None:
        model = self.results
        metrics = self.fontMetrics()
        for index, column in enumerate(COLUMNS):
            texts = [row.label + " (stale)    " if index == 0 else column.text(row.result) for row in model.rows[:200]]
            self.setColumnHidden(index, bool(texts) and not any(texts) and column.title != "message")
            widest = max((metrics.horizontalAdvance(text) for text in texts), default=0)
            self.setColumnWidth(index, min(900, max(widest, metrics.horizontalAdvance(column.title) + 6)) + 14)
        # Where a case has no figures, its message is what matters, so it comes into view.
        header = self.horizontalHeader()
        last = len(COLUMNS) - 1
        failed = any(row.result.check.exit_code for row in model.rows)
        timed = any(row.result.wall_us for row in model.rows)
        message_first = failed and not timed
        header.moveSection(header.visualIndex(last), 3 if message_first else last)
        # A stretched figure would stand at the far right, away from its row.
        header.setStretchLastSection(not message_first)

    def _on_selection(self) -> None:
        if not self._restoring:
            self._state.selected = [
                self.results.rows[row] for row in sorted(i.row() for i in self.selectionModel().selectedRows())
            ]
            self._state.selection_changed.emit()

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
