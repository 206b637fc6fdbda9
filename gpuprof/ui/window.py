"""The main window, which only arranges the panels."""

from __future__ import annotations

import gc

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QByteArray, QSize
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QMainWindow, QTabWidget, QWidget

from gpuprof.api.adapters import suggest_browser
from gpuprof.api.kernels import short_name
from gpuprof.ui import closing, widgets
from gpuprof.ui.bars import Notices, StatusBar
from gpuprof.ui.editor.panel import EditorPanel
from gpuprof.ui.file_dialogs import FileDialogs
from gpuprof.ui.history_panel import HistoryPanel
from gpuprof.ui.icons import application_icon
from gpuprof.ui.menus import Menus
from gpuprof.ui.panels import Panels
from gpuprof.ui.results_table import ResultsTable
from gpuprof.ui.setup_panel import SetupPanel
from gpuprof.ui.side_windows import SideWindows
from gpuprof.ui.state import State
from gpuprof.ui.summary.start import StartPage
from gpuprof.ui.theme import Choice, apply_theme, choose_theme
from gpuprof.ui.views.panel import ViewsPanel
from gpuprof.ui.workspace import Workspace


def _is_logging_out() -> bool:
    application = QGuiApplication.instance()
    return isinstance(application, QGuiApplication) and application.isSavingSession()


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.state = state = State()
        if browser := state.settings.value("browser"):
            suggest_browser(str(browser))
        self._follow_theme()
        QGuiApplication.setWindowIcon(application_icon())
        self.workspace = Workspace(state)
        self.setup = SetupPanel(state, self.workspace)
        self.editor = EditorPanel(state)
        self.sides = SideWindows(self, self.workspace)
        self.views = ViewsPanel(
            self.workspace, StartPage(self.workspace, FileDialogs(self, self.workspace), self.sides)
        )
        self.results = ResultsTable(state)
        self.history = HistoryPanel(state, self.workspace)
        self.notices = Notices(state)
        self.records = widgets.named(QTabWidget(documentMode=True), "Results and history")
        widgets.add_tab(self.records, self.results, "Results", "A row for each case. The selection drives the views.")
        widgets.add_tab(self.records, self.history, "History", "Past runs, to open, restore or compare")
        self.panels = Panels(state, self.setup, self.editor, self.views, self.records)
        central = QWidget()
        widgets.column(self.notices, self.panels.whole, parent=central).setStretch(1, 1)
        self.setCentralWidget(central)
        self.status = StatusBar(state)
        self.setStatusBar(self.status)
        self.menus = Menus(
            self, self.workspace, self.editor, self.views, self.panels, self.sides, self._set_theme, self.leave
        )
        self.setAcceptDrops(True)
        state.kernel_changed.connect(self._name_window)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_theme)
        self.resize(self.screen().availableSize().boundedTo(QSize(1500, 900)))
        if isinstance(geometry := state.settings.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        self.panels.restore()
        self._closed = False
        # Left to itself, Python collects on any thread, and destroying a Qt object on the engine's can deadlock.
        self._collector = GarbageCollector()

    def _name_window(self) -> None:
        name = short_name(self.state.target)
        self.setWindowTitle(f"{name} - gpuprof".replace("[*]", "[*][*]"))

    def _set_theme(self, choice: str) -> None:
        self.state.remember("theme", choice)
        self._follow_theme()

    def _follow_theme(self) -> None:
        self.state.theme = choose_theme(str(self.state.settings.value("theme", Choice.SYSTEM.value)))
        apply_theme(self.state.theme)
        self.state.theme_changed.emit()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.workspace.open(next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()))

    def leave(self) -> None:
        """At the user's wish. Unsaved text comes back the next time that its file is opened, which they are told."""
        if closing.is_worth_saying(self.state, self.workspace.unsaved):
            closing.say_edits_are_kept(self, self.state, self.workspace.unsaved, self.close)
        else:
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._closed:
            return
        # A signal, or the end of the desktop's session, must not wait for an answer.
        is_by_hand = event.spontaneous() and not _is_logging_out()
        if is_by_hand and closing.is_worth_saying(self.state, self.workspace.unsaved):
            event.ignore()
            self.leave()
            return
        self._closed = True
        self.sides.shut_down()
        self.workspace.close()
        self._collector.timer.stop()
        gc.enable()
        self.panels.save()
        self.state.remember("geometry", self.saveGeometry())
