"""When each dispatch, copy and clear ran, and when the host was recording."""

from __future__ import annotations

import pyqtgraph as pg
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from gpuprof.api.timings import StageSpans, spans_by_stage
from gpuprof.api.wording import format_time
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import View
from gpuprof.ui.views.canvas import CLICK_PIXELS
from gpuprof.ui.views.lanes import Lanes
from gpuprof.ui.views.readout import Hit

BAR_HEIGHT = 0.6


class TimelineView(View):
    title = "Timeline"

    def build(self) -> None:
        self.case = self.chooser("Case", [], "The case whose timeline is shown")
        self.case.activated.connect(lambda index: self.state.select([self._timed[index]]))
        self.add_controls(self.case)
        self.canvas = self.add_page(Lanes("Timeline plot"))
        self.canvas.reframed.connect(self.redraw_soon)
        self.canvas.on_hover(self.canvas.plot, self._find)
        self._timed: list[Row] = []
        self.lanes: list[StageSpans] = []

    def draw(self) -> QWidget | str:
        row = next((row for row in (self.state.current, *self.state.shown) if row and row.result.timeline), None)
        self._timed = [each for each in self.state.rows if each.result.timeline]
        widgets.refill(self.case, [each.label for each in self._timed], row.label if row else "")
        self.case.setVisible(len(self._timed) > 1)
        if not row or not (timeline := row.result.timeline):
            timed = any(row.result.wall_us for row in self.state.shown) and not self.state.running
            return "A timeline needs GPU timestamps, which these cases do not have." if timed else self.why_no_times()
        self.picture([row])
        theme = self.state.theme
        stages = spans_by_stage(row.result)
        self.lanes = [StageSpans("host recording", timeline.host), *stages, StageSpans("GPU gaps", timeline.gaps)]
        colours = [QColor(theme.quiet), *map(theme.stage, range(len(stages))), QColor(theme.line)]
        self.canvas.start(theme)
        self.canvas.name_axes("Time", "")
        self.canvas.show_times("bottom")
        for place, index in enumerate(self.canvas.arrange([lane.name for lane in self.lanes], self._totals())):
            self._draw_lane(self.lanes[index], -place, colours[index])
        spans = [span for lane in self.lanes for span in lane.spans]
        start = min((span.start_us for span in spans), default=0)
        end = max((span.start_us + span.duration_us for span in spans), default=1)
        self.canvas.span(start, end + 0.01 * (end - start))
        work = row.result.work
        what = "commands" if work.copies or work.clears else "dispatches"
        several = f"its first {len(timeline.gpu)} {what}, each timed apart, which widens the gaps"
        self.explain(f"{row.label}: {several if len(timeline.gpu) > 1 else 'one iteration'}.")
        self.explain(" On the right are their totals, and shares of the GPU's time.")
        return self.canvas

    def _totals(self) -> list[str]:
        host, *on_gpu = self.lanes
        whole_us = sum(lane.total_us for lane in on_gpu) or 1
        shares = [
            f"{format_time(lane.total_us)}, {lane.total_us / whole_us:.0%}" if lane.spans else "none" for lane in on_gpu
        ]
        return [format_time(host.total_us), *shares]

    def _draw_lane(self, lane: StageSpans, y: int, colour: QColor) -> None:
        if lane.spans:
            starts = [span.start_us for span in lane.spans]
            widths = [span.duration_us for span in lane.spans]
            # An outline keeps a short span visible, and parts it from the next.
            outline = colour.darker(125)
            bars = pg.BarGraphItem(
                x0=starts, width=widths, y=[y] * len(starts), height=BAR_HEIGHT, brush=colour, pen=outline
            )
            self.canvas.plot.addItem(bars)

    def _find(self, x: float, y: float) -> Hit | None:
        if (index := self.canvas.lane_at(y)) is None or not (lane := self.lanes[index]).spans:
            return None
        count = len(lane.spans)
        lines = [
            lane.name,
            f"{format_time(lane.total_us)} in all; the mean of {count} is {format_time(lane.total_us / count)}",
        ]
        misses = [max(span.start_us - x, x - span.start_us - span.duration_us) for span in lane.spans]
        if min(misses) <= CLICK_PIXELS * self.canvas.plot.vb.viewPixelSize()[0]:
            number = misses.index(min(misses))
            span = lane.spans[number]
            lines.insert(1, f"Number {number + 1}: {format_time(span.duration_us)}, from {format_time(span.start_us)}")
        return Hit("\n".join(lines))
