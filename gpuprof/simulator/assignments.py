"""Compiles what declares and changes variables, and gives each variable its slot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gpuprof.simulator.builtins import atomics, catalog
from gpuprof.simulator.builtins.site import Site
from gpuprof.simulator.expressions import ExpressionCompiler
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.references import Local
from gpuprof.simulator.run import Evaluate, Execute, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, leaves, zero
from gpuprof.simulator.variables import Slot
from gpuprof.wgsl.semantics.conversions import loaded
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import AnyType, Type, Unknown, Vector
from gpuprof.wgsl.syntax import tree


class AssignmentCompiler(ExpressionCompiler):
    def __init__(self, reflection: Reflection, subgroup_size: int) -> None:
        super().__init__(reflection, subgroup_size)
        # The most that one lane holds in each slot. Blocks that follow one another share theirs.
        self.slot_bytes: list[int] = []
        self._next_slot = 0

    def private(self, variable: tree.Variable) -> Execute:
        self._skip_used_slots()
        return self._declaration(variable)

    def _skip_used_slots(self) -> None:
        self._next_slot = len(self.slot_bytes)

    def _declare(self, declaration: tree.Declaration) -> int:
        slot = self.slots[declaration] = self._spare_slot()
        self._next_slot += 1
        self.slot_bytes[slot] = max(self.slot_bytes[slot], self._size_bytes(self.facts.declared[declaration].type))
        return slot

    def _size_bytes(self, type_: AnyType) -> int:
        if isinstance(type_, Type):
            return type_.size
        try:
            return sum(array.nbytes for array in leaves(zero(type_, self.subgroup_size)))
        except NotSimulated:
            return np.dtype(np.intp).itemsize

    @contextmanager
    def _scope(self) -> Iterator[None]:
        first = self._next_slot
        yield
        self._next_slot = first

    def _declaration(self, node: tree.Variable) -> Execute:
        slot = self._declare(node)
        type_ = self.facts.declared[node].type
        initial = self.value(node.value) if node.value else _always(zero(type_, self.subgroup_size))

        def execute(run: Run, lanes: Lanes) -> Lanes:
            value = initial(run, lanes)
            run.slots[slot] = Slot(lanes, value)
            if run.hooks.made:
                run.made(node, lanes, value, Local(run.slots[slot], (), (), ()))
            return lanes

        return execute

    def _assignment(self, node: tree.Assignment | tree.Increment) -> Execute:
        assert node.target
        target = tree.bare(node.target)
        type_ = self.facts.values[target].type
        if isinstance(type_, Unknown):
            raise NotSimulated(type_.reason.message)
        if columns := self.swizzle_of(target):
            return self._swizzled(node, target, columns)
        reference = self.reference(target)
        if (slot := self.slot_of(target)) is not None:
            changed = self._new_value(node, self.value(target))

            def set_variable(run: Run, lanes: Lanes) -> Lanes:
                value = changed(run, lanes)
                run.slots[slot].write(lanes, value)
                if run.hooks.made:
                    run.made(node, lanes, value, reference(run, lanes))
                return lanes

            return set_variable
        # The target's indices are worked out once, though `+=` both reads and writes it.
        held = self._spare_slot()
        new_value = self._new_value(node, self.loader(target, lambda run, lanes: run.slots[held].value, type_))
        is_atomic = atomics.is_atomic(type_)

        def execute(run: Run, lanes: Lanes) -> Lanes:
            place = reference(run, lanes)
            run.slots[held] = Slot(lanes, place)
            value = new_value(run, lanes)
            if is_atomic:
                atomics.perform(run, lanes, target, atomics.STORE, place, type_, [value], is_used=False)
            else:
                place.store(run, lanes, target, type_, value)
            if run.hooks.made:
                run.made(node, lanes, value, place)
            return lanes

        return execute

    def _spare_slot(self) -> int:
        self.slot_bytes += [0] * (self._next_slot + 1 - len(self.slot_bytes))
        return self._next_slot

    def _new_value(self, node: tree.Assignment | tree.Increment, old: Evaluate) -> Evaluate:
        assert node.target
        type_ = loaded(self.facts.values[node.target].type)
        if isinstance(node, tree.Increment):
            one = _always(np.ones_like(zero(type_, 1)))
            return catalog.operator(Site(node, node.operator[0], (old, one), (type_, type_), type_, self.subgroup_size))
        value = self.value(node.value)
        if node.operator == "=":
            return value
        types = type_, loaded(self.facts.used_as(node.value))
        return catalog.operator(Site(node, node.operator[:-1], (old, value), types, type_, self.subgroup_size))

    def _swizzled(self, node: tree.Assignment | tree.Increment, target: tree.Expression, columns: list[int]) -> Execute:
        """Dawn can assign to several components at once."""
        assert isinstance(target, tree.Field)
        vector = self.type_within(target.base)
        assert isinstance(vector, Vector)
        reference = self.reference(target.base)
        held = self._spare_slot()
        old = self.loader(target, lambda run, lanes: run.slots[held].value, vector)
        new_value = self._new_value(node, lambda run, lanes: old(run, lanes)[:, columns])

        def execute(run: Run, lanes: Lanes) -> Lanes:
            whole = reference(run, lanes)
            run.slots[held] = Slot(lanes, whole)
            value = new_value(run, lanes)
            for position, column in enumerate(columns):
                part = whole.part(vector, np.array([column]), whole.strays)
                part.store(run, lanes, target, vector.element, value[:, position])
            run.made(node, lanes, value, whole)
            return lanes

        return execute


def _always(value: Value) -> Evaluate:
    return lambda run, lanes: value
