"""A case's buffers: expected, actual and error, as curves, a map or a table."""

from __future__ import annotations

from enum import StrEnum
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from gpuprof.api import live
from gpuprof.api.jobs import View as Buffer
from gpuprof.api.wording import describe_output, describe_simulations
from gpuprof.ui import widgets
from gpuprof.ui.debugger.asks import about_element
from gpuprof.ui.rows import Data, Row
from gpuprof.ui.views.base import CLICK_PIXELS, View, swatch
from gpuprof.ui.views.iterations import envelope, visible_stretch

# How much is shown on each side of the worst element.
NEIGHBOURS = 40
# Up to so many elements each get a dot, as one alone makes no curve.
MOST_DOTS = 32
# Of the faults that the list under the editor lacks. More would crowd out the plot.
MOST_FAULTS = 3

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class Mode(StrEnum):
    CURVE = "Curve"
    MAP = "Map"
    TABLE = "Table"


class Quantity(StrEnum):
    ACTUAL = "actual"
    EXPECTED = "expected"
    ERROR = "error"


def quantities(buffer: Buffer) -> dict[Quantity, Data]:
    with np.errstate(all="ignore"):
        actual = buffer.values.astype(np.float64)
        if buffer.expected is None:
            return {Quantity.ACTUAL: actual}
        return {
            Quantity.ACTUAL: actual,
            Quantity.EXPECTED: buffer.expected.astype(np.float64),
            Quantity.ERROR: np.abs(actual - buffer.expected),
        }


class ElementsModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._buffer: Buffer | None = None
        self._columns: dict[Quantity, Data] = {}

    def show(self, buffer: Buffer, columns: dict[Quantity, Data]) -> None:
        if buffer is not self._buffer:
            self.beginResetModel()
            self._buffer = buffer
            self._columns = columns
            self.endResetModel()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return self._buffer.values.size if self._buffer and not parent.isValid() else 0

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else 1 + len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        wanted = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return ["index", *map(str, self._columns)][section] if wanted else None

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or not index.isValid() or not self._buffer:
            return None
        if index.column() == 0:
            return str(
                [int(axis) for axis in np.unravel_index(self._buffer.start + index.row(), self._buffer.shape or (1,))]
            )
        name = list(self._columns)[index.column() - 1]
        if name is Quantity.ACTUAL and self._buffer.values.dtype.kind != "f":
            return str(self._buffer.values[index.row()])  # float64 cannot hold every integer.
        digits = 3 if name is Quantity.ERROR else 10
        return f"{self._columns[name][index.row()]:.{digits}g}"


def _near(place: float, pixel: float, count: int) -> Data:
    """The indices that a click may have meant, nearest first."""
    reach = int(CLICK_PIXELS * abs(pixel))
    indices = np.arange(max(0, min(count, round(place) - reach)), max(0, min(count, round(place) + reach + 1)))
    return indices[np.argsort(np.abs(indices - place))]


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


