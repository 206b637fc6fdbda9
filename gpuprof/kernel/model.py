"""A kernel, as its manifest describes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from gpuprof.errors import Diagnostic, Location
from gpuprof.files import Files
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.given import Given
from gpuprof.report.faults import FaultCode
from gpuprof.report.records import ModelPart
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.values import Value


class Fill(StrEnum):
    """An `init` whose data gpuprof generates."""

    NORMAL = "normal"
    UNIFORM = "uniform"
    BITS = "bits"
    ZEROS = "zeros"
    ONES = "ones"
    ARANGE = "arange"


RANDOM_INITS = (Fill.NORMAL, Fill.UNIFORM, Fill.BITS)


# In one dimension of a dispatch, on every adapter.
MAX_WORKGROUPS = 65_535


class Unit(StrEnum):
    """What a stage's counts count. Each value is the manifest's key."""

    WORKGROUPS = "workgroups"
    INVOCATIONS = "invocations"
    # Of an `each` stage.
    ITEMS = "over"
    # The counts are workgroups, and lie in a buffer.
    INDIRECT = "indirect"


@dataclass(frozen=True)
class Function:
    """A function in a user's Python file."""

    path: Path
    name: str
    at: Location


@dataclass(frozen=True)
class DataFile:
    path: Path
    at: Location | None = None
    # The array to take from an .npz file.
    key: str = ""

    @property
    def is_in_memory(self) -> bool:
        """As the arrays of `gpuprof.define` are."""
        return self.path.stem.startswith("<") and self.path.stem.endswith(">")


@dataclass(frozen=True)
class Copy:
    buffer: str


@dataclass(frozen=True)
class Literal:
    """A number, nested lists of them, or a table of either for a struct."""

    value: Any


Init = Fill | Literal | DataFile | Function | Copy


@dataclass(frozen=True)
class Buffer:
    name: str
    at: Location
    shape: tuple[Expression, ...] | None = None
    init: Init | None = None
    output: bool = False
    expected: Literal | DataFile | None = None
    rtol: float | None = None
    atol: float | None = None
    range: tuple[float, float] | None = None
    dtype: str | None = None
    format: str | None = None
    # `atol` stays as it is when a pattern changes the size of the outputs.
    fixed_atol: bool = False
    max_nmse: float | None = None
    min_cosine: float | None = None

    @property
    def has_norm_bound(self) -> bool:
        return self.max_nmse is not None or self.min_cosine is not None

    @property
    def shape_names(self) -> set[str]:
        return {name for axis in self.shape or () for name in axis.names}


@dataclass(frozen=True)
class SamplerSettings:
    # Empty for linear where the textures allow it, and else nearest.
    filter: str = ""
    address: str = "clamp-to-edge"
    # Only a `sampler_comparison` uses it.
    compare: str = "less"
    at: Location | None = None


# An expression, a list of values (a vector, a matrix, an array), or a table of them (a struct).
ArgValue = Expression | tuple["ArgValue", ...] | dict[str, "ArgValue"]


@dataclass(frozen=True)
class Arg:
    value: ArgValue
    at: Location
    # Several variants have it, so it need suit only some of them.
    shared: bool = False


@dataclass(frozen=True)
class Part:
    """A buffer, or a range of its bytes."""

    buffer: str
    at: Location
    offset: Expression | None = None
    size: Expression | None = None

    @property
    def is_whole(self) -> bool:
        return not self.offset and not self.size


@dataclass(frozen=True)
class Transfer:
    """A stage that copies, or with no `source` clears."""

    source: Part | None
    target: Part
    # How many of the variant's `stages` come before it.
    position: int
    when: Expression | None = None

    @property
    def parts(self) -> list[Part]:
        return [self.source, self.target] if self.source else [self.target]


@dataclass(frozen=True)
class Swap:
    """Two buffers that change places after every step."""

    names: tuple[str, str]
    at: Location


@dataclass(frozen=True)
class Stage:
    """A stage that dispatches."""

    function: str
    source: Path
    unit: Unit
    counts: tuple[Expression, ...]
    at: Location
    source_at: Location
    bind: Mapping[str, str] = field(default_factory=dict)
    # For those of `bind`'s variables that see only a range of their buffer.
    ranges: Mapping[str, Part] = field(default_factory=dict)
    indirect: Part | None = None
    fold: bool = False
    coresident: bool = False
    when: Expression | None = None

    @property
    def each(self) -> bool:
        return self.unit == Unit.ITEMS


