"""Puts questions to the debugger on the engine's thread, and brings its answers into the state."""

from __future__ import annotations

from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject

from gpuprof.api import debugging, live
from gpuprof.api.debugging import Debugged
from gpuprof.api.jobs import Finished, Job, Stopped
from gpuprof.api.options import Request
from gpuprof.api.trust import FoldersNotAllowed
from gpuprof.ui.debugger.session import Ask, Session, Subject
from gpuprof.ui.debugger.walk import Landing, Walk
from gpuprof.ui.mailbox import describe_error
from gpuprof.ui.running import Running
from gpuprof.ui.state import State


class Asking(QObject):
    def __init__(self, state: State, running: Running) -> None:
        super().__init__()
        self.state = state
        self.running = running
        state.debug_requested.connect(self._ask)
        state.documents.rewritten.connect(self._on_edit)
        state.setup_changed.connect(state.debug_changed)

    def end(self) -> None:
        if self.state.debug.busy:
            self.running.abandon()
        self.state.debug = Session()
        self.state.debug_changed.emit()

    def _on_edit(self, path: Path, before: str, _: str) -> None:
        if self.state.debug.subject:
            self.state.debug.texts.setdefault(path, before)
            self.state.debug.trouble = ""
            self.state.debug_changed.emit()

    def _subject(self, ask: Ask) -> Subject:
        """A stale row's params may no longer be wanted, or valid."""
        state = self.state
        subject = ask.subject or state.subject_in_front
        return Subject(subject.variant) if subject.row and state.is_stale(subject.row) else subject

    def _ask(self, ask: Ask) -> None:
        state = self.state
        subject = self._subject(ask)
        is_same_case = subject == state.debug.subject and not state.debug_is_stale
        if is_same_case and state.debug.busy and ask == state.debug.asked:  # A double click.
            return
        if not is_same_case:
            state.debug = Session(subject, deepcopy(state.setup))
        session = state.debug
        params = subject.row.result.params if subject.row else {}

        def work(request: Request, job: Job[Any]) -> tuple[Debugged, Walk | None]:
            case = live.single_case(request, subject.variant).with_params(params)
            answer = debugging.perform(job, request, ask.query, case)
            return answer, Walk(answer.trace) if answer.trace and answer.trace.steps else None

        # This ends any question that is still open, so it comes before the session takes the new one.
        self.running.debug(work, partial(state.debug_requested.emit, ask), partial(self._take, session, ask))
        session.asked = ask
        session.busy = True
        session.trouble = ""
        state.debug_changed.emit()

    def _take(self, session: Session, ask: Ask, event: Finished) -> None:
        session.busy = False
        if event.error:
            session.trouble = _describe_failure(event.error)
        elif ask.query.line is not None:
            session.across = event.value[0]
        else:
            _open_trace(session, ask.landing, *event.value)
        self.state.debug_changed.emit()
        if not event.error and ask.query.line is None and session is self.state.debug:
            self.state.go_to_step(session.position)


def _describe_failure(error: BaseException) -> str:
    if isinstance(error, FoldersNotAllowed):
        return "The kernel's Python makes its inputs. Allow its folder, above, to debug it."
    return "Stopped." if isinstance(error, Stopped) else describe_error(error)


def _open_trace(session: Session, landing: Landing | None, answer: Debugged, walk: Walk | None) -> None:
    """With nowhere else to land, it stays at the place that it had in the last invocation."""
    former = session.walk.landing_at(session.position) if session.walk else None
    session.traced = answer
    session.walk = walk
    session.position = 0
    if not walk:
        return
    if answer.writer:
        session.position = answer.writer.step or 0
    elif wanted := landing or former:
        position = walk.land(wanted)
        session.position = position or 0
        if position is None and landing:
            session.trouble = f"Line {landing.location.line} is not among this invocation's steps."
