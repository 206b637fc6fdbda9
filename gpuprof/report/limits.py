"""How near a case comes to its adapter's measured limits, and when that is too good to be true."""

from __future__ import annotations

import math
from typing import NamedTuple

from gpuprof.report.records import Bound, Limit, Result, Roofline, Settings, Speedup

# Above this share of a limit, that limit is what to work on; and above this one, little is left to gain.
BINDING_SHARE = 0.6
REACHED_SHARE = 0.8
# WebGPU cannot ask how many invocations a GPU holds. Desktop GPUs hold 30,000 to 270,000.
FILLING_INVOCATIONS = 16_384
# The least speedup, at the low end of its interval, that is worth a finding.
LOOP_BOUNDING_MATTERS = 1.1
# The limits are measured too, and a kernel that only reads can beat a copy by a little.
HIGHEST_SHARE = 1.1
# Packed f16 and 8-bit arithmetic do up to four operations in the time of one.
PACKED_ARITHMETIC = 4.4
# A GPU's nearest cache is about ten times as fast as its memory, and its largest holds up to 128 MiB.
CACHE_SPEEDUP = 12
LARGEST_CACHE_BYTES = 128 * 2**20
# Some GPUs compress regular data, and a software adapter's copy is far from its memory's best.
UNCACHED_SPEEDUP = 3


class Ceiling(NamedTuple):
    # The kind of arithmetic, as it reads after "in".
    name: str
    gflop_per_s: float


def arithmetic_ceiling(result: Result, roofline: Roofline) -> Ceiling:
    """A kernel that names f16 may only store it, so it is held to the f16 ceiling once it has passed the f32 one."""
    work = result.work
    if work.uses_matrices:
        # Where they are emulated, its plain arithmetic may be the faster kind.
        matrices = Ceiling("subgroup matrices", roofline.matrix_gflop_per_s or math.inf)
        return max(matrices, Ceiling("f32", roofline.gflop_per_s), key=lambda ceiling: ceiling.gflop_per_s)
    rate = (work.flops or 0) / (result.time_us or math.inf) / 1e3
    if work.uses_f16 and roofline.f16_gflop_per_s and roofline.gflop_per_s < min(rate, roofline.f16_gflop_per_s):
        return Ceiling("f16", roofline.f16_gflop_per_s)
    return Ceiling("f32", roofline.gflop_per_s)


def shares(result: Result) -> dict[Limit, float]:
    """Of each limit; empty if they are not known."""
    roofline = result.roofline
    work = result.work
    if not roofline or not roofline.usable or not result.gpu_us:
        return {}
    least_us = {
        Limit.MEMORY: (work.moved_bytes or 0) / roofline.gb_per_s / 1e3,
        Limit.ARITHMETIC: (work.flops or 0) / arithmetic_ceiling(result, roofline).gflop_per_s / 1e3,
        Limit.LAUNCHES: work.dispatches * roofline.dispatch_us,
    }
    return {limit: time_us / result.gpu_us.median for limit, time_us in least_us.items()}


def bound(result: Result) -> Bound | None:
    """None also if a limit is exceeded, which a finding then explains."""
    reached = shares(result)
    if not reached:
        return None
    limit = max(reached, key=reached.__getitem__)
    # With no `bytes` or `flops`, launches are all that is known, and are rarely what binds.
    known = result.work.moved_bytes or result.work.flops or reached[limit] > 0.5
    return Bound(limit, reached[limit]) if known and reached[limit] <= HIGHEST_SHARE else None


def nears(result: Result, limit: Limit) -> bool:
    return shares(result).get(limit, 0) >= BINDING_SHARE


def reached_limit(result: Result) -> bool:
    """Counted flops may be wasted ones, and a CPU's limits are not those of the GPU that the kernel is for."""
    if not result.bound or result.bound.share < REACHED_SHARE or result.adapter.software:
        return False
    is_needed_arithmetic = result.bound.limit == Limit.ARITHMETIC and "flops" not in result.work.counted
    return result.bound.limit == Limit.MEMORY or is_needed_arithmetic


def is_too_small(result: Result) -> bool:
    """To keep a GPU busy. It then waits on latency, which hides what would cost time at a larger size."""
    is_narrow = all(
        not s.indirect and s.workgroups * s.workgroup_size < FILLING_INVOCATIONS for s in result.work.stages
    )
    return is_narrow or nears(result, Limit.LAUNCHES)


def loop_bounding_matters(unbounded: Speedup) -> bool:
    return bool(unbounded.low and unbounded.low > LOOP_BOUNDING_MATTERS)


def may_be_cached(result: Result, settings: Settings) -> bool:
    return not settings.cold and result.work.working_set_bytes <= LARGEST_CACHE_BYTES


def impossible(result: Result, settings: Settings) -> tuple[Limit, ...]:
    """The limits that are exceeded by more than a cache or packed arithmetic can explain."""
    most = {
        Limit.MEMORY: CACHE_SPEEDUP if may_be_cached(result, settings) else UNCACHED_SPEEDUP,
        Limit.ARITHMETIC: PACKED_ARITHMETIC,
    }
    if result.adapter.software and result.work.transferred_bytes:
        del most[Limit.MEMORY]  # The CPU's own copy is far faster than the shader that measured the limit.
    reached = shares(result)
    return tuple(limit for limit, share in most.items() if reached.get(limit, 0) > share)
