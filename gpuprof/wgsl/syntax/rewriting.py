"""Changes to a tree. They nest, and the rest of the text keeps its comments and its place in the user's files."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.parser import parse

# New text; or a node, which stands for its own text with the changes inside it.
Part = str | tree.Node


class _Change(NamedTuple):
    node: tree.Node
    parts: tuple[Part, ...]
    # Errors in its new text are reported here.
    blamed: int


class Rewrite:
    def __init__(self, module: tree.Module) -> None:
        self.module = module
        self._changes: list[_Change] = []
        self._head: list[Part] = []
        self._tail: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self._changes) + len(self._head) + len(self._tail)

    def replace(self, node: tree.Node, *parts: Part, blamed: int | None = None) -> None:
        """The node itself may be among the parts. A later change to one node goes round the earlier ones."""
        self._changes.append(_Change(node, parts, node.start if blamed is None else blamed))

    def rename(self, node: tree.Name | tree.Declaration, name: str) -> None:
        self.replace(tree.Node(node.start, node.name_end) if isinstance(node, tree.Name) else node.name_span, name)

    def insert_first(self, block: tree.Block, statement: str) -> None:
        self._insert_after(block.brace, f" {statement}")

    def insert_last(self, block: tree.Block, statement: str) -> None:
        brace = tree.Node(block.end - 1, block.end)
        self.replace(brace, f"{statement} ", brace)

    def add_parameter(self, function: tree.Function, parameter: str) -> None:
        self._insert_after(function.opener, f"{parameter}, ")

    def prepend(self, *parts: Part) -> None:
        """A line at the top of the module. A node arrives as it was, without changes."""
        self._head += (*parts, "\n")

    def append(self, code: str) -> None:
        """Generated code, at the end of the module. The same code twice counts once."""
        self._tail[code] = None

    def extend(self, later: Rewrite) -> None:
        """Takes on the changes of another, to the same module."""
        self._changes += later._changes
        self._head += later._head
        self._tail |= later._tail

    def source(self) -> Source:
        source = self.module.source
        if not self:
            return source
        head = [Source.generated(p) if isinstance(p, str) else source.slice(p.start, p.end) for p in self._head]
        body = _Renderer(source, self._changes).render(tree.Node(0, len(source.text)), 0)
        return Source.join([*head, body]).append("\n\n".join(self._tail))

    def apply(self) -> tree.Module:
        return parse(self.source()) if self else self.module

    def _insert_after(self, offset: int, text: str) -> None:
        bracket = tree.Node(offset, offset + 1)
        self.replace(bracket, bracket, text)


class _Renderer:
    def __init__(self, source: Source, changes: list[_Change]) -> None:
        self.source = source
        # Each change comes before those inside it, and before earlier changes to its own node.
        self.changes = sorted(changes, key=lambda change: _rank(change.node), reverse=True)[::-1]
        self.ranks = [_rank(change.node) for change in self.changes]

    def render(self, node: tree.Node, first: int) -> Source:
        """The node's text, with the changes inside it from the `first` on."""
        parts: list[Source] = []
        done = node.start
        index = bisect_left(self.ranks, _rank(node), first)
        while index < len(self.changes) and (change := self.changes[index]).node.start < node.end:
            parts.append(self.source.slice(done, change.node.start))
            parts += self._parts(change, index)
            done = change.node.end
            index = bisect_left(self.ranks, (done, -len(self.source.text)), index + 1)
        return Source.join([*parts, self.source.slice(done, node.end)])

    def _parts(self, change: _Change, index: int) -> list[Source]:
        # An unrolled loop repeats its body many times.
        rendered: dict[Part, Source] = {}
        for part in change.parts:
            if part not in rendered:
                rendered[part] = (
                    self.source.stand_in(change.blamed, part) if isinstance(part, str) else self.render(part, index + 1)
                )
        return [rendered[part] for part in change.parts]


def _rank(node: tree.Node) -> tuple[int, int]:
    return node.start, -node.end
