"""Text that remembers, through every edit, where each character came from."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpuprof.errors import Error, Location

GENERATED = "<generated>"


@dataclass(frozen=True)
class File:
    path: str
    text: str

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def locate(self, offset: int, length: int = 1) -> Location:
        line = bisect_right(self.line_starts, offset)
        start = self.line_starts[line - 1]
        end = self.line_starts[line] - 1 if line < len(self.line_starts) else len(self.text)
        return Location(self.path, line, offset - start + 1, self.text[start:end], max(1, min(length, end - offset)))


class Span(NamedTuple):
    """From `start` on, the text is a copy of the file at `offset`, or else stands in for what is there."""

    start: int
    file: File | None
    offset: int
    copied: bool


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Source:
    text: str
    spans: tuple[Span, ...]

    @staticmethod
    def of(path: str, text: str) -> Source:
        return Source(text, (Span(0, File(path, text), 0, True),))

    @staticmethod
    def generated(text: str) -> Source:
        return Source(text, (Span(0, None, 0, False),))

    @staticmethod
    def join(parts: Iterable[Source]) -> Source:
        texts: list[str] = []
        spans: list[Span] = []
        size = 0
        for part in parts:
            if part.text or not spans:
                texts.append(part.text)
                spans += (Span(span.start + size, *span[1:]) for span in part.spans)
                size += len(part.text)
        return Source("".join(texts), tuple(spans)) if spans else Source.generated("")

    @cached_property
    def _starts(self) -> list[int]:
        return [span.start for span in self.spans]

    def _origin(self, offset: int) -> Span:
        span = self.spans[bisect_right(self._starts, offset) - 1]
        return Span(0, span.file, span.offset + (offset - span.start if span.copied else 0), span.copied)

    def is_copied(self, offset: int) -> bool:
        """Whether a file has this very character."""
        return self._origin(offset).copied

    def stretch(self, offset: int) -> range:
        """The text round an offset that has one origin: a copy, or what one edit wrote."""
        after = bisect_right(self._starts, offset)
        return range(self._starts[after - 1], self._starts[after] if after < len(self.spans) else len(self.text))

    def slice(self, start: int, end: int) -> Source:
        inside = self.spans[bisect_right(self._starts, start) : bisect_right(self._starts, end - 1)]
        return Source(self.text[start:end], (self._origin(start), *(Span(s.start - start, *s[1:]) for s in inside)))

    def stand_in(self, offset: int, text: str) -> Source:
        """New text, whose errors are reported at `offset`."""
        return Source(text, (self._origin(offset)._replace(copied=False),))

    def edit(self, edits: Iterable[Edit]) -> Source:
        """Apply edits that do not overlap. Insertions at one place keep their order."""
        parts: list[Source] = []
        done = 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            parts += (self.slice(done, start), self.stand_in(start, text))
            done = end
        return Source.join([*parts, self.slice(done, len(self.text))]) if parts else self

    def append(self, text: str) -> Source:
        return Source.join([self, Source.generated(f"\n{text}\n")]) if text else self

    def locate(self, offset: int, length: int = 1) -> Location:
        _, file, at, copied = self._origin(offset)
        if file is None:
            return File(GENERATED, self.text).locate(offset, length)
        return file.locate(at, length if copied else 1)

    def locate_line(self, line: int, column: int, length: int = 1) -> Location:
        """Where a position that a compiler reports in this text came from."""
        starts = File("", self.text).line_starts
        return self.locate(min(starts[min(line, len(starts)) - 1] + column - 1, len(self.text)), length)

    def error(self, offset: int, message: str, length: int = 1) -> Error:
        return Error(message, self.locate(offset, length))
