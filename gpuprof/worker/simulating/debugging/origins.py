"""Follows an element back through swaps and copies, to the last invocation that wrote it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpuprof.errors import Error
from gpuprof.plan.model import Clear, Copy, Dispatch, Range
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.observers.writers import Footprints, Spot, Write, Writers
from gpuprof.simulator.stops import OutOfTime
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.simulating.debugging.elements import Element
from gpuprof.worker.simulating.debugging.replayer import Replayer, Route
from gpuprof.worker.simulating.debugging.search import likeliest_first

# A dispatch of up to so many invocations is played whole, so that a second writer is seen.
WHOLE_LANES = 2**16


@dataclass(frozen=True)
class Place:
    """Where an element's bytes lie just after a command."""

    index: int
    spot: Spot
    # The copies that they have yet to go through, the last one first.
    copies: tuple[Copy, ...] = ()


@dataclass(frozen=True)
class Written:
    place: Place
    route: Route
    write: Write
    # Of the workgroups that were played.
    writes: int
    is_contested: bool
    played: int
    value: Data


@dataclass(frozen=True)
class Unwritten:
    # Its index is that of the clear, or else -1.
    place: Place
    value: Data


class Origins:
    """Of the element just after the command at `index`, or else the last, under the names that its step uses.

    With no `index`, an output is what a check compares: the latest of its pair.
    """

    def __init__(self, replayer: Replayer, element: Element, index: int | None = None) -> None:
        self.replayer = replayer
        self.plan = replayer.plan
        self.element = element
        # Whether an atomic update left it as it was, in the dispatches that were looked at.
        self.has_idle_updates = False
        span = element.span
        name = element.buffer
        if index is None:
            index = self.plan.repeats * len(self.plan.commands) - 1
            if name in replayer.subject.problem.outputs:
                swapped = replayer.subject.program.latest(name)
                name = self.plan.partners.get(swapped, swapped)
        self.last = Place(index, Spot(name, span.start, span.stop))

    def find(self) -> Written | Unwritten:
        """Each look further back may need all the commands before it, so after a few, one pass does the rest."""
        suspects = (place for place in self._places() if self._may_write(place))
        for place in itertools.islice(suspects, 2 * len(self.plan.dispatches)):
            if written := self._in_dispatch(place):
                return written
        if (earlier := self._last_written({place.index: place for place in suspects})) and (
            written := self._in_dispatch(earlier)
        ):
            return written
        *_, first = self._places()
        start = self.replayer.subject.start
        return Unwritten(first, self.value(start, first) if first.index < 0 else self._zero())

    def _zero(self) -> Data:
        return self.element.read(np.zeros(len(self.element.span), np.uint8))

    def value(self, memory: Memory, place: Place) -> Data:
        return self.element.read(memory.read(place.spot.resource)[place.spot.start : place.spot.stop])

    def _places(self) -> Iterator[Place]:
        """Backwards, as far as a clear or the start, on the view that no dispatch writes it."""
        place = self.last
        width = len(self.plan.commands)
        partners = self.plan.partners
        while True:
            yield place
            command = self.plan.commands[place.index % width]
            if place.index < 0:
                return
            if not isinstance(command, Dispatch) and self._covers(command.target, place.spot):
                if isinstance(command, Clear):
                    return
                place = _before_copy(place, command)
            if place.index % width == 0 and place.index:
                name = partners.get(place.spot.resource, place.spot.resource)
                place = replace(place, spot=replace(place.spot, resource=name))
            place = replace(place, index=place.index - 1)
            if time.monotonic() > self.replayer.deadline:
                raise OutOfTime

    def _covers(self, target: Range, spot: Spot) -> bool:
        stop = target.offset_bytes + target.size_bytes
        if target.resource != spot.resource or spot.stop <= target.offset_bytes or stop <= spot.start:
            return False
        if spot.start < target.offset_bytes or stop < spot.stop:
            raise Error(f"a copy or a clear sets only a part of {self.element.text}; name one of its numbers")
        return True

    def _may_write(self, place: Place) -> bool:
        command = self.plan.commands[place.index % len(self.plan.commands)]
        if place.index < 0 or not isinstance(command, Dispatch):
            return False
        code = self.replayer.code(place.index)
        bound = [variable for variable in code.shared if variable.space in ("storage", "")]
        slots = {code.reflection.slot(variable) for variable in bound if not variable.space or code.writes(variable)}
        spot = place.spot
        return any(
            binding.resource == spot.resource
            and binding.writable
            and (binding.group, binding.binding) in slots
            and binding.offset_bytes < spot.stop
            and (not binding.size_bytes or spot.start < binding.offset_bytes + binding.size_bytes)
            for binding in self.plan.pipelines[command.pipeline].bindings
        )

    def _in_dispatch(self, place: Place) -> Written | None:
        replayer = self.replayer
        launch = replayer.launch(place.index)
        code = replayer.code(place.index)
        writers = Writers(place.spot)
        # With atomics, what one workgroup writes depends on those before it.
        if code.has_atomics or launch.coresident or launch.total * launch.size <= WHOLE_LANES:
            route, memory = replayer.play(Route(place.index, range(launch.total)), [writers])
            return self._written(place, route, writers, launch.total, memory)
        footprints = Footprints(place.spot)
        player = replayer.player(replayer.before(place.index), [writers, footprints])
        dispatching = player.start(place.index)
        played = 0
        for groups in likeliest_first(launch, footprints, code.batch_groups):
            dispatching.run(groups, replayer.deadline)
            played += groups.size
            replayer.tell(played / launch.total)
            if writers.last:
                return self._written(place, Route(place.index, groups), writers, played, player.memory)
        return None

    def _written(self, place: Place, route: Route, writers: Writers, played: int, memory: Memory) -> Written | None:
        self.has_idle_updates |= writers.has_idle_updates
        if not writers.last:
            return None
        value = self.value(memory, place)
        return Written(place, route, writers.last, writers.count, writers.is_contested, played, value)

    def _last_written(self, suspects: dict[int, Place]) -> Place | None:
        replayer = self.replayer
        count = max(suspects, default=-1) + 1
        writers = Writers(self.last.spot)
        player = replayer.player(replayer.subject.start, [writers])
        found = None
        for index in range(count):
            place = suspects.get(index)
            writers.spot = place.spot if place else writers.spot
            replayer.play_command(player, index, replayer.deadline, lambda share: (index + share) / count)  # noqa: B023
            found = place if place and writers.last else found
        return found


def _before_copy(place: Place, copy: Copy) -> Place:
    shift = copy.source.offset_bytes - copy.target.offset_bytes
    spot = Spot(copy.source.resource, place.spot.start + shift, place.spot.stop + shift)
    return Place(place.index, spot, tuple(dict.fromkeys((*place.copies, copy))))
