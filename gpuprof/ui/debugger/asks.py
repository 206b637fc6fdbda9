"""From what the user points at, to a question for the debugger."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuprof.api.debugging import Dispatched, Query, element_text
from gpuprof.api.jobs import View as Buffer
from gpuprof.api.reports import Fault, Invocation, Probe
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.ui.debugger.session import Ask, Session, Subject
from gpuprof.ui.debugger.walk import Landing, Walk
from gpuprof.ui.debugger.written import Checked
from gpuprof.ui.rows import Row


def parse_invocation(text: str) -> tuple[int, int, int]:
    """Missing axes are 0."""
    parts = re.sub(r"[(),]", " ", text).split()
    if len(parts) > 3 or not all(re.fullmatch(r"[0-9]{1,10}", part) for part in parts):
        raise Error(f'an invocation is X, or X,Y, or X,Y,Z, in whole numbers from 0; not "{text}"')
    x, y, z = (int(part) for part in [*parts, "0", "0", "0"][:3])
    return x, y, z


def query_for(invocation: Invocation) -> Query:
    return Query(invocation=invocation.id, stage=invocation.position, step=invocation.step)


def about_element(row: Row, buffer: Buffer, place: int, changed: Mapping[str, int]) -> Ask:
    """`place` counts from the start of the buffer's stretch. `changed` has the params that the buffer was made with."""
    index = np.unravel_index(buffer.start + place, buffer.shape) if buffer.shape else ()
    query = Query(element=element_text(buffer.name, tuple(map(int, index))))
    subject = Subject.of(row)
    if changed:
        probe = subject.probe or Probe()
        subject = replace(subject, probe=replace(probe, params={**probe.params, **changed}))
    return Ask(query, subject, checked=Checked.of(row.result, buffer, place))


def line_query(at: Location, dispatched: Dispatched | None, walk: Walk | None) -> Query:
    """The trace's invocation is among those that are watched."""
    if not dispatched:
        return Query(line=at.line, file=at.path)
    start = walk.trace.invocation.id if walk else None
    return Query(start, at.line, at.path, stage=dispatched.position, step=dispatched.step)


def about_line(session: Session, subject: Subject, path: str, line: int) -> Ask:
    """In the chosen stage and step, which another variant does not have."""
    is_same_variant = session.subject is not None and session.subject.variant == subject.variant
    return Ask(line_query(Location(path, line), session.dispatched if is_same_variant else None, session.walk), subject)


def about_problem(rows: Sequence[Row], problem: Diagnostic) -> Ask | None:
    """None unless it is a fault, a note or a clue that names an invocation."""
    if not (at := problem.location):
        return None
    for row in rows:
        for culprit in _culprits(row):
            if culprit.invocation and _is_listed_as(culprit.diagnostic, at, problem.message):
                subject = Subject(row.result.variant, row, culprit.probe)
                return Ask(query_for(culprit.invocation), subject, Landing(at, elements=culprit.elements))
    return None


def _is_listed_as(own: Diagnostic, at: Location, message: str) -> bool:
    """A stale fault follows its line, and a clue may have its case's label in front."""
    return own.location is not None and replace(own.location, line=at.line) == at and message.endswith(own.message)


@dataclass(frozen=True)
class _Culprit:
    diagnostic: Diagnostic
    invocation: Invocation | None
    probe: Probe | None
    elements: tuple[str, ...] = ()


def _culprits(row: Row) -> Iterator[_Culprit]:
    for fault in row.result.faults:
        yield _Culprit(fault.diagnostics[0], fault.invocation, fault.probe, _spellings(fault))
        for note in fault.notes:
            yield _Culprit(note.diagnostic, note.invocation, fault.probe, _spellings(fault))
    for clue in row.result.simulation.clues if row.result.simulation else ():
        yield _Culprit(clue.diagnostic, clue.invocation, clue.probe)


def _spellings(fault: Fault) -> tuple[str, ...]:
    if not fault.variable:
        return ()
    return element_text(fault.variable, fault.index), fault.variable + "".join(f"[{n}]" for n in fault.index)
