"""Asks for a new name under the editor, and makes the rename as unsaved edits."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from gpuprof.api.language import Renamed
from gpuprof.errors import Error, Location
from gpuprof.ui import widgets
from gpuprof.ui.editor.assistant import Assistant
from gpuprof.ui.editor.code_editor import CodeEditor
from gpuprof.ui.editor.find_bar import tool_button

# A notice replaces the last that was about the same thing.
_NOTICE_SUBJECT = Path("<rename>")


class RenameBar(QWidget):
    def __init__(self, assistant: Assistant) -> None:
        super().__init__()
        self._assistant = assistant
        self._state = assistant.state
        # The name that is to change, while the text is as it was when that was chosen.
        self._at: Location | None = None
        self._title = widgets.label()
        self.name = widgets.line_edit("New name")
        self.refusal = widgets.named(widgets.label(wrap=True), "Why not")
        rename = tool_button("Rename", "Rename", "Rename it and all its uses (Enter)", self._rename)
        close = tool_button("×", "Cancel the rename", "Cancel (Escape)", self._cancel)
        fields = widgets.row(self._title, self.name, rename, close, margin=0)
        widgets.column(fields, self.refusal, margin=4, spacing=3, parent=self)
        self.name.returnPressed.connect(self._rename)
        self._state.documents.rewritten.connect(self.dismiss)
        self.hide()

    def open(self, path: Path, editor: CodeEditor) -> None:
        position = editor.textCursor().selectionStart()
        _, word = editor.word_at(position)
        if not word:
            raise Error("put the cursor on the name that is to change")
        self._at = editor.location_of(str(path), position)
        self._title.setText(f"Rename {word[:40]} to")
        self.name.setText(word)
        self.refusal.hide()
        self.show()
        self.name.setFocus()
        self.name.selectAll()

    def dismiss(self) -> None:
        self._at = None
        self.hide()

    def _cancel(self) -> None:
        if at := self._at:
            self.dismiss()
            self._state.jump_requested.emit(at)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._cancel()

    def _rename(self) -> None:
        if at := self._at:
            question = partial(self._assistant.project().rename, at, self.name.text().strip())
            self._assistant.ask("rename", question, partial(self._apply, at), self._refuse)

    def _refuse(self, reason: str) -> None:
        self.refusal.setText(f"Not renamed: {reason}.")
        self.refusal.setStyleSheet(f"color: {self._state.theme.bad}")
        self.refusal.show()

    def _apply(self, at: Location, renamed: Renamed) -> None:
        state = self._state
        if self._at is not at:
            return
        if not self._swap(renamed.before, renamed.texts):
            self._refuse("a file has changed meanwhile; try again")
            return
        state.jump_requested.emit(at)
        files = ", ".join(Path(path).name for path in renamed.texts)
        done = f"Renamed {renamed.old} in {renamed.count:,} {'place' if renamed.count == 1 else 'places'}, in {files}"
        if len(renamed.texts) > 1:
            # Each file has its own Undo.
            state.tell(f"{done}.", {"Undo in all": partial(self._undo, renamed), "OK": None}, _NOTICE_SUBJECT)
        else:
            state.set_activity(done, state.progress)

    def _undo(self, renamed: Renamed) -> None:
        if not self._swap(renamed.texts, renamed.before):
            self._state.tell("Those files have been edited since. Use Undo in each, or rename it back.")

    def _swap(self, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
        """In every file, or in none if any is not as expected."""
        documents = self._state.documents
        for path, text in old.items():
            if not self._assistant.open(Path(path)) or documents.items[Path(path)].text != text:
                return False
        for path, text in new.items():
            documents.set_text(Path(path), text)
        return True
