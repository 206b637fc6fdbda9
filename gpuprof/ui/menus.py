"""Every command, in the menus and on the tool bar."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from gpuprof.api import authoring
from gpuprof.api.reports import Command, Report
from gpuprof.errors import Error
from gpuprof.ui import theme, widgets
from gpuprof.ui.adapter_picker import AdapterPicker
from gpuprof.ui.debugger.asks import about_line
from gpuprof.ui.debugger.stepper import command_name
from gpuprof.ui.debugger.walk import MOVES
from gpuprof.ui.editor.code_editor import CodeEditor
from gpuprof.ui.editor.highlighter import Language
from gpuprof.ui.editor.menu import fill_edit_menu
from gpuprof.ui.editor.panel import EditorPanel
from gpuprof.ui.file_dialogs import FileDialogs
from gpuprof.ui.panels import Panels
from gpuprof.ui.side_windows import SideWindows
from gpuprof.ui.toolbar import ToolBar
from gpuprof.ui.views.panel import ViewsPanel
from gpuprof.ui.views.sections import SECTIONS
from gpuprof.ui.workspace import RECENT, Workspace
from gpuprof.version import __version__

_Keys = str | QKeySequence.StandardKey
ABOUT = f"gpuprof {__version__}, a profiler for WebGPU compute kernels."
# For the tool bar's tooltips.
_ABOUT = {
    "Run": "Check the ticked cases, and time them",
    "Check": "Compare the outputs with the reference, and look for races and stray indices",
    "Explain": "Find the slow lines, and measure what mending each would gain",
    "Tune": "Search the values that the manifest lists under tune, for the fastest",
    "Debug the invocation": "Show every value that one invocation makes, line by line",
    "Stop": "End the run, and keep what it has measured",
    "Live": "Check and time each edit against the pinned code, as you type",
    "Pin baseline": "Keep the code in front as it is now, to compare later runs with",
} | dict.fromkeys(("Sidebar", "Editor", "Views", "Results"), "Show or hide this panel")


class Menus(QObject):
    def __init__(
        self,
        window: QMainWindow,
        workspace: Workspace,
        editor: EditorPanel,
        views: ViewsPanel,
        panels: Panels,
        sides: SideWindows,
        set_theme: Callable[[str], None],
        leave: Callable[[], None],
    ) -> None:
        super().__init__(window)
        self.window = window
        self.workspace = workspace
        self.state = workspace.state
        self.editor = editor
        self.panels = panels
        self.sides = sides
        self.dialogs = FileDialogs(window, workspace)
        self.adapters = AdapterPicker(self.state)
        # By their text, without its marks.
        self.actions: dict[str, QAction] = {}
        bar = window.menuBar()
        self._file_menu(bar.addMenu("&File"), views, leave)
        fill_edit_menu(bar.addMenu("&Edit"), self._add, editor, self.state)
        self._run_menu(bar.addMenu("&Run"))
        self._debug_menu(bar.addMenu("&Debug"), views)
        self._view_menu(bar.addMenu("&View"), views, set_theme)
        self._help_menu(bar.addMenu("&Help"))
        self.tool_bar = ToolBar(self.state, self.actions, self.adapters, self._export)
        window.addToolBar(self.tool_bar)
        panels.changed.connect(self._tick_panels)
        self._tick_panels()
        for signal in (self.state.activity_changed, self.state.live_changed, self.state.kernel_changed):
            signal.connect(self._enable)

    def _add(
        self, menu: QMenu, text: str, command: Callable[[], object], *keys: _Keys, checkable: bool = False
    ) -> QAction:
        name = text.replace("&", "").rstrip("…")
        action = self.actions[name] = menu.addAction(text)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setCheckable(checkable)
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        title = f"{name} ({shortcut})" if keys else name
        action.setToolTip(widgets.tooltip(f"{title}\n{_ABOUT[name]}" if name in _ABOUT else title))
        action.triggered.connect(lambda: self.state.attempt(command))
        return action

    def _file_menu(self, menu: QMenu, views: ViewsPanel, leave: Callable[[], None]) -> None:
        add = self._add
        dialogs = self.dialogs
        templates = menu.addMenu("&New from a template")
        for index, name in enumerate(authoring.template_names()):
            keys = ["Ctrl+N"] if index == 0 else []
            add(templates, f"&{name.capitalize()}…", partial(dialogs.new_from_template, name), *keys)
        add(menu, "&Open…", dialogs.open, "Ctrl+O")
        add(menu, "Open the WGSL string at the c&ursor", self._open_string, "Ctrl+Shift+O")
        add(menu, "Ca&pture…", lambda: self.sides.capture.bring_up(), "Ctrl+K")
        self._recent = menu.addMenu("Open &recent")
        self._recent.aboutToShow.connect(self._list_recent)
        add(menu, "&Save", dialogs.save, "Ctrl+S")
        add(menu, "Save &as…", dialogs.save_as, "Ctrl+Shift+S")
        add(
            menu,
            "Re&vert this file",
            lambda: self.state.documents.revert(self.state.current_path or self.state.target_file),
        )
        menu.addSeparator()
        add(menu, "Make a &manifest for this file", self.workspace.write_manifest, "Ctrl+Shift+M")
        add(menu, "&Duplicate as a new variant…", dialogs.duplicate_variant, "Ctrl+D")
        menu.addSeparator()
        self._export = exports = menu.addMenu("&Export")
        add(exports, "Results as &CSV…", partial(dialogs.export, Report.to_csv, ".csv"), "Ctrl+E")
        add(exports, "&Samples as CSV…", partial(dialogs.export, Report.to_samples_csv, "_samples.csv"))
        add(exports, "&Lines as CSV…", dialogs.export_lines)
        add(exports, "&Experiments as CSV…", dialogs.export_experiments)
        add(exports, "Report as &JSON…", partial(dialogs.export, Report.to_json, ".json"), "Ctrl+Shift+E")
        add(exports, "&Trace for Perfetto…", partial(dialogs.export, Report.to_trace, "_trace.json"))
        add(exports, "&Plot as PNG or SVG…", partial(dialogs.export_plot, views.export_plot), "Ctrl+P")
        add(exports, "&Web page…", dialogs.export_page)
        add(exports, "&Outputs as .npy…", dialogs.save_outputs)
        add(menu, "Copy as a command &line", dialogs.copy_command, "Ctrl+Shift+C")
        add(menu, "&Compare two reports…", dialogs.compare_reports)
        menu.addSeparator()
        add(menu, "&Quit", leave, "Ctrl+Q")

    def _open_string(self) -> None:
        view = self.editor.current_view()
        if not isinstance(view, CodeEditor):
            raise Error("put the cursor in a WGSL string of a program first")
        self.workspace.open_string(view.textCursor().blockNumber() + 1)

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in self.state.remembered(RECENT):
            self._recent.addAction(widgets.literal(path), partial(self.workspace.open, Path(path)))

    def _run_menu(self, menu: QMenu) -> None:
        add = self._add
        running = self.workspace.running
        add(menu, "&Run", partial(running.start, Command.RUN), "F5", "Ctrl+R")
        add(menu, "&Check", partial(running.start, Command.CHECK), "F6")
        add(menu, "&Explain", partial(running.start, Command.EXPLAIN), "F4")
        add(menu, "&Tune", partial(running.start, Command.TUNE), "F7")
        add(menu, "&Stop", running.stop, "Shift+F5", "Ctrl+.")
        menu.addSeparator()
        add(menu, "&Live", lambda: running.set_live(not self.state.live), "Ctrl+L", checkable=True)
        add(menu, "&Pin baseline", lambda: running.on_compiled(running.pin()), "Ctrl+B").setIconText("Pin")
        add(menu, "&Unpin", running.unpin, "Ctrl+Shift+B")
        menu.addSeparator()
        menu.addMenu(self.adapters.rows)
        add(menu, "&Adapters…", self.dialogs.show_adapters)
        add(menu, "&Doctor", running.diagnose)
        running.diagnosed.connect(self.dialogs.show_diagnosis)
        add(menu, "Choose the &browser…", self.dialogs.choose_browser)

    def _debug_menu(self, menu: QMenu, views: ViewsPanel) -> None:
        add = self._add
        state = self.state
        add(menu, "&Debug the invocation", partial(self._debug, views), "F9").setIconText("Debug")
        values = add(menu, "&Values of this line", self._debug_line, "Shift+F9")
        add(menu, "Debug the &fault", self.editor.debug_fault, "Shift+F8")
        menu.addSeparator()
        self._steps = [add(menu, "Step to this &line", self._step_to_line, "Ctrl+F9")]
        self.editor.line_actions = [values, *self._steps]
        for direction in (1, -1):
            for move in MOVES:
                keys = move.forward_keys if direction > 0 else move.back_keys
                command = partial(state.move_in_trace, move, direction)
                self._steps.append(add(menu, command_name(move, direction), command, keys))
            menu.addSeparator()
        add(menu, "&End debugging", self.workspace.debugger.end, "Ctrl+Shift+F9")
        state.debug_changed.connect(self._enable_debugging)
        self._enable_debugging()

    def _debug(self, views: ViewsPanel) -> None:
        self.state.view_requested.emit(views.debugger.title)
        views.debugger.debug()

    def _cursor_line(self) -> tuple[str, int]:
        view = self.editor.current_view()
        if not isinstance(view, CodeEditor) or view.language != Language.WGSL:
            raise Error("put the cursor on a line of one of the kernel's WGSL files first")
        return str(self.state.current_path), view.textCursor().blockNumber() + 1

    def _debug_line(self) -> None:
        state = self.state
        state.debug_requested.emit(about_line(state.debug, state.subject_in_front, *self._cursor_line()))

    def _step_to_line(self) -> None:
        """The next time that it runs, or else the first."""
        state = self.state
        path, line = self._cursor_line()
        steps = state.walk.steps_on(path, line) if state.walk else []
        if not steps:
            raise Error(f"line {line} is not among this invocation's steps")
        state.go_to_step(next((step for step in steps if step > state.debug.position), steps[0]))

    def _enable_debugging(self) -> None:
        for action in self._steps:
            action.setEnabled(self.state.walk is not None)
        self.actions["End debugging"].setEnabled(self.state.debug.subject is not None)

    def _view_menu(self, menu: QMenu, views: ViewsPanel, set_theme: Callable[[str], None]) -> None:
        add = self._add
        for number, (section, titles) in enumerate(SECTIONS.items(), 1):
            add(menu, f"&{section}", partial(views.show_section, section), f"Ctrl+{number}")
            for title in titles if len(titles) > 1 else ():
                action = add(menu, f"{title} view", partial(self.state.view_requested.emit, title))
                action.setText(f"    {title}")
        menu.addSeparator()
        panels = menu.addMenu("&Panels")
        # Not with Alt, as Ctrl+Alt+2 types an @ on many keyboards.
        for number, name in enumerate(self.panels.by_name, len(SECTIONS) + 1):
            add(panels, f"&{name}", partial(self.panels.toggle, name), f"Ctrl+{number}", checkable=True)
        add(panels, "Reset the &layout", self.panels.reset)
        menu.addSeparator()
        add(menu, "Zoom &in", partial(self.editor.change_zoom, 1), "Ctrl++", "Ctrl+=")
        add(menu, "Zoom &out", partial(self.editor.change_zoom, -1), "Ctrl+-")
        add(menu, "Reset &zoom", partial(self.editor.change_zoom, 0), "Ctrl+0")
        themes = menu.addMenu("T&heme")
        group = QActionGroup(self)
        for choice in theme.Choice:
            action = group.addAction(add(themes, f"&{choice}", partial(set_theme, choice.value), checkable=True))
            action.setChecked(choice == self.state.settings.value("theme", theme.Choice.SYSTEM.value))

    def _tick_panels(self) -> None:
        for name in self.panels.by_name:
            self.actions[name].setChecked(self.panels.is_shown(name))

    def _help_menu(self, menu: QMenu) -> None:
        add = self._add
        add(menu, "&Manual", partial(self._read, "window"), "F1")
        add(menu, "The manifest's &keys", partial(self._read, "manifest"), "Shift+F1")
        add(menu, "&Tutorial", partial(self._read, "tutorial"))
        add(menu, "Keyboard &shortcuts", partial(self._read, "window", "keys"))
        menu.addSeparator()
        add(menu, "&About gpuprof", partial(self.state.tell, ABOUT))

    def _read(self, page: str, anchor: str = "") -> None:
        self.sides.manual.open(page, anchor)

    def _enable(self) -> None:
        state = self.state
        kernel = self.state.kernel
        self.actions["Stop"].setEnabled(state.running)
        self.actions["Live"].setChecked(state.live)
        self.actions["Unpin"].setEnabled(state.pin is not None)
        self.actions["Make a manifest for this file"].setEnabled(bool(kernel and kernel.guessed))
        for name in ("Live", "Pin baseline", "Duplicate as a new variant"):
            self.actions[name].setEnabled(kernel is not None)
