"""What a program does on the host that costs more than it need."""

from __future__ import annotations

import bisect
import itertools
import statistics
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuprof.capturing import events
from gpuprof.capturing.journal import Batch, Realm
from gpuprof.report.captures import Habit, HabitCode
from gpuprof.report.text import format_bytes, format_time

# So many times is a loop, and no longer a few steps of setting up.
LOOP = 8
PIPELINE_LOOP = 4
# After so long an idle gap, the program is keeping to a frame rate, or doing work of its own.
PAUSE_US = 6_000
# Beside work that lasts so long, a submit or a wait is no great cost.
LONG_WORK_US = 10_000
MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class _Turn:
    """From one submit that has dispatches to the next."""

    batch: Batch
    following: Batch
    # Those for its own work that began and ended within it.
    waits: Sequence[events.Wait]
    hooks_us: float

    @property
    def waited_us(self) -> float:
        return max(w.until_us for w in self.waits) - min(w.at_us for w in self.waits) if self.waits else 0.0

    @property
    def is_prompt(self) -> bool:
        gap_us = self.following.submit.at_us - self.batch.submit.at_us
        work_us = sum(run.gpu_us or 0 for run in self.batch.runs)
        return gap_us - self.waited_us - self.hooks_us < PAUSE_US and work_us < LONG_WORK_US


def find_habits(realms: Sequence[Realm]) -> tuple[Habit, ...]:
    found: list[Habit] = []
    for realm in realms:
        turns = list(_turns(realm))
        found += (*_submit_each(realm, turns), *_wait_in_loop(turns), *_pipelines(realm), *_buffers(realm))
    return tuple(dict.fromkeys(found))


def _turns(realm: Realm) -> Iterator[_Turn]:
    waits = sorted(realm.waits, key=lambda wait: wait.at_us)
    starts = [wait.at_us for wait in waits]
    hooks_us = list(itertools.accumulate(batch.submit.hooks_us for batch in realm.batches))
    working = [(batch, spent) for batch, spent in zip(realm.batches, hooks_us, strict=True) if batch.runs]
    # When each buffer was copied to.
    copies: dict[int, list[float]] = {}
    for batch in realm.batches:
        for step in (step for step in batch.steps if isinstance(step, events.Copy) and step.to_host):
            copies.setdefault(step.target, []).append(batch.submit.at_us)
    for (batch, spent), (following, later) in itertools.pairwise(working):
        start, end = batch.submit.at_us, following.submit.at_us
        within = waits[bisect.bisect_left(starts, start) : bisect.bisect_right(starts, end)]
        stalls = [wait for wait in within if wait.until_us <= end and not _is_late(wait, copies, start)]
        yield _Turn(batch, following, stalls, later - spent)


def _is_late(wait: events.Wait, copies: Mapping[int, Sequence[float]], start_us: float) -> bool:
    """Whether it is for an earlier submit's copy, so that the GPU has this one to go on with."""
    times = copies.get(wait.buffer, ())
    before = bisect.bisect(times, wait.at_us)
    return bool(before) and times[before - 1] < start_us


def _is_lone(batch: Batch) -> bool:
    return len(batch.runs) == 1 and not any(isinstance(step, events.Render) for step in batch.steps)


def _submit_each(realm: Realm, turns: Sequence[_Turn]) -> Iterator[Habit]:
    rows = itertools.groupby(turns, lambda turn: turn.is_prompt and _is_lone(turn.batch) and _is_lone(turn.following))
    streaks = [list(row) for is_lone, row in rows if is_lone]
    if not (lone := [turn for streak in streaks if len(streak) + 1 >= LOOP for turn in streak]):
        return
    count = sum(map(_is_lone, realm.batches))
    times = [time for turn in lone if (time := turn.batch.runs[0].gpu_us) is not None]
    each = f", of about {format_time(statistics.median(times))}" if times else ""
    advice = "record them in one command buffer, and submit that once"
    if any(lone[0].batch.submit.at_us < write.at_us < lone[-1].following.submit.at_us for write in realm.writes):
        advice += ", with what is now written between them, such as uniforms, at an offset for each"
    yield Habit(HabitCode.SUBMIT_EACH, f"{count:,} submits hold one dispatch each{each}; {advice}")


def _wait_in_loop(turns: Sequence[_Turn]) -> Iterator[Habit]:
    waiting = [turn for turn in turns if turn.waits and turn.is_prompt]
    repeats = Counter(id(turn.batch.runs[-1].launch) for turn in waiting)
    looping = [turn for turn in waiting if repeats[id(turn.batch.runs[-1].launch)] > 1]
    if len(looping) < LOOP:
        return
    if any(wait.size for turn in looping for wait in turn.waits):
        what = "a read-back"
        advice = "keep the values on the GPU, or read each a step late while the next one runs"
    else:
        what = "the queue"
        advice = "wait once at the end, as submits already run in order"
    text = f"the program waits for {what} in a loop, {len(looping):,} times, with nothing else for the GPU to do"
    yield Habit(HabitCode.WAIT_IN_LOOP, f"{text}; {advice}")


def _pipelines(realm: Realm) -> Iterator[Habit]:
    counts = Counter(made.id for made in realm.pipelines)
    again = {number: count for number, count in counts.most_common() if count >= PIPELINE_LOOP}
    for number, count in list(again.items())[:MOST_OF_A_KIND]:
        made = next(made for made in realm.pipelines if made.id == number)
        name = f' "{made.label or made.entry}"' if made.label or made.entry else ""
        yield Habit(
            HabitCode.PIPELINE_AGAIN, f"the same pipeline{name} is made {count:,} times; make it once, and keep it"
        )


def _buffers(realm: Realm) -> Iterator[Habit]:
    """Many that are made together are the program's data. One between each two submits is a temporary."""
    submits = sorted(batch.submit.at_us for batch in realm.batches if batch.runs)
    gaps: dict[Hashable, set[int]] = {}
    made: dict[Hashable, list[events.Buffer]] = {}
    for buffer in realm.buffers:
        key = buffer.size, buffer.usage, buffer.label
        gaps.setdefault(key, set()).add(bisect.bisect(submits, buffer.at_us))
        made.setdefault(key, []).append(buffer)
    repeated = sorted((made[key] for key in made if len(gaps[key]) >= LOOP), key=len, reverse=True)
    for buffers in repeated[:MOST_OF_A_KIND]:
        first = buffers[0]
        name = f' "{first.label}"' if first.label else ""
        text = f"a buffer{name} of {format_bytes(first.size)} is made {len(buffers):,} times, between submits"
        yield Habit(HabitCode.BUFFER_AGAIN, f"{text}; make it once and write to it, or keep a pool")
