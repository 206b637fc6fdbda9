"""What requests to memory cost. A request is one access by the active lanes of one subgroup."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuprof.report.counts import SECTOR_BYTES, Hardware
from gpuprof.wgsl.semantics.layout import Data

# A key holds a request's number above an offset, so that one sort orders both. Gaps keep requests' sectors apart.
OFFSET_BITS = 40
WIDEST_VECTOR_BYTES = 16


class Requests(NamedTuple):
    """Each place that each request reaches, in order, with how many of its lanes went there."""

    numbers: Data
    offsets: Data
    lanes: Data
    # What is moved at each place.
    size_bytes: int

    @staticmethod
    def of(numbers: Data, offsets: Data, size_bytes: int) -> Requests:
        """`numbers` gives each lane's request, counted from 0."""
        keys = numbers << OFFSET_BITS | offsets
        keys.sort()
        starts = run_starts(keys)
        places = keys[starts]
        lanes = np.append(starts[1:], keys.size) - starts
        return Requests(places >> OFFSET_BITS, places & (1 << OFFSET_BITS) - 1, lanes, size_bytes)

    def ideal(self, unit_bytes: int) -> int:
        """The fewest pieces of this size that would hold each request's distinct bytes, summed."""
        return int((-(-np.bincount(self.numbers) * self.size_bytes // unit_bytes)).sum())

    def sectors(self) -> Data:
        """For each request."""
        return np.bincount(self._pieces(SECTOR_BYTES) >> OFFSET_BITS)

    def wavefronts(self, hardware: Hardware) -> Data:
        """For each request. A bank gives one word in a pass, to as many lanes as want it."""
        words = self._pieces(hardware.bank_bytes)
        cells = (words >> OFFSET_BITS) * hardware.banks + (words & hardware.banks - 1)
        in_each_bank = np.bincount(cells, minlength=(self.numbers[-1] + 1) * hardware.banks)
        return np.asarray(in_each_bank.reshape(-1, hardware.banks).max(axis=1))

    def turns(self) -> Data:
        """For each request, the most lanes that met at one place."""
        return np.asarray(np.maximum.reduceat(self.lanes, run_starts(self.numbers)))

    def _pieces(self, unit_bytes: int) -> Data:
        """The key of each aligned piece that a request touches. The size is a power of two."""
        shift = unit_bytes.bit_length() - 1
        above = self.numbers << OFFSET_BITS
        first = above | self.offsets >> shift
        last = above | (self.offsets + (self.size_bytes - 1)) >> shift
        if most := int((last - first).max()):
            # Values do not overlap, so these stay in order.
            first = np.minimum(first[:, None] + np.arange(most + 1), last[:, None]).ravel()
        return np.asarray(first[run_starts(first)])


def wide_wavefronts(
    numbers: Data, lanes: Data, offsets: Data, size_bytes: int, is_load: bool, hardware: Hardware
) -> tuple[Data, Data]:
    """For each request of vectors: its wavefronts, and how many lanes go together. `lanes` are places in a subgroup.

    As on NVIDIA's GPUs, only as many go together as could fill the banks, and each such part has its own conflicts.
    Twice as many do in a load where lanes want the same vectors in pairs.
    """
    width = hardware.subgroup_size
    together = np.full(numbers[-1] + 1, max(1, hardware.row_bytes >> (size_bytes - 1).bit_length()))
    if is_load:
        table = np.full((together.size, width), -1)
        table[numbers, lanes] = offsets
        partners = [table[:, np.arange(width) ^ distance] for distance in (1, 2)]
        by_one, by_two = (((table == other) | (table < 0) | (other < 0)).all(axis=1) for other in partners)
        together <<= by_one | by_two
    parts = -(-width // int(together.min()))
    costs = Requests.of(numbers * parts + lanes // together[numbers], offsets, size_bytes).wavefronts(hardware)
    return np.add.reduceat(costs, np.arange(0, costs.size, parts)), together


def run_starts(values: Data) -> Data:
    """The index of each value that differs from the one before it."""
    is_first = np.empty(values.size, bool)
    is_first[0] = True
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first.nonzero()[0]
