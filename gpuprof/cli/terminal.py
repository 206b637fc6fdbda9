"""Printing, and waiting for the engine. Users' text is printed through here, so that a terminal never obeys it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from gpuprof.api.jobs import Job, Stopped
from gpuprof.api.reports import Result
from gpuprof.api.wording import capped, case_labels, clue_diagnostics, distinct_faults, fault_diagnostics, shorten_paths
from gpuprof.cli import signals
from gpuprof.errors import Diagnostic, printable

T = TypeVar("T")


def say(*lines: str) -> None:
    print(printable("\n".join(lines)))


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    _print_each(capped(diagnostics))


def print_faults(results: Sequence[Result]) -> None:
    """Errors, warnings, and then the clues to wrong outputs."""
    _print_each(fault_diagnostics(distinct_faults(results)))
    _print_each(clue_diagnostics(list(zip(case_labels(results), results, strict=True))))


def _print_each(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        print(shorten_paths(str(diagnostic)), file=sys.stderr)


def wait_for(job: Job[T]) -> T:
    """From here on, a signal stops the job, and what it had finished is still printed and written."""
    signals.stop_with(job.stop)
    try:
        return job.wait()
    except Stopped:
        sys.exit(signals.INTERRUPTED)
