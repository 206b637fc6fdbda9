"""What is known of an adapter. It is part of the JSON format, so a field is never renamed or removed."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum


class Implementation(StrEnum):
    WGPU = "wgpu"
    DAWN = "dawn"
    BROWSER = "browser"
    ONNX = "onnxruntime"
    SIMULATOR = "simulator"


class AdapterKind(StrEnum):
    DISCRETE = "discrete"
    INTEGRATED = "integrated"
    SOFTWARE = "software"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        # Stored files are named from an adapter's repr, in which the kind is a plain string.
        return repr(self.value)


class Quirk(StrEnum):
    """Where a driver or a browser departs from the rest. docs/platforms.md says what is done about each."""

    SLEEPING_WAIT = "sleeping-wait"
    FEW_COMMAND_BUFFERS = "few-command-buffers"
    KILLS_LONG_SUBMITS = "kills-long-submits"
    SKIPS_LARGE_WORKGROUPS = "skips-large-workgroups"
    FAST_MATH = "fast-math"
    UNORDERED_STAMPS = "unordered-stamps"
    NO_SUBGROUP_IDS = "no-subgroup-ids"


@dataclass(frozen=True)
class MatrixShape:
    """Subgroup matrices that multiply m × k by k × n in f16, and sum in f32."""

    m: int
    n: int
    k: int


@dataclass(frozen=True)
class Adapter:
    name: str
    backend: str = ""
    driver: str = ""
    kind: AdapterKind = AdapterKind.UNKNOWN
    features: tuple[str, ...] = ()
    limits: dict[str, int] = field(default_factory=dict)
    # The loop iterations after which this driver silently stops looping; 0 if it never does.
    loop_cap: int = 0
    browser: str = ""
    # The rest stays out of the repr, from which the files of interrupted searches are named.
    implementation: Implementation = field(default=Implementation.WGPU, repr=False)
    # Its largest; 0 if it does not say.
    subgroup_size: int = field(default=0, repr=False)
    matrix: MatrixShape | None = field(default=None, repr=False)
    quirks: tuple[Quirk, ...] = field(default=(), repr=False)
    # Further features, which only add texture formats.
    format_features: tuple[str, ...] = field(default=(), repr=False)
    # The ssh destination through which it was reached; empty on the user's own machine.
    machine: str = field(default="", repr=False)
    # Its place among its machine's cards of one model, from 0.
    card: int = field(default=0, repr=False)

    def __post_init__(self) -> None:
        # An older report has no `implementation`.
        if self.name.startswith("ONNX Runtime"):
            object.__setattr__(self, "implementation", Implementation.ONNX)
        elif self.browser:
            object.__setattr__(self, "implementation", Implementation.BROWSER)

    @property
    def software(self) -> bool:
        return self.kind == AdapterKind.SOFTWARE

    @property
    def title(self) -> str:
        is_hosted = self.browser or self.implementation is Implementation.DAWN
        return f"{self.host}: {self.name}" if is_hosted else self.name

    @property
    def host(self) -> str:
        """The library or the browser that it is reached through."""
        return "Dawn" if self.implementation is Implementation.DAWN else self.browser or self.implementation.value

    @property
    def card_mark(self) -> str:
        return f" #{self.card + 1}" if self.card else ""

    @property
    def description(self) -> str:
        machine = f" on {self.machine}" if self.machine else ""
        return f"{self.title}{self.card_mark} ({self.backend}){machine}"
