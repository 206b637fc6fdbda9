"""A run on several machines or GPUs: each case's time on each, and a search's best for them all."""

from __future__ import annotations

import html

from gpuprof.api.machines import describe_compromises, machine_table
from gpuprof.api.reports import Report
from gpuprof.ui.theme import Theme

# The results table has them all.
MOST_ROWS = 12


def machines_html(report: Report, theme: Theme) -> str:
    """Empty if all ran on one GPU."""
    parts = [f"<p>{html.escape(line)}</p>" for line in describe_compromises(report)]
    if table := machine_table(report.results):
        headings, rows = table
        lines = [_line("th", headings), *(_line("td", row) for row in rows[:MOST_ROWS])]
        style = f"border-collapse: collapse; border: 1px solid {theme.line}"
        parts.append(
            f"<table width='100%' cellpadding='3' bgcolor='{theme.base}' style='{style}'>{''.join(lines)}</table>"
        )
        if len(rows) > MOST_ROWS:
            parts.append(f"<p>The first {MOST_ROWS} of {len(rows):,} cases.</p>")
    return "".join(parts)


def _line(tag: str, cells: list[str]) -> str:
    sides = ["left", *["right"] * len(cells[1:])]
    tagged = (f"<{tag} align='{side}'>{html.escape(cell)}</{tag}>" for cell, side in zip(cells, sides, strict=True))
    return f"<tr>{''.join(tagged)}</tr>"
