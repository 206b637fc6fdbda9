"""A plan is plain data: dispatches, copies and clears, over ranges of buffers.

The native device and the browser's player run it without knowing its kernel or strategy.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from gpuprof.report.adapter import Adapter, Quirk

# Windows resets a GPU whose submit runs for 2 s. This leaves room for a poor estimate, or for a slow clock.
SUBMIT_BUDGET_US = 500_000
# macOS may end one after a few tenths of a second.
SHORT_SUBMIT_BUDGET_US = 100_000
# Metal allows 4,096 command buffers (2,048 in older wgpu), and each pass takes two.
FEW_PASSES = 512
# A shorter pass is in no danger of being ended, and a longer one hides the cost of its witness.
WITNESSED_PASS_US = 20_000
# A ring needs a buffer and a bind group for each dispatch of a submit.
MAX_RING_SLOTS = 16_384
# A dispatch's workgroup counts in a buffer are three u32s.
COUNTS_BYTES = 12


class ResourceKind(StrEnum):
    BUFFER = "buffer"
    TEXTURE = "texture"
    SAMPLER = "sampler"


class Reset(StrEnum):
    """How a resource starts each check and sample."""

    # As the last run left it.
    NONE = "none"
    # With its initial data again.
    DATA = "data"
    ZERO = "zero"


class ArgsMode(StrEnum):
    """How args reach a dispatch."""

    # One uniform buffer, written once.
    CONSTANT = "constant"
    # A small buffer for each dispatch, written as it is recorded.
    RING = "ring"
    # One buffer that holds every row, bound at a dynamic offset.
    DYNAMIC = "dynamic"
    IMMEDIATE = "immediate"


class BindingKind(StrEnum):
    BUFFER = "buffer"
    TEXTURE = "texture"
    STORAGE_TEXTURE = "storage-texture"
    SAMPLER = "sampler"


@dataclass(frozen=True)
class Resource:
    name: str
    kind: ResourceKind
    size_bytes: int = 0
    reset: Reset = Reset.NONE
    # A run may change it.
    writable: bool = False
    # Of a buffer: a dispatch may take its workgroup counts from it.
    indirect: bool = False
    # Of a texture. Its bytes are dense rows of texels, layer after layer, with each texel's samples side by side.
    dimension: str = ""
    width: int = 0
    height: int = 0
    # Or the depth of a 3d texture.
    layers: int = 0
    samples: int = 0
    format: str = ""
    row_bytes: int = 0
    # It may be bound as a storage texture.
    storage: bool = False
    # If no copy can write it, the WGSL that draws its data into it.
    drawing: str = ""
    # Of a sampler. `compare` is empty unless it is a comparison sampler.
    filter: str = ""
    address: str = ""
    compare: str = ""


@dataclass(frozen=True)
class Args:
    """`rows` has one value, or one for each repeat."""

    name: str
    mode: ArgsMode
    size_bytes: int
    rows: bytes

    @property
    def count(self) -> int:
        return len(self.rows) // self.size_bytes


@dataclass(frozen=True)
class Binding:
    """`type` is WebGPU's buffer type, sample type, access or sampler type, as its kind requires."""

    group: int
    binding: int
    resource: str
    kind: BindingKind
    type: str
    # Of a texture: WebGPU's view dimension.
    view: str = ""
    # Of a buffer: the range that the shader sees. A size of 0 means all of it.
    offset_bytes: int = 0
    size_bytes: int = 0

    @property
    def writable(self) -> bool:
        return self.type in ("storage", "write-only", "read-write")


@dataclass(frozen=True)
class Pipeline:
    module: int
    entry: str
    constants: dict[str, float]
    bindings: tuple[Binding, ...]
    # The args that arrive as immediates, if any.
    immediate: str = ""


@dataclass(frozen=True)
class Range:
    """Bytes of a buffer, or all of a texture."""

    resource: str
    offset_bytes: int
    size_bytes: int


@dataclass(frozen=True)
class Dispatch:
    name: str
    pipeline: int
    workgroups: tuple[int, int, int]
    # Where the counts are read from as it starts, in place of `workgroups`. If one is over the limit, nothing runs.
    counts: Range | None = None


@dataclass(frozen=True)
class Copy:
    """Between ranges of one size, in different resources."""

    name: str
    source: Range
    target: Range


@dataclass(frozen=True)
class Clear:
    """Sets bytes to zero."""

    name: str
    target: Range


Command = Dispatch | Copy | Clear


