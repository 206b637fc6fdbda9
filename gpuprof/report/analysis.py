"""From samples to estimates, speedups, bounds and findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpuprof.report import statistics
from gpuprof.report.findings import find
from gpuprof.report.records import Bound, Result, Sample, Settings, Speedup, Verdict, params_text
from gpuprof.report.statistics import Ratio
from gpuprof.report.text import case_labels

# The standard deviation of log time between runs that share no rounds. docs/performance.md has the measurements.
GPU_ALLOWANCE = 0.005
# For wall time, and for a software adapter: both are at the mercy of the host.
HOST_ALLOWANCE = 0.08


def analyse(results: Sequence[Result], settings: Settings) -> tuple[Result, ...]:
    summarised = [summarise(result, settings) for result in results]
    labels = case_labels(summarised)
    baselines: dict[tuple[str, ...], list[int]] = {}
    for index, result in enumerate(summarised):
        if result.wall_us:
            baselines.setdefault(_problem(result), []).append(index)
    for indices in baselines.values():
        name = settings.baseline
        named = [i for i in indices if name is None or is_named(summarised[i], name)]
        for index in indices:
            if (chosen := _nearest(summarised, index, named, name)) is not None:
                summarised[index] = replace(summarised[index], speedup=_speedup(summarised, index, chosen, labels))
    return tuple(summarised)


def is_named(result: Result, name: str) -> bool:
    return name in (result.variant, result.strategy, result.strategy_name)


def _problem(result: Result) -> tuple[str, ...]:
    return result.kernel, result.problem, params_text(result.kernel_params)


def _nearest(results: Sequence[Result], index: int, candidates: list[int], name: str | None) -> int | None:
    """A named baseline is matched like for like: a variant under the same strategy, a strategy on the same variant."""
    if name is None or not candidates:
        return next(iter(candidates), None)
    case = results[index]

    def likeness(other: int) -> tuple[bool, ...]:
        base = results[other]
        same = base.strategy == case.strategy if base.variant == name else base.variant == case.variant
        return base.adapter == case.adapter, same, base.variant != name and base.params == case.params

    return max(candidates, key=likeness)


def _speedup(results: Sequence[Result], index: int, chosen: int, labels: Sequence[str]) -> Speedup:
    case, base = results[index], results[chosen]
    clock = shared_clock(base, case)
    if index == chosen:
        return Speedup(1.0, None, None, Verdict.BASELINE, clock, labels[chosen])
    ratio = speedup_ratio(base, case, clock, paired=base.group == case.group)
    return Speedup(*ratio, statistics.verdict(ratio), clock, labels[chosen])


def shared_clock(base: Result, case: Result) -> str:
    return "gpu" if base.gpu_us and case.gpu_us and base.strategy == case.strategy else "wall"


def speedup_ratio(base: Result, case: Result, clock: str, *, paired: bool) -> Ratio:
    medians = []
    for result in (base, case):
        values = statistics.clock_values(result.samples, clock)
        assert values is not None
        medians.append(statistics.round_medians(result.samples, values))
    if paired and (ratio := statistics.paired_ratio(*medians)):
        return ratio
    software = base.adapter.software or case.adapter.software
    allowance = GPU_ALLOWANCE if clock == "gpu" and not software else HOST_ALLOWANCE
    return statistics.unpaired_ratio(list(medians[0].values()), list(medians[1].values()), allowance)


def summarise(result: Result, settings: Settings) -> Result:
    """Everything that one result says on its own. A wrong kernel has no speed."""
    if not result.check.runnable or not result.samples:
        return replace(result, samples=(), wall_us=None, gpu_us=None, encode_us=None, speedup=None, timeline=None)
    samples = result.samples
    wall, gpu, encode = (statistics.estimate(samples, clock) for clock in ("wall", "gpu", "encode"))
    if (values := statistics.clock_values(samples, "gpu" if gpu else "wall")) is not None:
        flags = zip(samples, statistics.outliers(values).tolist(), strict=True)
        samples = tuple(Sample(s.round, s.batch, s.wall_us, s.gpu_us, s.encode_us, flag) for s, flag in flags)
    drift = statistics.drift(result.canary_us)
    result = replace(result, samples=samples, wall_us=wall, gpu_us=gpu, encode_us=encode, drift=drift, speedup=None)
    result = replace(result, bound=bound(result))
    return replace(result, findings=find(result, settings))


def bound(result: Result) -> Bound | None:
    roofline, work = result.roofline, result.work
    if not roofline or not result.gpu_us:
        return None
    least_us = {
        "memory": (work.moved_bytes or 0) / roofline.gb_per_s / 1e3,
        "arithmetic": (work.flops or 0) / roofline.gflop_per_s / 1e3,
        "launches": work.dispatches * roofline.dispatch_us,
    }
    limit = max(least_us, key=least_us.__getitem__)
    share = least_us[limit] / result.gpu_us.median
    # With no `bytes` or `flops`, launches are all that is known, and are rarely what binds.
    return Bound(limit, share) if work.moved_bytes or work.flops or share > 0.5 else None
