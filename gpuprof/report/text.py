"""Figures and names as people read them, alike in the terminal and the window."""

from __future__ import annotations

import math
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from gpuprof.errors import printable
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import CPU_MARKS, ONNX_VARIANT, Estimate, Result, Speedup, Verdict
from gpuprof.report.statistics import NEGLIGIBLE
from gpuprof.wgsl.values import Value, spell

# Past this share of the median an interval is lopsided, and one figure for both its sides would mislead.
WIDE_MARGIN = 0.25


class Named(Protocol):
    @property
    def kernel(self) -> str: ...
    @property
    def variant(self) -> str: ...
    @property
    def strategy(self) -> str: ...
    @property
    def params(self) -> Mapping[str, Value]: ...
    @property
    def adapter(self) -> Adapter: ...


def format_number(value: float | None) -> str:
    """Three significant figures or more, and never an exponent."""
    if value is None:
        return ""
    decimals = min(6, max(0, 2 - math.floor(math.log10(abs(float(f"{value:.3g}")))))) if value else 0
    return f"{value:,.{decimals}f}"


def format_roughly(value: float) -> str:
    """Two significant figures, so 124 is "120" and not "1.2e+02"."""
    return f"{float(f'{value:.2g}'):,g}"


def time_unit(us: float) -> tuple[float, str]:
    """The unit that a time is written in, for a cell or an axis: its size in microseconds, and its name."""
    if us >= 1e6:
        return 1e6, "s"
    if us >= 1e3:
        return 1e3, "ms"
    return (1.0, "µs") if us >= 0.1 else (1e-3, "ns")


def format_time(us: float | None) -> str:
    if us is None:
        return ""
    size_us, unit = time_unit(us)
    return f"{format_number(us / size_us)} {unit}"


def format_estimate(estimate: Estimate | None) -> str:
    """Such as "1.21 ms ±0.4%", or with a wide interval, "1.21 ms (280 µs to 5.23 ms)"."""
    if not estimate:
        return ""
    median = format_time(estimate.median)
    if estimate.low is None or estimate.high is None:
        return median
    margin = max(estimate.high - estimate.median, estimate.median - estimate.low) / estimate.median
    if margin > WIDE_MARGIN:
        return f"{median} ({format_time(estimate.low)} to {format_time(estimate.high)})"
    percent = math.ceil(margin * 1000) / 10 if margin < 0.1 else math.ceil(margin * 100)
    return f"{median} ±{percent:g}%"


def format_error(value: float | None) -> str:
    return "" if value is None else f"{value:.2g}"


def format_cosine(value: float | None) -> str:
    """To two digits past its nines. Within 1e-9 of 1, NMSE tells more."""
    if value is None or value == 1:
        return "" if value is None else "1"
    if value > 1 - 1e-9:
        return ">0.999999999"
    return f"{value:.{max(3, 1 - math.floor(math.log10(1 - value)))}f}"


def format_bytes(size: float) -> str:
    for scale, unit in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if size >= scale:
            return f"{size / scale:,.4g} {unit}"
    return f"{size:,.4g} bytes"


