"""The jobs that the engine thread runs: compile, check, run and explain."""

from __future__ import annotations

import contextlib
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from gpuprof.devices.choice import DAWN, DEFAULT, PAIR, SIMULATOR
from gpuprof.engine import measure
from gpuprof.engine.counting import counting_for
from gpuprof.engine.events import Settled
from gpuprof.engine.far.messages import KeepWarm
from gpuprof.engine.hard import check_hard, suggest_hard
from gpuprof.engine.sanitizing import EXPLAIN_BUDGET_S
from gpuprof.engine.second_opinion import with_second_opinion
from gpuprof.engine.session import Contender, Session
from gpuprof.engine.supervisor import START_DEADLINE_S, Halted, Stopped
from gpuprof.engine.thread import Engine, Job
from gpuprof.engine.warm_up import BURST_S, Clocks
from gpuprof.errors import DeviceError, Error
from gpuprof.kernel.model import DataFile
from gpuprof.plan.case import Case
from gpuprof.plan.places import Place
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.records import Command, Result, Settings, params_text
from gpuprof.report.report import FORMAT, Report
from gpuprof.version import __version__
from gpuprof.worker.compiling import Compiled, failure
from gpuprof.worker.messages import Compile, ListAdapters
from gpuprof.worker.saving import Saving, plan_saving
from gpuprof.worker.sent_case import SentCase

# WebGPU cannot ask how much memory there is. Past this, the loaded cases are timed and make room for the next.
GROUP_BYTES = 3 * 2**30
GROUP_CASES = 64
# A batch that is tried for a page is this many times the usual one, if that takes no longer than this.
PAGE_BATCH_FACTOR = 16
PAGE_SAMPLE_S = 0.05


@dataclass(frozen=True)
class AdapterList:
    """wgpu's adapters, and then Dawn's. An adapter's place here is its number."""

    adapters: list[Adapter]
    # Why none of them is Dawn's, if so.
    no_dawn: str = ""


def list_adapters(job: Job[Any], machine: str = DEFAULT) -> AdapterList:
    """`machine` is any text that chooses one of its adapters."""
    place = Place.of(machine)
    adapters = job.engine.worker(place.choosing(DEFAULT)).call(job, START_DEADLINE_S, ListAdapters(Implementation.WGPU))
    dawn = job.engine.worker(place.choosing(DAWN))
    try:
        return AdapterList(adapters + dawn.call(job, START_DEADLINE_S, ListAdapters(Implementation.DAWN)))
    except Error as error:
        dawn.unavailable = error
        return AdapterList(adapters, str(error))


def compile_cases(job: Job[Any], cases: Sequence[Case], settings: Settings) -> list[tuple[Result, Compiled]]:
    session = Session(job, settings)
    return [_compile(session, case) for case in cases if not case.configuration.is_onnx]


def _compile(session: Session, case: Case) -> tuple[Result, Compiled]:
    contender = session.new_contender(case)
    adapter = contender.result.adapter
    try:
        compiled = session.send(contender, Compile(SentCase.of(case), session.settings))
    except Error as error:
        compiled = Compiled(*failure(error))
    check, diagnostics = with_second_opinion(
        session.job, case, session.settings, adapter, compiled.check, compiled.diagnostics
    )
    compiled = replace(compiled, check=check, diagnostics=(*case.configuration.kernel.warnings, *diagnostics))
    return case.result(adapter, check), compiled


def check_case(session: Session, case: Case, *, keep: bool, save: Saving | None = None) -> Contender:
    contender, prepared = session.check(case, keep=keep, save=save)
    if session.settings.hard:
        check_hard(session, contender, prepared)
    else:
        suggest_hard(session, contender, prepared)
    return contender


def run_cases(session: Session, cases: Sequence[Case], command: Command, save: Path | None) -> Report:
    timed = command is not Command.CHECK
    savings = plan_saving(save, cases) if save else None
    session.sanitized_cases = len({_apart_from_strategy(case) for case in cases})
    session.counting = counting_for(command, session.settings, session.sanitized_cases, session.is_live)
    explained = len(cases) if command is Command.EXPLAIN else 0
    if explained:
        session.sanitizer_s = EXPLAIN_BUDGET_S
    phase = "Checking and counting" if explained or session.settings.counts else "Checking"
    if command is Command.RUN and any(case.adapter == SIMULATOR for case in cases):
        session.job.warn("the simulator has no times, so its cases are only checked")

    def work() -> None:
        group: list[Contender] = []
        for index, case in enumerate(cases):
            session.job.advance(phase, index, len(cases))
            keep = timed and case.adapter != SIMULATOR
            contender = check_case(session, case, keep=keep, save=savings[index] if savings else None)
            if keep:
                group.append(contender)
            if not keep or not contender.result.check.runnable:
                session.emit(Settled(index))
            following = cases[index + 1] if index + 1 < len(cases) else None
            if group and (following is None or is_full(session, group, following)):
                measurement = measure.Measurement(session, group, session.settings.time_s)
                measurement.run(with_unbounded=not (session.is_live or explained), explained=explained)
                session.release(group)
                group = []

    return reported(session, command, cases, work)


