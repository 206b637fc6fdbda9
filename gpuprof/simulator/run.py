"""The state of the lanes that run together, which compiled code is handed."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.value_text import spell_id
from gpuprof.simulator.lanes import Lanes, Launch
from gpuprof.simulator.leaps import Leaper
from gpuprof.simulator.observer import Hooks, Undefined
from gpuprof.simulator.stops import OutOfTime
from gpuprof.simulator.values import Value, mapped, widened
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.syntax import tree


@dataclass(frozen=True)
class Conditions:
    """What WGSL leaves to the GPU."""

    subgroup_size: int = 32
    # Lanes reach an atomic last one first.
    backwards: bool = False
    # What the stray read or the undefined result at each of these places gives, in place of zero or NaN.
    substitutes: Mapping[Location, float] = field(default_factory=dict)
    # At these places, each scalar of each read is another number, between the substitute and its double.
    scattered: Collection[Location] = ()
    # At these places a stray read gives a real element. From an array's length and a count of lanes, their indices.
    landings: Mapping[Location, Callable[[int, int], Data]] = field(default_factory=dict)
    # With one, only a sample of a long loop's turns may be run.
    leaper: Leaper | None = None


@dataclass
class Turning:
    """A loop that is running."""

    node: tree.Item
    # Those that began its latest turn.
    lanes: Lanes
    turns: int = 0

    @property
    def who(self) -> str:
        first = f"invocation {spell_id(self.lanes.invocation(0).id)}"
        return f"{first} and {self.lanes.count - 1:,} more" if self.lanes.count > 1 else first


class Run:
    def __init__(
        self, launch: Launch, slots: int, bound: Mapping[tree.Variable, Any], hooks: Hooks, conditions: Conditions
    ) -> None:
        self.launch = launch
        # WGSL has no recursion, so each declaration has one place here.
        self.slots: list[Any] = [None] * slots
        # The region, texture or sampler of each module-scope variable.
        self.bound = bound
        self.hooks = hooks
        self.conditions = conditions
        # By `time.monotonic()`.
        self.deadline = math.inf
        # It goes on with a loop that seems to wait for other invocations, unless that is certain to be in vain.
        self.patient = False
        # Lets the other lanes of the same workgroups catch up, where they run apart.
        self.meet: Callable[[], None] = lambda: None
        # The lanes that have left the innermost construct of each kind.
        self.broken: list[Lanes] = []
        self.continued: list[Lanes] = []
        self.returned: list[tuple[Lanes, Value]] = []
        self.loops: list[Turning] = []
        # Counts the writes to shared memory.
        self.changes = 0
        # The addresses that the latest atomic read.
        self.polled: Data | None = None
        # numpy has seen an overflow or an invalid operation since this was cleared.
        self.flagged = False

    def flag(self, *_: object) -> None:
        self.flagged = True

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            if loop := max(self.loops, key=lambda turning: turning.turns, default=None):
                raise OutOfTime(self.launch.locate(loop.node), loop.turns, loop.who)
            raise OutOfTime

    def _landing(self, node: tree.Node) -> Callable[[int, int], Data] | None:
        return self.conditions.landings.get(self.launch.locate(node)) if self.conditions.landings else None

    def landed(self, node: tree.Node, mask: Data, index: Data, length: int) -> Data:
        """With each stray index, in the rows of `mask`, replaced by one that is within bounds."""
        landing = self._landing(node)
        return np.where(mask, landing(length, mask.size).astype(index.dtype) if landing else 0, index)

    def substituted(self, node: tree.Node, mask: Data, value: Value, usual: float | None = None) -> Value:
        """With the rows of `mask` set as the conditions say for this place, or else to `usual`."""
        if self._landing(node):
            return value
        substitutes = self.conditions.substitutes
        number = substitutes.get(self.launch.locate(node), usual) if substitutes else usual
        if number is None:
            return value

        is_scattered = bool(substitutes) and self.launch.locate(node) in self.conditions.scattered

        def fill(array: Data) -> Data:
            chosen = widened(mask, array.ndim)
            numbers = np.array(number)
            if is_scattered:
                numbers = numbers * self._random.uniform(1, 2, np.broadcast_shapes(chosen.shape, array.shape))
            if array.dtype.kind in "iu":
                numbers = numbers.astype(np.int64)
            return np.where(chosen, numbers.astype(array.dtype), array)

        return mapped(fill, value)

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def undefined(self, event: Undefined, result: Value) -> Value:
        for hook in self.hooks.undefined:
            hook(event)
        return self.substituted(event.node, event.mask, result)

    def barrier(self, node: tree.Node, function: str, lanes: Lanes) -> None:
        for hook in self.hooks.barrier:
            hook(node, function, lanes)
        if function != "subgroupBarrier":
            self.meet()

    def made(self, node: tree.Node, lanes: Lanes, value: Value, target: Value = None) -> None:
        for hook in self.hooks.made:
            hook(node, lanes, value, target)


# Compiled code. A statement returns the lanes that go on to the next.
Evaluate = Callable[[Run, Lanes], Value]
Execute = Callable[[Run, Lanes], Lanes | None]
