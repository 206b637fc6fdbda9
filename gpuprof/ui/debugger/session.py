"""What the debugger has been asked, and what it has found."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from gpuprof.api.debugging import Debugged, Dispatched, Query, Step
from gpuprof.ui.debugger.walk import Landing, Walk
from gpuprof.ui.rows import Row
from gpuprof.ui.setup import Setup


@dataclass(frozen=True)
class Subject:
    """The case that is debugged: a row's, or else the variant's first."""

    variant: str
    row: Row | None = None


@dataclass(frozen=True)
class Ask:
    query: Query
    # None for the variant in front.
    subject: Subject | None = None
    landing: Landing | None = None


@dataclass
class Session:
    """The answers about one case, with one text. A trace and a line's values are held side by side."""

    subject: Subject | None = None
    setup: Setup | None = None
    # For each file that has been edited since the session began, its text then.
    texts: dict[Path, str] = field(default_factory=dict)
    asked: Ask | None = None
    busy: bool = False
    # Why the last question has no answer, or not quite the one that was wanted.
    trouble: str = ""
    # The answer for an invocation or an element, its trace, and the place in that.
    traced: Debugged | None = None
    walk: Walk | None = None
    position: int = 0
    # The answer for a line.
    across: Debugged | None = None

    @property
    def step(self) -> Step | None:
        return self.walk.trace.steps[self.position] if self.walk else None

    @property
    def dispatched(self) -> Dispatched | None:
        answers = (answer for answer in (self.traced, self.across) if answer)
        return next((answer.dispatched for answer in answers if answer.dispatched), None)
