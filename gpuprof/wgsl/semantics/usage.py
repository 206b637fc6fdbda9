"""How an entry point uses its ids and its uniforms: what bounds what, and what indexes each buffer.

It is for guesses, so it reads each statement once, whatever the conditions round it, and is allowed to be wrong.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple, TypeVar

from gpuprof.wgsl.semantics.constants import NotConstant
from gpuprof.wgsl.semantics.facts import Stage
from gpuprof.wgsl.semantics.origins import (
    NOTHING,
    Flow,
    Id,
    Length,
    Level,
    Loaded,
    Loop,
    Origin,
    Origins,
    Uniform,
    WorkgroupCount,
    each_part,
    flat,
    merged,
    of_builtin,
    of_uniform,
    part,
)
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Array, Scalar, Struct, Type, Vector, components, runtime_array
from gpuprof.wgsl.syntax import tree

# Calls are followed as if they were written out, which can double at each level.
MAX_STATEMENTS = 20_000
# Of calls and blocks together. It keeps Python's stack safe.
MAX_DEPTH = 100
# A value that is made of more than this tells nothing.
MAX_ORIGINS = 64
# A larger factor is a hash's, and no step through memory.
MAX_SCALE = 4096
# The host's small structs count as uniforms, in storage too.
MAX_ARGS_BYTES = 1024

_Kind = TypeVar("_Kind")
_ORDERINGS = ("<", "<=", ">", ">=")


class Bound(NamedTuple):
    """A comparison of something that varies with something that the host gives."""

    varying: Origins
    limit: Origins


@dataclass
class Usage:
    # The ids that have some effect.
    ids: set[Id] = field(default_factory=set)
    # The axes that only extend a dispatch that is too long for one.
    folded_axes: set[int] = field(default_factory=set)
    bounds: list[Bound] = field(default_factory=list)
    # Each plain global id that must be below a constant, with that constant.
    fixed_bounds: set[tuple[Id, int]] = field(default_factory=set)
    loops: list[Loop] = field(default_factory=list)
    divisors: set[Uniform] = field(default_factory=set)
    # What ids and counters are multiplied by.
    factors: set[Uniform] = field(default_factory=set)
    # Uniforms that are multiplied together.
    products: set[frozenset[Uniform]] = field(default_factory=set)
    # For each buffer, the indices of its runtime-sized array. A constant one is its value.
    indices: dict[str, set[Origins | int]] = field(default_factory=dict)


def among(origins: Iterable[Origin], kind: type[_Kind]) -> set[_Kind]:
    return {origin for origin in origins if isinstance(origin, kind)}


def is_args(space: str, type_: Type, writable: bool) -> bool:
    """Whether a host would fill it with numbers that it chooses, and not with data."""
    is_small = not runtime_array(type_) and not writable and type_.size <= MAX_ARGS_BYTES
    return space == "immediate" or (is_small and (space == "uniform" or isinstance(type_, Struct | Scalar | Vector)))


def usage_of(reflection: Reflection, entry: str) -> Usage:
    reader = _Reader(reflection)
    function = reflection.module.entry_points[entry]
    inputs: dict[str, list[Flow]] = {}
    for spelling, member in reflection.inputs(function):
        inputs.setdefault(spelling.partition(".")[0], []).append(of_builtin(member))
    is_struct = {p.name: isinstance(reflection.type_of(p), Struct) for p in function.parameters}
    reader.call(function, [tuple(flows) if is_struct[name] else flows[0] for name, flows in inputs.items()])
    return reader.usage


class _Reader:
    def __init__(self, reflection: Reflection) -> None:
        self.typer = reflection.typer
        self.names = reflection.names
        self.facts = self.typer.facts
        self.usage = Usage()
        self.flows: dict[tree.Declaration, Flow] = {}
        self.results: list[Flow] = []
        self.loop: Loop | None = None
        self.depth = 0
        self.budget = MAX_STATEMENTS

    def call(self, function: tree.Function, arguments: list[Flow]) -> Flow:
        self.typer.type_body(function)
        self.flows.update(zip(function.parameters, arguments, strict=False))
        outer = self.results
        self.results = []
        self._statement(function.body)
        results, self.results = self.results, outer
        return merged(results or arguments)

    def _statement(self, node: tree.Node) -> None:
        self.budget -= 1
        if self.budget < 0 or self.depth > MAX_DEPTH:
            return
        self.depth += 1
        match node:
            case tree.Variable():
                self.flows[node] = self._flow(node.value) if node.value else NOTHING
            case tree.Assignment():
                self._assign(node)
            case tree.Return(value=tree.Expression() as value):
                self.results.append(self._flow(value))
            case tree.For() | tree.While() | tree.Loop():
                self._loop(node)
            case tree.Attribute() | tree.Unread():
                pass
            case _:
                self._parts(tree.children(node))
        self.depth -= 1

    def _parts(self, nodes: Iterable[tree.Node]) -> None:
        for node in nodes:
            if isinstance(node, tree.Expression):
                self._flow(node)
            else:
                self._statement(node)

    def _assign(self, node: tree.Assignment) -> None:
        value = self._flow(node.value)
        if node.target is None:
            return
        old = self._flow(node.target)
        if node.operator != "=":
            value = self._operate(node.operator[:-1], [node.target, node.value], [old, value])
        root = tree.reference_chain(node.target)[-1]
        if not isinstance(root, tree.Name) or not isinstance(variable := self.names.target(root), tree.Variable):
            return
        if root not in self.names.locals and variable.space != "private":
            self._use(value)
        elif root is node.target:
            self.flows[variable] = value
        else:
            self.flows[variable] = merged([self.flows.get(variable, NOTHING), self._placed(node.target, value)])

    def _placed(self, target: tree.Expression, value: Flow) -> Flow:
        """The flow of a whole variable of which only this part is set."""
        for step in tree.reference_chain(target):
            if isinstance(step, tree.Field):
                base = self.facts.values[step.base].type
                if isinstance(base, Struct):
                    value = tuple(value if member.name == step.name else NOTHING for member in base.members)
                elif isinstance(base, Vector):
                    picked = components(step.name)
                    value = tuple(flat(value) if position in picked else NOTHING for position in range(base.count))
        return value

    def _loop(self, node: tree.For | tree.While | tree.Loop) -> None:
        first = node.first if isinstance(node, tree.For) else None
        if first:
            self._statement(first)
        loop = self.loop = Loop(self.loop)
        self.usage.loops.append(loop)
        for statement in tree.statements(node):
            if isinstance(statement, tree.Assignment | tree.Increment) and isinstance(statement.target, tree.Name):
                self._note_counter(loop, statement, statement.target, node.body)
        self._parts(child for child in tree.children(node) if child is not first)
        self.loop = loop.outer

    def _note_counter(
        self, loop: Loop, node: tree.Assignment | tree.Increment, name: tree.Name, body: tree.Block
    ) -> None:
        variable = self.names.locals.get(name)
        type_ = self.facts.values[name].type
        if not variable or variable.start > body.start or not isinstance(type_, Scalar) or type_.name[0] not in "iu":
            return
        before = flat(self.flows.get(variable, NOTHING))
        self.flows[variable] = before | {loop}
        if isinstance(node, tree.Assignment) and node.operator == "+=":
            loop.step = max(loop.step, self._integer(node.value) or 1)
            loop.is_shared |= any(id_.level is Level.GLOBAL for id_ in among(before, Id)) and not isinstance(
                tree.bare(node.value), tree.Literal
            )

    def _integer(self, node: tree.Expression) -> int | None:
        if self.facts.values[node].stage is Stage.RUNTIME:
            return None
        try:
            value = self.typer.constants.value(node)
        except NotConstant:
            return None
        return None if isinstance(value, tuple) or value.dtype.kind not in "iu" else int(value.max())

    def _use(self, flow: Flow) -> None:
        self.usage.ids |= among(flat(flow), Id)

    def _flow(self, root: tree.Expression) -> Flow:
        flows: dict[tree.Expression, Flow] = {}
        for node in tree.bottom_up(root):
            flow = self._of_node(node, [flows[operand] for operand in tree.operands(node)])
            flows[node] = NOTHING if not isinstance(flow, tuple) and len(flow) > MAX_ORIGINS else flow
        return flows[root]

    def _of_node(self, node: tree.Expression, flows: list[Flow]) -> Flow:
        match node:
            case tree.Name():
                return self._named(node)
            case tree.Field():
                base = self.facts.values[node.base].type
                if isinstance(base, Struct):
                    return part(flows[0], base.positions.get(node.name, len(base.members)))
                picked = tuple(part(flows[0], n) for n in components(node.name)) if isinstance(base, Vector) else ()
                return picked if len(picked) > 1 else picked[0] if picked else flat(flows[0])
            case tree.Index():
                return self._indexed(node, flows[0], flat(flows[1]))
            case tree.Binary():
                return self._operate(node.operator, [node.left, node.right], flows)
            case tree.Call():
                return self._called(node, flows)
        return flows[0] if flows else NOTHING

    def _named(self, node: tree.Name) -> Flow:
        target = self.names.target(node)
        if target is None:
            return NOTHING
        if target not in self.flows and target in self.facts.declared:
            type_, _, memory = self.facts.declared[target]
            if memory and isinstance(type_, Type) and is_args(memory.space, type_, memory.writable):
                self.flows[target] = of_uniform((target.name,), type_)
            elif memory and memory.space in ("storage", "uniform", "handle"):
                self.flows[target] = frozenset([Loaded(target.name)])
        return self.flows.get(target, NOTHING)

    def _indexed(self, node: tree.Index, base: Flow, index: Origins) -> Flow:
        self._use(index)
        type_ = self.facts.values[node.base].type
        constant = self._integer(node.index)
        if isinstance(type_, Vector):
            return flat(base) if constant is None else part(base, constant)
        if isinstance(type_, Array) and type_.count is None:
            for buffer in among(flat(base), Loaded):
                self.usage.indices.setdefault(buffer.variable, set()).add(index if constant is None else constant)
        return base

    def _called(self, node: tree.Call, flows: list[Flow]) -> Flow:
        function = self.names.target(node.callee)
        name = node.callee.text
        type_ = self.facts.values[node].type
        if isinstance(function, tree.Function):
            return self.call(function, flows)
        if node in self.facts.constructors and isinstance(type_, Struct):
            return tuple(flows)
        if node in self.facts.constructors and isinstance(type_, Vector) and len(flows) > 1:
            widths = [getattr(self.facts.values[argument].type, "count", 1) for argument in node.arguments]
            return tuple(part(flow, n) for flow, width in zip(flows, widths, strict=True) for n in range(width))
        if name in ("arrayLength", "textureDimensions") and flows:
            return frozenset(Length(buffer.variable) for buffer in among(flat(flows[0]), Loaded))
        if name.startswith(("texture", "atomic", "subgroupMatrix")):
            self._use(tuple(flows))
            return frozenset(among(flat(tuple(flows)), Loaded))
        if name in ("min", "clamp") and flows:
            each_part(partial(self._compare, None), [flows[0], flows[-1]])
        flow = merged(flows)
        return flat(flow) if isinstance(type_, Scalar) else flow

    def _operate(self, operator: str, nodes: list[tree.Expression], flows: list[Flow]) -> Flow:
        if operator in ("+", "-"):
            return merged(flows)
        if operator in ("==", "!="):
            self._use(tuple(flows))
            return NOTHING
        left, right = map(self._integer, nodes)
        constant = right if left is None else left
        if operator in _ORDERINGS:
            each_part(partial(self._compare, constant), flows)
            return NOTHING
        if operator in ("<<", ">>") and right is not None and right < 32:
            operator = "*" if operator == "<<" else "/"
            constant = right = 1 << right
        if operator == "*":
            return each_part(partial(self._multiply, constant), flows)
        if operator in ("%", "&") and right is not None:
            self._use(flows[0])
            return each_part(_wrapped, flows)
        return each_part(partial(self._divide, right), flows) if operator in ("/", "%") else merged(flows)

    def _compare(self, constant: int | None, left: Origins, right: Origins) -> Origins:
        self._use(left | right)
        for varying, limit in ((left, right), (right, left)):
            if not _varies(varying) or _varies(limit):
                continue
            if limit:
                self.usage.bounds.append(Bound(varying, limit))
            ids = among(varying, Id)
            if constant and varying == ids and len(ids) == 1:
                self.usage.fixed_bounds |= {(id_, constant) for id_ in ids if id_ == Id(Level.GLOBAL, id_.axis)}
            # Only the innermost counter runs up to the limit.
            loop = self.loop
            while loop and loop not in varying:
                loop = loop.outer
            # In a loop of constant length, `4 * id + j < n` bounds the id.
            if loop and not (loop.limit > 1 and any(id_.level is not Level.LOCAL for id_ in ids)):
                loop.bounds |= among(limit, Uniform) | among(limit, Length)
                loop.limit = max(loop.limit, constant or 1)
        return NOTHING

    def _multiply(self, constant: int | None, left: Origins, right: Origins) -> Origins:
        both = left | right
        ids = among(both, Id)
        if among(both, WorkgroupCount):
            self.usage.folded_axes |= {id_.axis for id_ in ids if id_.axis}
            return both - {WorkgroupCount()} if ids else both
        uniforms = among(NOTHING.union(*(side for side in (left, right) if not _varies(side))), Uniform)
        if not _varies(both) and len(uniforms) > 1:
            self.usage.products.add(frozenset(uniforms))
        if _varies(both) and uniforms:
            self.usage.factors |= uniforms
            return both - ids | {replace(id_, is_spread=True) for id_ in ids}
        if constant and constant > 0:
            return both - ids | {replace(id_, scale=min(id_.scale * constant, Fraction(MAX_SCALE))) for id_ in ids}
        return both

    def _divide(self, constant: int | None, left: Origins, right: Origins) -> Origins:
        divisors = among(right, Uniform) if not _varies(right) else set()
        self.usage.divisors |= divisors
        ids = among(left, Id)
        if divisors:
            return left - ids | {replace(id_, is_split=True) for id_ in ids}
        if constant and constant > 0:
            return left - ids | {replace(id_, scale=max(id_.scale / constant, Fraction(1, MAX_SCALE))) for id_ in ids}
        return left | right


def _wrapped(left: Origins, right: Origins) -> Origins:
    """What is left of an id after `% 32` goes no further than a local id does."""
    return frozenset(Id(Level.LOCAL, origin.axis) if isinstance(origin, Id) else origin for origin in left)


def _varies(origins: Origins) -> bool:
    return any(isinstance(origin, Id | Loop) for origin in origins)
