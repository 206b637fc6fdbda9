"""Comments, tokens and brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuprof.wgsl.source import Edit, Source

# wgpu's compiler recurses on both, and overflows its stack at a few thousand.
MAX_NESTING = 120
MAX_STATEMENT_OPERATORS = 4000

NAME = r"[^\W\d]\w*"
NUMBER = (
    r"0[xX][0-9a-fA-F]*\.?[0-9a-fA-F]*(?:[pP][+-]?\d+[fh]?|[iu])?"
    r"|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:l[iuf]|[iufh])?"
)
# `>` stands alone, as it may close a template; expressions put `>>` and `>=` back together.
_TOKEN = re.compile(rf"{NAME}|{NUMBER}|->|::|<<=|[-+*/%&|^=!<]=|&&|\|\||<<|\+\+|--|\S")
_COMMENT_START = re.compile(r"//[^\n]*|/\*")
_BLOCK_MARK = re.compile(r"/\*|\*/")
_OPERATORS = frozenset([*"+-*/%&|^<>.!~[", "&&", "||", "<<", "==", "!=", "<="])
_OPENER = {")": "(", "]": "[", "}": "{"}


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.text[:1].isidentifier()

    def replaced(self, text: str) -> Edit:
        return Edit(self.start, self.end, text)


def comments(source: Source) -> Iterator[tuple[int, int]]:
    end = 0
    while start := _COMMENT_START.search(source.text, end):
        end, depth = start.end(), int(start[0] == "/*")
        while depth:
            mark = _BLOCK_MARK.search(source.text, end)
            if not mark:
                raise source.error(start.start(), "this comment is never closed with */", 2)
            end, depth = mark.end(), depth + (1 if mark[0] == "/*" else -1)
        yield start.start(), end


def without_comments(source: Source) -> str:
    """The text with its comments blanked, so that offsets and lines stay as they are."""
    parts: list[str] = []
    done = 0
    for start, end in comments(source):
        parts += (source.text[done:start], re.sub(r"[^\n]", " ", source.text[start:end]))
        done = end
    return "".join(parts) + source.text[done:]


def split(text: str) -> list[Token]:
    return [Token(match[0], match.start()) for match in _TOKEN.finditer(text)]


class Tokens:
    """A source's tokens, with its brackets paired. Unbalanced brackets are an error."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.items = split(without_comments(source))
        self.texts = [token.text for token in self.items]
        self.closer: dict[int, int] = {}
        self._pair_brackets()

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Token:
        """Past the end there is an empty token, so that looking ahead needs no test."""
        return self.items[index] if 0 <= index < len(self.items) else Token("", len(self.source.text))

    def text(self, start: int, end: int) -> str:
        return self.source.text[self[start].start : self[end - 1].end] if end > start else ""

    def skip(self, index: int) -> int:
        """The index after this token, or after the brackets that it opens."""
        return self.closer.get(index, index) + 1

    def find(self, start: int, end: int, *stops: str) -> int:
        """The first of `stops` outside brackets, or else `end`."""
        while start < end and self.texts[start] not in stops:
            start = self.skip(start)
        return min(start, end)

    def skip_attributes(self, index: int) -> int:
        while self[index].text == "@":
            index = self.skip(index + 2) if self[index + 2].text == "(" else index + 2
        return min(index, len(self))

    def split_list(self, start: int, end: int, *, templates: bool = False) -> list[range]:
        """The items between commas. With `templates`, commas between `<` and `>` do not count."""
        items: list[range] = []
        index, depth = start, 0
        while index < end:
            text = self.texts[index]
            if templates:
                depth += (text == "<") - (text == ">")
            if text == "," and depth <= 0:
                items.append(range(start, index))
                start = index + 1
            index = self.skip(index)
        return [*items, range(start, end)] if start < end else items

    def _pair_brackets(self) -> None:
        stack: list[int] = []
        operators = 0
        for index, text in enumerate(self.texts):
            if text in _OPERATORS:
                operators += 1
                if operators > MAX_STATEMENT_OPERATORS:
                    raise self.error(index, f"this expression has over {MAX_STATEMENT_OPERATORS} operators; split it")
            elif text in ";{},":
                operators = 0
            if text in "([{":
                stack.append(index)
                if len(stack) > MAX_NESTING:
                    raise self.error(index, f"brackets are nested over {MAX_NESTING} deep")
            elif text in _OPENER:
                if not stack:
                    raise self.error(index, f"`{text}` closes nothing")
                opener = self.texts[stack[-1]]
                if opener != _OPENER[text]:
                    if opener == "{":
                        raise self.error(index, f"`{text}` closes nothing")
                    raise self.error(stack[-1], f"this `{opener}` is never closed")
                self.closer[stack.pop()] = index
        if stack:
            raise self.error(stack[-1], f"this `{self.texts[stack[-1]]}` is never closed")

    def error(self, index: int, message: str) -> Exception:
        token = self[index]
        return self.source.error(token.start, message, len(token.text))
