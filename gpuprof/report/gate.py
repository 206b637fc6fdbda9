"""Two separate runs, case by case: has anything broken or slowed down?"""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Error, printable
from gpuprof.report import statistics
from gpuprof.report.analysis import batched_alike, outputs_differ, shared_clock, speedup_ratio
from gpuprof.report.count_gate import CountChange, count_changes, count_warnings
from gpuprof.report.fault_changes import faults_gained, faults_lost, warnings_gained
from gpuprof.report.matching import Pair, match
from gpuprof.report.records import Clock, Result, Speedup, Status, Verdict
from gpuprof.report.report import Report
from gpuprof.report.text import case_labels, format_estimate, format_factor, format_speedup

# Each with what it means.
COLUMNS = {
    "case": "What sets this case apart from the others",
    "clock": "GPU time where both runs have it, and else wall time",
    "old": "The median time in the older run, with its 95% interval",
    "new": "The median time in the newer run, with its 95% interval",
    "speedup": "How the newer run compares with the older, with the 95% interval",
    "outcome": "Whether the case has broken, or slowed by more than the threshold",
}
COUNT_COLUMNS = ("case", "count", "old", "new", "change", "outcome")
# The ratio of the canary's times in two runs that is more than their usual wandering.
CANARY_CHANGE = 1.03
CANARY_CHANGE_ON_SOFTWARE = 1.2

OK = "ok"
COUNTS_ROSE = "regression: counts rose"


@dataclass(frozen=True)
class Change:
    label: str
    old: Result | None
    new: Result | None
    speedup: Speedup | None
    outcome: str
    failed: bool = False
    # Where counts were compared: those that differ.
    counts: tuple[CountChange, ...] = ()

    @property
    def count_rows(self) -> list[tuple[str, ...]]:
        rows = [(self.label, *change.cells) for change in self.counts]
        return rows if rows and self.outcome in (COUNTS_ROSE, OK) else [*rows, (self.label, *[""] * 4, self.outcome)]

    @property
    def cells(self) -> tuple[str, ...]:
        timed = [result for result in (self.old, self.new) if result and result.wall_us]
        clock = Clock.GPU if all(result.gpu_us for result in timed) else Clock.WALL
        clock = self.speedup.clock if self.speedup else clock
        times = [format_estimate(result.estimate(clock)) if result else "" for result in (self.old, self.new)]
        speedup = format_speedup(self.speedup) + (", with the same code" if self.moved_by_itself else "")
        return self.label, clock if any(times) else "", *times, speedup, self.outcome

    @property
    def moved_by_itself(self) -> bool:
        """Its time has changed, though its code, its params and its adapter have not."""
        old, new = self.old, self.new
        if not old or not new or not self.speedup or self.speedup.verdict not in (Verdict.FASTER, Verdict.SLOWER):
            return False
        return bool(old.source_hash) and _what_ran(old) == _what_ran(new)


def _what_ran(result: Result) -> tuple[object, ...]:
    # The hash is of the WGSL alone. A manifest decides how much of it is dispatched.
    texts = sorted(result.sources.values())
    return result.source_hash, texts, result.params, result.strategy, result.adapter.description, result.adapter.driver


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]
    # What fails the comparison as a whole, whatever its cases do.
    failures: tuple[str, ...] = ()
    by_counts: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return COUNT_COLUMNS if self.by_counts else tuple(COLUMNS)

    def rows_of(self, change: Change) -> list[tuple[str, ...]]:
        return change.count_rows if self.by_counts else [change.cells]

    @property
    def passed(self) -> bool:
        return not self.failures and not any(change.failed for change in self.changes)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def to_markdown(self) -> str:
        def row(cells: tuple[str, ...]) -> str:
            return "| " + " | ".join(_escape(cell) for cell in cells) + " |"

        lines = [row(self.columns), "|" + "---|" * len(self.columns)]
        lines += [row(cells) for change in self.changes for cells in self.rows_of(change)]
        lines += [f"\nFailed: {_escape(failure)}" for failure in self.failures]
        lines += [f"\nWarning: {_escape(warning)}" for warning in self.warnings]
        return "\n".join(lines)


def _escape(text: str) -> str:
    return re.sub(r"([\\|*_`\[\]<>&~@#!])", r"\\\1", printable(" ".join(text.split())))