class CheckView(View):
    title = "Check"

    def build(self) -> None:
        self.buffers = self.chooser("Buffer", [])
        self.mode = self.chooser("Show as", list(Mode))
        self.quantity = self.chooser("Quantity", [])
        self.worst = widgets.button("Worst element", self._go_to_worst)
        self.add_controls(self.buffers, self.mode, self.quantity, self.worst)
        self.sanitizer = widgets.named(widgets.label(wrap=True), "Sanitizer")
        self.sanitizer.setContentsMargins(6, 2, 6, 4)
        self.body.addWidget(self.sanitizer)
        self.curves = self.add_canvas(2)
        self.map = self.add_canvas(colour_bar=True)
        self.curves.plots[1].setXLink(self.curves.plot)
        self.curves.ci.layout.setRowStretchFactor(1, 3)
        self.curves.ci.layout.setRowStretchFactor(2, 2)
        for plot in self.curves.plots:
            plot.getAxis("left").setWidth(66)
            plot.vb.sigRangeChangedManually.connect(self._refine)
            plot.autoBtn.clicked.connect(self.redraw_soon)
            self.curves.on_click(plot, self._on_curve_click)
        self.map.on_click(self.map.plot, self._on_map_click)
        self.map.plot.invertY()
        self.table = QTableView()
        self.elements = ElementsModel()
        widgets.style_table(self.table, "Elements")
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.setModel(self.elements)
        self.table.clicked.connect(lambda index: self._debug(index.row()))
        self.table.activated.connect(lambda index: self._debug(index.row()))
        self.pages.addWidget(self.table)
        self._buffer: Buffer | None = None
        self._values: dict[Quantity, Data] = {}
        self._lines: dict[Quantity, Any] = {}

    def draw(self) -> QWidget | str:
        row = self.state.current
        mode = self.mode.currentText()
        names = {f"{buffer.name} ({buffer.role})": buffer for buffer in (row.views if row else ())}
        widgets.refill(self.buffers, list(names) or ["no buffer"])
        buffer = names.get(self.buffers.currentText())
        if buffer is not self._buffer:
            self._buffer = buffer
            self._values = quantities(buffer) if buffer else {}
        widgets.refill(self.quantity, list(self._values))
        self.quantity.setVisible(mode == Mode.MAP and len(self._values) > 1)
        self.worst.setEnabled(bool(buffer and buffer.worst is not None))
        is_listed = bool(row and not live.is_pinned(row.result) and not self.state.is_stale(row))
        self.sanitizer.setText(_describe_sanitizing(row, is_listed) if row else "")
        self.sanitizer.setVisible(bool(self.sanitizer.text()))
        if not row:
            return "Press F6 to check the ticked cases, and see their buffers here."
        if not buffer:
            return _describe_without_buffers(row)
        summary = next(
            (describe_output(output) for output in row.result.check.outputs if output.name == buffer.name), buffer.name
        )
        size = int(np.prod(buffer.shape))
        probe = f" under the hard check {row.failed_probe}" if row.failed_probe else ""
        self.explain(f"{row.label}{probe}, {summary}.")
        if buffer.values.size < size:
            last = buffer.start + buffer.values.size - 1
            self.explain(f" Showing elements {buffer.start:,} to {last:,} of {size:,}.")
        self.explain(f" {self._why_not_debug(row, buffer) or 'Click an element to debug the line that wrote it.'}")
        if mode == Mode.TABLE:
            self.elements.show(buffer, self._values)
            return self.table
        return self._draw_map(buffer) if mode == Mode.MAP else self._draw_curves(buffer, row.index)

    def _draw_curves(self, buffer: Buffer, case: int) -> QWidget:
        theme = self.state.theme
        upper, lower = self.curves.plots
        checked = Quantity.ERROR in self._values
        self.curves.start(theme)
        self.curves.name_axes("" if checked else "Element, in flat order", "Value")
        self.curves.name_axes("Element, in flat order", "Error", 1)
        lower.setVisible(checked)
        lower.setMaximumHeight(10_000 if checked else 0)
        colours = {Quantity.EXPECTED: theme.quiet, Quantity.ACTUAL: theme.case(case).name(), Quantity.ERROR: theme.bad}
        dot = "o" if buffer.values.size <= MOST_DOTS else None
        self._lines = {
            name: (lower if name == Quantity.ERROR else upper).plot(
                pen=colour, symbol=dot, symbolSize=6, symbolPen=None, symbolBrush=colour
            )
            for name, colour in colours.items()
            if name in self._values
        }
        upper.enableAutoRange()
        self._refine()
        legend = [(swatch(colours[name]), str(name)) for name in self._lines]
        # What is not finite cannot be drawn at its height, so it is marked along the foot.
        if (lost := np.flatnonzero(~np.isfinite(self._values[Quantity.ACTUAL]))).size:
            lost = lost[:: 1 + lost.size // 300] + buffer.start
            (lower if checked else upper).plot(
                lost, np.zeros(lost.size), pen=None, symbol="x", symbolSize=9, symbolPen=None, symbolBrush=theme.warning
            )
            legend.append((swatch(theme.warning, "x"), "NaN, infinite or never written"))
        self.curves.set_legend(legend)
        return self.curves

    def _refine(self) -> None:
        assert self._buffer
        for name, line in self._lines.items():
            x, y = envelope(self._values[name], *visible_stretch(self.curves.plot, self._buffer.start))
            finite = np.isfinite(y)
            line.setData(
                *((x + self._buffer.start, np.where(finite, y, np.nan)) if finite.any() else ([], [])), connect="finite"
            )

    def _draw_map(self, buffer: Buffer) -> QWidget | str:
        if not (width := buffer.width):
            return f"{buffer.name} has no rows to lay out as a map. Choose Curve or Table."
        name = Quantity(self.quantity.currentText())
        self.map.start(self.state.theme)
        self.map.name_axes("Last axis" if width == buffer.shape[-1] else "Last two axes", "Row")
        self.map.show_images([self._values[name].reshape(-1, width)], (0, 1), name, top=buffer.start // width)
        if not np.isfinite(self._values[name]).all():
            self.explain(" Blank cells are not finite.")
        return self.map

    def _why_not_debug(self, row: Row, buffer: Buffer) -> str:
        kernel = self.state.kernel
        if live.is_pinned(row.result):
            return "A pinned baseline cannot be debugged, as its code is not in the editor."
        if not kernel or row.result.variant not in kernel.variants:
            return f"{row.result.variant} cannot be debugged, as it has no WGSL in the editor."
        if buffer.role == "input":
            return f"{buffer.name} is an input, so it has no write to debug."
        return ""

    def _debug(self, place: int) -> None:
        """`place` counts from the start of the stretch in view."""
        buffer = self._buffer
        row = self.state.current
        if not buffer or not row:
            return
        if reason := self._why_not_debug(row, buffer):
            self.state.tell(reason)
        else:
            self.state.debug_requested.emit(about_element(row, buffer, place))

    def _debug_worst_of(self, places: Data) -> None:
        """Many elements may share a pixel. Of equally good ones, the first is taken."""
        if not places.size:
            return
        errors = self._values[Quantity.ERROR][places] if Quantity.ERROR in self._values else np.zeros(places.size)
        self._debug(int(places[np.argmax(np.where(np.isnan(errors), np.inf, errors))]))

    def _on_curve_click(self, x: float, _: float) -> None:
        if buffer := self._buffer:
            pixel_width, _ = self.curves.plot.vb.viewPixelSize()
            self._debug_worst_of(_near(x - buffer.start, pixel_width, buffer.values.size))

    def _on_map_click(self, x: float, y: float) -> None:
        if (buffer := self._buffer) and (width := buffer.width):
            pixel_width, pixel_height = self.map.plot.vb.viewPixelSize()
            rows = _near(y - buffer.start // width, pixel_height, buffer.values.size // width)
            self._debug_worst_of(np.add.outer(rows * width, _near(x, pixel_width, width)).ravel())

    def _go_to_worst(self) -> None:
        buffer = self._buffer
        mode = self.mode.currentText()
        pen = pg.mkPen(self.state.theme.bad, width=2)
        assert buffer
        assert buffer.worst is not None
        self.redraw()
        if mode == Mode.TABLE:
            self.table.selectRow(buffer.worst - buffer.start)
            self.table.scrollTo(
                self.elements.index(buffer.worst - buffer.start, 0), QTableView.ScrollHint.PositionAtCenter
            )
        elif mode == Mode.CURVE:
            self.curves.plot.setXRange(buffer.worst - NEIGHBOURS, buffer.worst + NEIGHBOURS)
            self._refine()
            for plot in self.curves.plots:
                plot.addItem(
                    pg.InfiniteLine(buffer.worst, pen=pg.mkPen(self.state.theme.text, style=Qt.PenStyle.DashLine))
                )
        elif width := buffer.width:
            y, x = divmod(buffer.worst, width)
            self.map.plot.setRange(
                xRange=(x - NEIGHBOURS / 2, x + NEIGHBOURS / 2), yRange=(y - NEIGHBOURS / 4, y + NEIGHBOURS / 4)
            )
            self.map.plot.plot([x], [y], symbol="o", symbolSize=20, symbolPen=pen, symbolBrush=None)
