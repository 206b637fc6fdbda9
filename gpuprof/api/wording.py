"""Figures, labels and table columns, so that the terminal and the window word a report alike."""

from __future__ import annotations

from gpuprof.api.mistakes import capped
from gpuprof.report import gate
from gpuprof.report.columns import RESULT_COLUMNS, SPREAD_COLUMNS, Column, describe_output
from gpuprof.report.count_text import (
    COUNT_COLUMNS,
    EXPERIMENT_CAVEAT,
    CountColumn,
    describe_access,
    describe_counting,
    describe_line,
    experiment_label,
    experiment_outcome,
    format_share,
    format_times,
    name_lines,
)
from gpuprof.report.fault_text import clue_diagnostics, describe_simulations, distinct_faults, fault_diagnostics
from gpuprof.report.text import (
    case_labels,
    format_bytes,
    format_error,
    format_number,
    format_size,
    format_speedup,
    format_time,
    format_verdict,
    shorten_paths,
    time_unit,
    varying_params,
)

__all__ = [
    "COMPARISON_COLUMNS",
    "COUNT_COLUMNS",
    "EXPERIMENT_CAVEAT",
    "RESULT_COLUMNS",
    "SPREAD_COLUMNS",
    "Column",
    "CountColumn",
    "capped",
    "case_labels",
    "clue_diagnostics",
    "describe_access",
    "describe_counting",
    "describe_line",
    "describe_output",
    "describe_simulations",
    "distinct_faults",
    "experiment_label",
    "experiment_outcome",
    "fault_diagnostics",
    "format_bytes",
    "format_error",
    "format_number",
    "format_share",
    "format_size",
    "format_speedup",
    "format_time",
    "format_times",
    "format_verdict",
    "name_lines",
    "shorten_paths",
    "time_unit",
    "varying_params",
]

COMPARISON_COLUMNS = gate.COLUMNS
