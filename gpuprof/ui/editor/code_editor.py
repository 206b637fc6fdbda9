"""Typing aids: indentation, comment toggling and completion."""

from __future__ import annotations

import re
from collections.abc import Callable

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QCompleter

from gpuprof.api.syntax import NAME, PREDECLARED
from gpuprof.ui.editor.code_view import BRACKETS, INDENT, CodeView
from gpuprof.ui.editor.highlighter import Language, utf16_length
from gpuprof.ui.theme import Theme

# Completions appear unasked once a word is this long.
COMPLETION_PREFIX = 3

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def _indent(line: str) -> str:
    return " " * INDENT + line if line else line


def _unindent(line: str) -> str:
    return re.sub(rf"^(\t| {{1,{INDENT}}})", "", line)


class CodeEditor(CodeView):
    def __init__(self, name: str, language: Language, theme: Theme) -> None:
        super().__init__(name, language, theme)
        self._candidates = QStringListModel(self)
        self.completer = QCompleter(self._candidates, self)
        self.completer.setWidget(self)
        self.completer.activated.connect(self._insert_completion)

    def replace_text(self, text: str) -> None:
        """As one step that Undo takes back, without losing the user's place."""
        position = self.textCursor().position()
        scroll = self.verticalScrollBar().value()
        cursor = self.textCursor()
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
        key = event.key()
        popup = self.completer.popup()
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
            self._change_lines(_indent)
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
        before = self._before_cursor()
        cursor = self.textCursor()
        indent = before[: len(before) - len(before.lstrip())]
        last = before.rstrip()[-1:]
        opens = last in BRACKETS or (last == ":" and self.language == Language.PYTHON)
        closes = opens and self.document().characterAt(cursor.position()) == BRACKETS.get(last)
        cursor.beginEditBlock()
        cursor.insertText("\n" + indent)
        if opens:
            cursor.insertText("\t" if indent.endswith("\t") else " " * INDENT)
        position = cursor.position()
        if closes:
            cursor.insertText("\n" + indent)
        cursor.endEditBlock()
        cursor.setPosition(position)
        self.setTextCursor(cursor)

    def _selected_lines(self) -> QTextCursor:
        cursor = self.textCursor()
        document = self.document()
        start, end = cursor.selectionStart(), cursor.selectionEnd()
        last = document.findBlock(max(start, end - 1))
        cursor.setPosition(document.findBlock(start).position())
        cursor.setPosition(last.position() + last.length() - 1, QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _change_lines(self, change: Callable[[str], str]) -> None:
        had = self.textCursor()
        lines = self._selected_lines()
        selected = had.hasSelection()
        start = lines.selectionStart()
        from_end = lines.selectionEnd() - had.position()
        text = "\n".join(map(change, lines.selectedText().split("\u2029")))
        lines.insertText(text)
        end = start + utf16_length(text)
        lines.setPosition(start if selected else max(start, end - from_end))
        if selected:
            lines.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        self.setTextCursor(lines)

    def toggle_comment(self) -> None:
        mark = "//" if self.language == Language.WGSL else "#"
        lines = [line for line in self._selected_lines().selectedText().split("\u2029") if line.strip()]
        if all(line.lstrip().startswith(mark) for line in lines):
            self._change_lines(lambda line: re.sub(rf"^(\s*){mark} ?", r"\1", line))
        else:
            at = min(len(line) - len(line.lstrip()) for line in lines)
            self._change_lines(lambda line: f"{line[:at]}{mark} {line[at:]}" if line.strip() else line)

    def complete(self, shortest: int = 0) -> None:
        before = self._before_cursor()
        popup = self.completer.popup()
        assert popup
        prefix = re.split(r"\W", before)[-1]
        found: list[str] = []
        if len(prefix) >= shortest and "//" not in before:
            own = set(re.findall(rf"\b(?={re.escape(prefix)}){NAME}", re.sub("//.*", "", self.text())))
            builtins = (
                {name for name in PREDECLARED if name.startswith(prefix)} if self.language == Language.WGSL else set()
            )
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
