"""A measure against one swept param, as lines; or against two, as a heat map."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from gpuprof.api.choices import Names, Value, find_paired, parse_value, spell, write_value
from gpuprof.api.reports import Result
from gpuprof.api.timings import Estimate
from gpuprof.api.wording import case_labels, format_number, format_time, varying_params
from gpuprof.ui import widgets
from gpuprof.ui.marks import Mark, marks_of
from gpuprof.ui.rows import Data, Row
from gpuprof.ui.setup import chosen_params
from gpuprof.ui.views.axis import time_tick
from gpuprof.ui.views.base import View
from gpuprof.ui.views.legend import variant_entries
from gpuprof.ui.views.names import Name
from gpuprof.ui.views.readout import Hit

LINES = "as lines"
MAX_TICKS = 12
# In pixels: the least that a heat map's cell needs for its figure.
CELL_WIDTH = 52
CELL_HEIGHT = 18
# How far apart the first line and the last are set, in values, so that their intervals do not hide one another.
DODGE = 0.12


@dataclass(frozen=True)
class _Figure:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class _Measure:
    of: Callable[[Result], _Figure | None]
    # Empty for a time, whose unit depends on its size.
    unit: str = ""

    def word(self, value: float) -> str:
        return format_number(value) if self.unit else format_time(value)

    def describe(self, figure: _Figure) -> str:
        interval = f" ({self.word(figure.low)} to {self.word(figure.high)})" if figure.low < figure.high else ""
        return f"{self.word(figure.value)} {self.unit}".rstrip() + interval


def _time(estimate: Estimate | None) -> _Figure | None:
    if not estimate:
        return None
    return _Figure(estimate.median, estimate.low or estimate.median, estimate.high or estimate.median)


def _rate(rate: float | None, result: Result) -> _Figure | None:
    """Its interval is that of the time that it comes from."""
    if not rate or not (time := _time(result.gpu_us or result.wall_us)):
        return None
    return _Figure(rate, rate * time.value / time.high, rate * time.value / time.low)


MEASURES = {
    "GPU time": _Measure(lambda result: _time(result.gpu_us)),
    "Wall time": _Measure(lambda result: _time(result.wall_us)),
    "GB/s": _Measure(lambda result: _rate(result.gb_per_s, result), "GB/s"),
    "GFLOP/s": _Measure(lambda result: _rate(result.gflop_per_s, result), "GFLOP/s"),
}


def _with_options(result: Result) -> Result:
    """A strategy's options sweep as params do."""
    options = {name: parse_value(value) for name, value in result.strategy_options.items() if value}
    return replace(result, strategy=result.strategy_name, params=result.params | options)


def _with_pairs(result: Result, paired: Sequence[Names]) -> Result:
    """Params that were swept together make one axis."""
    params = dict(result.params)
    for names in paired:
        if all(name in params for name in names):
            values = [write_value(params.pop(name)) for name in names]
            params[f"({', '.join(names)})"] = f"({', '.join(values)})"
    return replace(result, params=params)


def _ticks(results: Sequence[Result], name: str) -> list[Value]:
    """Numbers rise, and text keeps the order of the sweep."""
    values = dict.fromkeys(result.params[name] for result in results)
    numbers = sorted(value for value in values if not isinstance(value, str))
    return [*numbers, *(value for value in values if isinstance(value, str))]


