"""Answers a query."""

from __future__ import annotations

import contextlib
import math
import time
from dataclasses import replace
from functools import partial

from gpuprof.devices.interface import Progress
from gpuprof.errors import Diagnostic
from gpuprof.plan.model import Clear
from gpuprof.report.traces import Debugged, LineValues, Query, Trace, Triple, Writer
from gpuprof.report.value_text import spell, spell_id
from gpuprof.simulator.observer import Observer
from gpuprof.simulator.observers.line_values import MOST_TIMES, LineWatcher, Site
from gpuprof.simulator.observers.trace import MOST_STEPS, Tracer
from gpuprof.simulator.observers.writers import Spot
from gpuprof.simulator.stops import Endless, OutOfTime, Stop
from gpuprof.simulator.tour import Fetch
from gpuprof.worker.simulating.debugging.choices import Choices
from gpuprof.worker.simulating.debugging.elements import Element, find_element
from gpuprof.worker.simulating.debugging.origins import WHOLE_LANES, Origins, Place, Unwritten, Written
from gpuprof.worker.simulating.debugging.replayer import Replayer, Route
from gpuprof.worker.simulating.runner import as_error
from gpuprof.worker.simulating.subject import Subject

# Of a trace that is too long to keep, the steps that are kept at its end, or around the write that was asked for.
TAIL_STEPS = 5000
STEPS_AFTER_WRITE = 100
# A line is watched in so many invocations.
LINE_LANES = 2**15

IDLE_UPDATES = "Atomic updates that left it unchanged are not counted. In a GPU's order, they may change it."


def answer(subject: Subject, query: Query, timeout_s: float, fetch: Fetch | None, progress: Progress) -> Debugged:
    replayer = Replayer(subject, time.monotonic() + timeout_s, fetch, progress)
    try:
        return _Debugger(replayer, query, timeout_s).answer()
    except Stop as stop:
        raise as_error(stop, timeout_s) from None


