"""Colours for WGSL, TOML, Python and diffs."""

from __future__ import annotations

import keyword
import re
from enum import StrEnum

from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextDocument

from gpuprof.api.syntax import FUNCTIONS, KEYWORDS, NAME, NUMBER, TYPES
from gpuprof.ui.theme import Theme


class Language(StrEnum):
    WGSL = "wgsl"
    PYTHON = "python"
    TOML = "toml"
    DIFF = "diff"
    TEXT = "text"


_STRING = r""""[^"]*"|'[^']*'"""
# Each group is named after its colour in the theme; `name` is looked up.
_PATTERNS = {
    Language.WGSL: rf"(?P<quiet>//.*)|(?P<block>/\*)|(?P<warning>@\w+|^\s*#\w+|\{{\{{\w+\}}\}})"
    rf"|(?P<name>{NAME})|(?P<number>{NUMBER})",
    Language.PYTHON: rf'(?P<quiet>#.*)|(?P<long>""")|(?P<good>{_STRING})|(?P<name>{NAME})|(?P<number>{NUMBER})',
    Language.TOML: rf"(?P<quiet>#.*)|(?P<good>{_STRING})|(?P<keyword>^\[.*?\]+)|(?P<function>[\w.-]+(?=\s*=))"
    rf"|(?P<number>{NUMBER}|true|false)",
    Language.DIFF: r"(?P<quiet>^(@@|\+\+\+|---).*)|(?P<good>^\+.*)|(?P<bad>^-.*)",
    Language.TEXT: r"(?P<keyword>^\S.*)",
}
_NAMES = {
    Language.WGSL: dict.fromkeys(FUNCTIONS, "function")
    | dict.fromkeys(TYPES, "type")
    | dict.fromkeys(KEYWORDS, "keyword"),
    Language.PYTHON: dict.fromkeys(keyword.kwlist, "keyword"),
}
_BLOCK_MARK = re.compile(r"/\*|\*/")


def utf16_length(text: str) -> int:
    """Qt counts UTF-16 units, and Python code points."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


class Highlighter(QSyntaxHighlighter):
    """A block's state is how many WGSL comments are open at its end, or 1 within a long string of Python's."""

    def __init__(self, document: QTextDocument, language: Language, theme: Theme) -> None:
        super().__init__(document)
        self.theme = theme
        self._pattern = re.compile(_PATTERNS[language])
        self._names = _NAMES.get(language, {})
        self._enclosed = self._long_string if language is Language.PYTHON else self._comment

    def highlightBlock(self, text: str) -> None:
        position, depth = self._enclosed(text, 0, 0, max(0, self.previousBlockState()))
        while match := self._pattern.search(text, position):
            kind = match.lastgroup
            position = match.end()
            if kind in ("block", "long"):
                position, depth = self._enclosed(text, match.start(), position, 1)
            elif colour := self._names.get(match[0]) if kind == "name" else kind:
                self._paint(text, match.start(), position, colour)
        self.setCurrentBlockState(depth)

    def _comment(self, text: str, start: int, end: int, depth: int) -> tuple[int, int]:
        while depth and (mark := _BLOCK_MARK.search(text, end)):
            end = mark.end()
            depth = depth + (1 if mark[0] == "/*" else -1)
        end = len(text) if depth else end
        self._paint(text, start, end, "quiet")
        return end, depth

    def _long_string(self, text: str, start: int, end: int, depth: int) -> tuple[int, int]:
        if not depth:
            return end, 0
        close = text.find('"""', end)
        end = len(text) if close < 0 else close + 3
        self._paint(text, start, end, "good")
        return end, int(close < 0)

    def _paint(self, text: str, start: int, end: int, colour: str) -> None:
        self.setFormat(utf16_length(text[:start]), utf16_length(text[start:end]), QColor(getattr(self.theme, colour)))
