"""The one configuration to ship to several machines. It is part of the JSON format."""

from __future__ import annotations

from dataclasses import dataclass

from gpuprof.wgsl.values import Value


@dataclass(frozen=True)
class Slowdown:
    """A time over that of the adapter's fastest configuration, from the same rounds, with its interval."""

    # Its description.
    adapter: str
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Compromise:
    """Of those that were timed on every adapter of a search, the one whose worst slowdown is least."""

    variant: str
    strategy: str
    params: dict[str, Value]
    slowdowns: tuple[Slowdown, ...]

    @property
    def worst(self) -> float:
        return max(slowdown.value for slowdown in self.slowdowns)
