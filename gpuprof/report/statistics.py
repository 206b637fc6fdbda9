"""Estimates and intervals. The round is the statistical unit, because neighbouring samples are not independent."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuprof.report.records import Clock, Estimate, Sample, Verdict

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
# A smaller difference comes and goes with where buffers and code happen to lie.
NEGLIGIBLE = 0.01
# Tukey's "far out" fences.
OUTLIER_FENCE = 3.0


class Ratio(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


def clock_values(samples: Sequence[Sample], clock: Clock) -> Floats | None:
    """A clock's readings, or None unless every sample has one."""
    name = f"{clock}_us"
    values = np.fromiter((getattr(sample, name) or 0.0 for sample in samples), np.float64, len(samples))
    return values if values.size and values.min() > 0 else None


def round_medians(samples: Sequence[Sample], values: Floats) -> dict[int, float]:
    rounds = np.fromiter((sample.round for sample in samples), np.int64, len(samples))
    return {int(number): float(np.median(values[rounds == number])) for number in np.unique(rounds)}


def preload() -> None:
    """scipy takes a while to import."""
    _quantile(1)


def _quantile(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def _interval(logs: Floats) -> Ratio:
    mean = float(logs.mean())
    if logs.size < 2:
        return Ratio(math.exp(mean))
    return _around(mean, _quantile(logs.size - 1) * float(logs.std(ddof=1)) / math.sqrt(logs.size))


def _around(log: float, margin: float) -> Ratio:
    return Ratio(math.exp(log), math.exp(log - margin), math.exp(log + margin))


def estimate(samples: Sequence[Sample], clock: Clock) -> Estimate | None:
    values = clock_values(samples, clock)
    if values is None:
        return None
    _, low, high = _interval(np.log(list(round_medians(samples, values).values())))
    first, median, third, p95 = (float(value) for value in np.percentile(values, [25, 50, 75, 95]))
    # The interval is centred on the rounds' geometric mean, which skew can part from the samples' median.
    low = low and min(low, median)
    high = high and max(high, median)
    return Estimate(median, low, high, float(values.min()), p95, (third - first) / median)


def paired_ratio(top: Mapping[int, float], bottom: Mapping[int, float]) -> Ratio | None:
    rounds = sorted(top.keys() & bottom.keys())
    return _interval(np.log([top[number] / bottom[number] for number in rounds])) if rounds else None


def unpaired_ratio(top: Sequence[float], bottom: Sequence[float], allowance: float = 0.0) -> Ratio:
    """Welch's interval. `allowance` is the standard deviation of each side's log time that its rounds cannot show."""
    sides = [np.log(top), np.log(bottom)]
    difference = float(sides[0].mean() - sides[1].mean())
    if min(side.size for side in sides) < 2:
        return Ratio(math.exp(difference))
    variances = [float(side.var(ddof=1)) / side.size for side in sides]
    total = sum(variances) + 2 * allowance**2
    weight = sum(variance**2 / (side.size - 1) for variance, side in zip(variances, sides, strict=True))
    return _around(difference, _quantile(min(total**2 / weight, 1e6) if weight else 1e6) * math.sqrt(total))


def verdict(speedup: Ratio) -> Verdict:
    value, low, high = speedup
    if low is None or high is None:
        return Verdict.INCONCLUSIVE
    if low > 1 and value > 1 + NEGLIGIBLE:
        return Verdict.FASTER
    if high < 1 and value < 1 - NEGLIGIBLE:
        return Verdict.SLOWER
    return Verdict.SAME if low >= 1 - NEGLIGIBLE and high <= 1 + NEGLIGIBLE else Verdict.INCONCLUSIVE


def outliers(values: Floats) -> NDArray[np.bool_]:
    first, third = np.percentile(values, [25, 75])
    # On a very steady GPU the quartiles can be one timer tick apart.
    reach = max(OUTLIER_FENCE * (third - first), NEGLIGIBLE * third)
    return np.asarray((values < first - reach) | (values > third + reach))


def drift(canary_us: Sequence[float]) -> float | None:
    """How much slower the canary was in the last third of the rounds than in the first."""
    third = len(canary_us) // 3
    return float(np.median(canary_us[-third:]) / np.median(canary_us[:third]) - 1) if third else None
