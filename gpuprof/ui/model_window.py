"""An ONNX model's table, from which a selection of rows becomes a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QListWidget, QTabWidget, QWidget

from gpuprof.api import models
from gpuprof.api.choices import parse_value
from gpuprof.api.jobs import Engine, Job, Listener
from gpuprof.api.models import ModelProfile, ModelRequest, Node
from gpuprof.errors import Error, printable
from gpuprof.ui import widgets
from gpuprof.ui.flag_words import reword
from gpuprof.ui.ranked_table import RankedRow, RankedTable
from gpuprof.ui.side_window import SideWindow
from gpuprof.ui.workspace import Workspace


class ModelWindow(SideWindow):
    def __init__(self, main: QWidget, workspace: Workspace) -> None:
        super().__init__(main, workspace, "Model")
        self.path = Path()
        self.profile: ModelProfile | None = None
        self._request: ModelRequest | None = None
        self._rows: list[Node] = []
        self.dims: dict[str, QLineEdit] = {}
        self._dim_row = widgets.row(margin=0)
        self.inputs = widgets.line_edit("Inputs", "generated")
        inputs = widgets.label_for(self.inputs, "NAME=FILE for each input that is given, with ; between them.")
        self.start_button = widgets.button("Profile", self.start, "Time the whole model, and each of its nodes")
        self.extract_button = widgets.button(
            "Make a kernel of the selection…",
            self.extract,
            "Write a kernel to fill in, which is checked and timed against these nodes",
        )
        self.export_button = widgets.button("Export CSV…", self._export, "Save the table of nodes")
        self.nodes = RankedTable("Nodes", self.state)
        self.operators = RankedTable("Operators", self.state)
        self.findings = widgets.named(QListWidget(), "Findings")
        self.findings.setWordWrap(True)
        self.findings.setSpacing(2)
        self.method = widgets.label(quiet=True, wrap=True)
        self.tables = widgets.named(QTabWidget(documentMode=True), "Tables")
        widgets.add_tab(self.tables, self.nodes, "By node", "Every node, costliest first")
        widgets.add_tab(self.tables, self.operators, "By operator", "The nodes of each operator, added up")
        whole = widgets.splitter(
            "Model and findings", Qt.Orientation.Vertical, [(self.tables, 460, 4), (self.findings, 120, 1)]
        )
        form = widgets.row(self._dim_row, inputs, self.inputs, self.start_button, self.stop_button, margin=0)
        actions = widgets.row(self.extract_button, None, self.export_button, margin=0)
        widgets.column(form, self.status, whole, self.method, actions, margin=8, spacing=6, parent=self).setStretch(
            2, 1
        )
        self.inputs.returnPressed.connect(self.start)
        self.nodes.chosen.connect(self._enable)
        self.nodes.opened.connect(lambda _: self.extract())
        self.operators.opened.connect(self._select_operator)
        self.findings.currentRowChanged.connect(self._select_finding)
        self._enable()

    def open_model(self, path: Path) -> None:
        self.bring_up()
        if self.job:
            self.say(f"{self.path.name} is still running; stop it, and open {path.name} again.", is_bad=True)
            return
        self.path = path
        self.setWindowTitle(f"{path.name} - gpuprof".replace("[*]", "[*][*]"))
        self._clear()
        self.begin(lambda engine, listener: models.start_dimensions(engine, path, listener), self._ask_dimensions)

    def _clear(self) -> None:
        self.profile = None
        self.findings.clear()
        self.method.clear()
        for table in (self.nodes, self.operators):
            table.fill({}, (), [])

    def _ask_dimensions(self, names: Sequence[str]) -> None:
        before = {name: field.text() for name, field in self.dims.items()}
        widgets.empty(self._dim_row)
        self.dims = {name: widgets.line_edit(printable(name, one_line=True), "size") for name in names}
        for name, field in self.dims.items():
            field.setText(before.get(name, ""))
            field.setFixedWidth(70)
            field.returnPressed.connect(self.start)
            self._dim_row.addWidget(
                widgets.label_for(field, "The size of this dynamic dimension of the model's inputs")
            )
            self._dim_row.addWidget(field)
        if names:
            self.say("Give each of its dynamic dimensions a size, and press Profile.")
            self.dims[names[0]].setFocus()
        else:
            self.start()

    def start(self) -> None:
        self.begin(self._start, self._show)

    def _start(self, engine: Engine, listener: Listener) -> Job[ModelProfile]:
        pairs = [text.partition("=") for text in self.inputs.text().split(";") if text.strip()]
        if not all(name.strip() and file.strip() for name, _, file in pairs):
            raise Error("Inputs takes NAME=FILE, with ; between them")
        dims = {name: parse_value(field.text()) for name, field in self.dims.items() if field.text().strip()}
        if not pairs and (missing := [name for name in self.dims if name not in dims]):
            raise Error(f"give a size for {', '.join(missing)}")
        inputs = {name.strip(): file.strip() for name, _, file in pairs}
        self._request = ModelRequest.of(self.path, {"dims": dims, "inputs": inputs})
        self._clear()
        return models.start(engine, self._request, listener)

    def _show(self, profile: ModelProfile) -> None:
        self.profile = profile
        self._rows = profile.costliest
        self.say("\n".join(printable(line, one_line=True) for line in models.model_heading(profile)))
        nodes = zip(models.node_rows(self._rows), self._rows, strict=True)
        rows = [RankedRow(cells, node.share, node.untimed) for cells, node in nodes]
        self.nodes.fill(models.NODE_TABLE_COLUMNS, models.TEXT_COLUMNS, rows)
        operators = zip(models.operator_rows(profile), profile.operators, strict=True)
        rows = [RankedRow(cells, each.share, "Double-click to select its nodes.") for cells, each in operators]
        self.operators.fill(models.OPERATOR_COLUMNS, models.TEXT_COLUMNS, rows)
        lines = [
            *(f"{each.code}: {each.text}" for each in profile.findings),
            *(f"warning: {w}" for w in profile.warnings),
        ]
        self.findings.addItems([printable(reword(line), one_line=True) for line in lines] or ["There are no findings."])
        self.method.setText(models.describe_method(profile))
        self._enable()

    def set_busy(self, is_busy: bool) -> None:
        super().set_busy(is_busy)
        self._enable()

    def _enable(self) -> None:
        self.start_button.setEnabled(not self.job)
        self.extract_button.setEnabled(bool(self.profile and self.nodes.chosen_rows and not self.job))
        self.export_button.setEnabled(self.profile is not None)

    def _select_operator(self, row: int) -> None:
        assert self.profile
        self._select({node.node for node in self.profile.operators[row].nodes})

    def _select_finding(self, row: int) -> None:
        if self.profile and 0 <= row < len(self.profile.findings):
            self._select(set(self.profile.findings[row].nodes))

    def _select(self, names: set[str]) -> None:
        model = self.nodes.model()
        indices = [model.index(row, 0) for row, node in enumerate(self._rows) if node.node in names]
        selection = QItemSelection()
        for index in indices:
            selection.select(index, index)
        flags = QItemSelectionModel.SelectionFlag
        self.nodes.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        self.tables.setCurrentWidget(self.nodes)
        if indices:
            self.nodes.scrollTo(indices[0], RankedTable.ScrollHint.PositionAtCenter)

    def extract(self) -> None:
        chosen = [self._rows[row] for row in self.nodes.chosen_rows]
        if self.job or not chosen:
            return
        suggested = self.path.with_name(f"{self.path.stem}_kernel")
        if folder := QFileDialog.getSaveFileName(self, "Name a new folder for the kernel", str(suggested))[0]:
            self.begin(partial(self._start_extracting, [node.node for node in chosen], folder), self._open_extracted)

    def _start_extracting(self, nodes: list[str], folder: str, engine: Engine, listener: Listener) -> Job[Any]:
        assert self._request
        extraction = ModelRequest.of(self.path, {"extract": nodes, "out": folder}).extraction
        return models.start(engine, replace(self._request, extraction=extraction), listener, self.profile)

    def _open_extracted(self, profile: ModelProfile) -> None:
        self.say(
            "\n".join([*models.model_heading(profile), f"The kernel in {profile.folder} is open in the main window."])
        )
        self.open_kernel(profile.folder)

    def _export(self) -> None:
        assert self.profile
        self.export_csv(self.path.with_suffix(".csv"), self.profile.to_csv)
