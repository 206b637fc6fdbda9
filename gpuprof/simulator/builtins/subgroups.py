"""Subgroup and quad functions. A subgroup is a run of neighbouring `local_invocation_index`es, as on most GPUs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.observer import Oddity, Undefined
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.values import Value, spread, widened
from gpuprof.wgsl.semantics.layout import Data

# What an invocation that is not active gives, where it cannot be NaN. It spoils any sum.
JUNK = 0x5A5A

_REDUCTIONS: dict[str, np.ufunc] = {
    "Add": np.add, "Mul": np.multiply, "Max": np.fmax, "Min": np.fmin, "And": np.bitwise_and, "Or": np.bitwise_or,
    "Xor": np.bitwise_xor, "All": np.logical_and, "Any": np.logical_or,
}  # fmt: skip
# From each lane's place in its subgroup, and any second argument, to the place that it reads.
_SOURCES: dict[str, Callable[..., Any]] = {
    "subgroupBroadcast": lambda own, other: other,
    "subgroupShuffle": lambda own, other: other,
    "subgroupShuffleDown": np.add,
    "subgroupShuffleUp": np.subtract,
    "subgroupShuffleXor": np.bitwise_xor,
    "quadBroadcast": lambda own, other: np.where(other < 4, own // 4 * 4 + other, -1),
    "quadSwapX": lambda own: own ^ 1,
    "quadSwapY": lambda own: own ^ 2,
    "quadSwapDiagonal": lambda own: own ^ 3,
}


class Members:
    """The active lanes, by subgroup."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.size = lanes.batch.launch.subgroup_size
        self.is_first = np.r_[True, lanes.subgroups[1:] != lanes.subgroups[:-1]]
        self.starts = np.flatnonzero(self.is_first)
        # For each lane: its subgroup among those that have an active lane, and its place in that.
        self.subgroup = np.cumsum(self.is_first) - 1
        self.place = lanes.local_indices % self.size

    def table(self, values: Data, absent: Any) -> Data:
        """With a row for each subgroup, and a column for each of its invocations."""
        table = np.full((self.starts.size, self.size, *values.shape[1:]), absent, values.dtype)
        table[self.subgroup, self.place] = values
        return table


def collective(site: Site, function: Callable[..., Value]) -> Evaluate:
    """`function` takes the run, the members, and the arguments with a row for each lane."""

    def evaluate(run: Run, lanes: Lanes) -> Value:
        values = [spread(value, lanes.count) for value in site.values(run, lanes)]
        for hook in run.hooks.collective:
            hook(site.node, lanes)
        return function(run, Members(lanes), *values)

    return evaluate


def _reduction(site: Site) -> Evaluate:
    combine = _REDUCTIONS[site.name.removeprefix("subgroup")]
    return collective(
        site, lambda run, members, x: combine.reduceat(x, members.starts, dtype=x.dtype)[members.subgroup]
    )


def _scan(site: Site) -> Evaluate:
    combine = _REDUCTIONS[site.name[-3:]]

    def scan(run: Run, members: Members, x: Data) -> Data:
        totals = combine.accumulate(members.table(x, combine.identity), axis=1, dtype=x.dtype)
        if "Exclusive" in site.name:
            totals = np.roll(totals, 1, axis=1)
            totals[:, 0] = combine.identity
        return np.asarray(totals[members.subgroup, members.place])

    return collective(site, scan)


def _shuffle(site: Site) -> Evaluate:
    def shuffle(run: Run, members: Members, x: Data, *others: Data) -> Value:
        source = _SOURCES[site.name](members.place, *(other.astype(np.int64) for other in others))
        exists = (source >= 0) & (source < members.size)
        rows = members.table(members.lanes.rows, -1)[members.subgroup, np.where(exists, source, 0)]
        absent = ~exists | (rows < 0)
        if not absent.any():
            return x[rows]
        result = np.where(widened(absent, x.ndim), np.nan if x.dtype.kind == "f" else JUNK, x[rows])
        event = Undefined(site.node, Oddity.INACTIVE_LANE, site.name, members.lanes, absent, (x, *others))
        return run.undefined(event, result)

    return collective(site, shuffle)


def _ballot(run: Run, members: Members, votes: Data | None = None) -> Data:
    bits = np.zeros((members.starts.size, 128), bool)
    bits[members.subgroup, members.place] = True if votes is None else votes
    return np.asarray(np.packbits(bits, axis=1, bitorder="little").view(np.uint32)[members.subgroup])


BUILDERS: dict[str, Builder] = {
    **{f"subgroup{name}": _reduction for name in _REDUCTIONS},
    **{f"subgroup{kind}{name}": _scan for kind in ("Exclusive", "Inclusive") for name in ("Add", "Mul")},
    **dict.fromkeys(_SOURCES, _shuffle),
    "subgroupBallot": lambda site: collective(site, _ballot),
    "subgroupElect": lambda site: collective(site, lambda run, members: members.is_first),
    "subgroupBroadcastFirst": lambda site: collective(site, lambda run, m, x: x[m.starts][m.subgroup]),
}
