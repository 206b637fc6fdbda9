"""How a case's faults differ between two runs. A run that did not look for a fault says nothing about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from gpuprof.report.fault_text import format_share, name_fault
from gpuprof.report.faults import Fault
from gpuprof.report.records import Result


def faults_gained(old: Result, new: Result) -> str:
    """A clause on the errors that only the new run has; empty if none."""
    if not (gained := _unmatched(new.error_faults, old.error_faults)):
        return ""
    names = ", ".join(dict.fromkeys(map(name_fault, gained)))
    if doubt := _saw_less(old, new):
        return f"fail: {names}; the old run {doubt}, so this may not be new"
    return f"regression: new {names}"


def faults_lost(old: Result, new: Result) -> str:
    """A clause on the errors that only the old run has; empty if none."""
    lost = _unmatched(old.error_faults, new.error_faults)
    warnings = [fault for fault in new.faults if not fault.is_error]
    gone = _unmatched(lost, warnings)
    clauses = [f"the {fault.code} fault is now a warning" for fault in lost if fault not in gone]
    if doubt := _saw_less(new, old):
        clauses += [f"the new run {doubt}, so the {fault.code} fault may remain" for fault in gone]
    else:
        clauses += [f"the {fault.code} fault has gone" for fault in gone]
    return "; ".join(dict.fromkeys(clauses))


def warnings_gained(old: Result, new: Result) -> str:
    """A clause on the warnings that only the new run has, if the old one saw as much; empty if none."""
    warnings = [fault for fault in new.faults if not fault.is_error]
    if _saw_less(old, new) or not (gained := _unmatched(warnings, old.faults)):
        return ""
    return f"new warning: {', '.join(dict.fromkeys(map(name_fault, gained)))}"


def _unmatched(faults: Sequence[Fault], others: Sequence[Fault]) -> list[Fault]:
    """Edits move lines and rename variables, so two faults need only share a code. The most alike pair first."""
    left = list(faults)
    spare = Counter(other.code for other in others)
    lines = {(other.code, other.location.text.strip()) for other in others}
    for fault in sorted(faults, key=lambda fault: (fault.code, fault.location.text.strip()) not in lines):
        if spare[fault.code]:
            spare[fault.code] -= 1
            left.remove(fault)
    return left


def _saw_less(result: Result, other: Result) -> str:
    """How one run may have missed what the other found; empty if it saw as much."""
    if result.simulated is None:
        return "was not sanitized"
    if result.simulated < (other.simulated or 0):
        return f"simulated only {format_share(result.simulated)}" if result.simulated else "simulated nothing"
    return ""
