"""The three answers about a case, in words that claim no more than its result holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from gpuprof.api.adapters import Implementation
from gpuprof.api.reports import Command, Limit, Report, Result, Status, Verdict
from gpuprof.api.wording import RESULT_COLUMNS, describe_simulations, format_speedup, format_time, format_verdict
from gpuprof.ui.rows import Row

_LIMITS = {Limit.MEMORY: "memory bandwidth", Limit.ARITHMETIC: "arithmetic rate", Limit.LAUNCHES: "launch rate"}
# In characters. A longer remark on a pass is left to the advice.
LONGEST_REMARK = 40
_STATUSES = {
    Status.FAIL: "failed",
    Status.ERROR: "with an error",
    Status.PASS: "passed",
    Status.UNCHECKED: "unchecked",
    Status.UNSUPPORTED: "cannot run",
}


class Tone(Enum):
    GOOD = auto()
    BAD = auto()
    DOUBTFUL = auto()
    PLAIN = auto()
    # There is no answer, or it is stale.
    QUIET = auto()


@dataclass(frozen=True)
class Answer:
    figure: str
    detail: str
    tone: Tone = Tone.QUIET
    # Of a limit, for its meter.
    share: float | None = None

    def stale(self) -> Answer:
        return replace(self, tone=Tone.QUIET)


AWAITED = Answer("…", "The run is still going on.")


def sentence(text: str) -> str:
    """A message may open with a user's name for something, so its first letter stays as it is."""
    return text if not text or text.endswith((".", "?")) else f"{text}."


def is_it_right(result: Result, is_awaited: bool = False) -> Answer:
    """Until a run ends, a hard check may yet fail a case."""
    check = result.check
    if check.only_faulty:
        codes = ", ".join(dict.fromkeys(fault.code for fault in result.error_faults))
        luck = " Its outputs matched this time." if check.outputs_right else ""
        return Answer("Fails", f"The sanitizer found: {codes}.{luck}", Tone.BAD)
    if check.status is Status.FAIL:
        compared = sum(output.compared for output in check.outputs)
        detail = f"{check.wrong:,} of {compared:,} values are wrong." if check.wrong else "The reason is below."
        return Answer("Fails", detail, Tone.BAD)
    if check.status is Status.ERROR:
        return Answer("Error", "It did not get as far as a verdict.", Tone.BAD)
    if check.status is Status.UNSUPPORTED:
        return Answer("Cannot run", "The reason is below.")
    if check.status is Status.UNCHECKED:
        return Answer("Unchecked", f"Its outputs were compared with nothing. {_sanitized(result)}", Tone.DOUBTFUL)
    # A captured kernel's remark says that it is only the original that it agrees with.
    remark = f": {check.message}" if 0 < len(check.message) <= LONGEST_REMARK and not check.doubts else ""
    matched = f"{sum(output.compared for output in check.outputs):,} values match{remark}."
    if check.doubts:
        return Answer("Weak pass", f"{matched} That proves little: see below.", Tone.DOUBTFUL)
    if is_awaited:
        return Answer("So far, yes", f"{matched} {_sanitized(result)}", Tone.PLAIN)
    return Answer("Passes", f"{matched} {_sanitized(result)}", Tone.DOUBTFUL if result.faults else Tone.GOOD)


def _sanitized(result: Result) -> str:
    simulation = result.simulation
    if result.faults:
        return "The sanitizer has warnings."
    if not simulation or not simulation.share:
        return "Races were not looked for."
    return f"No fault found; {describe_simulations([replace(simulation, limit='')])}."


def how_fast(result: Result, is_awaited: bool = False) -> Answer:
    estimate = result.gpu_us or result.wall_us
    if not estimate:
        return AWAITED if is_awaited and result.check.runnable else Answer("Not timed", _untimed(result))
    clock = "GPU time." if result.gpu_us else "Wall time."
    if result.adapter.software:
        clock = "On a CPU, so it says little of a GPU."
    interval = "Too few samples for an interval"
    if estimate.low is not None and estimate.high is not None:
        interval = f"{format_time(estimate.low)} to {format_time(estimate.high)}"
    detail = " ".join(filter(None, (f"{interval}.", _against_baseline(result), clock)))
    if result.check.only_faulty:
        return Answer(format_time(estimate.median), f"Of a kernel that fails. {detail}")
    return Answer(format_time(estimate.median), detail, Tone.PLAIN)


