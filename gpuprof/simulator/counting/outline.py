"""What is known of a function's statements before they run: what encloses each, and its arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from gpuprof.errors import Location
from gpuprof.report.counts import ScopeKind
from gpuprof.simulator.code import Code
from gpuprof.wgsl.semantics.operations import Operations, constants, operations
from gpuprof.wgsl.syntax import tree

SCOPE_KINDS: dict[type[tree.Node], ScopeKind] = {
    tree.Function: ScopeKind.FUNCTION,
    tree.If: ScopeKind.BRANCH,
    tree.Switch: ScopeKind.BRANCH,
    tree.For: ScopeKind.LOOP,
    tree.While: ScopeKind.LOOP,
    tree.Loop: ScopeKind.LOOP,
}


class Outline:
    def __init__(self, code: Code) -> None:
        self.code = code
        # The function, loops and branches round each node, outermost first.
        self.scopes: dict[tree.Node, tuple[tree.Node, ...]] = {}
        for function in code.functions:
            stack: list[tuple[tree.Node, tuple[tree.Node, ...]]] = [(function, ())]
            while stack:
                node, scopes = stack.pop()
                self.scopes[node] = scopes
                inner = (*scopes, node) if type(node) in SCOPE_KINDS else scopes
                stack += ((child, inner) for child in tree.children(node))
        # Of `&&` and `||`. Fewer lanes may run one than run its statement.
        self.right_sides = {n.right for n in self.scopes if isinstance(n, tree.Binary) and n.operator in ("&&", "||")}
        self._constants = {node for function in code.functions for node in constants(code.reflection.typer, function)}
        self.arithmetic = cache(self._arithmetic)

    def entered_at(self, node: tree.Node) -> tree.Node | None:
        """The scope that is entered each time this is reached."""
        if type(node) in SCOPE_KINDS:
            return node
        scope = self.scopes[node][-1]
        first = scope.branches[0].condition if isinstance(scope, tree.If) else getattr(scope, "subject", None)
        return scope if first is node else None

    def _arithmetic(self, root: tree.Node) -> list[tuple[Location, Operations]]:
        """Of a statement or a condition, which may run over several lines."""
        typer = self.code.reflection.typer
        nodes = (node for node in _always_run(root) if node not in self._constants)
        found = ((node, operations(typer, node, self.code.subgroup_size)) for node in nodes)
        # An operator lies beside its right side. Its left side may have begun lines before.
        return [(self.code.locate(getattr(node, "right", node)), each) for node, each in found if any(each)]


def _always_run(root: tree.Node) -> Iterator[tree.Node]:
    """A condition and the right side of `&&` are counted by themselves."""
    stack = [] if isinstance(root, tree.Break) else [root]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
            stack.append(node.left)
        elif isinstance(node, tree.Expression):
            stack += tree.operands(node)
        elif isinstance(node, tree.Variable):
            stack += filter(None, [node.value])
        else:
            stack += (child for child in tree.children(node) if isinstance(child, tree.Expression))
