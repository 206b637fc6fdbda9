"""What a name stands for: its declaration, its type, and how that lies in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from gpuprof.errors import Location
from gpuprof.wgsl.editing.reading import Mention, Place, Reading, spelling
from gpuprof.wgsl.editing.rough import uncommented
from gpuprof.wgsl.editing.shaders import Shaders
from gpuprof.wgsl.semantics import predeclared
from gpuprof.wgsl.semantics.constants import NotConstant
from gpuprof.wgsl.semantics.conversions import ABSTRACT, loaded, scalar_of
from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS
from gpuprof.wgsl.semantics.overloads import general_signatures
from gpuprof.wgsl.semantics.reflection import MAX_STRUCT_FIELDS
from gpuprof.wgsl.semantics.types import (
    VOID,
    AnyType,
    Scalar,
    Struct,
    Type,
    Unknown,
    describe_layout,
    innermost,
    runtime_array,
)
from gpuprof.wgsl.source import GENERATED
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import NAME
from gpuprof.wgsl.syntax.words import KEYWORDS

# More would not fit in a tooltip.
MOST_LINES = 24


@dataclass(frozen=True)
class Description:
    # As WGSL.
    heading: str
    # The comment above its declaration, its size, and the like.
    notes: tuple[str, ...] = ()
    # Rows that are aligned with spaces.
    table: tuple[str, ...] = ()


def word_at(shaders: Shaders, at: Location) -> Location | None:
    """The name that holds this place, or ends at it."""
    lines = shaders.file(at.path).text.split("\n")
    line = lines[at.line - 1] if at.line <= len(lines) else ""
    for match in re.finditer(NAME, line):
        if match.start() <= at.column - 1 <= match.end():
            return Location(at.path, at.line, match.start() + 1, line, len(match[0]))
    return None


def _mentions_at(shaders: Shaders, at: Location) -> Iterator[tuple[Reading, Mention]]:
    word = word_at(shaders, at)
    if word is None or spelling(word) in KEYWORDS:
        return
    if uncommented(shaders.file(at.path).text)[shaders.offset(word)].isspace():
        return
    is_imported = re.match(r"\s*#?\s*import\b", word.text)
    for reading in shaders.readings(at.path):
        if mention := reading.mention_at(spelling(word), Place.of(word)):
            yield reading, mention
        elif is_imported:
            # An import's line is in no tree, but the uses of what it names are.
            uses = (each for each in reading.mentions(spelling(word)) if each.at.path == at.path)
            yield from ((reading, use) for use in uses if reading.target(use) in reading.module.items)


def definition(shaders: Shaders, at: Location) -> Location | None:
    for reading, mention in _mentions_at(shaders, at):
        if (target := reading.target(mention)) and (found := reading.module.locate(target)).path != GENERATED:
            return replace(found, length=len(reading.name_of(target)))
    return None


def describe(shaders: Shaders, at: Location) -> Description | None:
    for reading, mention in _mentions_at(shaders, at):
        target = reading.target(mention)
        if found := _declared(shaders, reading, target) if target else _predeclared(reading, mention):
            return found
    return None


def _declared(shaders: Shaders, reading: Reading, declaration: tree.Declaration) -> Description | None:
    owner = next(item for item in reading.module.items if item.start <= declaration.start < item.end)
    notes = _comment_above(shaders, reading, declaration)
    name = reading.name_of(declaration)
    if isinstance(declaration, tree.Unread):
        return None
    if isinstance(declaration, tree.Function):
        return Description(_signature(reading, declaration), notes)
    if isinstance(declaration, tree.Member) and isinstance(owner, tree.Struct):
        type_: AnyType | None = reading.reflection.typer.type_named(declaration.type)
        whole = reading.type_of(owner, owner)
        if isinstance(whole, Struct) and reading.is_exact:
            offset = whole.members[whole.positions[declaration.name]].offset
            notes += (f"At offset {offset:,} of {reading.name_of(owner)}.",)
    else:
        type_ = reading.type_of(declaration, owner)
    if isinstance(declaration, tree.Struct):
        return _with_layout(reading, f"struct {name}", notes, type_)
    written = getattr(declaration, "type", None)
    # Where several branches were read at once, a length may have come from the wrong one.
    is_true = type_ and not isinstance(type_, Unknown) and (reading.is_exact or not written)
    type_text = str(type_) if is_true else _as_written(reading, written)
    if isinstance(declaration, tree.Alias):
        return _with_layout(reading, f"alias {name} = {type_text}", notes, type_)
    words = [_as_written(reading, attribute) for attribute in declaration.attributes]
    value = ""
    if isinstance(declaration, tree.Variable):
        space = ", ".join(map(tree.word, declaration.template))
        words.append(f"{declaration.kind}<{space}>" if space else declaration.kind)
        value = _value(reading, declaration, type_)
    words.append(f"{name}: {type_text}" if type_text else name)
    return _with_layout(reading, " ".join(words) + value, notes, type_)


def _as_written(reading: Reading, node: tree.Node | None) -> str:
    return " ".join(uncommented(reading.module.text(node)).split()) if node else ""


def _signature(reading: Reading, function: tree.Function) -> str:
    parameters = ", ".join(_as_written(reading, each).rstrip(", ") for each in function.parameters)
    result = f" -> {_as_written(reading, function.result)}" if function.result else ""
    return f"fn {reading.name_of(function)}({parameters}){result}"


def _value(reading: Reading, variable: tree.Variable, type_: AnyType | None) -> str:
    """With the params as they are set."""
    reflection = reading.reflection
    if variable.kind in (tree.Kind.VAR, tree.Kind.LET) or not reading.is_exact or not isinstance(type_, Scalar):
        return ""
    if variable.kind is tree.Kind.OVERRIDE and variable.name in reflection.overrides:
        return f" = {reflection.overrides[variable.name]}".lower()
    try:
        return f" = {reflection.typer.constants.value(variable.value)!s}".lower() if variable.value else ""
    except NotConstant:
        return ""


def _comment_above(shaders: Shaders, reading: Reading, declaration: tree.Declaration) -> tuple[str, ...]:
    at = reading.module.source.locate(declaration.start)
    if at.path == GENERATED:
        return ("Supplied by the param of this name.",)
    if at.text[: at.column - 1].strip():
        return ()
    above = shaders.files.read(Path(at.path)).split("\n")[: at.line - 1]
    lines = list(takewhile(lambda line: line.lstrip().startswith("//"), reversed(above)))[:MOST_LINES]
    return (" ".join(line.strip().lstrip("/").strip() for line in reversed(lines)),) if lines else ()


def _with_layout(reading: Reading, heading: str, notes: tuple[str, ...], type_: AnyType | None) -> Description:
    if not reading.is_exact or not isinstance(type_, Type):
        return Description(heading, notes)
    # An abstract number and a bool have no bytes that a host could see.
    if (scalar := scalar_of(type_)) and (scalar.name in ABSTRACT or scalar.name == "bool"):
        return Description(heading, notes)
    size = "As long as its buffer" if runtime_array(type_) else f"{type_.size:,} bytes"
    notes += (f"{size}, aligned to {type_.align}.",)
    inner = innermost(type_)
    if isinstance(inner, Struct) and inner.field_count > MAX_STRUCT_FIELDS:
        return Description(heading, notes)
    rows = describe_layout(type_)
    more = [f"and {len(rows) - MOST_LINES:,} more"] if len(rows) > MOST_LINES else []
    return Description(heading, notes, (*rows[:MOST_LINES], *more))


def _predeclared(reading: Reading, mention: Mention) -> Description | None:
    node = mention.node
    if isinstance(node, tree.Field):
        type_ = reading.type_of(node, mention.within)
        return Description(f"{node.name}: {type_}") if type_ and not isinstance(type_, Unknown) else None
    assert isinstance(node, tree.Name)
    if node.text in BUILTIN_FUNCTIONS:
        return _builtin_function(reading, node, mention.within)
    if node.text not in predeclared.TYPE_NAMES:
        return None
    reading.type_of(node, mention.within)
    type_ = reading.reflection.typer.type_named(node)
    return None if isinstance(type_, Unknown) else _with_layout(reading, str(type_), (), type_)


def _builtin_function(reading: Reading, name: tree.Name, within: tree.Item) -> Description:
    """Its heading has the types of this call, where those are known."""
    general = general_signatures(name.text)
    call = next((node for node in tree.walk(within) if isinstance(node, tree.Call) and node.callee is name), None)
    result = reading.type_of(call, within) if call else None
    if not call or not result or isinstance(result, Unknown):
        return Description(f"fn {name.text}", ("A builtin function.",), general)
    facts = reading.reflection.typer.facts
    arguments = ", ".join(str(loaded(facts.used_as(argument))) for argument in call.arguments)
    returned = "" if result == VOID else f" -> {result}"
    return Description(f"fn {name.text}({arguments}){returned}", ("A builtin function.",), general)
