"""A case's buffers: actual beside expected, as curves, maps or a table."""

from __future__ import annotations

import math
from enum import StrEnum

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from gpuprof.api import live
from gpuprof.api.jobs import View as Buffer
from gpuprof.api.stepping import Stepped
from gpuprof.api.wording import describe_output, describe_simulations
from gpuprof.ui import widgets
from gpuprof.ui.debugger.asks import about_element
from gpuprof.ui.marks import mark_of
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import View
from gpuprof.ui.views.element_plots import MOST_MARKED, Curves, Maps
from gpuprof.ui.views.elements import Elements, ElementsModel, Quantity
from gpuprof.ui.views.step_slider import StepSlider

# Of the faults that the list under the editor lacks. More would crowd out the plot.
MOST_FAULTS = 3


class Mode(StrEnum):
    CURVE = "Curve"
    MAP = "Map"
    ERROR_MAP = "Error map"
    TABLE = "Table"


def _describe_without_buffers(row: Row) -> str:
    check = row.result.check
    lines = [f"{row.label}: {check.status}", check.message, *map(describe_output, check.outputs)]
    if row.result.work.commands:
        lines.append("Reports keep no buffers, and large sweeps only the latest. Press F6 to check it again.")
    return "\n\n".join(filter(None, lines))


def _describe_sanitizing(row: Row, is_listed: bool) -> str:
    """`is_listed` says that the list under the editor has all of its faults."""
    result = row.result
    if not (simulation := result.simulation):
        return ""
    sentences = [f"Sanitizer: {describe_simulations([simulation])}."]
    if 0 < simulation.share < 1:
        sentences.append('Set Sanitize to "all" to see everything.')
    if result.faults:
        codes = ", ".join(dict.fromkeys(fault.code for fault in result.faults))
        sentences.append(f"Found: {codes}; see the list under the editor." if is_listed else f"Found: {codes}.")
    elif simulation.share:
        sentences.append("It found no fault.")
    faults = [] if is_listed else [fault.diagnostics[0] for fault in result.faults[:MOST_FAULTS]]
    clues = [clue.diagnostic for clue in simulation.clues]
    return "\n".join([" ".join(sentences), *map(widgets.describe_problem, [*faults, *clues])])


def _describe_buffer(row: Row, stepped: Stepped | None, buffer: Buffer) -> str:
    outputs = stepped.outputs if stepped else row.result.check.outputs
    summary = next((describe_output(output) for output in outputs if output.name == buffer.name), buffer.name)
    subject = f"{row.label} under the hard check {row.failed_probe}" if row.failed_probe else row.label
    if stepped:
        subject += f" with {stepped.param} = {stepped.steps}" if stepped.param else f" after step {stepped.steps:,}"
    sentences = [f"{subject}, {summary}."]
    if stepped and not stepped.param and row.result.check.outputs:
        sentences.append("There are expected values only for the last step.")
    if buffer.values.size < (size := math.prod(buffer.shape)):
        sentences.append(f"Showing elements {buffer.start:,} to {buffer.start + buffer.values.size - 1:,} of {size:,}.")
    return " ".join(sentences)


