"""Barriers that only some of a workgroup's invocations reach."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, FaultCode, Invocation, Note
from gpuprof.simulator.lanes import Lanes, Launch
from gpuprof.simulator.observer import Observer
from gpuprof.simulator.observers.wording import circumstances, who
from gpuprof.wgsl.syntax import tree

MOST_NOTES = 3
_REMEDY = "let every invocation reach it: guard the work with an `if`, and leave the barrier outside any early return"


@dataclass
class _Missed:
    launch: Launch
    absent: Invocation
    arrived: int
    count: int = 0


class Barriers(Observer):
    def __init__(self) -> None:
        self._missed: dict[Location, _Missed] = {}

    def barrier(self, node: tree.Node, function: str, lanes: Lanes) -> None:
        if lanes.count == lanes.batch.count or function == "subgroupBarrier":
            return
        launch = lanes.batch.launch
        arrived = np.bincount(lanes.groups)
        short = np.flatnonzero(arrived % launch.size)
        if not short.size:
            return
        location = launch.locate(node)
        if location not in self._missed:
            group = short[0]
            absent = np.setdiff1d(np.arange(launch.size), lanes.local_indices[lanes.groups == group])[0]
            invocation = launch.invocation(int(lanes.batch.groups[group]), int(absent))
            self._missed[location] = _Missed(launch, invocation, int(arrived[group]))
        self._missed[location].count += short.size

    def faults(self) -> list[Fault]:
        """After one is missed, the later barriers of its stage are likely to be as well."""
        stages: dict[int, list[tuple[Location, _Missed]]] = {}
        for location, missed in self._missed.items():
            stages.setdefault(missed.launch.position, []).append((location, missed))
        return [_fault(*first, others) for first, *others in stages.values()]


def _fault(location: Location, missed: _Missed, others: list[tuple[Location, _Missed]]) -> Fault:
    launch = missed.launch
    message = (
        f"{missed.arrived:,} of {launch.size:,} invocations reach this barrier without {who(missed.absent, launch)} "
        f"{circumstances(missed.absent, launch, missed.count)}"
    )
    notes = [Note(f"{who(each.absent, launch)} misses this one", at, each.absent) for at, each in others[:MOST_NOTES]]
    code = FaultCode.DIVERGENT_BARRIER
    return Fault(code, "error", location, message, _REMEDY, "", (), missed.absent, missed.count, tuple(notes))
