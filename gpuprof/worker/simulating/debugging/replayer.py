"""Brings the memory up to any command of an iteration, and plays some workgroups from there."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuprof.devices.interface import Progress
from gpuprof.plan.model import Dispatch
from gpuprof.simulator.code import Code
from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.observer import Observer
from gpuprof.simulator.player import Dispatching, Player
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.stops import OutOfTime, Waiting
from gpuprof.simulator.tour import PROGRESS_S, Fetch
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.simulating.subject import Subject

# If the earlier commands take longer than this to simulate, the device runs them.
PATIENCE_S = 1.0


@dataclass(frozen=True)
class Route:
    """The workgroups of one dispatch that are played, in order. Played again, it gives the same values."""

    index: int
    groups: range | Data
    # They wait for earlier ones, and so run one at a time.
    in_order: bool = False


class Replayer:
    """Every method that plays may raise Stop."""

    def __init__(
        self, subject: Subject, deadline: float, fetch: Fetch | None, progress: Progress, patience_s: float = PATIENCE_S
    ) -> None:
        self.subject = subject
        self.plan = subject.plan
        self.deadline = deadline
        self.conditions = subject.conditions
        self._fetch = fetch
        self._progress = progress
        self._patience_s = patience_s
        self._told_at = time.monotonic()
        # The memory before some commands: the first, and those of the step that was last asked for.
        self._states = {0: subject.start}
        self._fetched: tuple[int, Memory] | None = None

    def code(self, index: int) -> Code:
        dispatch = self.plan.commands[index % len(self.plan.commands)]
        assert isinstance(dispatch, Dispatch)
        return self.subject.script.code(dispatch, self.conditions.subgroup_size)

    def player(
        self, memory: Memory, observers: Sequence[Observer] = (), conditions: Conditions | None = None
    ) -> Player:
        return Player(self.subject.script, memory.fork(), conditions or self.conditions, observers)

    def launch(self, index: int) -> Launch:
        """Only an `indirect` stage needs the earlier commands for this."""
        command = self.plan.commands[index % len(self.plan.commands)]
        is_indirect = isinstance(command, Dispatch) and command.counts is not None
        return self.player(self.before(index) if is_indirect else self.subject.start).start(index).launch

    def is_fetched(self, index: int) -> bool:
        """Whether the memory before that command came from the device."""
        return self._fetched is not None and self._fetched[0] == index

    def before(self, index: int) -> Memory:
        if self._fetched and self.is_fetched(index):
            return self._fetched[1]
        if index in self._states or not self._fetch:
            return self._simulated(index, self.deadline)
        try:
            if self._patience_s:
                return self._simulated(index, min(self.deadline, time.monotonic() + self._patience_s))
        except OutOfTime:
            pass
        self._fetched = None
        if not (memory := self._fetch(index, self.deadline - time.monotonic())):
            return self._simulated(index, self.deadline)
        self._fetched = index, memory
        self._patience_s = 0
        return memory

    def _simulated(self, index: int, deadline: float) -> Memory:
        first = max(known for known in self._states if known <= index)
        step_start = index - index % len(self.plan.commands)
        self._states = {
            known: state for known, state in self._states.items() if known in (0, first) or known >= step_start
        }
        player = self.player(self._states[first])
        for current in range(first, index):
            self.play_command(player, current, deadline, lambda share: (current + share) / index)  # noqa: B023
            if current + 1 >= step_start:
                self._states[current + 1] = player.memory.fork()
        return self._states[index]

    def play_command(self, player: Player, index: int, deadline: float, overall: Callable[[float], float]) -> Route:
        """All of it. `overall` turns the share of it that is done into the share that is reported."""
        command = player.command(index)
        route = Route(index, range(0))
        if isinstance(command, Dispatch):
            route = self._dispatch(player, index, None, deadline, overall)
        else:
            player.transfer(command)
        player.finish(index)
        return route

    def play(
        self, route: Route, observers: Sequence[Observer], conditions: Conditions | None = None
    ) -> tuple[Route, Memory]:
        """Returns the route that it had to take, and the memory at its end."""
        player = self.player(self.before(route.index), observers, conditions)
        return self.follow(player, route), player.memory

    def follow(self, player: Player, route: Route) -> Route:
        return self._dispatch(player, route.index, route, self.deadline, lambda share: share)

    def _dispatch(
        self, player: Player, index: int, route: Route | None, deadline: float, overall: Callable[[float], float]
    ) -> Route:
        before = player.memory.fork() if self.code(index).has_atomics else None
        dispatching = player.start(index)
        launch = dispatching.launch
        if not route or launch.coresident:
            route = Route(index, range(launch.total))
        try:
            self._run(dispatching, route, deadline, overall)
        except Waiting:
            if not before or route.in_order:
                raise
            player.memory = before
            route = Route(index, range(int(route.groups[-1]) + 1), in_order=True)
            self._run(player.start(index), route, deadline, overall)
        return route

    def _run(self, dispatching: Dispatching, route: Route, deadline: float, overall: Callable[[float], float]) -> None:
        done = 0
        for groups in _batches(dispatching, route):
            dispatching.run(groups, deadline, patient=route.in_order)
            done += groups.size
            self.tell(overall(done / len(route.groups)))

    def tell(self, share: float) -> None:
        if time.monotonic() - self._told_at > PROGRESS_S:
            self._told_at = time.monotonic()
            self._progress(share)


def _batches(dispatching: Dispatching, route: Route) -> Iterator[Data]:
    most = 1 if route.in_order else dispatching.code.batch_groups
    if dispatching.launch.coresident:
        most = max(1, len(route.groups))
    for start in range(0, len(route.groups), most):
        part = route.groups[start : start + most]
        yield np.arange(part.start, part.stop) if isinstance(part, range) else part
