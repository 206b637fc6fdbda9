"""CSV tables and Chrome traces."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Sequence

from gpuprof.report.records import Clock, Result, Settings
from gpuprof.report.text import case_labels

Cell = str | int | float | None


class Exact(float):
    """A number that needs more than a cell's usual seven digits."""


_CASE_COLUMNS = ("kernel", "variant", "strategy", "params", "adapter")
_CLOCK_COLUMNS = ("wall_us", "gpu_us", "encode_us")
SAMPLE_COLUMNS = (*_CASE_COLUMNS, *_CLOCK_COLUMNS, "round", "sample", "batch", "outlier", "host")
RESULT_COLUMNS = (
    *_CASE_COLUMNS, *_CLOCK_COLUMNS, "check", "message", "max_abs_error", "samples", "batch",
    "wall_us_low", "wall_us_high", "gpu_us_low", "gpu_us_high", "gb_per_s", "gflop_per_s",
    "speedup", "speedup_low", "speedup_high", "verdict", "speedup_clock", "baseline",
    "wall_us_min", "wall_us_p95", "wall_spread", "gpu_us_min", "gpu_us_p95", "gpu_spread",
    "steps", "dispatches", "wall_us_per_step", "encode_us_per_step",
    "bound", "bound_share", "drift", "findings",
    "source_hash", "backend", "driver", "cache", "runtime_checks", "rewrites", "seed", "baseline_adapter",
    "implementation", "adapter_speedup", "adapter_speedup_low", "adapter_speedup_high",
    "unbounded_speedup", "unbounded_speedup_low", "unbounded_speedup_high", "faults", "simulated", "counted",
    "nmse", "cosine", "host",
)  # fmt: skip
_TALLY_COLUMNS = (
    "executions", "active_share", "flops", "bytes_read", "bytes_written", "sectors", "ideal_sectors", "wavefronts",
    "ideal_wavefronts", "atomics", "barriers", "contention", "special_ops", "integer_ops", "texture_bytes",
)  # fmt: skip
LINE_COLUMNS = (*_CASE_COLUMNS, "file", "line", *_TALLY_COLUMNS, "function", "estimated", "host")
EXPERIMENT_COLUMNS = (*_CASE_COLUMNS, "file", "line", "experiment", "speedup", "speedup_low", "speedup_high", "host")


def results_csv(results: Sequence[Result], settings: Settings) -> bytes:
    rows = (_result_row(result, settings) for result in results)
    return csv_bytes(RESULT_COLUMNS, ([row.get(column) for column in RESULT_COLUMNS] for row in rows))


def result_rows(results: Sequence[Result], settings: Settings) -> list[dict[str, Cell]]:
    """The CSV's cells as plain values, and then each param under its own name."""
    names = dict.fromkeys(name for result in results for name in result.params)
    headings = {name: name for name in names}
    for name in names.keys() & RESULT_COLUMNS:
        while headings[name] in (*names, *RESULT_COLUMNS):
            headings[name] = f"param_{headings[name]}"
    rows = []
    for result in results:
        row = _result_row(result, settings)
        cells = {column: _plain(row.get(column)) for column in RESULT_COLUMNS}
        rows.append(cells | {heading: result.params.get(name) for name, heading in headings.items()})
    return rows


def _plain(value: Cell) -> Cell:
    """No enum, and no subclass."""
    if isinstance(value, str):
        return str(value)
    return float(value) if isinstance(value, float) else value


def samples_csv(results: Sequence[Result]) -> bytes:
    rows = (
        (*case, s.wall_us, s.gpu_us if result.gpu_us else None, s.encode_us, s.round, n, s.batch, int(s.outlier), host)
        for result in results
        for case, host in [(_case_cells(result), result.adapter.machine)]
        for n, s in enumerate(result.samples)
    )
    return csv_bytes(SAMPLE_COLUMNS, rows)


def lines_csv(results: Sequence[Result]) -> bytes:
    rows: list[Sequence[Cell]] = []
    for result in results:
        if counts := result.counts:
            for line in counts.lines:
                tallies = [getattr(line.tally, column) for column in _TALLY_COLUMNS]
                rest = line.function, int(counts.is_estimate), result.adapter.machine
                rows.append((*_case_cells(result), line.path, line.line, *tallies, *rest))
    return csv_bytes(LINE_COLUMNS, rows)


