"""Finds out whether every iteration of a batch does the work that the check saw. docs/method.md gives the tests."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpuprof.devices.interface import Timing
from gpuprof.report.text import format_roughly
from gpuprof.wgsl.semantics.layout import Data, field, field_paths, field_type
from gpuprof.worker.checking.poison import differences
from gpuprof.worker.runners import PlanRunner

# An iteration that writes less than this share of what the first one did has skipped work.
WRITTEN_SHARE = 0.9
# The ratio of two iterations' times that counts as other work. A software adapter's wander more.
DIFFERENT = 1.05
DIFFERENT_ON_SOFTWARE = 1.15
SCREENING_BATCHES = 3
# The fastest FEWEST_PAIRS times, or half a side's, must all be of one side. Chance does that once in 1,000 or less.
FEWEST_PAIRS = 8
MOST_PAIRS = 24
PAIRS_BUDGET_S = 1.0


def why_unbatched(runner: PlanRunner, batch: int) -> str:
    """Empty if a batch of this size is safe. Even one iteration starts on the outputs of the sample before."""
    carried = [*runner.restored, *runner.read_outputs] if batch > 1 else runner.read_outputs
    if not carried:
        return ""
    if batch > 1 and runner.restored and (reason := _skips_writes(runner, batch) or _overflows(runner, batch)):
        return reason
    return _changes_pace(runner, batch, carried)


def _later(batch: int) -> list[int]:
    """The second, third and last iterations, counted from 0. They also catch work that comes round in a short cycle."""
    last = max(1, batch - 1)
    return sorted({1, min(2, last), last})


def _left_in(names: Sequence[str]) -> str:
    return f"given what is left in {', '.join(names)}"


def _skips_writes(runner: PlanRunner, batch: int) -> str:
    """Put one output back as it began. If the rest of the state keeps it from being written again, work is skipped."""
    for name in runner.problem.outputs:
        # Two buffers that change places are one output.
        own = list(filter(None, (name, runner.problem.buffers[name].partner)))
        if not (others := [other for other in runner.restored if other not in own]):
            continue
        start = runner.starting_data(runner.origin(name))
        size = sum(field(start, path).size for path in field_paths(start.dtype))
        later, after = min((_written(runner, own, start, after), after) for after in _later(batch))
        if later < WRITTEN_SHARE * size and later < WRITTEN_SHARE * (first := _written(runner, own, start, after=0)):
            left = _left_in(others)
            return f"iteration {after + 1:,} writes {later:,} values of {name} where the first writes {first:,}, {left}"
    return ""


def _written(runner: PlanRunner, own: Sequence[str], start: Data, after: int) -> int:
    runner.restart(after)
    runner.restore(own)
    runner.advance(1)
    return differences(runner.output(own[0]), start)


def _overflows(runner: PlanRunner, batch: int) -> str:
    buffers = runner.problem.buffers
    floats = [name for name in runner.restored if _float_paths(buffers[name].layout.dtype)]

    def not_finite(after: int) -> dict[str, int]:
        runner.restart(after)
        return {name: _count_not_finite(runner.unpacked(name)) for name in floats}

    later = not_finite(batch) if floats else {}
    if any(later.values()):
        for name, count in not_finite(1).items():
            if later[name] > count:
                return f"{name} is no longer finite after {batch:,} iterations"
    return ""


def _float_paths(dtype: np.dtype[Any]) -> list[tuple[str, ...]]:
    return [path for path in field_paths(dtype) if field_type(dtype, path).kind == "f"]


def _count_not_finite(array: Data) -> int:
    return sum(int(np.count_nonzero(~np.isfinite(field(array, path)))) for path in _float_paths(array.dtype))


def _changes_pace(runner: PlanRunner, batch: int, carried: Sequence[str]) -> str:
    """Time the first iteration against later ones."""
    threshold = DIFFERENT_ON_SOFTWARE if runner.adapter.software else DIFFERENT
    for after in reversed(_suspects(runner, [0, *_later(batch)], threshold)):
        runner.restart(after)
        later = {name: runner.loaded.read(name) for name in carried}
        first = {name: runner.problem.buffers[name].layout.pack(runner.starting_data(name)) for name in carried}
        changed = [name for name in carried if bytes(first[name]) != bytes(later[name])]
        if changed and (ratio := _certain_ratio(runner, first, later, threshold)):
            times = format_roughly(ratio)
            return f"iteration {after + 1:,} takes {times} times as long as the first, {_left_in(changed)}"
    return ""


def _suspects(runner: PlanRunner, afters: Sequence[int], threshold: float) -> list[int]:
    """A cheap screening. It is unfair, as the first iteration alone follows a reset, which disturbs the caches."""
    timings: list[Timing] = []
    for _ in range(SCREENING_BATCHES):
        runner.restart(0)
        done = 0
        for after in afters:
            runner.advance(after - done)
            timings.append(runner.advance(1, stamped=True))
            done = after + 1
    first, *later = np.sort(_times(timings).reshape(-1, len(afters)).T)
    # Both the fastest and the middle time must agree, as one might by chance.
    apart = [np.abs(np.log(times[:2] / first[:2])).max() > math.log(threshold) for times in later]
    return [after for after, suspect in zip(afters[1:], apart, strict=True) if suspect]


def _times(timings: Sequence[Timing]) -> Data:
    """By the GPU's clock, if it is fine enough."""
    fine = all(timing.gpu_us and timing.gpu_us > 4 * timing.tick_us for timing in timings)
    return np.array([timing.gpu_us if fine else timing.wall_us for timing in timings])


def _all_agree(timings: Sequence[Timing], threshold: float) -> bool:
    """So closely that noise could hardly be hiding a difference."""
    times = _times(timings)
    return bool(times.max() / times.min() - 1 < (threshold - 1) / 2)


def _certain_ratio(
    runner: PlanRunner, first: Mapping[str, Any], later: Mapping[str, Any], threshold: float
) -> float | None:
    """The time of an iteration from the later state over that from the first, if they surely differ.

    Each state is uploaded in the same way. Noise only adds time, so the fastest times are what is compared.
    """
    states = (first, later)
    started = time.monotonic()
    timings: tuple[list[Timing], list[Timing]] = ([], [])
    for pairs in range(1, MOST_PAIRS + 1):
        for side in (0, 1) if pairs % 2 else (1, 0):
            for name, data in states[side].items():
                runner.loaded.write(name, data)
            timings[side].append(runner.advance(1, stamped=True))
        is_costly = time.monotonic() - started > PAIRS_BUDGET_S / 2
        if pairs > 1 and is_costly and _all_agree([*timings[0], *timings[1]], threshold):
            return None
        if pairs % FEWEST_PAIRS:
            continue
        before, after = np.sort(_times([*timings[0], *timings[1]]).reshape(2, -1))
        ratio = float(after[pairs // 4] / before[pairs // 4])
        if 1 / threshold <= ratio <= threshold:
            return None
        last = max(FEWEST_PAIRS, pairs // 2) - 1
        if before[last] < after[0] or after[last] < before[0]:
            return ratio
        if time.monotonic() - started > PAIRS_BUDGET_S and pairs > FEWEST_PAIRS:
            break
    return None
