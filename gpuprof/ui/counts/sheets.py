"""What the tables of the Lines view hold, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuprof.api.reports import Counts, PartCounts, Tally
from gpuprof.api.wording import COUNT_COLUMNS, CountColumn, describe_line, format_bytes, format_times
from gpuprof.errors import Location
from gpuprof.ui.counts.scales import heats, marked


@dataclass(frozen=True)
class Heading:
    title: str
    about: str = ""
    is_figure: bool = True
    # A case's label is the user's, and stays as it is.
    may_wrap: bool = True

    @property
    def lines(self) -> list[str]:
        """Two where it can be broken, so that more columns fit."""
        return self.title.replace("/", " /").split(" ", 1) if self.may_wrap else [self.title]


@dataclass(frozen=True)
class Cell:
    text: str
    # What it sorts by, if not by its text.
    value: float | None = None
    heat: float = 0.0


@dataclass(frozen=True)
class Entry:
    """One row of a table."""

    cells: tuple[Cell, ...]
    place: Location | None = None
    about: str = ""


@dataclass(frozen=True)
class Sheet:
    headings: tuple[Heading, ...] = ()
    entries: tuple[Entry, ...] = ()


_LINE_HEADINGS = (
    Heading("line", "Its number in the text that ran", is_figure=False),
    Heading("code", "The line as it ran", is_figure=False),
)
_BUFFER_HEADINGS = (
    Heading("buffer", "Its name in the manifest", is_figure=False),
    Heading("read", "Bytes that were asked of it"),
    Heading("distinct read", "Of those, the different bytes, found for each dispatch and summed"),
    Heading("reads each", "How many times each distinct byte was read. Above 1, a cache or a tile could serve it"),
    Heading("written", "Bytes that were stored to it"),
    Heading("distinct written", "Of those, the different bytes, found for each dispatch and summed"),
    Heading("writes each", "How many times each distinct byte was written"),
)


def _figures(
    counts: Counts, tallies: Sequence[Tally], first: CountColumn | None
) -> tuple[list[Heading], list[list[Cell]]]:
    """The counts that any tally has, and each tally's cells. `first` leads, as the panel is too narrow for all."""
    columns = [column for column in COUNT_COLUMNS if any(map(column.value, tallies))]
    columns.sort(key=lambda column: column is not first)
    rows: list[list[Cell]] = [[] for _ in tallies]
    for column in columns:
        for cells, tally, heat in zip(rows, tallies, heats(column, tallies), strict=True):
            cells.append(Cell(marked(column.text(tally), counts), column.value(tally) or None, heat))
    return [Heading(column.title, column.about) for column in columns], rows


def lines_sheet(counts: Counts, first: CountColumn | None) -> Sheet:
    headings, figures = _figures(counts, [line.tally for line in counts.lines], first)
    entries = []
    for order, (line, cells) in enumerate(zip(counts.lines, figures, strict=True)):
        name = str(line.line) if line.path == counts.main_path else f"{Path(line.path).name}:{line.line}"
        code = line.text.strip()
        about = "\n".join([code, f"in {line.function}", *describe_line(counts, line)])
        entries.append(Entry((Cell(name, order), Cell(code), *cells), Location(line.path, line.line), about))
    return Sheet((*_LINE_HEADINGS, *headings), tuple(entries))


def parts_sheet(title: str, counts: Counts, parts: Sequence[PartCounts], first: CountColumn | None) -> Sheet:
    """Of the functions, or of the stages."""
    headings, figures = _figures(counts, [part.tally for part in parts], first)
    entries = (Entry((Cell(part.name), *cells), part.location) for part, cells in zip(parts, figures, strict=True))
    return Sheet((Heading(title, f"The {title} whose lines are added up", is_figure=False), *headings), tuple(entries))


def buffers_sheet(counts: Counts) -> Sheet:
    def traffic(requested: int, distinct: int) -> list[Cell]:
        if not requested or not distinct:
            return [Cell("")] * 3
        sizes = [Cell(marked(format_bytes(size), counts), size) for size in (requested, distinct)]
        ratio = requested / distinct
        return [*sizes, Cell(marked(f"{format_times(ratio)}×", counts), ratio)]

    entries = []
    for buffer in counts.buffers:
        reads = traffic(buffer.bytes_read, buffer.distinct_read)
        writes = traffic(buffer.bytes_written, buffer.distinct_written)
        entries.append(Entry((Cell(buffer.name), *reads, *writes)))
    return Sheet(_BUFFER_HEADINGS, tuple(entries))
