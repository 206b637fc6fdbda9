"""Counts an iteration, or a sample of its steps, workgroups and turns. The same effort always takes the same sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from gpuprof.plan.model import Dispatch
from gpuprof.report.counts import Hardware
from gpuprof.simulator.builtins.atomics import COMPARE_EXCHANGE
from gpuprof.simulator.counting.counter import Counter, TooLong
from gpuprof.simulator.counting.distinct import MOST_SAMPLED_GROUPS
from gpuprof.simulator.counting.ledger import Ledger
from gpuprof.simulator.counting.steering import Stage, Steering
from gpuprof.simulator.counting.turns import UNLIKE, OneTurnSampler, TurnSampler
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.player import Dispatching, Player, Script
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.stops import Waiting
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.syntax import tree

# Of a dispatch's effort, for one run of one loop in the first batch.
LOOP_SHARE = 0.2
# A dispatch this small is one batch.
SMALL_LANES = 2048
FEWEST_GROUPS = 4
# Exact counts are worth this many times the usual effort.
EXACT_WITHIN = 3
# Of an iteration with many steps, the first takes the effort of one in so many.
SAMPLED_STEPS = 4
# The device runs from the start for each.
MOST_FETCHED_STEPS = 8
# The ledger's work for a dispatch, beside what its counter says.
DISPATCH_EFFORT = 500_000

RACING = "Where it goes depends on which invocation reaches an atomic first, so a GPU's counts may differ."
UNEVEN = "Its work is uneven, so the estimates are rough."
FIRST_STEPS = "With no device, the first steps stand for the rest."

# The memory just before the command at an index, from a real device; None if that would take too long.
Fetch = Callable[[int], Memory | None]


@dataclass(frozen=True)
class Effort:
    usual: float
    # Even the smallest sample may need more than is usual. Past this, it is given up.
    most: float


class Census:
    _turn_sampler = TurnSampler

    def __init__(
        self, script: Script, start: Memory, conditions: Conditions, hardware: Hardware, effort: Effort | None
    ) -> None:
        """With no `effort`, it counts everything."""
        self.script = script
        self.plan = script.plan
        self.conditions = conditions
        self.hardware = hardware
        self.effort = effort.usual if effort else math.inf
        self.most_effort = effort.most if effort else math.inf
        self.steering = Steering(script, conditions.subgroup_size)
        self.ledger = Ledger(hardware)
        self.caveats: dict[str, None] = {}
        self._memory = self._lightened(start.fork())
        # The command that the memory is right for, or -1 once a sample has spoilt it.
        self._right_for = 0
        self._spent = 0.0
        # The statements that the present step has run.
        self._reached: set[tree.Node] = set()

    def take(self, deadline: Callable[[], float], fetch: Fetch | None, progress: Callable[[float], None]) -> None:
        """Raises Stop. `deadline` gives that of the next batch, and only guards against a kernel that never ends."""
        self._deadline = deadline
        self._fetch = fetch
        self._progress = progress
        self._step(0, 1.0, self.effort / min(self.plan.repeats, SAMPLED_STEPS))
        if self.plan.repeats > 1:
            self._later_steps(self.plan.repeats - 1)

    def _later_steps(self, left: int) -> None:
        is_whole = self._right_for == len(self.plan.commands)
        steps = self._chosen_steps(left, self._more_steps(left, is_whole))
        is_all = len(steps) == left
        effort = math.inf if is_whole and is_all else max(self._spent, (self.effort - self._spent) / len(steps))
        loads = [self.ledger.scaled]
        # What even steps ran, and odd ones.
        ways: tuple[set[frozenset[tree.Node]], ...] = (set(), set())
        for step in steps:
            before = self.ledger.scaled
            self._reached = set()
            self._step(step, left / len(steps), effort)
            loads.append((self.ledger.scaled - before) * len(steps) / left)
            ways[step % 2].add(frozenset(self._reached))
        if not is_all and (max(map(len, ways)) > 1 or max(loads) > UNLIKE * min(loads)):
            self.caveats[UNEVEN] = None

    def _chosen_steps(self, left: int, count: int) -> list[int]:
        if count < left and self._needs_state and not self._fetch:
            self.caveats[FIRST_STEPS] = None
        elif count == 1:
            return [1 + left // 2]
        elif count < left:
            # In pairs, as even and odd steps often take different ways.
            return [1 + 2 * pair + half for pair in scattered(left // 2, count // 2).tolist() for half in (0, 1)]
        return list(range(1, count + 1))

    def _lightened(self, memory: Memory) -> Memory:
        """Data that steers nothing changes no count, so it is neither made nor copied."""
        for resource in self.plan.resources:
            if resource.name not in self.steering.resources:
                memory.blank(resource.name, resource.size_bytes)
        return memory

    @property
    def _needs_state(self) -> bool:
        return any(map(self.steering.needs_state, self.plan.dispatches))

    def _more_steps(self, left: int, is_whole: bool) -> int:
        affordable = max(SAMPLED_STEPS, self.effort / max(1.0, self._spent) - 1)
        count = left if is_whole and left <= EXACT_WITHIN * affordable else int(min(left, affordable))
        is_fetched = self._needs_state and self._fetch and not (is_whole and count == left)
        return min(count, MOST_FETCHED_STEPS) if is_fetched else count

    def _step(self, step: int, weight: float, effort: float) -> None:
        end = self._spent + effort
        waiting = len(self.plan.dispatches)
        for position, command in enumerate(self.plan.commands):
            index = step * len(self.plan.commands) + position
            is_whole = True
            if isinstance(command, Dispatch):
                self._bring_state(command, index)
                share = max(end - self._spent, effort * waiting / len(self.plan.dispatches) / 2) / waiting
                is_whole = self._dispatch(command, index, weight, share)
                waiting -= 1
            elif self._right_for == index:
                self._memory.transfer(command)
            Player(self.script, self._memory, self.conditions).finish(index)
            self._right_for = index + 1 if is_whole and self._right_for == index else -1

    def _bring_state(self, dispatch: Dispatch, index: int) -> None:
        if self._right_for == index or not self.steering.needs_state(dispatch):
            return
        memory = self._fetch(index) if self._fetch else None
        if not memory:
            raise TooLong(f"{dispatch.name} depends on what earlier dispatches write, and those take too long")
        self._memory = self._lightened(memory)
        self._right_for = index

    def _dispatch(self, dispatch: Dispatch, index: int, weight: float, effort: float) -> bool:
        """Returns whether all of it was run."""
        stage = self.steering.stages[dispatch.pipeline]
        if stage.shares_atomics_among(stage.deciders):
            self.caveats[RACING] = None
        before = self._memory.fork() if stage.code.has_atomics else self._memory
        try:
            return self._count(stage, index, weight, effort, in_order=False)
        except Waiting:
            self._memory = before
            return self._count(stage, index, weight, effort, in_order=True)

    def _count(self, stage: Stage, index: int, weight: float, effort: float, in_order: bool) -> bool:
        is_sample = self.effort < math.inf
        counter = Counter(self.hardware, self.most_effort - self._spent, is_sample)
        sampler = self._turn_sampler(counter, stage, LOOP_SHARE * effort)
        conditions = replace(self.conditions, leaper=sampler if effort < math.inf else None)
        dispatching = Player(self.script, self._memory, conditions, [counter]).start(index)
        total = dispatching.launch.total
        most = 1 if in_order else total if dispatching.launch.coresident else dispatching.code.batch_groups
        if effort == math.inf or in_order or dispatching.launch.coresident or _draws_work(stage):
            if is_sample and total > MOST_SAMPLED_GROUPS:
                raise TooLong("its workgroups depend on one another, and are too many")
            sample: Iterator[tuple[Data, float]] = iter([(np.arange(total), 1.0)])
        else:
            heavy_ends = partial(self._heavy_ends, index, stage, total, effort)
            sample = self._sample(dispatching, counter, effort, heavy_ends)
        for groups, counter.group_weight in sample:
            for start in range(0, groups.size, max(1, most)):
                dispatching.run(groups[start : start + most], self._deadline(), patient=in_order)
                self._progress(self._share_done(index + len(counter.group_weights) / total, counter))
        self._reached |= counter.reached
        if sampler.is_uneven:
            self.caveats[UNEVEN] = None
        self._spent += counter.effort + DISPATCH_EFFORT
        self.ledger.add(dispatching.launch.stage, stage.code, counter, weight)
        return len(counter.group_weights) == total and not sampler.has_leapt

    def _share_done(self, commands: float, counter: Counter) -> float:
        if self.effort == math.inf:
            return commands / self.plan.command_count
        return min(1.0, (self._spent + counter.effort) / self.effort)

    def _sample(
        self, dispatching: Dispatching, counter: Counter, effort: float, heavy_ends: Callable[[float], Iterator[int]]
    ) -> Iterator[tuple[Data, float]]:
        """Workgroups, and how many each stands for. The first and the last are often unlike the rest."""
        total = dispatching.launch.total
        if total <= max(FEWEST_GROUPS, SMALL_LANES // dispatching.launch.size):
            yield np.arange(total), 1.0
            return
        # The one in the middle shows what the rest will cost.
        middle = total // 2
        firsts = np.array([0, middle, total - 1])
        loads = counter.loads = np.zeros(3) if dispatching.code.batch_groups >= 3 else None
        yield firsts, 1.0
        counter.loads = None
        each = counter.lane_effort / 2 + counter.call_effort / dispatching.code.batch_groups
        affordable = int((effort - counter.effort - counter.call_effort) / each)
        # From here, workgroups are numbered without those three.
        rest = total - 3
        count = rest if rest <= EXACT_WITHIN * affordable else max(FEWEST_GROUPS, affordable)
        count = min(count, MOST_SAMPLED_GROUPS // 2)
        edges = [0, rest]
        if count < rest and loads is not None and loads[[0, 2]].max() > UNLIKE * loads[1]:
            edges = sorted({0, rest, *(min(edge, rest) for edge in heavy_ends(loads[1]))})
        for start, end in pairwise(edges):
            taken = min(end - start, max(FEWEST_GROUPS, count // (len(edges) - 1)))
            groups = 1 + start + scattered(end - start, taken)
            yield groups + (groups >= middle), (end - start) / taken

    def _heavy_ends(self, index: int, stage: Stage, total: int, effort: float, usual_load: float) -> Iterator[int]:
        """Where a run of heavy workgroups from either end gives out. An even scatter might miss them all."""
        distances = 2 ** np.arange((total // 2).bit_length())[: stage.code.batch_groups // 2]
        distances = distances[distances < total // 2]
        probe = Counter(self.hardware, self.most_effort, is_sample=True)
        loads = probe.loads = np.zeros(2 * distances.size)
        conditions = replace(self.conditions, leaper=self._turn_sampler(probe, stage, LOOP_SHARE * effort))
        dispatching = Player(self.script, self._memory.fork(), conditions, [probe]).start(index)
        dispatching.run(np.concatenate([distances, total - 1 - distances]), self._deadline())
        from_start, from_end = (distances[side > UNLIKE * usual_load] for side in loads.reshape(2, -1))
        if from_start.size:
            yield 2 * int(from_start[-1])
        if from_end.size:
            yield max(0, total - 3 - 2 * int(from_end[-1]))


class Glimpse(Census):
    """A small sample that does not depend on the code, so that two versions of a kernel can be compared."""

    _turn_sampler = OneTurnSampler

    def _more_steps(self, left: int, is_whole: bool) -> int:
        return 1

    def _sample(
        self, dispatching: Dispatching, counter: Counter, effort: float, heavy_ends: Callable[[float], Iterator[int]]
    ) -> Iterator[tuple[Data, float]]:
        launch = dispatching.launch
        if count := min(launch.total, max(FEWEST_GROUPS, SMALL_LANES // launch.size)):
            yield scattered(launch.total, count), launch.total / count


def _draws_work(stage: Stage) -> bool:
    """From a queue that its workgroups share. A few of them would then do the work of all."""
    ending = stage.flows.sources_of(stage.flows.ending())
    return stage.shares_atomics_among(ending) and COMPARE_EXCHANGE not in stage.code.called


def scattered(total: int, count: int) -> Data:
    """One from each of `count` equal stretches, at places that follow no short cycle."""
    edges = np.arange(count + 1) * total // count
    shares = (0.5 + np.arange(count) * (math.sqrt(5) - 1) / 2) % 1
    return np.asarray(edges[:-1] + (shares * np.diff(edges)).astype(np.int64))
