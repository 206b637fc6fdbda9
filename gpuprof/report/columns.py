"""The columns of the results table, for the terminal and the window."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from gpuprof.report import limits
from gpuprof.report.records import Clock, Estimate, Limit, OutputCheck, Result, Speedup, Status, Verdict
from gpuprof.report.text import format_cosine, format_error, format_estimate, format_number, format_speedup, format_time


@dataclass(frozen=True)
class Column:
    title: str
    about: str
    text: Callable[[Result], str]
    # What it sorts by, if it is a number.
    numeric: Callable[[Result], float | None] | None = None
    # What a cell is coloured by, if anything.
    outcome: Callable[[Result], Status | Verdict | None] = lambda _: None


def _clock(title: str, clock: Clock, about: str) -> Column:
    def median(result: Result) -> float | None:
        estimate = result.estimate(clock)
        return estimate.median if estimate else None

    def text(result: Result) -> str:
        return format_time(median(result)) if clock == Clock.ENCODE else format_estimate(result.estimate(clock))

    return Column(title, about, text, median)


def _number(title: str, about: str, value: Callable[[Result], float | None], spell: Callable[[float], str]) -> Column:
    return Column(title, about, lambda result: "" if (number := value(result)) is None else spell(number), value)


def _spread(title: str, about: str, value: Callable[[Estimate], float], spell: Callable[[float], str]) -> Column:
    return _number(title, about, lambda r: value(e) if (e := r.gpu_us or r.wall_us) else None, spell)


def _speedup(title: str, about: str, of: Callable[[Result], Speedup | None]) -> Column:
    return Column(
        title,
        about,
        lambda result: format_speedup(of(result)),
        lambda result: speedup.value if (speedup := of(result)) else None,
        # A case that fails has not earned the colour of a gain.
        lambda result: speedup.verdict if (speedup := of(result)) and not result.check.only_faulty else None,
    )


def _rate(title: str, key: str, value: Callable[[Result], float | None]) -> Column:
    def text(result: Result) -> str:
        if (rate := value(result)) is None or key not in result.work.counted:
            return format_number(rate)
        is_estimate = result.counts and result.counts.is_estimate
        return f"{format_number(rate)} {'estimated' if is_estimate else 'counted'}"

    about = f"The manifest's {key}, or else the simulator's count of them, over GPU time (or wall time, without it)"
    return Column(title, about, text, value)


def _each_step(result: Result) -> str:
    encode, wall = (format_time(result.per_step_us(clock)) for clock in (Clock.ENCODE, Clock.WALL))
    return f"{encode} encode of {wall}" if result.work.steps > 1 and encode else ""


def _clock_name(result: Result) -> str:
    if result.gpu_us:
        return "GPU"
    return "wall" if result.wall_us else ""


def _limit(result: Result) -> str:
    if result.impossible:
        return "impossible"
    reached = limits.shares(result)
    if exceeded := [name for name, share in reached.items() if share > limits.HIGHEST_SHARE]:
        return Limit.LAUNCHES if exceeded == [Limit.LAUNCHES] else f"above {exceeded[0]}"
    return f"{result.bound.share:.0%} {result.bound.limit}" if result.bound else ""


RESULT_COLUMNS = (
    Column(
        "check",
        "The outputs against the reference, and any faults",
        lambda r: r.outcome,
        outcome=lambda r: r.check.status,
    ),
    _number("max error", "The largest absolute error", lambda result: result.check.max_abs_error, format_error),
    _number("NMSE", "The squared error over the squared expected values", lambda r: r.check.nmse, format_error),
    _number("cosine", "The cosine similarity with the expected values", lambda r: r.check.cosine, format_cosine),
    _clock("GPU", Clock.GPU, "Median GPU time for an iteration, with its 95% interval"),
    _clock("wall", Clock.WALL, "Median time from the first record to work done, with its 95% interval"),
    _speedup(
        "speedup",
        "How it compares with the baseline, with the 95% interval: by GPU time within a strategy, and else wall time",
        lambda result: result.speedup,
    ),
    _speedup(
        "vs first adapter",
        "How it compares with the same case on the first adapter, with the 95% interval",
        lambda result: result.adapter_speedup,
    ),
    _clock("encode", Clock.ENCODE, "Median host time spent recording and submitting"),
    Column("each step", "Encode time against wall time, for one step", _each_step, lambda r: r.per_step_us(Clock.WALL)),
    _number("batch", "Iterations in each sample", lambda r: r.samples[0].batch if r.samples else None, "{:,}".format),
    _rate("GB/s", "bytes", lambda result: result.gb_per_s),
    _rate("GFLOP/s", "flops", lambda result: result.gflop_per_s),
    Column(
        "limit",
        "The share reached of this adapter's nearest limit",
        _limit,
        lambda result: result.bound.share if result.bound else None,
    ),
)
SPREAD_COLUMNS = (
    Column("clock", "The clock of these figures", _clock_name),
    _spread("minimum", "The fastest sample", lambda estimate: estimate.minimum, format_time),
    _spread("median", "The middle sample", lambda estimate: estimate.median, format_time),
    _spread("p95", "The 95th percentile", lambda estimate: estimate.p95, format_time),
    _spread("spread", "The interquartile range over the median", lambda estimate: estimate.spread, "{:.1%}".format),
    _number("samples", "Timed batches", lambda result: len(result.samples) or None, "{:,}".format),
    _number(
        "outliers",
        "Samples far from the rest; they are kept",
        lambda r: sum(s.outlier for s in r.samples) if r.samples else None,
        "{:,}".format,
    ),
    _number(
        "drift", "The change in a fixed kernel's time during the run", lambda result: result.drift, "{:+.1%}".format
    ),
)


def describe_output(output: OutputCheck) -> str:
    errors = {"absolute": output.max_abs_error, "relative": output.max_rel_error, "ULP": output.max_ulp_error}
    largest = ", ".join(f"{format_error(value)} {name}" for name, value in errors.items() if value is not None)
    counts = f"{output.wrong:,} of {output.compared:,} wrong"
    if output.wrong:
        counts += f" ({output.nan:,} NaN, {output.unwritten:,} never written)"
    among = " among the rest" if output.nan or output.unwritten else ""
    figures = {"NMSE": format_error(output.nmse), "cosine": format_cosine(output.cosine)}
    norms = ", ".join(f"{name} {text}" for name, text in figures.items() if text)
    limits = {"max_nmse": output.max_nmse, "min_cosine": output.min_cosine}
    bounds = [f"{name} {value:.12g}" for name, value in limits.items() if value is not None]
    if output.rtol or not bounds:
        bounds.append(f"rtol {output.rtol:.2g}, atol {output.atol:.2g}")
    parts = [counts, largest and f"largest error{among} {largest}", norms, ", ".join(bounds)]
    return f"{output.name}: {'; '.join(filter(None, parts))}"
