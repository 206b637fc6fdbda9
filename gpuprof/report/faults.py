"""What the sanitizer found. It is part of the JSON format, so a field is never renamed or removed."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from gpuprof.errors import Diagnostic, Location, printable


class FaultCode(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    RACE = "race"
    ORDER_DEPENDENT = "order-dependent"
    UNDEFINED_RESULT = "undefined-result"
    SUBGROUP_SIZE = "subgroup-size"
    UNINITIALISED = "uninitialised"
    DIVERGENT_BARRIER = "divergent-barrier"


@dataclass(frozen=True)
class Invocation:
    """One invocation of one dispatch."""

    stage: str
    # Of the stage among those of a step, and of the step, from 0.
    position: int
    step: int
    # Its `global_invocation_id`. In an `each` stage, x is its item.
    id: tuple[int, int, int]
    workgroup: tuple[int, int, int]
    local_index: int


@dataclass(frozen=True)
class Probe:
    """How one of `--hard`'s checks differs from its case: by a pattern of inputs, or by other sizes."""

    pattern: str | None = None
    params: dict[str, int] = field(default_factory=dict, hash=False)

    @property
    def options(self) -> list[str]:
        """Those that give a command the same data."""
        sizes = [f"--set {name}={value}" for name, value in self.params.items()]
        return [f"--pattern {self.pattern}", *sizes] if self.pattern else sizes

    def __str__(self) -> str:
        return self.pattern or ", ".join(f"{name}={value}" for name, value in self.params.items())


@dataclass(frozen=True)
class Note:
    """A place that helps to explain a fault or a wrong output, such as the other access of a race."""

    message: str
    location: Location | None = None
    invocation: Invocation | None = None
    # Of a clue: the element that it is about, and the hard check that made that wrong.
    element: str = ""
    probe: Probe | None = None

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic(self.message, self.location, "note")

    @property
    def with_command(self) -> Diagnostic:
        """For a terminal, where there is nothing to click."""
        if not self.element:
            return self.diagnostic
        options = " ".join([*(self.probe.options if self.probe else ()), f"--element '{self.element}'"])
        return Diagnostic(f"{self.message}; `gpuprof debug` with {options} shows how", self.location, "note")

    def __str__(self) -> str:
        return str(self.diagnostic)


@dataclass(frozen=True)
class Fault:
    """`variable`, `index` and `invocation` are those of its first time, and `count` is of the simulated share."""

    code: FaultCode
    # An error fails the check.
    severity: Literal["error", "warning"]
    location: Location
    message: str
    remedy: str
    variable: str = ""
    index: tuple[int, ...] = ()
    invocation: Invocation | None = None
    count: int = 1
    notes: tuple[Note, ...] = ()
    # The hard check that found it; None if the case's own data did.
    probe: Probe | None = None

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Its own, and then its notes."""
        own = Diagnostic(f"{self.code}: {self.message}; {self.remedy}", self.location, self.severity)
        return own, *(note.diagnostic for note in self.notes)

    def __repr__(self) -> str:
        return printable(f"<Fault {self.location}: {self.severity}: {self.code}: {self.message}>", one_line=True)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


@dataclass(frozen=True)
class Simulation:
    """How much of a case the sanitizer saw."""

    # Of all the workgroups of an iteration, from 0 to 1.
    share: float
    # What it left out, and why; empty if nothing.
    limit: str = ""
    # On wrong outputs: who wrote the worst element, where a NaN began, or that the driver is the suspect.
    clues: tuple[Note, ...] = ()