class _Debugger:
    def __init__(self, replayer: Replayer, query: Query, timeout_s: float) -> None:
        self.replayer = replayer
        self.subject = replayer.subject
        self.query = query
        self.timeout_s = timeout_s
        self.choices = Choices(replayer, query)
        configuration = self.subject.program.configuration
        self.blank = Debugged(configuration.kernel.name, configuration.variant.name, None)
        self.limits: list[str] = []
        self.stop: Diagnostic | None = None

    def answer(self) -> Debugged:
        if self.query.element:
            found = self._element(find_element(self.query.element, self.subject.problem.buffers))
        elif self.query.line is not None:
            found = self._line(self.query.line)
        else:
            found = self._invocation(self.query.invocation or (0, 0, 0))
        at = found.dispatched
        if at and self.replayer.is_fetched(at.step * len(at.stages) + at.position):
            self.limits.append(f"The earlier stages ran on {self.subject.program.adapter.name}.")
        if self.stop:
            self.limits.append("The run was cut short by the error, so this is only what had been made by then.")
        return replace(found, limits=tuple(self.limits), stop=self.stop)

    def _route(self, index: int, groups: range) -> Route:
        """With atomics, a workgroup's values depend on the others, so a small dispatch is played whole."""
        launch = self.replayer.launch(index)
        if not self.replayer.code(index).has_atomics or launch.coresident or len(groups) == launch.total:
            return Route(index, groups)
        if launch.total * launch.size <= WHOLE_LANES:
            return Route(index, range(launch.total))
        self.limits.append("Only a part of the dispatch ran, so its atomics lack what the other workgroups add.")
        return Route(index, groups)

    def _watch(self, route: Route, observer: Observer) -> Route:
        """What was seen before a loop was given up is kept, as it shows why."""
        self.replayer.before(route.index)
        try:
            return self.replayer.play(route, [observer])[0]
        except (Endless, OutOfTime) as stop:
            self.stop = as_error(stop, self.timeout_s).diagnostic
            return route

    def _invocation(self, id_: Triple) -> Debugged:
        index = self.choices.having(id_, self.choices.indices())
        group, local_index = self.choices.lane(id_, index)
        trace, _ = self._trace(self._route(index, range(group, group + 1)), group, local_index)
        return replace(self.blank, dispatched=self.choices.dispatched(index), trace=trace)

    def _trace(self, route: Route, group: int, local_index: int, spot: Spot | None = None) -> tuple[Trace, int | None]:
        """With the step that writes the spot. The end of a long trace is known only once it has been played."""
        new_tracer = partial(Tracer, self.replayer.code(route.index), group, local_index, spot)
        tracer = new_tracer()
        route = self._watch(route, tracer)
        trace = tracer.finish()
        if trace.left_out and not self.stop:
            end = tracer.count
            if tracer.write_number is not None and tracer.write_number >= MOST_STEPS - TAIL_STEPS:
                end = min(end, tracer.write_number + STEPS_AFTER_WRITE)
            again = new_tracer(MOST_STEPS - TAIL_STEPS, range(end - TAIL_STEPS, end))
            with contextlib.suppress(OutOfTime):
                self.replayer.play(route, [again])
                tracer = again
                trace = again.finish()
        if trace.left_out:
            steps = f"{tracer.count:,} steps so far" if self.stop else f"{tracer.count:,} steps"
            self.limits.append(f"Of the trace's {steps}, {tracer.count - trace.left_out:,} were kept.")
        return trace, tracer.write_step

    def _line(self, line: int) -> Debugged:
        sites = self.choices.line(line)
        start = self.query.invocation
        index = self.choices.having(start, list(sites)) if start else next(iter(sites))
        launch = self.replayer.launch(index)
        dispatched = self.choices.dispatched(index)
        total = math.prod(dispatched.grid)
        group = self.choices.lane(start, index)[0] if start else 0
        first = 0 if launch.total * launch.size <= LINE_LANES else group
        watcher = self._watch_line(index, sites[index], first)
        if first < group and len(watcher.watched) < total and not self.stop:
            # Their values did not all fit, and the later invocations are the ones that get dropped.
            first = group
            watcher = self._watch_line(index, sites[index], first)
        count = len(watcher.watched)
        if count < total:
            since = spell_id(launch.invocation(first, 0).id)
            advice = "" if start else " Give an invocation as well to start at its workgroup."
            self.limits.append(
                f"{count:,} of the {total:,} invocations were watched, in order of workgroup from invocation {since}."
                + advice
            )
        if watcher.is_cut:
            self.limits.append(f"Later turns were not kept, past {MOST_TIMES:,} values or the memory for them.")
        site = sites[index][0]
        is_continued = any(each.last_line > site.location.line for each in sites[index])
        values = LineValues(site.location, watcher.finish(), count, start, is_continued)
        return replace(self.blank, dispatched=dispatched, line=values)

    def _watch_line(self, index: int, sites: list[Site], first_group: int) -> LineWatcher:
        launch = self.replayer.launch(index)
        total = math.prod(self.choices.dispatched(index).grid)
        groups = range(first_group, min(launch.total, first_group + max(1, LINE_LANES // launch.size)))
        wanted = range(first_group * launch.size, min(total, groups.stop * launch.size))
        watcher = LineWatcher(self.replayer.code(index), [site.node for site in sites], wanted)
        self._watch(self._route(index, groups), watcher)
        return watcher

    def _element(self, element: Element) -> Debugged:
        origins = Origins(self.replayer, element, self.choices.moment())
        found = origins.find()
        idle = (IDLE_UPDATES,) if origins.has_idle_updates else ()
        if isinstance(found, Unwritten):
            writer = self._unwritten(element, found)
            return replace(self.blank, writer=replace(writer, story=(*writer.story, *idle)))
        write = found.write
        trace, write_step = self._trace(found.route, write.group, write.local_index, found.place.spot)
        story = (*self._copies(found.place), *self._other_name(element, found.place), *self._other_writes(found), *idle)
        writer = Writer(element.text, spell(found.value), trace.invocation, write.location, write_step, story)
        return replace(self.blank, dispatched=self.choices.dispatched(found.place.index), trace=trace, writer=writer)

    def _unwritten(self, element: Element, found: Unwritten) -> Writer:
        place = found.place
        name = place.spot.resource
        value = spell(found.value)
        step, position = divmod(place.index, len(self.subject.plan.commands))
        if place.index >= 0 and isinstance(self.subject.plan.commands[position], Clear):
            why = f'It is zero, from the clear of "{name}"' + (f" at step {step:,}." if self.choices.steps > 1 else ".")
        elif name in self.subject.reference.poisoned:
            value = ""
            why = f'It holds whatever "{name}" held before the kernel ran.'
        else:
            why = f'It holds {value}, as "{name}" did at the start.'
        return Writer(element.text, value, story=(*self._copies(place), *self._other_name(element, place), why))

    def _copies(self, place: Place) -> list[str]:
        return [
            f'It came by a copy from "{copy.source.resource}" to "{copy.target.resource}".'
            for copy in reversed(place.copies)
        ]

    def _other_name(self, element: Element, place: Place) -> list[str]:
        if place.copies or place.spot.resource == element.buffer:
            return []
        return [f'The buffer was then "{place.spot.resource}", before a swap.']

    def _other_writes(self, found: Written) -> list[str]:
        total = self.replayer.launch(found.place.index).total
        if found.played < total:
            self.limits.append(f"{found.played:,} of the {total:,} workgroups ran. Others may write it too.")
        if found.is_contested:
            how = "atomic updates" if found.write.is_atomic else "writes"
            return [f"That is the last of {found.writes:,} {how} by several invocations. A GPU may take another order."]
        return [f"That is the last of its {found.writes:,} writes there."] if found.writes > 1 else []
