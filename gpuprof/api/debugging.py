"""Watching one case in the simulator: an invocation, a line, or the writer of an element."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from gpuprof.api.options import Request
from gpuprof.devices.choice import DEFAULT, SIMULATOR
from gpuprof.engine.session import Session
from gpuprof.engine.thread import Engine, Job, Listener
from gpuprof.errors import DeviceError, Error, Unsupported
from gpuprof.kernel.guessed_growth import growth_note
from gpuprof.plan.case import Case
from gpuprof.plan.places import Place
from gpuprof.plan.strategies import Strategy
from gpuprof.report.text import shorten_paths
from gpuprof.report.traces import (
    Debugged,
    Dispatched,
    Held,
    Query,
    Series,
    Step,
    StepKind,
    Trace,
    Triple,
    Writer,
)
from gpuprof.report.value_text import spell, spell_id
from gpuprof.report.value_text import spell_element as element_text
from gpuprof.worker.messages import Debug
from gpuprof.worker.sent_case import SentCase

__all__ = [
    "Debugged", "Dispatched", "Held", "Query", "Series", "Step", "StepKind", "Trace", "Writer",
    "element_text", "perform", "spell", "spell_id",
]  # fmt: skip

# Those that choose a case and its data, and the time allowed.
OPTIONS = (
    "variant", "variants", "params", "preset", "inputs", "include", "prelude", "adapter", "seed", "pattern", "timeout",
    "host", "host_python", "pair",
)  # fmt: skip


def start(engine: Engine, request: Request, query: Query, listener: Listener | None = None) -> Job[Debugged]:
    return engine.submit(lambda job: perform(job, request, query, _only_case(request)), listener)


def perform(
    job: Job[Any], request: Request, query: Query, case: Case | None = None, any_adapter: bool = False
) -> Debugged:
    """Of the request's first case, unless one is given. A query that names nothing in the case raises Error."""
    case = replace(case or request.cases()[0], strategy=Strategy())
    if case.configuration.is_onnx:
        raise Error("the debugger runs WGSL, and not ONNX graphs")
    session = Session(job, replace(request.settings, hard=False), streams=False)
    job.advance("Simulating", 0, 1)
    try:
        if growths := session.fitter.growths(case):
            job.on_print(f"{shorten_paths(str(growth_note(growths)))}\n", True)
            case = session.fitter.fitted(case)
        return _ask(session, case, query, any_adapter or case.adapter == DEFAULT)
    finally:
        session.release([], forget_data=True)


def _ask(session: Session, case: Case, query: Query, any_adapter: bool) -> Debugged:
    """With `any_adapter`, the simulator stands in for one that is missing, or that cannot run the case."""
    call = Debug(SentCase.of(case), session.settings, query)
    if any_adapter and Place.of(case.adapter).adapter != SIMULATOR:
        try:
            contender = session.new_contender(case)
        except DeviceError:
            pass
        else:
            with contextlib.suppress(Unsupported):
                return session.send(contender, call)
        case = replace(case, adapter=SIMULATOR)
    return session.send(session.new_contender(case), call)


def _only_case(request: Request) -> Case:
    """Of the first variant, unless one is named."""
    cases = request.cases()
    if not request.selection.variants:
        cases = [case for case in cases if case.configuration.variant is cases[0].configuration.variant]
    if len(cases) > 1:
        raise Error(f"debug takes one case, and these options make {len(cases):,}; give one value for each")
    return cases[0]


def query_of(
    invocation: object = None, line: object = None, element: object = None, stage: object = None, step: object = None
) -> Query:
    """From what is typed, or given to `gpuprof.debug`."""
    if invocation is None and line is None and element is None:
        raise Error("say what to watch: an invocation, a line or an element")
    if element is not None and (invocation is not None or line is not None):
        raise Error("an element finds its own invocation and line, so it cannot go with either")
    if element is not None and (not isinstance(element, str) or not element.strip()):
        raise Error(f'an element is text such as "y[7]", not {element!r}')
    file, number = ("", None) if line is None else _line(line)
    if stage is not None and not (isinstance(stage, str) and _whole(stage) is None):
        stage = _required(_whole(stage), f"a stage is a name or a position, not {stage!r}")
    return Query(
        invocation=None if invocation is None else _invocation(invocation),
        line=number,
        file=file,
        element=element or "",
        stage=stage,
        step=None if step is None else _required(_whole(step), f"a step is a whole number, not {step!r}"),
    )


def _whole(value: Any) -> int | None:
    if isinstance(value, str):
        return int(value) if re.fullmatch(r" *-?\d{1,18} *", value) else None
    return int(value) if isinstance(value, int | np.integer) and not isinstance(value, bool) else None


def _required(number: int | None, message: str) -> int:
    if number is None:
        raise Error(message)
    return number


def _invocation(value: object) -> Triple:
    parts: list[Any] = value.split(",") if isinstance(value, str) else np.array(value, object).ravel().tolist()
    numbers = [number for number in map(_whole, parts) if number is not None and number >= 0]
    if len(numbers) != len(parts) or not 1 <= len(numbers) <= 3:
        raise Error(f"an invocation is X, X,Y or X,Y,Z, each a whole number from 0, not {value!r}")
    x, y, z = [*numbers, 0, 0][:3]
    return x, y, z


def _line(value: object) -> tuple[str, int]:
    file, _, text = value.rpartition(":") if isinstance(value, str) else ("", "", value)
    number = _whole(text)
    if number is None or number < 1 or "\0" in file:
        raise Error(f"a line is N or FILE:N, counted from 1, not {value!r}")
    return file, number
