"""Reports: their records, the history of them, and how two differ."""

from __future__ import annotations

from pathlib import Path

from gpuprof.report import history
from gpuprof.report.counts import (
    SECTOR_BYTES,
    AccessCounts,
    AccessKind,
    Counts,
    ExperimentKind,
    Hardware,
    LineCounts,
    PartCounts,
    Tally,
)
from gpuprof.report.diagnosis import Diagnosis, Outcome
from gpuprof.report.faults import Fault, Invocation, Probe, Simulation
from gpuprof.report.gate import Comparison, source_diff
from gpuprof.report.records import (
    Clock,
    Command,
    Experiment,
    Finding,
    Limit,
    Result,
    Roofline,
    Sample,
    Speedup,
    Status,
    Verdict,
)
from gpuprof.report.report import Report, winners_by_contest

__all__ = [
    "SECTOR_BYTES",
    "AccessCounts",
    "AccessKind",
    "Clock",
    "Command",
    "Comparison",
    "Counts",
    "Diagnosis",
    "Experiment",
    "ExperimentKind",
    "Fault",
    "Finding",
    "Hardware",
    "Invocation",
    "Limit",
    "LineCounts",
    "Outcome",
    "PartCounts",
    "Probe",
    "Report",
    "Result",
    "Roofline",
    "Sample",
    "Simulation",
    "Speedup",
    "Status",
    "Tally",
    "Verdict",
    "history",
    "is_report",
    "source_diff",
    "winners_by_contest",
]


def is_report(target: str | Path) -> bool:
    """Whether what the user asked to open is a report, and not a kernel."""
    return str(target).lower().endswith(".json")
