"""A check, a run or a search, on this machine and one case at a time."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from gpuprof.engine import jobs
from gpuprof.engine.session import Session
from gpuprof.engine.thread import Job
from gpuprof.engine.tuning import search
from gpuprof.engine.work import Work
from gpuprof.plan.case import Case
from gpuprof.report import statistics
from gpuprof.report.records import Command
from gpuprof.report.report import Report


def perform_here(job: Job[Any], work: Work, cases: Sequence[Case]) -> Report:
    session = Session(job, work.settings, work.with_views)
    session.is_live = work.is_live
    session.keeps_outputs = work.keeps_outputs
    if work.command is not Command.CHECK:
        # While this thread waits for the worker to start.
        threading.Thread(target=statistics.preload, daemon=True).start()
    if work.command is Command.TUNE:
        return search.tune_cases(session, cases, work.fixed, work.budget, work.study)
    return jobs.run_cases(session, cases, work.command, work.save_outputs)
