"""A finished run, compared with another of its cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpuprof.report.records import Result
from gpuprof.report.report import Report


def with_baseline(report: Report, index: int) -> Report:
    """Each problem's baseline becomes its case that is most like this one. The results keep their order."""
    results = report.results
    chosen = results[index]

    def unlikeness(position: int) -> tuple[bool, ...]:
        result = results[position]
        own_params_differ = any(result.params.get(name) != chosen.params.get(name) for name in chosen.own_params)
        return (
            result.variant != chosen.variant,
            result.strategy != chosen.strategy,
            own_params_differ,
            result.adapter != chosen.adapter,
            position != index,
        )

    # With no baseline named, the first case of each problem is the one.
    order = sorted(range(len(results)), key=unlikeness)
    unnamed = replace(report.settings, baseline=None)
    compared = replace(report, results=tuple(results[i] for i in order), settings=unnamed).analysed()
    by_position = dict(zip(order, compared.results, strict=True))
    # The first adapter is still the first.
    restored = (replace(by_position[i], adapter_speedup=old.adapter_speedup) for i, old in enumerate(results))
    settings = replace(report.settings, baseline=baseline_name(results, chosen) or None)
    return replace(report, results=tuple(restored), settings=settings)


def baseline_name(results: Sequence[Result], chosen: Result) -> str:
    """What `--baseline` would call it. Empty if only its params or its adapter set it apart."""
    if any(result.variant != chosen.variant for result in results):
        return chosen.variant
    return chosen.strategy_name if any(result.strategy_name != chosen.strategy_name for result in results) else ""
