"""What the sanitizer found and saw, as people read it, alike in the terminal and the window."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from gpuprof.errors import Diagnostic
from gpuprof.report.faults import Fault, Simulation
from gpuprof.report.records import Result

# With its note, a fault takes six lines of a terminal.
MOST_FAULTS = 15
# As many as have their worst elements printed.
MOST_CASES_WITH_CLUES = 3


def distinct_faults(results: Iterable[Result]) -> list[Fault]:
    """Errors first. Cases that share a fault meet it at other indices, so its place says which one it is."""
    faults = sorted((fault for result in results for fault in result.faults), key=lambda fault: not fault.is_error)
    firsts: dict[Hashable, Fault] = {}
    for fault in faults:
        places = frozenset(str(at) for at in (fault.location, *(note.location for note in fault.notes)) if at)
        firsts.setdefault((fault.code, fault.variable, places), fault)
    return list(firsts.values())


def fault_diagnostics(faults: Sequence[Fault]) -> list[Diagnostic]:
    """Each with its notes after it, and then a count of any that are left out."""
    diagnostics = [diagnostic for fault in faults[:MOST_FAULTS] for diagnostic in fault.diagnostics]
    if hidden := faults[MOST_FAULTS:]:
        diagnostics.append(Diagnostic(f"and {len(hidden):,} more faults, not shown", None, hidden[0].severity))
    return diagnostics


def clue_diagnostics(cases: Sequence[tuple[str, Result]], with_commands: bool = True) -> list[Diagnostic]:
    """Of labelled cases. Where several have clues at the same places, the first speaks for them."""
    firsts: dict[Hashable, list[Diagnostic]] = {}
    for label, result in cases:
        if not result.simulation or not result.simulation.clues:
            continue
        clues = [clue.with_command if with_commands else clue.diagnostic for clue in result.simulation.clues]
        if len(cases) > 1:
            clues = [replace(clue, message=f"in {label}, {clue.message}") for clue in clues]
        firsts.setdefault((result.kernel, result.variant, *(clue.location for clue in clues)), clues)
    return [clue for clues in list(firsts.values())[:MOST_CASES_WITH_CLUES] for clue in clues]


def format_share(share: float) -> str:
    """Rounded down, and never to none or all unless it is so."""
    if 0 < share < 0.001:
        return "under 0.1%"
    # The allowance keeps 0.29, whose product is 289.999..., from reading 28%.
    thousandths = math.floor(share * 1000 + 1e-9)
    if share < 1:
        thousandths = min(thousandths, 999)
    return f"{thousandths // 10}%" if 100 <= thousandths < 990 else f"{thousandths / 10:g}%"


def describe_simulations(simulations: Sequence[Simulation]) -> str:
    """As a clause, for cases that have the same `limit`."""
    limit = simulations[0].limit
    shares = sorted(simulation.share for simulation in simulations)
    if not shares[-1]:
        return limit or "not simulated"
    span = " to ".join(dict.fromkeys(map(format_share, (shares[0], shares[-1]))))
    return f"simulated {span} of the workgroups" + (f" ({limit})" if limit else "")


def name_fault(fault: Fault) -> str:
    return f"{fault.code} at line {fault.location.line}" if fault.location.line else fault.code
