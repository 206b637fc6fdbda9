"""What the debugger is asked, and what it finds.

A trace's `Step` is one thing that an invocation did. It is not a kernel's step, which is a pass over the stages.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gpuprof.errors import Diagnostic, Location, printable
from gpuprof.report.faults import Invocation
from gpuprof.report.value_text import spell
from gpuprof.wgsl.semantics.layout import Data

Triple = tuple[int, int, int]


@dataclass(frozen=True)
class Query:
    """It has an `element`, a `line` or an `invocation`. With a line, that invocation is among those watched."""

    invocation: Triple | None = None
    line: int | None = None
    # The line's file: its path, or the end of that. Empty for the stage's own.
    file: str = ""
    # Such as `y[2, 3]` or `particles.mass[7]`.
    element: str = ""
    # A stage's name, or its position among those of a step. Both count from 0, or back from -1.
    stage: str | int | None = None
    step: int | None = None


@dataclass(frozen=True)
class Dispatched:
    """The dispatch that was watched, and the others that could be."""

    stage: str
    position: int
    step: int
    # The invocations along each axis; of an `each` stage, its items.
    grid: Triple
    workgroup_size: Triple
    each: bool
    # By position. A copy or a clear has an empty name.
    stages: tuple[str, ...]
    steps: int


class StepKind(StrEnum):
    # Of a variable, a let or a parameter.
    DECLARATION = "declaration"
    ASSIGNMENT = "assignment"
    # Or the subject of a switch.
    CONDITION = "condition"
    # A function is entered. The step is at its name, and already has its depth.
    CALL = "call"
    RETURN = "return"
    # One that makes no value, such as a barrier or a `break`.
    STATEMENT = "statement"
    # It stands for steps that were not kept.
    GAP = "gap"


@dataclass(frozen=True)
class Step:
    kind: StepKind
    location: Location
    # A name, a target with its real indices such as `part[3]`, or a condition's text.
    name: str
    value: str = ""
    # What it read from buffers, textures and workgroup memory, as in `x[3] = 0.25`, and what its calls wrote.
    loads: tuple[str, ...] = ()
    # Its stray indices and undefined results.
    marks: tuple[str, ...] = ()
    function: str = ""
    # Of calls. The stage's function has 0.
    depth: int = 0
    # The loops that are running, with the callers' and outermost first. Each start of a loop has a number of its own.
    loops: tuple[int, ...] = ()
    # The turn of each, from 0.
    turns: tuple[int, ...] = ()
    # Its place in `Trace.scopes`.
    scope: int = 0
    # The steps that it stands for: more than one only for a GAP.
    count: int = 1
    # Its source runs on past its line.
    is_continued: bool = False

    @property
    def text(self) -> str:
        if not self.value:
            return self.name
        joint = {StepKind.CONDITION: " is ", StepKind.RETURN: " "}.get(self.kind, " = ")
        return f"{self.name}{joint}{self.value}"


@dataclass(frozen=True, eq=False)
class History:
    """A variable through a trace: a dense array, and each change to one of its bytes, in order."""

    name: str
    type: str
    location: Location
    start: Data
    # For each change, the first step after which it is seen, the byte's offset, and its new value.
    steps: Data
    offsets: Data
    bytes: Data

    def at(self, step: int) -> Data:
        """Just after that step. Before the first, give -1."""
        count = int(np.searchsorted(self.steps, step, "right"))
        value = self.start.copy()
        value.reshape(-1).view(np.uint8)[self.offsets[:count]] = self.bytes[:count]
        return value


@dataclass(frozen=True, eq=False)
class Held:
    """What a variable holds after a step."""

    name: str
    type: str
    # Dense, as an output is: a struct is a record, and a vector has an axis. A pointer's is text: `&acc -> 1.0`.
    value: Data
    # Since the step before.
    before: Data

    @property
    def text(self) -> str:
        return spell(self.value)

    @property
    def changed(self) -> bool:
        return self.value.tobytes() != self.before.tobytes()


@dataclass(frozen=True, eq=False)
class Trace:
    """One invocation, from start to end. Its workgroup runs in lockstep, which is one order that WGSL allows."""

    invocation: Invocation
    steps: tuple[Step, ...]
    # The invocation's own.
    variables: tuple[History, ...] = ()
    # Each is the places in `variables` of those that can be named.
    scopes: tuple[tuple[int, ...], ...] = ((),)
    # Its workgroup's, with the writes of all of that workgroup's invocations.
    memory: tuple[History, ...] = ()
    # The steps that its GAPs stand for.
    left_out: int = 0

    def variables_at(self, step: int) -> list[Held]:
        return [_held(self.variables[place], step) for place in self.scopes[self.steps[step].scope]]

    def memory_at(self, step: int) -> list[Held]:
        return [_held(history, step) for history in self.memory]

    def over(self, step: int, direction: int = 1) -> int:
        """The next step that is not within a call from here. Like those below, it stops at the trace's ends."""
        depth = self.steps[step].depth
        return next((n for n in self._from(step, direction) if self.steps[n].depth <= depth), self._end(direction))

    def out(self, step: int, direction: int = 1) -> int:
        """The next step of the caller."""
        depth = self.steps[step].depth
        return next((n for n in self._from(step, direction) if self.steps[n].depth < depth), self._end(direction))

    def next_turn(self, step: int, direction: int = 1) -> int:
        """The same place in the innermost loop's next turn; or else that turn's nearest step, or the loop's exit."""
        here = self.steps[step]
        if not here.loops:
            return step
        level = len(here.loops) - 1
        wanted = here.turns[level] + direction
        nearest = None
        for number in self._from(step, direction):
            there = self.steps[number]
            is_inside = there.loops[: level + 1] == here.loops
            if not is_inside or there.turns[level] not in (here.turns[level], wanted):
                return number if nearest is None else nearest
            if there.turns[level] == wanted:
                if there.location == here.location:
                    return number
                nearest = number if nearest is None else nearest
        return self._end(direction) if nearest is None else nearest

    def _from(self, step: int, direction: int) -> range:
        return range(step + direction, self._end(direction) + direction, direction)

    def _end(self, direction: int) -> int:
        return len(self.steps) - 1 if direction > 0 else 0

    def __repr__(self) -> str:
        return f"<Trace of invocation {self.invocation.id}: {len(self.steps):,} steps>"


