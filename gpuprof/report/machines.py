"""The words for a run on several machines or GPUs."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.report.adapter import Adapter
from gpuprof.report.compromise import Compromise, Slowdown
from gpuprof.report.records import Result
from gpuprof.report.report import Report
from gpuprof.report.text import format_interval, format_ratio, format_time, varying_params
from gpuprof.wgsl.values import spell


def _headings(adapters: Sequence[Adapter]) -> dict[str, str]:
    """By an adapter's description: its machine, and more only where a machine has several."""
    machines = {adapter.description: adapter.machine or "local" for adapter in adapters}
    return {
        name: machine if list(machines.values()).count(machine) == 1 else name for name, machine in machines.items()
    }


def _label(result: Result | Compromise, results: Sequence[Result]) -> str:
    words = [result.variant]
    if isinstance(result, Result) and len({other.kernel for other in results}) > 1:
        words.insert(0, result.kernel)
    if len({other.strategy for other in results}) > 1:
        words.append(result.strategy)
    params = (f"{name}={spell(result.params[name])}" for name in varying_params(results) if name in result.params)
    return " ".join([*words, *params])


def machine_table(results: Sequence[Result]) -> tuple[list[str], list[list[str]]] | None:
    """Headings, and a row for each case. None if all ran on one GPU."""
    adapters = [result.adapter for result in results]
    cards = {(a.implementation, a.backend, a.name, a.card) for a in adapters if not a.software}
    if len({adapter.machine for adapter in adapters}) < 2 and len({card[:2] for card in cards}) == len(cards):
        return None
    headings = _headings(adapters)
    # One clock for the whole table.
    on_gpu = all(result.gpu_us for result in results if result.wall_us)
    cells: dict[str, dict[str, str]] = {}
    for result in results:
        estimate = result.gpu_us if on_gpu else result.wall_us
        words = [format_time(estimate.median)] if estimate else []
        if not estimate or not result.check.passed:
            words.append(result.outcome)
        cells.setdefault(_label(result, results), {})[result.adapter.description] = ", ".join(words)
    is_timed = any(result.wall_us for result in results)
    corner = f"{'GPU' if on_gpu else 'wall'} time" if is_timed else "check"
    rows = [[label, *(row.get(name, "") for name in headings)] for label, row in cells.items()]
    return [corner, *headings.values()], rows


def describe_compromises(report: Report) -> list[str]:
    headings = _headings([result.adapter for result in report.results])

    def describe(slowdown: Slowdown) -> str:
        where = headings.get(slowdown.adapter, slowdown.adapter)
        if slowdown.value == 1 and slowdown.low is None:
            return f"the fastest on {where}"
        return f"{format_ratio(slowdown.value)}×{format_interval(slowdown.low, slowdown.high)} the best time on {where}"

    return [
        f"Best for all: {_label(each, report.results)}. "
        f"Timed again beside each machine's leaders, it is {', and '.join(map(describe, each.slowdowns))}."
        for each in report.compromises
    ]
