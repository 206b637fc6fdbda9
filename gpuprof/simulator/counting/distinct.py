"""How many distinct bytes a dispatch touches.

From a sample it is an estimate. What only one workgroup touched stands for the like in each workgroup that was not run,
and what several touched is taken to be common to them all. The same goes for the turns of a loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuprof.simulator.counting.requests import run_starts
from gpuprof.wgsl.semantics.layout import Data

# A key holds an offset, then a workgroup's place in the sample, then a turn's.
GROUP_BITS = 16
TURN_BITS = 10
MOST_SAMPLED_GROUPS = 2**GROUP_BITS
_LOW_BITS = GROUP_BITS + TURN_BITS
# Repeats are dropped once so many keys have come.
PENDING_KEYS = 2**18
# Where the last workgroups have no work, a small sample may fall this much short of the end.
BEYOND_REACH = 1.25


class Touched(NamedTuple):
    offsets: Data
    size_bytes: int
    # How many places each stands for.
    weights: Data


class Touches:
    """Of one access in the code."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes
        self._keys: list[Data] = []
        self._room = PENDING_KEYS
        self._calls = 0
        self._turn_weights = 0.0

    def add(self, offsets: Data, groups: Data | int, turn: int, turn_weight: float) -> None:
        self._keys.append(offsets << _LOW_BITS | (groups << TURN_BITS | turn % 2**TURN_BITS))
        self._calls += 1
        self._turn_weights += turn_weight
        self._room -= offsets.size
        if self._room < 0:
            self._keys = [self._distinct_keys()]
            self._room = max(PENDING_KEYS, self._keys[0].size)

    def clear(self) -> None:
        self._keys = []

    def _distinct_keys(self) -> Data:
        keys = np.sort(np.concatenate(self._keys))
        return np.asarray(keys[run_starts(keys)])

    def weighed(self, group_weights: Data) -> Touched:
        """`group_weights` is how many workgroups each of the sample stands for."""
        keys = self._distinct_keys()
        offsets = keys >> _LOW_BITS
        starts = run_starts(offsets)
        groups = keys >> TURN_BITS & MOST_SAMPLED_GROUPS - 1
        is_shared = groups[starts] != np.maximum.reduceat(groups, starts)
        weights = np.where(is_shared, 1.0, group_weights.take(groups[starts], mode="clip"))
        # One workgroup came to it again, in another turn.
        is_again = np.append(False, keys[1:] >> TURN_BITS == keys[:-1] >> TURN_BITS)
        weights *= np.where(np.logical_or.reduceat(is_again, starts), 1.0, self._turn_weights / self._calls)
        return Touched(offsets[starts], self.size_bytes, weights)


def reach_bytes(parts: Sequence[Touched]) -> int:
    """From the lowest byte to the highest."""
    return max(int(p.offsets[-1]) + p.size_bytes for p in parts) - min(int(p.offsets[0]) for p in parts)


def distinct_bytes(parts: Sequence[Touched], room_bytes: int) -> float:
    """Of accesses to one buffer, which may overlap."""
    scaled = min(scaled_bytes(parts), room_bytes)
    # A sample has both ends of its dispatch and of its loops. So the excess is overlap that it did not see.
    return reach if scaled > BEYOND_REACH * (reach := reach_bytes(parts)) else scaled


def scaled_bytes(parts: Sequence[Touched]) -> float:
    if len(parts) == 1:
        return float(parts[0].weights.sum()) * parts[0].size_bytes
    bits = 0
    for part in parts:
        bits |= part.size_bytes | int(np.bitwise_or.reduce(part.offsets))
    grain = bits & -bits
    grains = np.concatenate([(p.offsets[:, None] + np.arange(0, p.size_bytes, grain)).ravel() for p in parts])
    weights = np.concatenate([np.repeat(part.weights, part.size_bytes // grain) for part in parts])
    # The parts are in order already, which this kind of sort is quick with.
    order = np.argsort(grains, kind="stable")
    return float(np.maximum.reduceat(weights[order], run_starts(grains[order])).sum()) * grain
