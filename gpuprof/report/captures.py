"""What a capture found. These classes are also the format of its `capture.json`."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import msgspec

from gpuprof.errors import Error
from gpuprof.files import Target, write_atomically, write_to
from gpuprof.report.exports import Exact, csv_bytes
from gpuprof.report.report import read_record

FORMAT = 1
SUMMARY_NAME = "capture.json"
TIMELINE_NAME = "timeline.csv"
TRACE_NAME = "trace.json"
OWN_NAMES = (SUMMARY_NAME, TIMELINE_NAME, TRACE_NAME)
KERNEL_COLUMNS = ("folder", "label", "dispatches", "gpu_us", "share", "each_us", "first", "adapter")
TIMELINE_COLUMNS = ("kind", "start_us", "duration_us", "number", "label", "folder", "bytes")


class Ending(StrEnum):
    FINISHED = "finished"
    FAILED = "failed"
    CRASHED = "crashed"
    CLOSED = "closed"
    INTERRUPTED = "interrupted"
    TIME = "time"
    QUIET = "quiet"
    FULL = "full"


@dataclass(frozen=True)
class CapturedKernel:
    """All the dispatches of one entry point, with the same overrides, workgroups and binding sizes."""

    label: str
    # Empty for an indirect dispatch.
    workgroups: tuple[int, ...]
    adapter: str
    # The number of its first dispatch.
    first: int
    dispatches: int
    # How many have a time, their total, its share of all the kernels', and the median of one.
    timed: int
    gpu_us: float | None
    share: float | None
    each_us: float | None
    # The variables that it reads and writes, as in "a, b → out".
    bindings: str = ""
    # The debug groups and passes that it ran in.
    scopes: tuple[str, ...] = ()
    # Within the capture's folder. Empty if it was not saved, for the reason in `obstacle` if one was wanted.
    folder: str = ""
    obstacle: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class CapturedRange:
    first: int
    last: int
    folder: str = ""
    obstacle: str = ""
    warnings: tuple[str, ...] = ()


class MomentKind(StrEnum):
    DISPATCH = "dispatch"
    COPY = "copy"
    RENDER = "render"
    SUBMIT = "submit"
    WRITE = "write"
    READ_BACK = "read-back"
    WAIT = "wait"
    PIPELINE = "pipeline"


@dataclass(frozen=True, slots=True)
class Moment:
    """One entry of the timeline."""

    kind: MomentKind
    start_us: float
    # None where only its place is known.
    duration_us: float | None = None
    label: str = ""
    size_bytes: int | None = None
    # Of a dispatch: its number, and its position among the capture's `kernels`.
    number: int | None = None
    kernel: int | None = None


class HabitCode(StrEnum):
    SUBMIT_EACH = "submit-each"
    WAIT_IN_LOOP = "wait-in-loop"
    PIPELINE_AGAIN = "pipeline-again"
    BUFFER_AGAIN = "buffer-again"


@dataclass(frozen=True)
class Habit:
    code: HabitCode
    text: str


@dataclass(frozen=True)
class Hooks:
    """What capturing added."""

    host_us: float
    # The program's own compute passes, which became one for each dispatch.
    passes: int
    snapshots: int
    copied_bytes: int


@dataclass(frozen=True)
class Capture:
    format: int
    target: str
    # UTC, in ISO 8601.
    created: str
    ending: Ending
    # The costliest first.
    kernels: tuple[CapturedKernel, ...]
    submits: int
    hooks: Hooks
    findings: tuple[Habit, ...] = ()
    ranges: tuple[CapturedRange, ...] = ()
    warnings: tuple[str, ...] = ()
    timeline: tuple[Moment, ...] = ()
    # Where it lies. It is not stored, so that the folder can be moved.
    folder: str = ""

    def __repr__(self) -> str:
        return f"<Capture of {len(self.kernels)} kernels in {self.folder}>"

    @property
    def gpu_us(self) -> float | None:
        """Of all the dispatches that have a time."""
        times = [kernel.gpu_us for kernel in self.kernels if kernel.gpu_us is not None]
        return sum(times) if times else None

    @property
    def folders(self) -> list[Path]:
        """The kernel folders, costliest first, and then those of the ranges."""
        names = [*(kernel.folder for kernel in self.kernels), *(range_.folder for range_ in self.ranges)]
        return [Path(self.folder, name) for name in names if name]

    @property
    def exit_code(self) -> int:
        if self.ending in (Ending.FAILED, Ending.CRASHED):
            return 1
        has_failed = any(range_.obstacle for range_ in self.ranges) or all(kernel.obstacle for kernel in self.kernels)
        return Error.exit_code if has_failed else 0

    def to_csv(self, path: Target) -> None:
        """Write a row for each kernel folder."""
        rows = ([getattr(kernel, column) for column in KERNEL_COLUMNS] for kernel in self.kernels if kernel.folder)
        write_to(path, csv_bytes(KERNEL_COLUMNS, rows))


def write_capture(capture: Capture) -> None:
    folder = Path(capture.folder)
    write_atomically(folder / SUMMARY_NAME, msgspec.json.encode(replace(capture, folder="")))
    write_atomically(folder / TIMELINE_NAME, _timeline_csv(capture))
    write_atomically(folder / TRACE_NAME, _trace(capture))


def is_capture(path: Path) -> bool:
    """Whether it is a capture's folder, or the summary in one."""
    return os.path.isfile(_summary(path))  # noqa: PTH113  (never raises)


def _summary(path: Path) -> Path:
    return path if path.name == SUMMARY_NAME else path / SUMMARY_NAME


def read_capture(path: Path) -> Capture:
    summary = _summary(path)
    capture = read_record(summary, Capture, FORMAT, "capture")
    capture = replace(capture, folder=str(summary.absolute().parent))
    if any(folder.parent != Path(capture.folder) or folder.name == ".." for folder in capture.folders):
        raise Error(f"{summary} is not a gpuprof capture: it names a folder outside its own")
    if any(m.kernel is not None and not 0 <= m.kernel < len(capture.kernels) for m in capture.timeline):
        raise Error(f"{summary} is not a gpuprof capture: its timeline names a kernel that it lacks")
    return capture


def moment_label(capture: Capture, moment: Moment) -> str:
    return moment.label if moment.kernel is None else capture.kernels[moment.kernel].label


def _timeline_csv(capture: Capture) -> bytes:
    rows = []
    for m in capture.timeline:
        folder = "" if m.kernel is None else capture.kernels[m.kernel].folder
        start = Exact(m.start_us)
        rows.append((m.kind, start, m.duration_us, m.number, moment_label(capture, m), folder, m.size_bytes))
    return csv_bytes(TIMELINE_COLUMNS, rows)


def _trace(capture: Capture) -> bytes:
    lanes = {kind: {"pid": 1, "tid": number} for number, kind in enumerate(MomentKind, 2)}
    events: list[dict[str, object]] = [
        {"ph": "M", "name": "thread_name", **lane, "args": {"name": kind}} for kind, lane in lanes.items()
    ]
    for m in capture.timeline:
        extent = {"ph": "i"} if m.duration_us is None else {"ph": "X", "dur": m.duration_us}
        facts = {name: value for name, value in (("number", m.number), ("bytes", m.size_bytes)) if value}
        name = moment_label(capture, m) or m.kind
        events.append({"name": name, "ts": m.start_us, **extent, **lanes[m.kind], "args": facts})
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}).encode()
