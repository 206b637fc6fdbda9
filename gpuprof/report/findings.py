"""Short advice on a timed result: what was seen, and what to try."""

from __future__ import annotations

from collections.abc import Iterator

from gpuprof.report import limits
from gpuprof.report.count_text import format_count
from gpuprof.report.limits import BINDING_SHARE, FILLING_INVOCATIONS
from gpuprof.report.line_advice import LOOP_BOUNDING_REMEDY
from gpuprof.report.line_findings import line_findings
from gpuprof.report.records import ONNX_VARIANT, Finding, Limit, Result, Roofline, Settings, StageShape
from gpuprof.report.text import describe_speedup, format_bytes, format_time

HOST_SHARE = 0.6
# WebGPU cannot ask for the cache's size. Desktop GPUs have 4 to 96 MiB.
CACHE_BYTES = 32 * 2**20
SUBGROUP_LANES = 32
DRIFT = 0.02
MIN_TICKS = 100
NOISY_SPREAD = 0.1
# A stated amount is far from the counts if one is this many times the other.
FAR_APART = 2
# Another kind of arithmetic is suggested if its ceiling is this much higher.
WORTHWHILE = 1.25

FUSED_STRATEGIES = ("megakernel", "persistent")
# Each costs the host more for a dispatch than single-pass does.
WASTEFUL_STRATEGIES = ("sync-each", "submit-each", "pass-each", "indirect")
CACHED_REMEDY = "Time it with --cold, or at a larger size."


def find(result: Result, settings: Settings) -> tuple[Finding, ...]:
    lines = line_findings(result)
    if not result.samples:
        return (*lines, *_idle_lanes(result), *_far_from_counts(result)) if result.counts else ()
    return (
        *lines,
        *(() if any(finding.code == "loop-bounding" for finding in lines) else _loop_bounding(result)),
        *_excesses(result, settings),
        *_host(result, settings),
        *_limits(result, has_lines=any(finding.code != "no-gain" for finding in lines)),
        *(() if limits.reached_limit(result) else (*_few_workgroups(result), *_idle_lanes(result))),
        *_far_from_counts(result),
        *_trust(result, settings),
    )


def _either(*remedies: str) -> str:
    """Those that are not empty."""
    *first, last = filter(None, remedies)
    return f"{', '.join(first)}, or {last}" if first else last


def _fusing(result: Result) -> list[str]:
    """The ways to make fewer dispatches that this case has not yet taken."""
    work = result.work
    ways = []
    if result.strategy_name in FUSED_STRATEGIES:
        return ["raise `chunk`"] if work.dispatches > 1 else []
    if len(work.stages) > 1:
        ways.append("fuse stages")
    if work.fusable and work.dispatches > 1:
        ways.append("try the megakernel and persistent strategies")
    elif work.steps > 1:
        ways.append("do several steps in a dispatch")
    return ways


def _host(result: Result, settings: Settings) -> Iterator[Finding]:
    wall = result.wall_us
    gpu = result.gpu_us
    encode = result.encode_us
    # With one dispatch in a sample, every strategy does the same.
    several = result.work.commands * result.samples[0].batch > 1
    # Then, if the batch could be no longer, the wait is gpuprof's doing.
    if not wall or result.variant == ONNX_VARIANT or (not several and (result.unbatched or settings.cold)):
        return
    if encode and encode.median > HOST_SHARE * wall.median:
        evidence = f"Recording takes {format_time(encode.median)} of {format_time(wall.median)} of wall time."
    elif gpu and gpu.median < (1 - HOST_SHARE) * wall.median:
        evidence = f"The GPU works for {format_time(gpu.median)} of {format_time(wall.median)} of wall time."
    else:
        return
    yield Finding("host-bound", evidence, _host_remedy(result, settings, several))


def _host_remedy(result: Result, settings: Settings, several_dispatches: bool) -> str:
    ways = []
    if several_dispatches and result.strategy_name in WASTEFUL_STRATEGIES:
        ways.append("share one pass (single-pass)")
    if several_dispatches and result.strategy_name in (*WASTEFUL_STRATEGIES, "single-pass"):
        ways.append("overlap recording with multi-dispatch")
    ways += _fusing(result)
    if settings.batch == 1 and not result.unbatched and not settings.cold:
        ways.append("leave out --batch")
    remedy = _either(*ways, "give each dispatch more work")
    return f"{remedy[0].upper()}{remedy[1:]}."