@dataclass(frozen=True)
class Schedule:
    """How a batch's commands, end to end, are cut into passes and submits. 0 means no limit.

    A copy or a clear also ends a pass, as WebGPU allows neither inside one.
    """

    per_submit: int = 0
    # The host waits until fewer submits than this are unfinished before it records another.
    inflight: int = 0
    pass_each: bool = False
    indirect: bool = False
    # Each pass ends in a tiny dispatch, which shows that the system let it finish.
    witnessed: bool = False


@dataclass(frozen=True)
class SubmitLimits:
    longest_us: float
    # 0 means no limit.
    most_passes: int = 0
    # A submit that lasts too long may be ended in silence.
    needs_witness: bool = False

    @staticmethod
    def of(adapter: Adapter) -> SubmitLimits:
        kills = Quirk.KILLS_LONG_SUBMITS in adapter.quirks
        most_passes = FEW_PASSES if Quirk.FEW_COMMAND_BUFFERS in adapter.quirks else 0
        return SubmitLimits(SHORT_SUBMIT_BUDGET_US if kills else SUBMIT_BUDGET_US, most_passes, kills)


@dataclass(frozen=True)
class Plan:
    """An iteration is `commands`, in order, `repeats` times. Each command sees all that those before it wrote.

    After every repeat, the last too, the two resources of each of `swaps` exchange their names. They keep those names
    for whatever follows: the next iteration, a read, a write or a reset.
    """

    modules: tuple[str, ...]
    pipelines: tuple[Pipeline, ...]
    resources: tuple[Resource, ...]
    args: tuple[Args, ...]
    commands: tuple[Command, ...]
    repeats: int
    schedule: Schedule
    # A buffer whose first word, if it is not 0 after a run, is the key in `failures` of what went wrong.
    status: str = ""
    failures: tuple[str, ...] = ()
    swaps: tuple[tuple[str, str], ...] = ()

    @property
    def dispatches(self) -> tuple[Dispatch, ...]:
        return tuple(command for command in self.commands if isinstance(command, Dispatch))

    @property
    def transfers(self) -> tuple[Copy | Clear, ...]:
        return tuple(command for command in self.commands if not isinstance(command, Dispatch))

    @property
    def dispatch_count(self) -> int:
        return self.repeats * len(self.dispatches)

    @property
    def command_count(self) -> int:
        return self.repeats * len(self.commands)

    @property
    def partners(self) -> dict[str, str]:
        return {name: other for pair in self.swaps for name, other in (pair, pair[::-1])}

    @property
    def commands_word(self) -> str:
        return "commands" if self.transfers else "dispatches"

    def lasting_counts(self) -> Iterator[tuple[str, Range]]:
        """Each indirect dispatch whose counts nothing later in the step can change."""
        changed = {name for pair in self.swaps for name in pair}
        for command in reversed(self.commands):
            if not isinstance(command, Dispatch):
                changed.add(command.target.resource)
                continue
            if command.counts and command.counts.resource not in changed:
                yield command.name, command.counts
            changed |= {binding.resource for binding in self.pipelines[command.pipeline].bindings if binding.writable}

    def schedule_for(self, count: int, dispatch_us: float, limits: SubmitLimits) -> Schedule:
        """The schedule for `count` commands. `dispatch_us`, the mean time of one, is 0 while it is not known."""
        schedule = self._cut(count, dispatch_us, limits)
        per_pass = 1 if schedule.pass_each else min(count, schedule.per_submit or count)
        is_long = not dispatch_us or per_pass * dispatch_us > WITNESSED_PASS_US
        return replace(schedule, witnessed=True) if limits.needs_witness and is_long else schedule

    def notes_on(self, used: Schedule) -> tuple[str, ...]:
        """How a schedule departs from the one that was asked for."""
        if used.per_submit != self.schedule.per_submit:
            return (f"cut into submits of {used.per_submit:,} {self.commands_word}, to keep each short",)
        if used.inflight != self.schedule.inflight:
            return (f"at most {used.inflight:,} submits are queued, to keep each wait short",)
        return ()

    def _cut(self, count: int, dispatch_us: float, limits: SubmitLimits) -> Schedule:
        """Finer than was asked only where a submit or a wait would be too long."""
        schedule = self.schedule
        most = max(1, int(limits.longest_us / dispatch_us)) if dispatch_us else count
        if limits.most_passes and (schedule.pass_each or self.transfers):
            most = min(most, limits.most_passes)
        if any(args.mode == ArgsMode.RING for args in self.args):
            most = min(most, MAX_RING_SLOTS)
        if count <= most:
            return schedule
        if not schedule.per_submit:
            # Waiting after each keeps recording and running apart, as in one submit.
            return replace(schedule, per_submit=most, inflight=1)
        if schedule.per_submit > most:
            return replace(schedule, per_submit=most)
        return replace(schedule, inflight=schedule.inflight or max(2, most // schedule.per_submit))
