"""What the worker needs of a device. wgpu, Dawn and the browser each provide it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, Protocol

from gpuprof.plan.model import Plan, Schedule
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Settings
from gpuprof.wgsl.semantics.layout import Data

# Told the share of the work that is done, after a wait. Hearing it also renews the deadline.
Progress = Callable[[float], None]


class Checks(Enum):
    """What the compiler adds to a kernel to keep it safe."""

    ALL = auto()
    # Without loop bounding.
    BOUNDS = auto()
    NONE = auto()


class Stamps(StrEnum):
    """What gets a pair of GPU timestamps."""

    NONE = ""
    SUBMITS = "submits"
    DISPATCHES = "dispatches"


@dataclass(frozen=True)
class Remark:
    """What a compiler said of one of a plan's modules, or of a pipeline made from it."""

    text: str
    module: int
    pipeline: int | None = None
    # The characters of the module that it is about, where the compiler gives them apart from the text.
    span: range | None = None
    notes: tuple[Remark, ...] = ()


class Rejected(Exception):
    def __init__(self, remark: Remark) -> None:
        super().__init__(remark.text)
        self.remark = remark


@dataclass(frozen=True)
class Content:
    """A resource's starting bytes, made only if the device does not hold that `key` already."""

    key: Hashable
    make: Callable[[], Any]


@dataclass(frozen=True)
class Timing:
    """Of a whole batch. Each pair is a start and an end, in microseconds."""

    wall_us: float
    encode_us: float | None = None
    # On the GPU's clock: one for each submit, or when tracing one for each command. Empty if not measured.
    gpu: tuple[tuple[float, float], ...] = ()
    # When tracing, on the host's clock: the recording of each submit.
    host: tuple[tuple[float, float], ...] = ()
    # The timer's resolution, as far as it has shown.
    tick_us: float = 0.0
    # Why these times are not to be believed, if so. The outputs are sound all the same.
    spoiled: str = ""

    @property
    def gpu_us(self) -> float | None:
        """The time for which the GPU was busy; it leaves out waits for the host between submits."""
        busy = 0.0
        done = 0.0
        for start, end in self.gpu:
            busy = busy + max(0.0, end - max(start, done))
            done = max(done, end)
        return busy or None


class Loaded(Protocol):
    """A plan with its resources."""

    def reset(self) -> None: ...

    def write(self, name: str, data: Any) -> None: ...

    def read(self, name: str) -> Any: ...

    def run(self, count: int, schedule: Schedule, stamps: Stamps, progress: Progress) -> Timing:
        """Run `count` commands, from the first. Swapped resources keep the names that the last whole step gave them."""

    def release(self) -> None: ...


class Graph(Protocol):
    """An ONNX graph with its tensors in place."""

    adapter: Adapter
    notes: tuple[str, ...]
    captured: bool

    def run(self, batch: int) -> Timing: ...

    def outputs(self) -> dict[str, Data]:
        """Poison the outputs, run once, and read them."""

    def release(self) -> None: ...


class Device(Protocol):
    adapter: Adapter
    shortest_sample_us: float

    def compile(self, plan: Plan, checks: Checks) -> Sequence[Remark]:
        """Returns the compiler's warnings. Raises Rejected."""

    def load(self, plan: Plan, contents: Mapping[str, Content], checks: Checks) -> Loaded: ...

    def load_graph(
        self,
        model: bytes | str,
        feeds: Mapping[str, Data],
        outputs: Mapping[str, Data],
        settings: Settings,
        capture: bool,
    ) -> Graph:
        """`outputs` gives each output's shape, type and poison. With `capture`, it is captured if it can be."""

    def held_bytes(self) -> int: ...

    def close(self) -> None: ...
