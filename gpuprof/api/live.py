"""Comparing a kernel with an earlier state of itself, as it is edited."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.engine import jobs
from gpuprof.engine.thread import Engine, Job
from gpuprof.plan.case import Case
from gpuprof.report.adapter import Implementation
from gpuprof.report.analysis import do_the_same
from gpuprof.report.records import Result, Settings, Status
from gpuprof.report.report import Report
from gpuprof.report.text import describe_speedup
from gpuprof.worker.compiling import Compiled

PINNED = " (pinned)"
# The most that each side of a live comparison is timed for.
LIVE_TIME_S = 0.2
# And is sanitized for, unless the user has chosen a time.
LIVE_SANITIZE_S = 0.2
# After an edit, the GPU is kept warm for this long, and then left to rest.
KEEP_WARM_S = 20


@dataclass(frozen=True)
class Pin:
    """A case, with the text that every one of its files had."""

    case: Case

    @property
    def variant(self) -> str:
        return self.case.configuration.variant.name

    def beside(self, other: Case) -> Case:
        """The pinned code, on the other case's problem and adapter."""
        theirs = other.configuration
        sizes = {name: value for name, value in theirs.params.items() if name not in theirs.own_params}
        configuration = replace(self.case.with_params(sizes).configuration, inputs=theirs.inputs)
        return Case(configuration, self.case.strategy, other.adapter, configuration.variant.name + PINNED)

    def before_each_problem(self, cases: Sequence[Case]) -> list[Case]:
        """The cases, with the pinned code ahead of each problem's, on each of their adapters."""
        arranged: list[Case] = []
        for _, grouped in itertools.groupby(cases, lambda case: case.problem):
            group = list(grouped)
            adapters = dict.fromkeys(case.adapter for case in group)
            arranged += [self.beside(replace(group[0], adapter=adapter)) for adapter in adapters]
            arranged += group
        return arranged


def single_case(request: Request, variant: str) -> Case:
    """The first case of one variant, on the first adapter: a sweep is too slow to follow each edit."""
    first = {name: values[:1] for name, values in request.selection.params.items()}
    selection = replace(request.selection, variants=[variant], params=first, onnx=False)
    return replace(request, selection=selection, settings=replace(request.settings, baseline=None)).cases()[0]


def compile_variants(job: Job[Any], request: Request, variants: Sequence[str]) -> Iterator[tuple[str, Compiled]]:
    for variant in variants:
        for _, compiled in jobs.compile_cases(job, [single_case(request, variant)], request.settings):
            yield variant, compiled


def perform(job: Job[Any], request: Request, pin: Pin | None) -> Report:
    """Every case of the request, after the pinned code if there is any. The results come with their buffers."""
    cases = request.cases()
    if pin:
        cases = pin.before_each_problem(cases)
    return service.perform(job, request, cases, with_views=True)


def time_edit(job: Job[Any], request: Request, pin: Pin, variant: str) -> Report:
    """One case of the variant against the pin, briefly."""
    case = single_case(request, variant)
    settings = replace(request.settings, baseline=None, time_s=min(request.settings.time_s, LIVE_TIME_S))
    if settings.sanitize is None:
        settings = replace(settings, sanitize=LIVE_SANITIZE_S)
    cases = [pin.beside(case), case]
    return service.perform(job, replace(request, settings=settings), cases, with_views=True, is_live=True)


def users_settings(report: Report) -> Settings:
    """Without the sanitizer's short budget that live mode chose."""
    was_live = any(map(is_pinned, report.results)) and report.settings.sanitize == LIVE_SANITIZE_S
    return replace(report.settings, sanitize=None) if was_live else report.settings


def keep_warm(engine: Engine, adapter: str, on: bool) -> None:
    """Start or stop loading the adapter between jobs, so that the next edit is timed at full clocks."""
    jobs.stay_warm(engine, adapter, KEEP_WARM_S if on else 0)


def is_pinned(result: Result) -> bool:
    return result.variant.endswith(PINNED)


def verdict(report: Report) -> str:
    """Of a live run, whose first case is the baseline and whose last is the edit."""
    baseline = report.results[0]
    edited = report.results[-1]
    if not edited.check.runnable:
        return f"{'Check failed' if edited.check.status is Status.FAIL else 'Cannot run'}: {edited.check.message}"
    if edited.check.only_faulty:
        speed = f". {describe_speedup(edited.speedup)}" if baseline.wall_us and edited.speedup else ""
        return f"Check failed: {edited.check.message}{speed}"
    outcome = "check passed" if edited.check.passed else "unchecked"
    if edited.adapter.implementation is Implementation.SIMULATOR:
        return f"{outcome.capitalize()}; the simulator has no times"
    if baseline.wall_us and not do_the_same(baseline, edited):
        return f"{outcome.capitalize()}, and its outputs do not match the baseline's, so their times are not compared"
    if not baseline.wall_us or not edited.speedup:
        return f"{outcome.capitalize()}, but the baseline has no time: {baseline.check.message}"
    return f"{describe_speedup(edited.speedup)}, {outcome}"
