"""Compiles expressions to closures."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from gpuprof.simulator.builtins import atomics, catalog
from gpuprof.simulator.builtins.site import Site
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.references import Indexable, Local, Shared
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, from_constant, merged
from gpuprof.simulator.variables import Slot
from gpuprof.wgsl.semantics.constants import NotConstant, is_bitcast
from gpuprof.wgsl.semantics.conversions import loaded
from gpuprof.wgsl.semantics.facts import Stage
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import AnyType, Pointer, Record, Struct, Unknown, Vector, components
from gpuprof.wgsl.syntax import tree

Invoke = Callable[[Run, Lanes, Sequence[Value]], Value]

# Closures call those of their operands, so a longer chain of operators is cut into lengths of this many.
CHAIN_LINKS = 16


class ExpressionCompiler(ABC):
    def __init__(self, reflection: Reflection, subgroup_size: int) -> None:
        self.module = reflection.module
        self.names = reflection.names
        self.typer = reflection.typer
        self.facts = reflection.typer.facts
        self.subgroup_size = subgroup_size
        # The place in `Run.slots` of each parameter, let, and variable that is not shared.
        self.slots: dict[tree.Declaration, int] = {}
        # Where a chain is cut, what gives the value so far.
        self._cuts: dict[tree.Expression, Evaluate] = {}

    @abstractmethod
    def function(self, function: tree.Function) -> Invoke: ...

    def refusal(self, node: tree.Node, why: str) -> Callable[[Run, Lanes], NoReturn]:
        """What cannot be simulated matters only if some lane gets there."""

        def refuse(run: Run, lanes: Lanes) -> NoReturn:
            raise NotSimulated(why, self.module.locate(node))

        return refuse

    def value(self, node: tree.Expression, is_used: bool = True) -> Evaluate:
        if node in self._cuts:
            return self._cuts.pop(node)
        type_, stage, memory = self.facts.values[node]
        try:
            if isinstance(type_, Unknown):
                raise NotConstant(type_.reason)
            if stage is not Stage.RUNTIME:
                return self._constant(node)
            return self._load(node) if memory and memory.space != "handle" else self._computed(node, is_used)
        except NotConstant as reason:
            return self.refusal(*reason.problem)
        except NotSimulated as reason:
            return self.refusal(node, reason.message)

    def _constant(self, node: tree.Expression) -> Evaluate:
        try:
            constant = from_constant(self.typer.constants.value(node), self.facts.used_as(node))
        except NotConstant as reason:
            if not is_bitcast(reason.problem.node):
                raise
            # wgpu leaves a bitcast until the shader runs, and so lets it make an infinity.
            target = self.names.target(node) if isinstance(node, tree.Name) else None
            if isinstance(target, tree.Variable) and target.value:
                return self.value(target.value)
            return self._computed(node, True)
        return lambda run, lanes: constant

    def slot_of(self, node: tree.Expression) -> int | None:
        """If it is just the name of something that each invocation has for itself."""
        target = self.names.target(node) if isinstance(node, tree.Name) else None
        return self.slots.get(target) if target else None

    def swizzle_of(self, node: tree.Expression) -> list[int]:
        """Its components, if it picks several of a vector's."""
        node = tree.bare(node)
        is_swizzle = isinstance(node, tree.Field) and isinstance(self.type_within(node.base), Vector)
        return components(node.name) if isinstance(node, tree.Field) and is_swizzle and len(node.name) > 1 else []

    def type_within(self, base: tree.Expression) -> AnyType:
        type_ = self.facts.used_as(base)
        return type_.store if isinstance(type_, Pointer) else type_

    def _load(self, node: tree.Expression) -> Evaluate:
        node = tree.bare(node)
        if self.slot_of(node) is not None or any(map(self.swizzle_of, tree.reference_chain(node))):
            return self._computed(node, True)
        return self.loader(node, self.reference(node), self.facts.values[node].type)

    def loader(self, node: tree.Expression, reference: Evaluate, type_: AnyType) -> Evaluate:
        if atomics.is_atomic(type_):  # wgpu lets one be read as any variable is.
            return lambda run, lanes: atomics.perform(run, lanes, node, atomics.LOAD, reference(run, lanes), type_)
        return lambda run, lanes: reference(run, lanes).load(run, lanes, node, type_)

    def reference(self, node: tree.Expression) -> Evaluate:
        """Of what names memory, or points to it."""
        node = tree.bare(node)
        type_, _, memory = self.facts.values[node]
        if not memory or isinstance(type_, Unknown):
            return self.value(node)
        if isinstance(node, tree.Name):
            return self._variable(node)
        if isinstance(node, tree.Unary):
            return self.value(node.operand)
        assert isinstance(node, tree.Field | tree.Index)
        if self.swizzle_of(node):
            return self.refusal(node, "it points into a swizzle")
        return self._part(node, self.reference(node.base))

    def _variable(self, node: tree.Name) -> Evaluate:
        if (slot := self.slot_of(node)) is not None:
            return lambda run, lanes: Local(run.slots[slot], (), (), ())
        variable = self.names.target(node)
        assert isinstance(variable, tree.Variable)
        return lambda run, lanes: Shared.of(run.bound[variable], lanes)

    def _part(self, node: tree.Field | tree.Index, base: Evaluate) -> Evaluate:
        outer = self.type_within(node.base)
        if isinstance(node, tree.Index):
            assert isinstance(outer, Indexable)
            index = self.value(node.index)
            return lambda run, lanes: base(run, lanes).element(run, node, node.base, outer, index(run, lanes))
        if isinstance(outer, Vector):
            component = np.array(components(node.name))
            return lambda run, lanes: (whole := base(run, lanes)).part(outer, component, whole.strays)
        position = _position(outer, node.name)
        return lambda run, lanes: base(run, lanes).member(outer, position)

    def _computed(self, node: tree.Expression, is_used: bool) -> Evaluate:
        match node:
            case tree.Name():
                return self._named(node)
            case tree.Parenthesized():
                return self.value(node.inner)
            case tree.Unary(operator="&"):
                return self.reference(node.operand)
            case tree.Binary():
                return self._chain(node)
            case tree.Unary():
                return catalog.operator(self._site(node, node.operator))
            case tree.Field() | tree.Index():
                return self._picked(node)
        assert isinstance(node, tree.Call)
        if isinstance(target := self.names.target(node.callee), tree.Function):
            invoke = self.function(target)
            site = self._site(node, target.name)
            return lambda run, lanes: invoke(run, lanes, site.values(run, lanes))
        if node in self.facts.constructors:
            return catalog.constructor(self._site(node, str(self.facts.values[node].type)))
        return catalog.function(self._site(node, node.callee.text, is_used))

    def _site(self, node: tree.Expression, name: str, is_used: bool = True) -> Site:
        operands = tree.operands(node)
        types = tuple(loaded(self.facts.used_as(operand)) for operand in operands)
        result = self.facts.values[node].type
        return Site(node, name, tuple(map(self.value, operands)), types, result, self.subgroup_size, is_used)

    def _named(self, node: tree.Name) -> Evaluate:
        if (slot := self.slot_of(node)) is not None:
            return lambda run, lanes: run.slots[slot].read(lanes)
        variable = self.names.target(node)
        assert isinstance(variable, tree.Variable)
        return lambda run, lanes: run.bound[variable]

    def _chain(self, last: tree.Binary) -> Evaluate:
        links = [last]
        while isinstance(left := links[-1].left, tree.Binary) and self._is_link(left):
            links.append(left)
        if len(links) <= CHAIN_LINKS:
            return self._binary(last)
        carried: list[Value] = []
        lengths = []
        for end in reversed(links[::CHAIN_LINKS]):
            lengths.append(self._binary(end))
            if end is not last:
                # A length takes its leftmost operand before it does anything else.
                self._cuts[end] = lambda run, lanes: carried.pop()

        def evaluate(run: Run, lanes: Lanes) -> Value:
            for length in lengths:
                carried.append(length(run, lanes))
            return carried.pop()

        return evaluate

    def _is_link(self, node: tree.Binary) -> bool:
        return node not in self._cuts and self.facts.values[node].stage is Stage.RUNTIME

    def _binary(self, node: tree.Binary) -> Evaluate:
        if node.operator in ("&&", "||"):
            return self._short_circuit(node)
        return catalog.operator(self._site(node, node.operator))

    def _short_circuit(self, node: tree.Binary) -> Evaluate:
        left = self.value(node.left)
        right = self.value(node.right)

        def evaluate(run: Run, lanes: Lanes) -> Value:
            first = left(run, lanes)
            undecided = lanes.where(first if node.operator == "&&" else ~first)
            if undecided is None:
                return first
            for hook in run.hooks.reach:
                hook(node.right, undecided)
            return merged(lanes, [(lanes, first), (undecided, right(run, undecided))])

        return evaluate

    def _picked(self, node: tree.Field | tree.Index) -> Evaluate:
        """A part of a value that is not in memory."""
        outer = self.type_within(node.base)
        base = self.value(node.base)
        if isinstance(self.facts.values[node.base].type, Pointer):
            base = self.loader(node, base, outer)
        if isinstance(node, tree.Field) and isinstance(outer, Vector):
            columns = components(node.name) if len(node.name) > 1 else components(node.name)[0]
            return lambda run, lanes: base(run, lanes)[:, columns]
        if isinstance(node, tree.Field):
            position = _position(outer, node.name)
            return lambda run, lanes: base(run, lanes)[position]
        element = self._part(node, lambda run, lanes: Local(Slot(lanes, base(run, lanes)), (), (), ()))
        return self.loader(node, element, self.facts.values[node].type)


def _position(struct: AnyType, member: str) -> int:
    if isinstance(struct, Record):
        return list(struct.members).index(member)
    assert isinstance(struct, Struct)
    return struct.positions[member]
