"""What a job tells its listener as it goes. Listeners are called on the engine thread."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpuprof.report.records import Result, Sample
from gpuprof.worker.views import View


@dataclass(frozen=True)
class Advanced:
    """`share` is of the present phase, which `text` names."""

    text: str
    share: float


@dataclass(frozen=True)
class Searched:
    """How many configurations of the present variant a search has tried."""

    tried: int
    total: int


@dataclass(frozen=True)
class Updated:
    """A case has been checked, or has been timed. `index` counts the job's cases from 0."""

    index: int
    result: Result
    # None leaves the case the buffers that it had.
    views: tuple[View, ...] | None = None


@dataclass(frozen=True)
class Settled:
    """Nothing more will be done with this case, so a link that drops does not cost its result."""

    index: int


@dataclass(frozen=True)
class Sampled:
    index: int
    samples: tuple[Sample, ...]
    warm_up: bool = False


@dataclass(frozen=True)
class Printed:
    """By the user's Python, or as a warning of the engine's."""

    text: str
    to_stderr: bool = False


@dataclass(frozen=True)
class Finished:
    value: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class Errand:
    """One of a script's own functions, which the job waits for."""

    run: Callable[[], None]


Event = Advanced | Searched | Updated | Settled | Sampled | Printed | Finished | Errand
