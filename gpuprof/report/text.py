"""Figures and names as people read them, alike in the terminal and the window."""

from __future__ import annotations

import math
import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from gpuprof.errors import printable
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import CPU_MARKS, ONNX_VARIANT, Estimate, Result, Speedup, Verdict
from gpuprof.wgsl.values import Value, spell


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
    decimals = min(6, max(0, 2 - math.floor(math.log10(abs(value))))) if value else 0
    return f"{value:,.{decimals}f}"


def format_time(us: float | None) -> str:
    if us is None:
        return ""
    if us >= 1e6:
        return f"{format_number(us / 1e6)} s"
    if us >= 1e3:
        return f"{format_number(us / 1e3)} ms"
    if us >= 0.1:
        return f"{format_number(us)} µs"
    return f"{format_number(us / 1e-3)} ns"


def format_estimate(estimate: Estimate | None) -> str:
    if not estimate:
        return ""
    if estimate.low is None or estimate.high is None:
        return format_time(estimate.median)
    margin = max(estimate.high - estimate.median, estimate.median - estimate.low) / estimate.median
    return f"{format_time(estimate.median)} ±{math.ceil(margin * 1000) / 10:g}%"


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


def format_speedup(speedup: Speedup | None) -> str:
    if not speedup or speedup.verdict is Verdict.BASELINE:
        return "baseline" if speedup else ""
    rival = f" against {speedup.baseline_adapter}:" if speedup.baseline_adapter in CPU_MARKS else ""
    return f"{format_ratio(speedup.value)}×{format_interval(speedup.low, speedup.high)}{rival} {speedup.verdict}"


def describe_speedup(speedup: Speedup) -> str:
    """As a phrase: a speedup of 0.5 reads "2.00× slower"."""
    value, low, high = speedup.value, speedup.low, speedup.high
    if speedup.verdict is Verdict.SLOWER and low and high:
        value, low, high = 1 / value, 1 / high, 1 / low
    if speedup.verdict in (Verdict.FASTER, Verdict.SLOWER):
        return f"{format_ratio(value)}× {speedup.verdict}{format_interval(low, high)}"
    word = "The same speed" if speedup.verdict is Verdict.SAME else "No clear difference"
    return f"{word}{format_interval(low, high)}"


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


def case_labels(cases: Sequence[Named], without: Sequence[str] = (), mark_cpu: bool = True) -> list[str]:
    """For each case, just what sets it apart from the others."""
    names = [name for name in varying_params(cases) if name not in without]
    wgsl = [case for case in cases if case.variant != ONNX_VARIANT]
    kernels = len({c.kernel for c in cases}) > 1
    strategies = len({c.strategy for c in wgsl}) > 1
    places = _places(cases, wgsl)
    labels = []
    for case in cases:
        words = [case.kernel, case.variant] if kernels else [case.variant]
        if mark_cpu and case.adapter.name in CPU_MARKS:
            words.append(f"({CPU_MARKS[case.adapter.name]})")
        if strategies and case.variant != ONNX_VARIANT:
            words.append(case.strategy)
        words += [f"{name}={spell(case.params[name])}" for name in names if name in case.params]
        if places:
            words.append(f"[{places[case.adapter.description]}]")
        labels.append(printable(" ".join(words), one_line=True))
    return labels


def _places(cases: Sequence[Named], wgsl: Sequence[Named]) -> dict[str, str]:
    """By an adapter's description, a short name for it. Empty if the cases ran in one place."""
    native = {case.adapter.description: case.adapter.implementation for case in wgsl if not case.adapter.browser}
    if len(native) < 2 and len({case.adapter.browser for case in cases}) < 2:
        return {}

    def place(adapter: Adapter) -> str:
        if adapter.browser or len(native) < 2:
            return adapter.browser or "native"
        is_only_one = list(native.values()).count(adapter.implementation) == 1
        return adapter.host if is_only_one else adapter.description

    return {case.adapter.description: place(case.adapter) for case in cases}


def shorten_paths(text: str) -> str:
    """Files under the working folder, as the user would name them."""
    folder = Path.cwd()
    return text if folder == folder.parent else re.sub(rf"(?<![\w./\\-]){re.escape(str(folder) + os.sep)}", "", text)
