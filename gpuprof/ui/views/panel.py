"""The views' tabs, with the current case's findings below them."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QProxyStyle, QStyle, QStyleOption, QTabWidget, QWidget

from gpuprof.api.reports import Command
from gpuprof.ui import widgets
from gpuprof.ui.state import State
from gpuprof.ui.views.base import View
from gpuprof.ui.views.check import CheckView
from gpuprof.ui.views.compare import CompareView
from gpuprof.ui.views.debug import DebugView
from gpuprof.ui.views.distribution import DistributionView
from gpuprof.ui.views.experiments import ExperimentsView
from gpuprof.ui.views.findings import Findings
from gpuprof.ui.views.iterations import IterationsView
from gpuprof.ui.views.lines import LinesView
from gpuprof.ui.views.picture import export_picture
from gpuprof.ui.views.roofline import RooflineView
from gpuprof.ui.views.sweep import SweepView
from gpuprof.ui.views.timeline import TimelineView

VIEWS: tuple[type[View], ...] = (
    IterationsView,
    DistributionView,
    CompareView,
    SweepView,
    RooflineView,
    TimelineView,
    CheckView,
    DebugView,
    LinesView,
    ExperimentsView,
)
# In pixels.
TAB_PADDING = 5
# Of the usual size of type. Where even the last does not fit, the tabs scroll.
TAB_SCALES = (1.0, 0.92, 0.84)


class _SnugTabs(QProxyStyle):
    """So that every view's tab fits on a laptop's screen."""

    def pixelMetric(
        self, metric: QStyle.PixelMetric, option: QStyleOption | None = None, widget: QWidget | None = None
    ) -> int:
        if metric == QStyle.PixelMetric.PM_TabBarTabHSpace:
            return 2 * TAB_PADDING
        return super().pixelMetric(metric, option, widget)


class ViewsPanel(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.tabs = widgets.named(QTabWidget(documentMode=True), "Views")
        self._tab_style = _SnugTabs("Fusion")
        self._tab_style.setParent(self)
        self.tabs.tabBar().setStyle(self._tab_style)
        self.findings = Findings(state)
        self.views = {kind.title: kind(state) for kind in VIEWS}
        for title, view in self.views.items():
            self.tabs.addTab(view, title)
        parts = [(self.tabs, 400, 4), (self.findings, 96, 1)]
        widgets.column(widgets.splitter("Views and findings", Qt.Orientation.Vertical, parts), parent=self)
        (self.debugger,) = (view for view in self.views.values() if isinstance(view, DebugView))
        state.debug_requested.connect(self.show_debugger)
        state.view_requested.connect(lambda title: self.tabs.setCurrentWidget(self.views[title]))
        state.report_opened.connect(self._on_report)
        # The debugger needs the height, and findings are about times.
        self.tabs.currentChanged.connect(lambda: self.findings.setHidden(self.tabs.currentWidget() is self.debugger))

    def resizeEvent(self, event: QResizeEvent) -> None:
        bar = self.tabs.tabBar()
        for scale in TAB_SCALES:
            font = self.font()
            font.setPointSizeF(scale * font.pointSizeF())
            bar.setFont(font)
            if bar.sizeHint().width() <= self.width():
                break

    def show_debugger(self, *_: object) -> None:
        self.tabs.setCurrentWidget(self.debugger)

    def show_explanation(self) -> None:
        if not isinstance(self.tabs.currentWidget(), ExperimentsView):
            self.tabs.setCurrentWidget(self.views[LinesView.title])

    def _on_report(self) -> None:
        if self.state.report and self.state.report.command == Command.EXPLAIN:
            self.show_explanation()

    def export_plot(self, path: Path) -> None:
        view = self.views[self.tabs.tabText(self.tabs.currentIndex())]
        export_picture(view, self.state, path)
