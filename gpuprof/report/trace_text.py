"""The debugger's answers, as text."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.faults import Invocation
from gpuprof.report.traces import Debugged, Dispatched, LineValues, Series, Step, StepKind, Trace, Triple, Writer
from gpuprof.report.value_text import spell, spell_id
from gpuprof.wgsl.semantics.layout import Data

# A trace of up to so many steps is printed whole.
SHORT_TRACE = 200
# Otherwise, each loop shows so many turns at each end, and so many of those between that have marks.
END_TURNS = 3
MARKED_TURNS = 2
# What is left of it is still cut to this, as an unrolled loop has no turns.
MOST_STEPS = 600
MOST_ROWS = 1024
SOURCE_WIDTH = 56
HEADING_WIDTH = 200


def describe(found: Debugged, whole: bool) -> str:
    lines = []
    if found.writer:
        lines += [*_writer(found.writer, found.dispatched), ""]
    if found.trace and found.dispatched:
        lines += [f"{found.kernel} ({found.variant}): {_who(found.trace.invocation, found.dispatched)}", ""]
        lines += _trace(found.trace, found.writer.step if found.writer else None, whole)
    if found.line and found.dispatched:
        lines += [f"{found.kernel} ({found.variant}): {_when(found.dispatched)}", ""]
        lines += _line(found.line, whole, is_stopped=found.stop is not None)
    if found.limits:
        lines += ["", *found.limits]
    return "\n".join(lines).strip()


def _place(location: Location) -> str:
    return f"{PurePath(location.path).name}:{location.line}"


def _when(dispatched: Dispatched) -> str:
    text = dispatched.stage
    if len(dispatched.stages) > 1:
        text += f" (stage {dispatched.position})"
    return f"{text} at step {dispatched.step:,}" if dispatched.steps > 1 else text


def _who(invocation: Invocation, dispatched: Dispatched) -> str:
    if dispatched.each:
        return f"item {invocation.id[0]} of {_when(dispatched)}"
    group = f"workgroup {spell_id(invocation.workgroup)}, local index {invocation.local_index}"
    return f"invocation {spell_id(invocation.id)} ({group}) of {_when(dispatched)}"


def _writer(writer: Writer, dispatched: Dispatched | None) -> list[str]:
    if not (writer.invocation and writer.location and dispatched):
        return [f"No invocation wrote {writer.element}.", *writer.story]
    who = _who(writer.invocation, dispatched)
    return [f"{writer.element} = {writer.value} was written at {_place(writer.location)} by {who}.", *writer.story]


@dataclass(frozen=True)
class _Hidden:
    steps: Sequence[Step]
    label: str = ""

    @property
    def depth(self) -> int:
        return self.steps[0].depth

    @property
    def text(self) -> str:
        return self.label + _count(self.steps)


def _trace(trace: Trace, focus: int | None, whole: bool) -> list[str]:
    steps = trace.steps
    wanted = None if focus is None else steps[focus]
    shown: list[Step | _Hidden] = list(steps)
    if not whole and len(steps) > SHORT_TRACE:
        shown = _cut(list(_without_middle_turns(steps, 0, wanted)), wanted)
    rows = list(_rows(shown, wanted))
    place_width = max((len(place) for place, _, _ in rows), default=0)
    width = max((len(source) for _, source, _ in rows), default=0)
    # A mark has no source, and starts in that column.
    texts = (f"{source:<{width}}  {values}" if source else values for _, source, values in rows)
    return [f"{place:<{place_width}}  {text}".rstrip() for (place, _, _), text in zip(rows, texts, strict=True)]


def _without_middle_turns(steps: Sequence[Step], level: int, wanted: Step | None) -> Iterator[Step | _Hidden]:
    """Of the loops at that depth of nesting, and of those within them."""
    for loop, group in itertools.groupby(steps, lambda step: step.loops[level : level + 1]):
        if not loop:
            yield from group
            continue
        turns = [list(turn) for _, turn in itertools.groupby(group, lambda step: step.turns[level])]
        kept = _turns_to_show(turns, wanted)
        for is_kept, run in itertools.groupby(range(len(turns)), kept.__contains__):
            part = [step for number in run for step in turns[number]]
            if is_kept:
                yield from _within_turns(part, level, wanted)
            else:
                span = f"turns {part[0].turns[level]:,} to {part[-1].turns[level]:,} of this loop"
                yield _Hidden(part, f"{span}: ")


def _within_turns(steps: Sequence[Step], level: int, wanted: Step | None) -> Iterator[Step | _Hidden]:
    for _, turn in itertools.groupby(steps, lambda step: step.turns[level]):
        yield from _without_middle_turns(list(turn), level + 1, wanted)


def _turns_to_show(turns: Sequence[Sequence[Step]], wanted: Step | None) -> set[int]:
    count = len(turns)
    kept = {*range(END_TURNS), *range(count - END_TURNS, count)}
    kept.update([number for number, turn in enumerate(turns) if any(step.marks for step in turn)][:MARKED_TURNS])
    for number, turn in enumerate(turns):
        if any(step is wanted for step in turn):
            kept.add(number)
    # A gap holds parts of the turns on both sides, so those are hidden together or not at all.
    for number, turn in enumerate(turns):
        if turn[-1].kind is StepKind.GAP and number + 1 in kept:
            kept.add(number)
    # To hide a single turn saves nothing.
    return kept | {number for number in range(count) if {number - 1, number + 1} <= kept}


def _count(steps: Sequence[Step]) -> str:
    marked = sum(bool(step.marks) for step in steps)
    text = f"{sum(step.count for step in steps):,} steps not shown"
    if not marked:
        return text
    has_gap = any(step.kind is StepKind.GAP for step in steps)
    return f"{text}, {'at least ' if has_gap else ''}{marked:,} with a mark"


def _cut(shown: list[Step | _Hidden], wanted: Step | None) -> list[Step | _Hidden]:
    if len(shown) <= MOST_STEPS:
        return shown
    kept = {*range(MOST_STEPS // 2), *range(len(shown) - MOST_STEPS // 2, len(shown))}
    kept.update([n for n, each in enumerate(shown) if isinstance(each, Step) and each.marks][:MARKED_TURNS])
    kept.update(n for n, each in enumerate(shown) if each is wanted)
    parts: list[Step | _Hidden] = []
    for is_kept, run in itertools.groupby(range(len(shown)), kept.__contains__):
        part = [shown[number] for number in run]
        if is_kept:
            parts += part
        else:
            parts.append(_Hidden([step for each in part for step in _steps_of(each)]))
    return parts


def _steps_of(each: Step | _Hidden) -> Sequence[Step]:
    return each.steps if isinstance(each, _Hidden) else [each]


def _rows(shown: Sequence[Step | _Hidden], wanted: Step | None) -> Iterator[tuple[str, str, str]]:
    """A place, its source and its values. Steps that follow one another on a line share a row."""
    for first, *rest in _grouped(shown):
        indent = "  " * min(first.depth, 8)
        if isinstance(first, _Hidden) or first.kind is StepKind.GAP:
            yield "", f"{indent}...", first.text
            continue
        steps = [first, *(step for step in rest if isinstance(step, Step))]
        is_continued = any(step.is_continued for step in steps)
        source = _source(indent + " ".join(first.location.text.split()), is_continued, SOURCE_WIDTH)
        values = "; ".join(filter(None, (_values(step, is_alone=not rest) for step in steps)))
        yield _place(first.location), source, f"{values}  <--" if any(step is wanted for step in steps) else values
        for mark in dict.fromkeys(mark for step in steps for mark in step.marks):
            yield "", "", f"! {mark}"


def _source(text: str, is_continued: bool, width: int) -> str:
    if is_continued:
        text += " ..."
    return text if len(text) <= width else text[: width - 3] + "..."


def _grouped(shown: Sequence[Step | _Hidden]) -> Iterator[list[Step | _Hidden]]:
    """A row also ends before a place comes again, as it does in an unrolled loop."""
    for _, group in itertools.groupby(shown, _row_key):
        row: dict[object, Step | _Hidden] = {}
        for each in group:
            place = (each.location, each.kind) if isinstance(each, Step) else None
            if place in row:
                yield list(row.values())
                row = {}
            row[place] = each
        yield list(row.values())


def _row_key(each: Step | _Hidden) -> object:
    if isinstance(each, _Hidden) or each.kind is StepKind.GAP:
        return id(each)
    return each.location.path, each.location.line, each.depth, each.loops, each.turns


def _values(step: Step, is_alone: bool) -> str:
    loads = ", ".join(step.loads)
    if step.kind is StepKind.STATEMENT and not is_alone:
        # The row alone does not show that it ran, as with the `return` of `if done { return; }`.
        return loads or step.name
    if not step.value:
        return loads
    return f"{step.text}  [{loads}]" if loads else step.text


def _line(line: LineValues, whole: bool, is_stopped: bool) -> list[str]:
    heading = f"{_place(line.location)}  {_source(line.location.text.strip(), line.is_continued, HEADING_WIDTH)}"
    if not line.series:
        watched = f"the {line.invocations:,} invocations that were watched"
        why = f"The run stopped before any of {watched} reached it." if is_stopped else f"None of {watched} ran it."
        return [heading, "", why]
    keys = [np.column_stack([series.turns, series.ids]).astype(np.int64) for series in line.series]
    every = np.concatenate(keys)
    order = np.lexsort(every.T)
    is_first = np.r_[True, (every[order][1:] != every[order][:-1]).any(axis=1)]
    rows = every[order][is_first]
    # For each series, the row of the table that each of its own is in.
    numbers = np.empty(len(every), np.intp)
    numbers[order] = np.cumsum(is_first) - 1
    places = np.split(numbers, np.cumsum([len(key) for key in keys])[:-1])
    shown = np.arange(len(rows)) if whole else _rows_to_show(rows[:, 1:], line.focus)
    axes = 1 + max((axis for axis in range(3) if rows[:, 1 + axis].any()), default=0)
    columns = [["invocation", *(",".join(map(str, row)) for row in rows[shown, 1 : 1 + axes].tolist())]]
    if rows[:, 0].any():
        columns.append(["turn", *map(str, rows[shown, 0].tolist())])
    for series, own in zip(line.series, places, strict=True):
        columns += _columns(series, own, shown)
    widths = [max(map(len, column)) for column in columns]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]
    gaps = np.diff(shown, prepend=-1, append=len(rows)) - 1
    for position in np.flatnonzero(gaps)[::-1]:
        table.insert(1 + position, f"... {gaps[position]:,} rows not shown")
    return [heading, "", *table]


def _rows_to_show(ids: Data, focus: Triple | None) -> Data:
    """Of a long table, both ends; or the rows from that invocation's on."""
    count = len(ids)
    if count <= MOST_ROWS:
        return np.arange(count)
    if focus is None:
        return np.asarray(np.r_[: MOST_ROWS // 2, count - MOST_ROWS // 2 : count])
    first = min(bisect.bisect_left(ids, focus[::-1], key=lambda id_: tuple(id_[::-1])), count - MOST_ROWS)
    return np.arange(first, first + MOST_ROWS)


def _columns(series: Series, places: Data, shown: Data) -> list[list[str]]:
    """Its indices, if it has any, and its values."""
    rows = np.minimum(places.searchsorted(shown), len(places) - 1)
    own = [row if is_there else None for row, is_there in zip(rows.tolist(), places[rows] == shown, strict=True)]
    values = [series.name, *("" if row is None else spell(series.values[row]) for row in own)]
    if not series.indices.shape[1]:
        return [values]
    return [["index", *("" if row is None else ",".join(map(str, series.indices[row])) for row in own)], values]
