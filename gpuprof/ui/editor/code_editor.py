"""Typing aids: indentation, comment toggling and completion."""

from __future__ import annotations

import re
from collections.abc import Callable

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QCompleter

from gpuprof.api.syntax import NAME, PREDECLARED
from gpuprof.ui.editor.code_view import BRACKETS, INDENT, CodeView
from gpuprof.ui.editor.highlighter import utf16_length
from gpuprof.ui.theme import Theme

# Completions appear unasked once a word is this long.
COMPLETION_PREFIX = 3

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def _unindent(line: str) -> str:
    return re.sub(rf"^(\t| {{1,{INDENT}}})", "", line)


class CodeEditor(CodeView):
    def __init__(self, name: str, language: str, theme: Theme) -> None:
        super().__init__(name, language, theme)
        self._candidates = QStringListModel(self)
        self.completer = QCompleter(self._candidates, self)
        self.completer.setWidget(self)
        self.completer.activated.connect(self._insert_completion)

    def replace_text(self, text: str) -> None:
        """As one step that Undo takes back, without losing the user's place."""
        position, scroll, cursor = self.textCursor().position(), self.verticalScrollBar().value(), self.textCursor()
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.insertText(text)
        cursor.setPosition(min(position, self.document().characterCount() - 1))
        self.setTextCursor(cursor)
        self.verticalScrollBar().setValue(scroll)

    def _before_cursor(self) -> str:
        cursor = self.textCursor()
        cursor.clearSelection()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, popup = event.key(), self.completer.popup()
        assert popup
        # Enter takes a completion only if the user has moved to one; otherwise it is a new line.
        chosen = popup.currentIndex()
        if popup.isVisible() and (key in (Qt.Key.Key_Tab, Qt.Key.Key_Escape) or (key in _ENTER and chosen.isValid())):
            popup.hide()
            if key != Qt.Key.Key_Escape:
                word = chosen.data() or self._candidates.stringList()[0]
                self._insert_completion(word)
            return
        if key in _ENTER:
            self._new_line()
        elif key == Qt.Key.Key_Backtab:
            self._change_lines(_unindent)
        elif key == Qt.Key.Key_Tab and self.textCursor().hasSelection():
            self._change_lines(lambda line: " " * INDENT * bool(line) + line)
        elif key == Qt.Key.Key_Tab:
            self.insertPlainText(" " * (INDENT - len(self._before_cursor()) % INDENT))
        else:
            if event.text() in BRACKETS.values() and self._before_cursor().isspace():
                self._change_lines(_unindent)
            super().keyPressEvent(event)
        if re.fullmatch(r"\w", event.text()) or (popup.isVisible() and key == Qt.Key.Key_Backspace):
            self.complete(COMPLETION_PREFIX)
        elif key not in (Qt.Key.Key_Shift, Qt.Key.Key_Control):
            popup.hide()

    def _new_line(self) -> None:
        before, cursor = self._before_cursor(), self.textCursor()
        indent, last = before[: len(before) - len(before.lstrip())], before.rstrip()[-1:]
        opens = last in BRACKETS or (last == ":" and self.language == "python")
        closes = opens and self.document().characterAt(cursor.position()) == BRACKETS.get(last)
        cursor.beginEditBlock()
        cursor.insertText("\n" + indent + ("\t" if indent.endswith("\t") else " " * INDENT) * opens)
        position = cursor.position()
        cursor.insertText(("\n" + indent) * closes)
        cursor.endEditBlock()
        cursor.setPosition(position)
        self.setTextCursor(cursor)

    def _selected_lines(self) -> QTextCursor:
        cursor, document = self.textCursor(), self.document()
        start, end = cursor.selectionStart(), cursor.selectionEnd()
        last = document.findBlock(max(start, end - 1))
        cursor.setPosition(document.findBlock(start).position())
        cursor.setPosition(last.position() + last.length() - 1, QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _change_lines(self, change: Callable[[str], str]) -> None:
        had, lines = self.textCursor(), self._selected_lines()
        selected, start, from_end = had.hasSelection(), lines.selectionStart(), lines.selectionEnd() - had.position()
        text = "\n".join(map(change, lines.selectedText().split("\u2029")))
        lines.insertText(text)
        end = start + utf16_length(text)
        lines.setPosition(start if selected else max(start, end - from_end))
        if selected:
            lines.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        self.setTextCursor(lines)

    def toggle_comment(self) -> None:
        mark = "//" if self.language == "wgsl" else "#"
        lines = [line for line in self._selected_lines().selectedText().split("\u2029") if line.strip()]
        if all(line.lstrip().startswith(mark) for line in lines):
            self._change_lines(lambda line: re.sub(rf"^(\s*){mark} ?", r"\1", line))
        else:
            at = min(len(line) - len(line.lstrip()) for line in lines)
            self._change_lines(lambda line: f"{line[:at]}{mark} {line[at:]}" if line.strip() else line)

    def complete(self, shortest: int = 0) -> None:
        before, popup = self._before_cursor(), self.completer.popup()
        assert popup
        prefix = re.split(r"\W", before)[-1]
        found: list[str] = []
        if len(prefix) >= shortest and "//" not in before:
            own = set(re.findall(rf"\b(?={re.escape(prefix)}){NAME}", re.sub("//.*", "", self.text())))
            builtins = {name for name in PREDECLARED if name.startswith(prefix)} if self.language == "wgsl" else set()
            found = sorted((own | builtins) - {prefix})
        if not found:
            popup.hide()
            return
        self._candidates.setStringList(found)
        self.completer.setCompletionPrefix(prefix)
        area = self.cursorRect().translated(self.viewportMargins().left(), 0)
        area.setWidth(popup.sizeHintForColumn(0) + popup.verticalScrollBar().sizeHint().width() + 12)
        self.completer.complete(area)

    def _insert_completion(self, word: str) -> None:
        self.insertPlainText(word[len(self.completer.completionPrefix()) :])
