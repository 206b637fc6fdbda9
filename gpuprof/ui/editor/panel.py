"""The editor's tabs, with the live verdict and the list of problems below them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from gpuprof.api.kernels import wgsl_files
from gpuprof.api.language import python_mistakes
from gpuprof.api.syntax import GENERATED
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.ui import widgets
from gpuprof.ui.editor.assistant import Assistant
from gpuprof.ui.editor.code_editor import CodeEditor
from gpuprof.ui.editor.code_view import CodeView
from gpuprof.ui.editor.derived import DerivedViews
from gpuprof.ui.editor.file_tabs import TabbedPane
from gpuprof.ui.editor.find_bar import FindBar
from gpuprof.ui.editor.heat_strip import HeatStrip
from gpuprof.ui.editor.highlighter import Language
from gpuprof.ui.editor.inline_values import InlineValues
from gpuprof.ui.editor.problem_list import ProblemList
from gpuprof.ui.editor.rename_bar import RenameBar
from gpuprof.ui.editor.verdict import VerdictLine
from gpuprof.ui.state import State

# Of the panel's height, the most that the list of problems takes unasked.
PROBLEMS_SHARE = 0.35
PYTHON_DELAY_MS = 300
SIDE_BY_SIDE = "generated_beside"


def _within(path: Path, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [d for d in diagnostics if d.location and d.location.line and d.location.path == str(path)]


class EditorPanel(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.editors: dict[Path, CodeEditor] = {}
        # Read-only, for the counted files of a report that are not open.
        self.recorded: dict[str, CodeView] = {}
        self.zoom = int(str(state.settings.value("zoom", 0)))
        self.assistant = Assistant(state, self)
        self._derived = DerivedViews(self.assistant)
        self.generated = self._derived.generated
        self.plan = self._derived.plan
        self.changes = self._derived.changes
        self.guesses = CodeView("Guesses", Language.TOML, state.theme)
        self.guesses.setReadOnly(True)
        self.guesses.setAccessibleDescription("The manifest that gpuprof has guessed for this file")
        for view in self._views():
            view.set_zoom(self.zoom)
        self.files = TabbedPane("Files", state.theme)
        self.tabs = self.files.tabs
        # Holds the derived tabs while they stand beside the source.
        self.side = TabbedPane("Beside the source", state.theme)
        self.is_side_by_side = state.settings.value(SIDE_BY_SIDE) in (True, "true")
        self.side.setVisible(False)
        panes = [(self.files, 300, 1), (self.side, 300, 1)]
        self._panes = widgets.splitter("Source and generated", Qt.Orientation.Horizontal, panes)
        self._panes.setChildrenCollapsible(False)
        self.find_bar = FindBar(self._view_in_use)
        self.rename_bar = RenameBar(self.assistant)
        self.heat_strip = HeatStrip(state)
        self.verdict_line = VerdictLine(state)
        self.verdict = self.verdict_line.label
        self._python_mistakes: list[Diagnostic] = []
        self._python_timer = QTimer(self, singleShot=True, interval=PYTHON_DELAY_MS)
        self._python_timer.timeout.connect(self._check_python)
        self.problem_list = ProblemList(state)
        self.problems = self.problem_list.rows
        self.debug_button = self.problem_list.debug_button
        upper = QWidget()
        bars = self.find_bar, self.rename_bar, self.heat_strip, self.verdict_line
        widgets.column(self._panes, *bars, parent=upper).setStretch(0, 1)
        # What the context menu of a WGSL file has after Qt's own.
        self.name_actions: list[QAction] = []
        self.line_actions: list[QAction] = []
        parts = [(upper, 400, 1), (self.problem_list, 56, 0)]
        self._splitter = widgets.splitter("Editor and problems", Qt.Orientation.Vertical, parts)
        widgets.column(self._splitter, parent=self)
        self._had_faults = False
        self._searches_beside = False
        self._arranging = False
        self._shown_path: Path | None = None
        self._connect()

    def _connect(self) -> None:
        state = self.state
        self.tabs.currentChanged.connect(self._on_tab)
        state.debug_changed.connect(self._show_values)
        state.debug_moved.connect(self._follow_step)
        state.files_changed.connect(self._arrange)
        state.kernel_changed.connect(self._arrange)
        state.documents.changed.connect(self._on_document)
        for signal in (state.compiled_changed, state.results_changed):
            signal.connect(self._show_problems)
        state.compiled_changed.connect(self._show_derived)
        state.live_changed.connect(self._on_pin)
        self.side.tabs.currentChanged.connect(self._show_derived)
        self.side.tabs.currentChanged.connect(self.find_bar.refresh)
        state.jump_requested.connect(self._jump)
        state.reveal_requested.connect(self._reveal)
        state.results_changed.connect(self._on_results)
        state.report_opened.connect(self._show_counted_file)
        for signal in (state.explained_changed, state.heat_changed, state.setup_changed, state.live_changed):
            signal.connect(self._show_heat)
        state.documents.watched_changed.connect(self._show_heat)
        state.theme_changed.connect(self._on_theme)

    def current_view(self) -> CodeView:
        view = self.tabs.currentWidget()
        return view if isinstance(view, CodeView) else self.plan

    def _view_in_use(self) -> CodeView:
        """What Find searches: the tab in front, or the one beside it if that last had the keyboard."""
        beside = self.side.tabs.currentWidget()
        if not self.find_bar.isAncestorOf(focused := self.focusWidget()):
            self._searches_beside = beside is not None and focused is beside
        return beside if self._searches_beside and isinstance(beside, CodeView) else self.current_view()

    def wgsl_in_front(self) -> tuple[Path, CodeEditor]:
        """Raises Error for any other tab."""
        for path, editor in self.editors.items():
            if editor is self.tabs.currentWidget() and editor.language == Language.WGSL:
                return path, editor
        raise Error("this is for a name in one of the kernel's WGSL files")

    def _views(self) -> list[CodeView]:
        fixed = self.generated, self.plan, self.changes, self.guesses
        return [*self.editors.values(), *self.recorded.values(), *fixed]

    def set_side_by_side(self, on: bool) -> None:
        self.is_side_by_side = on
        self.state.remember(SIDE_BY_SIDE, on)
        self._arrange()

    def show_changes(self) -> None:
        if not self.state.pin:
            raise Error("nothing is pinned yet; use Run > Pin baseline, and then edit")
        self._bring_up(self.changes)

    def _bring_up(self, view: CodeView) -> bool:
        """False if it has no tab."""
        for tabs in (self.tabs, self.side.tabs):
            if tabs.indexOf(view) >= 0:
                tabs.setCurrentWidget(view)
                return True
        return False

    def _on_pin(self) -> None:
        if bool(self.state.pin) != any(tabs.indexOf(self.changes) >= 0 for tabs in (self.tabs, self.side.tabs)):
            self._arrange()
        self._show_derived()

    def change_zoom(self, steps: int) -> None:
        """0 resets it."""
        self.zoom = max(-5, min(30, self.zoom + steps)) if steps else 0
        self.state.remember("zoom", self.zoom)
        for view in self._views():
            view.set_zoom(self.zoom)

    def _language(self, path: Path) -> Language:
        """A host's Python is opened to edit the WGSL in it."""
        kernel = self.state.kernel
        if path.suffix == ".toml":
            return Language.TOML
        is_source = path == self.state.target_file or (kernel and path in wgsl_files(kernel))
        return Language.PYTHON if path.suffix == ".py" and not is_source else Language.WGSL

    def _editor(self, path: Path) -> CodeEditor:
        if path not in self.editors:
            editor = self.editors[path] = CodeEditor(path.name, self._language(path), self.state.theme)
            editor.setPlainText(self.state.documents.items[path].text)
            editor.set_zoom(self.zoom)
            editor.document().contentsChanged.connect(lambda: self._on_typed(path, editor))
            editor.cursorPositionChanged.connect(self._tell_cursor)
            self.assistant.attend(path, editor)
            if editor.language == Language.WGSL:
                editor.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
                editor.customContextMenuRequested.connect(partial(self._open_menu, editor))
        return self.editors[path]

    def _update_recorded(self) -> bool:
        """Returns whether a tab has come or gone."""
        texts = self.state.recorded_texts
        before = list(self.recorded)
        for path in set(before) - set(texts):
            self.recorded.pop(path).deleteLater()
        for path, text in texts.items():
            if path not in self.recorded:
                view = self.recorded[path] = CodeView(f"{Path(path).name} (report)", Language.WGSL, self.state.theme)
                view.setReadOnly(True)
                view.set_zoom(self.zoom)
                view.cursorPositionChanged.connect(self._tell_cursor)
            if self.recorded[path].text() != text:
                self.recorded[path].setPlainText(text)
        return before != list(self.recorded)

    def _open_menu(self, editor: CodeEditor, point: QPoint) -> None:
        """Its commands are about the cursor's line, so the cursor comes to the click, unless that is in a selection."""
        clicked = editor.cursorForPosition(point)
        cursor = editor.textCursor()
        if not cursor.selectionStart() <= clicked.position() <= cursor.selectionEnd():
            editor.setTextCursor(clicked)
        menu = editor.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addSeparator()
        menu.addActions(self.name_actions)
        menu.addSeparator()
        menu.addActions(self.line_actions)
        menu.popup(editor.viewport().mapToGlobal(point))

    def _on_typed(self, path: Path, editor: CodeEditor) -> None:
        # Colouring also counts as a change, and a few odd separators do not survive a trip through Qt.
        if editor.document().isUndoAvailable() or editor.document().isRedoAvailable():
            self.state.documents.set_text(path, editor.text())

    def _arrange(self) -> None:
        state = self.state
        kernel = self.state.kernel
        guessed = bool(kernel and kernel.guessed)
        own = {state.target_file, *(wgsl_files(kernel) + kernel.python_files if kernel else ())}
        files = [(path in own, self._editor(path)) for path in state.open_paths]
        self._update_recorded()
        wanted: list[CodeView] = [*self.recorded.values(), *(editor for is_own, editor in files if is_own)]
        if guessed:
            wanted.append(self.guesses)
        beside = self._derived.offered if self.is_side_by_side else []
        if not beside:
            wanted += self._derived.offered
        wanted += [editor for is_own, editor in files if not is_own]
        front = self.tabs.currentWidget()
        self._arranging = True
        self.side.hold(beside)
        self.side.setVisible(bool(beside))
        self.files.hold(wanted)
        for path in set(self.editors) - set(state.open_paths):
            self.editors.pop(path).deleteLater()
        if state.current_path:
            # A report can open before the kernel behind it has loaded, which must not then hide it.
            stays = front in wanted and (state.current_path == self._shown_path or front in self.recorded.values())
            self.tabs.setCurrentWidget(front if stays else self.editors[state.current_path])
        self._shown_path = state.current_path
        self._arranging = False
        for path in state.open_paths:
            self._name_tab(path)
        for name, view in self.recorded.items():
            self.tabs.setTabToolTip(self.tabs.indexOf(view), widgets.tooltip(f"{name}, as the report has it"))
        self.files.strip.refresh()
        self.find_bar.refresh()
        self._python_timer.start()
        self._show_derived()
        self._show_values()
        self._tell_cursor()
        self._show_heat()
        if kernel and guessed and self.guesses.text() != kernel.manifest:
            self.guesses.setPlainText(kernel.manifest)

    def _name_tab(self, path: Path) -> None:
        index = self.tabs.indexOf(self.editors[path])
        mark = " •" if self.state.documents.items[path].modified else ""
        self.tabs.setTabText(index, widgets.literal(path.name) + mark)
        self.tabs.setTabToolTip(index, widgets.tooltip(str(path)))

    def _on_tab(self) -> None:
        if not self._arranging:
            front = self.tabs.currentWidget()
            path = next((path for path, editor in self.editors.items() if editor is front), self.state.current_path)
            self.state.current_path = self._shown_path = path
            self._show_derived()
            self.verdict_line.refresh()
            self.find_bar.refresh()
            self.rename_bar.dismiss()
            self._tell_cursor()
            self._show_heat()

    def _view_of(self, path: str) -> CodeView | None:
        return self.editors.get(Path(path)) or self.recorded.get(path)

    def _path_in_front(self) -> str:
        """Empty for a tab that is no file."""
        files = {**{str(path): editor for path, editor in self.editors.items()}, **self.recorded}
        return next((path for path, view in files.items() if view is self.tabs.currentWidget()), "")

    def _tell_cursor(self) -> None:
        if path := self._path_in_front():
            self.state.move_cursor(Location(path, self.current_view().textCursor().blockNumber() + 1))

    def _on_results(self) -> None:
        if self._update_recorded():
            self._arrange()
        self._show_heat()

    def _show_heat(self) -> None:
        """Only in the tab in front: another gets its own as it comes there."""
        view = self.current_view()
        path = self._path_in_front()
        # A live edit that cannot be counted must not shift the code that is being typed.
        keeps_room = self.state.live and view.heat is not None
        view.set_heat(self.heat_strip.follow(path, keeps_room))

    def _show_counted_file(self) -> None:
        row = self.state.explained
        if row and not self.state.counted_in(self._path_in_front()) and (view := self._view_of(row.result.main_path)):
            self.tabs.setCurrentWidget(view)

    def _on_document(self, path: Path) -> None:
        if editor := self.editors.get(path):
            if (text := self.state.documents.items[path].text) != editor.text():
                editor.replace_text(text)
            self._name_tab(path)
            self.files.strip.refresh()
            if editor.language == Language.PYTHON:
                self._python_timer.start()
        self._show_heat()

    def _show_derived(self) -> None:
        for tabs in (self.tabs, self.side.tabs):
            self._derived.fill(tabs.currentWidget())

    def _check_python(self) -> None:
        scripts = {path: editor for path, editor in self.editors.items() if editor.language == Language.PYTHON}
        found = [mistake for path, editor in scripts.items() for mistake in python_mistakes(path, editor.text())]
        if found != self._python_mistakes:
            self._python_mistakes = found
            self._show_problems()

    def listed_problems(self) -> list[Diagnostic]:
        """A run reports a reference's syntax error too, which is listed once."""
        problems = self.state.problems
        reported = {(d.location.path, d.location.line) for d in problems if d.location}
        typed = [d for d in self._python_mistakes if d.location and (d.location.path, d.location.line) not in reported]
        return [*typed, *problems]

    def _show_problems(self) -> None:
        state = self.state
        problems = self.listed_problems()
        stale = state.stale_faults
        # The list is capped, but every mistake is underlined.
        marked = dict.fromkeys([*problems, *state.diagnostics])
        for path, editor in self.editors.items():
            editor.set_problems(_within(path, marked), _within(path, stale))
        self.problem_list.fill(problems, stale)
        self._make_room_for_faults(len(problems) + len(stale))

    def _make_room_for_faults(self, count: int) -> None:
        """A race needs its two lines in view. Only when faults first appear, so that the user can shrink it again."""
        has_faults = any(row.result.faults for row in self.state.rows)
        if has_faults and not self._had_faults:
            upper, lower = self._splitter.sizes()
            needed = self.problem_list.height_of(count)
            wanted = min(needed + self.fontMetrics().height(), round(PROBLEMS_SHARE * (upper + lower)))
            if wanted > lower:
                self._splitter.setSizes([upper + lower - wanted, wanted])
        self._had_faults = has_faults

    def debug_fault(self) -> None:
        self.problem_list.debug_fault()

    def _show_values(self) -> None:
        walk = self.state.walk
        for path, editor in self.editors.items():
            editor.set_values(walk.values_in(str(path), self.state.debug.position) if walk else InlineValues())

    def _follow_step(self) -> None:
        self._show_values()
        step = self.state.debug.step
        if step and (editor := self.editors.get(Path(step.location.path))):
            self.tabs.setCurrentWidget(editor)
            editor.reveal(step.location.line)

    def _jump(self, at: Location) -> None:
        others = self.generated if at.path == GENERATED else self.guesses
        if self._bring_up(view := self._view_of(at.path) or others):
            view.go_to(at.line, at.column)

    def _reveal(self, at: Location) -> None:
        if view := self._view_of(at.path):
            # A tab that comes to the front would take the keyboard.
            focused = self.window().focusWidget()
            self.tabs.setCurrentWidget(view)
            view.reveal(at.line)
            if focused:
                focused.setFocus()

    def _on_theme(self) -> None:
        for view in self._views():
            view.set_theme(self.state.theme)
        for pane in (self.files, self.side):
            pane.strip.set_theme(self.state.theme)
        self._show_problems()
