"""Requests as jobs on an engine. The window listens to them; scripts and the command line wait."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from gpuprof.api.options import Request
from gpuprof.engine import jobs
from gpuprof.engine.doctor import diagnose
from gpuprof.engine.fitting import Fitter
from gpuprof.engine.session import Session
from gpuprof.engine.thread import Engine, Job, Listener
from gpuprof.engine.tuning import search
from gpuprof.errors import Error
from gpuprof.page.export import write_page
from gpuprof.plan.case import Case
from gpuprof.report import history, statistics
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
    session = Session(job, request.settings, with_views)
    session.is_live = is_live
    session.keeps_outputs = request.keep_outputs
    if request.command != Command.CHECK:
        # While this thread waits for the worker to start.
        threading.Thread(target=statistics.preload, daemon=True).start()
    if request.command == Command.TUNE:
        report = search.tune_cases(session, cases, list(request.selection.params), request.budget)
    else:
        report = jobs.run_cases(session, cases, Command(request.command), request.save_outputs)
    if request.command != Command.CHECK and report.results:
        try:
            history.add(report)
        except Error as error:
            job.warn(f"this run is not in the history: {error}")
    return report


def start_compile(engine: Engine, request: Request) -> Job[list[tuple[Result, Compiled]]]:
    return engine.submit(lambda job: jobs.compile_cases(job, request.cases(), request.settings))


def start_export(engine: Engine, request: Request, path: Path, listener: Listener) -> Job[int]:
    return engine.submit(lambda job: export_page(job, request, path), listener)


def export_page(job: Job[Any], request: Request, path: Path) -> int:
    """Returns the size of the page, in bytes."""
    fitter = Fitter(job)
    cases = [fitter.fitted(case) for case in request.cases() if not case.configuration.is_onnx]
    return write_page(job, cases, request.settings, path)


def start_doctor(engine: Engine, choices: Sequence[str], listener: Listener | None = None) -> Job[Diagnosis]:
    return engine.submit(lambda job: diagnose(job, choices), listener)


def start_adapters(engine: Engine, listener: Listener | None = None) -> Job[jobs.AdapterList]:
    return engine.submit(jobs.list_adapters, listener)
