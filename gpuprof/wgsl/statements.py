"""Function bodies as a tree of statements over token ranges, with local names resolved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from gpuprof.wgsl.tokens import Tokens

# The arguments of these attributes are words of the language, not names.
_WORD_ATTRIBUTES = ("builtin", "interpolate", "diagnostic")


@dataclass
class Statement:
    """`kind` is simple, block, branch (if, switch) or loop. `heads` are its own expressions, outside its children."""

    kind: str
    heads: list[range] = field(default_factory=list)
    children: list[Statement] = field(default_factory=list)

    def walk(self, in_loop: bool = False) -> Iterator[tuple[Statement, bool]]:
        yield self, in_loop
        for child in self.children:
            yield from child.walk(in_loop or self.kind == "loop")


def parse_block(tokens: Tokens, opener: int) -> Statement:
    """Never fails: the compiler reports what is malformed, and better."""
    block = Statement("block")
    index, end = opener + 1, tokens.closer[opener]
    while (index := tokens.skip_attributes(index)) < end:
        statement, index = _statement(tokens, index, end)
        block.children.append(statement)
    return block


def _statement(tokens: Tokens, start: int, end: int) -> tuple[Statement, int]:
    word = tokens.texts[start]
    if word not in ("{", "if", "switch", "case", "default", "for", "while", "loop", "continuing"):
        stop = tokens.find(start, end, ";")
        return Statement("simple", [range(start, stop)]), stop + 1
    brace = tokens.find(start, end, "{")
    if brace == end:
        return Statement("simple", [range(start, end)]), end
    body, after = parse_block(tokens, brace), tokens.skip(brace)
    head = range(start + 1, brace)
    if word == "if":
        branch = Statement("branch", [head], [body])
        while tokens[after].text == "else" and (brace := tokens.find(after, end, "{")) < end:
            branch.heads.append(range(after + 1, brace))
            branch.children.append(parse_block(tokens, brace))
            after = tokens.skip(brace)
        return branch, after
    if word == "switch":
        return Statement("switch", [head], body.children), after
    if word == "for" and tokens[start + 1].text == "(":
        close = tokens.closer[start + 1]
        first = tokens.find(start + 2, close, ";")
        second = tokens.find(first + 1, close, ";")
        update = Statement("simple", [range(second + 1, close)])
        loop = Statement("loop", [range(first + 1, second)], [body, update])
        return Statement("block", [], [Statement("simple", [range(start + 2, first)]), loop]), after
    if word in ("while", "loop"):
        return Statement("loop", [head], [body]), after
    return Statement("block", [head], body.children), after


def declared_name(tokens: Tokens, span: range) -> int | None:
    """The index of the name that a `let`, `var` or `const` statement declares."""
    if not span or tokens.texts[span.start] not in ("let", "var", "const"):
        return None
    index = span.start + 1
    if tokens[index].text == "<":
        index = tokens.find(index, span.stop, ">") + 1
    return index if index < span.stop else None


def references(tokens: Tokens, span: range) -> Iterator[int]:
    """The indices of the words that may name a declaration: not members, attributes or `name:` labels."""
    texts = tokens.texts
    index = span.start
    while index < span.stop:
        if texts[index] == "@":
            index += 2
            if tokens[index - 1].text in _WORD_ATTRIBUTES:
                index = tokens.skip(index)
            continue
        if texts[index][0].isidentifier() and (index == 0 or texts[index - 1] != "."):
            yield index
        index += 1


def resolve_names(tokens: Tokens, body: Statement, parameters: dict[str, int]) -> dict[int, int | None]:
    """For each name in a body, the index of its local declaration, or None if it is not local."""
    found: dict[int, int | None] = {}
    visible: dict[str, list[int]] = {name: [index] for name, index in parameters.items()}

    def visit(statement: Statement, scope: list[str]) -> None:
        for head in statement.heads:
            declared = declared_name(tokens, head) if statement.kind == "simple" else None
            for index in references(tokens, head):
                shadows = visible.get(tokens.texts[index])
                found[index] = index if index == declared else shadows[-1] if shadows else None
            if declared is not None:
                visible.setdefault(tokens.texts[declared], []).append(declared)
                scope.append(tokens.texts[declared])
        inner: list[str] = []
        for child in statement.children:
            visit(child, inner)
        for name in inner:
            visible[name].pop()

    visit(body, [])
    return found
