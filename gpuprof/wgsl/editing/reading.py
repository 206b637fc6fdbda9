"""A typed tree, with each of its names found in the user's own files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpuprof.errors import Location
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import AnyType, Pointer, Record, Struct
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import NAME

_PATH = re.compile(rf"(?:{NAME}::)*(?P<last>{NAME})")


class Place(NamedTuple):
    path: str
    line: int
    column: int

    @staticmethod
    def of(at: Location) -> Place:
        return Place(at.path, at.line, at.column)


@dataclass(frozen=True)
class Mention:
    """A declaration's own name, or a use of a name or a member."""

    node: tree.Declaration | tree.Name | tree.Field
    # Of the word in the user's file. Of a path such as `a::b`, that is its last.
    at: Location
    # The module's declaration that holds it.
    within: tree.Item


def spelling(word: Location) -> str:
    return word.text[word.column - 1 : word.column - 1 + word.length]


def pointed_at(type_: AnyType) -> AnyType:
    return type_.store if isinstance(type_, Pointer) else type_


@dataclass(frozen=True)
class Reading:
    reflection: Reflection
    # The first name of each declaration that linking renamed.
    originals: Mapping[str, str]
    # It is what the compiler would be given, so its sizes and values are true.
    is_exact: bool

    @property
    def module(self) -> tree.Module:
        return self.reflection.module

    def name_of(self, declaration: tree.Declaration) -> str:
        return self.originals.get(declaration.name, declaration.name)

    def mentions(self, word: str) -> Iterator[Mention]:
        """Those that the user's files spell so. What a macro expands to is spelled nowhere."""
        for item in self.module.items:
            for node in tree.walk(item):
                if isinstance(node, tree.Declaration | tree.Name | tree.Field) and (at := self._find(node, word)):
                    yield Mention(node, at, item)

    def _find(self, node: tree.Declaration | tree.Name | tree.Field, word: str) -> Location | None:
        if isinstance(node, tree.Field):
            name, start = node.name, node.end - len(node.name)
        elif isinstance(node, tree.Name):
            name, start = node.text.rpartition("::")[2], node.start
        else:
            name, start = node.name, node.at
        source = self.module.source
        is_copied = source.is_copied(start)
        if not name or (is_copied and name != word):
            return None
        at = source.locate(start)
        path = _PATH.match(at.text, at.column - 1)
        if not path or path["last"] != word:
            return None
        # Linking writes another name for one that is imported. A macro or a param may write anything.
        is_linked = name in self.module.named and source.stretch(start) == range(start, start + len(name))
        return replace(at, column=path.start("last") + 1, length=len(word)) if is_copied or is_linked else None

    def mention_at(self, word: str, place: Place) -> Mention | None:
        return next((mention for mention in self.mentions(word) if Place.of(mention.at) == place), None)

    def type_of(self, node: tree.Expression | tree.Declaration, within: tree.Item) -> AnyType | None:
        typer = self.reflection.typer
        if isinstance(within, tree.Function):
            typer.type_body(within)
        elif isinstance(within, tree.Assertion):
            typer.typed(within.condition)
        facts = typer.facts
        typed = facts.declared.get(node) if isinstance(node, tree.Declaration) else facts.values.get(node)
        return typed.type if typed else None

    def struct_of(self, field: tree.Field, within: tree.Item) -> tree.Struct | None:
        base = self.type_of(field.base, within)
        type_ = base and pointed_at(base)
        struct = self.module.named.get(type_.name) if isinstance(type_, Struct | Record) else None
        return struct if isinstance(struct, tree.Struct) else None

    def target(self, mention: Mention) -> tree.Declaration | None:
        node = mention.node
        if isinstance(node, tree.Declaration):
            return node
        if isinstance(node, tree.Name):
            return self.reflection.names.target(node) if self.reflection.names.is_use(node) else None
        struct = self.struct_of(node, mention.within)
        return next((member for member in struct.members if member.name == node.name), None) if struct else None
