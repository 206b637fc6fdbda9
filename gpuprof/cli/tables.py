"""Reports, as the terminal shows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuprof.api.authoring import winning_params
from gpuprof.api.choices import spell
from gpuprof.api.reports import (
    Command,
    Comparison,
    Finding,
    Report,
    Result,
    Simulation,
    Status,
    Verdict,
    winners_by_contest,
)
from gpuprof.api.timings import spans_by_stage
from gpuprof.api.wording import (
    RESULT_COLUMNS,
    SPREAD_COLUMNS,
    case_labels,
    describe_output,
    describe_simulations,
    format_error,
    format_time,
    shorten_paths,
    varying_params,
)
from gpuprof.cli.terminal import say
from gpuprof.errors import printable

# A log has no width to fit.
UNBOUNDED_WIDTH = 1000
_STYLES: dict[Status | Verdict | None, str] = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold red",
    Status.UNCHECKED: "yellow",
    Verdict.FASTER: "green",
    Verdict.SLOWER: "red",
}
# In the order in which they give way to a narrow terminal.
_OPTIONAL_COLUMNS = ("encode", "cosine", "GFLOP/s", "max error", "limit", "each step", "batch", "GB/s", "NMSE")


def console_here() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    return (
        console if console.is_terminal else Console(highlight=False, markup=False, emoji=False, width=UNBOUNDED_WIDTH)
    )


def print_table(
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    numeric: Iterable[str] = (),
    optional: Sequence[str] = (),
    styles: Mapping[tuple[int, str], str] | None = None,
) -> None:
    """Empty columns are left out, and `optional` ones too, in that order, until the table fits.

    `styles` is by row number and header.
    """
    styles = styles or {}
    console = console_here()
    widths = {
        name: max(len(name), *(len(row[i]) for row in rows)) + 3
        for i, name in enumerate(headers)
        if any(row[i] for row in rows)
    }
    for name in optional:
        if sum(widths.values()) > console.width:
            widths.pop(name, None)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in widths:
        table.add_column(name, justify="right" if name in numeric else "left", overflow="fold")
    for number, row in enumerate(rows):
        cells = {name: printable(cell, one_line=True) for name, cell in zip(headers, row, strict=True)}
        table.add_row(*(Text(cells[name], styles.get((number, name), "")) for name in widths))
    console.print(table)


def print_outcomes(report: Report, details: bool) -> None:
    """The table of cases, and what went wrong with any."""
    results = report.results
    labels = case_labels(results)
    say(_heading(report), "")
    _print_results(labels, results)
    _print_remarks(
        [(label, shorten_paths(result.message)) for label, result in zip(labels, results, strict=True)], labels
    )
    _print_unsimulated(report, labels)
    _print_remarks([(label, shorten_paths(r.uncounted)) for label, r in zip(labels, results, strict=True)], labels)
    cases = list(zip(labels, results, strict=True))
    wrong = [(label, r) for label, r in cases if r.check.status is Status.FAIL and not r.check.only_faulty]
    _print_errors(cases if details else wrong[:3])
    if details:
        _print_details(labels, results)


def print_report(report: Report, details: bool) -> None:
    results = report.results
    if not results:
        return
    labels = case_labels(results)
    print_outcomes(report, details)
    # Of a search, only the winners' findings matter, and why a row that looks faster did not win.
    best = {indices[0] for indices in winners_by_contest(report)}
    timed = [
        (label, r)
        for i, (label, r) in enumerate(zip(labels, results, strict=True))
        if not best or i in best or not r.speedup
    ]
    print_findings(timed, labels)
    _print_winners(report, labels)
    if report.interrupted:
        advice = " Run it again to resume." if report.command == Command.TUNE else ""
        print(f"\nInterrupted: these are the cases that had been reached.{advice}")


def _print_results(labels: Sequence[str], results: Sequence[Result]) -> None:
    headers = ["case", *(column.title for column in RESULT_COLUMNS)]
    numeric = [column.title for column in RESULT_COLUMNS if column.numeric]
    rows = []
    styles = {}
    for number, (label, result) in enumerate(zip(labels, results, strict=True)):
        rows.append([label, *(column.text(result) for column in RESULT_COLUMNS)])
        for column in RESULT_COLUMNS:
            styles[number, column.title] = _STYLES.get(column.outcome(result), "")
    print_table(headers, rows, numeric, _OPTIONAL_COLUMNS, styles)


def _heading(report: Report) -> str:
    results = report.results
    settings = report.settings
    first = results[0]
    varying = varying_params(results)
    sizes = [f"{name}={spell(value)}" for name, value in first.kernel_params.items() if name not in varying]
    what = " ".join([first.kernel, *sizes]) if len(report.kernels) <= 1 else ", ".join(report.kernels)
    adapters = dict.fromkeys(f"{r.adapter.description}, {r.adapter.driver}".rstrip(", ") for r in results)
    modes = {
        "cold cache": settings.cold,
        "no run-time checks": not settings.runtime_checks,
        "no rewrites": not settings.rewrites,
    }
    return "\n".join(
        [
            ", ".join([printable(what, one_line=True), *(mode for mode, on in modes.items() if on)]),
            *(f"on {adapter}" for adapter in adapters),
        ]
    )


def _who(owners: Sequence[str], labels: Sequence[str]) -> str:
    if len(owners) == len(labels) > 1:
        return "all"
    return ", ".join(owners) if len(owners) <= 3 else f"{owners[0]} and {len(owners) - 1} more"


def _print_remarks(remarks: Iterable[tuple[str, str]], labels: Sequence[str]) -> None:
    owners: dict[str, list[str]] = {}
    for label, text in remarks:
        if text:
            owners.setdefault(text, []).append(label)
    if owners:
        say("", *(f"{_who(who, labels)}: {text}" for text, who in owners.items()))


def _print_unsimulated(report: Report, labels: Sequence[str]) -> None:
    """One line for all the cases that were cut short for one reason."""
    groups: dict[str, list[tuple[str, Simulation]]] = {}
    for label, result in zip(labels, report.results, strict=True):
        if (simulation := result.simulation) and (simulation.share < 1 or simulation.limit):
            groups.setdefault(simulation.limit, []).append((label, simulation))
    if groups:
        print()
    for group in groups.values():
        simulations = [simulation for _, simulation in group]
        line = f"{_who([label for label, _ in group], labels)}: {shorten_paths(describe_simulations(simulations))}"
        # More time is no help with WGSL that the simulator cannot run at all.
        if report.settings.sanitize != "all" and any(simulation.share for simulation in simulations):
            line += "; --sanitize all sees everything"
        say(line)


def _print_errors(cases: Sequence[tuple[str, Result]]) -> None:
    for label, result in cases:
        for output in result.check.outputs:
            if output.wrong or result.check.outputs_right:
                say(f"\n{label}, {describe_output(output)}")
                rows = [[str(list(e.index)), e.got, e.want, format_error(e.abs_error)] for e in output.worst]
                if rows:
                    print_table(["worst elements", "got", "expected", "error"], rows, ["got", "expected", "error"])


def _print_details(labels: Sequence[str], results: Sequence[Result]) -> None:
    timed = [(label, result) for label, result in zip(labels, results, strict=True) if result.wall_us]
    if timed:
        print()
        titles = [column.title for column in SPREAD_COLUMNS]
        print_table(["case", *titles], [[label, *(c.text(r) for c in SPREAD_COLUMNS)] for label, r in timed], titles)
    rows = []
    for label, result in timed:
        if timeline := result.timeline:
            count = len(timeline.gpu)
            rows += [[label, s.name, format_time(s.total_us / len(s.spans))] for s in spans_by_stage(result)]
            if timeline.gaps:
                gap_us = sum(span.duration_us for span in timeline.gaps) / (count - 1)
                rows.append([label, "(gap before the next)", format_time(gap_us)])
            rows += [[label, "(host recording)", format_time(sum(s.duration_us for s in timeline.host) / count)]]
    if rows:
        print("\nFor each dispatch, when each has a timestamped pass of its own:")
        print_table(["case", "stage", "time"], rows, ["time"])


def print_findings(cases: Sequence[tuple[str, Result]], labels: Sequence[str]) -> None:
    """One entry for each kind of finding and each line, with the first case's evidence."""
    owners: dict[tuple[object, ...], list[tuple[str, Finding]]] = {}
    for label, result in cases:
        for finding in result.findings:
            at = finding.location
            owners.setdefault((finding.code, at and at.path, at and at.line), []).append((label, finding))
    if owners:
        print("\nFindings")
    for found in sorted(owners.values(), key=lambda found: not found[0][1].location):
        label, finding = found[0]
        example = f"In {label}: " if len({each.evidence for _, each in found}) > 1 else ""
        who = _who(list(dict.fromkeys(owner for owner, _ in found)), labels)
        place = f", {shorten_paths(f'{at.path}:{at.line}')}" if (at := finding.location) else ""
        say(f"  {finding.code} ({who}){place}\n    {example}{finding.evidence}\n    {finding.remedy}")


def _print_winners(report: Report, labels: Sequence[str]) -> None:
    several_adapters = len({result.adapter.description for result in report.results}) > 1
    for best, *ties in winners_by_contest(report):
        where = f" on {report.results[best].adapter.description}" if several_adapters else ""
        tied = f", tied with {', '.join(labels[i] for i in ties)}" if ties else ""
        say("", f"Best{where}: {labels[best]}{tied}")
        if report.results[best].own_params:
            say("", winning_params(report.results[best]))


def print_comparison(comparison: Comparison) -> None:
    styles = {}
    rows: list[tuple[str, ...]] = []
    for change in comparison.changes:
        for position, cells in enumerate(comparison.rows_of(change)):
            if change.speedup:
                styles[len(rows), "speedup"] = _STYLES.get(change.speedup.verdict, "")
            if change.counts[position].regressed if position < len(change.counts) else change.failed:
                styles[len(rows), "outcome"] = "red"
            rows.append(cells)
    print_table(comparison.columns, rows, ["old", "new", "change"], styles=styles)
