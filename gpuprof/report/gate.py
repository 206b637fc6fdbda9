"""Two separate runs, case by case: has anything broken or slowed down?"""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from gpuprof.errors import Error
from gpuprof.report import statistics
from gpuprof.report.analysis import shared_clock, speedup_ratio
from gpuprof.report.records import Result, Speedup, Status, params_text
from gpuprof.report.report import Report
from gpuprof.report.text import case_labels, format_estimate, format_speedup

COLUMNS = ("case", "clock", "old", "new", "speedup", "outcome")


@dataclass(frozen=True)
class Change:
    label: str
    old: Result | None
    new: Result | None
    speedup: Speedup | None
    outcome: str
    failed: bool = False

    @property
    def cells(self) -> tuple[str, ...]:
        clock = self.speedup.clock if self.speedup else "wall"
        times = [format_estimate(result.estimate(clock)) if result else "" for result in (self.old, self.new)]
        return self.label, clock if any(times) else "", *times, format_speedup(self.speedup), self.outcome


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not any(change.failed for change in self.changes)

    def to_markdown(self) -> str:
        def row(cells: tuple[str, ...]) -> str:
            return "| " + " | ".join(_escape(cell) for cell in cells) + " |"

        lines = [row(COLUMNS), "|" + "---|" * len(COLUMNS), *(row(change.cells) for change in self.changes)]
        return "\n".join([*lines, *(f"\nWarning: {_escape(warning)}" for warning in self.warnings)])


def _escape(text: str) -> str:
    return re.sub(r"([\\|*_`\[\]<>&~@#!])", r"\\\1", " ".join(text.split()))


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


def compare_reports(old: Report, new: Report, threshold: float) -> Comparison:
    if not 0 <= threshold < math.inf:
        raise Error(f"the threshold is a percentage of 0 or more, not {threshold}")
    pairs = _match(old, new)
    if not any(before and after for before, after in pairs) and not any(r.check.exit_code for r in new.results):
        raise Error("the two reports have no case in common: kernel, variant, strategy and sizes must agree")
    labels = case_labels([case for before, after in pairs if (case := after or before)])
    changes = tuple(_change(label, *pair, threshold) for label, pair in zip(labels, pairs, strict=True))
    warnings = {
        f"the adapters differ: {before.adapter.description}, {before.adapter.driver}, "
        f"against {after.adapter.description}, {after.adapter.driver}": None
        for before, after in pairs
        if before and after
        if (before.adapter.description, before.adapter.driver) != (after.adapter.description, after.adapter.driver)
    }
    for name in ("cold", "runtime_checks", "rewrites", "batch"):
        if getattr(old.settings, name) != getattr(new.settings, name):
            warnings[f"the runs differ in their setting of {name.replace('_', ' ')}"] = None
    if new.interrupted:
        warnings["the new run was interrupted"] = None
    return Comparison(changes, tuple(warnings))


def _match(old: Report, new: Report) -> list[tuple[Result | None, Result | None]]:
    """Pair the cases that agree most closely first. Sources, and last of all a variant's own params, may differ."""
    keys: list[Callable[[Result], Hashable]] = [
        lambda r: (r.title, r.adapter.description),
        lambda r: r.title,
        lambda r: (r.kernel, r.variant, r.strategy, params_text(r.kernel_params)),
    ]
    unmatched = dict(enumerate(old.results))
    partners: dict[int, Result] = {}
    for key in keys:
        waiting: dict[Hashable, list[int]] = {}
        for index, result in unmatched.items():
            waiting.setdefault(key(result), []).append(index)
        for index, result in enumerate(new.results):
            if index not in partners and waiting.get(key(result)):
                partners[index] = unmatched.pop(waiting[key(result)].pop(0))
    pairs: list[tuple[Result | None, Result | None]] = [(partners.get(i), r) for i, r in enumerate(new.results)]
    return pairs + [(result, None) for result in unmatched.values()]


def _change(label: str, old: Result | None, new: Result | None, threshold: float) -> Change:
    if new and new.check.status in (Status.FAIL, Status.ERROR):
        return Change(label, old, new, None, f"{new.check.status}: {new.check.message}", failed=True)
    if not old or not new:
        return Change(label, old, new, None, "only in the new run" if new else "only in the old run")
    if not old.wall_us or not new.wall_us:
        return Change(label, old, new, None, f"not timed in both runs ({old.check.status}, then {new.check.status})")
    clock = shared_clock(old, new)
    ratio = speedup_ratio(old, new, clock, paired=False)
    speedup = Speedup(*ratio, statistics.verdict(ratio), clock, "old")
    slowdown = 1 / ratio.value - 1
    if slowdown * 100 <= threshold:
        return Change(label, old, new, speedup, "ok")
    if ratio.high is not None and ratio.high >= 1:
        return Change(label, old, new, speedup, f"{slowdown:.1%} slower, but within the variation between runs")
    return Change(label, old, new, speedup, f"regression: {slowdown:.1%} slower", failed=True)
