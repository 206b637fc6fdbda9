"""After a search on several machines: the configuration whose worst slowdown is least."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from gpuprof.engine.thread import Job
from gpuprof.engine.tuning.search import FINALISTS, scores
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report.analysis import do_the_same, shared_clock, speedup_ratio
from gpuprof.report.compromise import Compromise, Slowdown
from gpuprof.report.records import Result, params_text
from gpuprof.report.report import Report

# By adapter, and then by title.
_Table = dict[str, dict[str, Result]]


def find(job: Job[Any], report: Report, cases: Sequence[Case], run: Callable[[Sequence[Case]], Report]) -> Report:
    """Each search may have tried other configurations, and timed them briefly, so the best are run on every machine."""
    winners = {id(report.results[index]) for index in report.winners}
    chosen = [result for problem in _problems(report.results) for result in _candidates(problem, winners)]
    again = [case for result in chosen for case in _everywhere(result, cases)]
    if not again:
        return report
    job.advance("Timing each machine's best on the others", 0, 1)
    try:
        final = run(again)
    except Error as error:
        job.warn(f"no configuration is named for all the machines: {error}")
        return report
    if final.interrupted or final.halted:
        return replace(report, interrupted=final.interrupted, halted=final.halted)
    adapters = len({result.adapter.description for result in final.results})
    found = [best for problem in _problems(final.results) if (best := _least_worst(problem, adapters))]
    if not found:
        job.warn("none of the machines' best configurations passes on them all")
    return replace(report, compromises=tuple(found))


def _problems(results: Sequence[Result]) -> list[list[Result]]:
    problems: dict[str, list[Result]] = {}
    for result in results:
        if result.wall_us and not result.error_faults:
            problems.setdefault(params_text(result.kernel_params), []).append(result)
    return list(problems.values())


def _table(results: Sequence[Result]) -> _Table:
    table: _Table = {}
    for result in results:
        table.setdefault(result.adapter.description, {})[result.title] = result
    return table


def _candidates(results: Sequence[Result], winners: set[int]) -> list[Result]:
    """Each machine's leaders, and those that screening found fair on all."""
    chosen: dict[str, Result] = {}
    slowdowns: dict[str, list[float]] = {}
    table = _table(results)
    for own in table.values():
        ranked = list(own.values())
        if id(ranked[0]) not in winners:
            continue
        alike = [result for result in ranked if do_the_same(ranked[0], result)]
        chosen |= {result.title: result for result in alike[:FINALISTS]}
        times = scores(alike)
        for result, time_us in zip(alike, times, strict=True):
            slowdowns.setdefault(result.title, []).append(time_us / min(times))
    common = [title for title, each in slowdowns.items() if len(each) == len(table)]
    for title in sorted(common, key=lambda title: max(slowdowns[title]))[:FINALISTS]:
        chosen[title] = next(iter(table.values()))[title]
    return list(chosen.values())


def _everywhere(result: Result, starts: Sequence[Case]) -> Iterator[Case]:
    own = [c for c in starts if (c.configuration.variant.name, str(c.strategy)) == (result.variant, result.strategy)]
    for adapter in dict.fromkeys(case.adapter for case in own):
        yield replace(own[0].with_params(result.params), adapter=adapter)


def _least_worst(results: Sequence[Result], adapters: int) -> Compromise | None:
    table = _table(results)
    fastest = {}
    for name, own in table.items():
        times = scores(list(own.values()))
        fastest[name] = list(own.values())[times.index(min(times))]
    compromises = []
    for title, result in {result.title: result for result in results}.items():
        slowdowns = tuple(_slowdown(name, own[title], fastest[name]) for name, own in table.items() if title in own)
        if len(slowdowns) == adapters:
            compromises.append(Compromise(result.variant, result.strategy, result.params, slowdowns))
    return min(compromises, key=lambda compromise: compromise.worst, default=None)


def _slowdown(adapter: str, result: Result, fastest: Result) -> Slowdown:
    if result is fastest:
        return Slowdown(adapter, 1.0)
    ratio = speedup_ratio(result, fastest, shared_clock(result, fastest), paired=result.group == fastest.group)
    return Slowdown(adapter, *ratio)
