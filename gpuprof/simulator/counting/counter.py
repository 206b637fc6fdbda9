"""The observer that counts. It keeps apart each chain of calls, so that work can be put down to the loops round it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from gpuprof.report.counts import SECTOR_BYTES, AccessKind, Hardware
from gpuprof.simulator.builtins.atomics import LOAD, STORE
from gpuprof.simulator.counting.distinct import Touches
from gpuprof.simulator.counting.requests import WIDEST_VECTOR_BYTES, Requests, run_starts, wide_wavefronts
from gpuprof.simulator.lanes import Batch, Lanes
from gpuprof.simulator.memory import Region
from gpuprof.simulator.observer import Access, Observer
from gpuprof.simulator.stops import Stop
from gpuprof.simulator.values import Value
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import Array, Matrix, Struct, Type
from gpuprof.wgsl.syntax import tree

# Effort stands for the simulator's time, but is the same on every machine, and so a sample is too. Its unit is one node
# of the tree for one lane. Calling numpy at all costs as much as this many lanes.
CALL_EFFORT = 1200
ACCESS_NODES = 28


class TooLong(Stop):
    """The effort has run out."""


class SiteKey(NamedTuple):
    node: tree.Node
    variable: str
    kind: AccessKind


@dataclass
class Site:
    """One access in one chain of calls."""

    space: str
    # The buffer or texture, and how much of it is bound. For workgroup memory they are empty and 0.
    resource: str
    room_bytes: int
    size_bytes: int
    element_bytes: int
    reads: bool
    writes: bool
    touches: Touches
    lanes: float = 0
    requests: float = 0
    # Sectors or wavefronts.
    cost: float = 0
    ideal: float = 0
    conflicts: float = 0
    turns: float = 0
    # The highest cost of one request, and that request's offsets.
    worst: int = 0
    offsets: tuple[int | None, ...] = ()
    together: int = 0


@dataclass
class Frame:
    """A function, as it is reached through one chain of calls."""

    function: tree.Function | None = None
    # Active lanes and issued lanes: of a statement, a condition or a loop's body; and of entering a loop or function.
    reached: dict[tree.Node, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0.0, 0.0]))
    barriers: dict[tree.Node, float] = field(default_factory=lambda: defaultdict(float))
    sites: dict[SiteKey, Site] = field(default_factory=dict)
    # By the statement that makes the call.
    callees: dict[tuple[tree.Node | None, tree.Function], Frame] = field(default_factory=dict)
    current: tree.Node | None = None


class _Subgroups(NamedTuple):
    # For each lane, counted from 0 among those that have an active lane.
    numbers: Data
    first_rows: Data


class Counter(Observer):
    """For one dispatch."""

    def __init__(self, hardware: Hardware, most_effort: float, is_sample: bool) -> None:
        self.hardware = hardware
        self.most_effort = most_effort
        self.is_sample = is_sample
        self.root = Frame()
        self._frames = [self.root]
        # How many workgroups, and how many turns of the open loops, what now runs stands for.
        self.group_weight = 1.0
        self.turn_weight = 1.0
        # It changes with each turn of a loop that is sampled.
        self.turn_mark = 0
        # Of each workgroup that has run.
        self.group_weights: list[float] = []
        self.batches = 0
        self.reached: set[tree.Node] = set()
        self._first_group = 0
        # While it is an array, it gains the work of each workgroup of the batch.
        self.loads: Data | None = None
        self.call_effort = 0
        self.lane_effort = 0
        self.simulated = 0
        self.scaled = 0.0
        self._subgroups: Callable[[Lanes], _Subgroups] = lru_cache(64)(self._find_subgroups)
        self._size: Callable[[tree.Node], int] = cache(_size)

    @property
    def effort(self) -> int:
        return self.call_effort + self.lane_effort

    def batch(self, batch: Batch, regions: Sequence[Region]) -> None:
        self.batches += 1
        self._first_group = len(self.group_weights)
        self.group_weights += [self.group_weight] * batch.groups.size

    def _find_subgroups(self, lanes: Lanes) -> _Subgroups:
        width = self.hardware.subgroup_size
        first_rows = run_starts(lanes.ids - lanes.local_indices % width)
        counts = np.diff(first_rows, append=lanes.count)
        return _Subgroups(np.repeat(np.arange(first_rows.size), counts), first_rows)

    def _spend(self, nodes: int, lanes: int) -> None:
        self.call_effort += nodes * CALL_EFFORT
        self.lane_effort += nodes * lanes
        if self.call_effort + self.lane_effort > self.most_effort:
            raise TooLong("a sample of it takes too long")

    def reach(self, node: tree.Node, lanes: Lanes) -> None:
        frame = self._frames[-1]
        frame.current = node
        self.reached.add(node)
        weight = self.group_weight * self.turn_weight
        tally = frame.reached[node]
        tally[0] += weight * lanes.count
        tally[1] += weight * self._subgroups(lanes).first_rows.size * self.hardware.subgroup_size
        self.simulated += lanes.count
        self.scaled += weight * lanes.count
        self._spend(self._size(node), lanes.count)
        if self.loads is not None:
            self.loads += self.turn_weight * self._size(node) * np.bincount(lanes.groups, minlength=self.loads.size)

    def statement(self, node: tree.Item, lanes: Lanes) -> None:
        self.reach(node, lanes)

    def turn(self, loop: tree.Item, lanes: Lanes, number: int) -> None:
        if not number:
            self.reach(loop, lanes)

    def enter(self, function: tree.Function, lanes: Lanes) -> None:
        caller = self._frames[-1]
        key = caller.current, function
        if key not in caller.callees:
            caller.callees[key] = Frame(function)
        self._frames.append(caller.callees[key])
        self.reach(function, lanes)

    def leave(self, function: tree.Function, lanes: Lanes) -> None:
        self._frames.pop()

    def barrier(self, node: tree.Node, function: str, lanes: Lanes) -> None:
        self._frames[-1].barriers[node] += self.group_weight * self.turn_weight * lanes.count

    def load(self, access: Access) -> None:
        self._access(access, AccessKind.LOAD, reads=True, writes=False)

    def store(self, access: Access, value: Value) -> None:
        self._access(access, AccessKind.STORE, reads=False, writes=True)

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        self._access(access, AccessKind.ATOMIC, reads=function != STORE, writes=function != LOAD)

    def _access(self, access: Access, kind: AccessKind, reads: bool, writes: bool) -> None:
        region = access.region
        if region.space not in ("storage", "workgroup", "texture"):
            return
        lanes = access.lanes
        sites = self._frames[-1].sites
        key = SiteKey(access.node, region.name, kind)
        site = sites.get(key) or sites.setdefault(key, _new_site(access, reads, writes))
        self._spend(ACCESS_NODES, lanes.count * (1 + site.size_bytes // 16))
        offsets = access.offsets + region.bound.offset_bytes if region.bound else access.offsets % region.stride
        subgroups = self._subgroups(lanes)
        requests = Requests.of(subgroups.numbers, offsets, site.size_bytes)
        weight = self.group_weight * self.turn_weight
        site.lanes += weight * lanes.count
        site.requests += weight * subgroups.first_rows.size
        if region.bound or kind is AccessKind.ATOMIC:
            groups = (self._first_group + lanes.groups[subgroups.first_rows])[requests.numbers]
            places = requests.offsets + groups * region.stride
            site.touches.add(places, groups if self.is_sample else 0, self.turn_mark, self.turn_weight)
        if region.space == "texture":
            return  # How its texels lie is the GPU's secret.
        costs, together = self._cost(site, access, requests, offsets, weight)
        if kind is AccessKind.ATOMIC:
            turns = requests.turns()
            site.turns += weight * int(turns.sum())
            costs = costs + turns
        if costs[worst := costs.argmax()] > site.worst:
            site.worst = int(costs[worst])
            site.together = 0 if together is None else int(together[worst])
            rows = subgroups.numbers == worst
            site.offsets = self._by_lane(lanes.local_indices[rows].tolist(), offsets[rows].tolist())

    def _cost(
        self, site: Site, access: Access, requests: Requests, offsets: Data, weight: float
    ) -> tuple[Data, Data | None]:
        hardware = self.hardware
        together = None
        is_storage = site.space == "storage"
        if is_storage:
            costs = requests.sectors()
        elif hardware.bank_bytes < site.size_bytes <= WIDEST_VECTOR_BYTES:
            numbers = self._subgroups(access.lanes).numbers
            lanes = access.lanes.local_indices % hardware.subgroup_size
            costs, together = wide_wavefronts(numbers, lanes, offsets, site.size_bytes, not site.writes, hardware)
        else:
            costs = requests.wavefronts(hardware)
        site.cost += weight * int(costs.sum())
        if not is_storage:
            lanes_each = np.bincount(self._subgroups(access.lanes).numbers)
            free = -(-lanes_each * site.size_bytes // hardware.row_bytes)
            site.conflicts += weight * int(np.maximum(costs - free, 0).sum())
        site.ideal += weight * requests.ideal(SECTOR_BYTES if is_storage else hardware.row_bytes)
        return costs, together

    def _by_lane(self, local_indices: list[int], offsets: list[int]) -> tuple[int | None, ...]:
        width = self.hardware.subgroup_size
        by_lane = {index % width: offset for index, offset in zip(local_indices, offsets, strict=True)}
        # No lane has its own part of a subgroup matrix.
        return tuple(by_lane.get(lane) for lane in range(width)) if len(by_lane) == len(offsets) else ()


def _size(node: tree.Node) -> int:
    is_simple = not isinstance(node, tree.Function | tree.Block | tree.For | tree.While | tree.Loop)
    return sum(1 for _ in tree.walk(node)) if is_simple else 2


def _new_site(access: Access, reads: bool, writes: bool) -> Site:
    region = access.region
    size_bytes = access.shape.type.size
    offset = int(access.offsets[0])
    element_bytes = _element_bytes(region.type, offset % region.stride if region.stride else offset, size_bytes)
    resource, room_bytes = (region.bound.resource, region.bound.size_bytes) if region.bound else ("", 0)
    return Site(region.space, resource, room_bytes, size_bytes, element_bytes, reads, writes, Touches(size_bytes))


def _element_bytes(type_: Type, offset: int, size_bytes: int) -> int:
    """The stride of the innermost array whose elements hold the whole value."""
    stride = size_bytes
    while isinstance(type_, Struct | Array) and not isinstance(type_, Matrix):
        if isinstance(type_, Struct):
            member = type_.member_at(offset)
            offset -= member.offset
            type_ = member.type
        else:
            stride = type_.stride if type_.stride >= size_bytes else stride
            offset %= type_.stride
            type_ = type_.element
    return stride
