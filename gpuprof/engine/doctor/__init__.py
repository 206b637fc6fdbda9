"""`gpuprof doctor`: tries on this machine what gpuprof's checks and times assume."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpuprof.devices.choice import DAWN, DEFAULT, SIMULATOR, WGPU
from gpuprof.engine import jobs
from gpuprof.engine.doctor.trials import Examiner
from gpuprof.engine.far.messages import Examine
from gpuprof.engine.far.worker import ordered
from gpuprof.engine.session import Session
from gpuprof.engine.supervisor import Halted
from gpuprof.engine.thread import Job
from gpuprof.errors import DeviceError, Error
from gpuprof.plan.places import Place
from gpuprof.report.diagnosis import FORMAT, Diagnosis, Examination, Outcome, Trial
from gpuprof.report.records import Settings

# No trial's dispatch should last a tenth of this.
TIMEOUT_S = 15.0


def diagnose(job: Job[Any], choices: Sequence[str]) -> Diagnosis:
    """Where no adapter is chosen, the best of each implementation."""
    if any(Place.of(choice).adapter == SIMULATOR for choice in choices):
        raise Error("the doctor tries a device's driver and timers, and the simulator has none; choose another adapter")
    created = jobs.now()
    examinations = []
    for place in map(Place.of, choices or [DEFAULT]):
        # In the window, the empty text stands for a ticked adapter.
        is_chosen = bool(place.adapter or (choices and not place.host))
        for adapter in [place.adapter] if is_chosen else [WGPU, DAWN]:
            examinations.append(examine(job, place.choosing(adapter), is_chosen))
    return Diagnosis(FORMAT, created, jobs.versions(), tuple(examinations))


def _examine_far(job: Job[Any], choice: str, asked_for: bool) -> Examination:
    place = Place.of(choice)
    link = job.engine.link(choice)
    job.advance(f"Examining {place.host}", 0, 1)
    found: Examination = ordered(link, lambda: link.order(job, Examine(place.adapter, asked_for), Examination))
    adapter = found.adapter and replace(found.adapter, machine=place.host)
    return replace(found, choice=f"{place.adapter}@{place.host}", adapter=adapter)


def examine(job: Job[Any], choice: str, asked_for: bool) -> Examination:
    if Place.of(choice).host:
        return _examine_far(job, choice, asked_for)
    try:
        adapter = job.engine.worker(choice).open(job)
    except Error as error:
        if asked_for and not isinstance(error, DeviceError):
            raise
        return Examination(choice, None, trouble=str(error))
    session = Session(job, Settings(timeout_s=TIMEOUT_S), streams=False)
    trials: list[Trial] = []
    try:
        for trial in Examiner(session, choice).run():
            trials.append(trial)
    except Halted as reason:
        trials.append(Trial("the device", Outcome.FAILS, str(reason)))
    finally:
        session.release(session.contenders, forget_data=True)
    return Examination(choice, adapter, tuple(trials))
