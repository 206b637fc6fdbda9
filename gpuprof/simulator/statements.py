"""Compiles statements and functions to closures. Lanes that take different ways take them one after another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from gpuprof.simulator.assignments import AssignmentCompiler
from gpuprof.simulator.expressions import Invoke
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.leaps import Leap
from gpuprof.simulator.loops import FIRST_LOOK, LoopWatch
from gpuprof.simulator.run import Evaluate, Execute, Run, Turning
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, merged
from gpuprof.simulator.variables import Slot
from gpuprof.wgsl.semantics.constants import NotConstant
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree

_ALL = np.ones(1, bool)


class Compiler(AssignmentCompiler):
    def __init__(self, reflection: Reflection, subgroup_size: int) -> None:
        super().__init__(reflection, subgroup_size)
        self._functions: dict[tree.Function, Invoke] = {}

    def function(self, function: tree.Function) -> Invoke:
        """Those that it calls must have been compiled, as its slots follow theirs."""
        if function in self._functions:
            return self._functions[function]
        self.typer.type_body(function)
        self._skip_used_slots()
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

    def _block(self, block: tree.Block) -> Execute:
        with self._scope():
            return self._sequence(block.items)

    def _sequence(self, items: Sequence[tree.Item]) -> Execute:
        steps = [(item if _is_simple(item) else None, self._statement(item)) for item in items if _runs(item)]

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            for item, step in steps:
                if item:
                    for hook in run.hooks.statement:
                        hook(item, lanes)
                going = step(run, lanes)
                if going is None:
                    return None
                lanes = going
            return lanes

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
        except NotConstant as reason:
            return self.refusal(*reason.problem)
        except NotSimulated as reason:
            return self.refusal(node, reason.message)

    def _test(self, condition: tree.Expression) -> Evaluate:
        test = self.value(condition)

        def evaluate(run: Run, lanes: Lanes) -> Value:
            for hook in run.hooks.reach:
                hook(condition, lanes)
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
                mask = test(run, rest) if test else _ALL
                taken = rest.where(mask)
                if taken is None:
                    continue
                after.append(body(run, taken))
                if taken is rest:
                    return lanes.joined(after)
                if position == 0 and len(branches) == 1 and after[0] and after[0].count == taken.count:
                    return lanes
                rest = Lanes(lanes.batch, rest.ids[~mask])
            return lanes.joined([*after, rest])

        return execute

    def _switch(self, node: tree.Switch) -> Execute:
        subject = self._test(node.subject)
        bodies = [self._block(case.body) for case in node.cases]
        default = next(position for position, case in enumerate(node.cases) if case.is_default)
        positions = {
            int(self.typer.constants.value(selector)): position
            for position, case in enumerate(node.cases)
            for selector in case.selectors
        }

        def ways(lanes: Lanes, value: Data) -> Iterator[tuple[Execute, Lanes]]:
            if len(value) == 1:
                yield bodies[positions.get(value.item(), default)], lanes
                return
            chosen = np.full(len(value), default)
            for selector, position in positions.items():
                chosen[value == selector] = position
            for position, body in enumerate(bodies):
                if taken := lanes.where(chosen == position):
                    yield body, taken

        def execute(run: Run, lanes: Lanes) -> Lanes | None:
            value = subject(run, lanes)
            outer = run.broken
            broken = run.broken = []
            after = [body(run, taken) for body, taken in ways(lanes, value)]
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
        watch = LoopWatch(node, self.typer, self.slots)
        leap = None if counter is None else Leap.of(node, self.names, counter, self.value)

        def turn(run: Run, lanes: Lanes) -> Lanes | None:
            if test:
                mask = test(run, lanes)
                going = lanes.where(mask)
                if going is not lanes and (leaving := lanes.where(~mask)):
                    run.broken.append(leaving)
                if going is None:
                    return None
                lanes = going
            run.continued = []
            for hook in run.hooks.reach:
                hook(node.body, lanes)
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
            turning = Turning(node, lanes)
            run.loops.append(turning)
            going = start(run, lanes)
            look = FIRST_LOOK
            while going:
                turning.lanes = going
                run.check_time()
                for hook in run.hooks.turn:
                    hook(node, going, turning.turns)
                before = watch.state(run, going) if turning.turns == look else None
                leaper = run.conditions.leaper
                going = leap.turn(run, going, leaper, turning.turns, turn) if leaper and leap else turn(run, going)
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
