"""How long the sanitizer has for each case, and what it can say of a kernel that never ended."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from gpuprof.devices.choice import SIMULATOR
from gpuprof.engine.thread import Job
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report.faults import Simulation
from gpuprof.report.records import Result, Settings
from gpuprof.worker.messages import FindLoop
from gpuprof.worker.sent_case import SentCase

BUDGET_S = 1.0
# A sweep shares this among its cases, down to the least that shows much.
SWEEP_BUDGET_S = 20.0
# Less for `explain`, which has much else to do.
EXPLAIN_BUDGET_S = 1.0
LEAST_BUDGET_S = 0.1


def budget_s(settings: Settings, case: Case, cases: int, shared_s: float = SWEEP_BUDGET_S) -> float:
    """With no device, the whole case is simulated anyway."""
    if settings.sanitize == "all" or (settings.sanitize is None and case.adapter == SIMULATOR):
        return math.inf
    if settings.sanitize is None:
        return min(BUDGET_S, max(LEAST_BUDGET_S, shared_s / cases))
    return settings.sanitize


def with_the_loop(job: Job[Any], case: Case, settings: Settings, result: Result) -> Result:
    """After a timeout. The simulator's own worker is asked, as the device may be lost."""
    worker = job.engine.worker(SIMULATOR)
    try:
        worker.open(job)
        note = worker.call(job, settings.timeout_s, FindLoop(SentCase.of(case), settings))
    except Error:
        return result
    if not note or not note.location:
        return result
    check = replace(result.check, message=f"{result.check.message}; see the loop at line {note.location.line}")
    return replace(result, check=check, simulation=Simulation(0.0, "", (note,)))
