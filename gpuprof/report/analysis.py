"""From samples to estimates, speedups, bounds and findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpuprof.report import statistics
from gpuprof.report.accuracy import less_accurate
from gpuprof.report.findings import find
from gpuprof.report.limits import bound, impossible
from gpuprof.report.records import Clock, Finding, Result, Sample, Settings, Speedup, Verdict, params_text
from gpuprof.report.statistics import Ratio
from gpuprof.report.text import baseline_labels
from gpuprof.report.whole_model import whole_model

# The standard deviation of log time between runs that share no rounds. docs/performance.md has the measurements.
GPU_ALLOWANCE = 0.005
# For wall time, and for a software adapter: both are at the mercy of the host.
HOST_ALLOWANCE = 0.08


def analyse(results: Sequence[Result], settings: Settings, within_adapters: bool = False) -> tuple[Result, ...]:
    summarised = [summarise(result, settings) for result in results]
    labels = baseline_labels(summarised)
    timed = [index for index, result in enumerate(summarised) if result.wall_us]
    for indices in by_problem(summarised, timed, within_adapters):
        name = settings.baseline
        named = [i for i in indices if name is None or is_named(summarised[i], name)]
        for index in indices:
            if (chosen := _nearest(summarised, index, named, name)) is not None:
                summarised[index] = _against(summarised[index], summarised[chosen], labels[chosen], index == chosen)
    for base, index in _across_adapters(summarised, timed):
        compared = _against(replace(summarised[index], speedup=None), summarised[base], labels[base], is_base=False)
        summarised[index] = replace(summarised[index], adapter_speedup=compared.speedup)
    for indices in by_problem(summarised, range(len(summarised)), within_adapters):
        group = [summarised[index] for index in indices]
        for place, finding in (*less_accurate(group, [labels[index] for index in indices]), *whole_model(group)):
            result = summarised[indices[place]]
            summarised[indices[place]] = replace(result, findings=(finding, *result.findings))
    return tuple(summarised)


def _across_adapters(results: Sequence[Result], timed: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Each case that was timed on an earlier adapter too, after the first of those."""
    firsts: dict[tuple[str, str], int] = {}
    for index in timed:
        result = results[index]
        first = firsts.setdefault((result.title, result.problem), index)
        if results[first].adapter != result.adapter:
            yield first, index


def paired_speedup(base: Sequence[Sample], case: Sequence[Sample], baseline: str) -> Speedup | None:
    """For samples that were taken in pairs, each of which is a round."""
    stamped = [pair for pair in zip(base, case, strict=True) if all(sample.gpu_us for sample in pair)]
    if 2 * len(stamped) > len(base):
        clock = Clock.GPU
        times = [(first.gpu_us or 0.0, second.gpu_us or 0.0) for first, second in stamped]
    else:
        clock = Clock.WALL
        times = [(first.wall_us, second.wall_us) for first, second in zip(base, case, strict=True)]
    ratio = statistics.paired_ratio(*(dict(enumerate(side)) for side in zip(*times, strict=True)))
    return Speedup(*ratio, statistics.verdict(ratio), clock, baseline) if ratio else None


def is_named(result: Result, name: str) -> bool:
    return name in (result.variant, result.strategy, result.strategy_name)


