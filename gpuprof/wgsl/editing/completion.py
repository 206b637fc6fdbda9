"""What can follow a dot: a struct's members, or a vector's components."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from gpuprof.errors import Location
from gpuprof.wgsl.editing.reading import pointed_at
from gpuprof.wgsl.editing.rough import DIRECTIVE, blank, uncommented
from gpuprof.wgsl.editing.shaders import Shaders
from gpuprof.wgsl.semantics.types import AnyType, Record, Struct, Unknown, Vector
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import Token, split
from gpuprof.wgsl.syntax.words import KEYWORDS

# The statement that is being typed is seldom WGSL yet. One that declares this, as what is before the dot, replaces it.
_PROBE = "gpuprof_probe"
_OPEN_FOR = re.compile(r"\bfor\s*\((?P<first>[^;{}]*);[^;{}]*(?:;[^;{}]*)?\Z")
_OPENER = {")": "(", "]": "[", ">": "<"}


@dataclass(frozen=True)
class Completion:
    word: str
    # Its type, or what it means.
    detail: str = ""


def members_after(shaders: Shaders, dot: Location) -> list[Completion]:
    """Empty if the type before the dot has none, or cannot be worked out."""
    probed = _with_probe(shaders.file(dot.path).text, shaders.offset(dot))
    if probed is None:
        return []
    for reading in shaders.with_text(dot.path, probed).readings(dot.path):
        for item in reading.module.items:
            for node in tree.statements(item):
                if isinstance(node, tree.Variable) and node.name == _PROBE and node.value:
                    type_ = reading.type_of(node.value, item)
                    if type_ and not isinstance(type_, Unknown):
                        return _members(pointed_at(type_))
    return []


def _members(type_: AnyType) -> list[Completion]:
    if isinstance(type_, Struct):
        return [Completion(member.name, str(member.type)) for member in type_.members]
    if isinstance(type_, Record):
        return [
            Completion(name, "" if isinstance(each, Unknown) else str(each)) for name, each in type_.members.items()
        ]
    if not isinstance(type_, Vector):
        return []
    found = []
    for letters in ("xyzw"[: type_.count], "rgba"[: type_.count]):
        found += [Completion(letter, str(type_.element)) for letter in letters]
        found += [Completion(letters[:n], str(Vector(type_.element, n))) for n in range(2, type_.count + 1)]
    return found


def _with_probe(text: str, dot: int) -> str | None:
    code = uncommented(text)
    if code[dot : dot + 1] != ".":
        return None
    after_directive = max((match.end() for match in DIRECTIVE.finditer(code, 0, dot)), default=0)
    start = max(after_directive, *(code.rfind(mark, 0, dot) + 1 for mark in ";{}"))
    tokens = [Token(token.text, token.start + start) for token in split(code[start:dot])]
    if (first := _start_of_value(tokens)) is None:
        return None
    start = max(start, _start_of_line_after_statement(code, tokens[: first + 1]))
    probe = f" const {_PROBE} = {code[tokens[first].start : dot]};"
    rest = r"[^;{}\n]*"
    if (head := _OPEN_FOR.search(code, after_directive, dot)) and head[0].count("(") > head[0].count(")"):
        start = head.start()
        probe = f" {{ {head['first']};{probe} }}"
        rest = r"[^{}\n]*"
    remainder = re.compile(rest).match(code, dot)
    assert remainder
    return text[:start] + probe + blank(code[start : remainder.end()]) + text[remainder.end() :]


def _start_of_value(tokens: list[Token]) -> int | None:
    """Of `f(a)[i].b` and the like, which the tokens end in."""
    index = len(tokens) - 1
    while index >= 0:
        if tokens[index].text in _OPENER:
            opener = _opener_of(tokens, index)
            if opener is None:
                return None
            if not (opener and _can_be_applied(tokens, opener - 1)):
                return opener
            index = opener - 1
        elif not tokens[index].is_name:
            return None
        elif index and tokens[index - 1].text in (".", "::"):
            index -= 2
        else:
            return index
    return None


def _can_be_applied(tokens: list[Token], index: int) -> bool:
    """Whether a bracket after this token is a call's, an index's or a template list's."""
    token = tokens[index]
    if token.text == ">":
        opener = _opener_of(tokens, index)
        return bool(opener and re.match(r"vec\d|mat\d|array$|bitcast$", tokens[opener - 1].text))
    return token.text in (")", "]") or (token.is_name and token.text not in KEYWORDS)


def _opener_of(tokens: list[Token], closer: int) -> int | None:
    own = tokens[closer].text
    depth = 0
    for index in range(closer, -1, -1):
        depth += (tokens[index].text == own) - (tokens[index].text == _OPENER[own])
        if not depth:
            return index
    return None


def _start_of_line_after_statement(code: str, tokens: list[Token]) -> int:
    """An earlier line may be a whole statement but for its `;`. Its declaration must stay. 0 if there is none."""
    for before, token in reversed(list(pairwise(tokens))):
        ends_value = before.text in (")", "]") or (before.text[-1].isalnum() and before.text not in KEYWORDS)
        if ends_value and token.is_name and "\n" in code[before.end : token.start]:
            return token.start
    return 0
