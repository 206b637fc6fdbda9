"""A measure against one swept param, as lines; or against two, as a heat map."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from gpuprof.api.choices import Names, Value, find_paired, parse_value, spell, write_value
from gpuprof.api.reports import Result
from gpuprof.api.wording import case_labels, format_number, varying_params
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.setup import chosen_params
from gpuprof.ui.views.base import MAX_CASES, View, swatch

LINES = "as lines"
MEASURES: dict[str, Callable[[Result], float | None]] = {
    "GPU time (µs)": lambda result: result.gpu_us.median if result.gpu_us else None,
    "Wall time (µs)": lambda result: result.wall_us.median if result.wall_us else None,
    "GB/s": lambda result: result.gb_per_s,
    "GFLOP/s": lambda result: result.gflop_per_s,
}
MAX_TICKS = 12
MAX_WRITTEN_CELLS = 64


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
        self.measure = self.chooser("Measure", list(MEASURES))
        self.across = self.chooser("Across", [])
        self.second = self.chooser("Second param", [])
        self.add_controls(self.measure, widgets.label("against"), self.across, self.second)
        self.lines = self.add_canvas()
        self.map = self.add_canvas(colour_bar=True)

    def draw(self) -> QWidget | str:
        # One selected row is no sweep, so it only chooses the heat map's variant.
        rows = self.state.selected if len(self.state.selected) > 1 else self.state.rows
        measure = MEASURES[self.measure.currentText()]
        paired = self._paired()
        results = {row: _with_pairs(_with_options(row.result), paired) for row in rows if measure(row.result)}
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
        self.explain_faulty(list(results))
        if (second := self.second.currentText()) == LINES:
            return self._draw_lines(results, across, measure)
        return self._draw_map(results, across, second.removeprefix("and "), measure)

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

    def _draw_lines(
        self, results: dict[Row, Result], across: str, measure: Callable[[Result], float | None]
    ) -> QWidget:
        theme = self.state.theme
        plot = self.lines.plot
        ticks = _ticks(list(results.values()), across)
        self.lines.start(theme)
        self.lines.name_axes(across, f"{self.measure.currentText()}, log scale")
        legend = []
        for label, rows in list(self._groups(results, [across]).items())[:MAX_CASES]:
            rows.sort(key=lambda row: ticks.index(results[row].params[across]))
            x, y = [ticks.index(results[row].params[across]) for row in rows], [measure(row.result) for row in rows]
            colour = theme.case(rows[0].index)
            plot.plot(
                x,
                y,
                pen=pg.mkPen(colour, width=2),
                symbol="o",
                symbolSize=7,
                symbolPen=None,
                symbolBrush=colour,
                antialias=True,
            )
            legend.append((swatch(colour), label))
        plot.setLogMode(False, True)
        plot.getAxis("bottom").setTicks(_labelled(ticks))
        self.lines.set_legend(legend)
        self.explain("A line has the colour of its first case. Values are evenly spaced.")
        return self.lines

    def _draw_map(
        self, results: dict[Row, Result], across: str, second: str, measure: Callable[[Result], float | None]
    ) -> QWidget | str:
        groups = self._groups(
            {row: result for row, result in results.items() if second in result.params}, [across, second]
        )
        if not groups:
            return f"No case has both {across} and {second}."
        label = next((label for label, rows in groups.items() if self.state.current in rows), next(iter(groups)))
        chosen = [results[row] for row in groups[label]]
        xs = _ticks(chosen, across)
        ys = _ticks(chosen, second)
        plot = self.map.plot
        cells = np.full((len(ys), len(xs)), np.nan)
        for result in chosen:
            cells[ys.index(result.params[second]), xs.index(result.params[across])] = measure(result)
        self.map.start(self.state.theme)
        self.map.name_axes(across, second)
        self.map.show_image(cells, self.measure.currentText())
        plot.getAxis("bottom").setTicks(_labelled(xs))
        plot.getAxis("left").setTicks(_labelled(ys))
        middle = (np.nanmin(cells) + np.nanmax(cells)) / 2
        for y, x in np.argwhere(np.isfinite(cells)) if cells.size <= MAX_WRITTEN_CELLS else ():
            plot.addItem(
                text := pg.TextItem(format_number(cells[y, x]), "k" if cells[y, x] > middle else "w", anchor=(0.5, 0.5))
            )
            text.setPos(x, y)
        self.explain(f"{label}.")
        if len(groups) > 1:
            self.explain(" Select a row to see another.")
        if np.isnan(cells).any():
            self.explain(" A blank cell was not timed.")
        return self.map
