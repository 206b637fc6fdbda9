"""Tables as HTML, which a notebook shows in place of a repr."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from html import escape

from gpuprof.errors import printable
from gpuprof.report.columns import RESULT_COLUMNS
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


def report_html(results: Sequence[Result]) -> str:
    cases = list(zip(case_labels(results), results, strict=True))
    kernels = ", ".join(dict.fromkeys(result.kernel for result in results))
    adapters = " and ".join(dict.fromkeys(result.adapter.description for result in results))
    rows = [[label, *(column.text(result) for column in RESULT_COLUMNS)] for label, result in cases]
    notes: list[str] = []
    for label, result in cases[:MOST_ROWS]:
        remarks = [result.message, *(f"{finding.evidence} {finding.remedy}" for finding in result.findings)]
        notes += (shorten_paths(f"{label}: {remark}") for remark in remarks if remark)
    headers = ["case", *(column.title for column in RESULT_COLUMNS)]
    return html_table(f"{kernels} on {adapters}", headers, rows, ("case", "check"), notes)
