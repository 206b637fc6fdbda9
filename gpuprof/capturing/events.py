"""What both hooks send. A page may send anything, so nothing is read but through these types.

Times are microseconds: on the host's clock for `at_us`, and on the device's own in `Times`.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=2**53)]
Time = Annotated[float, Meta(ge=-1e18, le=1e18)]
Key = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class Obstacle(StrEnum):
    """Why a hook could not copy a resource, or take a snapshot."""

    TOO_LARGE = "too-large"
    TOO_MANY = "too-many"
    UNSEEN = "unseen"
    NOT_RUN = "not-run"
    NOT_READ = "not-read"
    STATISTICS = "statistics"
    EXTERNAL = "external"
    MIP_LEVELS = "mip-levels"
    MULTISAMPLED = "multisampled"
    FORMAT = "format"
    SWIZZLED = "swizzled"


def _tag(name: str) -> str:
    return name.lower()


class _Tagged(Struct, frozen=True, tag=_tag, gc=False):
    pass


class Device(_Tagged, frozen=True):
    id: Count
    adapter: str


class Module(_Tagged, frozen=True):
    id: Count
    code: str


class Pipeline(_Tagged, frozen=True):
    """Sent each time that one is made. Equal ones have one `id`."""

    id: Count
    at_us: Time
    until_us: Time
    label: str
    # 0 if the module is not WGSL, or was made before the hooks.
    module: Count
    # Empty for the module's only entry point.
    entry: str
    constants: dict[str, float]


class Buffer(_Tagged, frozen=True):
    at_us: Time
    label: str
    size: Count
    usage: Count


class Shape(_Tagged, frozen=True):
    """A pipeline at one size. It describes every bind group that was set, which may be more than the kernel uses."""

    id: Count
    device: Count
    # 0 if it was made before the hooks.
    pipeline: Count
    # Empty for an indirect dispatch.
    workgroups: tuple[Count, ...]
    # The group, the binding, and a buffer's bytes or a texture's format and size.
    sizes: tuple[tuple[Count, Count, str], ...]


class Dispatch(_Tagged, frozen=True):
    # From 1, in the order in which its realm recorded them.
    number: Count
    shape: Count
    label: str
    # The debug groups and the pass that it lies in.
    scope: str


class Copy(_Tagged, frozen=True):
    """Between buffers. With no `source`, a clear."""

    target: Count
    target_offset: Count
    size: Count
    source: Count = 0
    source_offset: Count = 0
    # The host can map its target.
    to_host: bool = False


class TextureCopy(_Tagged, frozen=True):
    pass


class Render(_Tagged, frozen=True):
    label: str


Command = Dispatch | Copy | TextureCopy | Render


class Submit(_Tagged, frozen=True):
    at_us: Time
    device: Count
    commands: tuple[Command, ...]
    # The program's own compute passes.
    passes: Count
    # Spent in the hooks since the last submit.
    hooks_us: Time


class Spent(_Tagged, frozen=True):
    """In the hooks since the last submit, in case there is no other."""

    hooks_us: Time


class Write(_Tagged, frozen=True):
    at_us: Time
    size: Count


class Wait(_Tagged, frozen=True):
    """For a buffer to map, or with no `size` for the queue."""

    at_us: Time
    until_us: Time
    device: Count
    size: Count
    # The buffer that is mapped or read.
    buffer: Count = 0


class Times(_Tagged, frozen=True):
    """The number, the start and the end of each dispatch whose timestamps were written."""

    spans: tuple[tuple[Count, Time, Time], ...]


class Texels(Struct, frozen=True):
    format: str
    width: Count
    height: Count
    layers: Count
    # With WebGPU's padding.
    row_bytes: Count


class Sampler(Struct, frozen=True):
    mag_filter: str
    min_filter: str
    addresses: tuple[str, str, str]
    compare: str


class Part(Struct, frozen=True):
    """One binding. The counts of an indirect dispatch are in group -1."""

    group: int
    binding: int
    # A buffer or a texture. A texture's `offset` stands for its mip level and first layer.
    resource: Count = 0
    offset: Count = 0
    size: Count = 0
    # Positions among the snapshot's pieces.
    before: Count = 0
    after: Count = 0
    texels: Texels | None = None
    sampler: Sampler | None = None
    obstacle: Obstacle | None = None


class Snapshot(_Tagged, frozen=True):
    number: Count
    parts: tuple[Part, ...]
    pieces: tuple[Key, ...]
    immediates: bytes
    copied_bytes: Count


class Unsaved(_Tagged, frozen=True):
    number: Count
    obstacle: Obstacle


class Trouble(_Tagged, frozen=True):
    text: str


Event = (
    Device | Module | Pipeline | Buffer | Shape | Submit | Spent | Write | Wait | Times | Snapshot | Unsaved | Trouble
)
