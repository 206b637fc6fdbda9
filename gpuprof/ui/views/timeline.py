"""When each dispatch, copy and clear ran, and when the host was recording."""

from __future__ import annotations

import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from gpuprof.api.wording import format_time
from gpuprof.ui.views.base import View


class TimelineView(View):
    title = "Timeline"

    def build(self) -> None:
        self.canvas = self.add_canvas()

    def draw(self) -> QWidget | str:
        row = next((row for row in (self.state.current, *self.state.shown) if row and row.result.timeline), None)
        if not row or not (timeline := row.result.timeline):
            timed = any(row.result.wall_us for row in self.state.shown) and not self.state.running
            return "A timeline needs GPU timestamps, which these cases do not have." if timed else self.why_no_times()
        self.explain_faulty([row])
        theme = self.state.theme
        plot = self.canvas.plot
        colour = self.state.theme.case(row.index)
        lanes = [("host recording", timeline.host, theme.quiet)]
        lanes += [
            (f"{name} ({format_time(us)})", tuple(s for s in timeline.gpu if s.name == name), colour.name())
            for name, us in timeline.stage_us.items()
        ]
        lanes += [("GPU gaps", timeline.gaps, theme.quiet)]
        self.canvas.start(theme)
        self.canvas.name_axes("Time (µs)", "")
        plot.showGrid(True, False, 0.15)
        for place, (_, spans, fill) in enumerate(lanes):
            if spans:
                starts = [span.start_us for span in spans]
                widths = [span.duration_us for span in spans]
                # An outline keeps a short span visible, and parts it from the next.
                outline = pg.mkColor(fill).darker(135)
                plot.addItem(
                    pg.BarGraphItem(
                        x0=starts, width=widths, y=[-place] * len(spans), height=0.6, brush=fill, pen=outline
                    )
                )
        plot.getAxis("left").setTicks([[(-place, name) for place, (name, _, _) in enumerate(lanes)]])
        plot.getAxis("left").setWidth(max(self.fontMetrics().horizontalAdvance(name) for name, _, _ in lanes) + 14)
        plot.setYRange(0.4 - len(lanes), 0.6, padding=0)
        work = row.result.work
        what = "commands" if work.copies or work.clears else "dispatches"
        self.explain(f"{row.label}: its first {len(timeline.gpu)} {what}, each timed apart, which widens the gaps.")
        return self.canvas
