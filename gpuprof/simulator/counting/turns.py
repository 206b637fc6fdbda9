"""Chooses which turns of a long loop are run, and what each stands for."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from gpuprof.simulator.counting.counter import Counter
from gpuprof.simulator.counting.steering import Stage
from gpuprof.wgsl.syntax import tree

FEWEST_TURNS = 2
SHORT_LOOP = 8
# A turn, a workgroup or a step with this many times the work of another is unlike it.
UNLIKE = 2


class TurnSampler:
    """A `Leaper`. A loop's first turns are always run, and show how many more can be afforded."""

    def __init__(self, counter: Counter, stage: Stage, loop_effort: float) -> None:
        self.counter = counter
        self.stage = stage
        self.loop_effort = loop_effort
        self.has_leapt = False
        self._effort_before: dict[tree.For, int] = {}
        self._affordable: dict[tree.For, float] = {}
        # Of each loop's present run: how far apart the turns of its sample are, and the latest two were.
        self._strides: dict[tree.For, int] = {}
        self._gaps: dict[tree.For, int] = {}
        self._outer_weights: list[float] = []
        # Of each loop's present run: the effort at the start of each turn, from the first that stood for others.
        self._starts: dict[tree.For, list[int]] = {}
        self.is_uneven = False

    def begin_turn(self, loop: tree.For, number: int, turns_left: Callable[[], int]) -> int:
        counter = self.counter
        self._outer_weights.append(counter.turn_weight)
        if number == 0:
            self._effort_before[loop] = counter.effort
            self._strides[loop] = self._gaps[loop] = 1
            self._starts[loop] = []
        elif number & (number - 1) == 0 and self._strides[loop] == 1:
            # Since the last look, turns may have grown, or lanes with fewer of them have left.
            self._strides[loop] = self._stride(loop, number, turns_left)
        if self._strides[loop] == 1:
            return 0
        self._compare_turns(self._starts[loop])
        # A turn stands for half of each gap beside it. The last is often unlike the rest, so it has no gap.
        gap = max(1, min(self._strides[loop], turns_left() - 2))
        counter.turn_weight *= (self._gaps[loop] + gap) / 2
        counter.turn_mark += 1
        self._gaps[loop] = gap
        self.has_leapt |= gap > 1
        return gap - 1

    def _compare_turns(self, starts: list[int]) -> None:
        starts.append(self.counter.effort)
        if len(starts) > 2:
            lighter, heavier = sorted((starts[1] - starts[0], starts[-1] - starts[-2]))
            self.is_uneven |= heavier > UNLIKE * lighter

    def end_turn(self) -> None:
        self.counter.turn_weight = self._outer_weights.pop()

    def _may_leap(self, loop: tree.For) -> bool:
        return self.stage.flows.changes[loop].isdisjoint(self.stage.deciders)

    def _stride(self, loop: tree.For, number: int, turns_left: Callable[[], int]) -> int:
        if not self._may_leap(loop):
            return 1
        # Later batches are sized by what the first one took, so they keep to its turns.
        if loop not in self._affordable or self.counter.batches == 1:
            mean_turn = (self.counter.effort - self._effort_before[loop]) / number
            self._affordable[loop] = max(FEWEST_TURNS, self.loop_effort / mean_turn)
        wanted = turns_left() / self._affordable[loop]
        # One that shares a factor with a short cycle in the loop would see only a part of that cycle.
        return next(n for n in itertools.count(int(wanted) + 1) if n % 2 and n % 3 and n % 5) if wanted > 3 else 1


class OneTurnSampler(TurnSampler):
    """The first turn of a loop stands for all that its lanes have in common."""

    def begin_turn(self, loop: tree.For, number: int, turns_left: Callable[[], int]) -> int:
        self._outer_weights.append(self.counter.turn_weight)
        turns = turns_left() if number == 0 and self._may_leap(loop) else 0
        if turns <= SHORT_LOOP:
            return 0
        self.counter.turn_weight *= turns
        self.has_leapt = True
        return turns - 1
