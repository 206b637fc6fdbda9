"""Simulates as much of an iteration as a budget allows, and can play that same part again under other conditions."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gpuprof.plan.model import Dispatch
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.observer import Observer
from gpuprof.simulator.player import Dispatching, Player, Script, turns_of
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.sampling import EdgesFirst, InOrder
from gpuprof.simulator.stops import Stop, Waiting
from gpuprof.wgsl.semantics.layout import Data

# A batch this small takes little longer than one workgroup would, and shows what the rest will cost.
FIRST_LANES = 4096
GROWTH = 8
PROGRESS_S = 0.1
# Of the budget, for the device to run up to the last step.
FETCHING_SHARE = 0.2

# The memory just before the command at an index, from a real device; None if that would take over so many seconds.
Fetch = Callable[[int, float], Memory | None]


@dataclass
class Visit:
    """A command that was played. Of a dispatch, it has the batches that ran to their end."""

    index: int
    # What it started from, if that was not what the visit before it left.
    fetched: Memory | None = None
    batches: list[Data] = field(default_factory=list)
    workgroups: int = 0
    # Its workgroups wait for earlier ones, and so ran one at a time.
    in_order: bool = False

    @property
    def done(self) -> int:
        return sum(batch.size for batch in self.batches)


class Tour:
    def __init__(self, script: Script, start: Memory, conditions: Conditions, timeout_s: float) -> None:
        self.script = script
        self.plan = script.plan
        self.start = start
        self.conditions = conditions
        # For any one batch.
        self.timeout_s = timeout_s
        self.visits: list[Visit] = []
        # What the last visit left.
        self.memory = start
        self.is_complete = False
        # Why it ended early, unless that was only its budget.
        self.stop: Stop | None = None
        self._budget_s = self._deadline = math.inf
        self._progress: Callable[[float], None] = lambda share: None
        self._told_at = 0.0

    @property
    def share(self) -> float:
        """Of all workgroups. An `indirect` stage is taken to have as many at each step as when it was last seen."""
        if self.is_complete:
            return 1.0
        width = len(self.plan.commands)
        each = [math.prod(c.workgroups) if isinstance(c, Dispatch) else 0 for c in self.plan.commands]
        for visit in self.visits:
            each[visit.index % width] = visit.workgroups
        unseen = self.plan.repeats * sum(each) - sum(each[visit.index % width] for visit in self.visits)
        total = unseen + sum(visit.workgroups for visit in self.visits)
        done = sum(visit.done for visit in self.visits)
        return done / max(total, done + 1)

    def go(
        self,
        observers: Sequence[Observer],
        progress: Callable[[float], None],
        budget_s: float = math.inf,
        fetch: Fetch = lambda index, seconds: None,
    ) -> None:
        """If the whole will not fit, it takes a sample of each dispatch of the first and the last steps."""
        self._progress = progress
        self._told_at = time.monotonic()
        self._budget_s = budget_s
        self._deadline = self._told_at + budget_s
        player = Player(self.script, self.start.fork(), self.conditions, observers)
        try:
            self.is_complete = self._play(player, fetch)
        except Stop as stop:
            self.stop = stop
        self.memory = player.memory

    def _play(self, player: Player, fetch: Fetch) -> bool:
        width = len(self.plan.commands)
        last_step = self.plan.command_count - width
        is_complete = is_exact = True
        step_started = time.monotonic()
        index = 0
        while index < self.plan.command_count:
            visit = Visit(index)
            command = player.command(index)
            if isinstance(command, Dispatch) and not is_exact:
                if not (memory := fetch(index, self._deadline - time.monotonic())):
                    return False
                visit.fetched = memory
                player.memory = memory.fork()
                for observer in player.observers:
                    observer.skip()
                is_exact = True
            if is_exact:
                self.visits.append(visit)
                if isinstance(command, Dispatch):
                    self._dispatch(player, visit)
                    is_exact = visit.done == visit.workgroups
                else:
                    player.transfer(command)
                player.finish(index)
            index += 1
            if index % width == 0 and index < last_step:
                now = time.monotonic()
                if not is_exact or not self._has_time_to_go_on(now - step_started, index):
                    index = last_step
                    is_exact = False
                step_started = now
            is_complete &= is_exact
        return is_complete

    def _has_time_to_go_on(self, step_s: float, index: int) -> bool:
        """With the next step, and still reach the last."""
        left_s = self._deadline - time.monotonic()
        steps = self.plan.repeats - index // len(self.plan.commands)
        return left_s >= min(steps * step_s, 2 * step_s + FETCHING_SHARE * self._budget_s)

    def _dispatch(self, player: Player, visit: Visit) -> None:
        dispatch = player.command(visit.index)
        assert isinstance(dispatch, Dispatch)
        may_wait = self.script.code(dispatch, self.conditions.subgroup_size).has_atomics
        before = player.memory.fork() if may_wait else None
        try:
            self._sample(player.start(visit.index), visit)
        except Waiting:
            player.memory = before or player.memory
            visit.batches = []
            visit.in_order = True
            self._sample(player.start(visit.index), visit)

    def _sample(self, dispatching: Dispatching, visit: Visit) -> None:
        launch = dispatching.launch
        visit.workgroups = launch.total
        most = 1 if visit.in_order else launch.total if launch.coresident else dispatching.code.batch_groups
        is_small = launch.total * launch.size <= FIRST_LANES
        is_whole = self._deadline == math.inf or launch.coresident or is_small
        order = InOrder(launch.counts) if is_whole or visit.in_order else EdgesFirst(launch.counts)
        count = most if is_whole else min(most, max(order.leaders, FIRST_LANES // launch.size))
        end = self._end_of_turn(visit.index)
        quickest_s = math.inf
        while order.taken < order.total:
            groups = order.take(count)
            started = time.monotonic()
            dispatching.run(groups, self.within_timeout(self._deadline), patient=visit.in_order)
            visit.batches.append(groups)
            now = time.monotonic()
            self._tell(now, (visit.index + order.taken / order.total) / self.plan.command_count)
            quickest_s = min(quickest_s, now - started)
            if now + quickest_s > end:
                return
            growth = min(GROWTH, (end - now) / max(now - started, 1e-6))
            count = max(1, min(most, int(count * growth)))

    def _end_of_turn(self, index: int) -> float:
        """A dispatch may take an equal share of the time that is left, or more if it has most of the workgroups."""
        width = len(self.plan.commands)
        coming = list(self.plan.commands[index % width :])
        if index < self.plan.command_count - width:
            coming += self.plan.commands
        sizes = [math.prod(command.workgroups) for command in coming if isinstance(command, Dispatch)]
        share = max(1 / len(sizes), 0.8 * sizes[0] / max(1, sum(sizes)))
        now = time.monotonic()
        return now + share * (self._deadline - now)

    def within_timeout(self, deadline: float) -> float:
        return min(deadline, time.monotonic() + self.timeout_s)

    def _tell(self, now: float, share: float) -> None:
        if now - self._told_at > PROGRESS_S:
            self._told_at = now
            self._progress(share)

    def replay(
        self,
        conditions: Conditions,
        deadline: float,
        observers: Sequence[Observer] = (),
        *,
        until: int | None = None,
        apart: bool = False,
    ) -> Replayed:
        """Raises Stop. Of a sample it plays only each first batch, and only from the last state that was fetched."""
        visits = [visit for visit in self.visits if until is None or visit.index <= until]
        first = max((place for place, visit in enumerate(visits) if visit.fetched), default=0)
        origin = (visits[first].fetched or self.start).fork()
        player = Player(self.script, origin.fork(), conditions, observers)
        for visit in visits[first:]:
            if visit.index == until:
                break
            command = player.command(visit.index)
            if isinstance(command, Dispatch):
                dispatching = player.start(visit.index)
                for groups in self._batches(visit, dispatching, apart):
                    self._tell(time.monotonic(), (visit.index + 1) / self.plan.command_count)
                    dispatching.run(groups, self.within_timeout(deadline), patient=visit.in_order, apart=apart)
            else:
                player.transfer(command)
            player.finish(visit.index)
            Player(self.script, origin, conditions).finish(visit.index)
        return Replayed(origin, player.memory)

    def _batches(self, visit: Visit, dispatching: Dispatching, apart: bool) -> Iterator[Data]:
        launch = dispatching.launch
        if visit.done < visit.workgroups:
            groups = np.concatenate([np.arange(0), *visit.batches[:1]])
        else:
            groups = np.arange(launch.total)
        if launch.coresident:
            yield groups
            return
        most = 1 if visit.in_order else dispatching.code.batch_groups
        parts = [groups]
        if apart and not visit.in_order:
            turns = turns_of(groups.size)
            parts = [groups[turns == turn] for turn in np.unique(turns)]
        batches = [part[start : start + most] for part in parts for start in range(0, part.size, most)]
        yield from reversed(batches) if dispatching.player.conditions.backwards and not visit.in_order else batches


@dataclass(frozen=True)
class Replayed:
    # What it started from, under the names that resources have at its end.
    origin: Memory
    memory: Memory
