"""From what the user points at, to a question for the debugger."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuprof.api.debugging import Query, element_text
from gpuprof.api.reports import Fault, Invocation
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.ui.debugger.session import Ask, Subject
from gpuprof.ui.debugger.walk import Landing, Walk
from gpuprof.ui.rows import Row


def parse_invocation(text: str) -> tuple[int, int, int]:
    """Missing axes are 0."""
    parts = re.sub(r"[(),]", " ", text).split()
    if len(parts) > 3 or not all(re.fullmatch(r"[0-9]{1,10}", part) for part in parts):
        raise Error(f'an invocation is X, or X,Y, or X,Y,Z, in whole numbers from 0; not "{text}"')
    x, y, z = (int(part) for part in [*parts, "0", "0", "0"][:3])
    return x, y, z


def spell_id(axes: Sequence[int]) -> str:
    """Without trailing axes that are 0."""
    return re.sub(r"(,0)+$", "", ",".join(map(str, axes)))


def query_for(invocation: Invocation) -> Query:
    return Query(invocation=invocation.id, stage=invocation.position, step=invocation.step)


def about_element(row: Row, name: str, index: tuple[int, ...]) -> Ask:
    return Ask(Query(element=element_text(name, index)), Subject(row.result.variant, row))


def about_line(walk: Walk | None, subject: Subject | None, path: str, line: int) -> Ask:
    """In the dispatch and the workgroup of the trace in view, if that runs the line."""
    if not walk or not walk.steps_on(path, line):
        return Ask(Query(line=line, file=path))
    who = walk.trace.invocation
    return Ask(Query(who.id, line, path, stage=who.position, step=who.step), subject)


def about_problem(rows: Sequence[Row], problem: Diagnostic) -> Ask | None:
    """None unless it is a fault, a note or a clue that names an invocation."""
    if not (at := problem.location):
        return None
    for row in rows:
        for own, invocation, elements in _culprits(row):
            if invocation and _is_listed_as(own, at, problem.message):
                return Ask(query_for(invocation), Subject(row.result.variant, row), Landing(at, elements=elements))
    return None


def _is_listed_as(own: Diagnostic, at: Location, message: str) -> bool:
    """A stale fault follows its line, and a clue may have its case's label in front."""
    return own.location is not None and replace(own.location, line=at.line) == at and message.endswith(own.message)


def _culprits(row: Row) -> Iterator[tuple[Diagnostic, Invocation | None, tuple[str, ...]]]:
    for fault in row.result.faults:
        yield fault.diagnostics[0], fault.invocation, _spellings(fault)
        for note in fault.notes:
            yield note.diagnostic, note.invocation, _spellings(fault)
    for clue in row.result.simulation.clues if row.result.simulation else ():
        yield clue.diagnostic, clue.invocation, ()


def _spellings(fault: Fault) -> tuple[str, ...]:
    if not fault.variable:
        return ()
    return element_text(fault.variable, fault.index), fault.variable + "".join(f"[{n}]" for n in fault.index)
