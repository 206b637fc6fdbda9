"""Reads of storage that has no `init`, and that nothing has written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Location
from gpuprof.plan.model import Clear, Copy, Range
from gpuprof.report.faults import Fault, FaultCode, Invocation
from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.observer import Access, Observer
from gpuprof.simulator.observers.wording import circumstances, who
from gpuprof.simulator.values import Value
from gpuprof.wgsl.semantics.layout import Data


@dataclass
class _Read:
    location: Location
    launch: Launch
    invocation: Invocation
    variable: str
    element: str
    index: tuple[int, ...]
    # Something has written the rest of the struct, array or vector that it loads.
    is_partial: bool
    count: int = 0

    @property
    def lack(self) -> str:
        return "in a load of a value that is only partly written" if self.is_partial else "which nothing has written"


class Uninitialised(Observer):
    def __init__(self, sizes: Mapping[str, int]) -> None:
        """Of the resources to watch, in bytes."""
        # Whether each byte has been written.
        self._written = {name: np.zeros(size, bool) for name, size in sizes.items()}
        # By resource.
        self._reads: dict[str, _Read] = {}

    def skip(self) -> None:
        self._written = {}

    def swap(self, first: str, second: str) -> None:
        others = {first: second, second: first}
        self._written = {others.get(name, name): written for name, written in self._written.items()}

    def transfer(self, command: Copy | Clear) -> None:
        target = self._part(command.target)
        source = self._part(command.source) if isinstance(command, Copy) else None
        if target is not None:
            target[:] = True if source is None else source

    def _part(self, range_: Range | None) -> Data | None:
        if range_ is None or range_.resource not in self._written:
            return None
        return self._written[range_.resource][range_.offset_bytes : range_.offset_bytes + range_.size_bytes]

    def store(self, access: Access, value: Value) -> None:
        if (written := self._part(access.region.bound)) is not None:
            for starts, size in access.shape.scalars:
                written.view(f"u{size}")[(access.offsets[:, None] + starts) // size] = int.from_bytes(b"\1" * size)

    def load(self, access: Access) -> None:
        if (rows := self._unwritten(access)).size:
            self._found(access, rows)

    def _unwritten(self, access: Access) -> Data:
        if (written := self._part(access.region.bound)) is None:
            return np.arange(0)
        known = np.ones(access.offsets.size, bool)
        for starts, _ in access.shape.scalars:
            known &= written[access.offsets[:, None] + starts].all(axis=1)
        return np.flatnonzero(~known)

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        if function == "atomicLoad":
            self.load(access)
            return
        reads = function != "atomicStore" and (is_used or function != "atomicExchange")
        if reads and (rows := self._unwritten(access)).size:
            # The first lane at each element writes it for the rest.
            self._found(access, np.sort(rows[np.unique(access.offsets[rows], return_index=True)[1]]))
        self.store(access, None)

    def _found(self, access: Access, rows: Data) -> None:
        region = access.region
        assert region.bound
        if region.bound.resource not in self._reads:
            launch = access.lanes.batch.launch
            written = self._part(region.bound)
            assert written is not None
            offsets = np.concatenate([access.offsets[rows[0]] + starts for starts, _ in access.shape.scalars])
            element = region.element(int(offsets[~written[offsets]].min()))
            invocation = access.lanes.invocation(rows[0])
            read = _Read(
                launch.locate(access.node), launch, invocation, region.name, *element, bool(written[offsets].any())
            )
            self._reads[region.bound.resource] = read
        self._reads[region.bound.resource].count += rows.size

    def faults(self) -> list[Fault]:
        return [
            Fault(
                FaultCode.UNINITIALISED,
                "warning",
                read.location,
                f"{who(read.invocation, read.launch)} reads {read.element}, {read.lack} "
                f"{circumstances(read.invocation, read.launch, read.count)}; in a reused buffer, that is old data",
                f'write it first, clear it in a stage, or give the buffer {resource}: init = "zeros"',
                read.variable,
                read.index,
                read.invocation,
                read.count,
            )
            for resource, read in self._reads.items()
        ]
