"""Warnings on a case that ran: what it did to its inputs, and what its check left out."""

from __future__ import annotations

from collections.abc import Iterator

from gpuprof.errors import Cause, Diagnostic, Location
from gpuprof.kernel.model import Copy, Literal
from gpuprof.kernel.reach import reach, stated_inputs
from gpuprof.report.records import Check
from gpuprof.worker.checking.poison import differences
from gpuprof.worker.runners import Runner


def cautions(runner: Runner, check: Check, pattern: str | None) -> Iterator[Diagnostic]:
    problem = runner.problem
    manifest = Location(str(problem.configuration.kernel.path))
    if check.cause in (Cause.WROTE_NOTHING, Cause.WROTE_LITTLE):
        text = f"{check.message}, so its times mean little; check its uniforms and sizes"
        yield Diagnostic(text, manifest, "warning")
    if pattern and not problem.pattern:
        yield Diagnostic(pattern_remark(runner, pattern), manifest, "warning")


def pattern_remark(runner: Runner, pattern: str) -> str:
    """What a pattern did not reach, if anything."""
    buffers = runner.problem.buffers
    given = runner.problem.configuration.inputs
    stated = ", ".join(stated_inputs(buffers, given))
    if why_not := reach(pattern, buffers, given, asked_for=True).why_not:
        return f"the pattern {pattern} applied to nothing, as {why_not}" + (f" ({stated})" if stated else "")
    return f"the pattern {pattern} skipped some inputs: {stated}" if stated else ""


def changed_inputs(runner: Runner) -> Iterator[Diagnostic]:
    """Just after the check, while the buffers are as it left them."""
    problem = runner.problem
    if problem.configuration.variant.fresh:
        return  # The manifest knows that it cannot run on what it leaves.
    for name in problem.inputs:
        buffer = problem.buffers[name]
        init = problem.buffers[name].spec.init
        is_constant = init in ("zeros", "ones") or (isinstance(init, Literal) and isinstance(init.value, int | float))
        is_workspace = name not in problem.configuration.inputs and (is_constant or isinstance(init, Copy))
        if not buffer.writable or buffer.spec.output or buffer.partner or is_workspace:
            continue
        left = runner.read(name)
        if left is not None and (count := differences(left, problem.input(name))):
            text = (
                f'the kernel changed its input "{name}", in {count:,} of its values; if it is meant to, '
                "give the buffer output = true to check them, or fresh = true"
            )
            yield Diagnostic(text, buffer.spec.at, "warning")
