"""Where wgpu cannot compile a case, asks Dawn, so that the advice to use it is given only when it will work."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gpuprof.devices.choice import DAWN
from gpuprof.devices.dawn import install_command, is_installed
from gpuprof.engine.thread import Job
from gpuprof.errors import Cause, Diagnostic, Error
from gpuprof.plan.case import Case
from gpuprof.plan.places import Place
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.records import Check, Settings, Status
from gpuprof.worker.messages import Compile
from gpuprof.worker.sent_case import SentCase

_FLAG = f"--adapter {DAWN}"
_CAUSES = (Cause.ADAPTER_LACKS, Cause.NEEDS_DAWN, Cause.COMPILER_REFUSED, Cause.COMPILER_CRASHED)
# What holds even if Dawn cannot be asked.
_LEADS = {
    Cause.NEEDS_DAWN: "only Dawn has subgroup matrices",
    Cause.COMPILER_CRASHED: "Dawn has another compiler",
}


def with_second_opinion(
    job: Job[Any], case: Case, settings: Settings, adapter: Adapter, check: Check, diagnostics: tuple[Diagnostic, ...]
) -> tuple[Check, tuple[Diagnostic, ...]]:
    if adapter.implementation is not Implementation.WGPU or check.cause not in _CAUSES:
        return check, diagnostics
    if not (advice := _advice(job, case, settings, check.cause)):
        return check, diagnostics
    advised = (replace(d, message=f"{d.message}; {advice}") if d.severity == "error" else d for d in diagnostics)
    return replace(check, message=f"{check.message}; {advice}"), tuple(advised)


def _advice(job: Job[Any], case: Case, settings: Settings, cause: Cause) -> str:
    lead = _LEADS.get(cause, "")
    place = Place.of(case.adapter)
    if not place.host and not is_installed():
        return lead and f"{lead}: use {_FLAG}, after {install_command()}"
    worker = job.engine.worker(place.choosing(DAWN))
    if not worker.unavailable:
        try:
            worker.open(job)
        except Error as error:
            worker.unavailable = error
    if worker.unavailable:
        return lead and f"{lead} ({_FLAG}), but here: {worker.unavailable}"
    try:
        there = worker.call(job, settings.timeout_s, Compile(SentCase.of(case), settings)).check
    except Error:
        return ""
    if there.runnable:
        return f"Dawn compiles it: use {_FLAG}"
    if cause is not Cause.NEEDS_DAWN:
        return ""
    return (
        f"{lead} ({_FLAG}), but there: {there.message}"
        if there.status is Status.UNSUPPORTED
        else f"{lead}: use {_FLAG}"
    )