def _untimed(result: Result) -> str:
    if not result.check.runnable:
        return "A wrong kernel has no speed." if result.check.status is Status.FAIL else "It did not run."
    if result.adapter.implementation is Implementation.SIMULATOR:
        return "The simulator has no times."
    return "Run times it."


def _against_baseline(result: Result) -> str:
    speedup = result.speedup
    if not speedup or speedup.verdict is Verdict.BASELINE:
        return ""
    return f"Against {speedup.baseline}: {format_verdict(speedup)}."


def how_near(result: Result, is_awaited: bool = False) -> Answer:
    if is_awaited and result.check.runnable and not result.bound:
        return AWAITED
    if not result.time_us:
        return Answer("Unknown", "That needs a time.")
    if bound := result.bound:
        whose = "this CPU's" if result.adapter.software else "this adapter's"
        detail = f"Of {whose} measured {_LIMITS[bound.limit]}.{_provisos(result, bound.limit)}"
        is_telling = not result.adapter.software and not result.check.only_faulty
        return Answer(f"{bound.share:.0%}", detail, Tone.PLAIN if is_telling else Tone.QUIET, bound.share)
    if result.impossible:
        return Answer("Unknown", "Its stated work would take it past any limit.", Tone.DOUBTFUL)
    if exceeded := next(column for column in RESULT_COLUMNS if column.title == "limit").text(result):
        if exceeded == Limit.LAUNCHES:
            return Answer("Launches", "It takes no longer than empty dispatches.", Tone.DOUBTFUL)
        return Answer("Unknown", f"It measures {exceeded}'s limit, so no share is given.", Tone.DOUBTFUL)
    if not result.gpu_us or not result.roofline or not result.roofline.usable:
        return Answer("Unknown", "This run has no measured limits to set it against.")
    return Answer("Unknown", "The manifest states no bytes or flops.")


def _provisos(result: Result, limit: Limit) -> str:
    provisos = ""
    amount = {Limit.MEMORY: "bytes", Limit.ARITHMETIC: "flops"}.get(limit)
    if amount in result.work.counted:
        provisos += f" Its {amount} are {'estimated' if result.counts and result.counts.is_estimate else 'counted'}."
    if limit is Limit.MEMORY and any(finding.code == "cached" for finding in result.findings):
        provisos += " A cache may flatter it."
    return provisos


def overall(rows: Sequence[Row], report: Report | None) -> str:
    """Of a run of several cases, so that the one that is shown hides no failure of another."""
    is_cut_short = bool(report and (report.interrupted or report.halted))
    if len(rows) < 2:
        return "The run ended early." if is_cut_short else ""
    counts = Counter(row.result.check.status for row in rows)
    tally = ", ".join(f"{counts[status]:,} {word}" for status, word in _STATUSES.items() if counts[status])
    if not report or is_cut_short:
        return f"{'The run ended early' if report else 'So far'}: {tally}."
    gains = [
        (speedup, row)
        for row in rows
        if (speedup := row.result.speedup) and speedup.verdict is Verdict.FASTER and not row.result.check.exit_code
    ]
    whole = "Both" if len(rows) == 2 else f"All {len(rows):,}"
    tally = f"{whole} cases pass" if counts[Status.PASS] == len(rows) else f"{len(rows):,} cases: {tally}"
    # A search's gain is over its defaults, which the Tune view has.
    if not gains or report.command == Command.TUNE:
        return f"{tally}."
    best, row = max(gains, key=lambda gain: gain[0].value)
    return f"{tally}. Largest gain: {row.label}, {format_speedup(best)} than {best.baseline}."
