"""Where `break`, `continue` and `return` may stand, and where one must."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Flag, auto

from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.syntax import tree


class Way(Flag):
    """Out of a statement."""

    NONE = 0
    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


def misplaced_exits(function: tree.Function, names: Names) -> list[tree.Problem]:
    flow = _Flow(function, names)
    if Way.NEXT in flow.ways(function.body, Way.RETURN) and function.result:
        flow.problems.append(tree.Problem(function, f"`{function.name}` can reach its end without returning a value"))
    return flow.problems


class _Flow:
    def __init__(self, function: tree.Function, names: Names) -> None:
        self.function = function
        self.names = names
        self.problems: list[tree.Problem] = []
        # Each `break if` that ends a `continuing`.
        self._last_breaks: set[tree.Item] = set()

    def ways(self, node: tree.Item, allowed: Way) -> Way:
        match node:
            case tree.Block():
                return self._sequence(node.items, allowed)
            case tree.If():
                ways = Way.NEXT if node.branches[-1].condition else Way.NONE
                for branch in node.branches:
                    ways |= self.ways(branch.body, allowed)
                return ways
            case tree.Switch():
                ways = Way.NONE
                for case in node.cases:
                    ways |= self.ways(case.body, allowed | Way.BREAK)
                return ways & ~Way.BREAK | Way.NEXT if Way.BREAK in ways else ways
            case tree.For() | tree.While() | tree.Loop():
                return self._loop(node, allowed)
            case tree.Break(condition=tree.Expression()):
                self._require(node in self._last_breaks, node, "`break if` must come last in a `continuing`")
                return Way.BREAK | Way.NEXT
            case tree.Break():
                self._require(Way.BREAK in allowed, node, "`break` must be in the body of a loop or a `switch`")
                return Way.BREAK
            case tree.Continue():
                self._require(Way.CONTINUE in allowed, node, "`continue` must be in the body of a loop")
                return Way.CONTINUE
            case tree.Return():
                self._require(Way.RETURN in allowed, node, "`return` cannot be in a `continuing`")
                self._require(bool(node.value) or not self.function.result, node, "this must return a value")
                return Way.RETURN
            case tree.Continuing():
                self._require(False, node, "`continuing` must come last in a `loop`")
        return Way.NEXT

    def _require(self, holds: bool, node: tree.Node, message: str) -> None:
        if not holds:
            self.problems.append(tree.Problem(node, message))

    def _sequence(self, items: Sequence[tree.Item], allowed: Way) -> Way:
        ways = Way.NEXT
        for item in items:
            ways = _followed_by(ways, self.ways(item, allowed))
        return ways

    def _loop(self, node: tree.For | tree.While | tree.Loop, allowed: Way) -> Way:
        items = list(node.body.items)
        has_ending = isinstance(node, tree.Loop) and items and isinstance(items[-1], tree.Continuing)
        ending = items.pop() if has_ending else None
        ways = Way.NEXT
        skipped = set()
        for item in items:
            if Way.CONTINUE in ways and isinstance(item, tree.Variable) and item.kind is not tree.Kind.CONST:
                skipped.add(item)
            ways = _followed_by(ways, self.ways(item, allowed | Way.BREAK | Way.CONTINUE))
        if isinstance(ending, tree.Continuing):
            self._last_breaks.update(ending.body.items[-1:])
            ways |= self.ways(ending.body, Way.NONE)
            for name in tree.walk(ending):
                if isinstance(name, tree.Name) and self.names.target(name) in skipped:
                    self._require(False, name, f"a `continue` skips the declaration of `{name.text}`")
        can_end = Way.BREAK in ways or (not isinstance(node, tree.Loop) and node.condition)
        return ways & Way.RETURN | (Way.NEXT if can_end else Way.NONE)


def _followed_by(first: Way, second: Way) -> Way:
    return first & ~Way.NEXT | second if Way.NEXT in first else first
