"""Indices that are out of bounds."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, FaultCode, Invocation, Note
from gpuprof.simulator.lanes import Lanes, Launch
from gpuprof.simulator.observer import Observer, Stray, TextureAxis
from gpuprof.simulator.observers.wording import circumstances, quoted, who
from gpuprof.simulator.values import spread
from gpuprof.wgsl.syntax import tree

# Of each place: the dispatches, and the workgroups of each, that are kept to try its reads again.
KEPT_LAUNCHES = 4
KEPT_GROUPS = 4096
MOST_NOTES = 3
# An unsigned index above this has most likely gone below zero.
WRAPPED = 2**32 - 2**20


@dataclass
class Overrun:
    """All that strays at one place in the source. Its first time is the example."""

    location: Location
    launch: Launch
    invocation: Invocation
    base: str
    variable: str
    index: tuple[int, ...]
    bounds: tuple[int, ...]
    axes: tuple[TextureAxis, ...]
    # For a runtime-sized array: its variable, and the largest index. One below zero counts as wrapped round.
    buffer: str = ""
    largest: int = 0
    reads: int = 0
    writes: int = 0
    # By step and position, the workgroups in which it strays.
    groups: dict[tuple[int, int], set[int]] = field(default_factory=dict)

    @property
    def is_skipped(self) -> bool:
        """WGSL promises that a textureStore outside its texture does nothing."""
        return bool(self.axes and self.writes)

    @property
    def _wrong_axis(self) -> TextureAxis | None:
        axes = zip(self.axes, self.index, self.bounds, strict=False)
        return next((axis for axis, index, length in axes if not 0 <= index < length), None)

    def told(self) -> str:
        verb = "writes" if self.writes else "reads"
        subject = who(self.invocation, self.launch)
        if (axis := self._wrong_axis) and axis is not TextureAxis.TEXEL:
            noun = axis.name.lower()
            index, count = self.index[self.axes.index(axis)], self.bounds[self.axes.index(axis)]
            plural = "" if count == 1 else "s"
            return f"{subject} {verb} {noun} {index} of {self.base}, which has {count} {noun}{plural}"
        if len(self.bounds) > 1:
            size = " × ".join(map(str, self.bounds))
            return f"{subject} {verb} {self.base} at {self.index}, and its size is {size}"
        (index,), (length,) = self.index, self.bounds
        below = f", which is {index - 2**32} wrapped round," if WRAPPED <= index < 2**32 else ","
        elements = "1 element" if length == 1 else f"{length:,} elements"
        return f"{subject} {verb} {self.base}[{index}]{below} and {self.base} has {elements}"

    def remedy(self) -> str:
        if any(index < 0 or index >= WRAPPED for index in self.index):
            return "test the index before you subtract from it, or clamp it"
        if (axis := self._wrong_axis) and axis is not TextureAxis.TEXEL:
            return f"test the {axis.name.lower()} against {axis.value}({self.base}) first"
        if self.axes:
            return f"test the coordinates against textureDimensions({self.base}) first"
        # A longer buffer does nothing for an array of fixed size within it.
        longer = self.variable if self.buffer else self.base
        return f"test the index against the length of {self.base} first, or make {longer} larger"


class Bounds(Observer):
    def __init__(self) -> None:
        self.overruns: dict[Location, Overrun] = {}

    def stray(self, stray: Stray, lanes: Lanes, writes: bool) -> None:
        launch = lanes.batch.launch
        rows = np.flatnonzero(spread(stray.mask, lanes.count))
        location = launch.locate(stray.node)
        if location not in self.overruns:
            root = tree.reference_chain(stray.base)[-1] if isinstance(stray.base, tree.Expression) else stray.base
            index = tuple(np.ravel(spread(stray.indices, lanes.count)[rows[0]]).tolist())
            names = quoted(stray.base, launch), quoted(root, launch)
            invocation = lanes.invocation(rows[0])
            self.overruns[location] = Overrun(location, launch, invocation, *names, index, stray.bounds, stray.axes)
        overrun = self.overruns[location]
        if stray.buffer and overrun.buffer in ("", stray.buffer):
            overrun.buffer = stray.buffer
            unsigned = spread(stray.indices, lanes.count)[rows].view(f"u{stray.indices.itemsize}")
            overrun.largest = max(overrun.largest, int(unsigned.max()))
        overrun.writes += rows.size if writes else 0
        overrun.reads += 0 if writes else rows.size
        key = launch.step, launch.position
        if key not in overrun.groups and len(overrun.groups) == KEPT_LAUNCHES:
            overrun.groups.popitem()
        groups = overrun.groups.setdefault(key, set())
        if len(groups) < KEPT_GROUPS:
            groups.update(lanes.batch.groups[np.unique(lanes.groups[rows])].tolist())

    def causes(self) -> list[list[Overrun]]:
        """Those on one line, of one fixed array, or that start with one invocation and stray in the same workgroups."""
        causes: list[list[Overrun]] = []
        for overrun in self.overruns.values():
            if cause := next((each for each in causes if any(_share_a_cause(overrun, other) for other in each)), None):
                cause.append(overrun)
            else:
                causes.append([overrun])
        return [sorted(cause, key=lambda each: (each.is_skipped, -each.writes, -each.reads)) for cause in causes]


def _share_a_cause(first: Overrun, second: Overrun) -> bool:
    on_one_line = (first.location.path, first.location.line) == (second.location.path, second.location.line)
    # Such an array is too short for all its uses.
    is_one_array = not first.buffer and not first.axes and (first.launch, first.base) == (second.launch, second.base)
    return on_one_line or is_one_array or (first.invocation == second.invocation and first.groups == second.groups)


def overrun_fault(cause: list[Overrun], matters: bool | None) -> Fault:
    """`matters` is whether what its reads give can change what is stored; None if that is not known."""
    first = cause[0]
    count = first.writes or first.reads
    # The example is the first read, and need not be one that matters.
    which = "the value" if sum(each.reads for each in cause) == 1 else "at least one such value"
    outcomes = {
        True: f"{which}, which differs between GPUs, changes what is stored",
        False: "the value seems to be thrown away, as none that was tried makes a difference",
        None: "there was no time to see whether the value is used",
    }
    if first.is_skipped:
        outcome = "WGSL skips such a store, so it does harm only if the texel was meant to be kept"
    elif first.writes:
        outcome = "a GPU may drop the write, or put it anywhere in that memory"
    else:
        outcome = outcomes[matters]
    is_error = not first.is_skipped and (first.writes or matters)
    distinct = {(other.location.line, other.variable): other for other in reversed(cause)}
    others = [other for other in reversed(distinct.values()) if other is not first]
    return Fault(
        FaultCode.OUT_OF_BOUNDS,
        "error" if is_error else "warning",
        first.location,
        f"{first.told()} {circumstances(first.invocation, first.launch, count)}; {outcome}",
        first.remedy(),
        first.variable,
        first.index,
        first.invocation,
        count,
        tuple(Note(f"likewise, {other.told()}", other.location, other.invocation) for other in others[:MOST_NOTES]),
    )
