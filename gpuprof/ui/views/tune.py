"""A search: how far it is, its best so far, what that gains, and a button that puts it into the manifest."""

from __future__ import annotations

from PySide6.QtWidgets import QProgressBar, QWidget

from gpuprof.api.applying import apply_winner, changes_for
from gpuprof.api.choices import spell
from gpuprof.api.reports import Command, Verdict
from gpuprof.api.winners import Contest, contests, find_defaults, gain
from gpuprof.api.wording import format_speedup, format_time
from gpuprof.errors import Error, Location
from gpuprof.ui import widgets
from gpuprof.ui.marks import marks_of
from gpuprof.ui.rows import Row
from gpuprof.ui.views.base import View
from gpuprof.ui.views.parallel import ParallelPlot

NO_SEARCH = "Press F7 to search the manifest's `tune` values for the fastest."
NOTHING_TO_SEARCH = "Give the manifest values to try, such as tune = { WG = [64, 128, 256] }, and press F7."


class TuneView(View):
    title = "Tune"

    def build(self) -> None:
        self.contest = self.chooser("Contest", [], "Each size and adapter has a winner of its own")
        self.progress = widgets.named(QProgressBar(textVisible=False), "Search")
        self.progress.setMaximumSize(120, 10)
        self.count = widgets.named(widgets.label(), "Tried")
        self.count.setMinimumWidth(60)
        self.add_controls(self.contest, self.progress, self.count)
        self.best = widgets.named(widgets.label(wrap=True), "Best")
        font = self.best.font()
        font.setBold(True)
        self.best.setFont(font)
        self.gain = widgets.named(widgets.label(wrap=True), "Gain")
        self.apply = widgets.button("Apply", self._apply)
        self.headline = QWidget()
        widgets.row(widgets.column(self.best, self.gain, spacing=2), self.apply, parent=self.headline).setStretch(0, 1)
        self.body.insertWidget(1, self.headline)
        self.canvas = self.add_page(ParallelPlot("Tune plot"))
        self.point_at_cases(self.canvas, self.canvas.find_line)
        state = self.state
        for signal in (state.activity_changed, state.kernel_changed, state.documents.changed):
            signal.connect(self.redraw_soon)
        self._winner: Row | None = None
        self._followed: Row | None = None

    @property
    def _is_searching(self) -> bool:
        return self.state.running and self.state.search_progress is not None

    def _searched_rows(self) -> list[Row]:
        """Until a search has its first row, the last run's report is still there."""
        report = self.state.report
        if self._is_searching:
            return [] if report else self.state.rows
        return self.state.rows if report and report.command == Command.TUNE else []

    def draw(self) -> QWidget | str:
        state = self.state
        rows = self._searched_rows()
        found = contests([row.result for row in rows], state.report.winners if state.report and rows else ())
        self._show_count(rows)
        self._offer(found, rows)
        self.headline.setVisible(bool(found))
        if not found:
            return self._why_none()
        contest = found[self.contest.currentIndex()]
        own = self.picture([rows[index] for index in contest.indices], lambda row: not self._is_waiting(row))
        if not own:
            self.headline.hide()
            return self._why_none()
        winners = [rows[index] for index in contest.winners]
        best = None if contest.best is None else rows[contest.best]
        if self.singled_out in winners:
            best = self.singled_out
        defaults = self._defaults(best, own) if best else None
        self._write_headline(contest, best, winners)
        self.gain.setText(self._describe_gain(contest, best, defaults) if best else "")
        self._offer_apply(best if best in winners else None)
        marks = marks_of(state)
        self.canvas.start(state.theme)
        selected = None if self.singled_out is best else self.singled_out
        roles = {"selected": selected, "best": best, "defaults": defaults}
        self.canvas.draw_search({row: marks[row] for row in own}, contest.clock, roles)
        self.explain("A line is one configuration. The fastest quarter are in full colour.")
        return self.canvas

    def _is_waiting(self, row: Row) -> bool:
        """It has been checked, and its turn to be timed is still to come."""
        return self._is_searching and row.result.check.runnable and not row.result.wall_us

    def _why_none(self) -> str:
        if self._is_searching:
            return "Waiting for the first configurations…"
        kernel = self.state.kernel
        return (
            NO_SEARCH if not kernel or any(variant.tune for variant in kernel.variants.values()) else NOTHING_TO_SEARCH
        )

    def _show_count(self, rows: list[Row]) -> None:
        self.progress.setVisible(self._is_searching)
        tried, total = self.state.search_progress or (0, 0)
        if self._is_searching:
            self.progress.setRange(0, total)
            self.progress.setValue(tried)
            self.count.setText(f"{tried:,} of {total:,} tried")
            return
        untimed = sum(not row.result.wall_us for row in rows)
        remark = f", of which {untimed:,} could not be timed" if untimed else ""
        self.count.setText(f"{len(rows):,} tried{remark}" if rows else "")

    def _offer(self, found: list[Contest], rows: list[Row]) -> None:
        """The choice follows a row that is newly selected."""
        current = None
        if (chosen := self.singled_out) is not self._followed and chosen in rows:
            current = next(contest.name for contest in found if rows.index(chosen) in contest.indices)
        self._followed = chosen
        widgets.refill(self.contest, [contest.name for contest in found], current)
        self.contest.setVisible(len(found) > 1)

    def _defaults(self, best: Row, rows: list[Row]) -> Row | None:
        found = find_defaults(best.result, [row.result for row in rows], best.texts)
        return next((row for row in rows if row.result is found), None)

    def _write_headline(self, contest: Contest, best: Row | None, winners: list[Row]) -> None:
        if not best or not (estimate := best.result.estimate(contest.clock)):
            self.best.setText("Nothing is timed yet." if self._is_searching else "No configuration is sound and timed.")
            return
        result = best.result
        values = [f"{name}={spell(result.params[name])}" for name in result.own_params]
        rank = "Best so far" if not winners else "Best" if best is winners[0] else "Tied with the best"
        self.best.setText(f"{rank}: {' '.join([result.variant, *values])}, {format_time(estimate.median)}")
        if len(winners) > 1:
            self.hint = f"The first {len(winners)} tie: select any of them to apply it."

    def _describe_gain(self, contest: Contest, best: Row, defaults: Row | None) -> str:
        if not defaults:
            return f"The defaults {'have not been timed yet' if self._is_searching else 'were not among those tried'}."
        if defaults is best:
            return "These are the defaults."
        if not (estimate := defaults.result.estimate(contest.clock)):
            return "" if defaults.result.check.runnable else f"The defaults have no time: {defaults.result.outcome}."
        if not (speedup := gain(best.result, defaults.result)):
            return "Its outputs or its batches differ from those of the defaults, so the two are not compared."
        is_apart = best.result.group != defaults.result.group and speedup.verdict is Verdict.FASTER
        caveat = " They were timed in different rounds." if is_apart else ""
        return f"Against the defaults' {format_time(estimate.median)}: {format_speedup(speedup)}.{caveat}"

    def _offer_apply(self, winner: Row | None) -> None:
        self._winner = winner
        changes = {}
        kernel = self.state.kernel
        about = "Only a finished search has a winner, as its finalists must be sanitized and timed again"
        if winner and kernel:
            try:
                changes = changes_for(kernel, winner.result)
                values = ", ".join(f"{name} = {spell(value)}" for name, value in changes.items())
                about = f"Set {values} in {kernel.path.name}" if changes else "The manifest has these values"
            except Error as error:
                about = error.diagnostic.message
        self.apply.setEnabled(bool(changes))
        self.apply.setToolTip(widgets.tooltip(about))

    def _apply(self) -> None:
        state = self.state
        path = state.target_file
        if not self._winner:
            return
        try:
            applied = apply_winner(path, state.documents.items[path].text, state.documents.files(), self._winner.result)
        except Error as error:
            state.tell(f"Nothing was applied: {error}")
            return
        state.documents.set_text(path, applied.text)
        state.jump_requested.emit(Location(str(path), applied.line, 1))
        sentences = [f"The values are in {path.name}, unsaved. Undo takes them back."]
        if applied.underived:
            sentences.append(f"They replace the `derive` formula of {', '.join(applied.underived)} at every size.")
        if applied.presets:
            sentences.append(f"These presets still set their own: {', '.join(applied.presets)}.")
        state.tell(" ".join(sentences))
