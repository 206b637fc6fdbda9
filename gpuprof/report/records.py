"""What a run produces. These classes are also the JSON format, so a field is never renamed or removed."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

import msgspec

from gpuprof.errors import Cause, Diagnostic, Error, Location, printable
from gpuprof.report.adapter import Adapter
from gpuprof.report.counts import Counts, ExperimentKind, Hardware
from gpuprof.report.faults import Fault, Probe, Simulation
from gpuprof.wgsl.values import Value, spell

ONNX_VARIANT = "onnx"
ONNX_CPU = "ONNX Runtime CPU"
ONNX_PARTLY_CPU = "ONNX Runtime WebGPU and CPU"
# By an adapter's name, the words that go with its times.
CPU_MARKS = {ONNX_CPU: "CPU", ONNX_PARTLY_CPU: "partly CPU"}


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNCHECKED = "unchecked"
    UNSUPPORTED = "unsupported"
    ERROR = "error"


class Verdict(StrEnum):
    BASELINE = "baseline"
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


class Command(StrEnum):
    """What made a report."""

    CHECK = "check"
    RUN = "run"
    TUNE = "tune"
    EXPLAIN = "explain"


class Clock(StrEnum):
    GPU = "gpu"
    # From the first record to work done.
    WALL = "wall"
    # The host's time spent recording and submitting.
    ENCODE = "encode"


class Limit(StrEnum):
    MEMORY = "memory"
    ARITHMETIC = "arithmetic"
    LAUNCHES = "launches"


@dataclass(frozen=True)
class Element:
    """One element of an output. Its values are text, as JSON has no NaN."""

    index: tuple[int, ...]
    got: str
    want: str
    abs_error: float | None


@dataclass(frozen=True)
class OutputCheck:
    """`wrong` counts every element that failed, of which `nan` were NaN and `unwritten` never written."""

    name: str
    compared: int
    wrong: int = 0
    nan: int = 0
    unwritten: int = 0
    first_index: tuple[int, ...] | None = None
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    max_ulp_error: float | None = None
    rtol: float = 0.0
    atol: float = 0.0
    worst: tuple[Element, ...] = ()
    # Of floats: the squared error over the squared expected values, and the cosine of the angle between the two.
    nmse: float | None = None
    cosine: float | None = None
    # The bounds on those, if it has any.
    max_nmse: float | None = None
    min_cosine: float | None = None


@dataclass(frozen=True)
class Check:
    status: Status
    message: str = ""
    outputs: tuple[OutputCheck, ...] = ()
    device_failed: bool = False
    cause: Cause | None = None
    # The parts of a pass's message that say why it proves less than it seems.
    doubts: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.status is Status.PASS

    @property
    def runnable(self) -> bool:
        return self.status in (Status.PASS, Status.UNCHECKED) or self.only_faulty

    @property
    def only_faulty(self) -> bool:
        """It fails by a fault, and by nothing else, so it is still timed."""
        return self.cause is Cause.FAULT

    @property
    def outputs_right(self) -> bool:
        """A reference vouches for its outputs, even if it has a fault."""
        return self.passed or (self.only_faulty and any(output.compared for output in self.outputs))

    @property
    def max_abs_error(self) -> float | None:
        """None also where an element is NaN or was never written, as its error has no size."""
        if any(output.nan or output.unwritten for output in self.outputs):
            return None
        return max((o.max_abs_error for o in self.outputs if o.max_abs_error is not None), default=None)

    @property
    def nmse(self) -> float | None:
        """Of the worst output."""
        return max(self._figures("nmse"), default=None)

    @property
    def cosine(self) -> float | None:
        """Of the worst output."""
        return min(self._figures("cosine"), default=None)

    def _figures(self, name: str) -> list[float]:
        if any(output.nan or output.unwritten for output in self.outputs):
            return []
        return [figure for output in self.outputs if (figure := getattr(output, name)) is not None]

    @property
    def wrong(self) -> int:
        return sum(output.wrong for output in self.outputs)

    @property
    def exit_code(self) -> int:
        return 3 if self.device_failed else {Status.FAIL: 1, Status.ERROR: 2}.get(self.status, 0)


@dataclass(frozen=True)
class HardCheck:
    """A pattern or a size that `--hard` considered. Unless it passed or failed, it was skipped. `reason` says why."""

    name: str
    status: Status
    reason: str = ""
    # Only of the one that failed.
    probe: Probe | None = None


@dataclass(frozen=True)
class Fingerprint:
    """Enough of one output to tell whether another case wrote much the same."""

    name: str
    # A hash of what must agree exactly: integers, and where floats are not finite.
    exact: str
    # Sums of the floats, which agree within `tolerance` if they differ only by rounding.
    sums: tuple[float, ...] = ()
    tolerance: float = 0.0
    # The elements that still held poison.
    unwritten: int = 0

    def matches(self, other: Fingerprint) -> bool:
        reach = max(self.tolerance, other.tolerance)
        return self.exact == other.exact and all(
            abs(a - b) <= reach for a, b in zip(self.sums, other.sums, strict=False)
        )


# Not a dataclass: there can be millions, and the garbage collector would stall on them.
class Sample(msgspec.Struct, frozen=True, gc=False):
    """One timed batch, in microseconds per iteration."""

    round: int
    batch: int
    wall_us: float
    gpu_us: float | None = None
    encode_us: float | None = None
    outlier: bool = False


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` bound the median at 95%. `spread` is the interquartile range over the median."""

    median: float
    low: float | None
    high: float | None
    minimum: float
    p95: float
    spread: float