def _labelled(values: Sequence[Value]) -> list[list[tuple[int, str]]]:
    return [
        [(place, spell(value) or write_value(value)) for place, value in enumerate(values)][
            :: -(-len(values) // MAX_TICKS)
        ]
    ]


class SweepView(View):
    title = "Sweep"

    def build(self) -> None:
        self.measure = self.chooser("Measure", list(MEASURES), "What is plotted")
        self.across = self.chooser("Across", [], "The param along the bottom")
        self.second = self.chooser("Second param", [], "A line for each of the rest, or a heat map of two params")
        self.add_controls(self.measure, widgets.label("against"), self.across, self.second)
        self.lines = self.add_canvas()
        self.map = self.add_canvas(colour_bar=True)
        self.point_at_cases(self.lines, lambda x, y: self.lines.nearest(self._points, x, y))
        self.point_at_cases(self.map, lambda x, y: self._cells.get((round(x), round(y))))
        self.map.reframed.connect(self.redraw_soon)
        self._figures: dict[Row, _Figure] = {}
        self._points: list[Hit] = []
        self._cells: dict[tuple[int, int], Hit] = {}

    def draw(self) -> QWidget | str:
        rows = self.compared
        name = self.measure.currentText()
        if name == "GPU time" and not any(row.result.gpu_us for row in rows):
            name = "Wall time"
        self._figures = {row: figure for row in rows if (figure := MEASURES[name].of(row.result))}
        paired = self._paired()
        results = {row: _with_pairs(_with_options(row.result), paired) for row in self._figures}
        names = varying_params(list(results.values()))
        widgets.refill(self.across, names or ["a param"])
        across = self.across.currentText()
        widgets.refill(self.second, [LINES, *(f"and {name}" for name in names if name != across)])
        if not names:
            timed = [_with_options(row.result) for row in rows if row.result.wall_us]
            if varying_params(timed):
                return (
                    "These cases do not have this measure. GB/s and GFLOP/s need `bytes` and `flops` in the manifest."
                )
            return "Put a list in a param's field, such as 256,512,1024 or 256..4096, and press F5."
        results = {row: result for row, result in results.items() if across in result.params}
        self.picture(list(results))
        if (second := self.second.currentText()) == LINES:
            return self._draw_lines(results, across, name)
        return self._draw_map(results, across, second.removeprefix("and "), name)

    def _paired(self) -> list[Names]:
        """Part of a crossed sweep looks like pairs, so until a run is whole, its fields say which they are."""
        report = self.state.report
        if report and not report.interrupted and not report.halted:
            return find_paired(chosen_params(report, report.results))
        setup = next((row.setup for row in self.state.rows), None)
        return setup.paired if setup else []

    def _groups(self, results: dict[Row, Result], without: list[str]) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {}
        for row, label in zip(results, case_labels(list(results.values()), without), strict=True):
            groups.setdefault(label, []).append(row)
        return groups

    def _describe(self, row: Row, name: str) -> str:
        return f"{row.label}\n{MEASURES[name].describe(self._figures[row])}"

    def _draw_lines(self, results: dict[Row, Result], across: str, name: str) -> QWidget:
        canvas = self.lines
        ticks = _ticks(list(results.values()), across)
        groups = self._groups(results, [across])
        marks = marks_of(self.state)
        canvas.start(self.state.theme)
        canvas.name_axes(across, f"{name} (log scale)")
        if not MEASURES[name].unit:
            canvas.show_times("left")
        canvas.plot.setLogMode(False, True)
        self._points = []
        legend = []
        ends = []
        for number, (label, rows) in enumerate(groups.items()):
            shift = DODGE * ((number + 0.5) / len(groups) - 0.5)
            rows.sort(key=lambda row: ticks.index(results[row].params[across]))
            places = {row: ticks.index(results[row].params[across]) + shift for row in rows}
            legend.append((self._draw_line(places, marks[rows[0]], name), label))
            ends.append(Name(places[rows[-1]], math.log10(self._figures[rows[-1]].value), label, only_right=True))
        canvas.plot.getAxis("bottom").setTicks(_labelled(ticks))
        if canvas.has_room_for(list(groups)):
            canvas.set_legend(legend)
        else:
            canvas.set_legend(variant_entries(list(results), marks))
            self._name_ends(ends, len(ticks))
        canvas.keep_zoom((across, name, list(results)))
        self.explain("Whiskers are 95% intervals. Values are evenly spaced.")
        return canvas

    def _draw_line(self, places: dict[Row, float], mark: Mark, name: str) -> Any:
        """With the mark of its first case."""
        plot = self.lines.plot
        figures = [self._figures[row] for row in places]
        xs = np.array(list(places.values()))
        lows, values, highs = np.log10([(figure.low, figure.value, figure.high) for figure in figures]).T
        plot.addItem(
            pg.ErrorBarItem(x=xs, y=values, bottom=values - lows, top=highs - values, beam=0.04, pen=mark.colour)
        )
        for row, x, y in zip(places, xs, values, strict=True):
            self._points.append(Hit(self._describe(row, name), row, (x, y)))
            if row is self.singled_out:
                self.lines.ring(x, y)
        return plot.plot(
            xs,
            [figure.value for figure in figures],
            pen=mark.line(1.5),
            symbol=mark.shape,
            symbolSize=8,
            symbolPen=mark.outline,
            symbolBrush=mark.brush,
            antialias=True,
        )

    def _name_ends(self, ends: list[Name], values: int) -> None:
        """For lines that are too many for the legend. The plot is widened to leave room at their right."""
        canvas = self.lines
        widest = max(self.fontMetrics().horizontalAdvance(end.text) for end in ends) + 36
        share = min(0.45, widest / max(canvas.width() - 80, 1))
        canvas.plot.setXRange(-0.2, (values - 0.8) / (1 - share) - 0.2, padding=0)
        points = [Name(*hit.at) for hit in self._points if hit.at]
        canvas.names.set_names([*sorted(ends, key=lambda end: -end.y), *points], self.state.theme)
        self.hint = "Hover to name any point."

    def _draw_map(self, results: dict[Row, Result], across: str, second: str, name: str) -> QWidget | str:
        groups = self._groups(
            {row: result for row, result in results.items() if second in result.params}, [across, second]
        )
        if not groups:
            return f"No case has both {across} and {second}."
        label = next((label for label, rows in groups.items() if self.state.current in rows), next(iter(groups)))
        self.pictured = groups[label]
        xs = _ticks([results[row] for row in groups[label]], across)
        ys = _ticks([results[row] for row in groups[label]], second)
        measure = MEASURES[name]
        cells = np.full((len(ys), len(xs)), np.nan)
        self.map.start(self.state.theme)
        self._cells = {}
        for row in groups[label]:
            x = xs.index(results[row].params[across])
            y = ys.index(results[row].params[second])
            cells[y, x] = self._figures[row].value
            self._cells[x, y] = Hit(self._describe(row, name), row)
            if row is self.singled_out:
                self._outline_cell(x, y)
        self.map.name_axes(across, second)
        self.map.bar_wording = "{:,.6g}".format if measure.unit else time_tick
        self.map.show_images([cells], (float(np.nanmin(cells)), float(np.nanmax(cells))), name)
        self.map.plot.getAxis("bottom").setTicks(_labelled(xs))
        self.map.plot.getAxis("left").setTicks(_labelled(ys))
        self.map.keep_zoom((across, second, groups[label]))
        self._write_cells(cells, measure)
        self.explain(f"{label}.")
        if np.isnan(cells).any():
            self.explain(" A blank cell was not timed.")
        if len(groups) > 1:
            self.hint = "Select a row of the table to see another."
        return self.map

    def _outline_cell(self, x: int, y: int) -> None:
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * 0.48 + (x, y)
        outline = pg.PlotCurveItem(*corners.T, pen=pg.mkPen(self.state.theme.bad, width=3))
        outline.setZValue(5)
        self.map.plot.addItem(outline)

    def _write_cells(self, cells: Data, measure: _Measure) -> None:
        rows, columns = cells.shape
        if columns * CELL_WIDTH > self.map.width() - 150 or rows * CELL_HEIGHT > self.map.height() - 50:
            return
        middle = (np.nanmin(cells) + np.nanmax(cells)) / 2
        for y, x in np.argwhere(np.isfinite(cells)):
            text = pg.TextItem(measure.word(cells[y, x]), "k" if cells[y, x] > middle else "w", anchor=(0.5, 0.5))
            self.map.plot.addItem(text)
            text.setPos(x, y)
