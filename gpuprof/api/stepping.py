"""A case's buffers after only some of its steps, to find where it first goes wrong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpuprof.api import live
from gpuprof.api.applying import variant_table
from gpuprof.api.options import Request
from gpuprof.engine.session import Session
from gpuprof.engine.thread import Job
from gpuprof.errors import Error
from gpuprof.kernel.model import Function
from gpuprof.plan.case import Case
from gpuprof.plan.strategies import parse_strategies
from gpuprof.report.faults import Probe
from gpuprof.report.records import OutputCheck, Result
from gpuprof.worker.views import View


@dataclass(frozen=True)
class Stepped:
    steps: int
    views: tuple[View, ...] = ()
    # The param that counts the steps. With none, the reference cannot stop early, so nothing is expected or judged.
    param: str = ""
    outputs: tuple[OutputCheck, ...] = ()
    # Why there are no views, if so.
    trouble: str = ""


def check_after(
    job: Job[Any], request: Request, adapters: Sequence[str], result: Result, probe: Probe | None, steps: int
) -> Stepped:
    """Runs the result's case again, on whichever of `adapters` it ran on, with any hard check's data. Raises Error."""
    case = live.single_case(request, result.variant).with_params(result.params | (probe.params if probe else {}))
    (strategy,) = parse_strategies([result.strategy])
    case = replace(case, strategy=strategy, adapter=_choice_of(job, adapters, result))
    param = _steps_param(case)
    case = case.with_params({param: steps}) if param else _cut_short(case, steps)
    settings = replace(request.settings, hard=False, repeat=1)
    if probe:
        settings = replace(settings, hard=True, pattern=probe.pattern)
    session = Session(job, settings, streams=False)
    job.advance(f"Running {steps:,} of the steps", 0, 1)
    try:
        prepared = session.prepare(session.new_contender(case), keep=False, with_views=True)
    finally:
        session.release([], forget_data=True)
    if not prepared.views:
        raise Error(prepared.result.check.message or "it left no buffers")
    if param:
        return Stepped(steps, prepared.views, param, prepared.result.check.outputs)
    return Stepped(steps, tuple(replace(view, expected=None, worst=None, wrong=None) for view in prepared.views))


def _choice_of(job: Job[Any], adapters: Sequence[str], result: Result) -> str:
    for choice in adapters:
        if job.engine.worker(choice).open(job).description == result.adapter.description:
            return choice
    raise Error(f"tick {result.adapter.description}, on which this case ran")


def _steps_param(case: Case) -> str:
    """Empty unless the expected values can follow it."""
    configuration = case.configuration
    name = configuration.variant.steps.formula
    is_fixed = any(buffer.expected for buffer in configuration.variant.buffers.values())
    can_follow = isinstance(configuration.kernel.reference, Function) and not is_fixed
    return name if can_follow and name in configuration.params else ""


def _cut_short(case: Case, steps: int) -> Case:
    """A case travels to its worker as its manifest's text."""
    import tomlkit  # Few commands write TOML.

    configuration = case.configuration
    document = tomlkit.parse(configuration.kernel.manifest)
    variant_table(document, configuration.variant.name)["steps"] = steps
    kernel = replace(configuration.kernel, manifest=tomlkit.dumps(document))
    return replace(case, configuration=replace(configuration, kernel=kernel))
