"""The variables that can be named at each place in a function."""

from __future__ import annotations

from gpuprof.wgsl.syntax import tree

Scope = tuple[tree.Declaration, ...]


def scopes_in(function: tree.Function) -> dict[tree.Node, Scope]:
    """For each parameter, statement and condition. A declaration's own scope includes it."""
    scopes: dict[tree.Node, Scope] = {}

    def visit(node: tree.Node, scope: Scope) -> Scope:
        """Returns the scope of what follows it."""
        if isinstance(node, tree.Member) or (isinstance(node, tree.Variable) and node.kind is not tree.Kind.CONST):
            scope = (*(each for each in scope if each.name != node.name), node)
        scopes[node] = inner = scope
        if isinstance(node, tree.Item | tree.Branch):
            for child in tree.children(node):
                inner = visit(child, inner)
        return scope

    visit(function, ())
    return scopes
