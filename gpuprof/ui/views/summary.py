"""One case's answers, and the advice on it."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLabel, QWidget

from gpuprof.api.adapters import Implementation
from gpuprof.api.reports import Command
from gpuprof.api.wording import format_size
from gpuprof.ui import marks, widgets
from gpuprof.ui.look import Role, styled
from gpuprof.ui.rows import Row
from gpuprof.ui.summary.advice import advise
from gpuprof.ui.summary.answers import how_fast, how_near, is_it_right, overall
from gpuprof.ui.summary.cards import AdviceCard, AnswerCard, Wrapping
from gpuprof.ui.summary.machines import machines_html
from gpuprof.ui.summary.remedies import Remedies
from gpuprof.ui.summary.start import StartPage
from gpuprof.ui.views.base import View
from gpuprof.ui.workspace import Workspace

# In pixels.
LEAST_CARD_WIDTH = 135


class SummaryView(View):
    title = "Summary"

    def __init__(self, workspace: Workspace, start: StartPage) -> None:
        super().__init__(workspace.state)
        self.workspace = workspace
        self.start = start
        self.row: Row | None = None
        self.advice: list[AdviceCard] = []
        # What the advice was made from, as most redrawings change none of it.
        self._listed: object = None
        state = self.state
        for signal in (
            state.explained_changed,
            state.setup_changed,
            state.kernel_changed,
            state.activity_changed,
            state.documents.changed,
            state.documents.watched_changed,
        ):
            signal.connect(self.redraw_soon)

    def build(self) -> None:
        self.controls.setContentsMargins(0, 0, 0, 0)
        self.cases = widgets.combo("The case that is summed up", [], lambda _: self._choose_case())
        self.cases.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.cases.setMinimumWidth(80)
        self.about = widgets.label(quiet=True, wrap=True)
        self.again = styled(widgets.button("Stale: run again", self._repeat), Role.PRIMARY)
        self.again.setToolTip("The code, the data or the choices have changed since these results were made")
        self.overall = widgets.label(wrap=True)
        self.right = AnswerCard("Is it right?", "Its outputs against the reference, and the sanitizer's faults")
        self.fast = AnswerCard("How fast?", "The median time for an iteration, with its 95% interval")
        self.near = AnswerCard("How near its limit?", "Of memory, arithmetic and launches, the limit that is nearest")
        self.right.clicked.connect(partial(self._show_evidence, "Check"))
        self.fast.clicked.connect(lambda: self._show_evidence("Compare" if len(self.state.rows) > 1 else "Iterations"))
        self.near.clicked.connect(partial(self._show_evidence, "Roofline"))
        self.machines = widgets.named(QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True), "Machines")
        self.machines.setToolTip("Each case's median on each machine")
        self.lead = widgets.label(quiet=True)
        self._advice_column = widgets.column(spacing=6)
        head = widgets.row(self.cases, self.about, self.again, margin=0)
        head.setStretch(1, 1)
        answers = Wrapping([self.right, self.fast, self.near], LEAST_CARD_WIDTH)
        page = QWidget()
        parts = self.overall, head, answers, self.machines, self.lead, self._advice_column
        widgets.column(*parts, margin=8, spacing=6, parent=page).addStretch(1)
        self._answers_page = widgets.scrolling(page, "Answers")
        self._start_page = widgets.scrolling(self.start, "Ways to start")
        self.pages.addWidget(self._answers_page)
        self.pages.addWidget(self._start_page)

    def _choose_row(self) -> Row | None:
        """The case of the Lines view, unless a failure or a search's winner has more to say."""
        state = self.state
        if state.selected or (state.report and state.report.winners):
            return state.current

        def urgency(row: Row) -> tuple[bool, ...]:
            return bool(row.result.check.exit_code), row.result.check.runnable, row is state.explained

        return max(state.edited_rows or state.rows, key=urgency, default=None)

    def draw(self) -> QWidget | str:
        state = self.state
        if state.is_timing_an_edit and state.is_filling and self.row:
            return self._answers_page  # As it was, or it would blink at each edit.
        row = self.row = self._choose_row()
        if not row:
            return f"{state.activity}…" if state.running else self._start_page
        remedies = Remedies(self.workspace, row)
        # Other banks outdate the counts, and so the advice, though not the verdict or the time.
        is_advice_stale = state.counts_are_stale(row) if row.result.counts else state.is_stale(row)
        self._show_heading(row, is_advice_stale, can_run=remedies.kernel is not None)
        for card, ask in ((self.right, is_it_right), (self.fast, how_fast), (self.near, how_near)):
            answer = ask(row.result, state.is_filling)
            card.show_answer(answer.stale() if state.is_stale(row) else answer, state.theme)
        self.machines.setText(machines_html(state.report, state.theme) if state.report else "")
        self.machines.setVisible(bool(self.machines.text()))
        self.machines.setEnabled(not is_advice_stale)
        self._show_advice(remedies, is_advice_stale)
        return self._answers_page

    def _show_heading(self, row: Row, is_stale: bool, can_run: bool) -> None:
        state = self.state
        result = row.result
        widgets.refill(self.cases, [each.label for each in state.rows])
        for each, mark in marks.marks_of(state).items():
            self.cases.setItemIcon(state.rows.index(each), marks.icon(mark))
        self.cases.setCurrentIndex(state.rows.index(row))
        others = " Some are stale." if not is_stale and any(map(state.is_stale, state.rows)) else ""
        self.overall.setText((overall(state.edited_rows, state.report) + others).strip())
        self.overall.setVisible(bool(self.overall.text()))
        self.overall.setEnabled(not is_stale)
        # In live mode the next run is on its way, and a button that came and went would shift the page.
        offers_run = is_stale and can_run and not state.live and not state.running
        self.again.setVisible(offers_run)
        adapter = "software adapter" if result.adapter.software else result.adapter.title
        parts = ["Stale" if is_stale and not offers_run else "", result.kernel, format_size(result), adapter]
        self.about.setText(" · ".join(filter(None, parts)))
        self.about.setToolTip(widgets.tooltip(f"{result.title}\n{result.adapter.description}"))

    def _show_advice(self, remedies: Remedies, is_stale: bool) -> None:
        state = self.state
        result = remedies.result
        can_be_timed = result.adapter.implementation is not Implementation.SIMULATOR
        is_timing_next = can_be_timed and not state.is_filling and not result.time_us
        listed = [(advice, remedies.of(advice)) for advice in advise(result, is_timing_next)]
        if self._listed == (wanted := (listed, remedies.row, state.theme, state.is_filling, is_stale)):
            return
        self._listed = wanted
        self.lead.setText("Next, by stale results" if is_stale else "Next")
        widgets.empty(self._advice_column)
        self.advice = []
        for position, (advice, buttons) in enumerate(listed):
            if position == 1:
                self._advice_column.addWidget(widgets.label("Also", quiet=True))
            self.advice.append(AdviceCard(advice, buttons, state.theme, is_next=not position and not is_stale))
            self._advice_column.addWidget(self.advice[-1])
        if not listed:
            text = "Findings come when the run ends." if state.is_filling else "There are no findings on this case."
            self._advice_column.addWidget(widgets.label(text, quiet=True))

    def _choose_case(self) -> None:
        self.state.select(self.state.rows[self.cases.currentIndex() :][:1])

    def _show_evidence(self, title: str) -> None:
        if self.row:
            self.state.show_evidence(title, self.row)

    def _repeat(self) -> None:
        last = self.state.report.command if self.state.report else None
        self.workspace.running.start(next((command for command in Command if command == last), Command.RUN))
