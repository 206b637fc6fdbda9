"""Find, replace and go to line."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QTextCursor, QTextDocument
from PySide6.QtWidgets import QLineEdit, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.editor.code_view import CodeView

_EXACT = QTextDocument.FindFlag.FindCaseSensitively


class FindBar(QWidget):
    def __init__(self, editor: Callable[[], CodeView]) -> None:
        super().__init__()
        self._editor = editor
        self.wanted, self.replacement, self.line = (
            widgets.line_edit(name, name) for name in ("Find", "Replace with", "Line")
        )
        self.line.setMaximumWidth(56)
        self.outcome = widgets.label(quiet=True)
        self.wanted.returnPressed.connect(self.find_next)
        self.replacement.returnPressed.connect(self.replace_one)
        self.line.returnPressed.connect(self._go_to_line)
        button = widgets.button
        finding = widgets.row(
            self.wanted, button("Next", self.find_next), button("Previous", self.find_previous), self.line, margin=0
        )
        replacing = widgets.row(
            self.replacement,
            button("Replace", self.replace_one),
            button("Replace all", self.replace_all),
            self.outcome,
            margin=0,
        )
        widgets.column(finding, replacing, margin=4, spacing=3, parent=self)
        self.hide()

    def open(self, field: QLineEdit) -> None:
        if (selected := self._editor().textCursor().selectedText()) and "\u2029" not in selected:
            self.wanted.setText(selected)
        self.show()
        field.setFocus()
        field.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.hide()
            self._editor().setFocus()

    def find_next(self) -> None:
        self._find(_EXACT, QTextCursor.MoveOperation.Start)

    def find_previous(self) -> None:
        self._find(_EXACT | QTextDocument.FindFlag.FindBackward, QTextCursor.MoveOperation.End)

    def _find(self, flags: QTextDocument.FindFlag, wrap: QTextCursor.MoveOperation) -> None:
        editor = self._editor()
        text = self.wanted.text()
        cursor = editor.textCursor()
        if (found := editor.document().find(text, cursor, flags)).isNull():
            cursor.movePosition(wrap)
            found = editor.document().find(text, cursor, flags)
        self.outcome.setText("Not found" if found.isNull() else "")
        if not found.isNull():
            editor.setTextCursor(found)

    def replace_one(self) -> None:
        editor = self._editor()
        if self.wanted.text() and editor.textCursor().selectedText() == self.wanted.text() and not editor.isReadOnly():
            editor.insertPlainText(self.replacement.text())
        self.find_next()

    def replace_all(self) -> None:
        editor = self._editor()
        count = 0
        whole = found = QTextCursor(editor.document())
        whole.beginEditBlock()
        while (
            not editor.isReadOnly()
            and not (found := editor.document().find(self.wanted.text(), found, _EXACT)).isNull()
        ):
            found.insertText(self.replacement.text())
            count += 1
        whole.endEditBlock()
        self.outcome.setText(f"{count} replaced")

    def _go_to_line(self) -> None:
        if self.line.text().strip().isdecimal():
            self.hide()
            self._editor().go_to(int(self.line.text()))
