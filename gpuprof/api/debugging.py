"""Watching one case in the simulator: an invocation, a line, or the writer of an element."""

from __future__ import annotations

from typing import Any

from gpuprof.api.options import Request
from gpuprof.engine.thread import Job
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report.traces import (
    Debugged,
    Dispatched,
    Held,
    LineValues,
    Query,
    Series,
    Step,
    StepKind,
    Trace,
    Writer,
)
from gpuprof.report.value_text import spell

__all__ = [
    "Debugged", "Dispatched", "Held", "LineValues", "Query", "Series", "Step", "StepKind", "Trace", "Writer",
    "element_text", "perform", "spell",
]  # fmt: skip


def perform(job: Job[Any], request: Request, query: Query, case: Case | None = None) -> Debugged:
    """Of the request's first case, unless one is given. A query that names nothing in the case raises Error."""
    raise Error("the debugger cannot run yet")


def element_text(name: str, index: tuple[int, ...]) -> str:
    """For a query. `name` is that of an output, or of a field of one, as checks and views give it."""
    return f"{name}[{', '.join(map(str, index))}]" if index else name