@dataclass(frozen=True)
class Speedup:
    value: float
    low: float | None
    high: float | None
    verdict: Verdict
    clock: Clock
    baseline: str
    baseline_adapter: str = ""


@dataclass(frozen=True)
class StageShape:
    name: str
    workgroups: int
    workgroup_size: int
    # The GPU chooses how many workgroups run, and `workgroups` is 0.
    indirect: bool = False


@dataclass(frozen=True)
class Work:
    """What one iteration does."""

    steps: int = 1
    dispatches: int = 0
    moved_bytes: float | None = None
    flops: float | None = None
    working_set_bytes: int = 0
    stages: tuple[StageShape, ...] = ()
    uses_f16: bool = False
    # The megakernel and persistent strategies could run it.
    fusable: bool = False
    uses_matrices: bool = False
    copies: int = 0
    clears: int = 0
    # What those write.
    transferred_bytes: int = 0
    # And what the copies read.
    copied_bytes: int = 0
    # Which of `bytes` and `flops` the manifest lacks, and the simulator's counts have supplied.
    counted: tuple[str, ...] = ()

    @property
    def commands(self) -> int:
        return self.dispatches + self.copies + self.clears

    def counted_bytes(self, counts: Counts) -> int:
        """The least that an iteration moves: the distinct bytes of its dispatches, and its copies and clears."""
        return counts.distinct_bytes + self.transferred_bytes + self.copied_bytes


@dataclass(frozen=True)
class Span:
    name: str
    start_us: float
    duration_us: float


@dataclass(frozen=True)
class Timeline:
    """The first commands of one iteration, each between timestamps of its own."""

    gpu: tuple[Span, ...]
    host: tuple[Span, ...]

    @property
    def stage_us(self) -> dict[str, float]:
        """The mean GPU time of one run of each stage."""
        times: dict[str, list[float]] = {}
        for span in self.gpu:
            times.setdefault(span.name, []).append(span.duration_us)
        return {name: sum(values) / len(values) for name, values in times.items()}

    @property
    def gaps(self) -> tuple[Span, ...]:
        ends = [span.start_us + span.duration_us for span in self.gpu]
        pairs = zip(ends, self.gpu[1:], strict=False)
        return tuple(Span("gap", end, span.start_us - end) for end, span in pairs if span.start_us > end)


@dataclass(frozen=True)
class Roofline:
    gb_per_s: float
    gflop_per_s: float
    dispatch_us: float
    # Where the adapter has them: f16 arithmetic, and subgroup matrices from f16 into f32.
    f16_gflop_per_s: float | None = None
    matrix_gflop_per_s: float | None = None

    @property
    def usable(self) -> bool:
        figures = self.gb_per_s, self.gflop_per_s, self.dispatch_us, self.f16_gflop_per_s, self.matrix_gflop_per_s
        return all(figure is None or 0 < figure < math.inf for figure in figures)


@dataclass(frozen=True)
class Bound:
    """The limit that is nearest, and the share of it that a case reaches."""

    limit: Limit
    share: float


