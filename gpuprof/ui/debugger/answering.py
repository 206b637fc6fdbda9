"""What the engine's thread does for one of the window's questions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from gpuprof.api import debugging, live
from gpuprof.api.debugging import Debugged, Query
from gpuprof.api.jobs import Job
from gpuprof.api.options import Request
from gpuprof.errors import Error
from gpuprof.ui.debugger.asks import line_query
from gpuprof.ui.debugger.session import Session, Subject, is_about
from gpuprof.ui.debugger.walk import Walk
from gpuprof.ui.debugger.written import sentence


@dataclass(frozen=True)
class Answers:
    traced: Debugged | None = None
    walk: Walk | None = None
    across: Debugged | None = None
    why_no_line: str = ""


def answer(session: Session, query: Query, request: Request, job: Job[Any]) -> Answers:
    """A trace brings the watched line's values with it, unless the session has them for that dispatch."""
    subject = session.subject
    assert subject
    if query.line is not None:
        return Answers(across=_watch(subject, query, request, job))
    traced = _perform(subject, query, request, job)
    answers = Answers(traced, Walk(traced.trace) if traced.trace and traced.trace.steps else None)
    if not session.watched or not traced.dispatched or is_about(session.across, traced.dispatched):
        return answers
    try:
        across = _perform(subject, line_query(session.watched, traced.dispatched, answers.walk), request, job)
    except Error as error:
        return replace(answers, why_no_line=sentence(error.diagnostic.message))
    return replace(answers, across=across)


def _watch(subject: Subject, query: Query, request: Request, job: Job[Any]) -> Debugged:
    """If the chosen stage does not reach the line, in the first that does."""
    try:
        return _perform(subject, query, request, job)
    except Error as error:
        if query.stage is None or error.cause:
            raise
    return _perform(subject, replace(query, stage=None, invocation=None), request, job)


def _perform(subject: Subject, query: Query, request: Request, job: Job[Any]) -> Debugged:
    case = live.single_case(request, subject.variant)
    if subject.row:
        case = case.with_params(subject.row.result.params)
    if subject.probe:
        case = case.with_params(subject.probe.params)
        request = replace(request, settings=replace(request.settings, pattern=subject.probe.pattern))
    return debugging.perform(job, request, query, case, any_adapter=True)