def _apart_from_strategy(case: Case) -> tuple[str, ...]:
    c = case.configuration
    return c.kernel.name, c.variant.name, params_text(dict(c.params)), case.adapter


def find_unbatched(job: Job[Any], cases: Sequence[Case], settings: Settings) -> list[str | None]:
    """For an exported page: why each case cannot be batched, empty if it can, or None if it cannot be tried here."""
    session = Session(job, replace(settings, hard=False))
    found: list[str | None] = [None] * len(cases)
    with contextlib.suppress(DeviceError, Halted):  # A page can be made on a machine with no adapter.
        for index, case in enumerate(cases):
            contender = session.new_contender(replace(case, adapter=DEFAULT))
            contender.result = session.prepare(contender, keep=True).result
            if pace := session.pace(contender, None):
                # A page's samples are longer than these.
                longer = max(2, min(PAGE_BATCH_FACTOR * pace.batch, int(PAGE_SAMPLE_S / pace.sample_s * pace.batch)))
                pace = session.pace(contender, settings.batch or longer)
                found[index] = pace.unbatched if pace else None
            session.release([contender], forget_data=index + 1 == len(cases))
    return found


def is_full(session: Session, group: Sequence[Contender], following: Case) -> bool:
    """Cases of one problem are what gets compared, so a group ends sooner between problems than within one."""
    share = 1.0 if following.problem == group[-1].case.problem else 0.5
    return session.held_bytes > share * GROUP_BYTES or len(group) >= share * GROUP_CASES


def given_inputs(cases: Sequence[Case], results: Sequence[Result]) -> dict[str, str]:
    """Where each input that replaces the manifest's came from, with its hash."""
    given = {name: source for case in cases for name, source in case.configuration.inputs.items()}
    origins = {name: origin for result in results for name, origin in result.input_origins.items()}
    found = {}
    for name, source in given.items():
        if name in origins:
            place = ":".join(filter(None, [str(source.path), source.key])) if isinstance(source, DataFile) else "array"
            found[name] = f"{place} (sha256 {origins[name]})"
    return found


def reported(session: Session, command: Command, cases: Sequence[Case], work: Callable[[], None]) -> Report:
    """Do the work, and report on as much of it as was finished."""
    created = now()
    interrupted = False
    halted = ""
    try:
        work()
    except Halted as reason:
        halted = str(reason)
        session.job.warn(halted)
    except Stopped:
        interrupted = True
    finally:
        session.release(session.contenders, forget_data=True)
    report = report_of(command, session.settings, cases, [contender.result for contender in session.contenders])
    report = replace(report, created=created, sources=session.texts, interrupted=interrupted, halted=halted).analysed()
    if session.keeps_outputs:
        for result, contender in zip(report.results, session.contenders, strict=True):
            result.keep({name: array.copy() for name, array in contender.outputs.items()})
    return report


def report_of(command: Command, settings: Settings, cases: Sequence[Case], results: Sequence[Result]) -> Report:
    return Report(
        format=FORMAT,
        command=command,
        created=now(),
        results=tuple(results),
        settings=settings,
        versions=versions(),
        kernels={case.configuration.kernel.name: str(case.configuration.kernel.path) for case in cases},
        inputs=given_inputs(cases, results),
        prelude=tuple(dict.fromkeys(str(file) for case in cases for file in case.configuration.kernel.extra_prelude)),
    )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def versions() -> dict[str, str]:
    found = {"gpuprof": __version__, "python": platform.python_version(), "system": platform.platform()}
    for name in ("wgpu", "wgpudawn", "numpy", "onnxruntime", "onnxruntime-ep-webgpu"):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return found


def stay_warm(engine: Engine, choice: str, seconds: float) -> None:
    """For so long, load the adapter whenever no job is waiting."""
    if (place := Place.of(choice)).host:
        engine.submit(lambda _: engine.link(choice).notify(KeepWarm(place.adapter, seconds)))
    # An idle engine must not wait for someone to open a browser.
    elif choice != PAIR:
        engine.while_idle(partial(keep_warm, choice=choice), seconds)


def keep_warm(job: Job[None], choice: str) -> None:
    """One burst of load, for an engine that is idle between live edits."""
    if choice == SIMULATOR:
        time.sleep(BURST_S)
        return
    clocks = Clocks(Session(job, Settings()), choice)
    if clocks.adapter.software:
        time.sleep(BURST_S)  # It has no clocks to keep up, and would take the editor's processor.
    else:
        clocks.burst()
