"""Keeps each variable's changes through a trace."""

from __future__ import annotations

from array import array
from collections.abc import Callable

import numpy as np

from gpuprof.report.traces import History
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree


def _bytes(value: Data) -> Data:
    return np.frombuffer(value.tobytes(), np.uint8)


class _Changes:
    def __init__(self, start: Data) -> None:
        self.start = start
        self.latest = _bytes(start)
        self.steps = array("i")
        self.offsets = array("i")
        self.bytes = bytearray()

    def add(self, step: int, value: Data) -> int:
        new = _bytes(value)
        offsets = np.flatnonzero(new != self.latest)
        self.steps.extend([step] * offsets.size)
        self.offsets.frombytes(offsets.astype(np.intc).tobytes())
        self.bytes += new[offsets].tobytes()
        self.latest = new
        return offsets.size


class Histories:
    """A variable is read only when a step is kept, however often it was written since the last."""

    def __init__(self, reflection: Reflection) -> None:
        self.reflection = reflection
        self.changed_bytes = 0
        self._stale: dict[tree.Declaration, Callable[[], Data]] = {}
        self._places: dict[tree.Declaration, int] = {}
        # The copies of a declaration in an unrolled loop share one history.
        self._shared_places: dict[object, int] = {}
        self._kept: list[tuple[tree.Declaration, _Changes]] = []

    def touch(self, variable: tree.Declaration, read: Callable[[], Data]) -> None:
        self._stale.pop(variable, None)
        self._stale[variable] = read

    def catch_up(self, step: int) -> None:
        for variable, read in self._stale.items():
            value = read()
            if variable not in self._places:
                self._add(variable, value)
            self.changed_bytes += self._kept[self._places[variable]][1].add(step, value)
        self._stale.clear()

    def _add(self, variable: tree.Declaration, value: Data) -> None:
        key = self.reflection.module.locate(variable), variable.name, value.dtype, value.shape
        if key not in self._shared_places:
            self._shared_places[key] = len(self._kept)
            self._kept.append((variable, _Changes(np.zeros(value.shape, value.dtype))))
        self._places[variable] = self._shared_places[key]

    def places(self, variables: tuple[tree.Declaration, ...]) -> tuple[int, ...]:
        return tuple(self._places[variable] for variable in variables if variable in self._places)

    def finish(self) -> tuple[History, ...]:
        return tuple(
            History(
                variable.name,
                str(self.reflection.typer.facts.declared[variable].type),
                self.reflection.module.locate(variable),
                changes.start,
                np.array(changes.steps, np.int32),
                np.array(changes.offsets, np.int32),
                np.array(changes.bytes, np.uint8),
            )
            for variable, changes in self._kept
        )
