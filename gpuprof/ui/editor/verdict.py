"""The line under the editor that says how the last edit compares with the pin."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from gpuprof.api.reports import Status, Verdict
from gpuprof.ui import widgets
from gpuprof.ui.counts.comparing import describe_changes
from gpuprof.ui.state import State


class VerdictLine(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.label = widgets.label(wrap=True)
        self.label.setAccessibleName("Live verdict")
        self.evidence = widgets.button("See why", self._show_evidence)
        self.evidence.setToolTip("Show the wrong elements in the Check view")
        widgets.row(self.label, self.evidence, margin=5, parent=self).setStretch(0, 1)
        documents = state.documents
        for signal in (state.live_changed, state.setup_changed, documents.changed, documents.watched_changed):
            signal.connect(self.refresh)
        state.theme_changed.connect(self.refresh)
        self.hide()

    def _show_evidence(self) -> None:
        self._state.select(self._state.rows[-1:])
        self._state.view_requested.emit("Check")

    def refresh(self) -> None:
        state = self._state
        theme = state.theme
        self.setVisible(state.pin is not None)
        if not state.pin:
            return
        pinned = state.pin.variant
        last = state.rows[-1] if state.rows and state.verdict and state.verdict_is_of_a_run else None
        waiting = "Edit, and the verdict appears here" if state.live else "Run compares with it"
        text = state.verdict or f"{pinned} is pinned as the baseline. {waiting}."
        colour = theme.quiet
        if last:
            outcome = last.result.speedup.verdict if last.result.speedup else Verdict.SLOWER
            colour = {Verdict.FASTER: theme.good, Verdict.SLOWER: theme.bad}.get(outcome, theme.text)
            if last.result.check.exit_code:
                colour = theme.bad
            if last.result.variant != pinned:
                text += f" ({last.result.variant} against the pinned {pinned})"
            if changes := describe_changes(state.rows[0].result, last.result):
                text += f"\n{changes}"
            if state.is_stale(last):
                text = f"Stale: {text}"
                colour = theme.quiet
        self.evidence.setVisible(bool(last and last.result.check.status is Status.FAIL))
        self.label.setText(text)
        self.label.setStyleSheet(f"color: {colour}; font-weight: {600 if state.verdict else 400}")
