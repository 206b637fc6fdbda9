"""Renames a declaration and its uses. A wrong rename loses work, so it refuses whatever it cannot be sure of."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import Files
from gpuprof.wgsl.editing.looking_up import word_at
from gpuprof.wgsl.editing.reading import Place, Reading, spelling
from gpuprof.wgsl.editing.rough import DIRECTIVE, flattened, uncommented
from gpuprof.wgsl.editing.shaders import Shaders
from gpuprof.wgsl.editing.survey import Survey
from gpuprof.wgsl.editing.symbols import Declared, Reach, Symbols
from gpuprof.wgsl.preprocess.hosts import is_host
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import Token, split
from gpuprof.wgsl.syntax.words import KEYWORDS, RESERVED

_MACRO = re.compile(r"define\s+(?P<name>\w+)(?:\((?P<parameters>[^)]*)\))?")
_CONDITIONS = re.compile(r"(?:el)?if(?:n?def)?|else|undef")


@dataclass(frozen=True)
class Renamed:
    old: str
    # The whole text of each file that changes, by path: as it was, and as it is to be.
    before: dict[str, str]
    texts: dict[str, str]
    count: int
    reaches: frozenset[Reach]


def rename(shaders: Shaders, at: Location, new: str) -> Renamed:
    """Raises Error, with the reason, and changes nothing itself."""
    if (word := word_at(shaders, at)) is None:
        raise Error("put the cursor on a name")
    old = spelling(word)
    _check_spelling(old, new)
    survey = Survey(shaders, at.path)
    symbols = Symbols(survey, old)
    spellings = [each for source in survey.sources for each in _spellings(source, old)]
    for each in spellings:
        if each.is_imported:
            symbols.join(each.place, each.place.path)
    declarations = symbols.declarations_of(Place.of(word))
    if not declarations:
        raise Error(f"`{old}` is not declared in this kernel's WGSL, or the code round it cannot be read yet")
    reaches = frozenset(each.reach for each in declarations)
    group = symbols.group(Place.of(word))
    places = {each.place for each in spellings if symbols.group(each.place) == group}
    for each in spellings:
        if each.place not in places and _might_mean(each, declarations, symbols, survey.dormant):
            raise Error(f"gpuprof cannot tell whether the `{old}` at {_name(each.place)} is the same one")
    if reaches != {Reach.LOCAL} and any(is_host(Path(place.path)) for place in places):
        raise Error(f"the program round this WGSL may also use `{old}`; only its locals can be renamed")
    for source in survey.sources:
        _check_directives(source, (old, new), reaches)
    if Reach.MODULE in reaches:
        _check_unlinked(survey, new, {place.path for place in places})
    texts = _replaced(shaders, places, old, new)
    after = Survey(replace(shaders, files=Files({**shaders.files.unsaved, **texts})), at.path)
    if list(map(_meaning, survey.readings)) != list(map(_meaning, after.readings)):
        raise Error(f"`{new}` would clash with another `{new}`, and change what the code means")
    return Renamed(old, {path: shaders.file(path).text for path in texts}, texts, len(places), reaches)


def _check_spelling(old: str, new: str) -> None:
    if new == old:
        raise Error("that is its name already")
    if not new.isidentifier() or new == "_" or new.startswith("__"):
        raise Error("a name has letters, digits and _, and starts with neither a digit nor __")
    if new in KEYWORDS or new in RESERVED:
        raise Error(f"WGSL reserves the word `{new}`")


def _name(place: Place) -> str:
    return f"{Path(place.path).name}:{place.line}"


@dataclass(frozen=True)
class _Spelling:
    """One place in the text that has the word, whatever it means there."""

    place: Place
    follows_dot: bool = False
    precedes_colon: bool = False
    is_imported: bool = False


def _spellings(source: Source, word: str) -> Iterator[_Spelling]:
    def place(offset: int) -> Place:
        return Place.of(source.locate(offset))

    for directive in DIRECTIVE.finditer(uncommented(source.text)):
        if not directive["name"]:
            for _, token, _ in _with_neighbours(split(directive[0])[2:], word):
                yield _Spelling(place(directive.start() + token.start), is_imported=True)
    code = flattened(source.text)
    imports = [range(*match.span()) for match in re.finditer(r"\bimport\b[^;]*;", code)]
    for before, token, after in _with_neighbours(split(code), word):
        is_imported = any(token.start in statement for statement in imports)
        yield _Spelling(place(token.start), before == ".", after == ":", is_imported)


def _with_neighbours(tokens: list[Token], word: str) -> Iterator[tuple[str, Token, str]]:
    """Leaving out the names of attributes and of modules."""
    texts = ["", *(token.text for token in tokens), ""]
    for before, token, after in zip(texts, tokens, texts[2:], strict=False):
        if token.text == word and before != "@" and after != "::":
            yield before, token, after


def _might_mean(other: _Spelling, declarations: list[Declared], symbols: Symbols, dormant: set[str]) -> bool:
    """Of a spelling that is not known to be a use."""
    place = other.place
    is_dormant = place.path in dormant
    if its_own := symbols.declarations_of(place):
        # Under other params, that file's declaration may be the one that these uses reach.
        rivals = {each.reach for each in its_own if each.place.path in dormant} - {Reach.LOCAL}
        return any(each.reach in rivals for each in declarations)
    if place in symbols.predeclared:
        return False
    # Some reading has followed it, and found no local.
    is_read = symbols.group(place) == symbols.group(place.path)

    def could_reach(declared: Declared) -> bool:
        if declared.reach is Reach.MEMBER:
            return other.follows_dot or other.precedes_colon
        if other.follows_dot:
            return False
        if declared.reach is Reach.MODULE:
            return True
        is_within = declared.first <= place <= declared.last or declared.first.path != declared.last.path
        return not is_read and (is_within or is_dormant)

    return any(map(could_reach, declarations))


def _check_directives(source: Source, words: tuple[str, str], reaches: frozenset[Reach]) -> None:
    """A macro's text has no scope until it is expanded, and a condition's names are params."""
    for directive in DIRECTIVE.finditer(uncommented(source.text)):
        used: set[str] = set()
        if directive["name"] == "define" and (macro := _MACRO.search(directive[0])):
            used = {token.text for token in split(directive[0])[2:]} - set(
                re.findall(r"\w+", macro["parameters"] or "")
            )
        elif directive["name"] and _CONDITIONS.fullmatch(directive["name"]) and Reach.MODULE in reaches:
            used = {token.text for token in split(directive[0])[2:]}
        if word := next((word for word in words if word in used), None):
            place = Place.of(source.locate(directive.end() - 1))
            raise Error(f"`{word}` is also in the #{directive['name']} at {_name(place)}, which a rename cannot follow")


def _check_unlinked(survey: Survey, new: str, paths: set[str]) -> None:
    """No linked tree has an import that nothing uses yet, or a file that is brought in by a branch that is off."""
    for declared in Symbols(survey, new).declared if survey.dormant else ():
        if declared.reach is Reach.MODULE and (declared.place.path in survey.dormant or paths & survey.dormant):
            raise Error(f"`{new}` would clash with the one at {_name(declared.place)}")
    for source in survey.sources:
        for each in _spellings(source, new):
            if each.is_imported and each.place.path in paths:
                raise Error(f"`{new}` would clash with the import at {_name(each.place)}")


def _replaced(shaders: Shaders, places: set[Place], old: str, new: str) -> dict[str, str]:
    lines = {path: shaders.file(path).text.split("\n") for path in sorted({place.path for place in places})}
    for path, line, column in sorted(places, reverse=True):
        text = lines[path][line - 1]
        start = column - 1
        if not text.startswith(old, start):
            raise Error(f"the program builds the `{old}` at {_name(Place(path, line, column))} from parts")
        lines[path][line - 1] = text[:start] + new + text[start + len(old) :]
    return {path: "\n".join(each) for path, each in lines.items()}


def _meaning(reading: Reading) -> tuple[object, ...]:
    """Which declaration each name stands for, by number; and how many names are declared twice."""
    module = reading.module
    names = reading.reflection.names
    nodes = [node for item in module.items for node in tree.walk(item)]
    numbers: dict[tree.Node | None, int] = {node: number for number, node in enumerate(nodes)}
    targets = [numbers.get(names.target(node)) for node in nodes if isinstance(node, tree.Name) and names.is_use(node)]
    members = [len({member.name for member in struct.members}) for struct in module.structs]
    return targets, len(names.repeats), members