@dataclass(frozen=True)
class Finding:
    code: str
    evidence: str
    remedy: str
    # The line that it is about, and the speedup that was measured with that line's cost removed.
    location: Location | None = None
    speedup: Speedup | None = None


@dataclass(frozen=True)
class Experiment:
    """The kernel with one cost taken out. It has a speedup over the case itself, or a reason why it was dropped."""

    kind: ExperimentKind
    # In the order of the text. There is none for the compiler's checks.
    places: tuple[Location, ...] = ()
    speedup: Speedup | None = None
    dropped: str = ""

    @property
    def is_joint(self) -> bool:
        """It takes the same cost out of several lines at once."""
        return len({(at.path, at.line) for at in self.places}) > 1


@dataclass(frozen=True)
class ModelPart:
    """What a kernel that was cut from a model was of it, when that was profiled."""

    name: str
    # Empty if it ran on the CPU.
    adapter: str
    # Of the whole model, and of these nodes within it.
    wall_us: float
    part_us: float
    share: float
    # How many times the model does this same work.
    places: int = 1
    # A bound for the rival alone, where ONNX Runtime was itself inexact, as with sums in f16.
    rival_nmse: float | None = None


@dataclass(frozen=True)
class Result:
    kernel: str
    variant: str
    strategy: str
    params: dict[str, Value]
    adapter: Adapter
    check: Check
    # The names of the params that are the variant's own, and so do not change the problem.
    own_params: tuple[str, ...] = ()
    # Cases are comparable only if this is equal. It differs between the entry points of a bare file.
    problem: str = ""
    diagnostics: tuple[Diagnostic, ...] = ()
    notes: tuple[str, ...] = ()
    # Path to the key of its text in `Report.sources`.
    sources: dict[str, str] = field(default_factory=dict)
    source_hash: str = ""
    rewrites: tuple[str, ...] = ()
    work: Work = Work()
    # Results of one group were timed in the same rounds.
    group: int = 0
    samples: tuple[Sample, ...] = ()
    tick_us: float = 0.0
    # The canary kernel's time in each round.
    canary_us: tuple[float, ...] = ()
    timeline: Timeline | None = None
    roofline: Roofline | None = None
    # The rest is derived from the above.
    wall_us: Estimate | None = None
    gpu_us: Estimate | None = None
    encode_us: Estimate | None = None
    speedup: Speedup | None = None
    drift: float | None = None
    bound: Bound | None = None
    findings: tuple[Finding, ...] = ()
    # The limits that the manifest's amounts would put far out of this adapter's reach.
    impossible: tuple[Limit, ...] = ()
    # The rest is recorded, and not derived. None means that the release that wrote this did not record it.
    hard_checks: tuple[HardCheck, ...] = ()
    fingerprints: tuple[Fingerprint, ...] | None = None
    # The params that shape the inputs and outputs, or count the steps.
    size_params: tuple[str, ...] | None = None
    # How each input was generated, or a hash of its data.
    input_origins: dict[str, str] = field(default_factory=dict)
    # Data files, and what the user's Python imported or opened.
    other_files: tuple[str, ...] = ()
    # Why it could be timed only in batches of one.
    unbatched: str = ""
    # Batches of one from the same rounds, to compare with a case that is `unbatched`.
    lone_samples: tuple[Sample, ...] = ()
    # Of the same code without wgpu's loop bounding, over this case.
    unbounded_speedup: Speedup | None = None
    # Derived: over the same case on the first adapter that timed it.
    adapter_speedup: Speedup | None = None
    # Errors first. `simulation` is None if the sanitizer was not used.
    faults: tuple[Fault, ...] = ()
    simulation: Simulation | None = None
    # If counts were wanted and there are none, `uncounted` says why.
    counts: Counts | None = None
    uncounted: str = ""
    # Those that were measured come first, in order of gain.
    experiments: tuple[Experiment, ...] = ()
    part_of: ModelPart | None = None

    def __repr__(self) -> str:
        time = f", {self.time_us:.4g} us" if self.time_us else ""
        where = f" ({CPU_MARKS[self.adapter.name]})" if self.adapter.name in CPU_MARKS else ""
        return printable(f"<Result {self.title}{where}: {self.outcome}{time}>")

    @property
    def outputs(self) -> dict[str, Any]:
        """Each output as an array, as its check left it. Empty if the case did not run."""
        if (kept := vars(self).get("_outputs")) is None:
            raise Error("this result has no outputs; ask check, run or explain for them with keep_outputs=True")
        return dict(kept)

    def keep(self, outputs: dict[str, Any]) -> None:
        """They are no field, as no file holds them."""
        vars(self)["_outputs"] = outputs

    @property
    def outcome(self) -> str:
        """The check's status, with the codes of any faults that fail it."""
        codes = ", ".join(dict.fromkeys(fault.code for fault in self.error_faults))
        return f"{self.check.status} ({codes})" if codes else self.check.status

    @property
    def error_faults(self) -> tuple[Fault, ...]:
        return tuple(fault for fault in self.faults if fault.is_error)

    @property
    def simulated(self) -> float | None:
        """The share of its workgroups that the sanitizer saw, from 0 to 1; None if that was off."""
        return self.simulation.share if self.simulation else None

    @property
    def main_path(self) -> str:
        """The WGSL file whose lines are named by their number alone."""
        return self.counts.main_path if self.counts else ""

    @property
    def params_text(self) -> str:
        return params_text(self.params)

    @property
    def strategy_name(self) -> str:
        return self.strategy.partition(":")[0]

    @property
    def strategy_options(self) -> dict[str, str]:
        items = (item.partition("=") for item in self.strategy.partition(":")[2].split(",") if item)
        return {name: value for name, _, value in items}

    @property
    def kernel_params(self) -> dict[str, Value]:
        return {name: value for name, value in self.params.items() if name not in self.own_params}

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.kernel, self.variant, self.strategy, self.params_text)))

    @property
    def message(self) -> str:
        return "; ".join(filter(None, (self.check.message, *self.notes)))

    @property
    def time_us(self) -> float | None:
        """GPU time where there is one, and else wall time."""
        estimate = self.gpu_us or self.wall_us
        return estimate.median if estimate else None

    @property
    def gb_per_s(self) -> float | None:
        return self._rate(self.work.moved_bytes, Limit.MEMORY)

    @property
    def gflop_per_s(self) -> float | None:
        return self._rate(self.work.flops, Limit.ARITHMETIC)

    def _rate(self, amount: float | None, limit: Limit) -> float | None:
        return amount / self.time_us / 1e3 if amount and self.time_us and limit not in self.impossible else None

    def per_step_us(self, clock: Clock) -> float | None:
        estimate = self.estimate(clock)
        return estimate.median / self.work.steps if estimate else None

    def estimate(self, clock: Clock) -> Estimate | None:
        return {Clock.GPU: self.gpu_us, Clock.WALL: self.wall_us, Clock.ENCODE: self.encode_us}[clock]


