"""Short advice on a timed result: what was seen, and what to try."""

from __future__ import annotations

from collections.abc import Iterator

from gpuprof.report.records import Finding, Result, Settings
from gpuprof.report.text import format_bytes, format_time

# Above this share of a limit, that limit is what to work on.
BINDING_SHARE = 0.6
HOST_SHARE = 0.6
# WebGPU cannot ask for the cache's size. Desktop GPUs have 4 to 96 MiB.
CACHE_BYTES = 32 * 2**20
# Nor can it ask how many invocations a GPU holds. Desktop GPUs hold 30,000 to 270,000.
FILLING_INVOCATIONS = 16_384
SUBGROUP_LANES = 32
DRIFT = 0.02
MIN_TICKS = 100
NOISY_SPREAD = 0.1


def find(result: Result, settings: Settings) -> tuple[Finding, ...]:
    return (*_limits(result), *_shape(result), *_trust(result, settings))


def _limits(result: Result) -> Iterator[Finding]:
    wall, gpu, encode, bound, roof = result.wall_us, result.gpu_us, result.encode_us, result.bound, result.roofline
    if wall and encode and encode.median > HOST_SHARE * wall.median:
        yield Finding(
            "host-bound",
            f"Recording takes {format_time(encode.median)} of {format_time(wall.median)} of wall time.",
            "Record less: put dispatches in one pass, overlap them with multi-dispatch, or fuse stages.",
        )
    elif wall and gpu and gpu.median < (1 - HOST_SHARE) * wall.median:
        yield Finding(
            "host-bound",
            f"The GPU works for {format_time(gpu.median)} of {format_time(wall.median)} of wall time.",
            "Submit and wait less often: try single-pass or multi-dispatch.",
        )
    if not bound or not roof:
        return
    if bound.share < BINDING_SHARE:
        yield Finding(
            "below-limits",
            f"The nearest limit is {bound.limit}, and this reaches {bound.share:.0%} of it.",
            "Look for latency: scattered or narrow loads, barriers, contended atomics, too little work in flight.",
        )
    elif bound.limit == "memory":
        yield Finding(
            "memory-bound",
            f"{result.gb_per_s:,.1f} GB/s is {bound.share:.0%} of a copy's {roof.gb_per_s:,.1f} GB/s.",
            "Move fewer bytes: fuse with neighbouring kernels, or store f16.",
        )
    elif bound.limit == "arithmetic":
        yield Finding(
            "arithmetic-bound",
            f"{result.gflop_per_s:,.1f} GFLOP/s is {bound.share:.0%} of this adapter's {roof.gflop_per_s:,.1f}.",
            "Do less arithmetic: hoist repeated work, or use f16.",
        )
    else:
        yield Finding(
            "launch-bound",
            f"An empty dispatch takes {format_time(roof.dispatch_us)}, and {result.work.dispatches:,} of them "
            f"come to {bound.share:.0%} of the GPU time.",
            "Do more in each dispatch: fuse stages, or try the megakernel and persistent strategies.",
        )


def _shape(result: Result) -> Iterator[Finding]:
    stages = result.work.stages
    if not stages:
        return
    widest = max(stages, key=lambda stage: stage.workgroups * stage.workgroup_size)
    invocations = widest.workgroups * widest.workgroup_size
    launch_bound = result.bound and result.bound.limit == "launches" and result.bound.share >= BINDING_SHARE
    if invocations < FILLING_INVOCATIONS and not launch_bound:
        yield Finding(
            "few-workgroups",
            f"The widest stage, {widest.name}, has {widest.workgroups:,} × {widest.workgroup_size} invocations; "
            "a desktop GPU holds tens of thousands.",
            "Split the work among more workgroups, or time a larger size.",
        )
    if idle := -widest.workgroup_size % SUBGROUP_LANES:
        yield Finding(
            "idle-lanes",
            f"{widest.name} has a workgroup size of {widest.workgroup_size}, which leaves {idle} of "
            f"{widest.workgroup_size + idle} lanes idle on a GPU that runs {SUBGROUP_LANES} in step.",
            "Use a multiple of 64, which suits every vendor.",
        )


def _trust(result: Result, settings: Settings) -> Iterator[Finding]:
    size = result.work.working_set_bytes
    if result.work.moved_bytes and 0 < size < CACHE_BYTES and not settings.cold:
        yield Finding(
            "cached",
            f"The buffers hold {format_bytes(size)}, which can stay in cache: GB/s may be the cache's, not memory's.",
            "Time it with --cold, or at a larger size.",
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
            yield Finding(
                "coarse-timer",
                f"A sample spans {ticks:.0f} timer ticks of {format_time(result.tick_us)}.",
                "Raise --batch, or leave it out.",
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
