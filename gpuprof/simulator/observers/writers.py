"""Watches the writes to a few bytes of a resource."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Location
from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.observer import Access, Observer
from gpuprof.simulator.values import Value
from gpuprof.wgsl.semantics.layout import Data

# Of the first workgroup's writes, enough to show their pattern.
MOST_OFFSETS = 2**18
NOWHERE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Spot:
    resource: str
    start: int
    stop: int

    def offsets(self, access: Access) -> Data | None:
        """Of an access, from the start of the resource; None if it is to another."""
        bound = access.region.bound
        return access.offsets + bound.offset_bytes if bound and bound.resource == self.resource else None

    def rows(self, access: Access) -> Data:
        """Those that touch it."""
        if (offsets := self.offsets(access)) is None:
            return np.zeros(0, np.intp)
        return np.flatnonzero((offsets < self.stop) & (offsets + access.shape.type.size > self.start))


@dataclass(frozen=True)
class Write:
    group: int
    local_index: int
    location: Location
    is_atomic: bool


class Writers(Observer):
    """Within one dispatch. An atomic update that changes nothing, such as a failed exchange, is no write."""

    def __init__(self, spot: Spot) -> None:
        self.spot = spot
        self.last: Write | None = None
        self.count = 0
        self.has_idle_updates = False
        # Whether more than one invocation wrote it.
        self.is_contested = False

    def launch(self, launch: Launch) -> None:
        self.last = None
        self.count = 0
        self.has_idle_updates = False
        self.is_contested = False

    def store(self, access: Access, value: Value) -> None:
        self._note(access, self.spot.rows(access), is_atomic=False)

    def update(self, access: Access, rows: Data) -> None:
        reaching = self.spot.rows(access)
        writing = rows[np.isin(rows, reaching)]
        self.has_idle_updates |= writing.size < reaching.size
        self._note(access, writing, is_atomic=True)

    def _note(self, access: Access, rows: Data, is_atomic: bool) -> None:
        if not rows.size:
            return
        batch = access.lanes.batch
        place, local_index = divmod(int(access.lanes.ids[rows[-1]]), batch.launch.size)
        write = Write(int(batch.groups[place]), local_index, batch.launch.locate(access.node), is_atomic)
        before = self.last or write
        self.is_contested |= rows.size > 1 or (before.group, before.local_index) != (write.group, local_index)
        self.count += rows.size
        self.last = write


class Footprints(Observer):
    """Where each workgroup writes in the spot's resource, to guess which one writes the spot."""

    def __init__(self, spot: Spot) -> None:
        self.spot = spot
        # By workgroup, of those that wrote there.
        self.lowest: dict[int, int] = {}
        # The writes of workgroup 0, as offsets and the size of each.
        self.pattern: list[tuple[Data, int]] = []
        self._kept = 0

    def store(self, access: Access, value: Value) -> None:
        if (offsets := self.spot.offsets(access)) is None:
            return
        groups = access.lanes.batch.groups
        lowest = np.full(groups.size, NOWHERE)
        np.minimum.at(lowest, access.lanes.groups, offsets)
        for group, offset in zip(groups.tolist(), lowest.tolist(), strict=True):
            if offset < self.lowest.get(group, NOWHERE):
                self.lowest[group] = offset
        if groups[0] == 0 and self._kept < MOST_OFFSETS:
            own = offsets[access.lanes.groups == 0]
            self.pattern.append((own, access.shape.type.size))
            self._kept += own.size
