"""A case's counts as the heat of one file, on the lines where they now belong."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpuprof.api.reports import Counts, Finding, LineCounts, Result
from gpuprof.api.wording import CountColumn, describe_line, experiment_label, experiment_outcome
from gpuprof.errors import Location
from gpuprof.ui.counts.places import lines_now
from gpuprof.ui.counts.scales import heats, marked
from gpuprof.ui.editor.heat import Heat, HeatBar
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State


def heat_of(state: State, row: Row, counts: Counts, column: CountColumn, path: str) -> Heat:
    """Lines are set against those of every file of the case, so that a cold file looks cold."""
    now = lines_now(state, row, path)
    is_stale = state.counts_are_stale(row)
    title = f"{row.label} (stale)" if is_stale else row.label
    bars = {}
    for line, heat in zip(counts.lines, heats(column, [line.tally for line in counts.lines]), strict=True):
        if line.path == path and line.line in now:
            text = marked(column.text(line.tally), counts)
            describe = partial(_describe, title, row.result, counts, line)
            bars[now[line.line]] = HeatBar(text, heat, any(_findings_on(line, row.result)), describe)
    return Heat(bars, is_stale)


def _is_on(at: Location | None, line: LineCounts) -> bool:
    return at is not None and (at.path, at.line) == (line.path, line.line)


def _findings_on(line: LineCounts, result: Result) -> Iterator[Finding]:
    return (finding for finding in result.findings if _is_on(finding.location, line))


def _describe(title: str, result: Result, counts: Counts, line: LineCounts) -> str:
    """The answer first, and then the evidence."""
    sentences = [f"{title}, in {line.function}"]
    sentences += [f"{finding.code}: {finding.evidence} {finding.remedy}" for finding in _findings_on(line, result)]
    for experiment in result.experiments:
        if any(_is_on(at, line) for at in experiment.places):
            sentences.append(f"{experiment_label(experiment, counts.main_path)}: {experiment_outcome(experiment)}")
    return "\n".join([*sentences, *describe_line(counts, line)])