def _excesses(result: Result, settings: Settings) -> Iterator[Finding]:
    reached = limits.shares(result)
    for limit, key, what in (
        (Limit.MEMORY, "bytes", "memory can move"),
        (Limit.ARITHMETIC, "flops", "adapter can compute"),
    ):
        if reached.get(limit, 0) <= limits.HIGHEST_SHARE:
            continue
        evidence = f"By the manifest's `{key}`, this does more than the {what}"
        remedy = f"Check `{key}`, and that the kernel does all its work: a compiler drops what no output needs."
        if key in result.work.counted:
            evidence = f"By the counted {key}, this does more than the {what}"
            remedy = f"A compiler drops work that is repeated, or that no output needs. State `{key}` in a manifest."
        if limit in result.impossible:
            yield Finding("impossible-rate", f"{evidence}, which is impossible, so no rate or share is given.", remedy)
        elif limit == Limit.MEMORY and limits.may_be_cached(result, settings):
            yield Finding("above-limit", f"{evidence}, as a cache allows, so no share is given.", CACHED_REMEDY)
        else:
            yield Finding("above-limit", f"{evidence} in gpuprof's own test, so no share is given.", remedy)


def _limits(result: Result, has_lines: bool) -> Iterator[Finding]:
    bound = result.bound
    roof = result.roofline
    reached = limits.shares(result)
    launch_remedy = f"Do more in each dispatch: {_either(*_fusing(result), 'time a larger size')}."
    if roof and reached and max(reached.values()) == reached[Limit.LAUNCHES] > limits.HIGHEST_SHARE:
        evidence = f"Its dispatches take no longer than empty ones, at {format_time(roof.dispatch_us)} each."
        yield Finding("launch-bound", evidence, launch_remedy)
    if not bound or not roof:
        return
    if bound.share < BINDING_SHARE:
        if not has_lines:
            evidence = f"The nearest limit is {bound.limit}, and this reaches {bound.share:.0%} of it."
            yield Finding("below-limits", evidence, _next_step(result))
    elif bound.limit == Limit.MEMORY:
        ways = _either("fuse with neighbouring kernels", "" if result.work.uses_f16 else "store f16")
        yield Finding(
            "memory-bound",
            f"{result.gb_per_s:,.1f} GB/s is {bound.share:.0%} of a copy's {roof.gb_per_s:,.1f} GB/s.",
            f"It is at its limit. To go faster it must move fewer bytes: {ways}."
            if limits.reached_limit(result)
            else f"Move fewer bytes: {ways}.",
        )
    elif bound.limit == Limit.ARITHMETIC:
        yield _arithmetic_bound(result, roof, bound.share)
    else:
        yield Finding(
            "launch-bound",
            f"An empty dispatch takes {format_time(roof.dispatch_us)}, and {result.work.dispatches:,} of them "
            f"come to {bound.share:.0%} of the GPU time.",
            launch_remedy,
        )


def _arithmetic_bound(result: Result, roof: Roofline, share: float) -> Finding:
    ceiling = limits.arithmetic_ceiling(result, roof)
    evidence = (
        f"{result.gflop_per_s:,.1f} GFLOP/s is {share:.0%} of this adapter's {ceiling.gflop_per_s:,.1f} "
        f"in {ceiling.name}."
    )
    higher = {"compute in f16": roof.f16_gflop_per_s, "use subgroup matrices": roof.matrix_gflop_per_s}
    ways = [
        f"{way} (ceiling {rate:,.0f})"
        for way, rate in higher.items()
        if rate and rate > WORTHWHILE * ceiling.gflop_per_s
    ]
    if limits.reached_limit(result):
        remedy = f"It is at its limit. To go faster, {_either(*ways, 'use a method with fewer flops')}."
    else:
        remedy = f"Do less arithmetic: {_either('hoist repeated work', *ways)}."
    return Finding("arithmetic-bound", evidence, remedy)


def _next_step(result: Result) -> str:
    if any(experiment.speedup for experiment in result.experiments):
        return "No experiment points at a line. Try more work for each invocation, so that more is in flight."
    if result.experiments:
        return "No line's counts stand out, and every experiment was dropped: see why."
    counted = "No line's counts stand out. " if result.counts else ""
    return f"{counted}`gpuprof explain` measures what each line costs."


