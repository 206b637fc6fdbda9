"""Whose counts are shown, and which count is painted, where the user has not said."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.api.reports import Result
from gpuprof.api.wording import COUNT_COLUMNS, CountColumn
from gpuprof.ui.rows import Row

AUTOMATIC = "automatic"
NO_HEAT = "none"
_COLUMNS = {column.title: column for column in COUNT_COLUMNS}
# By a finding's code, the count that shows it best.
_EVIDENCE = {
    "uncoalesced": "sectors/ideal",
    "bank-conflict": "wavefronts/ideal",
    "contended-atomics": "per address",
    "divergent": "active",
    "repeated-loads": "read",
    "slow-loads": "read",
    "costly-store": "written",
    "costly-barrier": "barriers",
    "costly-function": "flops",
}


def nearest_row(rows: Sequence[Row], path: str, last: Row | None) -> Row | None:
    """One that uses the file. A file that variants share does not change the variant from that of `last`."""

    def nearness(row: Row) -> tuple[bool, ...]:
        is_as_before = last is not None and row.result.variant == last.result.variant
        return path in row.result.sources, path in row.counted_paths, row.result.counts is not None, is_as_before

    return max(reversed(rows), key=nearness, default=None)


def heat_column(choice: str, result: Result) -> CountColumn | None:
    """A stored choice that names no count is taken as automatic."""
    if choice == NO_HEAT:
        return None
    first_code = next((finding.code for finding in result.findings if finding.location), "")
    return _COLUMNS.get(choice) or _COLUMNS[_EVIDENCE.get(first_code, "executions")]
