"""Reports: their records, the history of them, and how two differ."""

from __future__ import annotations

from pathlib import Path

from gpuprof.report import history
from gpuprof.report.diagnosis import Diagnosis, Outcome
from gpuprof.report.faults import Fault, Invocation, Probe, Simulation
from gpuprof.report.gate import Comparison, source_diff
from gpuprof.report.records import Clock, Command, Limit, Result, Roofline, Sample, Status, Verdict
from gpuprof.report.report import Report, winners_by_contest

__all__ = [
    "Clock",
    "Command",
    "Comparison",
    "Diagnosis",
    "Fault",
    "Invocation",
    "Limit",
    "Outcome",
    "Probe",
    "Report",
    "Result",
    "Roofline",
    "Sample",
    "Simulation",
    "Status",
    "Verdict",
    "history",
    "is_report",
    "source_diff",
    "winners_by_contest",
]


def is_report(target: str | Path) -> bool:
    """Whether what the user asked to open is a report, and not a kernel."""
    return str(target).lower().endswith(".json")
