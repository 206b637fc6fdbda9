"""Typing aids: indentation, comment toggling and completion."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QTextCursor

from gpuprof.errors import Location
from gpuprof.ui.editor.code_view import BRACKETS, INDENT, CodeView
from gpuprof.ui.editor.completions import Completions, plain_completions
from gpuprof.ui.editor.highlighter import Language, utf16_length
from gpuprof.ui.theme import Theme

# Completions appear unasked once a word is this long.
COMPLETION_PREFIX = 3

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def _indent(line: str) -> str:
    return " " * INDENT + line if line else line


def _shared_length(first: str, second: str) -> int:
    """Of the start that they have in common."""
    lengths = range(min(len(first), len(second)))
    return bisect_left(lengths, True, key=lambda last: first[: last + 1] != second[: last + 1])


def _last_word(text: str) -> str:
    return re.split(r"\W", text[::-1], maxsplit=1)[0][::-1]


def _unindent(line: str) -> str:
    return re.sub(rf"^(\t| {{1,{INDENT}}})", "", line)


class CodeEditor(CodeView):
    # With the position of a dot. The answer comes later, to `take_members`.
    members_wanted = Signal(int)
    definition_wanted = Signal()

    def __init__(self, name: str, language: Language, theme: Theme) -> None:
        super().__init__(name, language, theme)
        self.completer = Completions(self)
        self.completer.activated.connect(self._insert_completion)
        # The dot whose member is being typed, and what may follow it.
        self._dot: int | None = None
        self._members: Mapping[str, str] = {}

    def replace_text(self, text: str) -> None:
        """As one step that Undo takes back, without losing the user's place."""
        old = self.text()
        start = _shared_length(old, text)
        kept = _shared_length(old[start:][::-1], text[start:][::-1])
        place = self.location_of("", self.textCursor().position())
        scroll = self.verticalScrollBar().value()
        changed = self.spanning(utf16_length(old[:start]), utf16_length(old[: len(old) - kept]))
        # As a block, or Qt would merge it with what was last typed.
        changed.beginEditBlock()
        changed.insertText(text[start : len(text) - kept])
        changed.endEditBlock()
        self.setTextCursor(self.cursor_at(place.line, place.column))
        self.verticalScrollBar().setValue(scroll)

    def location_of(self, path: str, position: int) -> Location:
        block = self.document().findBlock(position)
        before = self.spanning(block.position(), position).selectedText()
        return Location(path, block.blockNumber() + 1, len(before) + 1)

    def _text_before(self, position: int) -> str:
        return self.spanning(0, position).selectedText().replace("\u2029", "\n")

    def word_at(self, position: int) -> tuple[str, str]:
        """All the text before the word that holds a position or ends at it, and that word."""
        before = self._text_before(position)
        head = _last_word(before.rpartition("\n")[2])
        block = self.document().findBlock(position)
        after = self.spanning(position, block.position() + block.length() - 1).selectedText()
        return before.removesuffix(head), head + re.split(r"\W", after, maxsplit=1)[0]

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self._dot = None
        is_click = event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection()
        if is_click and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.definition_wanted.emit()

    def _before_cursor(self) -> str:
        cursor = self.textCursor()
        cursor.clearSelection()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        popup = self.completer.list
        # Enter takes a completion only if the user has moved to one; otherwise it is a new line.
        has_moved = popup.currentIndex().isValid()
        if popup.isVisible() and (key in (Qt.Key.Key_Tab, Qt.Key.Key_Escape) or (key in _ENTER and has_moved)):
            popup.hide()
            self._dot = None
            if key != Qt.Key.Key_Escape:
                self._insert_completion(self.completer.chosen)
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
        is_typing = re.fullmatch(r"\w", event.text()) or (popup.isVisible() and key == Qt.Key.Key_Backspace)
        if not is_typing and key not in (Qt.Key.Key_Shift, Qt.Key.Key_Control):
            self._dot = None
            popup.hide()
        if is_typing or (event.text() == "." and self.language == Language.WGSL):
            self.complete(COMPLETION_PREFIX)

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
        """A member needs no letters first."""
        prefix = _last_word(self._before_cursor())
        start = self.textCursor().position() - utf16_length(prefix)
        if self.language == Language.WGSL and self.document().characterAt(start - 1) == ".":
            if self._dot != start - 1:
                self._dot = start - 1
                self._members = {}
                self.members_wanted.emit(self._dot)
            self._offer(self._members, prefix)
        elif len(prefix) >= shortest:
            self._offer(plain_completions(self.language, self.text(), self._text_before(start), prefix), prefix)
        else:
            self.completer.list.hide()

    def take_members(self, dot: int, members: Mapping[str, str]) -> None:
        prefix = _last_word(self._before_cursor())
        if dot == self._dot == self.textCursor().position() - utf16_length(prefix) - 1:
            self._members = members
            self._offer(members, prefix)

    def _offer(self, candidates: Mapping[str, str], prefix: str) -> None:
        left = self.viewportMargins().left() - self.fontMetrics().horizontalAdvance(prefix)
        self.completer.offer(candidates, prefix, self.cursorRect().translated(left, 0))

    def _insert_completion(self, word: str) -> None:
        self.insertPlainText(word[len(self.completer.completionPrefix()) :])
