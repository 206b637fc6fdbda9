"""Tables as HTML, which a notebook shows in place of a repr."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from html import escape
from pathlib import Path

from gpuprof.errors import printable
from gpuprof.report.columns import RESULT_COLUMNS
from gpuprof.report.count_text import (
    COUNT_COLUMNS,
    EXPERIMENT_CAVEAT,
    describe_counting,
    experiment_label,
    experiment_outcome,
)
from gpuprof.report.failures import diagnostics_of
from gpuprof.report.records import Result
from gpuprof.report.text import case_labels, shorten_paths

MOST_ROWS = 60


def _text(text: str) -> str:
    # A notebook would set what lies between two dollars as mathematics.
    return escape(printable(text)).replace("$", "<span>$</span>")


def html_table(
    caption: str, headers: Sequence[str], rows: Sequence[Sequence[str]], texts: Collection[str], notes: Iterable[str]
) -> str:
    """Empty columns are left out. Those named in `texts` are set to the left."""
    shown = [number for number in range(len(headers)) if any(row[number] for row in rows)]

    def line(tag: str, cells: Sequence[str]) -> str:
        sides = {number: "left" if headers[number] in texts else "right" for number in shown}
        parts = (f'<{tag} style="text-align:{side}">{_text(cells[n])}</{tag}>' for n, side in sides.items())
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(line("td", row) for row in rows[:MOST_ROWS])
    rest = [f"and {len(rows) - MOST_ROWS:,} more rows"] if len(rows) > MOST_ROWS else []
    below = "".join(f"<p>{_text(note)}</p>" for note in (*rest, *notes))
    return f"<p>{_text(caption)}</p><table><thead>{line('th', headers)}</thead><tbody>{body}</tbody></table>{below}"


def html_block(text: str) -> str:
    return f"<pre>{_text(shorten_paths(text))}</pre>"


def report_html(results: Sequence[Result], winners: Sequence[int], with_lines: bool) -> str:
    labels = case_labels(results)
    cases = list(zip(labels, results, strict=True))
    kernels = ", ".join(dict.fromkeys(result.kernel for result in results))
    adapters = " and ".join(dict.fromkeys(result.adapter.description for result in results))
    rows = [[label, *(column.text(result) for column in RESULT_COLUMNS)] for label, result in cases]
    notes = [f"Best, or tied with it: {', '.join(labels[index] for index in winners)}"] if winners else []
    for label, result in cases[:MOST_ROWS]:
        remarks = [result.message, *(f"{finding.evidence} {finding.remedy}" for finding in result.findings)]
        notes += (shorten_paths(f"{label}: {remark}") for remark in remarks if remark)
    headers = ["case", *(column.title for column in RESULT_COLUMNS)]
    parts = [html_table(f"{kernels} on {adapters}", headers, rows, ("case", "check"), notes)]
    parts += (html_block(str(diagnostic)) for diagnostic in diagnostics_of(results)[:MOST_ROWS])
    if with_lines:
        parts += (_lines_html(label, result) for label, result in cases[:MOST_ROWS])
    return "".join(parts)


def _lines_html(label: str, result: Result) -> str:
    if not (counts := result.counts):
        return ""
    headers = ["line", "source", *(column.title for column in COUNT_COLUMNS)]
    rows = [
        [f"{Path(line.path).name}:{line.line}", line.text, *(column.text(line.tally) for column in COUNT_COLUMNS)]
        for line in counts.lines
    ]
    notes = [f"{experiment_label(each, result.main_path)}: {experiment_outcome(each)}" for each in result.experiments]
    caveats = [f"Experiments. {EXPERIMENT_CAVEAT}"] if notes else []
    return html_table(f"{label}: {describe_counting(counts)}", headers, rows, headers[:2], [*caveats, *notes])
