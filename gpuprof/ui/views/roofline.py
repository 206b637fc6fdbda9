"""Each case against its adapter's measured limits."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuprof.api.adapters import short_names
from gpuprof.api.reports import Clock, Limit, Roofline
from gpuprof.api.wording import format_number, format_time
from gpuprof.ui import widgets
from gpuprof.ui.marks import Mark, marks_of
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import View
from gpuprof.ui.views.legend import Entry, variant_entries
from gpuprof.ui.views.names import MOST_NAMES, Name
from gpuprof.ui.views.readout import Hit

# The plot reaches this factor beyond its outermost point or ridge.
MARGIN = 8
# Ceilings within this ratio have no room for a label between them.
CROWDED = 1.6
# The opacity of a point that ran on another adapter.
FAINT = 0.3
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

    @property
    def highest(self) -> float:
        return max([self.ceiling, *self.other_ceilings.values()])


def _other_ceilings(limits: Roofline) -> dict[str, float]:
    rates = {"f16": limits.f16_gflop_per_s, "matrices": limits.matrix_gflop_per_s}
    return {name: rate for name, rate in rates.items() if rate}


def _by_intensity(row: Row) -> tuple[float, float]:
    work = row.result.work
    return (work.flops or 0) / (work.moved_bytes or 1), row.result.gflop_per_s or 0


def _by_dispatch_size(row: Row) -> tuple[float, float]:
    work = row.result.work
    return (work.moved_bytes or 0) / work.commands / 1e6, row.result.gb_per_s or 0


def _name(row: Row) -> str:
    return f"{row.label} (counted)" if row.result.work.counted else row.label


def _describe_case(row: Row) -> str:
    result = row.result
    rates = {"GB/s": result.gb_per_s, "GFLOP/s": result.gflop_per_s}
    figures = [format_time(result.time_us), *(f"{format_number(rate)} {unit}" for unit, rate in rates.items() if rate)]
    lines = [_name(row), ", ".join(figures)]
    if result.bound:
        lines.append(f"{result.bound.share:.0%} of its adapter's {result.bound.limit} limit")
    return "\n".join(lines)


def _describe(limits: Roofline) -> str:
    parts = [f"{format_number(limits.gb_per_s)} GB/s", f"{format_number(limits.gflop_per_s)} GFLOP/s"]
    return ", ".join([*parts, f"{format_time(limits.dispatch_us)} a dispatch"])


class RooflineView(View):
    title = "Roofline"

    def build(self) -> None:
        self.adapter = self.chooser("Whose limits", [], "The adapter whose measured limits are drawn")
        self.add_controls(self.adapter)
        self.canvas = self.add_canvas()
        self.point_at_cases(self.canvas, self._find)
        self._hits: list[Hit] = []

    def draw(self) -> QWidget | str:
        rows = self.picture(self.compared, lambda row: row.result.roofline and row.result.gb_per_s)
        own = self._on_chosen_adapter(rows)
        if not rows:
            if any(row.result.roofline for row in self.compared):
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
        self.canvas.plot.setLogMode(True, True)
        marks = marks_of(self.state)
        self._draw_dots(points, marks, own)
        self.canvas.set_legend([*legend, *self._case_entries(rows, marks)])
        self.canvas.keep_zoom((points, limits))
        self.explain(f"Measured limits of {own[0].result.adapter.description}: {_describe(limits)}.")
        if len(own) < len(rows):
            self.explain(" Faint points ran on another adapter, which has other limits.")
        self._explain_counted(rows)
        if any(points[row][1] > points[row][0] * roof.slope or points[row][1] > roof.highest for row in own):
            self.explain(" A point above the memory roof is served by a cache.")
        if len(rows) > MOST_NAMES:
            self.hint = "Hover or zoom to name the others."
        return self.canvas

    def _explain_counted(self, rows: list[Row]) -> None:
        counted = [row.result for row in rows if row.result.work.counted]
        if names := dict.fromkeys(name for result in counted for name in result.work.counted):
            is_estimate = any(result.counts and result.counts.is_estimate for result in counted)
            how = "estimated from a sample of the simulator's counts" if is_estimate else "counted by the simulator"
            self.explain(
                f" Points marked (counted) have their {' and '.join(names)} {how}, as the manifest gives none."
            )

    def _on_chosen_adapter(self, rows: list[Row]) -> list[Row]:
        """Offers a choice if the rows are of several adapters, as one's limits say nothing of another's cases."""
        groups: dict[str, list[Row]] = {}
        for row, name in zip(rows, short_names([row.result.adapter for row in rows]), strict=True):
            groups.setdefault(f"Limits of {name}", []).append(row)
        widgets.refill(self.adapter, list(groups))
        self.adapter.setVisible(len(groups) > 1)
        return groups.get(self.adapter.currentText(), [])

    def _draw_roof(self, roof: _Roof, xs: list[float]) -> list[Entry]:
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

    def _draw_dots(self, points: dict[Row, tuple[float, float]], marks: dict[Row, Mark], own: list[Row]) -> None:
        places = {row: (math.log10(x), math.log10(y)) for row, (x, y) in points.items()}
        self._hits = [Hit(_describe_case(row), row, place) for row, place in places.items()]
        for rows, opacity in (([row for row in places if row not in own], FAINT), (own, 1.0)):
            dots = pg.ScatterPlotItem([{"pos": places[row], "data": row, **marks[row].spot(11)} for row in rows])
            dots.setOpacity(opacity)
            self.canvas.plot.addItem(dots)
        if (chosen := self.singled_out) in places:
            self.canvas.ring(*places[chosen])
        # Where not all can be named: the selected case, each variant's highest, and then from the top down.
        highest_first = sorted(places, key=lambda row: -places[row][1])
        leaders = {row.result.variant: row for row in reversed(highest_first)}.values()
        named = sorted(highest_first, key=lambda row: (row is not chosen, row not in leaders))
        self.canvas.names.set_names([Name(*places[row], _name(row)) for row in named], self.state.theme)

    def _case_entries(self, rows: list[Row], marks: dict[Row, Mark]) -> list[Entry]:
        if len({row.result.variant for row in rows}) < len(rows):
            return variant_entries(rows, marks)
        return [(pg.ScatterPlotItem(**marks[row].spot()), _name(row)) for row in rows]

    def _find(self, x: float, y: float) -> Hit | None:
        return self.canvas.nearest(self._hits, x, y)
