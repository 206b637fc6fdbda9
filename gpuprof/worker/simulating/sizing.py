"""Finds how long a bare file's guessed buffers must be for the indices that its code makes.

Nothing here depends on the machine: the adapter is the simulator's, the seed is the default, and work is counted.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gpuprof.devices.simulator import ADAPTER
from gpuprof.errors import Error
from gpuprof.kernel.configuration import Configuration
from gpuprof.kernel.guessed_growth import Growth, grown
from gpuprof.kernel.model import Unit
from gpuprof.plan.program import Program, Target
from gpuprof.simulator.lanes import Lanes, unravel
from gpuprof.simulator.memory import Region
from gpuprof.simulator.observer import Stray
from gpuprof.simulator.observers.bounds import Bounds, Overrun
from gpuprof.simulator.player import Player
from gpuprof.simulator.sampling import EdgesFirst
from gpuprof.simulator.stops import Stop
from gpuprof.wgsl.semantics.types import Type, runtime_array
from gpuprof.wgsl.syntax import tree
from gpuprof.worker.reference import Reference
from gpuprof.worker.simulating.subject import Subject

# Half of the largest binding that every adapter allows.
MAX_GROWN_BYTES = 2**26
# An index that is read from a buffer is seen only once that buffer has grown.
ROUNDS = 3
# Work is counted in statements. One costs as much again for each so many lanes.
LANES_PER_STATEMENT = 2048
# For a file that has shown nothing to grow, and for one that has.
GLANCE_STATEMENTS = 5_000
ROUND_STATEMENTS = 40_000
# For indices that were still rising when the round ended. No telling how far they go, but spare room costs little.
SPARE_FACTOR = 16


def find_growths(configuration: Configuration, reference_of: Callable[[Program], Reference]) -> list[Growth]:
    """A file that cannot be simulated keeps its guesses, and its check says what is wrong."""
    found: dict[str, Growth] = {}
    with contextlib.suppress(
        Error, Stop, MemoryError, ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError
    ):
        for _ in range(ROUNDS):
            program = Program(grown(configuration, list(found.values())), ADAPTER, Target()).read()
            more = _round(program, reference_of, has_grown=bool(found))
            for growth in more:
                found[growth.buffer] = replace(growth, guessed=found.get(growth.buffer, growth).guessed)
            if not more:
                break
    return list(found.values())


def _round(program: Program, reference_of: Callable[[Program], Reference], has_grown: bool) -> list[Growth]:
    """The workgroups at the edges come first. The rest run only if some buffer is too short."""
    watch = _Watch(program, has_grown)
    if not watch.strides:
        return []
    subject = Subject.as_written(program, reference_of(program))
    dispatching = Player(subject.script, subject.start.fork(), subject.conditions, [watch]).start(0)
    order = EdgesFirst(dispatching.launch.counts)
    with contextlib.suppress(Stop):
        dispatching.run(order.take(order.leaders), math.inf)
        watch.has_seen_edges = True
        while watch.is_needed and order.taken < order.total:
            dispatching.run(order.take(dispatching.code.batch_groups), math.inf)
    return list(watch.growths())


class _Watch(Bounds):
    def __init__(self, program: Program, has_grown: bool) -> None:
        super().__init__()
        (stage,) = program.stages
        self._variant = program.configuration.variant.name
        self._is_thorough = has_grown
        self._statements = 0.0
        self.has_seen_edges = False
        # For each buffer, the count of statements when it last strayed further than before.
        self._rose_at: dict[str, float] = {}
        # The invocations that the dispatch asks for along each axis, if it counts them.
        self._wanted = stage.counts if stage.stage.unit is Unit.INVOCATIONS else ()
        tails = {v.name: runtime_array(v.type) for v in stage.entry.variables if isinstance(v.type, Type)}
        given = program.configuration.inputs
        # The bytes of an element, for each buffer that may grow.
        self.strides = {name: tail.stride for name, tail in tails.items() if tail and name not in given}

    @property
    def is_needed(self) -> bool:
        return self._is_thorough or any(self.growths())

    def measure(self, region: Region) -> None:
        """Code that asks for a buffer's length answers for its bounds, whatever that length is."""
        self.strides.pop(region.name, None)

    def stray(self, stray: Stray, lanes: Lanes, writes: bool) -> None:
        """The invocations that only fill up the last workgroups need a guard, and not a longer buffer."""
        if stray.buffer not in self.strides:
            return
        launch = lanes.batch.launch
        workgroups = unravel(lanes.batch.groups, launch.counts)[lanes.groups]
        ids = workgroups * launch.workgroup_size + unravel(lanes.local_indices, launch.workgroup_size)
        mask = stray.mask & np.all(ids[:, : len(self._wanted)] < self._wanted, axis=1)
        if not mask.any():
            return
        location = launch.locate(stray.node)
        before = self.overruns[location].largest if location in self.overruns else -1
        super().stray(stray._replace(mask=mask), lanes, writes)
        if self.overruns[location].largest > before:
            self._rose_at[stray.buffer] = self._statements

    def statement(self, node: tree.Item, lanes: Lanes) -> None:
        self._statements += 1 + lanes.count / LANES_PER_STATEMENT
        if self._statements > ROUND_STATEMENTS:
            raise Stop("the round is over")
        if self._statements > GLANCE_STATEMENTS and not self._is_thorough:
            if not self.is_needed:
                raise Stop("nothing has to grow")
            self._is_thorough = True

    def turn(self, loop: tree.Item, lanes: Lanes, number: int) -> None:
        self.statement(loop, lanes)

    def growths(self) -> Iterator[Growth]:
        """An index below zero is over the cap. Its code lacks guards at the edges, so that buffer stays as it is."""
        furthest: dict[str, Overrun] = {}
        for overrun in sorted(self.overruns.values(), key=lambda overrun: overrun.largest):
            furthest[overrun.buffer] = overrun
        for name, stride in self.strides.items():
            most = MAX_GROWN_BYTES // stride
            if (last := furthest.get(name)) and last.largest < most:
                is_rough = self._was_still_rising(name)
                length = min(most, (last.largest + 1) * (SPARE_FACTOR if is_rough else 1))
                yield Growth(self._variant, name, last.bounds[0], length, last.location, is_rough)

    def _was_still_rising(self, buffer: str) -> bool:
        is_cut_short = self._statements > ROUND_STATEMENTS and not self.has_seen_edges
        return is_cut_short and self._rose_at[buffer] > ROUND_STATEMENTS / 2
