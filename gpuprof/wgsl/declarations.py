"""A module's top-level declarations. What cannot be read is skipped: the compiler explains it better."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from gpuprof.errors import Location
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.statements import Statement, parse_block, references, resolve_names
from gpuprof.wgsl.tokens import Tokens

_EMPTY = range(0)
_DIRECTIVES = ("enable", "requires", "diagnostic")


@dataclass(eq=False)
class Declaration:
    """Token ranges of a const, override, var, alias, struct, fn, member, parameter or directive."""

    kind: str
    name: str
    at: int
    span: range
    attributes: dict[str, range] = field(default_factory=dict)
    template: range = _EMPTY
    type: range = _EMPTY
    value: range = _EMPTY
    members: list[Declaration] = field(default_factory=list)
    # Of a function: the index of the `{` of its body.
    brace: int = 0


class Module:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = Tokens(source)
        self.all: list[Declaration] = []
        index = 0
        while index < len(self.tokens):
            index = self._declaration(index)
        self.named = {d.name: d for d in self.all if d.kind not in _DIRECTIVES and d.name}
        self._bodies: dict[Declaration, tuple[Statement, dict[int, int | None]]] = {}

    def of_kind(self, *kinds: str) -> list[Declaration]:
        return [declaration for declaration in self.all if declaration.kind in kinds]

    @property
    def directives(self) -> list[Declaration]:
        return self.of_kind(*_DIRECTIVES)

    @cached_property
    def entry_points(self) -> dict[str, Declaration]:
        return {d.name: d for d in self.of_kind("fn") if "compute" in d.attributes}

    def text(self, span: range) -> str:
        return self.tokens.text(span.start, span.stop)

    def replace(self, span: range, text: str) -> Edit:
        return Edit(self.tokens[span.start].start, self.tokens[span.stop - 1].end, text)

    def insert_after(self, index: int, text: str) -> Edit:
        return Edit(self.tokens[index].end, self.tokens[index].end, text)

    def edited(self, edits: list[Edit], appended: str = "") -> Module:
        return Module(self.source.edit(edits).append(appended)) if edits or appended else self

    def locate(self, index: int) -> Location:
        token = self.tokens[index]
        return self.source.locate(token.start, len(token.text))

    def space(self, variable: Declaration) -> str:
        """A variable's address space; textures and samplers have none."""
        return self.tokens.texts[variable.template.start] if variable.template else ""

    def body(self, function: Declaration) -> tuple[Statement, dict[int, int | None]]:
        """A function's statements, and the local declaration (if any) of each name in them."""
        if function not in self._bodies:
            tree = parse_block(self.tokens, function.brace)
            self._bodies[function] = tree, resolve_names(self.tokens, tree, {p.name: p.at for p in function.members})
        return self._bodies[function]

    def free_names(self, declaration: Declaration) -> Iterator[int]:
        """The indices at which a declaration names something outside itself."""
        if declaration.kind in _DIRECTIVES:
            return
        own = {declaration.at, *declaration.template, *(member.at for member in declaration.members)}
        head = range(declaration.span.start, declaration.brace or declaration.span.stop)
        yield from (index for index in references(self.tokens, head) if index not in own)
        if declaration.brace:
            yield from (index for index, local in self.body(declaration)[1].items() if local is None)

    def reachable(self, name: str) -> list[Declaration]:
        """The named declaration, and all that it uses at any remove."""
        found = {name: self.named[name]}
        queue = [self.named[name]]
        while queue:
            for index in self.free_names(queue.pop()):
                word = self.tokens.texts[index]
                if word in self.named and word not in found:
                    found[word] = self.named[word]
                    queue.append(self.named[word])
        return list(found.values())

    def _attributes(self, index: int) -> tuple[dict[str, range], int]:
        tokens, attributes = self.tokens, {}
        while tokens[index].text == "@":
            end = tokens.skip(index + 2) if tokens[index + 2].text == "(" else index + 2
            attributes[tokens[index + 1].text] = range(index + 3, end - 1)
            index = end
        return attributes, index

    def _members(self, opener: int) -> list[Declaration]:
        members = []
        for span in self.tokens.split_list(opener + 1, self.tokens.closer[opener], templates=True):
            attributes, at = self._attributes(span.start)
            if self.tokens[at + 1].text == ":":
                name = self.tokens.texts[at]
                members.append(Declaration("member", name, at, span, attributes, type=range(at + 2, span.stop)))
        return members

    def _declaration(self, start: int) -> int:
        tokens, size = self.tokens, len(self.tokens)
        attributes, index = self._attributes(start)
        kind = tokens[index].text
        if kind in ("fn", "struct"):
            brace = tokens.find(index, size, "{", ";")
            if tokens[brace].text != "{" or tokens[index + 2].text != ("(" if kind == "fn" else "{"):
                return brace + 1 if tokens[brace].text != "{" else tokens.skip(brace)
            end = tokens.skip(brace)
            found = Declaration(kind, tokens[index + 1].text, index + 1, range(start, end), attributes)
            found.members, found.brace = self._members(index + 2), brace if kind == "fn" else 0
            self.all.append(found)
            return end
        if kind not in ("const", "override", "var", "alias", "const_assert", *_DIRECTIVES):
            return tokens.skip(index)
        end = tokens.find(index, size, ";", "fn", "struct", "@")
        span = range(start, end + (tokens[end].text == ";"))
        if kind == "const_assert" or kind in _DIRECTIVES:
            self.all.append(Declaration(kind, "", index, span, value=range(index + 1, end)))
            return span.stop
        at, template = index + 1, _EMPTY
        if tokens[at].text == "<":
            template = range(at + 1, tokens.find(at, end, ">"))
            at = template.stop + 1
        equals = tokens.find(at, end, "=")
        if at < end:
            type_, value = range(at + 2, equals), range(equals + 1, end)
            self.all.append(Declaration(kind, tokens.texts[at], at, span, attributes, template, type_, value))
        return span.stop
