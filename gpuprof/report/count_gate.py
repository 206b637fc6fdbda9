"""Two runs' counts, case by case. They have no noise, so any rise is the code's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuprof.errors import Location
from gpuprof.report.count_text import format_count, name_lines
from gpuprof.report.counts import Counts, Tally
from gpuprof.report.records import Result

_ALL_OPS = "all ops, with idle lanes"
# One of these may rise as another falls, so they fail only with the whole.
_KINDS_OF_OPS = ("flops", "integer ops")
# Each is a cost that no removal of work can raise. Executions are not, as a statement split in two doubles them.
_OF_LINES: dict[str, Callable[[Tally], float]] = {
    "flops": lambda tally: tally.flops,
    "special ops": lambda tally: tally.special_ops,
    "integer ops": lambda tally: tally.integer_ops,
    _ALL_OPS: lambda tally: tally.issued_ops + tally.issued_other_ops,
    "bytes read": lambda tally: tally.bytes_read,
    "bytes written": lambda tally: tally.bytes_written,
    "texture bytes": lambda tally: tally.texture_bytes,
    "sectors": lambda tally: tally.sectors,
    "wavefronts": lambda tally: tally.wavefronts,
    "atomics": lambda tally: tally.atomics,
    "barriers": lambda tally: tally.barriers,
}
_DISTINCT = "distinct bytes"
_QUEUES = "atomics queued at an address"


class CountChange(NamedTuple):
    name: str
    old: float
    new: float
    regressed: bool
    # Of a regression: the line that has most of that count now, among those where it has risen.
    where: str = ""

    @property
    def cells(self) -> tuple[str, ...]:
        change = f"{self.new / self.old - 1:+,.1%}" if self.old else "from none"
        outcome = f"regression, most at {self.where}" if self.where else "regression" if self.regressed else "ok"
        return self.name, format_count(self.old), format_count(self.new), change, outcome


def count_changes(old: Result, new: Result, threshold: float) -> Iterator[CountChange]:
    """Of the totals that differ. `threshold` is a percentage."""
    assert old.counts
    assert new.counts
    before, after = _totals(old, old.counts), _totals(new, new.counts)
    limit = 1 + threshold / 100
    if old.counts.is_estimate or new.counts.is_estimate:
        del after[_DISTINCT]  # A sample's is too rough.
    for name, amount in after.items():
        if amount != before[name]:
            regressed = amount > limit * before[name]
            if name in _KINDS_OF_OPS:
                regressed &= after[_ALL_OPS] > limit * before[_ALL_OPS]
            where = _where(old.counts, new.counts, name) if regressed else ""
            yield CountChange(name, before[name], amount, regressed, where)


def _totals(result: Result, counts: Counts) -> dict[str, float]:
    return {
        **{name: value(counts.total) for name, value in _OF_LINES.items()},
        _QUEUES: sum(_queue(access.tally) for access in counts.accesses),
        _DISTINCT: counts.distinct_bytes,
        "invocations": sum(scope.entry_lanes for scope in counts.scopes if not scope.within),
        "dispatches": result.work.dispatches,
        "bytes copied and cleared": result.work.transferred_bytes,
    }


def _queue(tally: Tally) -> int:
    """The atomics that wait at an address, behind the first."""
    return round(tally.contention or 1) - 1


def _where(old: Counts, new: Counts, name: str) -> str:
    """Lines move, so they are told by their text. The amounts of those that were edited come from nothing."""
    if not (value := {**_OF_LINES, _QUEUES: _queue}.get(name)):
        return ""
    before: dict[str, float] = {}
    for line in old.lines:
        before[line.text.strip()] = max(before.get(line.text.strip(), 0), value(line.tally))
    worst = max(new.lines, key=lambda line: value(line.tally) - before.get(line.text.strip(), 0))
    return name_lines([Location(worst.path, worst.line)], new.main_path)


def count_warnings(label: str, old: Result, new: Result) -> Iterator[str]:
    if not old.counts or not new.counts:
        return
    if old.counts.is_estimate or new.counts.is_estimate:
        yield f"the counts of {label} are estimates from a sample; --counts all makes them exact"
    if old.source_hash != new.source_hash and old.adapter.description != new.adapter.description:
        yield "the adapters differ, so code that asks for an adapter's features may differ too"
