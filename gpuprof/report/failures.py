"""Why a report did not pass, as a test's failure shows it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from gpuprof.errors import Diagnostic, printable
from gpuprof.report.columns import describe_output
from gpuprof.report.fault_text import clue_diagnostics, distinct_faults, fault_diagnostics
from gpuprof.report.records import Result, Status
from gpuprof.report.text import case_labels, shorten_paths

MOST_IN_FULL = 3
MOST_NAMED = 20


def describe_failures(results: Sequence[Result], allow_unsupported: bool) -> str:
    """Empty if all passed. Its first line stands alone, as pytest's summary shows only that."""
    if not results:
        return "no case was checked"
    cases = list(zip(case_labels(results), results, strict=True))
    if allow_unsupported:
        cases = [case for case in cases if case[1].check.status is not Status.UNSUPPORTED] or cases
    failed = [(label, result) for label, result in cases if not result.check.passed]
    if not failed:
        return ""
    lines = []
    for place, (label, result) in enumerate(failed[:MOST_NAMED]):
        name = label if label.startswith(f"{result.kernel} ") else f"{result.kernel} {label}"
        lines.append(f"{name}: {result.outcome}: {_why(result)}")
        if place < MOST_IN_FULL:
            lines += (textwrap.indent(text, "  ") for text in _evidence(label, result))
    if len(cases) > 1:
        lines.append(f"{len(failed):,} of {len(cases):,} cases did not pass")
    return shorten_paths(printable("\n".join(lines)))


def describe_doubts(results: Sequence[Result]) -> list[str]:
    """Each once, however many cases share it."""
    doubts = (f"{result.kernel}: {doubt}" for result in results for doubt in result.check.doubts)
    found = dict.fromkeys([*doubts, *(str(each) for each in diagnostics_of(results) if each.severity == "warning")])
    return [shorten_paths(printable(text)) for text in found][:MOST_NAMED]


def diagnostics_of(results: Sequence[Result]) -> list[Diagnostic]:
    """With their faults."""
    own = dict.fromkeys(each for result in results for each in result.diagnostics)
    return [*own, *fault_diagnostics(distinct_faults(results))]


def _why(result: Result) -> str:
    if result.check.status is Status.UNCHECKED:
        return result.check.message or "nothing is expected of its outputs; give it a reference"
    return result.check.message


def _evidence(label: str, result: Result) -> Iterator[str]:
    for output in (output for output in result.check.outputs if output.wrong):
        yield describe_output(output)
        for element in output.worst:
            yield f"  {output.name}{list(element.index)} is {element.got}, expected {element.want}"
    errors = [diagnostic for diagnostic in result.diagnostics if diagnostic.severity == "error"]
    yield from map(str, (*errors, *fault_diagnostics(result.error_faults), *clue_diagnostics([(label, result)])))
