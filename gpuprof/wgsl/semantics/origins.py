"""What a value is made from: invocations' ids, uniforms, lengths, loops' counters and loaded data."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import Union

from gpuprof.wgsl.semantics.types import AnyType, Array, Matrix, Struct, Vector
from gpuprof.wgsl.syntax import tree


class Level(Enum):
    GLOBAL = auto()
    WORKGROUP = auto()
    LOCAL = auto()


@dataclass(frozen=True)
class Id:
    level: Level
    axis: int
    # The constant that it has been multiplied or divided by.
    scale: Fraction = Fraction(1)
    # It has been divided by a uniform, so it is one coordinate of several.
    is_split: bool = False
    # It has been multiplied by a uniform, so it steps over whole rows.
    is_spread: bool = False


@dataclass(frozen=True)
class Uniform:
    """A number that the host gives: the variable's name, and then members and the positions of components."""

    path: tuple[str | int, ...]


@dataclass(frozen=True)
class Length:
    variable: str


@dataclass(frozen=True)
class Loaded:
    variable: str


@dataclass(frozen=True)
class WorkgroupCount:
    pass


@dataclass(eq=False)
class Loop:
    """As an origin, a variable that changes at each turn."""

    outer: Loop | None
    # What its counter is compared with.
    bounds: set[Uniform | Length] = field(default_factory=set)
    limit: int = 1
    step: int = 1
    # All the invocations share its turns out.
    is_shared: bool = False


Origin = Id | Uniform | Length | Loaded | WorkgroupCount | Loop
Origins = frozenset[Origin]
# A vector or a struct has a flow for each part, where they are known apart. An array has that of any element.
Flow = Union[Origins, tuple["Flow", ...]]  # noqa: UP007  (it is recursive)

NOTHING: Origins = frozenset()


def flat(flow: Flow) -> Origins:
    return NOTHING.union(*map(flat, flow)) if isinstance(flow, tuple) else flow


def part(flow: Flow, position: int) -> Flow:
    return flow[position] if isinstance(flow, tuple) and position < len(flow) else flat(flow)


def merged(flows: Iterable[Flow]) -> Flow:
    return each_part(lambda *origins: NOTHING.union(*origins), list(flows))


def each_part(combine: Callable[..., Origins], flows: list[Flow]) -> Flow:
    """As an operator works on vectors: component by component, with a scalar beside each."""
    width = max((len(flow) for flow in flows if isinstance(flow, tuple)), default=0)
    if not width:
        return combine(*flows)
    return tuple(each_part(combine, [part(flow, position) for flow in flows]) for position in range(width))


def of_uniform(path: tuple[str | int, ...], type_: AnyType) -> Flow:
    if isinstance(type_, Struct):
        return tuple(of_uniform((*path, member.name), member.type) for member in type_.members)
    if isinstance(type_, Vector):
        return tuple(frozenset([Uniform((*path, position))]) for position in range(type_.count))
    if isinstance(type_, Array) and not isinstance(type_, Matrix):
        return of_uniform(path, type_.element)
    return NOTHING if isinstance(type_, Matrix) else frozenset([Uniform(path)])


def of_builtin(member: tree.Member) -> Flow:
    levels = {"global_invocation_id": Level.GLOBAL, "workgroup_id": Level.WORKGROUP, "local_invocation_id": Level.LOCAL}
    indices = {
        "global_invocation_index": Level.GLOBAL,
        "workgroup_index": Level.WORKGROUP,
        "local_invocation_index": Level.LOCAL,
    }
    if member.builtin in levels:
        return tuple(frozenset([Id(levels[member.builtin], axis)]) for axis in range(3))
    if member.builtin in indices:
        return frozenset([Id(indices[member.builtin], 0)])
    return frozenset([WorkgroupCount()]) if member.builtin == "num_workgroups" else NOTHING