@dataclass(frozen=True)
class Variant:
    """Its buffers and args are the kernel's, with its own entries laid over them."""

    name: str
    description: str
    stages: tuple[Stage, ...]
    params: Mapping[str, Value]
    derive: Mapping[str, Expression]
    tune: Mapping[str, tuple[Value, ...]]
    require: tuple[Expression, ...]
    steps: Expression
    workgroup_size: Expression
    buffers: Mapping[str, Buffer]
    args: Mapping[str, Arg]
    fresh: bool
    tune_at: Mapping[str, Location] = field(default_factory=dict)
    transfers: tuple[Transfer, ...] = ()
    swaps: tuple[Swap, ...] = ()
    # The faults that are deliberate, and so only warnings.
    allow: tuple[FaultCode, ...] = ()

    @property
    def untuned(self) -> dict[str, Value]:
        """Outside a search, each tuned name takes its first value, unless a param or a formula gives it one."""
        return {name: values[0] for name, values in self.tune.items() if name not in self.derive}

    @property
    def parted(self) -> set[str]:
        """The buffers of which some stage has only a range."""
        parts = [*(p for stage in self.stages for p in stage.ranges.values()), *(t.target for t in self.transfers)]
        return {part.buffer for part in parts if not part.is_whole}


@dataclass(frozen=True)
class Kernel:
    """A problem, and its variants. Make one with `gpuprof.load` or `gpuprof.define`."""

    name: str
    path: Path
    description: str
    params: Mapping[str, Value]
    presets: Mapping[str, Mapping[str, Value]]
    variants: Mapping[str, Variant]
    buffers: Mapping[str, Buffer]
    samplers: Mapping[str, SamplerSettings]
    reference: Function | DataFile | None
    onnx: Function | DataFile | None
    include: tuple[Path, ...]
    moved_bytes: Expression | None
    flops: Expression | None
    manifest: str
    files: Files
    # The manifest was guessed from a bare .wgsl file, which `path` names.
    guessed: bool = False
    builtin: bool = False
    # The folders in `include` that the user added, and the manifest does not name.
    extra_include: tuple[Path, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    # Files that are joined in front of each source, and those of them that the manifest does not name.
    prelude: tuple[Path, ...] = ()
    extra_prelude: tuple[Path, ...] = ()
    # The program and the adapter whose outputs are its `expected`.
    captured: str = ""
    part_of: ModelPart | None = None
    # Only of one that a script has defined.
    given: Given | None = None

    def __repr__(self) -> str:
        return f"<Kernel {self.name}: {', '.join(self.variants)}>"

    @property
    def python_files(self) -> list[Path]:
        """The user's Python that a check or a run may execute."""
        inits = [buffer.init for variant in self.variants.values() for buffer in variant.buffers.values()]
        return list(dict.fromkeys(f.path for f in (self.reference, self.onnx, *inits) if isinstance(f, Function)))

    @property
    def data_files(self) -> list[Path]:
        buffers = [buffer for variant in self.variants.values() for buffer in variant.buffers.values()]
        named = [self.reference, self.onnx, *(b.init for b in buffers), *(b.expected for b in buffers)]
        paths = dict.fromkeys(file.path for file in named if isinstance(file, DataFile))
        return [path for path in paths if not self.given or str(path) not in self.given.arrays]

    def context(self, params: Mapping[str, Value]) -> Context:
        """What its WGSL is read with."""
        named = {name for variant in self.variants.values() for name in (*variant.buffers, *variant.args)}
        named |= {name for v in self.variants.values() for stage in v.stages for name in (stage.function, *stage.bind)}
        return Context(params, self.include, self.files, self.prelude, named)

    def sampler(self, name: str) -> SamplerSettings:
        return self.samplers.get(name, SamplerSettings())

    def amounts(self, scope: Mapping[str, Value]) -> tuple[float | None, float | None]:
        """The bytes and the flops of one iteration."""
        moved_bytes = self.moved_bytes.amount(scope, "`bytes`") if self.moved_bytes else None
        flops = self.flops.amount(scope, "`flops`") if self.flops else None
        return moved_bytes, flops

    @property
    def sources(self) -> list[Path]:
        return list(dict.fromkeys(stage.source for variant in self.variants.values() for stage in variant.stages))
