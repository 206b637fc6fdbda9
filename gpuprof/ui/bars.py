"""The strips round the panels: notices above, and the status bar below."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QFrame, QProgressBar, QStatusBar, QWidget

from gpuprof.api.adapters import describe_choices
from gpuprof.ui import widgets
from gpuprof.ui.state import Notice, State

MAX_NOTICES = 3


class Notices(QFrame):
    def __init__(self, state: State) -> None:
        super().__init__()
        widgets.named(self, "Notices")
        self.state = state
        self._column = widgets.column(parent=self)
        self._lines: list[QWidget] = []
        state.notices_changed.connect(self._refresh)
        state.theme_changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        for line in self._lines:
            line.setParent(None)
            line.deleteLater()
        self._lines = []
        for notice in self.state.notices[-MAX_NOTICES:]:
            self._lines.append(line := QWidget())
            buttons = [widgets.button(choice, partial(self._answer, notice, choice)) for choice in notice.choices]
            widgets.row(widgets.label(notice.text, wrap=True), *buttons, margin=5, parent=line).setStretch(0, 1)
            self._column.addWidget(line)
        self.setStyleSheet(
            f"#Notices {{ background: {self.state.theme.notice} }} QLabel {{ color: {self.state.theme.text} }}"
        )
        self.setVisible(bool(self._lines))

    def _answer(self, notice: Notice, choice: str) -> None:
        self.state.dismiss(notice)
        if action := notice.choices[choice]:
            action()


class StatusBar(QStatusBar):
    def __init__(self, state: State) -> None:
        super().__init__()
        widgets.named(self, "Status")
        self.state = state
        self.activity = widgets.label()
        self.adapter = widgets.label(quiet=True)
        self.activity.setMinimumWidth(1)
        self.progress = widgets.named(QProgressBar(maximum=1000, textVisible=False), "Progress")
        self.progress.setFixedSize(160, 12)
        self.addWidget(self.activity, 1)
        self.addPermanentWidget(self.progress)
        self.addPermanentWidget(self.adapter)
        state.activity_changed.connect(self._show_activity)
        state.adapters_changed.connect(self._show_adapter)

    def _show_activity(self) -> None:
        self.activity.setText(self.state.activity)
        self.activity.setToolTip(widgets.tooltip(self.state.activity))
        self.progress.setVisible(self.state.running)
        self.progress.setValue(round(self.state.progress * 1000))

    def _show_adapter(self) -> None:
        self.adapter.setText(describe_choices(self.state.adapter_choices, self.state.adapters))
