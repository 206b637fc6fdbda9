"""Requests as jobs on an engine. The window listens to them; scripts and the command line wait."""

from __future__ import annotations

import atexit
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from gpuprof.api.options import Request
from gpuprof.engine import jobs, spreading
from gpuprof.engine.doctor import diagnose
from gpuprof.engine.fitting import Fitter
from gpuprof.engine.thread import Engine, Job, Listener
from gpuprof.engine.work import Work
from gpuprof.errors import Error
from gpuprof.page.export import write_page
from gpuprof.plan.case import Case
from gpuprof.report import history
from gpuprof.report.diagnosis import Diagnosis
from gpuprof.report.records import Command, Result
from gpuprof.report.report import Report
from gpuprof.worker.compiling import Compiled


def shared_engine() -> Engine:
    """One for each process, so that a script's second call finds the device open."""
    return _engine_of(os.getpid())


@cache
def _engine_of(_: int) -> Engine:
    engine = Engine()
    atexit.register(engine.close)
    return engine


def start(engine: Engine, request: Request, listener: Listener | None = None) -> Job[Report]:
    return engine.submit(lambda job: perform(job, request, request.cases()), listener)


def perform(
    job: Job[Any], request: Request, cases: Sequence[Case], with_views: bool = False, is_live: bool = False
) -> Report:
    work = Work(
        Command(request.command),
        request.settings,
        with_views,
        is_live,
        request.keep_outputs,
        request.save_outputs,
        tuple(request.selection.params),
        request.budget,
        request.study,
    )
    report = spreading.perform(job, work, cases)
    if request.command != Command.CHECK and report.results:
        try:
            history.add(report)
        except Error as error:
            job.warn(f"this run is not in the history: {error}")
    return report


def start_compile(
    engine: Engine, request: Request, listener: Listener | None = None
) -> Job[list[tuple[Result, Compiled]]]:
    return engine.submit(lambda job: jobs.compile_cases(job, request.cases(), request.settings), listener)


def start_export(engine: Engine, request: Request, path: Path, listener: Listener) -> Job[int]:
    return engine.submit(lambda job: export_page(job, request, path), listener)


def export_page(job: Job[Any], request: Request, path: Path) -> int:
    """Returns the size of the page, in bytes."""
    fitter = Fitter(job)
    cases = [fitter.fitted(case) for case in request.cases() if not case.configuration.is_onnx]
    return write_page(job, cases, request.settings, path)


def start_doctor(engine: Engine, choices: Sequence[str], listener: Listener | None = None) -> Job[Diagnosis]:
    return engine.submit(lambda job: diagnose(job, choices), listener)


def start_adapters(engine: Engine, listener: Listener | None = None, machine: str = "") -> Job[jobs.AdapterList]:
    return engine.submit(lambda job: jobs.list_adapters(job, machine), listener)