def experiments_csv(results: Sequence[Result]) -> bytes:
    """Those that were measured. One of several lines at once has the first of them."""
    rows = []
    for result in results:
        for experiment in result.experiments:
            if s := experiment.speedup:
                place = next(((at.path, at.line) for at in experiment.places), (None, None))
                name = f"{experiment.kind}-together" if experiment.is_joint else experiment.kind
                rows.append((*_case_cells(result), *place, name, s.value, s.low, s.high, result.adapter.machine))
    return csv_bytes(EXPERIMENT_COLUMNS, rows)


def _case_cells(result: Result) -> tuple[str, ...]:
    return (
        result.kernel,
        result.variant,
        result.strategy,
        result.params_text,
        result.adapter.title + result.adapter.card_mark,
    )


def _result_row(result: Result, settings: Settings) -> dict[str, Cell]:
    row: dict[str, Cell] = dict(zip(_CASE_COLUMNS, _case_cells(result), strict=True))
    for clock in Clock:
        if e := result.estimate(clock):
            row |= {f"{clock}_us": e.median, f"{clock}_us_low": e.low, f"{clock}_us_high": e.high}
            row |= {f"{clock}_us_min": e.minimum, f"{clock}_us_p95": e.p95, f"{clock}_spread": e.spread}
    if s := result.speedup:
        row |= {"speedup": s.value, "speedup_low": s.low, "speedup_high": s.high}
        row |= {"verdict": s.verdict, "speedup_clock": s.clock, "baseline": s.baseline}
        row["baseline_adapter"] = s.baseline_adapter
    for name, s in (("adapter_speedup", result.adapter_speedup), ("unbounded_speedup", result.unbounded_speedup)):
        if s:
            row |= {name: s.value, f"{name}_low": s.low, f"{name}_high": s.high}
    if result.samples:
        row |= {"samples": len(result.samples), "batch": result.samples[0].batch}
        row["cache"] = "cold" if settings.cold else "warm"
    if result.bound:
        row |= {"bound": result.bound.limit, "bound_share": result.bound.share}
    if result.work.commands:
        row |= {"steps": result.work.steps, "dispatches": result.work.dispatches}
        row["runtime_checks"] = "on" if settings.runtime_checks else "off"
    return row | {
        "implementation": result.adapter.implementation,
        "host": result.adapter.machine,
        "check": result.check.status,
        "message": result.message,
        "max_abs_error": result.check.max_abs_error,
        "nmse": result.check.nmse,
        "cosine": None if result.check.cosine is None else Exact(result.check.cosine),
        "wall_us_per_step": result.per_step_us(Clock.WALL),
        "encode_us_per_step": result.per_step_us(Clock.ENCODE),
        "gb_per_s": result.gb_per_s,
        "gflop_per_s": result.gflop_per_s,
        "drift": result.drift,
        "findings": ";".join(dict.fromkeys(finding.code for finding in result.findings)),
        "source_hash": result.source_hash,
        "backend": result.adapter.backend,
        "driver": result.adapter.driver,
        "rewrites": ";".join(result.rewrites) if settings.rewrites else "off",
        "seed": settings.seed,
        "faults": ";".join(dict.fromkeys(fault.code for fault in result.faults)),
        "simulated": _share(result.simulated),
        "counted": ";".join(result.work.counted),
    }


def _share(share: float | None) -> float | None:
    """A cell has seven digits, and only the whole may read as 1."""
    return share if share is None or share >= 1 else min(share, 0.9999999)


def _cell(value: Cell) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return f"{value:.{15 if isinstance(value, Exact) else 7}g}" if isinstance(value, float) else str(value)
    if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")):
        value = "'" + value  # Or a spreadsheet would run it as a formula.
    # The csv module leaves semicolons bare, and LibreOffice splits there too.
    return '"' + value.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', value) else value


def csv_bytes(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    text = "".join([",".join(columns) + "\r\n", *(",".join(map(_cell, row)) + "\r\n" for row in rows)])
    # Excel needs the mark to read UTF-8, but it trips simple readers, so plain ASCII goes without.
    return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode(errors="replace")


def chrome_trace(results: Sequence[Result]) -> bytes:
    events: list[dict[str, object]] = []
    for process, (label, result) in enumerate(zip(case_labels(results), results, strict=True), 1):
        if not (timeline := result.timeline):
            continue
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": label}})
        lanes = {"Host": timeline.host, "GPU": timeline.gpu, "GPU gaps": timeline.gaps}
        for lane, (name, spans) in enumerate(lanes.items()):
            where = {"pid": process, "tid": 1_000_000 + process * len(lanes) + lane}
            events.append({"ph": "M", "name": "thread_name", **where, "args": {"name": name}})
            events += [{"ph": "X", "name": s.name, **where, "ts": s.start_us, "dur": s.duration_us} for s in spans]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}).encode()
