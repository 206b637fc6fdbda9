"""The order in which a dispatch's workgroups are simulated, so that a short sample holds the likeliest faults."""

from __future__ import annotations

import itertools
import math

import numpy as np

from gpuprof.simulator.lanes import Triple
from gpuprof.wgsl.semantics.layout import Data

# Neighbours are taken together, as they are the ones that race.
NEIGHBOURS = 4
GOLDEN = (math.sqrt(5) - 1) / 2


class InOrder:
    """A workgroup may wait for an earlier one."""

    # The fewest that the first batch should hold.
    leaders = 1

    def __init__(self, counts: Triple) -> None:
        self.total = math.prod(counts)
        self.taken = 0

    def take(self, count: int) -> Data:
        start = self.taken
        self.taken = min(self.total, start + count)
        return np.arange(start, self.taken)


class EdgesFirst(InOrder):
    """The first, the last, those at the edges of each axis and their neighbours; then the rest, evenly scattered."""

    def __init__(self, counts: Triple) -> None:
        super().__init__(counts)
        self._edges = _edges(counts)
        self.leaders = self._edges.size
        self._ready = self._edges
        self._runs = -(-self.total // NEIGHBOURS)
        self._stride = next(
            n for n in itertools.count(max(1, int(self._runs * GOLDEN))) if math.gcd(n, self._runs) == 1
        )
        self._next_run = 0

    def take(self, count: int) -> Data:
        while self._ready.size < count and self._next_run < self._runs:
            numbers = range(self._next_run, min(self._runs, self._next_run + count // NEIGHBOURS + 1))
            self._next_run = numbers.stop
            starts = np.array([number * self._stride % self._runs * NEIGHBOURS for number in numbers])
            groups = (starts[:, None] + np.arange(NEIGHBOURS)).ravel()
            self._ready = np.concatenate([self._ready, groups[(groups < self.total) & ~np.isin(groups, self._edges)]])
        groups = self._ready[:count]
        self._ready = self._ready[count:]
        self.taken += groups.size
        return np.sort(groups)


def _edges(counts: Triple) -> Data:
    strides = np.array([1, counts[0], counts[0] * counts[1]])
    last = np.array(counts) - 1
    steps = np.eye(3, dtype=int)
    corners = np.array(list(itertools.product((0, 1), repeat=3))) * last
    places = np.concatenate([[0 * last, last], steps, last - steps, corners, [last // 2], last // 2 + steps])
    inside = ((places >= 0) & (places <= last)).all(axis=1)
    return np.array(list(dict.fromkeys((places[inside] @ strides).tolist())), np.int64)
