"""Whether the doctor's measurements bear an assumption out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpuprof.report.adapter import Adapter
from gpuprof.report.analysis import speedup_ratio
from gpuprof.report.diagnosis import Outcome
from gpuprof.report.records import Clock, Result, Status
from gpuprof.report.text import format_time
from gpuprof.worker.pacing import LONG_SAMPLE_US, MIN_SAMPLE_TICKS, Reading

# A submit and a wait cost some of the wall time. A wrong period is out by far more, as 41.7 ns is for 1.
LEAST_GPU_SHARE = 0.8
MOST_GPU_SHARE = 1.02
# An eighth of the shortest sample. Metal's sleeping wait gives nearly a millisecond.
COARSEST_WAIT_US = 250
# A browser's samples are ten times as long.
COARSEST_BROWSER_WAIT_US = 2500
# How far a ratio may be from what it should be. A dispatch has a fixed cost too, which does not double.
TWIN_TOLERANCE = 1.03
DOUBLE_TOLERANCE = 1.15
SOFTWARE_TOLERANCE = 1.25

_NO_STAMPS = "this adapter has no GPU timestamps, so only wall time is given"
_BAD_STAMPS = "its timestamps are missing, run backwards or outlast the wall time, so only wall time is given"


class Judged(NamedTuple):
    outcome: Outcome
    evidence: str


def _holds_if(condition: bool, evidence: str, otherwise: str) -> Judged:
    return Judged(Outcome.HOLDS, evidence) if condition else Judged(Outcome.FAILS, f"{evidence}; {otherwise}")


def poison(result: Result) -> Judged:
    """Of a kernel that writes half of each output."""
    outputs = result.check.outputs
    if not outputs:
        return Judged(Outcome.FAILS, result.message)
    found = sum(output.unwritten for output in outputs)
    left = sum(output.compared // 2 for output in outputs)
    exact = found == left == result.check.wrong
    return _holds_if(
        exact, f"{found:,} of {left:,} unwritten elements were found", "a check may miss a gap in an output"
    )


def _without_stamps(adapter: Adapter) -> Judged:
    if "timestamp-query" in adapter.features:
        return Judged(Outcome.FAILS, _BAD_STAMPS)
    return Judged(Outcome.ABSENT, _NO_STAMPS)


def tick(adapter: Adapter, readings: Sequence[Reading]) -> Judged:
    stamped = sum(reading.gpu_us is not None for reading in readings)
    if 2 * stamped < len(readings):
        return _without_stamps(adapter)
    tick_us = readings[-1].tick_us
    evidence = f"{tick_us * 1000:,.4g} ns" if tick_us < 1 else format_time(tick_us)
    if stamped < len(readings):
        evidence += f", and {len(readings) - stamped} of {len(readings)} samples lost their stamps"
    return _holds_if(tick_us * MIN_SAMPLE_TICKS <= LONG_SAMPLE_US, evidence, "short kernels' GPU times will be rough")


def period(adapter: Adapter, readings: Sequence[Reading]) -> Judged:
    """The sample that the host disturbed least is the one to go by."""
    shares = {reading.gpu_us / reading.wall_us: reading for reading in readings if reading.gpu_us}
    if not shares:
        return _without_stamps(adapter)
    share = max(shares)
    evidence = f"the GPU's clock gives {share:.1%} of {format_time(shares[share].wall_us)} of wall time"
    return _holds_if(LEAST_GPU_SHARE <= share <= MOST_GPU_SHARE, evidence, "GPU times and rates are off by that factor")


def granularity(adapter: Adapter, ladder: Mapping[int, Sequence[Reading]]) -> Judged:
    """A fine wait adds the same to work of any length, and one in steps rounds each length up differently."""
    stamped = [[r.wall_us - r.gpu_us for r in readings if r.gpu_us] for readings in ladder.values()]
    if all(stamped):
        added_us = np.array([min(times) for times in stamped])
    else:
        turns = list(ladder)
        walls_us = np.array([min(reading.wall_us for reading in readings) for readings in ladder.values()])
        added_us = walls_us - np.polyval(np.polyfit(turns, walls_us, 1), turns)
    spread_us = float(np.ptp(added_us))
    evidence = f"what a wait adds varies by {format_time(spread_us)} with the length of the work"
    if spread_us <= (COARSEST_BROWSER_WAIT_US if adapter.browser else COARSEST_WAIT_US):
        return Judged(Outcome.HOLDS, evidence)
    if adapter.software:  # Its work competes with the thread that waits.
        return Judged(Outcome.UNCLEAR, evidence)
    return Judged(Outcome.FAILS, f"{evidence}; wall times of short samples are rounded up")


def ratio(base: Result, other: Result, expected: int) -> Judged:
    """On each clock, the other should take `expected` times as long as the base."""
    if not (base.wall_us and other.wall_us):
        return Judged(Outcome.FAILS, base.message or other.message)
    tolerance = TWIN_TOLERANCE if expected == 1 else DOUBLE_TOLERANCE
    tolerance = SOFTWARE_TOLERANCE if base.adapter.software else tolerance
    least, most = expected / tolerance, expected * tolerance
    outcomes = set()
    parts = []
    for clock in (Clock.GPU, Clock.WALL) if base.gpu_us and other.gpu_us else (Clock.WALL,):
        value, low, high = speedup_ratio(other, base, clock, paired=True)
        assert low
        assert high
        parts.append(f"{value:.3f}× ({low:.3f} to {high:.3f}) in {'GPU' if clock is Clock.GPU else clock} time")
        if high < least or low > most:
            outcomes.add(Outcome.FAILS)
        elif low < least or high > most:
            outcomes.add(Outcome.UNCLEAR)
    outcome = next((each for each in (Outcome.FAILS, Outcome.UNCLEAR) if each in outcomes), Outcome.HOLDS)
    return Judged(outcome, ", ".join(parts))


def strategy(result: Result, readings: Sequence[Reading]) -> Judged:
    if result.check.status is Status.UNSUPPORTED:
        return Judged(Outcome.ABSENT, result.message)
    if not readings:
        return Judged(Outcome.FAILS, result.message)
    step_us = min(reading.wall_us for reading in readings) / result.work.steps
    return Judged(Outcome.HOLDS, f"`wave` passes, at {format_time(step_us)} a step")
