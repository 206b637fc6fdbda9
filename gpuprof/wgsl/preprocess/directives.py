"""`#include`, `#define`, `#if` and placeholders such as `{{NAME}}`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import resolve
from gpuprof.wgsl.constants import Constant, NotConstant, evaluate
from gpuprof.wgsl.preprocess.advice import missing_value
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.tokens import NAME, Token, split, without_comments
from gpuprof.wgsl.values import spell

MAX_INCLUDE_DEPTH = 32
MAX_MACRO_DEPTH = 64

# The attribute that `#pragma unroll` leaves behind, until the constants are known.
UNROLL = "gpuprof_unroll"

_DIRECTIVE = re.compile(r"^[^\S\n]*#(?!\{)[^\S\n]*(\w*)((?:\\\n|[^\n])*)", re.MULTILINE)
_PLACEHOLDER = re.compile(rf"\{{\{{[ \t]*({NAME})[ \t]*\}}\}}|[$#]\{{[ \t]*({NAME})[ \t]*\}}")
_DEFINITION = re.compile(rf"({NAME})(?:\(([^)]*)\))?(.*)", re.DOTALL)
_DEFINED = re.compile(rf"\bdefined\s*(?:\(\s*({NAME})\s*\)|({NAME}))")


@dataclass(frozen=True)
class _Macro:
    parameters: tuple[str, ...] | None
    body: str


@dataclass
class _Branch:
    start: int
    active: bool
    settled: bool
    in_else: bool = False


class Directives:
    """Expands one module. Its `#import` lines are left for the linker."""

    def __init__(self, context: Context, macros: Mapping[str, _Macro] | None = None) -> None:
        self.context = context
        self.macros = dict(macros or {})
        self._including: list[Path] = []
        self._included: set[tuple[Path, str]] = set()
        self._once: set[Path] = set()

    def expand(self, path: Path, wanted_at: Location | None = None) -> Source:
        source = self.context.read(path, wanted_at)
        code = without_comments(source)
        self._including.append(path)
        parts: list[Source] = []
        branches: list[_Branch] = []
        done = 0
        for match in _DIRECTIVE.finditer(code):
            active = not branches or branches[-1].active
            if active:
                parts.append(self._substitute(source, code, done, match.start()))
            done = match.end()
            line = _Line(source, match[1], match[2].replace("\\\n", " ").strip(), code.index("#", match.start()))
            if line.name in ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif"):
                self._branch(line, branches)
            elif active and line.name in ("import", "define_import_path"):
                parts.append(source.slice(*match.span()))
            elif active:
                parts += self._run(line)
        if branches:
            raise source.error(branches[-1].start, "this #if has no #endif", 3)
        parts.append(self._substitute(source, code, done, len(code)))
        self._including.pop()
        return Source.join(parts)

    def is_defined(self, name: str) -> bool:
        if name in self.context.params:
            self.context.note(name, "decides a condition")
            return self.context.params[name] is not False
        return name in self.macros

    def _branch(self, line: _Line, branches: list[_Branch]) -> None:
        name, text = line.name, line.text
        if name == "else" and (chained := re.match(r"(if\w*)\b(.*)", text)):
            name, text = "el" + chained[1], chained[2].strip()
        if name.startswith("if"):
            branches.append(_Branch(line.start, False, settled=bool(branches) and not branches[-1].active))
        elif not branches:
            raise line.error(f"this #{name} has no #if")
        branch = branches[-1]
        if name == "endif":
            branches.pop()
            return
        if branch.in_else:
            raise line.error(f"this #{name} follows an #else")
        branch.in_else = name == "else"
        branch.active = not branch.settled and (branch.in_else or self._holds(line, name, text))
        branch.settled |= branch.active

    def _holds(self, line: _Line, name: str, text: str) -> bool:
        if name.endswith("def"):
            if not text.isidentifier():
                raise line.error(f"#{name} takes one name")
            return self.is_defined(text) != name.endswith("ndef")
        text = _DEFINED.sub(lambda m: spell(self.is_defined(m[1] or m[2])), self._fill(line, text))
        tokens = split(self._expand(text, frozenset(), line))
        # As in C, a flag that nobody set is false. A number that nobody set is a mistake.
        only_flags = all(token.is_name or token.text in ("!", "&&", "||", "(", ")") for token in tokens)

        def lookup(word: str) -> Constant:
            if word in self.context.params:
                self.context.note(word, "decides a condition")
                return Constant.of(self.context.params[word])
            if only_flags:
                return Constant.of(False)
            if any(isinstance(self.context.params.get(token.text), str) for token in tokens):
                return Constant.of(word)
            raise line.error(f'"{word}" has no value; {missing_value(word)}')

        try:
            return bool(evaluate(tokens, lookup).value)
        except NotConstant as error:
            raise line.error(f"cannot evaluate this condition: {error}") from None

    def _run(self, line: _Line) -> list[Source]:
        if line.name == "include":
            return self._include(line)
        if line.name == "define":
            self._define(line)
        elif line.name == "undef":
            self.macros.pop(line.text, None)
        elif line.name == "error":
            raise line.error(line.text or "#error")
        elif line.name == "pragma":
            if line.text == "once":
                self._once.add(self._including[-1])
            elif line.text == "unroll":
                return [line.source.stand_in(line.start, f"@{UNROLL}")]
        else:
            raise line.error(f"unknown directive #{line.name}")
        return []

    def _define(self, line: _Line) -> None:
        match = _DEFINITION.fullmatch(self._fill(line, line.text))
        if not match:
            raise line.error("#define needs a name")
        name, parameters, body = match[1], match[2], match[3].strip()
        if parameters is None and name in self.context.params:
            self.context.note(name, "replaces a #define")
            body = spell(self.context.params[name])
        self.macros[name] = _Macro(None if parameters is None else tuple(re.findall(NAME, parameters)), body)

    def _include(self, line: _Line) -> list[Source]:
        name = self._fill(line, line.text).strip("\"<>; '")
        folders = [self._including[-1].parent, *self.context.folders]
        candidates = [resolve(folder, name + suffix) for folder in folders for suffix in ("", ".wgsl")]
        path = next(filter(self.context.files.exists, candidates), None)
        if path is None:
            raise line.error(f'cannot find "{name}"; add its folder with -I, or to `include` in the manifest')
        if path in self._once:
            return []
        # A file may meet itself once, since an include guard then ends the cycle.
        if self._including.count(path) > 1:
            cycle = self._including[len(self._including) - self._including[::-1].index(path) - 1 :]
            raise line.error("these files include one another: " + " -> ".join(p.name for p in [*cycle, path]))
        if len(self._including) > MAX_INCLUDE_DEPTH:
            raise line.error(f"includes are nested over {MAX_INCLUDE_DEPTH} deep")
        included = self.expand(path, line.source.locate(line.start))
        # WGSL forbids declaring a name twice, so a header that arrives by two routes counts once.
        if (path, included.text) in self._included and re.search(r"\b(fn|struct|alias|const)\s|@group", included.text):
            return []
        self._included.add((path, included.text))
        return [included]

    def _fill(self, line: _Line, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._placeholder(match, line.source, line.start), text)

    def _placeholder(self, match: re.Match[str], source: Source, offset: int) -> str:
        name = match[1] or match[2]
        if name in self.context.params:
            self.context.note(name, f"fills {match[0]}")
            return spell(self.context.params[name])
        if name in self.macros:
            return self.macros[name].body
        raise source.error(offset, f"{match[0]} has no value; {missing_value(name)}", len(match[0]))

    def _substitute(self, source: Source, code: str, start: int, end: int) -> Source:
        # A comment that began on a directive's line would lose its opening.
        part = source.slice(start, end)
        if "*/" in part.text or "/*" in part.text:
            part = Source(code[start:end], part.spans)
        matches = _PLACEHOLDER.finditer(code[start:end])
        part = part.edit(Edit(*m.span(), self._placeholder(m, part, m.start())) for m in matches)
        if not self.macros:
            return part
        return part.edit(self._macro_edits(without_comments(part), frozenset(), part, None))

    def _expand(self, text: str, hidden: frozenset[str], line: _Line) -> str:
        if len(hidden) > MAX_MACRO_DEPTH:
            raise line.error(f"macros are nested over {MAX_MACRO_DEPTH} deep")
        self.context.spend(len(text), line.source, line.start)
        return Source.generated(text).edit(self._macro_edits(text, hidden, line.source, line)).text

    def _macro_edits(self, text: str, hidden: frozenset[str], source: Source, within: _Line | None) -> list[Edit]:
        tokens = split(text)
        edits: list[Edit] = []
        index = 0
        while index < len(tokens):
            token, index = tokens[index], index + 1
            macro = None if token.text in hidden else self.macros.get(token.text)
            if macro is None:
                continue
            line = within or _Line(source, token.text, "", token.start)
            body = macro.body
            if macro.parameters is not None:
                if index == len(tokens) or tokens[index].text != "(":
                    continue
                arguments, index = _arguments(text, tokens, index, line)
                if len(arguments) != len(macro.parameters):
                    raise line.error(f"{token.text} takes {len(macro.parameters)} arguments, not {len(arguments)}")
                # The marker deepens `hidden`, so that nested arguments count towards the limit.
                deeper = hidden | {f"({len(hidden)})"}
                values = {p: self._expand(a, deeper, line) for p, a in zip(macro.parameters, arguments, strict=True)}
                uses = [word.replaced(values[word.text]) for word in split(body) if word.text in values]
                self.context.spend(sum(len(use.text) for use in uses), line.source, line.start)
                body = re.sub(r"\s*##\s*", "", Source.generated(body).edit(uses).text)
            edits.append(Edit(token.start, tokens[index - 1].end, self._expand(body, hidden | {token.text}, line)))
        return edits


@dataclass(frozen=True)
class _Line:
    source: Source
    name: str
    text: str
    start: int

    def error(self, message: str) -> Error:
        return self.source.error(self.start, message, len(self.name) + 1)


def _arguments(text: str, tokens: list[Token], opener: int, line: _Line) -> tuple[list[str], int]:
    arguments: list[str] = []
    depth, start = 0, tokens[opener].end
    for index in range(opener, len(tokens)):
        token = tokens[index]
        depth += (token.text == "(") - (token.text == ")")
        if depth == 0 or (depth == 1 and token.text == ","):
            arguments.append(text[start : token.start].strip())
            start = token.end
        if depth == 0:
            return ([] if arguments == [""] else arguments), index + 1
    raise line.error("this macro's arguments are never closed")
