"""The Edit menu."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from gpuprof.ui.editor.code_editor import CodeEditor
from gpuprof.ui.editor.panel import EditorPanel
from gpuprof.ui.state import State

# On macOS Qt's Ctrl is Cmd: Cmd+H hides the window, and Cmd+Space opens Spotlight. These are that system's own keys.
_IS_MACOS = sys.platform == "darwin"
REPLACE_KEYS = "Ctrl+Alt+F" if _IS_MACOS else "Ctrl+H"
COMPLETE_KEYS = "Alt+Esc" if _IS_MACOS else "Ctrl+Space"


def fill_edit_menu(menu: QMenu, add: Callable[..., QAction], editor: EditorPanel, state: State) -> None:
    def editing(command: Callable[[CodeEditor], object]) -> Callable[[], object]:
        return lambda: command(view) if isinstance(view := editor.current_view(), CodeEditor) else None

    def go_to_problem() -> None:
        if at := next((d.location for d in (*editor.listed_problems(), *state.stale_faults) if d.location), None):
            state.jump_requested.emit(at)

    bar = editor.find_bar
    keys = QKeySequence.StandardKey
    add(menu, "&Undo", editing(CodeEditor.undo), keys.Undo)
    add(menu, "&Redo", editing(CodeEditor.redo), keys.Redo)
    menu.addSeparator()
    add(menu, "&Find…", partial(bar.open, bar.wanted), "Ctrl+F")
    add(menu, "Find &next", bar.find_next, "F3")
    add(menu, "Find &previous", bar.find_previous, "Shift+F3")
    add(menu, "R&eplace…", partial(bar.open, bar.replacement), REPLACE_KEYS)
    add(menu, "&Go to line…", partial(bar.open, bar.line), "Ctrl+G")
    add(menu, "Go to the first pro&blem", go_to_problem, "F8")
    menu.addSeparator()
    add(menu, "Toggle &comment", editing(CodeEditor.toggle_comment), "Ctrl+/")
    add(menu, "C&omplete word", editing(CodeEditor.complete), COMPLETE_KEYS)
    menu.addSeparator()
    assistant = editor.assistant
    editor.name_actions = [
        add(menu, "Go to the &definition", lambda: assistant.go_to_definition(*editor.wgsl_in_front()), "Ctrl+J"),
        add(menu, "Rena&me…", lambda: editor.rename_bar.open(*editor.wgsl_in_front()), "F2"),
    ]
    add(menu, "Go b&ack", assistant.go_back, "Ctrl+Shift+J")
    menu.addSeparator()
    add(menu, "C&hanges since the pin", editor.show_changes, "Ctrl+Shift+D")

    def toggle_beside() -> None:
        editor.set_side_by_side(not editor.is_side_by_side)

    add(menu, "Generated be&side the source", toggle_beside, "Ctrl+\\", checkable=True).setChecked(
        editor.is_side_by_side
    )
