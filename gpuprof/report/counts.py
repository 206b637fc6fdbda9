"""What the simulator counted. It is part of the JSON format, so a field is never renamed or removed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import StrEnum

from gpuprof.errors import Location

SECTOR_BYTES = 32


@dataclass(frozen=True)
class Hardware:
    """The GPU that is counted for. Most desktop GPUs are as these defaults."""

    # The neighbouring invocations that run in step, and whose accesses make one request.
    subgroup_size: int = 32
    banks: int = 32
    bank_bytes: int = 4

    @property
    def row_bytes(self) -> int:
        """One word of every bank."""
        return self.banks * self.bank_bytes


@dataclass(frozen=True)
class Tally:
    """Totals for one iteration. Executions, atomics and barriers count invocations."""

    executions: int = 0
    # Over every statement: the lanes that ran it, and all the lanes of their subgroups.
    active_lanes: int = 0
    issued_lanes: int = 0
    flops: int = 0
    # Of those and the integer operations: the divisions by a variable, roots, exponentials and the like.
    special_ops: int = 0
    integer_ops: int = 0
    # The flops and the integer operations, as if the idle lanes did them too.
    issued_ops: int = 0
    # Likewise the comparisons, selections, and moves between lanes.
    issued_other_ops: int = 0
    # Of storage buffers.
    bytes_read: int = 0
    bytes_written: int = 0
    sectors: int = 0
    ideal_sectors: int = 0
    # Read and written.
    texture_bytes: int = 0
    # Of workgroup memory.
    wavefronts: int = 0
    ideal_wavefronts: int = 0
    atomics: int = 0
    # The addresses that they went to, counted apart for each place in the code and each dispatch.
    atomic_addresses: int = 0
    barriers: int = 0

    @staticmethod
    def sum(tallies: Iterable[Tally]) -> Tally:
        listed = list(tallies)
        return Tally(*(sum(getattr(tally, field.name) for tally in listed) for field in fields(Tally)))

    @property
    def active_share(self) -> float | None:
        return _ratio(self.active_lanes, self.issued_lanes)

    @property
    def busy_share(self) -> float | None:
        """As `active_share`, but over its arithmetic and not its statements."""
        return _ratio(self.flops + self.integer_ops, self.issued_ops)

    @property
    def sector_ratio(self) -> float | None:
        return _ratio(self.sectors, self.ideal_sectors)

    @property
    def wavefront_ratio(self) -> float | None:
        return _ratio(self.wavefronts, self.ideal_wavefronts)

    @property
    def contention(self) -> float | None:
        """Atomics for each address."""
        return _ratio(self.atomics, self.atomic_addresses)


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


@dataclass(frozen=True)
class LineCounts:
    """Of a line with several statements, `executions` is that of the one that ran most."""

    path: str
    line: int
    text: str
    function: str
    tally: Tally
    # The loops, branches and functions that it runs in, outermost first.
    within: tuple[Location, ...] = ()

    @property
    def location(self) -> Location:
        return Location(self.path, self.line, 0, self.text)


@dataclass(frozen=True)
class PartCounts:
    """Of a function's own lines, or of a stage."""

    name: str
    tally: Tally
    location: Location | None = None


class AccessKind(StrEnum):
    LOAD = "load"
    STORE = "store"
    ATOMIC = "atomic"


@dataclass(frozen=True)
class AccessCounts:
    """One place in the code that reaches storage or workgroup memory."""

    location: Location
    # As it is written, and the variable that it reaches.
    text: str
    variable: str
    # `storage` or `workgroup`.
    space: str
    kind: AccessKind
    # What one invocation moves, and the distance between elements of the innermost array that holds it.
    size_bytes: int
    element_bytes: int
    requests: int
    tally: Tally
    # Of storage, summed over the dispatches.
    distinct_bytes: int = 0
    # Of workgroup memory: the wavefronts beyond those of neighbouring lanes at neighbouring addresses.
    conflicts: int = 0
    # Of an atomic: over all requests, the most lanes of each that met at one address.
    turns: int = 0
    # One of its costliest requests: each lane's offset in bytes, or None if that lane was not active.
    offsets: tuple[int | None, ...] = ()
    # Of vectors in workgroup memory: how many of those lanes pass through the banks together. Otherwise 0, for all.
    together: int = 0
    # The loops, branches and functions that it runs in, outermost first.
    within: tuple[Location, ...] = ()

    @property
    def ratio(self) -> float:
        """Its sectors or wavefronts, over the ideal."""
        return self.tally.sector_ratio or self.tally.wavefront_ratio or 1.0


class ScopeKind(StrEnum):
    LOOP = "loop"
    BRANCH = "branch"
    FUNCTION = "function"


@dataclass(frozen=True)
class ScopeCounts:
    """A loop, an `if` or `switch`, or a function. Its tally takes in all that runs within it."""

    kind: ScopeKind
    location: Location
    # Of a function.
    name: str
    # The invocations that reached it, and all the lanes of their subgroups.
    entries: int
    entry_lanes: int
    # Of a loop: the same for its body.
    turns: int
    turn_lanes: int
    tally: Tally
    within: tuple[Location, ...] = ()


@dataclass(frozen=True)
class BufferCounts:
    """Of a storage buffer or a texture. Distinct bytes are found for each dispatch, and summed."""

    name: str
    bytes_read: int
    distinct_read: int
    bytes_written: int
    distinct_written: int


@dataclass(frozen=True)
class Counts:
    hardware: Hardware
    # The source of the first stage.
    main_path: str
    total: Tally
    # In the order of the text.
    lines: tuple[LineCounts, ...]
    accesses: tuple[AccessCounts, ...]
    scopes: tuple[ScopeCounts, ...]
    functions: tuple[PartCounts, ...]
    stages: tuple[PartCounts, ...]
    buffers: tuple[BufferCounts, ...]
    # The share of the executions that was simulated. Below 1, the counts are scaled up from that sample.
    share: float = 1.0
    # Why a GPU's own counts may differ, even from exact ones.
    caveat: str = ""

    @property
    def is_estimate(self) -> bool:
        return self.share < 1

    @property
    def distinct_bytes(self) -> int:
        return sum(buffer.distinct_read + buffer.distinct_written for buffer in self.buffers)

    def line(self, number: int, path: str = "") -> LineCounts | None:
        """`path` is the end of a file's path, where lines of several files ran."""
        return next((each for each in self.lines if each.line == number and each.path.endswith(path)), None)


class ExperimentKind(StrEnum):
    """The cost that is taken out."""

    CACHED = "cached"
    COALESCED = "coalesced"
    NO_BANK_CONFLICT = "no-bank-conflict"
    SPREAD_ATOMICS = "spread-atomics"
    NO_BARRIER = "no-barrier"
    NO_LOOP = "no-loop"
    NO_FUNCTION = "no-function"
    NO_SPECIAL_OPS = "no-special-ops"
    NO_STORE = "no-store"
    NO_LOOP_BOUNDING = "no-loop-bounding"
    NO_CHECKS = "no-runtime-checks"
