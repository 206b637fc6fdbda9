"""A result as the window holds it, with its samples as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuprof.api.jobs import View
from gpuprof.api.reports import Clock, Probe, Result, Sample
from gpuprof.api.stepping import Stepped
from gpuprof.ui.documents import Stamp
from gpuprof.ui.setup import Setup

Data = NDArray[Any]

CLOCKS = (Clock.GPU, Clock.WALL, Clock.ENCODE)


def to_array(samples: Sequence[Sample]) -> Data:
    """A row for each sample: the three clocks (NaN where not measured), and whether it is an outlier."""
    nan = np.nan
    values = (value for s in samples for value in (s.gpu_us or nan, s.wall_us, s.encode_us or nan, s.outlier))
    return np.fromiter(values, np.float64, 4 * len(samples)).reshape(-1, 4)


class Series:
    """An array that grows by doubling."""

    def __init__(self, values: Data | None = None) -> None:
        self._store = np.empty((0, 4)) if values is None else values
        self.count = len(self._store)

    def extend(self, values: Data) -> None:
        end = self.count + len(values)
        if end > len(self._store):
            old = self._store
            self._store = np.empty((2 * end, 4))
            self._store[: self.count] = old[: self.count]
        self._store[self.count : end] = values
        self.count = end

    def clock(self, clock: Clock) -> Data:
        return self._store[: self.count, CLOCKS.index(clock)]

    @property
    def outliers(self) -> Data:
        return np.flatnonzero(self._store[: self.count, 3])


@dataclass(eq=False)
class Row:
    result: Result
    # Its place in the order of arrival, which decides its mark.
    index: int
    label: str = ""
    batch: int = 0
    samples: Series = field(default_factory=Series)
    warm_up: Series = field(default_factory=Series)
    views: tuple[View, ...] = ()
    # Its buffers after fewer steps; and while such are being fetched, the number of steps last asked for.
    stepped: Stepped | None = None
    awaited_steps: int | None = None
    # The choices as they were when it was run, or opened.
    setup: Setup | None = None
    # Of the data files and helpers that it was checked with.
    stamps: dict[str, Stamp] = field(default_factory=dict)
    # Its files as they ran, by path, so that its lines can be followed through later edits.
    texts: dict[str, str] = field(default_factory=dict)

    @property
    def counted_paths(self) -> list[str]:
        """The files whose lines have counts, the main one first."""
        if not (counts := self.result.counts):
            return []
        return list(dict.fromkeys([counts.main_path, *(line.path for line in counts.lines)]))

    @property
    def failed_probe(self) -> Probe | None:
        """The hard check that failed. The row's verdict and buffers are then that one's."""
        return next((check.probe for check in self.result.hard_checks if check.probe), None)

    @property
    def has_faults_or_clues(self) -> bool:
        simulation = self.result.simulation
        return bool(self.result.faults or (simulation and simulation.clues))
