"""Passing over some turns of a counted loop, for a sample of its work. The values that it makes are then wrong."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.observer import Hooks
from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.syntax import tree

if TYPE_CHECKING:
    from gpuprof.simulator.run import Evaluate, Execute, Run

_DIRECTIONS = {"<": 1, "<=": 1, ">": -1, ">=": -1}
_NO_HOOKS = Hooks(())


class Leaper(Protocol):
    def begin_turn(self, loop: tree.For, number: int, turns_left: Callable[[], int]) -> int:
        """How many turns to pass over after this one. `turns_left` is what every lane still has, with this one."""

    def end_turn(self) -> None: ...


@dataclass(frozen=True)
class Leap:
    """Of a loop like `for (var i = first; i < end; i += step)`, whose body leaves `i`, `end` and `step` alone."""

    loop: tree.For
    counter: int
    comparison: str
    end: Evaluate
    step: Evaluate
    sign: int

    @staticmethod
    def of(loop: tree.Item, names: Names, slot: int, value: Callable[[tree.Expression], Evaluate]) -> Leap | None:
        """`slot` is the counter's. That the body changes nothing which steers is for the `Leaper` to know."""
        if not isinstance(loop, tree.For) or not loop.condition:
            return None

        def is_counter(node: tree.Node | None) -> bool:
            return isinstance(node, tree.Name) and names.target(node) is loop.first

        test = tree.bare(loop.condition)
        if not (isinstance(test, tree.Binary) and test.operator in _DIRECTIONS and is_counter(test.left)):
            return None
        operator, step = _change(loop.update, is_counter)
        parts = [node for part in (test.right, step) if part for node in tree.walk(part)]
        calls = (node.callee.text for node in parts if isinstance(node, tree.Call))
        if not operator or any(map(is_counter, parts)) or any(name.startswith("atomic") for name in calls):
            return None
        for node in tree.walk(loop.body):
            target = node.operand if isinstance(node, tree.Unary) and node.operator == "&" else None
            if isinstance(node, tree.Break | tree.Return) or is_counter(target or getattr(node, "target", None)):
                return None
        amount = value(step) if step else lambda run, lanes: np.ones(1, np.int64)
        return Leap(loop, slot, test.operator, value(test.right), amount, 1 if operator == "+" else -1)

    def turn(self, run: Run, lanes: Lanes, leaper: Leaper, number: int, turn: Execute) -> Lanes | None:
        # The loop's own code works out its end and its step too, and that is what observers hear of.
        unwatched = copy.copy(run)
        unwatched.hooks = _NO_HOOKS
        passed_over = leaper.begin_turn(self.loop, number, partial(self._turns_left, unwatched, lanes))
        going = turn(run, lanes)
        leaper.end_turn()
        if going and passed_over:
            self._pass_over(unwatched, going, passed_over)
        return going

    def _turns_left(self, run: Run, lanes: Lanes) -> int:
        now = run.slots[self.counter].read(lanes)
        if now.dtype.kind not in "iu":
            return 0
        direction = _DIRECTIONS[self.comparison]
        distance = direction * (self.end(run, lanes).astype(np.int64) - now) + self.comparison.endswith("=")
        step = direction * self.sign * self.step(run, lanes).astype(np.int64)
        return int(np.min(-(-distance // step))) if (step > 0).all() else 0

    def _pass_over(self, run: Run, lanes: Lanes, turns: int) -> None:
        slot = run.slots[self.counter]
        now = slot.read(lanes)
        slot.write(lanes, (now + self.sign * turns * self.step(run, lanes).astype(np.int64)).astype(now.dtype))


def _change(update: tree.Item | None, is_counter: Callable[[tree.Node], bool]) -> tuple[str, tree.Expression | None]:
    """Plus or minus, and by how much if that is not 1. Of any other update, the operator is empty."""
    if not isinstance(update, tree.Assignment | tree.Increment) or not update.target or not is_counter(update.target):
        return "", None
    if isinstance(update, tree.Increment):
        return update.operator[0], None
    if update.operator in ("+=", "-="):
        return update.operator[0], update.value
    sum_ = update.value
    if update.operator == "=" and isinstance(sum_, tree.Binary) and sum_.operator in ("+", "-"):
        return (sum_.operator, sum_.right) if is_counter(sum_.left) else ("", None)
    return "", None
