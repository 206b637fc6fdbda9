"""Plays a tour again under other conditions, and judges the outputs that each gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from gpuprof.report.records import Check
from gpuprof.simulator.observer import Observer
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.tour import Replayed, Tour
from gpuprof.wgsl.semantics.layout import Data, field, field_paths
from gpuprof.worker.checking.fingerprints import TOLERANCES
from gpuprof.worker.checking.poison import bits, differences
from gpuprof.worker.simulating.subject import Subject

Outputs = Mapping[str, Data]


def parts(*each: Outputs) -> Iterator[tuple[str, list[Data]]]:
    """Each output that all of them have, or each field of one, with its array in each."""
    for name, array in each[0].items():
        if all(name in outputs for outputs in each):
            for path in field_paths(array.dtype):
                yield ".".join((name, *path)), [field(outputs[name], path) for outputs in each]


def first_unlike(first: Outputs, second: Outputs, in_any_order: bool = False) -> str:
    """The first output that differs by more than another order of summing would explain."""
    for name, (a, b) in parts(first, second):
        changed = bits(a) != bits(b)
        a, b = a[changed], b[changed]
        if a.size and not _close(a, b) and not (in_any_order and _close(np.sort(a), np.sort(b))):
            return name
    return ""


def _close(a: Data, b: Data) -> bool:
    if a.dtype.kind != "f":
        return np.array_equal(a, b)
    with np.errstate(all="ignore"):
        sizes = np.abs(a[np.isfinite(a)].astype(np.float64))
        share = TOLERANCES[a.itemsize]
        return np.allclose(a, b, share, share * np.median(sizes) if sizes.size else 0, equal_nan=True)


class Reruns:
    """Each may raise Stop."""

    def __init__(self, subject: Subject, tour: Tour, on_device: Outputs, judge: Callable[[Outputs], Check]) -> None:
        self.subject = subject
        self.tour = tour
        self.deadline = 0.0
        self._on_device = on_device
        self._judge = judge

    @cached_property
    def _first(self) -> Replayed:
        tour = self.tour
        return Replayed(tour.start, tour.memory) if tour.is_complete else tour.replay(tour.conditions, self.deadline)

    @cached_property
    def baseline(self) -> Outputs:
        return self.subject.outputs(self._first.memory)

    @cached_property
    def baseline_check(self) -> Check:
        return self._judge(self._completed(self.baseline))

    def outputs(self, conditions: Conditions, observers: Sequence[Observer] = (), apart: bool = False) -> Outputs:
        return self.subject.outputs(self.tour.replay(conditions, self.deadline, observers, apart=apart).memory)

    def check(self, outputs: Outputs) -> Check:
        if not any(differences(outputs[name], self.baseline[name]) for name in outputs):
            return self.baseline_check
        return self._judge(self._completed(outputs))

    def _completed(self, outputs: Outputs) -> Outputs:
        """What a sample did not write is taken from the device."""
        if self.tour.is_complete:
            return outputs
        whole = {name: array.copy() for name, array in self._on_device.items()}
        origin = self.subject.outputs(self._first.origin)
        for _, (target, start, usual, new) in parts(whole, origin, self.baseline, outputs):
            np.copyto(target, new, where=(bits(usual) != bits(start)) | (bits(new) != bits(start)))
        return whole
