"""Puts questions to the debugger on the engine's thread, and brings its answers into the state."""

from __future__ import annotations

from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from gpuprof.api.debugging import Debugged, Query
from gpuprof.api.jobs import Finished, Stopped
from gpuprof.api.trust import FoldersNotAllowed
from gpuprof.errors import Location
from gpuprof.ui.debugger.answering import Answers, answer
from gpuprof.ui.debugger.session import Ask, Session
from gpuprof.ui.debugger.walk import Walk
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
        state.adapters_changed.connect(self._forget_trouble)
        state.setup_changed.connect(state.debug_changed)

    def end(self) -> None:
        if self.state.debug.busy:
            self.running.abandon()
        self.state.debug = Session()
        self.state.debug_changed.emit()

    def _on_edit(self, path: Path, before: str, _: str) -> None:
        if self.state.debug.subject:
            self.state.debug.texts.setdefault(path, before)
            self._forget_trouble()

    def _forget_trouble(self) -> None:
        self.state.debug.trouble = ""
        self.state.debug_changed.emit()

    def _ask(self, ask: Ask) -> None:
        state = self.state
        subject = ask.subject or state.subject_in_front
        is_same_case = subject == state.debug.subject and not state.debug_is_stale
        if is_same_case and state.debug.busy and ask == state.debug.asked:  # A double click.
            return
        if not is_same_case:
            state.debug = state.debug.followed_by(subject, deepcopy(state.setup), state.documents.items)
        session = state.debug
        setup = state.setup.with_data_of(subject.row.setup) if subject.row and subject.row.setup else state.setup
        work = partial(answer, copy(session), ask.query)
        # This ends any question that is still open, so it comes before the session takes the new one.
        self.running.debug(work, partial(state.debug_requested.emit, ask), partial(self._take, session, ask), setup)
        session.asked = ask
        session.busy = True
        session.trouble = ""
        state.debug_changed.emit()

    def _take(self, session: Session, ask: Ask, event: Finished) -> None:
        session.busy = False
        if event.error:
            session.trouble = _describe_failure(event.error)
            _keep_the_choice(session, ask.query)
        else:
            _take_answers(session, ask, event.value)
        self.state.debug_changed.emit()
        if not event.error and ask.query.line is None and session is self.state.debug:
            self.state.go_to_step(session.position)


def _describe_failure(error: BaseException) -> str:
    if isinstance(error, FoldersNotAllowed):
        return "The kernel's Python makes its inputs. Allow its folder, above, to debug it."
    return "Stopped." if isinstance(error, Stopped) else describe_error(error)


def _keep_the_choice(session: Session, query: Query) -> None:
    """So that F9 asks again for the same stage and step."""
    if session.dispatched and isinstance(query.stage, int) and query.step is not None:
        session.choose(replace(session.dispatched, position=query.stage, step=query.step))


def _take_answers(session: Session, ask: Ask, answers: Answers) -> None:
    if answers.traced:
        _open_trace(session, ask, answers.traced, answers.walk)
    if ask.query.line is not None:
        session.watched = Location(ask.query.file, ask.query.line)
    session.across = answers.across or session.across
    session.why_no_line = answers.why_no_line
    found = answers.traced or answers.across
    if found and found.dispatched:
        session.choose(found.dispatched)


def _open_trace(session: Session, ask: Ask, traced: Debugged, walk: Walk | None) -> None:
    """With nowhere else to land, it stays at the place that it had in the last trace."""
    session.left_at = session.landing
    session.traced = traced
    session.checked = ask.checked
    session.walk = walk
    session.position = 0
    if not walk:
        return
    if traced.writer:
        session.position = traced.writer.step or 0
    elif wanted := ask.landing or session.left_at:
        position = walk.land(wanted)
        session.position = position or 0
        if position is None and ask.landing:
            session.trouble = f"Line {wanted.location.line} is not among this invocation's steps."
