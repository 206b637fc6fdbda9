"""The string literals of Python, JavaScript, Rust and C++, read with no code run."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from gpuprof.wgsl.preprocess.formats import as_placeholder
from gpuprof.wgsl.source import Edit, Source

MAX_TEMPLATE_DEPTH = 32


class Language(Enum):
    PYTHON = auto()
    JAVASCRIPT = auto()
    RUST = auto()
    CPP = auto()


@dataclass(frozen=True)
class Literal:
    """From its prefix to its closing quote."""

    start: int
    end: int
    body: range
    # What turns the body into the string's value, with a placeholder for each field. Offsets are the file's.
    edits: tuple[Edit, ...]
    # Whether the language itself fills its fields, as in an f-string.
    interpolated: bool
    # The code since the literal before, without comments.
    gap: str

    def value(self, host: Source) -> Source:
        shift = self.body.start
        body = host.slice(shift, self.body.stop)
        return body.edit(Edit(start - shift, end - shift, text) for start, end, text in self.edits)


_C_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_CHARACTER = r"'(?:\\.[^'\n]{0,9}|[^'\\\n])'"
_REGEX = r"(?:[(,=:\[!&|?;]|\breturn)[ ]?/(?![/*])(?:\\.|\[[^\]\n]{0,80}\]|[^/\\\n\[]){1,200}/"
# What may hold a quote and is no string, or else the opening of a string.
_NEXT = {
    Language.PYTHON: r"(?P<comment>#[^\n]*)|(?P<prefix>\b(?i:[rbuft]{1,2}))?(?P<quote>'''|\"\"\"|['\"])",
    Language.JAVASCRIPT: rf"(?P<comment>{_C_COMMENT})|{_REGEX}|(?P<prefix>\bString\.raw)?(?P<quote>['\"`])",
    Language.RUST: rf"(?P<comment>//[^\n]*|/\*)|{_CHARACTER}|(?P<prefix>\b[bc]?r#{{0,255}})?(?P<quote>\")",
    Language.CPP: rf"(?P<comment>{_C_COMMENT})|{_CHARACTER}|(?P<prefix>\b(?:u8|[uUL])?R(?=\"[^\s()]{{0,16}}\())?(?P<quote>\")",  # noqa: E501
}
_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u\{[0-9a-fA-F]{1,6}\}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{1,3}|.)", re.S)
_SIMPLE_ESCAPES = {"n": "\n", "t": "\t", "r": " ", "f": " ", "v": " ", "\n": ""}
_MARK = re.compile(r"\\.|\$\{|\{\{|\}\}|[{'\"`\n]", re.DOTALL)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_FIELD_MARK = re.compile(r"[{}`]|'(?:\\.|[^'\\\n])*'?|\"(?:\\.|[^\"\\\n])*\"?")


def find_literals(host: Source, language: Language) -> Iterator[Literal]:
    return _Scanner(host, language).literals()


class _Scanner:
    def __init__(self, host: Source, language: Language) -> None:
        self.host = host
        self.text = host.text
        self.language = language

    def literals(self) -> Iterator[Literal]:
        pattern = re.compile(_NEXT[self.language])
        gap: list[str] = []
        done = 0
        while match := pattern.search(self.text, done):
            gap.append(self.text[done : match.start()])
            done = match.end()
            if match["quote"]:
                literal = self._literal(match, "".join(gap))
                yield literal
                gap = []
                done = literal.end
            elif match["comment"] == "/*" and self.language is Language.RUST:
                done = self._end_of_nested_comment(match.start())
            elif not match["comment"]:
                gap.append("_")

    def _end_of_nested_comment(self, start: int) -> int:
        depth = 0
        for mark in _COMMENT_MARK.finditer(self.text, start):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                return mark.end()
        return len(self.text)

    def _literal(self, opening: re.Match[str], gap: str) -> Literal:
        prefix = (opening["prefix"] or "").lower()
        quote = opening["quote"]
        start = opening.end()
        if prefix and self.language in (Language.RUST, Language.CPP):
            closer = '"' + "#" * prefix.count("#")
            if self.language is Language.CPP:
                start = self.text.index("(", start) + 1
                closer = f'){self.text[opening.end() : start - 1]}"'
            stop = self.text.find(closer, start)
            stop = len(self.text) if stop < 0 else stop
            return Literal(opening.start(), stop + len(closer), range(start, stop), (), False, gap)
        interpolated = quote == "`" or (self.language is Language.PYTHON and ("f" in prefix or "t" in prefix))
        stop, edits = self._body(start, quote, raw="r" in prefix, interpolated=interpolated, depth=0)
        return Literal(opening.start(), stop + len(quote), range(start, stop), tuple(edits), interpolated, gap)

    def _body(self, done: int, quote: str, *, raw: bool, interpolated: bool, depth: int) -> tuple[int, list[Edit]]:
        """Where it stops, and its edits. A quote that is never closed, as in JSX's prose, stops with its line."""
        one_line = quote in "'\"" and self.language is not Language.RUST
        f_string = interpolated and quote != "`"
        edits: list[Edit] = []
        while mark := _MARK.search(self.text, done):
            start, done = mark.span()
            if self.text.startswith(quote, start) or (one_line and mark[0] == "\n"):
                return start, edits
            if f_string and mark[0] in ("${", "\\{", "\\}"):
                done = start + 1
            elif mark[0][0] == "\\" and not raw:
                edits.append(self._escape(start))
                done = edits[-1].end
            elif f_string and mark[0] in ("{{", "}}"):
                edits.append(Edit(start + 1, done, ""))
            elif interpolated and mark[0] == ("{" if f_string else "${"):
                done = self._end_of_field(done, depth)
                edits.append(Edit(start, done, as_placeholder(self.text[mark.end() : done - 1])))
        return len(self.text), edits

    def _end_of_field(self, done: int, depth: int) -> int:
        if depth > MAX_TEMPLATE_DEPTH:
            raise self.host.error(done, f"template literals are nested over {MAX_TEMPLATE_DEPTH} deep")
        braces = 1
        while braces and (mark := _FIELD_MARK.search(self.text, done)):
            done = mark.end()
            if mark[0] == "`":
                done = self._body(done, "`", raw=True, interpolated=True, depth=depth + 1)[0] + 1
            braces += {"{": 1, "}": -1}.get(mark[0], 0)
        return len(self.text) if braces else done

    def _escape(self, start: int) -> Edit:
        match = _ESCAPE.match(self.text, start)
        assert match is not None
        end = match.end()
        code = match[0][1:]
        if code == "\n" and self.language is Language.RUST:
            while self.text[end : end + 1].isspace():
                end += 1
        if code[0] in "01234567":
            number = int(code, 8)
        elif len(code) > 1:
            number = int(code[1:].strip("{}"), 16)
        elif code in _SIMPLE_ESCAPES:
            return Edit(start, end, _SIMPLE_ESCAPES[code])
        else:
            # Python keeps the backslash of an escape that it does not know.
            kept = self.language is Language.PYTHON and code not in "\\'\""
            return Edit(start, end, match[0] if kept else code)
        is_character = number <= sys.maxunicode and not 0xD800 <= number < 0xE000
        return Edit(start, end, chr(number) if is_character else "\ufffd")
