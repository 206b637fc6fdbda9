"""Counts a case that has been checked."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from gpuprof.devices.interface import Progress
from gpuprof.report.counts import Counts, Hardware
from gpuprof.report.records import Result, Settings
from gpuprof.simulator.counting.census import Census, Effort
from gpuprof.simulator.counting.counter import TooLong
from gpuprof.simulator.counting.totals import totals
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.stops import OutOfTime, Stop
from gpuprof.worker.activities import Activity
from gpuprof.worker.runners import PlanRunner, Runner
from gpuprof.worker.simulating.device_state import DeviceState
from gpuprof.worker.simulating.failures import as_stops
from gpuprof.worker.simulating.runner import not_simulated
from gpuprof.worker.simulating.subject import Subject


@dataclass(frozen=True)
class Counting:
    # None counts everything.
    effort: Effort | None
    # The longest that the device may run, to reach a later step.
    fetch_s: float
    # What to try, if it takes too long.
    remedy: str


@dataclass(frozen=True)
class Counted:
    counts: Counts | None
    why_not: str = ""

    def applied_to(self, result: Result) -> Result:
        if not (counts := self.counts):
            return replace(result, uncounted=self.why_not)
        work = result.work
        if work.moved_bytes is None and (moved := work.counted_bytes(counts)):
            work = replace(work, moved_bytes=moved, counted=("bytes",))
        if work.flops is None and counts.total.flops:
            work = replace(work, flops=counts.total.flops, counted=(*work.counted, "flops"))
        return replace(result, counts=counts, work=work)


def count(
    subject_of: Callable[[], Subject], runner: Runner, settings: Settings, request: Counting, progress: Progress
) -> Counted:
    """What goes wrong in the simulator never fails a case."""
    runner.announce(Activity.SIMULATING)
    try:
        with as_stops():
            subject = subject_of()
            conditions = conditions_for(subject, settings.hardware)
            census = Census(subject.script, subject.start, conditions, settings.hardware, request.effort)
            take(census, subject, runner, settings, request.fetch_s, progress)
            main_path = str(subject.program.stages[0].stage.source)
            return Counted(totals(census.ledger, main_path, " ".join(census.caveats)))
    except TooLong as stop:
        return Counted(None, f"not counted, as {stop.message}; {request.remedy}")
    except OutOfTime:
        return Counted(None, f"not counted, as that took over {settings.timeout_s:g} s; raise --timeout")
    except Stop as stop:
        return Counted(None, not_simulated(stop))


def take(
    census: Census, subject: Subject, runner: Runner, settings: Settings, fetch_s: float, progress: Progress
) -> None:
    with contextlib.closing(DeviceState(subject, runner)) as device:
        fetch = (lambda index: device.fetch(index, fetch_s)) if isinstance(runner, PlanRunner) else None
        census.take(lambda: time.monotonic() + settings.timeout_s, fetch, progress)


def conditions_for(subject: Subject, hardware: Hardware) -> Conditions:
    """Code that was made for this adapter's subgroups has to be run with those."""
    is_fitted = subject.asks_subgroup_size or subject.program.uses_matrices
    return subject.conditions if is_fitted else Conditions(hardware.subgroup_size)
