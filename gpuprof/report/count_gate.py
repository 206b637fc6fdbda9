"""Two runs' counts, case by case. They have no noise, so any rise is the code's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuprof.errors import Location
from gpuprof.report.count_text import format_count, name_lines
from gpuprof.report.counts import Counts, Tally
from gpuprof.report.records import Result

# Each is a cost. Executions are not, as a statement that is split in two doubles them.
GATED: dict[str, Callable[[Tally], float]] = {
    "flops": lambda tally: tally.flops,
    "integer ops": lambda tally: tally.integer_ops,
    "bytes read": lambda tally: tally.bytes_read,
    "bytes written": lambda tally: tally.bytes_written,
    "sectors": lambda tally: tally.sectors,
    "wavefronts": lambda tally: tally.wavefronts,
    "atomics": lambda tally: tally.atomics,
    "atomics for each address": lambda tally: tally.contention or 0,
    "barriers": lambda tally: tally.barriers,
    "lanes for each active one": lambda tally: 1 / (tally.active_share or 1),
}
_RATIOS = ("atomics for each address", "lanes for each active one")


class CountChange(NamedTuple):
    name: str
    old: float
    new: float
    regressed: bool
    # Of a regression: the line that has most of that count now, among those where it has risen.
    where: str = ""

    @property
    def cells(self) -> tuple[str, ...]:
        spell = "{:,.2f}".format if self.name in _RATIOS else format_count
        change = f"{self.new / self.old - 1:+,.1%}" if self.old else "from none"
        outcome = f"regression, most at {self.where}" if self.where else "regression" if self.regressed else "ok"
        return self.name, spell(self.old), spell(self.new), change, outcome


def count_changes(old: Counts, new: Counts, threshold: float) -> Iterator[CountChange]:
    """Of the counts that differ. `threshold` is a percentage."""
    for name, value in GATED.items():
        before, after = value(old.total), value(new.total)
        if before != after:
            regressed = after > before * (1 + threshold / 100)
            yield CountChange(name, before, after, regressed, _where(old, new, name) if regressed else "")


def _where(old: Counts, new: Counts, name: str) -> str:
    """Lines move, so they are told by their text. The amounts of those that were edited come from nothing."""
    if name in _RATIOS:
        return ""
    before: dict[str, float] = {}
    for line in old.lines:
        before[line.text.strip()] = max(before.get(line.text.strip(), 0), GATED[name](line.tally))
    worst = max(new.lines, key=lambda line: GATED[name](line.tally) - before.get(line.text.strip(), 0))
    return name_lines([Location(worst.path, worst.line)], new.main_path)


def count_warnings(label: str, old: Result, new: Result) -> Iterator[str]:
    if not old.counts or not new.counts:
        return
    if old.counts.is_estimate or new.counts.is_estimate:
        yield f"the counts of {label} are estimates from a sample; --counts all makes them exact"
    if old.source_hash != new.source_hash and old.adapter.description != new.adapter.description:
        yield "the adapters differ, so code that asks for an adapter's features may differ too"
