"""Each case against its adapter's measured limits."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.adapters import short_names
from gpuprof.api.reports import Clock, Limit, Roofline
from gpuprof.api.wording import format_number, format_time
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import MAX_LEGEND, View

# The plot reaches this factor beyond its outermost point or ridge.
MARGIN = 8
# Ceilings within this ratio have no room for a label between them.
CROWDED = 1.6
NO_AMOUNTS = (
    "Press F4 to count the bytes and flops. Or give the manifest `bytes`, and `flops` if it computes much: "
    'for example, bytes = "8 * n".'
)


@dataclass(frozen=True)
class _Roof:
    """A limit that rises with x, until it meets a flat one."""

    rising: Limit
    slope: float
    flat: Limit
    ceiling: float
    # Those of other kinds of arithmetic, by name.
    other_ceilings: Mapping[str, float] = field(default_factory=dict)


def _other_ceilings(limits: Roofline) -> dict[str, float]:
    rates = {"f16": limits.f16_gflop_per_s, "matrices": limits.matrix_gflop_per_s}
    return {name: rate for name, rate in rates.items() if rate}


def _by_intensity(row: Row) -> tuple[float, float]:
    work = row.result.work
    return (work.flops or 0) / (work.moved_bytes or 1), row.result.gflop_per_s or 0


def _by_dispatch_size(row: Row) -> tuple[float, float]:
    work = row.result.work
    return (work.moved_bytes or 0) / work.commands / 1e6, row.result.gb_per_s or 0


def _describe(limits: Roofline) -> str:
    parts = [f"{format_number(limits.gb_per_s)} GB/s", f"{format_number(limits.gflop_per_s)} GFLOP/s"]
    return ", ".join([*parts, f"{format_time(limits.dispatch_us)} a dispatch"])


class RooflineView(View):
    title = "Roofline"

    def build(self) -> None:
        self.adapter = self.chooser("Whose limits", [])
        self.add_controls(self.adapter)
        self.canvas = self.add_canvas()

    def draw(self) -> QWidget | str:
        rows = self.rows_with(lambda row: row.result.roofline and row.result.gb_per_s)
        own = self._on_chosen_adapter(rows)
        if not rows:
            if any(row.result.roofline for row in self.state.shown):
                return NO_AMOUNTS
            return self.why_no_times(Clock.GPU)
        limits = own[0].result.roofline
        assert limits
        self.canvas.start(self.state.theme)
        if all(row.result.gflop_per_s for row in rows):
            self.canvas.name_axes("Arithmetic intensity (FLOP for each byte)", "GFLOP/s")
            roof = _Roof(Limit.MEMORY, limits.gb_per_s, Limit.ARITHMETIC, limits.gflop_per_s, _other_ceilings(limits))
            points = {row: _by_intensity(row) for row in rows}
        else:
            # With no flops, the other limit is how fast dispatches can be launched.
            self.canvas.name_axes("Bytes moved by each dispatch (MB)", "GB/s")
            roof = _Roof(Limit.LAUNCHES, 1e3 / limits.dispatch_us, Limit.MEMORY, limits.gb_per_s)
            points = {row: _by_dispatch_size(row) for row in rows}
        legend = self._draw_roof(roof, [x for x, _ in points.values()])
        cases = [self._draw_point(row, *point, filled=row in own) for row, point in points.items()]
        self.canvas.plot.setLogMode(True, True)
        self.canvas.set_legend(legend + cases if len(legend + cases) <= MAX_LEGEND else legend)
        self.explain(f"Measured limits of {own[0].result.adapter.description}: {_describe(limits)}.")
        if len(own) < len(rows):
            self.explain(" Hollow points ran on another adapter, which has other limits.")
        self._explain_counted(rows)
        self.explain(" A point above the memory roof is served by a cache.")
        return self.canvas

    def _explain_counted(self, rows: list[Row]) -> None:
        counted = [row.result for row in rows if row.result.work.counted]
        if names := dict.fromkeys(name for result in counted for name in result.work.counted):
            is_estimate = any(result.counts and result.counts.is_estimate for result in counted)
            how = "estimated from a sample of the simulator's counts" if is_estimate else "counted by the simulator"
            self.explain(f" Diamonds have their {' and '.join(names)} {how}, as the manifest gives none.")

    def _on_chosen_adapter(self, rows: list[Row]) -> list[Row]:
        """Offers a choice if the rows are of several adapters, as one's limits say nothing of another's cases."""
        groups: dict[str, list[Row]] = {}
        for row, name in zip(rows, short_names([row.result.adapter for row in rows]), strict=True):
            groups.setdefault(f"Limits of {name}", []).append(row)
        widgets.refill(self.adapter, list(groups))
        self.adapter.setVisible(len(groups) > 1)
        return groups.get(self.adapter.currentText(), [])

    def _draw_roof(self, roof: _Roof, xs: list[float]) -> list[tuple[Any, str]]:
        """Returns its entries in the legend."""
        theme = self.state.theme
        plot = self.canvas.plot
        ridges = [ceiling / roof.slope for ceiling in (roof.ceiling, *roof.other_ceilings.values())]
        left = min(*ridges, *xs) / MARGIN
        right = max(*ridges, *xs) * MARGIN
        ends = [left, max(ridges)]
        dashed = pg.mkPen(theme.text, width=2, style=Qt.PenStyle.DashLine)
        rising = plot.plot(ends, [x * roof.slope for x in ends], pen=dashed, antialias=True)
        flat = plot.plot([ridges[0], right], [roof.ceiling] * 2, pen=pg.mkPen(theme.text, width=2))
        for ceiling in roof.other_ceilings.values():
            plot.plot([ceiling / roof.slope, right], [ceiling] * 2, pen=pg.mkPen(theme.quiet, width=2))
        if roof.other_ceilings:
            self._label_ceilings({"f32": roof.ceiling, **roof.other_ceilings}, right)
        return [(rising, f"{roof.rising} limit"), (flat, f"{roof.flat} limit")]

    def _label_ceilings(self, ceilings: Mapping[str, float], right: float) -> None:
        """Ceilings that nearly coincide share a label, as theirs would overlap."""
        groups: list[list[str]] = []
        for name in sorted(ceilings, key=ceilings.__getitem__, reverse=True):
            if groups and ceilings[groups[-1][0]] < CROWDED * ceilings[name]:
                groups[-1].append(name)
            else:
                groups.append([name])
        for names in groups:
            text = ", ".join(f"{name}: {format_number(ceilings[name])}" for name in names)
            # The lowest of several goes under its line, which leaves room for the one above.
            is_under = len(groups) > 1 and names is groups[-1]
            label = pg.TextItem(text, self.state.theme.text, anchor=(1, 0.1 if is_under else 0.9))
            self.canvas.plot.addItem(label)
            # Text does not follow the plot's log scale.
            label.setPos(math.log10(right), math.log10(ceilings[names[-1] if is_under else names[0]]))

    def _draw_point(self, row: Row, x: float, y: float, *, filled: bool) -> tuple[Any, str]:
        """Returns its entry in the legend."""
        theme = self.state.theme
        colour = theme.case(row.index)
        pen = pg.mkPen(theme.base) if filled else pg.mkPen(colour, width=2)
        brush = pg.mkBrush(colour if filled else None)
        is_counted = bool(row.result.work.counted)
        symbol = "d" if is_counted else "o"
        size = 15 if is_counted else 11  # A diamond looks smaller than a circle.
        self.canvas.plot.plot([x], [y], pen=None, symbol=symbol, symbolSize=size, symbolPen=pen, symbolBrush=brush)
        label = f"{row.label} (counted)" if is_counted else row.label
        return pg.ScatterPlotItem(symbol=symbol, size=size - 2, pen=pen, brush=brush), label