def by_problem(results: Sequence[Result], indices: Iterable[int], within_adapters: bool) -> list[list[int]]:
    """The indices in order, parted into those of results that can be compared."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for index in indices:
        result = results[index]
        # Across machines, a speedup would say more of the hardware than of the code.
        adapter = result.adapter.description if within_adapters else f"{result.adapter.machine} {result.adapter.card}"
        problem = result.kernel, result.problem, params_text(result.kernel_params), adapter
        groups.setdefault(problem, []).append(index)
    return list(groups.values())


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


def _against(case: Result, base: Result, label: str, is_base: bool) -> Result:
    """With its speedup, or with a finding that says why it has none."""
    clock = shared_clock(base, case)
    if is_base:
        return replace(case, speedup=Speedup(1.0, None, None, Verdict.BASELINE, clock, label, base.adapter.title))
    if not do_the_same(base, case):
        how = "differ from" if outputs_differ(base, case) else "are not known to agree with"
        finding = Finding(
            "different-outputs",
            f"Its outputs {how} those of {label}, so it may do other work, and has no speedup.",
            "List a param that changes the answer under [params]."
            if case.check.outputs_right and base.check.outputs_right
            else "Give the manifest a `reference` that both must pass.",
        )
        return replace(case, findings=(finding, *case.findings))
    if not batched_alike(base, case):
        finding = Finding(
            "different-batches",
            f"Of this case and {label}, only one could be timed in batches, so it has no speedup.",
            "Time both with --batch 1.",
        )
        return replace(case, findings=(finding, *case.findings))
    ratio = speedup_ratio(base, case, clock, paired=base.group == case.group)
    return replace(case, speedup=Speedup(*ratio, statistics.verdict(ratio), clock, label, base.adapter.title))


def outputs_differ(first: Result, second: Result) -> bool:
    """As far as both runs recorded them."""
    theirs = {fingerprint.name: fingerprint for fingerprint in second.fingerprints or ()}
    return any(not mine.matches(theirs[mine.name]) for mine in first.fingerprints or () if mine.name in theirs)


def do_the_same(first: Result, second: Result) -> bool:
    """A reference vouches for cases that pass. Others must run the same code, or write the same outputs."""
    if first.check.outputs_right and second.check.outputs_right:
        # Two variants may lay one answer out differently. Within one, a param has changed what the reference gives.
        return first.variant != second.variant or not outputs_differ(first, second)
    if (first.variant, first.source_hash, first.params) == (second.variant, second.source_hash, second.params):
        return True
    names = [{fingerprint.name for fingerprint in result.fingerprints or ()} for result in (first, second)]
    return bool(names[0] & names[1]) and not outputs_differ(first, second)


def comparable_samples(result: Result, alone: bool) -> Sequence[Sample]:
    """With `alone`, its batches of one if it has any."""
    return result.lone_samples if alone and result.lone_samples else result.samples


def batched_alike(first: Result, second: Result) -> bool:
    alone = bool(first.unbatched or second.unbatched)
    return not alone or all(comparable_samples(result, alone)[0].batch == 1 for result in (first, second))


def shared_clock(base: Result, case: Result) -> Clock:
    lone = (*base.lone_samples, *case.lone_samples)
    stamped = base.gpu_us and case.gpu_us and all(sample.gpu_us for sample in lone)
    return Clock.GPU if stamped and base.strategy == case.strategy else Clock.WALL


def speedup_ratio(base: Result, case: Result, clock: Clock, *, paired: bool) -> Ratio:
    medians = []
    for result in (base, case):
        samples = comparable_samples(result, alone=bool(base.unbatched or case.unbatched))
        values = statistics.clock_values(samples, clock)
        assert values is not None
        medians.append(statistics.round_medians(samples, values))
    if paired and (ratio := statistics.paired_ratio(*medians)):
        return ratio
    software = base.adapter.software or case.adapter.software
    allowance = GPU_ALLOWANCE if clock == Clock.GPU and not software else HOST_ALLOWANCE
    return statistics.unpaired_ratio(list(medians[0].values()), list(medians[1].values()), allowance)


def summarise(result: Result, settings: Settings) -> Result:
    """Everything that one result says on its own. A wrong kernel has no speed."""
    result = replace(result, adapter_speedup=None)
    if not result.check.runnable or not result.samples:
        untimed = replace(result, samples=(), lone_samples=(), wall_us=None, gpu_us=None, encode_us=None, timeline=None)
        untimed = replace(untimed, speedup=None, unbounded_speedup=None, bound=None, experiments=())
        return replace(untimed, findings=find(untimed, settings) if result.check.runnable else ())
    samples = result.samples
    wall = statistics.estimate(samples, Clock.WALL)
    gpu = statistics.estimate(samples, Clock.GPU)
    encode = statistics.estimate(samples, Clock.ENCODE)
    if (values := statistics.clock_values(samples, Clock.GPU if gpu else Clock.WALL)) is not None:
        flags = zip(samples, statistics.outliers(values).tolist(), strict=True)
        samples = tuple(Sample(s.round, s.batch, s.wall_us, s.gpu_us, s.encode_us, flag) for s, flag in flags)
    drift = statistics.drift(result.canary_us)
    result = replace(result, samples=samples, wall_us=wall, gpu_us=gpu, encode_us=encode, drift=drift, speedup=None)
    result = replace(result, bound=bound(result), impossible=impossible(result, settings))
    return replace(result, findings=find(result, settings))
