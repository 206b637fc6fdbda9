"""The macros of `#define`, which expand as in C."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.syntax.lexer import NAME, without_comments
from gpuprof.wgsl.values import Value, spell

MAX_MACRO_DEPTH = 64

_DEFINITION = re.compile(rf"({NAME})(?:\(([^)]*)\))?(.*)", re.DOTALL)
# A number is matched whole, so that the `f` of `1.f` is no name.
_WORD = re.compile(rf"\d[\w.]*|{NAME}")
_JOINING = tuple("+-*/&|<>=!")
_VARIADIC = "__VA_ARGS__"
_OPENING = re.compile(r"\s*\(")
_ARGUMENT_MARK = re.compile(r"[(),]")


@dataclass(frozen=True)
class _Macro:
    parameters: tuple[str, ...] | None
    body: str


_BARE = _Macro(None, "")


@dataclass
class Macros:
    context: Context
    _defined: dict[str, _Macro] = field(default_factory=dict)
    # Params that an `#undef` has hidden from conditions.
    _undefined: set[str] = field(default_factory=set)

    def __contains__(self, name: str) -> bool:
        return name in self._defined

    def copy(self) -> Macros:
        return Macros(self.context, dict(self._defined), set(self._undefined))

    def body(self, name: str) -> str:
        return self._defined[name].body

    def value(self, name: str) -> Value | None:
        """That of a param, as a condition sees it."""
        return None if name in self._undefined else self.context.params.get(name)

    def is_defined(self, name: str) -> bool:
        value = self.value(name)
        return name in self._defined if value is None else value is not False

    def note_condition(self, names: Iterable[str]) -> None:
        for name in names:
            if self.value(name) is not None:
                self.context.note(name, "decides a condition")

    def define(self, text: str, at: Location) -> None:
        match = _DEFINITION.fullmatch(text)
        if not match:
            raise Error("#define needs a name", at)
        name, parameters, body = match.groups()
        if parameters is None and name in self.context.params:
            self.context.note(name, "replaces a #define")
            body = spell(self.context.params[name])
        self._undefined.discard(name)
        self._defined[name] = _Macro(
            None if parameters is None else tuple(re.findall(NAME, parameters.replace("...", _VARIADIC))), body.strip()
        )

    def undefine(self, name: str, at: Location) -> None:
        if self.value(name) is not None:
            self.context.warnings[
                Diagnostic(f'from here on, conditions do not see the param "{name}"', at, "warning")
            ] = None
        self._defined.pop(name, None)
        self._undefined.add(name)

    def expand_code(self, source: Source, spared: frozenset[str]) -> Source:
        if not self._defined:
            return source
        return source.edit(self._edits(without_comments(source), spared, source))

    def expand_condition(self, text: str, at: Location) -> str:
        """A bare `#define` is true here, as in naga_oil."""
        text = _WORD.sub(lambda word: "true" if self._defined.get(word[0]) == _BARE else word[0], text)
        return self.expand(text, at)

    def expand(self, text: str, at: Location, hidden: frozenset[str] = frozenset(), depth: int = 0) -> str:
        if depth > MAX_MACRO_DEPTH:
            raise Error(f"macros are nested over {MAX_MACRO_DEPTH} deep", at)
        self.context.spend(len(text), at)
        return _edited(text, self._edits(text, hidden, at, depth))

    def _edits(self, text: str, hidden: frozenset[str], origin: Source | Location, depth: int = 0) -> Iterator[Edit]:
        end = 0
        for word in _WORD.finditer(text):
            name = word[0]
            macro = self._defined.get(name)
            if macro is None or name in hidden or word.start() < end:
                continue
            at = origin.locate(word.start(), len(name)) if isinstance(origin, Source) else origin
            body = macro.body
            end = word.end()
            if macro.parameters is not None:
                opening = _OPENING.match(text, end)
                if opening is None:
                    continue
                arguments, end = _arguments(text, opening.end(), at)
                last = len(macro.parameters) - 1
                if _VARIADIC in macro.parameters[last:] and len(arguments) >= last:
                    arguments[last:] = [", ".join(arguments[last:])]
                if len(arguments) != len(macro.parameters):
                    raise Error(f"{name} takes {len(macro.parameters)} arguments, not {len(arguments)}", at)
                values = [self.expand(argument, at, hidden, depth + 1) for argument in arguments]
                body = self._with_arguments(body, dict(zip(macro.parameters, values, strict=True)), at)
            yield Edit(word.start(), end, _set_apart(self.expand(body, at, hidden | {name}, depth + 1)))

    def _with_arguments(self, body: str, values: dict[str, str], at: Location) -> str:
        uses = [Edit(*word.span(), _set_apart(values[word[0]])) for word in _WORD.finditer(body) if word[0] in values]
        self.context.spend(len(body) + sum(len(use.text) for use in uses), at)
        return "".join(piece.strip() for piece in _edited(body, iter(uses)).split("##"))


def _set_apart(text: str) -> str:
    """Or `5-N` with an N of -2 would hold `--`."""
    before = " " if text.startswith(_JOINING) else ""
    after = " " if text.endswith(_JOINING) else ""
    return before + text + after


def _edited(text: str, edits: Iterator[Edit]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, new in edits:
        parts += (text[done:start], new)
        done = end
    return "".join(parts) + text[done:]


def _arguments(text: str, start: int, at: Location) -> tuple[list[str], int]:
    arguments: list[str] = []
    depth = 1
    for mark in _ARGUMENT_MARK.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0 or (depth == 1 and mark[0] == ","):
            arguments.append(text[start : mark.start()].strip())
            start = mark.end()
        if depth == 0:
            return ([] if arguments == [""] else arguments), start
    raise Error("this macro's arguments are never closed", at)
