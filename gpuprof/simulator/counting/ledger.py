"""Gathers the dispatches' counts by their places in the user's files. The copies of an unrolled line become one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.counts import AccessKind, Hardware, ScopeKind
from gpuprof.simulator.code import Code
from gpuprof.simulator.counting.counter import Counter, Frame, Site
from gpuprof.simulator.counting.distinct import Touched, distinct_bytes, reach_bytes, scaled_bytes
from gpuprof.simulator.counting.outline import SCOPE_KINDS, Outline
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.source import GENERATED
from gpuprof.wgsl.syntax import tree

# By the name of a field of a record.
Amounts = dict[str, float]


class Scope(NamedTuple):
    kind: ScopeKind
    location: Location
    name: str


class Place(NamedTuple):
    """Where something is counted."""

    stage: str
    function: str
    # Through all the calls that led here, outermost first.
    within: tuple[Scope, ...]
    location: Location
    # Of a statement or a condition, as a macro may put several at one location.
    text: str = ""
    # Of an access.
    variable: str = ""
    kind: AccessKind | None = None

    @property
    def access(self) -> AccessKey | None:
        return AccessKey(self.location, self.variable, self.kind) if self.kind else None


class AccessKey(NamedTuple):
    location: Location
    variable: str
    kind: AccessKind


@dataclass
class AccessEntry:
    text: str
    # The one that had the costliest request.
    site: Site
    requests: float = 0
    conflicts: float = 0
    turns: float = 0
    distinct_bytes: float = 0
    # From the lowest byte that the sample touched to the highest.
    reach_bytes: int = 0


def amounts() -> Amounts:
    return defaultdict(float)


@dataclass
class Ledger:
    hardware: Hardware
    # As a `Tally` has them, as `ScopeCounts` has, and as `BufferCounts` has.
    tallies: dict[Place, Amounts] = field(default_factory=lambda: defaultdict(amounts))
    scopes: dict[Scope, Amounts] = field(default_factory=lambda: defaultdict(amounts))
    buffers: dict[str, Amounts] = field(default_factory=lambda: defaultdict(amounts))
    accesses: dict[AccessKey, AccessEntry] = field(default_factory=dict)
    # Executions, as they were simulated and as they were scaled up.
    simulated: float = 0
    scaled: float = 0
    _outlines: dict[Code, Outline] = field(default_factory=dict)

    def add(self, stage: str, code: Code, counter: Counter, weight: float) -> None:
        """`weight` is how many steps the dispatch stands for."""
        if code not in self._outlines:
            self._outlines[code] = Outline(code)
        self.simulated += counter.simulated
        self.scaled += weight * counter.scaled
        _Posting(self, stage, self._outlines[code], weight).post(counter)


class _Posting:
    """Of one dispatch."""

    def __init__(self, ledger: Ledger, stage: str, outline: Outline, weight: float) -> None:
        self.ledger = ledger
        self.stage = stage
        self.outline = outline
        self.code = outline.code
        self.weight = weight
        self._scope = cache(self._scope_of)
        self._sites: list[tuple[Place, Site]] = []

    def post(self, counter: Counter) -> None:
        for frame, callers in self._frames(counter.root):
            for node, (active, issued) in frame.reached.items():
                self._reached(frame, callers, node, self.weight * active, self.weight * issued)
            for node, count in frame.barriers.items():
                self.ledger.tallies[self._place(frame, callers, node)]["barriers"] += self.weight * count
            for (node, variable, kind), site in frame.sites.items():
                place = self._place(frame, callers, node)._replace(variable=variable, kind=kind)
                self._site(place, site, self.code.module.text(node))
        self._distinct(np.array(counter.group_weights))

    def _frames(self, root: Frame) -> Iterator[tuple[Frame, tuple[Scope, ...]]]:
        stack: list[tuple[Frame, tuple[Scope, ...]]] = [(root, ())]
        while stack:
            frame, callers = stack.pop()
            # gpuprof's own entry point, round an `each` stage, is no part of the kernel.
            is_users = frame.function and self.code.locate(frame.function).path != GENERATED
            if is_users:
                yield frame, callers
            for (statement, _), callee in frame.callees.items():
                within = self._place(frame, callers, statement).within if is_users and statement else callers
                stack.append((callee, within))

    def _scope_of(self, node: tree.Node) -> Scope:
        return Scope(SCOPE_KINDS[type(node)], self.code.locate(node), getattr(node, "name", ""))

    def _place(self, frame: Frame, callers: tuple[Scope, ...], node: tree.Node) -> Place:
        assert frame.function
        within = (*callers, *map(self._scope, self.outline.scopes[node]))
        return Place(self.stage, frame.function.name, within, self.code.locate(node))

    def _reached(self, frame: Frame, callers: tuple[Scope, ...], node: tree.Node, active: float, issued: float) -> None:
        if isinstance(node, tree.Block):
            loop = self.ledger.scopes[self._scope(self.outline.scopes[node][-1])]
            loop["turns"] += active
            loop["turn_lanes"] += issued
            return
        if entered := self.outline.entered_at(node):
            scope = self.ledger.scopes[self._scope(entered)]
            scope["entries"] += active
            scope["entry_lanes"] += issued
        if entered is node:
            return
        place = self._place(frame, callers, node)
        if node not in self.outline.right_sides:
            tally = self.ledger.tallies[place._replace(text=self.code.module.text(node))]
            tally["executions"] += active
            tally["active_lanes"] += active
            tally["issued_lanes"] += issued
        for location, each in self.outline.arithmetic(node):
            tally = self.ledger.tallies[place._replace(location=location)]
            tally["flops"] += active * each.flops
            tally["special_ops"] += active * each.special
            tally["integer_ops"] += active * each.integer
            tally["issued_ops"] += issued * (each.flops + each.integer)
            tally["issued_other_ops"] += issued * each.other

    def _site(self, place: Place, site: Site, text: str) -> None:
        self._sites.append((place, site))
        moved = self.weight * site.lanes * site.size_bytes
        if site.resource:
            self.ledger.buffers[site.resource]["bytes_read"] += moved * site.reads
            self.ledger.buffers[site.resource]["bytes_written"] += moved * site.writes
        if site.space == "texture":
            self.ledger.tallies[place._replace(variable="", kind=None)]["texture_bytes"] += moved
            return
        tally = self.ledger.tallies[place]
        unit = "sectors" if site.space == "storage" else "wavefronts"
        tally[unit] += self.weight * site.cost
        tally[f"ideal_{unit}"] += self.weight * site.ideal
        if site.space == "storage":
            tally["bytes_read"] += moved * site.reads
            tally["bytes_written"] += moved * site.writes
        if place.kind is AccessKind.ATOMIC:
            tally["atomics"] += self.weight * site.lanes
        assert place.access
        entry = self.ledger.accesses.setdefault(place.access, AccessEntry(text, site))
        entry.site = max(entry.site, site, key=lambda each: each.worst)
        entry.requests += self.weight * site.requests
        entry.conflicts += self.weight * site.conflicts
        entry.turns += self.weight * site.turns

    def _distinct(self, group_weights: Data) -> None:
        of_accesses: dict[tuple[AccessKey, str], list[tuple[Place, Site, Touched]]] = defaultdict(list)
        of_buffers: dict[tuple[str, str], list[tuple[Place, Site, Touched]]] = defaultdict(list)
        for place, site in self._sites:
            if not site.resource and place.kind is not AccessKind.ATOMIC:
                continue
            touch = place, site, site.touches.weighed(group_weights)
            site.touches.clear()
            if place.access and site.space != "texture":
                of_accesses[place.access, site.resource].append(touch)
            for name, counts in (("distinct_read", site.reads), ("distinct_written", site.writes)):
                if counts and site.resource:
                    of_buffers[site.resource, name].append(touch)
        for (key, resource), touches in of_accesses.items():
            place, site, _ = touches[0]
            size_bytes = self._distinct_bytes(touches)
            if resource:
                entry = self.ledger.accesses[key]
                entry.distinct_bytes += size_bytes
                entry.reach_bytes = max(entry.reach_bytes, reach_bytes([touched for _, _, touched in touches]))
            if key.kind is AccessKind.ATOMIC:
                self.ledger.tallies[place]["atomic_addresses"] += size_bytes / site.size_bytes
        for (resource, name), touches in of_buffers.items():
            self.ledger.buffers[resource][name] += self._distinct_bytes(touches)

    def _distinct_bytes(self, touches: list[tuple[Place, Site, Touched]]) -> float:
        """An estimate is no more than was asked for, or than there is."""
        sites = [site for _, site, _ in touches]
        asked = sum(site.lanes * site.size_bytes for site in sites)
        room = sum({place.variable: site.room_bytes for place, site, _ in touches}.values())
        parts = [touched for _, _, touched in touches]
        if not room:  # Each workgroup has its own memory.
            return self.weight * min(scaled_bytes(parts), asked)
        return self.weight * min(distinct_bytes(parts, room), asked)
