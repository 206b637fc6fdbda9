"""Text with line numbers, marked problems, matched brackets, heat and the debugger's values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QFontMetrics,
    QHelpEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QToolTip, QWidget

from gpuprof.errors import Diagnostic
from gpuprof.ui.editor.heat import Heat, heat_width, paint_heat
from gpuprof.ui.editor.highlighter import Highlighter, Language, utf16_length
from gpuprof.ui.editor.inline_values import InlineValues, paint_values, room_for_values
from gpuprof.ui.theme import Theme
from gpuprof.ui.widgets import tooltip

INDENT = 4
BRACKETS = {"(": ")", "[": "]", "{": "}"}
# How far a bracket's partner is looked for, on every move of the cursor.
BRACKET_REACH = 20_000
MARK_WIDTH = 14
SEVERITIES = ("error", "warning", "note")


class _Gutter(QWidget):
    def __init__(self, view: CodeView) -> None:
        super().__init__(view)
        self.view = view

    def paintEvent(self, event: QPaintEvent) -> None:
        self.view.paint_gutter(event.rect())

    def event(self, event: QEvent) -> bool:
        return self.view.explain(event, with_counts=True) or super().event(event)


class CodeView(QPlainTextEdit):
    # With the position of the character under the pointer, the pointer's place, and what the tooltip says so far.
    hovered = Signal(int, QPoint, list)
    left = Signal()

    def __init__(self, name: str, language: Language, theme: Theme) -> None:
        super().__init__()
        self.language = language
        self.theme = theme
        # The gravest first.
        self.problems: Sequence[Diagnostic] = ()
        self._stale: Sequence[Diagnostic] = ()
        self.values = InlineValues()
        # None leaves no room for it.
        self.heat: Heat | None = None
        self.setAccessibleName(name)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.setAcceptDrops(False)  # A dropped file is for the window to open.
        self._highlighter = Highlighter(self.document(), language, theme)
        self._gutter = _Gutter(self)
        self._underlines: list[QTextEdit.ExtraSelection] = []
        self._matches: list[QTextEdit.ExtraSelection] = []
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(lambda *_: self._gutter.update())
        self.cursorPositionChanged.connect(self._decorate)
        self.set_zoom(0)

    def text(self) -> str:
        """`toPlainText` would turn non-breaking spaces into plain ones, and saving would then change the file."""
        return self.document().toRawText().replace("\u2029", "\n")

    def set_zoom(self, steps: int) -> None:
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(
            max(5.0, QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont).pointSizeF() + steps)
        )
        self.setFont(font)
        self.setTabStopDistance(INDENT * self.fontMetrics().horizontalAdvance(" "))
        self._place_gutter()

    def set_theme(self, theme: Theme) -> None:
        self.theme = self._highlighter.theme = theme
        self._highlighter.rehighlight()
        self._underline()

    def cursor_at(self, line: int, column: int, length: int = 0) -> QTextCursor:
        block = self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1)
        # A problem at the end of a line still needs something to underline.
        start = max(0, min(column - 1, len(block.text()) - bool(length)))
        cursor = QTextCursor(block)
        cursor.setPosition(block.position() + utf16_length(block.text()[:start]))
        cursor.setPosition(
            block.position() + utf16_length(block.text()[: start + length]), QTextCursor.MoveMode.KeepAnchor
        )
        return cursor

    def go_to(self, line: int, column: int = 1) -> None:
        self.setTextCursor(self.cursor_at(line, column))
        self.centerCursor()
        self.setFocus()

    def reveal(self, line: int) -> None:
        """Scrolls only if the line is out of sight, and leaves the keyboard where it is."""
        cursor = self.cursor_at(line, 1)
        in_sight = self.viewport().rect().contains(0, self.cursorRect(cursor).bottom())
        self.setTextCursor(cursor)
        if not in_sight:
            self.centerCursor()

    def set_values(self, values: InlineValues) -> None:
        if values != self.values:
            self.values = values
            self._decorate()
            self.viewport().update()

    def set_heat(self, heat: Heat | None) -> None:
        self.heat = heat
        self._place_gutter()
        self._gutter.update()

    def set_matches(self, spans: Sequence[tuple[int, int]]) -> None:
        """What Find has found."""
        style = QTextCharFormat()
        style.setBackground(self.theme.heat(0.5))
        self._matches = [_selection(self.spanning(start, end), style) for start, end in spans]
        self._decorate()

    def spanning(self, start: int, end: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(start)
        cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def set_problems(self, problems: Sequence[Diagnostic], stale: Sequence[Diagnostic] = ()) -> None:
        """`stale` ones were found before the last edits."""
        self.problems = [*sorted(problems, key=lambda problem: SEVERITIES.index(problem.severity)), *stale]
        self._stale = stale
        self._underline()

    def _underline(self) -> None:
        self._underlines = []
        for problem in self.problems:
            assert problem.location
            at = problem.location
            style = QTextCharFormat()
            kinds = QTextCharFormat.UnderlineStyle
            style.setUnderlineStyle(kinds.DashUnderline if problem.severity == "note" else kinds.WaveUnderline)
            style.setUnderlineColor(self._colour(problem))
            self._underlines.append(_selection(self.cursor_at(at.line, at.column, at.length), style))
        self._decorate()
        self._gutter.update()

    def _colour(self, problem: Diagnostic) -> QColor:
        return QColor(self.theme.quiet) if problem in self._stale else self.theme.severity(problem.severity)

    def problems_on(self, block_number: int) -> list[Diagnostic]:
        """By where their underlines are now, which move with the text."""
        return [
            p
            for p, mark in zip(self.problems, self._underlines, strict=True)
            if mark.cursor.blockNumber() == block_number
        ]

    def matching_brackets(self) -> tuple[int, int] | None:
        document = self.document()
        position = self.textCursor().position()
        pairs = BRACKETS | {close: opener for opener, close in BRACKETS.items()}
        for here in (position - 1, position):
            if (own := document.characterAt(here)) not in pairs:
                continue
            forwards = own in BRACKETS
            cursor = QTextCursor(document)
            cursor.setPosition(here + (not forwards))
            reach = (
                min(here + BRACKET_REACH, document.characterCount() - 1) if forwards else max(0, here - BRACKET_REACH)
            )
            cursor.setPosition(reach, QTextCursor.MoveMode.KeepAnchor)
            text = cursor.selectedText()[:: 1 if forwards else -1]
            depth = 0
            for index, character in enumerate(text):
                if not (depth := depth + (character == own) - (character == pairs[own])):
                    return here, here + utf16_length(text[:index]) * (1 if forwards else -1)
        return None

    def _decorate(self) -> None:
        line = QTextCharFormat()
        bracket = QTextCharFormat()
        cursor = self.textCursor()
        line.setBackground(QColor(self.theme.stripe))
        line.setProperty(QTextFormat.Property.FullWidthSelection, True)
        bracket.setBackground(QColor(self.theme.selection))
        cursor.clearSelection()
        selections = [_selection(cursor, line)]
        if self.values.current:
            line.setBackground(QColor(self.theme.notice))
            selections.append(_selection(self.cursor_at(self.values.current, 1), line))
        for position in self.matching_brackets() or ():
            selections.append(_selection(self.spanning(position, position + 1), bracket))
        # Where two overlap, the later one shows.
        self.setExtraSelections([*selections, *self._matches, *reversed(self._underlines)])

    def explain(self, event: QEvent, with_counts: bool = False) -> bool:
        """Shows the problems and the values of the line under the pointer. Its counts would be in the way of code."""
        if not isinstance(event, QHelpEvent) or event.type() != QEvent.Type.ToolTip:
            return False
        number = self.cursorForPosition(QPoint(0, event.pos().y())).blockNumber()
        lines = [f"{'(stale) ' if p in self._stale else ''}{p.severity}: {p.message}" for p in self.problems_on(number)]
        if values := self.values.texts.get(number + 1):
            lines.append(values)
        if with_counts and self.heat and (bar := self.heat.bars.get(number + 1)):
            lines.append(bar.describe())
        QToolTip.showText(event.globalPos(), tooltip("\n".join(lines)), self)
        if not with_counts and (position := self._character_under(event.pos())) is not None:
            self.hovered.emit(position, event.globalPos(), lines)
        return True

    def _character_under(self, point: QPoint) -> int | None:
        """Its position. None beyond the end of a line, or of the text."""
        cursor = self.cursorForPosition(point)
        edge = self.cursorRect(cursor)
        if point.y() > edge.bottom() or (cursor.atBlockEnd() and point.x() >= edge.left()):
            return None
        return cursor.position() - (point.x() < edge.left() and not cursor.atBlockStart())

    def leaveEvent(self, event: QEvent) -> None:
        self.left.emit()
        super().leaveEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        return self.explain(event) or super().viewportEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()

    def _heat_font(self) -> QFont:
        """Narrower than the code's, which leaves more room for that."""
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)
        font.setPointSizeF(0.85 * self.font().pointSizeF())
        return font

    def _heat_width(self) -> int:
        return heat_width(QFontMetrics(self._heat_font())) if self.heat else 0

    def _place_gutter(self) -> None:
        digits = self.fontMetrics().horizontalAdvance("9" * max(2, len(str(self.blockCount()))))
        # A diff's own line numbers would be taken for those of its files.
        width = 0 if self.language == Language.DIFF else self._heat_width() + MARK_WIDTH + 8 + digits
        self.setViewportMargins(width, 0, 0, 0)
        area = self.contentsRect()
        self._gutter.setGeometry(area.left(), area.top(), width, self.viewport().height())

    def _visible_lines(self) -> Iterator[tuple[QTextBlock, int]]:
        """Each with its top."""
        block = self.firstVisibleBlock()
        while block.isValid():
            top = round(self.blockBoundingGeometry(block).translated(self.contentOffset()).top())
            if top > self.viewport().height():
                return
            yield block, top
            block = block.next()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        # Values are cut at the right edge, so their pixels cannot just be shifted.
        if dx and self.values.texts:
            self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.values.texts:
            return
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            for block, top in self._visible_lines():
                line = block.blockNumber() + 1
                if line in self.values.texts and (width := self._room_after(block)):
                    room = QRect(self.viewport().width() - width, top, width, self.fontMetrics().height())
                    paint_values(painter, self.values, line, room, self.theme)

    def _room_after(self, block: QTextBlock) -> int:
        end = self.cursor_at(block.blockNumber() + 1, len(block.text().rstrip()) + 1)
        return room_for_values(self.viewport().width(), self.cursorRect(end).right(), self.fontMetrics())

    def paint_gutter(self, area: QRect) -> None:
        height = self.fontMetrics().height()
        left = self._heat_width()
        with QPainter(self._gutter) as painter:
            painter.fillRect(area, QColor(self.theme.base))
            if self.heat:
                painter.fillRect(0, 0, left, self._gutter.height(), QColor(self.theme.stripe))
                painter.setFont(self._heat_font())
                for block, top in self._visible_lines():
                    paint_heat(painter, self.heat, block.blockNumber() + 1, QRect(0, top, left, height), self.theme)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            for block, top in self._visible_lines():
                is_current = block.blockNumber() + 1 == self.values.current
                number = QRect(left + MARK_WIDTH, top, self._gutter.width() - left - MARK_WIDTH - 3, height)
                if is_current:
                    painter.fillRect(number, QColor(self.theme.warning))
                elif block.blockNumber() + 1 in self.values.texts and not self._room_after(block):
                    # It has values, which only hovering can show.
                    painter.fillRect(number, QColor(self.theme.selection))
                painter.setPen(QColor(self.theme.base if is_current else self.theme.quiet))
                painter.drawText(
                    QRect(0, top, self._gutter.width() - 6, height),
                    Qt.AlignmentFlag.AlignRight,
                    str(block.blockNumber() + 1),
                )
                for problem in self.problems_on(block.blockNumber())[:1]:
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(self._colour(problem))
                    painter.drawEllipse(QPoint(left + MARK_WIDTH // 2 + 1, top + height // 2), 4, 4)


def _selection(cursor: QTextCursor, style: QTextCharFormat) -> QTextEdit.ExtraSelection:
    selection = QTextEdit.ExtraSelection()
    selection.cursor = cursor
    selection.format = style
    return selection
