"""The lines that begin with `#`: includes, definitions and conditions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import resolve
from gpuprof.wgsl.preprocess.conditions import Condition, protect_defined
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.formats import is_format_string, read_format_string
from gpuprof.wgsl.preprocess.hosts import is_host, split_line
from gpuprof.wgsl.preprocess.import_lists import Imported, read_imports
from gpuprof.wgsl.preprocess.macros import Macros
from gpuprof.wgsl.preprocess.missing import Missing
from gpuprof.wgsl.preprocess.placeholders import Placeholders, refuse_templates
from gpuprof.wgsl.preprocess.scanning import Declared, code_of, module_names
from gpuprof.wgsl.preprocess.skipped import Guard, Region, Skipped
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax.lexer import NAME

MAX_INCLUDE_DEPTH = 32

# The attribute that `#pragma unroll` leaves behind, until the constants are known.
UNROLL = "gpuprof_unroll"

_BRANCHING = frozenset(["if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif"])
_KNOWN = _BRANCHING | {"include", "define", "undef", "error", "pragma", "import", "define_import_path"}
_DIRECTIVE = re.compile(r"^[^\S\n]*(#)(?![{#])[^\S\n]*(\w*)((?:\\\n|[^\n])*)", re.MULTILINE)
_HASHED = re.compile(rf"#\{{?({NAME})")
_HAS_DECLARATION = re.compile(r"\b(fn|struct|alias|const)\s|@group")


@dataclass(frozen=True)
class _Line:
    source: Source
    name: str
    text: str
    start: int
    end: int
    # The offset of its `#`.
    mark: int

    @cached_property
    def at(self) -> Location:
        return self.source.locate(self.mark, len(self.name) + 1)


@dataclass
class _Chain:
    """From an `#if` to its `#endif`."""

    at: Location
    # Whether no later branch can be taken.
    settled: bool
    # What leads past the branches so far, and what leads into the present one.
    past: Guard | None
    guard: Guard | None = None
    active: bool = False
    in_else: bool = False


class Directives:
    """Expands one module, and gathers its `#import` lines for the linker."""

    def __init__(self, context: Context, macros: Macros, missing: Missing) -> None:
        self.context = context
        self.macros = macros
        self.missing = missing
        self.placeholders = Placeholders(context, macros, missing)
        self.imports: list[Imported] = []
        # The stand-ins of the values that its conditions lacked.
        self.undecided: list[str] = []
        self._including: list[Path] = []
        self._included: set[tuple[Path, str]] = set()
        self._once: set[Path] = set()

    def expand_given(self, path: Path, wanted_at: Location | None) -> Source:
        """A source or a prelude."""
        source = self.context.read_given(path, wanted_at)
        file = split_line(path)[0]
        code = code_of(source)
        if not is_host(file) and is_format_string(code, numbered=False):
            source = read_format_string(source, code)
            code = code_of(source)
        expanded = self._expand(file, source, code)
        # So that the source may also include what the prelude holds.
        self._included.add((file, expanded.text))
        return expanded

    def expand(self, path: Path, wanted_at: Location | None) -> Source:
        source = self.context.read(path, wanted_at)
        return self._expand(path, source, code_of(source))

    def _expand(self, path: Path, source: Source, code: str) -> Source:
        refuse_templates(source, code)
        # In naga_oil's `const N = #N;`, only the second is the definition.
        hashed = frozenset(_HASHED.findall(code)) - _KNOWN
        spared = hashed & module_names(_DIRECTIVE.sub("", code)) if hashed else hashed
        self._including.append(path)
        skipped = Skipped(code)
        parts: list[Source] = []
        chains: list[_Chain] = []
        done = 0
        while line := self._next_line(source, code, done):
            chain = chains[-1] if chains else None
            if chain is None or chain.active:
                parts.append(self._substitute(source, code, range(done, line.start), spared))
                if line.name not in _BRANCHING:
                    parts += self._run(line)
            elif chain.guard:
                skipped.regions.append(Region(done, line.end, chain.guard))
                skipped.declared += (Declared(name, line.start, True) for name in self._would_bring(line))
            if line.name in _BRANCHING:
                self._branch(line, chains)
            done = line.end
        if chains:
            raise Error("this #if has no #endif", chains[-1].at)
        parts.append(self._substitute(source, code, range(done, len(code)), spared))
        self._including.pop()
        if skipped.regions:
            self.context.skipped.append(skipped)
        return Source.join(parts)

    def _next_line(self, source: Source, code: str, done: int) -> _Line | None:
        for match in _DIRECTIVE.finditer(code, done):
            name = match[2]
            has_value = name in self.macros or name in self.context.params
            is_placeholder = has_value or (name.isupper() and name.lower() not in _KNOWN)
            if name not in _KNOWN and is_placeholder and match.start(2) == match.end(1):
                continue
            end = _end_of_braces(code, match.start()) if name == "import" else match.end()
            text = code[match.start(3) : end].replace("\\\n", " ").strip()
            return _Line(source, name, text, match.start(), end, match.start(1))
        return None

    def _substitute(self, source: Source, code: str, span: range, spared: frozenset[str]) -> Source:
        part = source.slice(span.start, span.stop)
        code = code[span.start : span.stop]
        # A comment that began on a directive's line would lose its opening.
        if "*/" in part.text or "/*" in part.text:
            part = Source(code, part.spans)
        return self.macros.expand_code(self.placeholders.fill_code(part, code), spared)

    def _branch(self, line: _Line, chains: list[_Chain]) -> None:
        name, text = line.name, line.text
        if name == "else" and (chained := re.match(r"(if\w*)\b(.*)", text)):
            name, text = "el" + chained[1], chained[2].strip()
        if name.startswith("if"):
            outer = chains[-1] if chains else None
            chains.append(
                _Chain(line.at, settled=bool(outer and not outer.active), past=outer.guard if outer else None)
            )
        elif not chains:
            raise Error(f"this #{name} has no #if", line.at)
        chain = chains[-1]
        if name == "endif":
            chains.pop()
        elif chain.in_else:
            raise Error(f"this #{name} follows an #else", line.at)
        elif name == "else":
            chain.in_else = True
            chain.active = not chain.settled
            chain.guard = chain.past
        else:
            self._test(chain, name, text, line.at)

    def _test(self, chain: _Chain, name: str, text: str, at: Location) -> None:
        chain.active = False
        if chain.settled:
            try:
                condition = self._condition(name, text, at)
            except Error:
                condition = None  # Only advice would read it.
        else:
            condition = self._condition(name, self.placeholders.fill_directive(text, at), at)
            outcome = self._decide(condition, at)
            chain.active = outcome is True
            chain.settled = outcome is not False
        chain.guard = Guard(condition, True, chain.past)
        chain.past = Guard(condition, False, chain.past)

    def _condition(self, name: str, text: str, at: Location) -> Condition:
        if name.endswith("def"):
            if not text.isidentifier():
                raise Error(f"#{name} takes one name", at)
            text = f"!defined {text}" if name.endswith("ndef") else f"defined {text}"
        try:
            text = self.macros.expand_condition(protect_defined(text), at)
            return Condition.read(text, self.macros.value, self.macros.is_defined)
        except ValueError as error:
            raise Error(f"cannot evaluate this condition: {error}", at) from None

    def _decide(self, condition: Condition, at: Location) -> bool | None:
        """None, for want of a value. Then no branch is read, as either might ask for what is not needed."""
        self.macros.note_condition(condition.names)
        outcome = self.missing.decide(condition, at)
        if isinstance(outcome, bool):
            return outcome
        self.undecided.append(outcome)
        return None

    def _run(self, line: _Line) -> list[Source]:
        if line.name == "include":
            return self._include(line)
        if line.name == "define":
            self.macros.define(self.placeholders.fill_directive(line.text, line.at), line.at)
        elif line.name == "undef":
            self.macros.undefine(line.text, line.at)
        elif line.name == "import":
            self.imports += read_imports(line.text, line.at, is_oil=True)
        elif line.name == "error":
            raise Error(line.text or "#error", line.at)
        elif line.name == "pragma":
            if line.text == "once":
                self._once.add(self._including[-1])
            elif line.text == "unroll":
                return [line.source.stand_in(line.mark, f"@{UNROLL}")]
        elif line.name != "define_import_path":
            raise Error(f"unknown directive #{line.name}", line.at)
        return []

    def _would_bring(self, line: _Line) -> list[str]:
        """The names that a skipped `#import` lists."""
        try:
            imports = read_imports(line.text, line.at, is_oil=True) if line.name == "import" else []
        except Error:
            return []
        return [imported.alias for imported in imports]

    def _include(self, line: _Line) -> list[Source]:
        name = self.placeholders.fill_directive(line.text, line.at).strip("\"<>; '")
        folders = [self._including[-1].parent, *self.context.folders]
        candidates = [resolve(folder, name + suffix) for folder in folders for suffix in ("", ".wgsl")]
        path = next(filter(self.context.files.exists, candidates), None)
        if path is None:
            raise Error(f'cannot find "{name}"; add its folder with -I, or to `include` in the manifest', line.at)
        if path in self._once:
            return []
        # A file may meet itself once, since an include guard then ends the cycle.
        if self._including.count(path) > 1:
            cycle = self._including[len(self._including) - self._including[::-1].index(path) - 1 :]
            raise Error("these files include one another: " + " -> ".join(p.name for p in [*cycle, path]), line.at)
        if len(self._including) > MAX_INCLUDE_DEPTH:
            raise Error(f"includes are nested over {MAX_INCLUDE_DEPTH} deep", line.at)
        included = self.expand(path, line.at)
        # WGSL forbids declaring a name twice, so a header that arrives by two routes counts once.
        if (path, included.text) in self._included and _HAS_DECLARATION.search(included.text):
            return []
        self._included.add((path, included.text))
        return [included]


def _end_of_braces(code: str, start: int) -> int:
    """The end of the first line at which all are closed, as those of an `#import` may span lines."""
    depth = 0
    while True:
        end = code.find("\n", start)
        if end < 0:
            return len(code)
        depth += code.count("{", start, end) - code.count("}", start, end)
        if depth <= 0 and code[end - 1] != "\\":
            return end
        start = end + 1
