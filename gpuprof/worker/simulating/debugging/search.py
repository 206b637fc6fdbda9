"""Finds, in a dispatch too large to play whole, a workgroup that writes a spot."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.observers.writers import Footprints
from gpuprof.wgsl.semantics.layout import Data

# A batch of so many takes little longer than one workgroup.
PROBES = 16
GROWTH = 4


def likeliest_first(launch: Launch, footprints: Footprints, most: int) -> Iterator[Data]:
    """Batches of up to `most` that hold every workgroup once. Each must be played before the next is asked for."""
    played: set[int] = set()
    for guess in _guesses(launch, footprints):
        fresh = sorted({group for group in guess if 0 <= group < launch.total} - played)
        played.update(fresh)
        for start in range(0, len(fresh), most):
            yield np.array(fresh[start : start + most])
    low = high = _bracket(launch, footprints)[0]
    count = PROBES
    while low > 0 or high < launch.total:
        reach = max(1, min(count, most) // 2)
        groups = np.r_[max(0, low - reach) : low, high : min(launch.total, high + reach)]
        low -= reach
        high += reach
        count *= GROWTH if count < most else 1
        if (groups := groups[~np.isin(groups, list(played))]).size:
            yield groups


def _guesses(launch: Launch, footprints: Footprints) -> Iterator[list[int]]:
    width, height, _ = launch.counts
    units = [1, width, width * height]
    yield [0, *(unit for unit, count in zip(units, launch.counts, strict=True) if count > 1), launch.total - 1]
    yield _by_strides(launch, footprints, units)
    span = launch.total + 1
    while True:
        low, high = _bracket(launch, footprints)
        if not 1 < high - low < span:
            return
        span = high - low
        yield np.linspace(low, high, PROBES).astype(int).tolist()


def _by_strides(launch: Launch, footprints: Footprints, units: list[int]) -> list[int]:
    """Those that write the spot if each workgroup writes as the first does, moved by a stride along each axis."""
    lowest = footprints.lowest
    axes = [
        (lowest[unit] - lowest[0], count, unit)
        for unit, count in zip(units, launch.counts, strict=True)
        if count > 1 and 0 in lowest and lowest.get(unit, lowest[0]) != lowest[0]
    ]
    found: list[int] = []
    for offsets, size in footprints.pattern:
        left = footprints.spot.start - offsets - sum(min(0, stride) * (count - 1) for stride, count, _ in axes)
        groups = np.zeros_like(left)
        for stride, count, unit in sorted(axes, key=lambda axis: -abs(axis[0])):
            moves = np.clip(left // abs(stride), 0, count - 1)
            left = left - moves * abs(stride)
            groups += unit * (moves if stride > 0 else count - 1 - moves)
        found += groups[(left >= 0) & (left < size)].tolist()
    return found[:PROBES]


def _bracket(launch: Launch, footprints: Footprints) -> tuple[int, int]:
    """The played workgroups on each side of the spot, if later ones write further on."""
    start = footprints.spot.start
    low = max((group for group, lowest in footprints.lowest.items() if lowest <= start), default=0)
    return low, min((group for group in footprints.lowest if group > low), default=launch.total - 1)
