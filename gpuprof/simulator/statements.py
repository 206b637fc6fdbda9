"""Compiles statements and functions to closures. Lanes that take different ways take them one after another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from gpuprof.simulator.builtins import atomics, catalog
from gpuprof.simulator.builtins.site import Site
from gpuprof.simulator.expressions import ExpressionCompiler, Invoke
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.loops import FIRST_LOOK, LoopWatch
from gpuprof.simulator.run import Evaluate, Execute, Run, Turning
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, leaves, merged, zero
from gpuprof.simulator.variables import Slot
from gpuprof.wgsl.semantics.conversions import loaded, scalar_of
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Type, Unknown, Vector
from gpuprof.wgsl.syntax import tree


class Compiler(ExpressionCompiler):
    def __init__(self, reflection: Reflection, subgroup_size: int) -> None:
        super().__init__(reflection, subgroup_size)
        # The most that one lane holds in each slot. Blocks that follow one another share theirs.
        self.slot_bytes: list[int] = []
        self._next_slot = 0
        self._functions: dict[tree.Function, Invoke] = {}

    def function(self, function: tree.Function) -> Invoke:
        """Those that it calls must have been compiled, as its slots follow theirs."""
        if function in self._functions:
            return self._functions[function]
        self.typer.type_body(function)
        self._next_slot = len(self.slot_bytes)
        slots = [self._declare(parameter) for parameter in function.parameters]
        body = self._sequence(function.body.items)

        def invoke(run: Run, lanes: Lanes, arguments: Sequence[Value]) -> Value:
            run.check_time()
            for hook in run.hooks.enter:
                hook(function, lanes)
            for parameter, slot, argument in zip(function.parameters, slots, arguments, strict=True):
                run.slots[slot] = Slot(lanes, argument)
                run.made(parameter, lanes, argument)
            outer = run.returned
            returned = run.returned = []
            body(run, lanes)
            run.returned = outer
            for hook in run.hooks.leave:
                hook(function, lanes)
            return merged(lanes, returned) if function.result else None

        self._functions[function] = invoke
        return invoke

    def private(self, variable: tree.Variable) -> Execute:
        self._next_slot = len(self.slot_bytes)
        return self._declaration(variable)

    def _declare(self, declaration: tree.Declaration) -> int:
        slot = self.slots[declaration] = self._next_slot
        self._next_slot += 1
        type_ = self.facts.declared[declaration].type
        try:
            size = (
                type_.size
                if isinstance(type_, Type)
                else sum(a.nbytes for a in leaves(zero(type_, self.subgroup_size)))
            )
        except NotSimulated:
            size = np.dtype(np.intp).itemsize
        self.slot_bytes += [0] * (self._next_slot - len(self.slot_bytes))
        self.slot_bytes[slot] = max(self.slot_bytes[slot], size)
        return slot

    @contextmanager
    def _scope(self) -> Iterator[None]:
        first = self._next_slot
        yield
        self._next_slot = first

    def _block(self, block: tree.Block) -> Execute:
        with self._scope():
            return self._sequence(block.items)

    def _sequence(self, items: Sequence[tree.Item]) -> Execute:
        steps = [(item if _is_simple(item) else None, self._statement(item)) for item in items if _runs(item)]

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            going: Lanes | None = lanes
            for item, step in steps:
                if item:
                    for hook in run.hooks.statement:
                        hook(item, going)
                if (going := step(run, going)) is None:  # type: ignore[arg-type]
                    break
            return going

        return execute

    def _statement(self, node: tree.Item) -> Execute:
        try:
            match node:
                case tree.Block():
                    return self._block(node)
                case tree.Variable():
                    return self._declaration(node)
                case tree.Assignment(target=None):
                    return _for_effects(self.value(node.value, is_used=False))
                case tree.Assignment() | tree.Increment():
                    return self._assignment(node)
                case tree.CallStatement():
                    return _for_effects(self.value(node.call, is_used=False))
                case tree.If():
                    return self._if(node)
                case tree.Switch():
                    return self._switch(node)
                case tree.For() | tree.While() | tree.Loop():
                    with self._scope():
                        return self._loop(node)
                case tree.Return():
                    return self._return(node)
                case tree.Break():
                    return self._break(node)
                case tree.Continue():
                    return lambda run, lanes: run.continued.append(lanes)
            raise NotSimulated("gpuprof cannot read one of its statements")
        except NotSimulated as reason:
            return self.refusal(node, reason.message)

    def _declaration(self, node: tree.Variable) -> Execute:
        slot = self._declare(node)
        if node.value:
            initial = self.value(node.value)
        else:
            blank = zero(self.facts.declared[node].type, self.subgroup_size)
            initial = lambda run, lanes: blank  # noqa: E731

        def execute(run: Run, lanes: Lanes) -> Lanes:
            value = initial(run, lanes)
            run.slots[slot] = Slot(lanes, value)
            if run.hooks.made:
                run.made(node, lanes, value)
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
        with self._scope():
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
            one = np.ones_like(zero(type_, 1))
            return catalog.operator(
                Site(node, node.operator[0], (old, lambda run, lanes: one), (type_, type_), type_, self.subgroup_size)
            )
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
        new_value = self._new_value(node, self.value(target))

        def execute(run: Run, lanes: Lanes) -> Lanes:
            whole = reference(run, lanes)
            value = new_value(run, lanes)
            for position, column in enumerate(columns):
                part = whole.part(vector, np.array([column]), whole.strays)
                part.store(run, lanes, target, scalar_of(vector), value[:, position])
            run.made(node, lanes, value, whole)
            return lanes

        return execute

    def _test(self, condition: tree.Expression) -> Evaluate:
        test = self.value(condition)

        def evaluate(run: Run, lanes: Lanes) -> Value:
            value = test(run, lanes)
            if run.hooks.made:
                run.made(condition, lanes, value)
            return value

        return evaluate

    def _if(self, node: tree.If) -> Execute:
        branches = [(b.condition and self._test(b.condition), self._block(b.body)) for b in node.branches]

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            rest = lanes
            after = []
            for position, (test, body) in enumerate(branches):
                mask = test(run, rest) if test else None
                taken = rest if mask is None else rest.where(mask)
                if taken is None:
                    continue
                after.append(body(run, taken))
                if taken is rest:
                    return lanes.joined(after)
                if position == 0 and len(branches) == 1 and after[0] and after[0].count == taken.count:
                    return lanes
                rest = Lanes(lanes.batch, rest.ids[~mask])  # type: ignore[operator]
            return lanes.joined([*after, rest])

        return execute

    def _switch(self, node: tree.Switch) -> Execute:
        subject = self._test(node.subject)
        cases = [(case.is_default, [*map(self.value, case.selectors)], self._block(case.body)) for case in node.cases]

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            value = subject(run, lanes)
            masks = [np.isin(value, [each(run, lanes) for each in selectors]) for _, selectors, _ in cases]
            unmatched = ~np.logical_or.reduce(masks)
            outer = run.broken
            broken = run.broken = []
            after = []
            for mask, (is_default, _, body) in zip(masks, cases, strict=True):
                if taken := lanes.where(mask | unmatched if is_default else mask):
                    after.append(body(run, taken))
            run.broken = outer
            return lanes.joined([*after, *broken])

        return execute

    def _loop(self, node: tree.For | tree.While | tree.Loop) -> Execute:
        first = node.first if isinstance(node, tree.For) else None
        start = self._sequence([first] if first else [])
        counter = self.slots.get(first) if isinstance(first, tree.Variable) else None
        test = self._test(node.condition) if not isinstance(node, tree.Loop) and node.condition else None
        body = self._sequence([item for item in node.body.items if not isinstance(item, tree.Continuing)])
        endings = [item.body for item in node.body.items if isinstance(item, tree.Continuing)]
        ending = self._sequence([node.update] if isinstance(node, tree.For) and node.update else endings)
        watch = LoopWatch(node, self.names, self.slots)

        def turn(run: Run, lanes: Lanes) -> Lanes | None:
            if test:
                mask = test(run, lanes)
                going = lanes.where(mask)
                if going is not lanes:
                    run.broken.append(lanes.where(~mask))  # type: ignore[arg-type]
                if going is None:
                    return None
                lanes = going
            run.continued = []
            going = body(run, lanes)
            if run.continued:
                going = lanes.joined([going, *run.continued])
            if going and counter is not None and going.count < run.slots[counter].lanes.count:
                # Those that have left never see it again, so the rest can still share one row.
                run.slots[counter] = Slot(going, run.slots[counter].read(going))
            return going and ending(run, going)

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            outer = run.broken, run.continued
            broken = run.broken = []
            turning = Turning(node)
            run.loops.append(turning)
            going = start(run, lanes)
            look = FIRST_LOOK
            while going:
                run.check_time()
                for hook in run.hooks.turn:
                    hook(node, going, turning.turns)
                before = watch.state(run, going) if turning.turns == look else None
                going = turn(run, going)
                turning.turns += 1
                if before and going:
                    watch.judge(run, going, before, look)
                    look *= 2
            run.loops.pop()
            run.broken, run.continued = outer
            return lanes.joined(broken)

        return execute

    def _break(self, node: tree.Break) -> Execute:
        if not node.condition:
            return lambda run, lanes: run.broken.append(lanes)
        test = self._test(node.condition)

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            mask = test(run, lanes)
            if leaving := lanes.where(mask):
                run.broken.append(leaving)
            return lanes.where(~mask)

        return execute

    def _return(self, node: tree.Return) -> Execute:
        result = self.value(node.value) if node.value else None

        def execute(run: Run, lanes: Lanes) -> None:
            if result:
                value = result(run, lanes)
                run.made(node, lanes, value)
                run.returned.append((lanes, value))

        return execute


def _runs(item: tree.Item) -> bool:
    return not isinstance(item, tree.Assertion) and not (
        isinstance(item, tree.Variable) and item.kind is tree.Kind.CONST
    )


def _is_simple(item: tree.Item) -> bool:
    return not isinstance(item, tree.Block | tree.If | tree.Switch | tree.For | tree.While | tree.Loop)


def _for_effects(evaluate: Evaluate) -> Execute:
    def execute(run: Run, lanes: Lanes) -> Lanes:
        evaluate(run, lanes)
        return lanes

    return execute
