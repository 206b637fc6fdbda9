"""One use of an operator or a function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.values import Value
from gpuprof.wgsl.semantics.types import AnyType
from gpuprof.wgsl.syntax import tree


@dataclass(frozen=True)
class Site:
    node: tree.Node
    name: str
    arguments: tuple[Evaluate, ...]
    types: tuple[AnyType, ...]
    result: AnyType
    subgroup_size: int
    # False for a call that is a statement.
    is_used: bool = True

    def values(self, run: Run, lanes: Lanes) -> list[Value]:
        return [argument(run, lanes) for argument in self.arguments]


def pointee(argument: tree.Expression) -> tree.Expression:
    """The `a` of `&a`. Any other pointer stands for what it points to."""
    node = tree.bare(argument)
    return tree.bare(node.operand) if isinstance(node, tree.Unary) and node.operator == "&" else node


# It may raise NotSimulated.
Builder = Callable[[Site], Evaluate]
