"""Past runs: open one, restore one, or compare two."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from gpuprof.api import compare
from gpuprof.api.choices import ONNX_VARIANT
from gpuprof.api.live import PINNED
from gpuprof.api.reports import Report, history, source_diff
from gpuprof.api.wording import COMPARISON_COLUMNS, format_time
from gpuprof.ui import widgets
from gpuprof.ui.editor.code_view import CodeView
from gpuprof.ui.editor.highlighter import Language
from gpuprof.ui.flag_words import reword
from gpuprof.ui.state import State
from gpuprof.ui.workspace import Workspace

THRESHOLD = 5.0
# In pixels. Longer text wraps.
WIDEST_COLUMN = 240
COLUMN_GAP = 20
COLUMNS = {
    "when": "When the run was made, in local time",
    "command": "What made it",
    "kernel": "The kernels that it ran",
    "cases": "How their checks went",
    "fastest": "The least median time of its cases, leaving out a pinned baseline and ONNX Runtime",
}


def fill_table(table: QTableWidget, headers: Sequence[str] | Mapping[str, str], rows: Sequence[Sequence[str]]) -> None:
    """A mapping also says what each column means. The last column takes the room that is left, and wraps."""
    table.setColumnCount(len(headers))
    table.setRowCount(len(rows))
    for column, title in enumerate(headers):
        heading = QTableWidgetItem(title)
        if isinstance(headers, Mapping):
            heading.setToolTip(widgets.tooltip(headers[title]))
        table.setHorizontalHeaderItem(column, heading)
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            table.setItem(row, column, QTableWidgetItem(text))
    metrics = table.fontMetrics()
    for column, title in enumerate(list(headers)[:-1]):
        texts = [title, *(cells[column] for cells in rows if column < len(cells))]
        table.setColumnWidth(column, min(WIDEST_COLUMN, max(map(metrics.horizontalAdvance, texts)) + COLUMN_GAP))
    table.setWordWrap(True)
    table.verticalHeader().setMinimumSectionSize(table.verticalHeader().defaultSectionSize())
    table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    table.setVerticalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)


class ComparisonDialog(QDialog):
    def __init__(self, parent: QWidget, state: State, reports: Sequence[Report]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Two runs compared")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        old, new = reports
        self.table = QTableWidget()
        self.diff = CodeView("Changes to the source", Language.DIFF, state.theme)
        widgets.style_table(self.table, "Cases")
        comparison = compare(old, new, threshold=THRESHOLD)
        fill_table(self.table, COMPARISON_COLUMNS, [change.cells for change in comparison.changes])
        remarks = [f"Failed: {reword(failure)}." for failure in comparison.failures]
        if any(change.failed for change in comparison.changes):
            remarks.append("A case has failed, slowed or lost its match.")
        if comparison.passed:
            remarks.append(f"No failure, and no certain slowdown of over {THRESHOLD:g}%.")
        remarks += [f"Warning: {reword(warning)}." for warning in comparison.warnings]
        self.diff.setReadOnly(True)
        diff = source_diff(old, new)
        self.diff.setPlainText(diff or "The sources are the same.")
        parts = [(self.table, 250, 1), (self.diff, 300, 1)] if diff else [(self.table, 480, 1), (self.diff, 70, 0)]
        splitter = widgets.splitter("Cases and changes", Qt.Orientation.Vertical, parts)
        heading = widgets.label(
            "\n".join([f"Old: {_local(old.created)}. New: {_local(new.created)}.", *remarks]), wrap=True
        )
        widgets.column(heading, splitter, margin=8, spacing=6, parent=self).setStretch(1, 1)
        self.resize(1220, 640)


def compare_files(parent: QWidget, workspace: Workspace, paths: Sequence[Path]) -> None:
    """The older comes first."""
    workspace.mailbox.in_background(
        lambda: [Report.from_json(path) for path in paths],
        lambda reports: ComparisonDialog(parent, workspace.state, reports).show(),
    )


def _local(created: str) -> str:
    try:
        return datetime.fromisoformat(created).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    except ValueError:
        return created


def _fastest(entry: history.Entry) -> str:
    """A case that fails by a fault counts only if no other was timed."""
    own = [row for row in entry.results if row.variant != ONNX_VARIANT and not row.variant.endswith(PINNED)]
    times = [(row.check.only_faulty, estimate.median) for row in own if (estimate := row.gpu_us or row.wall_us)]
    if not times:
        return ""
    failed, time_us = min(times)
    return format_time(time_us) + (" (failed)" if failed else "")


def _describe(entry: history.Entry) -> list[str]:
    statuses = [row.check.status for row in entry.results if not row.variant.endswith(PINNED)]
    checks = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    if len(statuses) < len(entry.results):
        checks += ", against a pin"
    kernels = ", ".join(dict.fromkeys(row.kernel for row in entry.results))
    return [_local(entry.created), entry.command, kernels, checks, _fastest(entry)]


class HistoryPanel(QWidget):
    def __init__(self, state: State, workspace: Workspace) -> None:
        super().__init__()
        self.state = state
        self.workspace = workspace
        self._rows: dict[Path, list[str]] = {}
        self.table = QTableWidget()
        widgets.style_table(self.table, "History")
        self.open_button = widgets.button("Open", lambda: workspace.open(self._chosen()[0]))
        self.restore_button = widgets.button("Restore", self._restore)
        self.compare_button = widgets.button("Compare two", lambda: compare_files(self, workspace, self._chosen()))
        self.restore_button.setToolTip("Bring back this run's text, as unsaved edits, and its choices")
        self.open_button.setToolTip("Show this run's results")
        self.compare_button.setToolTip("Select two runs, to see their speedups and how their sources differ")
        buttons = widgets.column(self.open_button, self.restore_button, self.compare_button, None, spacing=3)
        widgets.row(self.table, buttons, margin=2, parent=self)
        self.table.itemSelectionChanged.connect(self._enable)
        self.table.itemActivated.connect(self.open_button.click)
        state.history_changed.connect(self._reload)
        self._enable()

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def _reload(self) -> None:
        known = self._rows

        def read() -> dict[Path, list[str]]:
            rows = {
                path: known.get(path) or ((entry := history.entry(path)) and _describe(entry))
                for path in history.paths()
            }
            return {path: row for path, row in rows.items() if row}

        if self.isVisible():
            self.workspace.mailbox.in_background(read, self._show)

    def _show(self, rows: dict[Path, list[str]]) -> None:
        if list(rows) != list(self._rows) or not rows:
            self._rows = rows
            self.table.clearSelection()
            empty = [["Each run appears here. Press F5 to make one."]]
            fill_table(self.table, COLUMNS, list(rows.values()) or empty)

    def _chosen(self) -> list[Path]:
        """Oldest first."""
        rows = {index.row() for index in self.table.selectionModel().selectedRows()}
        return sorted(path for row, path in enumerate(self._rows) if row in rows)

    def _enable(self) -> None:
        count = len(self._chosen())
        self.open_button.setEnabled(count == 1)
        self.restore_button.setEnabled(count == 1)
        self.compare_button.setEnabled(count == 2)

    def _restore(self) -> None:
        self.workspace.mailbox.in_background(partial(Report.from_json, self._chosen()[0]), self.workspace.restore)