def _far_from_counts(result: Result) -> Iterator[Finding]:
    counts = result.counts
    work = result.work
    if not counts:
        return
    moved = work.counted_bytes(counts)
    about = "about " if counts.is_estimate else ""
    for key, stated, counted, spell, what, rate in (
        ("bytes", work.moved_bytes, moved, format_bytes, "distinct bytes come", "GB/s"),
        # A manifest may give integer work as flops.
        ("flops", work.flops, counts.total.flops or work.flops, format_count, "flops come", "GFLOP/s"),
    ):
        # A sample can miss that workgroups share their bytes.
        most = FAR_APART**2 if key == "bytes" and counts.is_estimate else FAR_APART
        if not stated or counted is None or 1 / FAR_APART <= counted / stated <= most:
            continue
        remedy = f"Correct `{key}`, or leave it out: {rate} is too high."
        if counted > stated:
            remedy = f"If `{key}` is the least that the problem needs, the rest is the kernel's to save; or correct it."
        evidence = f"The manifest's `{key}` is {spell(stated)}, and the kernel's {what} to {about}{spell(counted)}."
        yield Finding(f"stated-{key}", evidence, remedy)


def _loop_bounding(result: Result) -> Iterator[Finding]:
    speedup = result.unbounded_speedup
    if speedup and limits.loop_bounding_matters(speedup):
        yield Finding(
            "loop-bounding",
            f"wgpu adds a counter to every loop. Without those, this measures {describe_speedup(speedup)}.",
            LOOP_BOUNDING_REMEDY,
            speedup=speedup,
        )


def _widest(result: Result) -> StageShape | None:
    stages = result.work.stages
    if any(stage.indirect for stage in stages):
        return None
    return max(stages, key=lambda stage: stage.workgroups * stage.workgroup_size, default=None)


def _few_workgroups(result: Result) -> Iterator[Finding]:
    if not (widest := _widest(result)):
        return
    invocations = widest.workgroups * widest.workgroup_size
    launch_bound = limits.nears(result, Limit.LAUNCHES)
    if invocations < FILLING_INVOCATIONS and not launch_bound:
        split = (
            "Try the persistent strategy"
            if result.strategy_name == "megakernel"
            else "Split the work among more workgroups"
        )
        yield Finding(
            "few-workgroups",
            f"The widest stage, {widest.name}, has only {invocations:,} invocations; "
            "a desktop GPU holds tens of thousands.",
            f"{split}, or time a larger size.",
        )


def _idle_lanes(result: Result) -> Iterator[Finding]:
    if (widest := _widest(result)) and (idle := -widest.workgroup_size % SUBGROUP_LANES):
        yield Finding(
            "idle-lanes",
            f"{widest.name} has a workgroup size of {widest.workgroup_size}, which leaves {idle} of "
            f"{widest.workgroup_size + idle} lanes idle on a GPU that runs {SUBGROUP_LANES} in step.",
            "Use a multiple of 64, which suits every vendor.",
        )


def _trust(result: Result, settings: Settings) -> Iterator[Finding]:
    size = result.work.working_set_bytes
    if result.gb_per_s and 0 < size < CACHE_BYTES and not settings.cold:
        yield Finding(
            "cached",
            f"The buffers hold {format_bytes(size)}, which can stay in cache: GB/s may be the cache's, not memory's.",
            CACHED_REMEDY,
        )
    if result.drift is not None and abs(result.drift) > DRIFT:
        yield Finding(
            "drift",
            f"A fixed kernel's time changed by {result.drift:+.1%} during the run. Speedups are paired, and hold.",
            "Close other work on this adapter, let it cool, or lock its clocks.",
        )
    estimate = result.gpu_us or result.wall_us
    if result.gpu_us and result.tick_us:
        ticks = result.gpu_us.median * result.samples[0].batch / result.tick_us
        if ticks < MIN_TICKS:
            chosen = settings.batch and not result.unbatched and not settings.cold
            yield Finding(
                "coarse-timer",
                f"A sample spans {ticks:.0f} timer ticks of {format_time(result.tick_us)}.",
                "Raise --batch, or leave it out." if chosen else "Time a larger size.",
            )
    if estimate and estimate.spread > NOISY_SPREAD:
        yield Finding(
            "noisy",
            f"The middle half of the samples spans {estimate.spread:.0%} of the median.",
            "Close other work on this machine, or raise --time.",
        )
    if result.adapter.software:
        yield Finding(
            "software-adapter",
            f"{result.adapter.name} runs on the CPU, so its times say little about a GPU, and it hides races.",
            "Use a real GPU for timings.",
        )