def format_amount(count: int, noun: str) -> str:
    """Such as "1 pass" and "1,024 passes"."""
    plural = noun + ("es" if noun.endswith(("s", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def format_ratio(value: float) -> str:
    return f"{value:.2f}" if 0.1 <= value < 100 else format_number(value)


def format_factor(speedup: float) -> str:
    """Never below 1: a speedup of 0.5 reads "2.00× slower"."""
    return f"{format_ratio(speedup)}× faster" if speedup >= 1 else f"{format_ratio(1 / speedup)}× slower"


def format_verdict(speedup: Speedup | None) -> str:
    """A speedup without its interval, for where room is short. It has a figure only if that is certain."""
    if not speedup:
        return ""
    if speedup.verdict in (Verdict.FASTER, Verdict.SLOWER):
        return format_factor(speedup.value)
    words = {Verdict.BASELINE: "baseline", Verdict.SAME: "the same speed"}
    return words.get(speedup.verdict, "no clear difference")


def format_speedup(speedup: Speedup | None) -> str:
    """The one wording of a speedup, such as "2.00× slower (1.96 to 2.04)"."""
    if not speedup or speedup.verdict is Verdict.BASELINE:
        return format_verdict(speedup)
    rival = f" against {speedup.baseline_adapter}" if speedup.baseline_adapter in CPU_MARKS else ""
    return f"{format_verdict(speedup)}{_uncertainty(speedup)}{rival}"


def _uncertainty(speedup: Speedup) -> str:
    low, high = speedup.low, speedup.high
    if not low or not high:
        return f" (measured {format_factor(speedup.value)})" if speedup.verdict is Verdict.INCONCLUSIVE else ""
    if speedup.verdict is Verdict.SLOWER:
        return format_interval(1 / high, 1 / low)
    if speedup.verdict is Verdict.FASTER:
        return format_interval(low, high)
    if speedup.verdict is Verdict.SAME:
        return f" (within {NEGLIGIBLE:.0%})"
    return f" ({format_factor(low)} to {format_factor(high)})"


def describe_speedup(speedup: Speedup) -> str:
    """To start a sentence."""
    text = format_speedup(speedup)
    return text[0].upper() + text[1:]


def format_interval(low: float | None, high: float | None) -> str:
    return f" ({format_ratio(low)} to {format_ratio(high)})" if low and high else ""


def describe_adapter(adapter: Adapter) -> str:
    about_compute = "compute|storage|uniform|bind-groups$|buffer-size|immediate|dimension-2d|sampled"
    limits = [f"{name:<50}{value:>22,}" for name, value in adapter.limits.items() if re.search(about_compute, name)]
    features = textwrap.wrap(f"features: {', '.join(adapter.features) or 'none'}", 72, break_on_hyphens=False)
    if shape := adapter.matrix:
        features.append(f"subgroup matrices: {shape.m} × {shape.n} × {shape.k}, from f16 into f32")
    return "\n   ".join([adapter.description, f"{adapter.kind}, driver {adapter.driver}", *features, *limits])


def format_size(result: Result) -> str:
    """The params that size its problem, or else the bytes of its buffers."""
    names = result.kernel_params if result.size_params is None else result.size_params
    sizes = " ".join(f"{name}={spell(result.params[name])}" for name in names if name in result.params)
    return sizes or (format_bytes(result.work.working_set_bytes) if result.work.working_set_bytes else "")


def varying_params(cases: Sequence[Named]) -> list[str]:
    """The params that take several values within one variant."""
    seen: dict[tuple[str, str, str], set[str]] = {}
    for case in cases:
        for name, value in case.params.items():
            seen.setdefault((case.kernel, case.variant, name), set()).add(spell(value))
    return list(dict.fromkeys(name for (_, _, name), values in seen.items() if len(values) > 1))


def case_labels(cases: Sequence[Named], without: Sequence[str] = ()) -> list[str]:
    """For each case, just what sets it apart from the others. A variant that they all share is the last resort."""
    is_one_variant = len({case.variant for case in cases}) == 1
    labels = []
    for case, parts in zip(cases, _name_parts(cases, without), strict=True):
        is_told_apart = parts.kernel or parts.choices
        variant = "" if is_one_variant and is_told_apart else case.variant
        mark = f"({CPU_MARKS[case.adapter.name]})" if case.adapter.name in CPU_MARKS else ""
        labels.append(_joined(parts.kernel, variant, mark, parts.choices, parts.place))
    return labels


def baseline_labels(cases: Sequence[Named]) -> list[str]:
    """As reports and the CSV's `baseline` column have them, always with the variant."""
    named = zip(cases, _name_parts(cases, ()), strict=True)
    return [_joined(parts.kernel, case.variant, parts.choices, parts.place) for case, parts in named]


@dataclass(frozen=True)
class _NameParts:
    """Each is empty where the cases do not differ in it."""

    kernel: str
    # Its strategy and params.
    choices: str
    place: str


def _joined(*words: str) -> str:
    return printable(" ".join(filter(None, words)), one_line=True)


def _name_parts(cases: Sequence[Named], without: Sequence[str]) -> Iterator[_NameParts]:
    names = [name for name in varying_params(cases) if name not in without]
    wgsl = [case for case in cases if case.variant != ONNX_VARIANT]
    kernels_differ = len({case.kernel for case in cases}) > 1
    strategies_differ = len({case.strategy for case in wgsl}) > 1
    places = _places(cases)
    for case in cases:
        choices = [case.strategy] if strategies_differ and case.variant != ONNX_VARIANT else []
        choices += [f"{name}={spell(case.params[name])}" for name in names if name in case.params]
        place = f"[{places[case.adapter.description]}]" if places else ""
        yield _NameParts(case.kernel if kernels_differ else "", " ".join(choices), place)


def _places(cases: Sequence[Named]) -> dict[str, str]:
    """By an adapter's description, a short name for it. Empty if the cases ran in one place."""
    machines: dict[str, list[Named]] = {}
    for case in cases:
        machines.setdefault(case.adapter.machine, []).append(case)
    if len(machines) < 2:
        return _places_on_one_machine(cases)
    places = {}
    for machine, its_cases in machines.items():
        within = _places_on_one_machine(its_cases)
        for description in dict.fromkeys(case.adapter.description for case in its_cases):
            places[description] = ", ".join(filter(None, (machine or "local", within.get(description))))
    return places


def _places_on_one_machine(cases: Sequence[Named]) -> dict[str, str]:
    wgsl = [case for case in cases if case.variant != ONNX_VARIANT]
    native = {case.adapter.description: case.adapter.implementation for case in wgsl if not case.adapter.browser}
    if len(native) < 2 and len({case.adapter.browser for case in cases}) < 2:
        return {}

    def place(adapter: Adapter) -> str:
        if adapter.browser or len(native) < 2:
            return adapter.browser or "native"
        is_only_one = list(native.values()).count(adapter.implementation) == 1
        return adapter.host if is_only_one else replace(adapter, machine="").description

    return {case.adapter.description: place(case.adapter) for case in cases}


def shorten_paths(text: str) -> str:
    """Files under the working folder, as the user would name them."""
    folder = Path.cwd()
    return text if folder == folder.parent else re.sub(rf"(?<![\w./\\-]){re.escape(str(folder) + os.sep)}", "", text)
