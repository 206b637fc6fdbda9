"""What `explain` prints: each case's source with its counts, its totals and experiments, and then the findings."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import groupby

from gpuprof.api.reports import Counts, LineCounts, Report, Result, Tally
from gpuprof.api.wording import (
    COUNT_COLUMNS,
    EXPERIMENT_CAVEAT,
    case_labels,
    describe_counting,
    experiment_label,
    experiment_outcome,
    format_bytes,
    shorten_paths,
)
from gpuprof.cli.tables import console_here, print_findings, print_outcomes, print_table
from gpuprof.cli.terminal import say

# Of the source: the most characters of a line that are shown, and the fewest in a narrow terminal.
WIDEST_SOURCE = 72
NARROWEST_SOURCE = 24
_TITLES = [column.title for column in COUNT_COLUMNS]
# In the order in which they give way to a narrow terminal.
_OPTIONAL = ("integer ops", "written", "read", "sectors", "wavefronts", "flops", "barriers", "atomics")


def print_explanation(report: Report, details: bool) -> None:
    if not report.results:
        return
    labels = case_labels(report.results)
    cases = list(zip(labels, report.results, strict=True))
    print_outcomes(report, details)
    counted = [(label, result.counts) for label, result in cases if result.counts]
    for label, result in cases:
        if counts := result.counts:
            say("", f"{label}: {describe_counting(counts)}")
            _print_lines(counts)
            _print_totals(counts)
            _print_experiments(result)
    if len(counted) > 1:
        _print_side_by_side(counted)
    print_findings(cases, labels)
    if counted and not any(result.findings for result in report.results):
        say("", "No line's counts stand out.")
    if report.interrupted:
        say("", "Interrupted: these are the cases that had been reached.")


def _cells(tally: Tally) -> list[str]:
    return [column.text(tally) for column in COUNT_COLUMNS]


def _print_lines(counts: Counts) -> None:
    for path, grouped in groupby(counts.lines, lambda line: line.path):
        lines = list(grouped)
        say("", shorten_paths(path))
        rows = [[str(line.line), text, *_cells(line.tally)] for line, text in zip(lines, _sources(lines), strict=True)]
        print_table(["line", "source", *_TITLES], rows, ["line", *_TITLES], _OPTIONAL)


def _sources(lines: Sequence[LineCounts]) -> list[str]:
    width = max(NARROWEST_SOURCE, min(WIDEST_SOURCE, console_here().width // 3))
    texts = textwrap.dedent("\n".join(line.text.expandtabs(4) for line in lines)).split("\n")
    return [text if len(text) <= width else text[: width - 1] + "…" for text in texts]


def _print_totals(counts: Counts) -> None:
    rows = [[f"fn {part.name}", *_cells(part.tally)] for part in counts.functions if len(counts.functions) > 1]
    rows += [[f"stage {part.name}", *_cells(part.tally)] for part in counts.stages if len(counts.stages) > 1]
    print()
    print_table(["totals", *_TITLES], [*rows, ["all", *_cells(counts.total)]], _TITLES, _OPTIONAL)
    headers = ["buffer", "read", "distinct read", "written", "distinct written"]
    sizes = [(b.name, b.bytes_read, b.distinct_read, b.bytes_written, b.distinct_written) for b in counts.buffers]
    if sizes:
        print()
        print_table(
            headers, [[name, *(format_bytes(n) if n else "" for n in row)] for name, *row in sizes], headers[1:]
        )


def _print_experiments(result: Result) -> None:
    if result.experiments:
        say("", f"Experiments. {EXPERIMENT_CAVEAT}")
        rows = [[experiment_label(each, result.main_path), experiment_outcome(each)] for each in result.experiments]
        print_table(["experiment", "the kernel measures"], [[shorten_paths(cell) for cell in row] for row in rows])


def _print_side_by_side(cases: Sequence[tuple[str, Counts]]) -> None:
    rows = [[label + (" (estimates)" if counts.is_estimate else ""), *_cells(counts.total)] for label, counts in cases]
    say("", "Count by count")
    print_table(["case", *_TITLES], rows, _TITLES, _OPTIONAL)
