"""Finds a shader's barriers and bounds guards, and makes the text of its file without one of them."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from gpuprof.wgsl.semantics.facts import Stage
from gpuprof.wgsl.semantics.types import I32, U32, Vector
from gpuprof.wgsl.source import File
from gpuprof.wgsl.syntax import tree

# With the index on the left, these hold within bounds, and those beyond them.
WITHIN = ("<", "<=")
BEYOND = (">", ">=")
# The index is their first argument.
CLAMPS = ("min", "max", "clamp")


class Kind(StrEnum):
    BARRIER = "barrier"
    GUARD = "guard"


@dataclass(frozen=True, order=True)
class Removal:
    path: Path
    line: int
    # An offset in the file.
    start: int
    text: str
    replacement: str
    kind: Kind

    def is_at(self, text):
        """Whether the file goes on with this text from here."""
        return self.path.read_text(encoding="utf-8").startswith(text, self.start)

    def applied(self):
        """Lines keep their numbers."""
        whole = self.path.read_text(encoding="utf-8")
        lost_lines = self.text.count("\n") - self.replacement.count("\n")
        return whole[: self.start] + self.replacement + "\n" * max(0, lost_lines) + whole[self.start + len(self.text) :]


def removals(shader):
    """Of the code that its params leave in. The copies in an unrolled loop count once."""
    finder = _Finder(shader)
    return {removal for function in shader.module.functions for removal in finder.within(function)}


def _may_end_a_loop(function):
    """The nodes of every condition without which a loop could run for ever."""
    for statement in tree.statements(function.body):
        if isinstance(statement, tree.For | tree.While | tree.Break) and statement.condition:
            yield from tree.walk(statement.condition)
        if isinstance(statement, tree.For | tree.While | tree.Loop):
            for branch in tree.walk(statement.body):
                if isinstance(branch, tree.Branch) and branch.condition and _leaves(branch.body):
                    yield from tree.walk(branch.condition)


def _leaves(block):
    return any(isinstance(statement, tree.Break | tree.Return) for statement in tree.statements(block))


def _calls(node, *names):
    return isinstance(node, tree.Call) and node.callee.text in names


class _Finder:
    def __init__(self, shader):
        self.module = shader.module
        self.reflection = shader.reflection

    def within(self, function):
        self.reflection.typer.type_body(function)
        spared = set(_may_end_a_loop(function))
        for node in tree.walk(function.body):
            for target, kind, replacement in self._changes(node):
                if target not in spared:
                    place = self.module.locate(target)
                    start, text = self._written(target)
                    yield Removal(Path(place.path), place.line, start, text, replacement, kind)

    def _changes(self, node):
        if isinstance(node, tree.CallStatement) and node.call.callee.text.endswith("Barrier"):
            yield node, Kind.BARRIER, ""
        elif _calls(node, "workgroupUniformLoad"):
            yield node, Kind.BARRIER, f"(*({self._text(node.arguments[0])}))"
        elif _calls(node, *CLAMPS) and self._is_integer(node):
            yield node, Kind.GUARD, f"({self._text(node.arguments[0])})"
        elif _calls(node, "select"):
            yield from self._comparisons(node.arguments[2])
        elif isinstance(node, tree.Branch) and node.condition:
            yield from self._comparisons(node.condition)

    def _comparisons(self, condition):
        for node in tree.walk(condition):
            if isinstance(node, tree.Binary) and node.operator in WITHIN + BEYOND and self._is_integer(node.left):
                # A constant on the left is the size.
                is_reversed = self.reflection.typer.facts.values[node.left].stage is Stage.CONSTANT
                holds_within = node.operator in (BEYOND if is_reversed else WITHIN)
                # Unlike `true` and `false`, this also suits vectors.
                operator = "==" if holds_within else "!="
                index = self._text(node.left)
                yield node, Kind.GUARD, f"({index}) {operator} ({index})"

    def _is_integer(self, expression):
        type_ = self.reflection.typer.facts.used_as(expression)
        return (type_.element if isinstance(type_, Vector) else type_) in (I32, U32)

    def _text(self, node):
        return self._written(node)[1]

    def _written(self, node):
        """Its offset and its text in the user's file."""
        source = self.module.source
        first = source.locate(node.start)
        last = source.locate(node.end - 1)
        file = File(first.path, Path(first.path).read_text(encoding="utf-8"))
        start = file.line_starts[first.line - 1] + first.column - 1
        end = file.line_starts[last.line - 1] + last.column
        return start, file.text[start:end]
