"""Find, replace and go to line."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QApplication, QGridLayout, QLineEdit, QToolButton, QWidget

from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.editor.code_view import CodeView
from gpuprof.ui.editor.searching import MOST_MATCHES, Match, Search

# Each highlight slows every edit, so only this many on each side of the cursor are made.
MOST_HIGHLIGHTS = 300
RECOUNT_MS = 100


def tool_button(text: str, name: str, about: str, clicked: Callable[[], object]) -> QToolButton:
    made = widgets.named(QToolButton(autoRaise=True), name)
    made.setText(text)
    made.setToolTip(widgets.tooltip(about))
    made.clicked.connect(lambda: clicked())
    return made


class FindBar(QWidget):
    def __init__(self, editor: Callable[[], CodeView]) -> None:
        super().__init__()
        self._editor = editor
        # The view that has the highlights.
        self._searched: CodeView | None = None
        self._matches: list[Match] = []
        self.wanted = widgets.line_edit("Find", "Find")
        self.replacement = widgets.line_edit("Replace with", "Replace with")
        self.line = widgets.line_edit("Line", "Line")
        self.line.setFixedWidth(52)
        self.case = self._mode("Aa", "Match case", "Tell capitals from small letters")
        self.case.setChecked(True)
        self.words = self._mode("Word", "Whole words", "Match only whole words")
        self.regex = self._mode(".*", "Regular expression", r"A regular expression. \1 in the replacement is a group")
        self.outcome = widgets.named(widgets.label(quiet=True), "Matches")
        # Whatever it says, the buttons stay put.
        self.outcome.setFixedWidth(self.fontMetrics().horizontalAdvance("9,999 of 20,000+"))
        self.outcome.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._lay_out()
        self._recount = QTimer(self, singleShot=True, interval=RECOUNT_MS)
        self._recount.timeout.connect(self.refresh)
        self.wanted.textEdited.connect(self._on_query)
        self.wanted.returnPressed.connect(self._on_enter)
        self.replacement.returnPressed.connect(self.replace_one)
        self.line.returnPressed.connect(self._go_to_line)
        self.hide()

    def _mode(self, text: str, name: str, about: str) -> QToolButton:
        made = tool_button(text, name, about, self._on_query)
        made.setCheckable(True)
        return made

    def _lay_out(self) -> None:
        previous = tool_button("↑", "Previous", "The previous match (Shift+Enter)", self.find_previous)
        following = tool_button("↓", "Next", "The next match (Enter)", self.find_next)
        one = tool_button("Replace", "Replace", "Replace this match, and find the next", self.replace_one)
        every = tool_button("Replace all", "Replace all", "Replace every match in this file", self.replace_all)
        close = tool_button("×", "Close", "Close (Escape)", self.dismiss)
        rows = (
            (self.wanted, widgets.row(self.case, self.words, self.regex, None, previous, following, close, margin=0)),
            (self.replacement, widgets.row(one, every, None, self.line, margin=0)),
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(4, 4, 4, 4)
        grid.setSpacing(3)
        grid.setColumnStretch(0, 1)
        for number, (field, buttons) in enumerate(rows):
            buttons.setSpacing(1)
            grid.addWidget(field, number, 0, 1, 1 + number)
            grid.addLayout(buttons, number, 2)
        grid.addWidget(self.outcome, 0, 1)

    def open(self, field: QLineEdit) -> None:
        selected = self._editor().textCursor().selectedText()
        # What is left selected by a query that has since stopped matching must not replace that query.
        is_typing = self.isVisible() and self.isAncestorOf(QApplication.focusWidget() or self._editor())
        if selected and "\u2029" not in selected and not is_typing and self._selected_match() is None:
            self.wanted.setText(Search.escaped(selected) if self.regex.isChecked() else selected)
        self.show()
        self.refresh()
        if field is self.replacement and not self.wanted.text():
            field = self.wanted
        field.setFocus()
        field.selectAll()

    def dismiss(self) -> None:
        self.hide()
        self.refresh()
        self._editor().setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Escape closes it from the editor too."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
            self.dismiss()
            return True
        return False

    def _search(self) -> Search:
        return Search(self.wanted.text(), self.case.isChecked(), self.words.isChecked(), self.regex.isChecked())

    def refresh(self) -> None:
        """For another query, text or tab."""
        self._recount.stop()
        if self.isHidden():
            self._watch(None)
        else:
            self._look()

    def _watch(self, view: CodeView | None) -> None:
        if view is self._searched:
            return
        if old := self._searched:
            old.set_matches([])
            old.removeEventFilter(self)
            old.textChanged.disconnect(self._recount_soon)
        self._searched = view
        self._matches = []
        if view:
            view.installEventFilter(self)
            view.textChanged.connect(self._recount_soon)

    def _recount_soon(self) -> None:
        self._recount.start()

    def _look(self) -> bool:
        """False if the query is at fault, which it then says."""
        self._watch(None if self.isHidden() else self._editor())
        self.outcome.setToolTip("")
        try:
            self._matches = self._search().matches(self._editor().text())
        except Error as error:
            self._matches = []
            self._show_matches()
            self.outcome.setText("Bad pattern")
            self.outcome.setToolTip(widgets.tooltip(str(error)))
            return False
        self._show_matches()
        return True

    def _index_from(self, position: int) -> int:
        return bisect_left(self._matches, position, key=lambda match: match.start)

    def _selected_match(self) -> int | None:
        cursor = self._editor().textCursor()
        index = self._index_from(cursor.selectionStart())
        span = cursor.selectionStart(), cursor.selectionEnd()
        return index if index < len(self._matches) and self._matches[index].span == span else None

    def _show_matches(self) -> None:
        if view := self._searched:
            index = self._index_from(view.textCursor().selectionStart())
            near = self._matches[max(0, index - MOST_HIGHLIGHTS) : index + MOST_HIGHLIGHTS]
            view.set_matches([match.span for match in near])
        count = f"{len(self._matches):,}{'+' if len(self._matches) == MOST_MATCHES else ''}"
        if (selected := self._selected_match()) is not None:
            self.outcome.setText(f"{selected + 1:,} of {count}")
        elif self._matches:
            self.outcome.setText(f"{count} found")
        else:
            self.outcome.setText("Not found" if self.wanted.text() else "")

    def _select(self, position: int, step: int = 0) -> None:
        """The first match from a position on, or one that is some steps from that. It wraps round."""
        if self._look() and self._matches:
            match = self._matches[(self._index_from(position) + step) % len(self._matches)]
            self._editor().setTextCursor(self._editor().spanning(*match.span))
            self._show_matches()

    def _on_query(self) -> None:
        self._select(self._editor().textCursor().selectionStart())

    def _on_enter(self) -> None:
        if QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.find_previous()
        else:
            self.find_next()

    def find_next(self) -> None:
        self._select(self._editor().textCursor().selectionEnd())

    def find_previous(self) -> None:
        self._select(self._editor().textCursor().selectionStart(), -1)

    def _can_replace(self) -> bool:
        if self._editor().isReadOnly():
            self.outcome.setText("Read-only")
            return False
        return self._look()

    def replace_one(self) -> None:
        if self._can_replace():
            if (selected := self._selected_match()) is not None:
                self._editor().insertPlainText(self._matches[selected].replaced_by(self.replacement.text()))
            self.find_next()

    def replace_all(self) -> None:
        """As one step that Undo takes back."""
        if not self._can_replace():
            return
        matches = self._matches
        if len(matches) == MOST_MATCHES:
            self.outcome.setText("Too many")
            return
        editor = self._editor()
        editor.set_matches([])
        whole = QTextCursor(editor.document())
        whole.beginEditBlock()
        for match in reversed(matches):
            editor.spanning(*match.span).insertText(match.replaced_by(self.replacement.text()))
        whole.endEditBlock()
        self.refresh()
        self.outcome.setText(f"{len(matches):,} replaced")

    def _go_to_line(self) -> None:
        if self.line.text().strip().isdecimal():
            self.dismiss()
            self._editor().go_to(int(self.line.text().strip()[:9]))
            self.line.clear()
