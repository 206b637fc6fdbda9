"""A line's values across the invocations, as a table and a plot."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.lib.recfunctions import structured_to_unstructured
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QComboBox, QSpinBox, QTableView, QWidget

from gpuprof.api.debugging import Debugged, Query, Series, spell, spell_id
from gpuprof.ui import widgets
from gpuprof.ui.debugger.session import Ask
from gpuprof.ui.debugger.walk import Landing
from gpuprof.ui.rows import Data
from gpuprof.ui.state import State
from gpuprof.ui.theme import Theme
from gpuprof.ui.views.canvas import CLICK_PIXELS, Canvas
from gpuprof.ui.views.legend import swatch
from gpuprof.ui.views.readout import Hit

# More are slow to draw, and hide one another.
MAX_POINTS = 4096
MAX_COMPONENTS = 4
ALL_TURNS = -1
_MEANINGS = {
    "invocation": "Its global_invocation_id. Click a row to debug it.",
    "turn": "Which time it ran the line, from 0",
    "index": "The element that it read or wrote",
    "value": "What it made",
}

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class SeriesModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        # The rows of the series that are shown.
        self.rows: Data = np.empty(0, int)
        self._columns: dict[str, Callable[[int], str]] = {}

    def show(self, series: Series, rows: Data) -> None:
        self.beginResetModel()
        self.rows = rows
        self._columns = {"invocation": lambda row: spell_id(tuple(series.ids[row]))}
        if series.turns.any():
            self._columns["turn"] = lambda row: str(series.turns[row])
        if series.indices.size:
            self._columns["index"] = lambda row: ", ".join(map(str, series.indices[row]))
        self._columns["value"] = lambda row: spell(series.values[row])
        self.endResetModel()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(self._columns):
            return None
        title = list(self._columns)[section]
        answers: dict[int, str] = {Qt.ItemDataRole.DisplayRole: title, Qt.ItemDataRole.ToolTipRole: _MEANINGS[title]}
        return answers.get(role)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or not index.isValid():
            return None
        return list(self._columns.values())[index.column()](self.rows[index.row()])


def _components(values: Data) -> Data:
    """A column for each of the first few scalars of a value."""
    if values.dtype.names:
        values = structured_to_unstructured(values, np.dtype(np.float64))
    if values.dtype.kind not in "biuf" or not len(values):
        return np.empty((len(values), 0))
    with np.errstate(invalid="ignore"):
        return values.reshape(len(values), -1)[:, :MAX_COMPONENTS].astype(np.float64)


def _component_names(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Iterator[str]:
    """As WGSL picks them out of a value, in the order of `_components`."""
    for index in np.ndindex(*shape, *dtype.shape):
        start = "".join(f"[{number}]" for number in index)
        if not dtype.base.names:
            yield start
        for name in dtype.base.names or ():
            yield from (f"{start}.{name}{rest}" for rest in _component_names(dtype.base[name], ()))


def _describe(answer: Debugged, series: Series) -> str:
    assert answer.line
    assert answer.dispatched
    at = answer.line.location
    text = f"{Path(at.path).name}:{at.line}"
    if len(answer.dispatched.stages) > 1:
        text += f" in {answer.dispatched.stage}"
    if answer.dispatched.steps > 1:
        text += f" at step {answer.dispatched.step:,}"
    # The rows are in order of invocation.
    makers = 1 + np.count_nonzero((series.ids[1:] != series.ids[:-1]).any(axis=1))
    return f"{text}, from {makers:,} of {answer.line.invocations:,} invocations"


def _thinned(heights: Data) -> Data:
    """The places of the least and the greatest of each stretch, so that no odd value is lost."""
    if heights.size <= MAX_POINTS:
        return np.arange(heights.size)
    length = -(-2 * heights.size // MAX_POINTS)
    starts = np.arange(0, heights.size, length)
    stretches = np.pad(heights, (0, starts.size * length - heights.size), "edge").reshape(-1, length)
    return np.unique([starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)])


class AcrossPanel(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._answer: Debugged | None = None
        self._theme: Theme | None = None
        # Of the points that are drawn: x, y, and the row of the table.
        self._points: Data = np.empty((0, 3))
        self.names = widgets.combo("Value", [], lambda _: self._choose_series())
        self.names.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.names.setMinimumContentsLength(10)
        self.turn = widgets.named(QSpinBox(prefix="turn "), "Turn")
        self.names.setToolTip("Which of the line's values is shown")
        self.turn.setToolTip("Show one turn of the loop, or all of them")
        self.turn.setSpecialValueText("all turns")
        self.turn.setRange(ALL_TURNS, ALL_TURNS)
        self.turn.valueChanged.connect(self._draw)
        self.about = widgets.label(quiet=True, wrap=True)
        self.about.setContentsMargins(6, 0, 6, 4)
        self.model = SeriesModel()
        self.table = QTableView()
        widgets.style_table(self.table, "Values of the line")
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.table.setModel(self.model)
        self.table.clicked.connect(lambda index: self._debug(index.row()))
        self.table.activated.connect(lambda index: self._debug(index.row()))
        self.canvas = Canvas("Plot of the line")
        self.canvas.on_click(self.canvas.plot, self._on_click)
        self.canvas.on_hover(self.canvas.plot, self._read_out)
        controls = widgets.row(self.names, self.turn)
        controls.setStretch(0, 1)
        both = widgets.splitter("Line", Qt.Orientation.Horizontal, [(self.table, 260, 1), (self.canvas, 290, 2)])
        widgets.column(controls, self.about, both, parent=self).setStretch(2, 1)

    @property
    def _series(self) -> Series:
        assert self._answer
        assert self._answer.line
        return self._answer.line.series[self.names.currentIndex()]

    def show_answer(self, answer: Debugged) -> None:
        """Its line must have made something."""
        assert answer.line
        if answer is not self._answer:
            self._answer = answer
            names = [series.name for series in answer.line.series]
            is_same_line = names == [self.names.itemText(index) for index in range(self.names.count())]
            if not is_same_line:
                self.names.clear()
                self.names.addItems(names)
                # What a line assigns says more than the condition before it.
                self.names.setCurrentIndex(len(names) - 1)
            self._choose_series(self.turn.value() if is_same_line else ALL_TURNS)
        elif self._theme is not self.state.theme:
            self._draw()

    def _choose_series(self, turn: int = ALL_TURNS) -> None:
        assert self._answer
        self.about.setText(_describe(self._answer, self._series))
        last = int(self._series.turns.max(initial=0))
        self.turn.setMaximum(last)
        self.turn.setValue(turn if last else ALL_TURNS)
        self.turn.setVisible(last > 0)
        self._draw()

    def _draw(self) -> None:
        series = self._series
        turn = self.turn.value()
        rows = np.arange(len(series.turns)) if turn == ALL_TURNS else np.flatnonzero(series.turns == turn)
        self.model.show(series, rows)
        self.table.resizeColumnsToContents()
        self._plot(series.ids[rows].astype(np.float64), _components(series.values[rows]))

    def _plot(self, ids: Data, components: Data) -> None:
        assert self._answer
        assert self._answer.dispatched
        theme = self._theme = self.state.theme
        width, height, _ = self._answer.dispatched.grid
        places = ids[:, 0] + width * (ids[:, 1] + height * ids[:, 2])
        self.canvas.start(theme)
        self.canvas.name_axes("Invocation, in flat order" if ids[:, 1:].any() else "Invocation", "")
        drawn = [np.empty((0, 3))]
        legend = []
        values = self._series.values
        names = list(islice(_component_names(values.dtype, values.shape[1:]), MAX_COMPONENTS))
        for number, heights in enumerate(components.T):
            finite = np.flatnonzero(np.isfinite(heights))
            rows = finite[_thinned(heights[finite])]
            drawn.append(self._scatter(places[rows], heights[rows], rows, theme.case(number).name(), "o"))
            if components.shape[1] > 1:
                legend.append((swatch(theme.case(number), "o"), names[number]))
        # What is not finite cannot be drawn at its height, so it is marked along the foot.
        if (lost := np.flatnonzero(~np.isfinite(components).all(axis=1))).size:
            lost = lost[:: 1 + lost.size // MAX_POINTS]
            foot = np.full(lost.size, np.concatenate(drawn)[:, 1].min(initial=0))
            drawn.append(self._scatter(places[lost], foot, lost, theme.bad, "x"))
            legend.append((swatch(theme.bad, "x"), "not finite"))
        self._points = np.concatenate(drawn)
        self.canvas.set_legend(legend)
        self._scale(self._points[:, 1], is_bool=values.dtype.kind == "b")

    def _scale(self, heights: Data, is_bool: bool) -> None:
        """Where all are equal, pyqtgraph would keep the span of the last plot."""
        plot = self.canvas.plot
        if is_bool:
            plot.getAxis("left").setTicks([[(0, "false"), (1, "true")]])
            plot.setYRange(0, 1, padding=0.2)
        elif heights.size and heights.min() == heights.max():
            reach = abs(heights[0]) or 1
            plot.setYRange(heights[0] - reach, heights[0] + reach)

    def _scatter(self, x: Data, y: Data, rows: Data, colour: str, symbol: str) -> Data:
        size = 6 if len(rows) < 500 else 3
        self.canvas.plot.addItem(pg.ScatterPlotItem(x, y, symbol=symbol, size=size, brush=colour, pen=None))
        return np.column_stack([x, y, rows])

    def _point_near(self, x: float, y: float) -> Data | None:
        pixel_width, pixel_height = self.canvas.plot.vb.viewPixelSize()
        distances = np.hypot((self._points[:, 0] - x) / pixel_width, (self._points[:, 1] - y) / pixel_height)
        return self._points[distances.argmin()] if distances.size and distances.min() <= 2 * CLICK_PIXELS else None

    def _read_out(self, x: float, y: float) -> Hit | None:
        if (point := self._point_near(x, y)) is None:
            return None
        model = self.model
        lines = (
            f"{model.headerData(column, Qt.Orientation.Horizontal)}: {model.index(int(point[2]), column).data()}"
            for column in range(model.columnCount())
        )
        return Hit("\n".join(lines), at=(point[0], point[1]))

    def _on_click(self, x: float, y: float) -> None:
        if (point := self._point_near(x, y)) is not None:
            row = int(point[2])
            self.table.selectRow(row)
            self._debug(row)

    def _debug(self, table_row: int) -> None:
        assert self._answer
        dispatched = self._answer.dispatched
        assert dispatched
        series = self._series
        row = self.model.rows[table_row]
        x, y, z = map(int, series.ids[row])
        query = Query(invocation=(x, y, z), stage=dispatched.position, step=dispatched.step)
        landing = Landing(series.location, series.kind, int(series.turns[row]))
        self.state.debug_requested.emit(Ask(query, self.state.debug.subject, landing))
