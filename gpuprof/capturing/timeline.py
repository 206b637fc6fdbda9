"""The host's events and the GPU's dispatches, on one clock."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpuprof.capturing import events
from gpuprof.capturing.journal import Batch, Realm, Run
from gpuprof.report.captures import Moment, MomentKind
from gpuprof.report.text import format_amount

MAX_MOMENTS = 50_000


def build_timeline(realms: Sequence[Realm], kernels: Mapping[Run, int]) -> tuple[tuple[Moment, ...], int]:
    """From 0, in order. Also how many there were, as only the first are kept."""
    moments = sorted((m for realm in realms for m in _moments(realm, kernels)), key=lambda moment: moment.start_us)
    kept = moments[:MAX_MOMENTS]
    return tuple(replace(m, start_us=round(m.start_us - kept[0].start_us, 3)) for m in kept), len(moments)


def _moments(realm: Realm, kernels: Mapping[Run, int]) -> Iterator[Moment]:
    shifts = _shifts(realm.batches)
    for batch in realm.batches:
        yield from _of_batch(batch, shifts.get(batch.submit.device, 0.0), kernels)
    for write in realm.writes:
        yield Moment(MomentKind.WRITE, write.at_us, size_bytes=write.size)
    for wait in realm.waits:
        kind = MomentKind.READ_BACK if wait.size else MomentKind.WAIT
        yield Moment(kind, wait.at_us, _between(wait.at_us, wait.until_us), size_bytes=wait.size or None)
    for made in realm.pipelines:
        yield Moment(MomentKind.PIPELINE, made.at_us, _between(made.at_us, made.until_us), made.label)


def _between(start_us: float, end_us: float) -> float:
    return round(max(0.0, end_us - start_us), 3)


def _shifts(batches: Sequence[Batch]) -> dict[int, float]:
    """WebGPU does not relate a device's clock to the host's. This is the least by which no work precedes its submit."""
    shifts: dict[int, float] = {}
    for batch in batches:
        if starts := [run.span[0] for run in batch.runs if run.span]:
            needed = batch.submit.at_us - min(starts)
            shifts[batch.submit.device] = max(needed, shifts.get(batch.submit.device, needed))
    return shifts


def _of_batch(batch: Batch, shift_us: float, kernels: Mapping[Run, int]) -> Iterator[Moment]:
    """What has no time of its own is placed where the dispatch before it ends."""
    now_us = batch.submit.at_us
    yield Moment(MomentKind.SUBMIT, now_us, label=format_amount(len(batch.steps), "command"))
    for step in batch.steps:
        if isinstance(step, Run):
            start_us = step.span[0] + shift_us if step.span else now_us
            duration_us = _between(*step.span) if step.span else None
            yield Moment(MomentKind.DISPATCH, start_us, duration_us, number=step.number, kernel=kernels[step])
            now_us = start_us + (duration_us or 0)
        elif isinstance(step, events.Copy):
            label = "to the host" if step.to_host else "between buffers" if step.source else "a clear"
            yield Moment(MomentKind.COPY, now_us, label=label, size_bytes=step.size)
        elif isinstance(step, events.Render):
            yield Moment(MomentKind.RENDER, now_us, label=step.label)
        else:
            yield Moment(MomentKind.COPY, now_us, label="of a texture")
