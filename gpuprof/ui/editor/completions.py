"""The list of completions, and those that need no more than the file's own text."""

from __future__ import annotations

import re
from collections.abc import Mapping

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QStringListModel, Qt
from PySide6.QtGui import QPainter, QPalette
from PySide6.QtWidgets import QCompleter, QFrame, QPlainTextEdit, QStyledItemDelegate, QStyleOptionViewItem

from gpuprof.api.manifest_keys import keys_after
from gpuprof.api.syntax import ATTRIBUTES, BUILTIN_VALUES, NAME, PREDECLARED
from gpuprof.ui.editor.highlighter import Language

# In pixels: between a word and its detail, and the most that the list may have.
GAP = 24
WIDEST = 640


def plain_completions(language: Language, text: str, before: str, prefix: str) -> Mapping[str, str]:
    """Each word with its detail. `before` is all the text up to the `prefix` that has been typed."""
    if language == Language.TOML and (keys := keys_after(before)):
        return keys
    line = before.rpartition("\n")[2]
    mark = "//" if language == Language.WGSL else "#"
    if mark in line:
        return {}
    if language == Language.WGSL and line.endswith("@"):
        return dict.fromkeys(sorted(ATTRIBUTES), "")
    if language == Language.WGSL and re.search(r"@builtin\(\s*$", line):
        return dict.fromkeys(sorted(BUILTIN_VALUES), "")
    words = set(re.findall(rf"\b(?={re.escape(prefix)}){NAME}", re.sub(f"{mark}.*", "", text)))
    return dict.fromkeys(sorted(words | PREDECLARED if language == Language.WGSL else words), "")


class _WithDetail(QStyledItemDelegate):
    def __init__(self, completions: Completions) -> None:
        super().__init__(completions)
        self._completions = completions

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().paint(painter, option, index)
        area = option.rect.adjusted(self._completions.word_width + GAP, 0, -4, 0)
        detail = self._completions.details.get(index.data(), "")
        painter.save()
        painter.setPen(option.palette.color(QPalette.ColorRole.PlaceholderText))
        shown = option.fontMetrics.elidedText(detail, Qt.TextElideMode.ElideRight, area.width())
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)
        painter.restore()


class Completions(QCompleter):
    def __init__(self, editor: QPlainTextEdit) -> None:
        super().__init__(editor)
        self.details: dict[str, str] = {}
        self.word_width = 0
        self._words = QStringListModel(self)
        self.setModel(self._words)
        self.setWidget(editor)
        self.setMaxVisibleItems(10)
        popup = self.popup()
        assert popup
        self.list = popup
        self.list.setFrameStyle(QFrame.Shape.Box | QFrame.Shadow.Plain)
        self.list.setItemDelegate(_WithDetail(self))

    def offer(self, candidates: Mapping[str, str], prefix: str, at: QRect) -> None:
        """Those that go on from the prefix; and with none, the list closes."""
        self.details = {word: about for word, about in candidates.items() if word.startswith(prefix) and word != prefix}
        if not self.details:
            self.list.hide()
            return
        self._words.setStringList(list(self.details))
        self.setCompletionPrefix(prefix)
        metrics = self.list.fontMetrics()
        self.word_width = max(map(metrics.horizontalAdvance, self.details))
        detail_width = max(map(metrics.horizontalAdvance, self.details.values()))
        width = self.word_width + GAP + detail_width + self.list.verticalScrollBar().sizeHint().width() + 8
        self.complete(QRect(at.left(), at.top(), min(WIDEST, width), at.height()))

    @property
    def chosen(self) -> str:
        """The one that the user has moved to, or else the first."""
        return str(self.list.currentIndex().data() or next(iter(self.details)))