@dataclass(frozen=True)
class Bounds:
    """On every output of floats, in place of the manifest's."""

    rtol: float | None = None
    atol: float | None = None
    max_nmse: float | None = None
    min_cosine: float | None = None

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Settings:
    """How cases are checked and timed."""

    seed: int = 0
    batch: int | None = None
    timeout_s: float = 30.0
    time_s: float = 0.5
    cold: bool = False
    hard: bool = False
    pattern: str | None = None
    repeat: int = 1
    runtime_checks: bool = True
    rewrites: bool = True
    baseline: str | None = None
    # The folder of onnxruntime-web, for `onnx` in a browser.
    onnx_web: str | None = None
    # The sanitizer's seconds for each case: 0 turns it off, and None leaves them to gpuprof. It stays out of the
    # repr, from which the files of interrupted searches are named.
    sanitize: float | Literal["all"] | None = field(default=None, repr=False)
    # Whether to count, or "all" for no sampling. None counts a timed case wherever the sanitizer is on.
    counts: bool | Literal["all"] | None = field(default=None, repr=False)
    hardware: Hardware = field(default=Hardware(), repr=False)
    # The most experiments for each case. None leaves that to a budget of time.
    most_experiments: int | None = field(default=None, repr=False)
    bounds: Bounds = field(default=Bounds(), repr=False)


def params_text(params: dict[str, Value]) -> str:
    return ";".join(f"{name}={spell(value)}" for name, value in sorted(params.items()))
