"""From a spool to a capture: its folders, its table, its timeline and its findings."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from gpuprof.capturing.destination import Destination
from gpuprof.capturing.events import Copy, Obstacle
from gpuprof.capturing.folders.names import Names, slug
from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.folders.shaders import Readings
from gpuprof.capturing.folders.shelf import Shelf
from gpuprof.capturing.habits import find_habits
from gpuprof.capturing.journal import Realm, Run, Step, read_journal
from gpuprof.capturing.options import LABEL_CHARACTERS, Options
from gpuprof.capturing.ranking import Group, rank
from gpuprof.capturing.timeline import build_timeline
from gpuprof.report.captures import FORMAT, Capture, CapturedKernel, CapturedRange, Ending, Hooks, write_capture
from gpuprof.report.text import format_amount

Progress = Callable[[str, float, float], None]
MOST_TROUBLES = 3


def assemble(
    destination: Destination,
    target: str,
    ending: Ending,
    options: Options,
    warnings: Sequence[str],
    progress: Progress,
) -> Capture:
    """With no dispatches it has no kernels, and nothing is written."""
    realms = read_journal(destination.spool)
    readings = Readings()
    runs = [run for realm in realms for run in realm.runs.values()]
    groups = rank(runs, readings)
    total_us = sum(sum(group.times_us) for group in groups)
    shelf = Shelf(destination.folder, destination.spool, options.max_bytes, readings, target)
    names = Names()
    # The ranges first, as they were asked for, and the size limit may not allow everything.
    ranges = [each for first, last in options.ranges if runs for each in _save_range(shelf, names, realms, first, last)]
    kernels = []
    for place, group in enumerate(groups):
        progress("Writing kernel folders", place, len(groups))
        name = f"{place + 1:0{max(2, len(str(len(groups))))}}-{slug(group.label, group.entry)}"
        kernels.append(_save_kernel(shelf, name, group, total_us) if options.max_bytes else group.summary(total_us))
    timeline, moments = build_timeline(realms, {run: n for n, group in enumerate(groups) for run in group.runs})
    troubles = list(dict.fromkeys(text[:LABEL_CHARACTERS] for realm in realms for text in realm.troubles))
    warnings = [*warnings, *troubles[:MOST_TROUBLES], *_untimed(runs)]
    if moments > len(timeline):
        warnings.append(
            f"the timeline has the first {len(timeline):,} of {moments:,} events; the table counts them all"
        )
    capture = Capture(
        format=FORMAT,
        target=target,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        ending=ending,
        kernels=tuple(kernels),
        submits=sum(len(realm.batches) for realm in realms),
        hooks=_hooks(realms, runs),
        findings=find_habits(realms),
        ranges=tuple(ranges),
        warnings=tuple(warnings),
        timeline=timeline,
        folder=str(destination.folder),
    )
    if kernels:
        write_capture(capture)
    destination.tidy()
    shelf.seal()
    return capture


def _save_kernel(shelf: Shelf, name: str, group: Group, total_us: float) -> CapturedKernel:
    kernel = group.summary(total_us)
    example = group.example(shelf.is_telling)
    try:
        warnings = shelf.save(name, f"{kernel.label}, at dispatch {example.number}", [example])
    except CannotSave as why:
        return replace(kernel, obstacle=str(why))
    return replace(kernel, folder=name, warnings=(*warnings, *group.unlikeness(example)))


def _save_range(shelf: Shelf, names: Names, realms: Sequence[Realm], first: int, last: int) -> Iterator[CapturedRange]:
    """Each page, frame and worker numbers its own dispatches, so several may have this range."""
    having = [realm for realm in realms if all(number in realm.runs for number in range(first, last + 1))]
    if not having:
        most = max(max(realm.runs, default=0) for realm in realms)
        why = f"the last dispatch was number {most}" if most < last else "some of its dispatches were never submitted"
        yield CapturedRange(first, last, obstacle=why)
    for realm in having:
        name = names.take(f"range-{first}-{last}")
        try:
            steps = _steps(realm, first, last)
            warnings = shelf.save(name, f"Dispatches {first} to {last}", steps, _read_later(realm, steps))
            yield CapturedRange(first, last, name, warnings=warnings)
        except CannotSave as why:
            yield CapturedRange(first, last, obstacle=str(why))


def _steps(realm: Realm, first: int, last: int) -> list[Step]:
    """The range's dispatches in the order in which they ran, with the other commands between them."""

    def is_within(step: Step) -> bool:
        return isinstance(step, Run) and first <= step.number <= last

    devices = {batch.submit.device for batch in realm.batches if any(map(is_within, batch.steps))}
    if len(devices) > 1:
        raise CannotSave("its dispatches ran on different devices")
    steps = [step for batch in realm.batches if batch.submit.device in devices for step in batch.steps]
    places = [place for place, step in enumerate(steps) if is_within(step)]
    steps = steps[places[0] : places[-1] + 1]
    if other := next((step for step in steps if isinstance(step, Run) and not is_within(step)), None):
        raise CannotSave(f"dispatch {other.number} ran between its dispatches")
    return steps


def _read_later(realm: Realm, steps: Sequence[Step]) -> set[int]:
    """The buffers that are copied from or read once the range has begun. A pool may have reused some by then."""
    start = next(place for place, batch in enumerate(realm.batches) if any(step is steps[0] for step in batch.steps))
    later = itertools.dropwhile(lambda step: step is not steps[-1], (s for b in realm.batches[start:] for s in b.steps))
    read = {wait.buffer for wait in realm.waits if wait.at_us >= realm.batches[start].submit.at_us}
    return read | {step.source for step in later if isinstance(step, Copy)}


def _untimed(runs: Sequence[Run]) -> Iterator[str]:
    if refused := sum(run.obstacle is Obstacle.NOT_RUN for run in runs):
        yield f"WebGPU refused {format_amount(refused, 'dispatch')} or more; the program's own errors say why"
    instant = sum(run.gpu_us == 0 and 0 not in run.launch.workgroups for run in runs if run.launch.workgroups)
    if instant > len(runs) / 10:
        yield f"this device's timer is coarse, and read 0 for {instant:,} dispatches, so only large totals mean much"
    untimed = sum(run.span is None for run in runs)
    if runs and untimed == len(runs):
        yield "no dispatch has a time, as the device gave no timestamps, so the kernels are ranked by their counts"
    elif untimed:
        yield f"the times and shares leave out {untimed:,} of {len(runs):,} dispatches, whose timestamps never came"


def _hooks(realms: Sequence[Realm], runs: Sequence[Run]) -> Hooks:
    submits = [batch.submit for realm in realms for batch in realm.batches]
    snapshots = [run.snapshot for run in runs if run.snapshot]
    return Hooks(
        host_us=sum(submit.hooks_us for submit in submits) + sum(realm.later_hooks_us for realm in realms),
        passes=sum(submit.passes for submit in submits),
        snapshots=len(snapshots),
        copied_bytes=sum(snapshot.copied_bytes for snapshot in snapshots),
    )
