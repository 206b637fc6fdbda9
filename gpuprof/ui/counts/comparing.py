"""The totals of several cases, count by count."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.api.reports import Result
from gpuprof.api.wording import COUNT_COLUMNS, CountColumn, format_number
from gpuprof.ui.counts.scales import heats, marked
from gpuprof.ui.counts.sheets import Cell, Entry, Heading, Sheet
from gpuprof.ui.rows import Row

# Two samples of the same code can differ by this much, so a smaller change in an estimate is not told.
SAMPLING_NOISE = 0.05
# What an edit is most likely to be aimed at.
_COSTS = ("read", "written", "sectors", "wavefronts", "atomics", "barriers", "flops")


def _change(column: CountColumn, first: Result, other: Result) -> str:
    """As a factor, such as "×0.25". Empty if there is none to tell."""
    if not first.counts or not other.counts:
        return ""
    before = column.value(first.counts.total)
    after = column.value(other.counts.total)
    if not before or not after:
        return ""
    noise = SAMPLING_NOISE if first.counts.is_estimate or other.counts.is_estimate else 0.005
    return f"×{format_number(after / before)}" if abs(after / before - 1) > noise else ""


def _first_of_its_problem(result: Result, rows: Sequence[Row]) -> Result:
    problem = (result.problem, result.kernel_params)
    return next(row.result for row in rows if (row.result.problem, row.result.kernel_params) == problem)


def cases_sheet(rows: Sequence[Row]) -> Sheet:
    """A column for each of these rows, which all have counts."""
    counted = [row.result.counts for row in rows if row.result.counts]
    totals = [counts.total for counts in counted]
    entries = []
    for column in (column for column in COUNT_COLUMNS if any(map(column.value, totals))):
        cells = [Cell(column.title)]
        shades = heats(column, totals)
        for row, counts, shade in zip(rows, counted, shades, strict=True):
            # What the cases have in common says nothing of which is better.
            heat = shade - min(shades)
            text = marked(column.text(counts.total), counts) or "none"
            change = _change(column, _first_of_its_problem(row.result, rows), row.result)
            cells.append(Cell(f"{text} ({change})" if change else text, column.value(counts.total), heat))
        entries.append(Entry(tuple(cells), about=column.about))
    headings = (Heading(row.label, row.result.title, may_wrap=False) for row in rows)
    return Sheet((Heading("count", "What is counted, for one iteration", is_figure=False), *headings), tuple(entries))


def describe_changes(pinned: Result, edited: Result) -> str:
    """For the live verdict: the costs that an edit has changed."""
    if not pinned.counts or not edited.counts:
        return ""
    changes = []
    for column in (column for column in COUNT_COLUMNS if column.title in _COSTS):
        before = column.text(pinned.counts.total)
        after = column.text(edited.counts.total)
        if change := _change(column, pinned, edited):
            changes.append(f"{column.title} {change}")
        elif bool(before) != bool(after):
            changes.append(f"{column.title} from {before or 'none'} to {after or 'none'}")
    kind = "Estimated counts" if pinned.counts.is_estimate or edited.counts.is_estimate else "Counts"
    return f"{kind} against the pin: {', '.join(changes)}" if changes else ""
