"""The views' tabs, with the current case's findings below them."""

from __future__ import annotations

import html
from pathlib import Path

from PySide6.QtCore import QBuffer, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QProxyStyle, QStyle, QStyleOption, QTabWidget, QTextBrowser, QWidget

from gpuprof.api.files import write_atomically
from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.state import State
from gpuprof.ui.views.base import View
from gpuprof.ui.views.check import CheckView
from gpuprof.ui.views.compare import CompareView
from gpuprof.ui.views.debug import DebugView
from gpuprof.ui.views.distribution import DistributionView
from gpuprof.ui.views.iterations import IterationsView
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
)
# In pixels.
TAB_PADDING = 7


class Findings(QTextBrowser):
    def __init__(self, state: State) -> None:
        super().__init__()
        widgets.named(self, "Findings").setPlaceholderText("Findings on the selected case appear here after a run.")
        self.state = state
        self.setMinimumHeight(24)
        self._shown = ""
        for signal in (state.results_changed, state.selection_changed, state.theme_changed):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        row = self.state.current
        theme = self.state.theme
        escape = html.escape
        lines = []
        if row:
            result = row.result
            colour = theme.bad if result.check.exit_code else theme.text
            if result.message:
                lines.append(f"<span style='color:{colour}'>{escape(result.message)}</span>")
            lines += [
                f"<b>{escape(f.code)}.</b> {escape(f.evidence)} "
                f"<span style='color:{theme.accent}'>{escape(f.remedy)}</span>"
                for f in result.findings
            ]
            lines = [
                f"<span style='color:{theme.quiet}'>Findings on {escape(row.label)}{'' if lines else ': none'}</span>",
                *lines,
            ]
        if (text := "".join(f"<p style='margin:0 0 3px 0'>{line}</p>" for line in lines)) != self._shown:
            self._shown = text
            self.setHtml(text)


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
        # The debugger needs the height, and findings are about times.
        self.tabs.currentChanged.connect(lambda: self.findings.setHidden(self.tabs.currentWidget() is self.debugger))

    def show_debugger(self, *_: object) -> None:
        self.tabs.setCurrentWidget(self.debugger)

    def export_plot(self, path: Path) -> None:
        view = self.views[self.tabs.tabText(self.tabs.currentIndex())]
        if (canvas := view.plot_shown()) is None:
            raise Error(f"the {view.title} view has no plot to export")
        data = QBuffer()
        data.open(QBuffer.OpenModeFlag.WriteOnly)
        if path.suffix.lower() == ".svg":
            picture = QSvgGenerator()
            picture.setOutputDevice(data)
            picture.setSize(canvas.size())
            picture.setViewBox(canvas.rect())
            picture.setResolution(canvas.logicalDpiX())
            with QPainter(picture) as painter:
                painter.fillRect(canvas.rect(), QColor(self.state.theme.base))
                canvas.scene().render(painter, QRectF(canvas.rect()), canvas.sceneRect())
        elif path.suffix.lower() == ".png":
            canvas.grab().save(data, "PNG")
        else:
            raise Error(f"a plot is saved as .png or .svg, not as {path.suffix}")
        write_atomically(path, bytes(data.data().data()))
