"""`gpuprof doctor`: tries on this machine what gpuprof's checks and times assume."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from gpuprof.devices.choice import DAWN, SIMULATOR, WGPU
from gpuprof.engine import jobs
from gpuprof.engine.doctor.trials import Examiner
from gpuprof.engine.session import Halted, Session
from gpuprof.engine.thread import Job
from gpuprof.errors import DeviceError, Error
from gpuprof.report.diagnosis import FORMAT, Diagnosis, Examination, Outcome, Trial
from gpuprof.report.records import Settings

# No trial's dispatch should last a tenth of this.
TIMEOUT_S = 15.0


def diagnose(job: Job[Any], choices: Sequence[str]) -> Diagnosis:
    """With no choices, the best adapter of each implementation."""
    if SIMULATOR in choices:
        raise Error("the doctor tries a device's driver and timers, and the simulator has none; choose another adapter")
    created = datetime.now(UTC).isoformat(timespec="seconds")
    examinations = tuple(_examine(job, choice, asked_for=bool(choices)) for choice in choices or (WGPU, DAWN))
    return Diagnosis(FORMAT, created, jobs.versions(), examinations)


def _examine(job: Job[Any], choice: str, asked_for: bool) -> Examination:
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