class CheckView(View):
    title = "Check"

    def build(self) -> None:
        self.buffers = self.chooser("Buffer", [])
        self.mode = self.chooser("Show as", list(Mode))
        self.only_wrong = widgets.check_box("Only wrong", self.redraw_soon, "Hide the elements that passed the check")
        self.worst = widgets.button("Worst element", self._go_to_worst)
        self.worst.setToolTip("Go to the element that is furthest beyond its tolerance")
        self.add_controls(self.buffers, self.mode, self.only_wrong, self.worst)
        self.steps = StepSlider(self.state, self.redraw_soon)
        self.body.insertWidget(1, self.steps)
        self.sanitizer = widgets.named(widgets.label(wrap=True), "Sanitizer")
        self.sanitizer.setContentsMargins(6, 2, 6, 4)
        self.body.addWidget(self.sanitizer)
        self.curves = self.add_page(Curves(self._debug))
        self.map = self.add_page(Maps(1, self._debug))
        self.map_pair = self.add_page(Maps(2, self._debug))
        self.curves.reframed.connect(self.redraw_soon)
        self._build_table()
        for signal in (self.state.activity_changed, self.state.setup_changed, self.state.documents.changed):
            signal.connect(self._follow_steps)
        # Until the user chooses them, the buffer is one that is wrong, and the mode one that suits its shape.
        self._is_buffer_chosen = False
        self._is_mode_chosen = False
        self.buffers.activated.connect(lambda: setattr(self, "_is_buffer_chosen", True))
        self.mode.activated.connect(lambda: setattr(self, "_is_mode_chosen", True))
        self._elements: Elements | None = None
        self._stepped: Stepped | None = None

    def _build_table(self) -> None:
        self.table = QTableView()
        self.elements = ElementsModel()
        widgets.style_table(self.table, "Elements")
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.setModel(self.elements)
        for signal in (self.table.clicked, self.table.activated):
            signal.connect(lambda index: self._debug(self.elements.place_of(index.row())))
        self.pages.addWidget(self.table)

    def _follow_steps(self, *_: object) -> None:
        """These signals are frequent, and seldom change the buffers."""
        if self.isVisible() and self.steps.follow(self.state.current) is not self._stepped:
            self.redraw_soon()

    def draw(self) -> QWidget | str:
        row = self.state.current
        self._stepped = stepped = self.steps.follow(row)
        elements = self._choose_elements(stepped.views if stepped else row.views if row else ())
        is_listed = bool(row and not live.is_pinned(row.result) and not self.state.is_stale(row))
        # Its clues are about the last step.
        self.sanitizer.setText(_describe_sanitizing(row, is_listed) if row and not stepped else "")
        self.sanitizer.setVisible(bool(self.sanitizer.text()))
        if not row:
            return "Press F6 to check the ticked cases, and see their buffers here."
        if stepped and stepped.trouble:
            return f"{row.label} could not be run for {stepped.steps:,} of its steps: {stepped.trouble}"
        if not elements:
            return _describe_without_buffers(row)
        self.pictured = [row]
        self.explain(_describe_buffer(row, stepped, elements.buffer))
        self.hint = self._why_not_debug(row, elements.buffer) or "Click an element to debug the line that wrote it."
        only_wrong = self.only_wrong.isEnabled() and self.only_wrong.isChecked()
        if only_wrong and not elements.wrong.size:
            return f"No element of {elements.buffer.name} is wrong."
        mode = self.mode.currentText()
        if mode == Mode.TABLE:
            self.elements.wrong_colour = QColor(self.state.theme.bad)
            self.elements.show(elements, only_wrong)
            return self.table
        if mode == Mode.CURVE:
            self.curves.start(self.state.theme)
            self.curves.draw(elements, only_wrong, mark_of(self.state, row).colour)
            return self.curves
        return self._draw_maps(elements, only_wrong, is_of_errors=mode == Mode.ERROR_MAP)

    def _choose_elements(self, buffers: tuple[Buffer, ...]) -> Elements | None:
        """Also fits the controls to them."""
        names = {f"{buffer.name} ({buffer.role})": buffer for buffer in buffers}
        wrong = (name for name, buffer in names.items() if buffer.wrong is not None)
        widgets.refill(
            self.buffers, list(names) or ["no buffer"], None if self._is_buffer_chosen else next(wrong, None)
        )
        buffer = names.get(self.buffers.currentText())
        if not buffer:
            self._elements = None
        elif not self._elements or buffer is not self._elements.buffer:
            self._elements = Elements(buffer)
        if buffer and not self._is_mode_chosen:
            self.mode.setCurrentText(Mode.MAP if 1 < buffer.width < buffer.values.size else Mode.CURVE)
        self.only_wrong.setEnabled(bool(buffer and buffer.expected is not None))
        self.worst.setEnabled(bool(buffer and buffer.worst is not None))
        return self._elements

    def _draw_maps(self, elements: Elements, only_wrong: bool, is_of_errors: bool) -> QWidget | str:
        buffer = elements.buffer
        if not buffer.width:
            return f"{buffer.name} has no rows to lay out as a map. Choose Curve or Table."
        if is_of_errors and buffer.expected is None:
            return f"{buffer.name} has no expected values here, and so no errors. Choose Map."
        if is_of_errors and elements.is_exact:
            return f"Every error is 0: these {buffer.values.size:,} elements of {buffer.name} are exactly as expected."
        names = [name for name in elements.values if (name is Quantity.ERROR) == is_of_errors]
        maps = self.map if len(names) == 1 else self.map_pair
        maps.start(self.state.theme)
        maps.draw(elements, only_wrong, names)
        if elements.wrong.size > MOST_MARKED and not only_wrong:
            self.explain(" Too many are wrong to ring: tick Only wrong to see where.")
        if not all(np.isfinite(elements.values[name]).all() for name in names):
            self.explain(" Blank cells are right, or not finite." if only_wrong else " Blank cells are not finite.")
        return maps

    def _why_not_debug(self, row: Row, buffer: Buffer) -> str:
        kernel = self.state.kernel
        if live.is_pinned(row.result):
            return "A pinned baseline cannot be debugged, as its code is not in the editor."
        if not kernel or row.result.variant not in kernel.variants:
            return f"{row.result.variant} cannot be debugged, as it has no WGSL in the editor."
        if buffer.role == "input":
            return f"{buffer.name} is an input, so it has no write to debug."
        return "Go to the last step to debug an element." if self._stepped and not self._stepped.param else ""

    def _debug(self, place: int) -> None:
        """`place` counts from the start of the stretch in view."""
        row = self.state.current
        if not self._elements or not row:
            return
        if reason := self._why_not_debug(row, self._elements.buffer):
            self.state.tell(reason)
        else:
            fewer = {self._stepped.param: self._stepped.steps} if self._stepped else {}
            self.state.debug_requested.emit(about_element(row, self._elements.buffer, place, fewer))

    def _go_to_worst(self) -> None:
        self.redraw()
        if not self._elements or (worst := self._elements.buffer.worst) is None:
            return
        page = self.pages.currentWidget()
        if page is self.table:
            row = self.elements.row_of(worst - self._elements.buffer.start)
            self.table.selectRow(row)
            self.table.scrollTo(self.elements.index(row, 0), QTableView.ScrollHint.PositionAtCenter)
        elif isinstance(page, Curves | Maps):
            page.go_to(worst)
