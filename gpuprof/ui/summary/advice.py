"""All that there is to say about a case, most pressing first: its faults, its failure and its findings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from gpuprof.api.reports import Fault, Finding, Result, Status
from gpuprof.errors import Location
from gpuprof.ui.flag_words import reword
from gpuprof.ui.summary.answers import LONGEST_REMARK, sentence

# The codes of advice that is no finding.
FAILED = "failed"
UNCHECKED = "unchecked"
WEAK_PASS = "weak-pass"
UNTIMED = "untimed"
REMARK = "remark"
GROWN = "grown"
# The list of problems under the editor has the rest.
MOST_FAULTS = 5


class Severity(Enum):
    """In order. Each value is its word and its meaning."""

    ERROR = "Error", "The kernel is wrong, or did not run"
    WARNING = "Warning", "The kernel may be wrong, though this run does not show it"
    SPEED = "Speed", "What holds the kernel back, and what may make it faster"
    CAUTION = "Caution", "A figure of this run may mislead"
    NOTE = "Note", "Worth knowing; nothing need be mended"


# By a finding's code: its title and severity. A report from a later release may have others.
_FINDINGS = {
    "uncoalesced": ("Scattered accesses", Severity.SPEED),
    "bank-conflict": ("Bank conflict", Severity.SPEED),
    "contended-atomics": ("Contended atomics", Severity.SPEED),
    "divergent": ("Divergent lanes", Severity.SPEED),
    "repeated-loads": ("Repeated loads", Severity.SPEED),
    "slow-loads": ("Waiting for loads", Severity.SPEED),
    "costly-store": ("Repeated stores", Severity.SPEED),
    "costly-barrier": ("Costly barrier", Severity.SPEED),
    "costly-function": ("Costly function", Severity.SPEED),
    "costly-loop": ("Costly loop", Severity.SPEED),
    "loop-bounding": ("wgpu's loop counters", Severity.SPEED),
    "bounds-checks": ("Bounds checks", Severity.SPEED),
    "host-bound": ("Waiting for the host", Severity.SPEED),
    "launch-bound": ("Bound by launches", Severity.SPEED),
    "memory-bound": ("Bound by memory", Severity.SPEED),
    "arithmetic-bound": ("Bound by arithmetic", Severity.SPEED),
    "below-limits": ("Below its limits", Severity.SPEED),
    "few-workgroups": ("Few workgroups", Severity.SPEED),
    "idle-lanes": ("Idle lanes", Severity.SPEED),
    "less-accurate": ("Less accurate", Severity.WARNING),
    "different-outputs": ("Different outputs", Severity.WARNING),
    "impossible-rate": ("An impossible rate", Severity.WARNING),
    "above-limit": ("Above a limit", Severity.CAUTION),
    "stated-bytes": ("Stated bytes differ", Severity.CAUTION),
    "stated-flops": ("Stated flops differ", Severity.CAUTION),
    "different-batches": ("Different batches", Severity.CAUTION),
    "cached": ("It fits in cache", Severity.CAUTION),
    "drift": ("The adapter's speed drifted", Severity.CAUTION),
    "coarse-timer": ("Coarse timer", Severity.CAUTION),
    "noisy": ("Noisy samples", Severity.CAUTION),
    "software-adapter": ("Software adapter", Severity.CAUTION),
    "no-gain": ("Waste that costs nothing here", Severity.NOTE),
    "whole-model": ("In the whole model", Severity.NOTE),
}
_FAILURES = {Status.FAIL: "The check fails", Status.ERROR: "It stopped with an error"}


@dataclass(frozen=True)
class Advice:
    code: str
    severity: Severity
    title: str
    evidence: str
    remedy: str = ""
    # In the text that ran.
    location: Location | None = None
    fault: Fault | None = None
    # An experiment has measured what mending it would gain.
    is_measured: bool = False


def advise(result: Result, is_timing_next: bool) -> list[Advice]:
    """Within a severity, findings keep their order, which is that of their gains. The vaguest comes last."""
    found = [*map(_of_fault, result.faults[:MOST_FAULTS]), *_of_check(result), *map(_of_finding, result.findings)]
    # Only a bare file has such notes, which say how its guessed sizes were changed to fit.
    grown = (note for note in result.diagnostics if note.severity == "note" and result.problem and note.location)
    found += (
        Advice(GROWN, Severity.WARNING, "Check the guessed sizes", sentence(n.message), "", n.location) for n in grown
    )
    if is_timing_next and result.check.runnable and not result.check.exit_code:
        found.append(Advice(UNTIMED, Severity.NOTE, "Not yet timed", "A check says nothing of speed."))
    found += (Advice(REMARK, Severity.NOTE, "How it ran", sentence(note)) for note in result.notes)
    return sorted(found, key=lambda advice: (list(Severity).index(advice.severity), advice.code == "below-limits"))


def _of_fault(fault: Fault) -> Advice:
    severity = Severity.ERROR if fault.is_error else Severity.WARNING
    title = fault.code.replace("-", " ").capitalize()
    remedy = reword(fault.remedy[:1].upper() + fault.remedy[1:])
    return Advice(fault.code, severity, title, sentence(fault.message), sentence(remedy), fault.location, fault)


def _of_check(result: Result) -> Iterator[Advice]:
    check = result.check
    if check.exit_code and not check.only_faulty:
        clues = result.simulation.clues if result.simulation else ()
        errors = (diagnostic for diagnostic in result.diagnostics if diagnostic.severity == "error")
        places = [*(error.location for error in errors), *(clue.location for clue in clues)]
        at = next((place for place in places if place and place.line), None)
        title = _FAILURES.get(check.status, "The device failed")
        evidence = "\n".join(map(sentence, (check.message, *(clue.message for clue in clues))))
        yield Advice(FAILED, Severity.ERROR, title, evidence, location=at)
    elif check.status is Status.UNSUPPORTED:
        yield Advice(REMARK, Severity.WARNING, "It cannot run here", sentence(check.message))
    elif check.status is Status.UNCHECKED:
        remedy = "Give it a reference: a few lines of NumPy that compute what it should."
        evidence = sentence(check.message) or "Nothing says what its outputs should be."
        yield Advice(UNCHECKED, Severity.WARNING, "Its outputs are unchecked", evidence, remedy)
    elif check.passed and check.message:
        if check.doubts:
            yield Advice(WEAK_PASS, Severity.WARNING, "The pass proves little", sentence(check.message))
        elif len(check.message) > LONGEST_REMARK:
            yield Advice(REMARK, Severity.NOTE, "How it was checked", sentence(check.message))


def _of_finding(finding: Finding) -> Advice:
    title, severity = _FINDINGS.get(finding.code, (finding.code, Severity.NOTE))
    is_measured = finding.speedup is not None
    return Advice(finding.code, severity, title, finding.evidence, finding.remedy, finding.location, None, is_measured)
