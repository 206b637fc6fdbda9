"""What typing finds out about a module's nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from gpuprof.wgsl.semantics.types import AnyType
from gpuprof.wgsl.syntax import tree


class Stage(IntEnum):
    """When a value is known."""

    CONSTANT = 0
    # Once the pipeline's overrides are.
    OVERRIDE = 1
    RUNTIME = 2


class Memory(NamedTuple):
    space: str
    writable: bool


class Typed(NamedTuple):
    """A reference has the type of what it refers to, and its `memory`."""

    type: AnyType
    stage: Stage = Stage.RUNTIME
    memory: Memory | None = None


@dataclass
class Facts:
    values: dict[tree.Expression, Typed] = field(default_factory=dict)
    # The type to which an abstract value is converted where it is used.
    converted: dict[tree.Expression, AnyType] = field(default_factory=dict)
    # The calls of types.
    constructors: set[tree.Call] = field(default_factory=set)
    # Of a function, its result; of a struct or an alias, the type that it names.
    declared: dict[tree.Declaration, Typed] = field(default_factory=dict)
    problems: list[tree.Problem] = field(default_factory=list)

    def used_as(self, expression: tree.Expression) -> AnyType:
        return self.converted.get(expression) or self.values[expression].type
