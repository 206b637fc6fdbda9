"""Comments, tokens and brackets. Which `<` and `>` enclose a template list is settled here, once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuprof.errors import Error
from gpuprof.wgsl.source import Edit, Source

# wgpu's compiler recurses on both, and overflows its stack at a few thousand.
MAX_NESTING = 120
MAX_STATEMENT_OPERATORS = 4000

# A template list's brackets. No source can spell these tokens, as a space ends a token.
OPEN = "< "
CLOSE = "> "

# Python's \w lacks the combining marks that names may hold, so all but blank space counts. The compiler is stricter.
# It names what is left out, as a class of wide ranges takes milliseconds to compile.
_NO_NAME = r"\x00-/:-@\[-^`{-\xa0\s\u200e\u200f"
NAME = rf"[^{_NO_NAME}0-9][^{_NO_NAME}]*"
NUMBER = (
    r"0[xX][0-9a-fA-F]*\.?[0-9a-fA-F]*(?:[pP][+-]?[0-9]+(?:lf|[fh])?|l?[iu])?"
    r"|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?:l[iuf]|[iufh])?"
)
# `a--b` subtracts a negative, so `--` is one token only where a statement ends.
_SYMBOL = r"->|::|<<=|>>=|[-+*/%&|^=!<>]=|&&|\|\||<<|>>|\+\+|--(?=\s*(?:[;)}]|$))"
# The commonest come first, for speed.
_TOKEN = re.compile(rf"[(){{}};,\[\]]|{NAME}|{NUMBER}|{_SYMBOL}|[^\s\u200e\u200f]")
_NAME_START = re.compile(f"[^{_NO_NAME}0-9]")
_COMMENT_START = re.compile(r"//[^\n\v\f\r\x85\u2028\u2029]*|/\*")
_BLOCK_MARK = re.compile(r"/\*|\*/")

ASSIGNMENTS = frozenset(("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="))
_OPERATORS = frozenset([*"+-*/%&|^<>.!~[", "&&", "||", "<<", ">>", "==", "!=", "<=", ">="])
_OPENER = {")": "(", "]": "[", "}": "{", CLOSE: OPEN}
_OPENERS = frozenset(_OPENER.values())
_ENDS_EXPRESSION = ASSIGNMENTS | {";", "{", "}", ":"}
_BEARS_ON_TEMPLATES = _ENDS_EXPRESSION | {"<", ">", ">>", ">=", "(", "[", ")", "]", "&&", "||"}


def is_name(text: str) -> bool:
    return _NAME_START.match(text) is not None


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        return is_name(self.text)

    def replaced(self, text: str) -> Edit:
        return Edit(self.start, self.end, text)


def comments(source: Source) -> Iterator[tuple[int, int]]:
    end = 0
    while start := _COMMENT_START.search(source.text, end):
        end = start.end()
        depth = 1 if start[0] == "/*" else 0
        while depth:
            mark = _BLOCK_MARK.search(source.text, end)
            if not mark:
                raise source.error(start.start(), "this comment is never closed with */", 2)
            end = mark.end()
            depth += 1 if mark[0] == "/*" else -1
        yield start.start(), end


def without_comments(source: Source) -> str:
    """The text with its comments blanked, so that offsets and lines stay as they are."""
    parts: list[str] = []
    done = 0
    for start, end in comments(source):
        blanks = "\n".join(" " * len(line) for line in source.text[start:end].split("\n"))
        parts += (source.text[done:start], blanks)
        done = end
    return "".join(parts) + source.text[done:]


def split(text: str) -> list[Token]:
    """The tokens of text that has no comments, and need not be WGSL yet."""
    return [Token(match[0], match.start()) for match in _TOKEN.finditer(text)]


class Tokens:
    """A source's tokens, as parallel lists that end in an empty token. Unbalanced brackets are an error."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.texts: list[str] = []
        self.starts: list[int] = []
        # From the index of each opening bracket to that of its partner.
        self.closer: dict[int, int] = {}
        self._read(without_comments(source))
        self._pair_brackets()
        self.texts.append("")
        self.starts.append(len(source.text))

    def end(self, index: int) -> int:
        return self.starts[index] + len(self.texts[index].rstrip())

    def skip(self, index: int) -> int:
        """The index after this token, or after the brackets that it opens."""
        return self.closer.get(index, index) + 1

    def error(self, index: int, message: str) -> Error:
        return self.source.error(self.starts[index], message, len(self.texts[index].rstrip()))

    def _read(self, code: str) -> None:
        """Follows the specification's "template list discovery"."""
        texts = self.texts
        starts = self.starts
        # Each `<` that follows a name and may yet be closed: its index, and how deep in brackets it stands.
        pending: list[tuple[int, int]] = []
        depth = 0
        for match in _TOKEN.finditer(code):
            text = match[0]
            start = match.start()
            if text in _BEARS_ON_TEMPLATES:
                while text.startswith(">") and pending and pending[-1][1] == depth:
                    texts[pending.pop()[0]] = OPEN
                    texts.append(CLOSE)
                    starts.append(start)
                    text = text[1:]
                    start += 1
                if not text:
                    continue
                if text == "<":
                    if texts and is_name(texts[-1]):
                        pending.append((len(texts), depth))
                elif text in ("(", "["):
                    depth += 1
                elif text in _ENDS_EXPRESSION:
                    pending.clear()
                    depth = 0
                elif text in (")", "]", "&&", "||"):
                    while pending and pending[-1][1] >= depth:
                        pending.pop()
                    if text in (")", "]"):
                        depth = max(0, depth - 1)
            texts.append(text)
            starts.append(start)

    def _pair_brackets(self) -> None:
        stack: list[int] = []
        operators = 0
        for index, text in enumerate(self.texts):
            if text in _OPERATORS:
                operators += 1
                if operators > MAX_STATEMENT_OPERATORS:
                    raise self.error(index, f"this expression has over {MAX_STATEMENT_OPERATORS} operators; split it")
            elif text in (";", "{", "}", ","):
                operators = 0
            if text in _OPENERS:
                stack.append(index)
                if len(stack) > MAX_NESTING:
                    raise self.error(index, f"brackets are nested over {MAX_NESTING} deep")
            elif text in _OPENER:
                opener = self.texts[stack[-1]] if stack else ""
                if opener == _OPENER[text]:
                    self.closer[stack.pop()] = index
                elif opener in ("", "{"):
                    raise self.error(index, f"`{text.rstrip()}` closes nothing")
                else:
                    raise self._never_closed(stack[-1])
        if stack:
            raise self._never_closed(stack[-1])

    def _never_closed(self, index: int) -> Error:
        return self.error(index, f"this `{self.texts[index].rstrip()}` is never closed")