def source_diff(old: Report, new: Report) -> str:
    """A unified diff of the files that two runs read. Where a run has two texts of one file, its last counts."""
    before, after = old.texts(*old.results), new.texts(*new.results)
    lines = (
        line
        for path in dict.fromkeys([*before, *after])
        for line in difflib.unified_diff(
            before.get(path, "").splitlines(), after.get(path, "").splitlines(), path, path, lineterm=""
        )
    )
    return "\n".join(lines)


def compare_reports(
    old: Report, new: Report, threshold: float, strict: bool = False, by_counts: bool = False
) -> Comparison:
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold < math.inf:
        raise Error(f"the threshold is a percentage of 0 or more, not {threshold!r}")
    pairs = match(old.results, new.results)
    labels = case_labels([case for pair in pairs if (case := pair.new or pair.old)])
    changes = tuple(
        _change(label, pair, threshold, strict, by_counts) for label, pair in zip(labels, pairs, strict=True)
    )
    failures = []
    if new.interrupted:
        failures.append("the new run was interrupted")
    if new.halted:
        failures.append(f"the new run ended early: {new.halted}")
    if by_counts:
        if not any(change.old and change.new and change.old.counts and change.new.counts for change in changes):
            failures.append(
                "the two runs have no counted case in common; make both with `gpuprof explain`, at the same sizes"
            )
    elif not any(change.speedup for change in changes):
        if any(
            change.old and change.new and change.old.wall_us and not change.new.check.runnable for change in changes
        ):
            why = ", as what the old one timed no longer passes or runs"
        else:
            why = "; make both with `gpuprof run`, at the same sizes"
        failures.append(f"the two runs have no timed case in common{why}")
    warnings = [*_run_warnings(old, new), *_rename_warnings(changes), *_same_code_warnings(changes)]
    for change in changes:
        if change.old and change.new:
            warnings += (count_warnings if by_counts else _time_warnings)(change.label, change.old, change.new)
            warnings += _case_warnings(change.label, change.old, change.new)
    return Comparison(changes, tuple(dict.fromkeys(warnings)), tuple(failures), by_counts)


def _run_warnings(old: Report, new: Report) -> Iterator[str]:
    for name in ("cold", "runtime_checks", "rewrites", "batch", "seed", "pattern"):
        before, after = getattr(old.settings, name), getattr(new.settings, name)
        if before != after:
            values = f"{_setting(before)} against {_setting(after)}"
            yield f"the runs differ in their setting of {name.replace('_', ' ')}: {values}"
    for name in {**old.inputs, **new.inputs}:
        # A file may have moved; its hash says whether it is the same.
        if len({report.inputs.get(name, "").rpartition(" (")[2] for report in (old, new)}) > 1:
            yield _inputs_differ(name)
    if old.interrupted:
        yield "the old run was interrupted"


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "the default" if value is None else str(value)


def _rename_warnings(changes: Sequence[Change]) -> Iterator[str]:
    gone = sorted({c.old.kernel for c in changes if c.old} - {c.old.kernel for c in changes if c.old and c.new})
    come = sorted({c.new.kernel for c in changes if c.new} - {c.new.kernel for c in changes if c.old and c.new})
    if gone and come and gone != come:
        yield f"{', '.join(gone)} has gone and {', '.join(come)} has come; if that is a rename, it was not compared"


def _same_code_warnings(changes: Sequence[Change]) -> Iterator[str]:
    if labels := [change.label for change in changes if change.moved_by_itself]:
        who = ", ".join(labels) if len(labels) <= 3 else f"{labels[0]} and {len(labels) - 1} more"
        yield (
            f"{who} ran the same code in both runs, so the change in time comes from the machine, the data or the "
            "settings, and not from an edit"
        )


def _inputs_differ(name: str) -> str:
    return f"the runs' inputs differ: {name} has other data"


def _time_warnings(label: str, old: Result, new: Result) -> Iterator[str]:
    adapters = [f"{result.adapter.description}, {result.adapter.driver}" for result in (old, new)]
    if adapters[0] != adapters[1]:
        yield f"the adapters differ: {adapters[0]}, against {adapters[1]}"
    elif old.canary_us and new.canary_us:
        slowdown = float(np.median(new.canary_us) / np.median(old.canary_us))
        beyond = CANARY_CHANGE_ON_SOFTWARE if new.adapter.software else CANARY_CHANGE
        if not 1 / beyond <= slowdown <= beyond:
            how = format_factor(1 / slowdown)
            yield f"the GPU itself ran {how} in the new run, by the canary kernel's time, so every time has moved"
    if old.wall_us and new.wall_us and not batched_alike(old, new):
        yield f"{label} could be timed in batches in only one run; time both with --batch 1"


