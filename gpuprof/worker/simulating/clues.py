"""Where the worst element of a wrong output came from."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gpuprof.errors import Error, Location
from gpuprof.report.faults import Invocation, Note
from gpuprof.report.records import Check
from gpuprof.report.value_text import spell_element, spell_id
from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.observer import Observer, Oddity, Undefined
from gpuprof.simulator.observers.trace_marks import undefined_text
from gpuprof.simulator.stops import Stop
from gpuprof.simulator.tour import Fetch, Tour
from gpuprof.wgsl.source import GENERATED
from gpuprof.worker.checking.elements import NEVER_WRITTEN
from gpuprof.worker.simulating.debugging.elements import find_element
from gpuprof.worker.simulating.debugging.origins import Origins, Written
from gpuprof.worker.simulating.debugging.replayer import PATIENCE_S, Replayer
from gpuprof.worker.simulating.subject import Subject

# Each costs up to two replays.
MOST_PLACES = 8
# It is within the domain of nearly every function, and is the root of none.
HARMLESS = 0.625


def element_clues(subject: Subject, tour: Tour, check: Check, deadline: float, fetch: Fetch) -> list[Note]:
    """The line that wrote it; and for a NaN or an infinity, the first line that made one on the way there."""
    wrong = [(output.name, output.worst[0]) for output in check.outputs if output.wrong and output.worst]
    written = [(name, worst) for name, worst in wrong if worst.got != NEVER_WRITTEN]
    if not written:
        return []
    name, worst = written[0]
    replayer = Replayer(subject, deadline, fetch, lambda share: None, PATIENCE_S if tour.is_complete else 0)
    notes = []
    with contextlib.suppress(Stop, Error):
        origins = Origins(replayer, find_element(spell_element(name, worst.index), subject.problem.buffers))
        found = origins.find()
        if isinstance(found, Written) and found.write.location.path != GENERATED:
            notes.append(_writer_note(origins, found))
            if not np.isfinite(float(worst.got)) and not np.isfinite(found.value).all():
                notes += _Spoilers(origins, found, from_start=tour.is_complete).first()
    return notes


def _who(launch: Launch, invocation: Invocation, replayer: Replayer) -> str:
    text = f"{'item' if launch.each else 'invocation'} {spell_id(invocation.id)}"
    if len(replayer.plan.dispatches) > 1:
        text += f" of {launch.stage}"
    return f"{text} at step {launch.step:,}" if replayer.plan.repeats > 1 else text


def _writer_note(origins: Origins, found: Written) -> Note:
    launch = origins.replayer.launch(found.place.index)
    invocation = launch.invocation(found.write.group, found.write.local_index)
    who = _who(launch, invocation, origins.replayer)
    element = origins.element.text
    others = ", among others," if found.is_contested else ""
    copied = ", before a copy" if found.place.copies else ""
    message = f"{who}{others} wrote the worst element, {element}, here{copied}"
    return Note(message, found.write.location, invocation, element)


class _Candidates(Observer):
    """The places that make a NaN or an infinity, in order, each with one time that it did."""

    def __init__(self, replayer: Replayer, found: Written, oddities: Collection[Oddity]) -> None:
        self.replayer = replayer
        self.found = found
        self.oddities = oddities
        self.examples: dict[Location, tuple[str, Invocation]] = {}
        # Those whose example is the writer's own, which is the likeliest to be the one that reaches the element.
        self._own: set[Location] = set()

    def undefined(self, event: Undefined) -> None:
        lanes = event.lanes
        launch = lanes.batch.launch
        location = launch.locate(event.node)
        if event.oddity not in self.oddities or location in self._own:
            return
        mask = np.broadcast_to(event.mask.reshape(len(event.mask), -1).any(axis=1), lanes.count)
        write = self.found.write
        is_last = launch.step * len(self.replayer.plan.commands) + launch.position == self.found.place.index
        near = mask & (lanes.batch.groups[lanes.groups] == write.group) & is_last
        own = near & (lanes.local_indices == write.local_index)
        if own.any():
            self._own.add(location)
        elif location in self.examples:
            return
        row = int(np.argmax(own if own.any() else near if near.any() else mask))
        invocation = lanes.invocation(row)
        text = f"in {_who(launch, invocation, self.replayer)}, {undefined_text(event, row)}"
        self.examples[location] = text, invocation


class _Spoilers:
    """Replays with harmless numbers in place of some NaNs and infinities, to see which reach the element."""

    def __init__(self, origins: Origins, found: Written, from_start: bool) -> None:
        self.origins = origins
        self.replayer = origins.replayer
        self.found = found
        self.first_index = 0 if from_start else found.place.index

    def first(self) -> list[Note]:
        oddities = {Oddity.DOMAIN, Oddity.OVERFLOW}
        if not self.first_index:
            # Otherwise the infinities behind it may have been made by a stage that is not played.
            oddities.add(Oddity.NAN)
        candidates = _Candidates(self.replayer, self.found, oddities)
        if self._is_finite_without([], [candidates]):
            return []
        places = list(candidates.examples)[:MOST_PLACES]
        # Two places may each be enough to spoil it, so first find some that together account for it.
        prefixes = (places[:count] for count in range(1, len(places) + 1))
        if not (enough := next(filter(self._is_finite_without, prefixes), None)):
            return []
        needed = (p for p in enough[:-1] if not self._is_finite_without([other for other in enough if other != p]))
        place = next(needed, enough[-1])
        example, invocation = candidates.examples[place]
        message = f"the first NaN or infinity on the way to {self.origins.element.text} is made here: {example}"
        return [Note(message, place, invocation)]

    def _is_finite_without(self, places: Sequence[Location], observers: Sequence[Observer] = ()) -> bool:
        replayer = self.replayer
        conditions = replace(replayer.conditions, substitutes=dict.fromkeys(places, HARMLESS))
        player = replayer.player(replayer.before(self.first_index), observers, conditions)
        for index in range(self.first_index, self.found.place.index):
            replayer.play_command(player, index, replayer.deadline, lambda share: share)
        replayer.follow(player, self.found.route)
        return bool(np.isfinite(self.origins.value(player.memory, self.found.place)).all())