def _held(history: History, step: int) -> Held:
    return Held(history.name, history.type, history.at(step), history.at(step - 1))


@dataclass(frozen=True, eq=False)
class Series:
    """One of the things that a line makes. Each array has a row for each time, ordered by invocation and then turn."""

    # As it is written, such as `part[i]`.
    name: str
    kind: StepKind
    location: Location
    # Three columns.
    ids: Data
    # How often that invocation had made it before.
    turns: Data
    # Dense: a vector has a further axis, and a struct is a record.
    values: Data
    # For an assignment to an element, a column for each of its indices. Otherwise it has none.
    indices: Data


@dataclass(frozen=True, eq=False)
class LineValues:
    location: Location
    # Empty if none of the invocations that were watched ran the line.
    series: tuple[Series, ...]
    # Of those that were watched.
    invocations: int
    # The one that was asked for, where a shortened table starts.
    focus: Triple | None = None
    # Its statement runs on past this line.
    is_continued: bool = False


@dataclass(frozen=True)
class Writer:
    """The last write to an element."""

    # In its usual spelling.
    element: str
    # What it holds at the end, as simulated. Empty if nothing ever set it, as with an output that has no `init`.
    value: str
    # These are None if no invocation wrote it.
    invocation: Invocation | None = None
    location: Location | None = None
    # Its place in the trace's steps.
    step: int | None = None
    # Whole sentences: the copies that it came through, and other writes; or, with no writer, what it holds and why.
    story: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Debugged:
    """The answer to a query. One for an element has a `writer`, and a trace if some invocation wrote it."""

    kernel: str
    variant: str
    dispatched: Dispatched | None
    trace: Trace | None = None
    line: LineValues | None = None
    writer: Writer | None = None
    # What was left out or cut short, and why.
    limits: tuple[str, ...] = ()
    # Why the simulator did not reach the end, as for an endless loop. What it had seen by then is kept.
    stop: Diagnostic | None = None

    def to_text(self, whole: bool = False) -> str:
        """As the command prints it, without the `stop`. Unless it is `whole`, long loops and tables are shortened."""
        from gpuprof.report.trace_text import describe  # It needs these records.

        return printable(describe(self, whole))

    def _repr_html_(self) -> str:
        from gpuprof.report.notebook import html_block

        return html_block(str(self))

    def __str__(self) -> str:
        return f"{self.to_text()}\n{self.stop}" if self.stop else self.to_text()
