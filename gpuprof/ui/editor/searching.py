"""The matches of what Find is asked for. Positions count UTF-16 units, as a document's do."""

from __future__ import annotations

import re
from dataclasses import dataclass

from PySide6.QtCore import QRegularExpression

from gpuprof.errors import Error

MOST_MATCHES = 20_000
# A pattern such as (a+)+b would otherwise freeze the window. Python's own engine has no such limit.
_BACKTRACKING_LIMIT = "(*LIMIT_MATCH=200000)"
_Option = QRegularExpression.PatternOption


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    # Of a regular expression: the whole, and then each group.
    groups: tuple[str, ...] = ()

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end

    def replaced_by(self, replacement: str) -> str:
        def expand(escape: re.Match[str]) -> str:
            if escape[1].isdecimal():
                return self.groups[int(escape[1])] if int(escape[1]) < len(self.groups) else ""
            return {"n": "\n", "t": "\t", "\\": "\\"}[escape[1]]

        return re.sub(r"\\([0-9nt\\])", expand, replacement) if self.groups else replacement


@dataclass(frozen=True)
class Search:
    query: str
    matches_case: bool
    whole_words: bool
    is_regex: bool

    @staticmethod
    def escaped(text: str) -> str:
        return QRegularExpression.escape(text)

    def matches(self, text: str) -> list[Match]:
        """Without empty ones. Raises Error for a pattern that is wrong, or too slow."""
        found: list[Match] = []
        if not self.query:
            return found
        matches = self._expression().globalMatch(text)
        while matches.hasNext() and len(found) < MOST_MATCHES:
            match = matches.next()
            if match.capturedLength():
                groups = tuple(match.capturedTexts()) if self.is_regex else ()
                found.append(Match(match.capturedStart(), match.capturedEnd(), groups))
        if not matches.isValid():
            raise Error("this pattern takes too long; make it simpler")
        return found

    def _expression(self) -> QRegularExpression:
        pattern = self.query if self.is_regex else self.escaped(self.query)
        if not (alone := QRegularExpression(pattern)).isValid():
            raise Error(alone.errorString())
        if self.whole_words:
            pattern = rf"(?<!\w)(?:{pattern})(?!\w)"
        options = _Option.MultilineOption | _Option.UseUnicodePropertiesOption
        if not self.matches_case:
            options |= _Option.CaseInsensitiveOption
        return QRegularExpression(_BACKTRACKING_LIMIT + pattern, options)
