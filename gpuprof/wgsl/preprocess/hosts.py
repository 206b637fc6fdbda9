"""WGSL that is kept as a string in a host program's own source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.wgsl.preprocess.formats import as_placeholder, is_format_string, read_format_string, read_percent_string
from gpuprof.wgsl.preprocess.literals import Language, Literal, find_literals
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax.lexer import NAME

_LANGUAGES = {
    ".py": Language.PYTHON,
    **dict.fromkeys([".js", ".mjs", ".ts", ".tsx"], Language.JAVASCRIPT),
    ".rs": Language.RUST,
    **dict.fromkeys([".cpp", ".cc", ".h", ".hpp"], Language.CPP),
}
HOST_SUFFIXES = tuple(_LANGUAGES)
MAX_LISTED_STRINGS = 20

_WITH_LINE = re.compile(r"(.+):([0-9]{1,9})")
_WGSL = re.compile(
    rf"\bfn\s+[\w${{}}]+\s*\(|\bstruct\s+{NAME}\s*\{{|@group\s*\(|\bvar\s*<|\b(?:const|alias|override)\s+{NAME}\s*[:=]"
)
_KERNEL = re.compile(r"@compute\b[^;]{0,300}?\bfn\s+(?P<entry>[\w${}]+)")
# What stands between two pieces of one string: an operator, or a value with an operator on each side.
_JOINT = re.compile(r"\+|<<|(?:\+|<<)(?P<value>[^;,=\n]{1,200})(?:\+|<<)")
_IF_AFTER = re.compile(r"[ \t]*if\b")
_PERCENT_AFTER = re.compile(r"[\s)]*%")


@dataclass(frozen=True)
class HostString:
    source: Source
    lines: range
    # Where the program chooses between this and another.
    choice: Location | None = None

    @property
    def entry(self) -> str | None:
        """Its first compute entry point."""
        match = _KERNEL.search(self.source.text)
        return match["entry"] if match else None


def split_line(path: Path) -> tuple[Path, int | None]:
    """The file and the line of `host.py:12`. Any other path comes back as it is, with no line."""
    match = _WITH_LINE.fullmatch(path.name)
    if match is None or not match[1].lower().endswith(HOST_SUFFIXES):
        return path, None
    return path.with_name(match[1]), int(match[2])


def is_host(path: Path) -> bool:
    return path.suffix.lower() in _LANGUAGES


def divides_whole(path: Path) -> bool:
    """Whether one integer over another is an integer in this file's language."""
    return _LANGUAGES.get(path.suffix.lower()) in (Language.CPP, Language.RUST)


def choose_string(path: Path, host: Source, line: int | None) -> Source:
    """The WGSL on that line; or else the file's one kernel, or its one piece of WGSL."""
    strings = wgsl_strings(path, host)
    if not strings:
        # A header may be WGSL itself, or hold macros that a shader shares with its host.
        if line is None and path.suffix.lower() in (".h", ".hpp"):
            return host
        raise Error("this file holds no string of WGSL; if it reads one from a file, give that", Location(str(path)))
    if line is None:
        chosen = [string for string in strings if string.entry] or strings
    else:
        # The line of `const code =` is near enough, and where one string ends and another starts, the new one is meant.
        chosen = (
            [string for string in strings if line == string.lines.start]
            or [string for string in strings if line in string.lines]
            or [string for string in strings if line + 1 == string.lines.start]
        )
        chosen = [string for string in chosen if string.entry] or chosen
    if len(chosen) == 1:
        # Of two whole shaders, the user has chosen one by its line.
        if chosen[0].choice and line is None:
            start = f"{path.name}:{chosen[0].lines.start}"
            raise Error(
                f"the program chooses its WGSL here; give {start} to take the text before this", chosen[0].choice
            )
        return chosen[0].source
    if line is None:
        problem = f"this file holds {len(chosen)} strings of WGSL; choose one of {_listed(path, chosen)}"
    elif chosen:
        problem = f"line {line} holds {len(chosen)} strings of WGSL; start each on a line of its own"
    else:
        problem = f"there is no string of WGSL on line {line}; choose one of {_listed(path, strings)}"
    raise Error(problem, Location(str(path)))


def wgsl_strings(path: Path, host: Source) -> list[HostString]:
    language = _LANGUAGES[path.suffix.lower()]
    found: list[HostString] = []
    for pieces in _concatenations(host, language):
        if not _WGSL.search(host.text, pieces[0].start, pieces[-1].end):
            continue
        first = host.locate(pieces[0].start).line
        last = host.locate(pieces[-1].body.stop).line
        choice = _IF_AFTER.match(host.text, pieces[-1].end) if language is Language.PYTHON else None
        found.append(
            HostString(
                _value(host, pieces, language), range(first, last + 1), choice and host.locate(choice.end() - 2, 2)
            )
        )
    return found


def _listed(path: Path, strings: list[HostString]) -> str:
    names = [
        f"{path.name}:{s.lines.start}" + (f" ({s.entry})" if s.entry else "") for s in strings[:MAX_LISTED_STRINGS]
    ]
    return ", ".join(names) + (", ..." if len(strings) > len(names) else "")


def _concatenations(host: Source, language: Language) -> Iterator[list[Literal]]:
    pieces: list[Literal] = []
    brackets = 0
    for literal in find_literals(host, language):
        brackets += _opened(literal.gap)
        if pieces and not _continues(literal.gap, language, in_brackets=brackets > 0):
            yield pieces
            pieces = []
        pieces.append(literal)
    if pieces:
        yield pieces


def _opened(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def _continues(gap: str, language: Language, *, in_brackets: bool) -> bool:
    if _joint(gap):
        return _opened(gap) == 0
    gap = gap.replace("\\\n", "")
    if gap.strip():
        return False
    if language is Language.PYTHON:
        return in_brackets or "\n" not in gap
    return language is Language.CPP


def _joint(gap: str) -> re.Match[str] | None:
    return _JOINT.fullmatch(re.sub(r"(?<=[+<])\s+|(?<!\s)\s+(?=[+<])", "", gap.replace("\\\n", "").strip()))


def _value(host: Source, pieces: list[Literal], language: Language) -> Source:
    parts: list[Source] = []
    for index, piece in enumerate(pieces):
        joint = _joint(piece.gap) if index else None
        if joint and joint["value"]:
            at = host.text.find(joint["value"][0], pieces[index - 1].end)
            text = "\n" if joint["value"].endswith("endl") else as_placeholder(joint["value"])
            parts.append(host.stand_in(at, text))
        parts.append(piece.value(host))
    source = Source.join(parts)
    if language is Language.JAVASCRIPT or any(piece.interpolated for piece in pieces):
        return source
    if language is Language.PYTHON and _PERCENT_AFTER.match(host.text, pieces[-1].end):
        return read_percent_string(source)
    if is_format_string(source.text, numbered=True):
        return read_format_string(source, source.text)
    return source
