"""Runs a case and judges what it wrote."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gpuprof.engine import check
from gpuprof.engine.compiling import Activity
from gpuprof.engine.runners import Failed, Runner
from gpuprof.plan.guards import loop_cap_message
from gpuprof.report.records import Adapter, Check, Settings, Status
from gpuprof.wgsl.layout import Data, field, field_paths

# Enough to plot and scroll through, and small enough to send for every case.
VIEW_ELEMENTS = 2**20
WROTE_NOTHING = "the kernel wrote nothing"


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


def judge(runner: Runner, settings: Settings, adapter: Adapter, activity: Activity) -> tuple[Check, dict[str, Data]]:
    try:
        outputs = runner.run_once()
        activity("comparing", False)
        verdict = _compare(runner, outputs, settings)
        for number in range(2, settings.repeat + 1 if outputs else 0):
            again = runner.run_once()
            activity("comparing", False)
            if counts := {name: n for name in outputs if (n := check.differences(outputs[name], again[name]))}:
                changed = ", ".join(f"{count:,} element{'s' * (count > 1)} of {name}" for name, count in counts.items())
                message = f"a race: {changed} differ{'s' * (sum(counts.values()) == 1)} between run 1 and run {number}"
                return replace(
                    verdict, status=Status.FAIL, message="; ".join(filter(None, (message, verdict.message)))
                ), outputs
    except Failed as failed:
        return Check(Status.FAIL, str(failed)), {}
    # With no reference, a loop cut short would still be timed as if it had run.
    if not verdict.passed and outputs and runner.loops_were_cut():
        message = "; ".join(filter(None, (loop_cap_message(adapter), verdict.message)))
        return replace(verdict, status=Status.FAIL, message=message), outputs
    return verdict, outputs


def _compare(runner: Runner, outputs: Mapping[str, Data], settings: Settings) -> Check:
    buffers, hard = runner.problem.buffers, settings.hard or settings.pattern is not None
    compared = [
        item
        for name, want in runner.expected.items()
        for item in check.compare(buffers[name], outputs[name], want, name in runner.poisoned, hard)
    ]
    checks = tuple(item.check for item in compared)
    if messages := [item.message for item in compared if item.message]:
        return Check(Status.FAIL, "; ".join(messages), checks)
    unknown = [name for name in outputs if name not in runner.expected]
    if any(output.compared for output in checks):
        return Check(Status.PASS, f"nothing is expected of {', '.join(unknown)}" * bool(unknown), checks)
    if checks:
        return Check(Status.UNCHECKED, "the reference has no finite value", checks)
    return Check(Status.UNCHECKED, _describe_unchecked(runner, outputs))


def _describe_unchecked(runner: Runner, outputs: Mapping[str, Data]) -> str:
    remarks, wrote = [], False
    for name, got in outputs.items():
        if name in runner.poisoned:
            left, size = check.count_poison(got)
            remarks += [f"{left:,} of {size:,} elements of {name} were never written"] * (left > 0)
            wrote |= left < size
        else:
            wrote |= check.differences(got, runner.problem.input(name)) > 0
    if not wrote and (outputs or runner.problem.configuration.kernel.guessed):
        return WROTE_NOTHING
    return "; ".join(remarks)


def views(runner: Runner, outputs: Mapping[str, Data], verdict: Check) -> tuple[View, ...]:
    problem, found = runner.problem, []
    worst = {output.name: output.worst[0].index for output in verdict.outputs if output.worst}
    for name in sorted(problem.buffers, key=lambda name: name not in outputs):
        role = "output" if name in outputs else "input" if name in problem.inputs else "scratch"
        dense = (
            outputs[name] if name in outputs else problem.input(name) if name in problem.inputs else runner.read(name)
        )
        for path in field_paths(dense.dtype) if dense is not None else ():
            assert dense is not None
            label, part = ".".join((name, *path)), field(dense, path)
            place = int(np.ravel_multi_index(worst[label], part.shape)) if worst.get(label) else None
            row = part.shape[-1] if part.ndim > 1 and part.shape[-1] <= VIEW_ELEMENTS else 1
            length = VIEW_ELEMENTS // row * row
            start = max(0, min(((place or 0) - length // 2) // row * row, part.size - length))
            want = field(runner.expected[name], path).flat[start : start + length] if name in runner.expected else None
            found.append(View(label, role, part.shape, start, part.flat[start : start + length], want, place))
    return tuple(found)
