"""What the debugger has been asked, and what it has found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpuprof.api.debugging import Debugged, Dispatched, Query, Step
from gpuprof.api.reports import Probe
from gpuprof.errors import Location
from gpuprof.ui.debugger.lines import follow_line
from gpuprof.ui.debugger.walk import Landing, Walk
from gpuprof.ui.debugger.written import Checked
from gpuprof.ui.documents import Document
from gpuprof.ui.rows import Row
from gpuprof.ui.setup import Setup


@dataclass(frozen=True)
class Subject:
    """The case that is debugged: a row's, or else the variant's first."""

    variant: str
    row: Row | None = None
    # The hard check whose data takes the place of the row's own.
    probe: Probe | None = None

    @staticmethod
    def of(row: Row) -> Subject:
        """With the data that the row's verdict is about."""
        return Subject(row.result.variant, row, row.failed_probe)


@dataclass(frozen=True)
class Ask:
    query: Query
    # None for the variant in front.
    subject: Subject | None = None
    landing: Landing | None = None
    # For an element, what the check found there.
    checked: Checked | None = field(default=None, compare=False)


@dataclass
class Session:
    """The answers about one case, with one text. Its trace and its line's values are of one dispatch."""

    subject: Subject | None = None
    setup: Setup | None = None
    # For each file that has been edited since the session began, its text then.
    texts: dict[Path, str] = field(default_factory=dict)
    asked: Ask | None = None
    busy: bool = False
    # Why the last question has no answer, or not quite the one that was wanted.
    trouble: str = ""
    # The stage and the step that are chosen.
    dispatched: Dispatched | None = None
    # The answer for an invocation or an element, its trace, and the place in that.
    traced: Debugged | None = None
    checked: Checked | None = None
    walk: Walk | None = None
    position: int = 0
    # While there is no trace, the place that the last one had.
    left_at: Landing | None = None
    # The line that is watched; and its answer, or why this dispatch has none.
    watched: Location | None = None
    across: Debugged | None = None
    why_no_line: str = ""

    @property
    def step(self) -> Step | None:
        return self.walk.trace.steps[self.position] if self.walk else None

    @property
    def landing(self) -> Landing | None:
        return self.walk.landing_at(self.position) if self.walk else self.left_at

    def choose(self, dispatched: Dispatched) -> None:
        """Answers about any other dispatch go, or they would pass for this one's."""
        self.dispatched = dispatched
        if not is_about(self.traced, dispatched):
            self.left_at = self.landing
            self.traced = self.walk = None
        if not is_about(self.across, dispatched):
            self.across = None

    def followed_by(self, subject: Subject, setup: Setup, documents: Mapping[Path, Document]) -> Session:
        """With no answers. In the same variant it keeps the user's places, wherever edits have moved them."""
        session = Session(subject, setup)
        if self.subject and self.subject.variant == subject.variant:
            session.dispatched = self.dispatched
            session.watched = self.watched and self._moved(self.watched, documents)
            if landing := self.landing:
                session.left_at = replace(landing, location=self._moved(landing.location, documents))
        return session

    def _moved(self, at: Location, documents: Mapping[Path, Document]) -> Location:
        path = Path(at.path)
        if path not in self.texts:
            return at
        return replace(at, line=follow_line(self.texts[path], documents[path].text, at.line))


def is_about(answer: Debugged | None, dispatched: Dispatched) -> bool:
    own = answer.dispatched if answer else None
    return own is not None and (own.position, own.step) == (dispatched.position, dispatched.step)