def _case_warnings(label: str, old: Result, new: Result) -> Iterator[str]:
    # A guessed manifest is on no disk, and its name is in angle brackets.
    if any(path.startswith("<") and new.sources.get(path, key) != key for path, key in old.sources.items()):
        yield f"{label} ran on other guesses in each run, so its work may differ; `gpuprof new` saves them to keep"
    for name, origin in old.input_origins.items():
        if new.input_origins.get(name, origin) != origin:
            yield _inputs_differ(name)
    if not (old.check.outputs_right and new.check.outputs_right) and outputs_differ(old, new):
        yield f"{label} is unchecked, and its outputs differ between the runs"
    if old.simulation and not new.simulation and new.check.runnable:
        yield "only the old run was sanitized, so a new fault would not be seen"


def _change(label: str, pair: Pair, threshold: float, strict: bool, by_counts: bool) -> Change:
    old, new = pair.old, pair.new
    speedup = _speedup(old, new) if old and new and old.wall_us and new.wall_us and not by_counts else None
    counts: tuple[CountChange, ...] = ()
    if old and new and (gained := faults_gained(old, new)):
        outcome = gained if new.check.only_faulty else f"{gained}; {new.check.message}"
        failed = True
    elif new and new.check.status in (Status.FAIL, Status.ERROR):
        outcome = f"{new.check.status}: {new.check.message}"
        failed = True
    elif not old or not new:
        outcome = "only in the new run" if new else "only in the old run"
        if pair.ambiguous:
            outcome = f"unmatched: {outcome}, and no one case of the other at its size can stand for it"
        elif strict:
            outcome = f"unmatched: {outcome}"
        failed = strict or pair.ambiguous
    elif (old.check.passed and not new.check.passed) or (old.wall_us and not new.check.runnable):
        outcome = f"was {old.check.status}, now {new.check.status}: {new.check.message}".removesuffix(": ")
        failed = True
    elif by_counts:
        outcome, failed, counts = _judge_counts(old, new, threshold)
    elif not speedup:
        outcome = f"not timed in both runs ({old.check.status}, then {new.check.status})"
        failed = False
    else:
        outcome, failed = _judge_time(speedup, threshold)
    # A case that could not run has not lost its faults.
    if old and new and (new.check.runnable or new.simulation) and (lost := faults_lost(old, new)):
        outcome += f"; {lost}"
    if old and new and (warned := warnings_gained(old, new)):
        outcome += f"; {warned}"
    if pair.differences:
        label += f" ({pair.differences})"
    return Change(label, old, new, speedup, outcome, failed, counts)


def _judge_counts(old: Result, new: Result, threshold: float) -> tuple[str, bool, tuple[CountChange, ...]]:
    if old.counts and not new.counts:
        return f"was counted, now {new.uncounted or 'not'}", True, ()
    if not old.counts or not new.counts:
        return "not counted in both runs", False, ()
    if old.counts.hardware != new.counts.hardware:
        return "counted for other subgroups or banks in each run", True, ()
    changes = tuple(count_changes(old, new, threshold))
    failed = any(change.regressed for change in changes)
    return COUNTS_ROSE if failed else OK if changes else "ok: the same totals", failed, changes


def _speedup(old: Result, new: Result) -> Speedup:
    clock = shared_clock(old, new)
    ratio = speedup_ratio(old, new, clock, paired=False)
    return Speedup(*ratio, statistics.verdict(ratio), clock, "old", old.adapter.title)


def _judge_time(speedup: Speedup, threshold: float) -> tuple[str, bool]:
    slowdown = 1 / speedup.value - 1
    if slowdown * 100 <= threshold:
        return OK, False
    past = f"slower by more than the threshold of {threshold:g}%"
    if speedup.high is not None and speedup.high >= 1:
        return f"{past}, but within the variation between runs", False
    return f"regression: {past}", True
