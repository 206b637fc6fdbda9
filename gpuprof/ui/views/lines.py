"""One case's counts for each line, access, function, stage and buffer; and the totals of all the cases."""

from __future__ import annotations

from PySide6.QtWidgets import QTabWidget, QWidget

from gpuprof.api.reports import Counts
from gpuprof.api.wording import describe_counting
from gpuprof.errors import Location
from gpuprof.ui import widgets
from gpuprof.ui.counts import places, sheets
from gpuprof.ui.counts.accesses import AccessPage
from gpuprof.ui.counts.choosing import heat_column
from gpuprof.ui.counts.comparing import cases_sheet
from gpuprof.ui.counts.table import SheetTable
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State
from gpuprof.ui.views.base import MAX_CASES, View

NO_COUNTS = "Press F4 to count what each line does, and to measure what mending it would gain."


class LinesView(View):
    title = "Lines"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        for signal in (
            state.explained_changed,
            state.heat_changed,
            state.cursor_moved,
            state.setup_changed,
            state.activity_changed,
            state.documents.changed,
        ):
            signal.connect(self.redraw_soon)
        # What the tables were made from, as the cursor moves far more often than that changes.
        self._filled_from: tuple[Counts, object] | None = None

    def build(self) -> None:
        self.controls.setContentsMargins(0, 0, 0, 0)
        self.tabs = widgets.named(QTabWidget(documentMode=True), "Counts")
        self.lines = self._add_table("Lines", "Every count of every line")
        self.accesses = AccessPage(self.state)
        widgets.add_tab(
            self.tabs, self.accesses, "Accesses", "A picture of what neighbouring invocations ask for at once"
        )
        self.functions = self._add_table("Functions", "The totals of each function's own lines")
        self.stages = self._add_table("Stages", "The totals of each stage")
        self.buffers = self._add_table("Buffers", "The bytes requested of each, against the distinct bytes")
        self.cases = self._add_table("Cases", "The totals of the cases, side by side")
        self.tabs.currentChanged.connect(self.redraw_soon)
        self.pages.addWidget(self.tabs)

    def _add_table(self, title: str, about: str) -> SheetTable:
        table = SheetTable(f"Counts of the {title.lower()}", self.state)
        table.place_chosen.connect(self._reveal)
        table.place_opened.connect(self._go_to)
        widgets.add_tab(self.tabs, table, title, about)
        return table

    def _reveal(self, at: Location) -> None:
        if row := self.state.explained:
            places.reveal(self.state, row, at)

    def _go_to(self, at: Location) -> None:
        if row := self.state.explained:
            places.go_to(self.state, row, at)

    def draw(self) -> QWidget | str:
        state = self.state
        row = state.explained
        if not row or not (counts := row.result.counts):
            return self._why_no_counts(row)
        self._fill(row, counts)
        self.lines.select(places.line_at_cursor(state, row))
        if self.tabs.currentWidget() is self.accesses:
            self.accesses.show_row(row, counts)
        compared = self._compared()
        self.cases.show_sheet(cases_sheet(compared[:MAX_CASES]))
        self._offer(self.accesses, any(access.offsets for access in counts.accesses))
        self._offer(self.buffers, bool(counts.buffers))
        self._offer(self.cases, len(compared) > 1)
        if self.tabs.currentWidget() is self.cases:
            self._explain_cases(compared)
        else:
            stale = " (stale: F4 counts it again)" if state.counts_are_stale(row) else ""
            self.explain(f"Case {row.label}{stale}. {describe_counting(counts)}")
        if self.tabs.currentWidget() is self.functions:
            self.explain(" A function has only its own lines, and not those that it calls.")
        return self.tabs

    def _fill(self, row: Row, counts: Counts) -> None:
        first = heat_column(self.state.heat_choice, row.result)
        if self._filled_from != (counts, first):
            self._filled_from = counts, first
            self.lines.show_sheet(sheets.lines_sheet(counts, first))
            self.functions.show_sheet(sheets.parts_sheet("function", counts, counts.functions, first))
            self.stages.show_sheet(sheets.parts_sheet("stage", counts, counts.stages, first))
            self.buffers.show_sheet(sheets.buffers_sheet(counts))

    def _offer(self, page: QWidget, has_something: bool) -> None:
        # In live mode the cases arrive one by one after each edit, which must not take the user off their page.
        is_in_use = self.state.running and self.tabs.currentWidget() is page
        self.tabs.setTabVisible(self.tabs.indexOf(page), has_something or is_in_use)

    def _compared(self) -> list[Row]:
        """One selected case has nothing to be compared with, so then they all are."""
        state = self.state
        return [row for row in (state.selected if len(state.selected) > 1 else state.rows) if row.result.counts]

    def _explain_cases(self, rows: list[Row]) -> None:
        if len(rows) > MAX_CASES:
            self.explain(f"The first {MAX_CASES} of {len(rows)} cases; select others in the table. ")
        self.explain("Totals for one iteration. In brackets is the factor from the first case of the same size.")
        if any(row.result.counts and row.result.counts.is_estimate for row in rows):
            self.explain(" ≈ marks estimates, scaled up from a sample.")
        if any(map(self.state.counts_are_stale, rows)):
            self.explain(" Some are stale: F4 counts them again.")

    def _why_no_counts(self, row: Row | None) -> str:
        if row and row.result.uncounted:
            return f"{row.label} was not counted: {row.result.uncounted}"
        if self.state.running:
            return "Waiting for counts…"
        if row and not row.result.check.runnable:
            return f"{row.label} was not counted ({row.result.check.status}): {row.result.check.message}\n\n{NO_COUNTS}"
        return NO_COUNTS
