"""The findings on one case. One that is about a line leads to it."""

from __future__ import annotations

import html

from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QTextBrowser

from gpuprof.api.reports import Finding
from gpuprof.ui import widgets
from gpuprof.ui.counts import places
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State


class Findings(QTextBrowser):
    def __init__(self, state: State) -> None:
        super().__init__(openLinks=False)
        widgets.named(self, "Findings").setPlaceholderText("Findings on the selected case appear here after a run.")
        self.state = state
        self.setMinimumHeight(24)
        self._shown = ""
        self.anchorClicked.connect(self._on_link)
        for signal in (
            state.results_changed,
            state.selection_changed,
            state.explained_changed,
            state.setup_changed,
            state.documents.changed,
            state.theme_changed,
        ):
            signal.connect(self._refresh)

    def _row(self) -> Row | None:
        """The case of the Lines view, unless a failure or a search's winner has more to say."""
        state = self.state
        current = state.current
        if (
            current
            and not state.selected
            and (current.result.check.exit_code or (state.report and state.report.winners))
        ):
            return current
        return state.explained if state.explained in state.rows else current

    def _refresh(self) -> None:
        row = self._row()
        text = "".join(f"<p style='margin:0 0 3px 0'>{line}</p>" for line in (self._paragraphs(row) if row else ()))
        if text != self._shown:
            self._shown = text
            self.setHtml(text)

    def _paragraphs(self, row: Row) -> list[str]:
        theme = self.state.theme
        result = row.result
        lines = [self._describe(index, finding) for index, finding in enumerate(result.findings)]
        if result.message:
            colour = theme.bad if result.check.exit_code else theme.text
            lines.insert(0, f"<span style='color:{colour}'>{html.escape(result.message)}</span>")
        is_stale = self.state.counts_are_stale if result.counts else self.state.is_stale
        stale = " (stale)" if is_stale(row) else ""
        heading = f"Findings on {html.escape(row.label)}{stale}{'' if lines else ': none'}"
        return [f"<span style='color:{theme.quiet}'>{heading}</span>", *lines]

    def _describe(self, index: int, finding: Finding) -> str:
        theme = self.state.theme
        code = f"<b>{html.escape(finding.code)}.</b>"
        evidence = html.escape(finding.evidence)
        remedy = f"<span style='color:{theme.accent}'>{html.escape(finding.remedy)}</span>"
        if not finding.location:
            return f"{code} {evidence} {remedy}"
        # By its position, as several may share a code.
        return (
            f"<a href='{index}' style='color:{theme.text}; text-decoration:none'><u>{code}</u> {evidence}</a> {remedy}"
        )

    def _on_link(self, link: QUrl) -> None:
        if (row := self._row()) and (at := row.result.findings[int(link.toString())].location):
            places.go_to(self.state, row, at)
