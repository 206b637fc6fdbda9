"""The columns of the results table, and which of them are shown."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from gpuprof.api.reports import Result
from gpuprof.api.wording import RESULT_COLUMNS, SPREAD_COLUMNS, Column, format_size
from gpuprof.ui import widgets
from gpuprof.ui.state import State

CASE = Column("case", "What sets this case apart from the others", lambda result: result.title)
MESSAGE = Column("message", "Why a case failed or could not run, and notes on how it ran", lambda r: r.message)
COLUMNS = (
    CASE,
    Column("size", "The params that size this case's problem, as it was run", format_size),
    *RESULT_COLUMNS,
    *(column for column in SPREAD_COLUMNS if column.title in ("minimum", "p95", "spread")),
    MESSAGE,
)
_RARELY_NEEDED = ("NMSE", "cosine", "encode", "batch", "minimum", "p95", "spread")
# In the order in which they give way to a narrow window.
_OPTIONAL = ("size", "cosine", "each step", "GFLOP/s", "max error", "NMSE", "wall", "GB/s", "limit")
_ADDED = "results/added_columns"
_REMOVED = "results/removed_columns"


class ColumnChoice:
    """The user's ticks, which are remembered. The other columns are shown where they tell something, and fit."""

    def __init__(self, state: State, changed: Callable[[], object]) -> None:
        self._state = state
        self._changed = changed
        self._added = set(state.remembered(_ADDED))
        self._removed = set(state.remembered(_REMOVED))

    def shown(self, results: Sequence[Result], widths: Mapping[str, int], room: int) -> list[str]:
        """Of the columns in `widths`, by title."""
        hidden = (_needless(results) | self._removed) - self._added
        titles = [title for title in widths if title not in hidden]
        # Without timestamps, wall time is the only time.
        kept = self._added if all(r.gpu_us or not r.wall_us for r in results) else {*self._added, "wall"}
        for title in _OPTIONAL:
            if title in titles and title not in kept and sum(widths[each] for each in titles) > room:
                titles.remove(title)
        return titles

    def fill_menu(self, menu: QMenu, shown: Collection[str], filled: Collection[str]) -> None:
        menu.setToolTipsVisible(True)
        menu.addAction("Show what fits", partial(self._choose, set(), set()))
        menu.addAction("Show all", partial(self._choose, {column.title for column in COLUMNS}, set()))
        menu.addSeparator()
        for column in COLUMNS[1:-1]:
            is_shown = column.title in shown
            action = menu.addAction(column.title, partial(self._toggle, column.title, is_shown))
            action.setToolTip(widgets.tooltip(column.about))
            action.setCheckable(True)
            action.setChecked(is_shown)
            action.setEnabled(column.title in filled)

    def _toggle(self, title: str, is_shown: bool) -> None:
        if is_shown:
            self._choose(self._added - {title}, self._removed | {title})
        else:
            self._choose(self._added | {title}, self._removed - {title})

    def _choose(self, added: set[str], removed: set[str]) -> None:
        self._added = added
        self._removed = removed
        self._state.remember(_ADDED, sorted(added))
        self._state.remember(_REMOVED, sorted(removed))
        self._changed()


def _needless(results: Sequence[Result]) -> set[str]:
    """An error as a whole matters where a bound is set on it."""
    titles = set(_RARELY_NEEDED)
    outputs = [output for result in results for output in result.check.outputs]
    if any(output.max_nmse is not None for output in outputs):
        titles.remove("NMSE")
    if any(output.min_cosine is not None for output in outputs):
        titles.remove("cosine")
    if not results:
        titles |= {"vs first adapter", "each step"}
    return titles
