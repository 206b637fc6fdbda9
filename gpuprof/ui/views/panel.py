"""The view in front, and under it the samples of a run as they arrive."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QWidget

from gpuprof.api.reports import Command
from gpuprof.ui import widgets
from gpuprof.ui.look import style_sheet
from gpuprof.ui.summary.start import StartPage
from gpuprof.ui.views.base import View
from gpuprof.ui.views.check import CheckView
from gpuprof.ui.views.compare import CompareView
from gpuprof.ui.views.debug import DebugView
from gpuprof.ui.views.distribution import DistributionView
from gpuprof.ui.views.experiments import ExperimentsView
from gpuprof.ui.views.iterations import IterationsView
from gpuprof.ui.views.lines import LinesView
from gpuprof.ui.views.picture import export_picture
from gpuprof.ui.views.roofline import RooflineView
from gpuprof.ui.views.sections import SECTIONS, SectionBar, section_of
from gpuprof.ui.views.summary import SummaryView
from gpuprof.ui.views.sweep import SweepView
from gpuprof.ui.views.timeline import TimelineView
from gpuprof.ui.views.tune import TuneView
from gpuprof.ui.workspace import Workspace

# Each also has its place in `SECTIONS`.
VIEWS: tuple[type[View], ...] = (
    CheckView,
    DebugView,
    IterationsView,
    DistributionView,
    CompareView,
    SweepView,
    TimelineView,
    TuneView,
    LinesView,
    ExperimentsView,
    RooflineView,
)
# A command opens on the Summary, unless the user is watching one of the views that it fills.
_FILLS: dict[str, tuple[str, ...]] = {
    Command.CHECK: ("Check",),
    Command.RUN: ("Iterations", "Distribution", "Compare", "Sweep", "Timeline", "Roofline"),
    Command.EXPLAIN: ("Lines", "Experiments"),
}
# In pixels. A lower panel gives all its height to the Summary once a run is over.
ROOM_FOR_BOTH = 640


class RunningPlot(IterationsView):
    is_compact = True


class ViewsPanel(QWidget):
    def __init__(self, workspace: Workspace, start: StartPage) -> None:
        super().__init__()
        self.state = state = workspace.state
        self.summary = SummaryView(workspace, start)
        self.views = {view.title: view for view in (self.summary, *(kind(state) for kind in VIEWS))}
        (self.debugger,) = (view for view in self.views.values() if isinstance(view, DebugView))
        self.current: View = self.summary
        self.bar = SectionBar(self.views)
        self._stack = widgets.named(QStackedWidget(), "Views")
        for view in self.views.values():
            self._stack.addWidget(view)
        self.running_plot = RunningPlot(state)
        parts = [(self._stack, 340, 4), (self.running_plot, 150, 1)]
        splitter = widgets.splitter("Views and samples", Qt.Orientation.Vertical, parts)
        widgets.column(self.bar, splitter, parent=self).setStretch(1, 1)
        self.bar.chosen.connect(self.show_view)
        state.view_requested.connect(self.show_view)
        state.debug_requested.connect(lambda _: self.show_view(DebugView.title))
        state.command_started.connect(self._follow_command)
        state.report_opened.connect(self._follow_report)
        state.kernel_opened.connect(lambda: self.show_view(SummaryView.title))
        for signal in (state.activity_changed, state.results_changed, state.samples_arrived):
            signal.connect(self._place_running_plot)
        state.theme_changed.connect(self._paint)
        self._paint()
        self.show_view(SummaryView.title)

    def _paint(self) -> None:
        for part in (self.bar, self.summary):
            part.setStyleSheet(style_sheet(self.state.theme))

    def show_view(self, title: str) -> None:
        self.current = self.views[title]
        self._stack.setCurrentWidget(self.current)
        self.bar.mark(title)
        self._place_running_plot()

    def show_section(self, name: str) -> None:
        """Or its next view, if it is in front already."""
        title = self.bar.fronts[name]
        if section_of(self.current.title) == name:
            titles = list(SECTIONS[name])
            title = titles[(titles.index(title) + 1) % len(titles)]
        self.state.view_requested.emit(title)

    def _follow_command(self, command: str) -> None:
        if command == Command.TUNE:
            self.show_view(TuneView.title)
        elif self.current.title not in _FILLS.get(command, ()):
            self.show_view(SummaryView.title)

    def _follow_report(self) -> None:
        assert self.state.report
        self._follow_command(self.state.report.command)

    def resizeEvent(self, event: object) -> None:
        self._place_running_plot()

    def _place_running_plot(self) -> None:
        state = self.state
        has_samples = any(row.samples.count or row.warm_up.count for row in state.rows)
        if self.current is self.summary and self.height() >= ROOM_FOR_BOTH:
            # Between a live edit's two results there are none, and the plot must not blink.
            is_wanted = has_samples or (state.is_timing_an_edit and self.running_plot.isVisible())
        else:
            is_watched = state.is_filling and not state.is_timing_an_edit
            is_wanted = has_samples and is_watched and self.current.title != IterationsView.title
        self.running_plot.setVisible(is_wanted)

    def export_plot(self, path: Path) -> None:
        view = self.running_plot if self.current is self.summary and self.running_plot.isVisible() else self.current
        export_picture(view, self.state, path)
