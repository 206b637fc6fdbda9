"""Stretches of a case's buffers, for the window to show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpuprof.report.records import Check, OutputCheck
from gpuprof.wgsl.semantics.layout import Data, field, field_paths
from gpuprof.worker.checking.elements import wrong_places
from gpuprof.worker.runners import Runner

# Enough to plot and scroll through, and small enough to send for every case.
VIEW_ELEMENTS = 2**20
MOST_CHANNELS = 4


@dataclass(frozen=True)
class View:
    """A buffer, or one field of it, for the window. `values` is a stretch of the flattened whole, from `start`."""

    name: str
    role: str
    shape: tuple[int, ...]
    start: int
    values: Data
    expected: Data | None = None
    # The flat index of the worst element.
    worst: int | None = None
    # The places in `values` that failed the check; None if none did.
    wrong: Data | None = None

    @property
    def width(self) -> int:
        """Of a map; 0 if it has no rows."""
        width = row_length(self.shape)
        return width if width and self.values.size % width == 0 else 0


def row_length(shape: tuple[int, ...]) -> int:
    """A picture's row holds its texels' channels side by side."""
    if len(shape) > 2 and shape[-1] <= MOST_CHANNELS:
        return shape[-2] * shape[-1]
    return shape[-1] if len(shape) > 1 else 0


def views(runner: Runner, outputs: Mapping[str, Data], verdict: Check) -> tuple[View, ...]:
    problem = runner.problem
    checks = {output.name: output for output in verdict.outputs}
    found = []
    for name in sorted(problem.buffers, key=lambda name: name not in outputs):
        role = "output" if name in outputs else "input" if name in problem.inputs else "scratch"
        dense = (
            outputs[name] if name in outputs else problem.input(name) if name in problem.inputs else runner.read(name)
        )
        if dense is None:
            continue
        for path in field_paths(dense.dtype):
            label = ".".join((name, *path))
            expected = field(runner.expected[name], path) if name in runner.expected else None
            found.append(_view(label, role, field(dense, path), expected, checks.get(label)))
    return tuple(found)


def _view(name: str, role: str, whole: Data, expected: Data | None, check: OutputCheck | None) -> View:
    """Whole rows, round the worst element."""
    index = check.worst[0].index if check and check.worst else ()
    worst = int(np.ravel_multi_index(index, whole.shape)) if index else None
    row = row_length(whole.shape) if 0 < row_length(whole.shape) <= VIEW_ELEMENTS else 1
    length = VIEW_ELEMENTS // row * row
    start = max(0, min(((worst or 0) - length // 2) // row * row, whole.size - length))
    got = whole.flat[start : start + length]
    want = None if expected is None else expected.flat[start : start + length]
    wrong = None
    if want is not None and check and check.wrong:
        # A hard check compares only the elements whose expected values the type can hold.
        wrong = wrong_places(got, want, check, hard=check.compared < whole.size)
    return View(name, role, whole.shape, start, got, want, worst, wrong)
