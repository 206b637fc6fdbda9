"""The control that ticks the adapters on which cases run."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QMenu, QToolButton

from gpuprof.api.adapters import BROWSER, SIMULATOR, choice_of
from gpuprof.api.machines import PAIR, Place
from gpuprof.ui import widgets
from gpuprof.ui.remote_machines import AddMachineDialog, RemoteMachines
from gpuprof.ui.state import State

# The ticked rows are stored by title, as their numbers change when a driver comes or goes.
SETTING = "adapters"
BROWSER_TITLE = "Browser"
PAIR_TITLE = "A browser that you open"
SIMULATOR_TITLE = "Simulator (checks, no times)"
# Release 0.1 stored one row's title under this key, and had a row for two adapters.
OLD_SETTING = "adapter"
OLD_PAIR = "The first adapter and the browser"
# A menu does not wrap its rows.
MAX_REASON_CHARACTERS = 90


class TickMenu(QMenu):
    """A click or Space ticks a row and leaves the menu open, so that several can be ticked."""

    def _tick(self, action: QAction | None) -> bool:
        if action is None or not action.isCheckable() or not action.isEnabled():
            return False
        action.trigger()
        return True

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        action = self.actionAt(event.position().toPoint())
        if action is not self.activeAction() or not self._tick(action):
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Space or not self._tick(self.activeAction()):
            super().keyPressEvent(event)


class AdapterPicker(QToolButton):
    def __init__(self, state: State) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        widgets.named(self, "Adapter")
        self.state = state
        self.rows = TickMenu("Run &on", self)
        self.rows.setToolTipsVisible(True)
        self.rows.triggered.connect(self._on_tick)
        self.setMenu(self.rows)
        self.setText("Looking for adapters…")
        # Both by the text that chooses the adapter, in the order of the list.
        self._titles: dict[str, str] = {}
        self._actions: dict[str, QAction] = {}
        self.machines = RemoteMachines(state, self)
        self.machines.changed.connect(self._fill)
        state.adapters_listed.connect(self._start)
        state.adapter_requested.connect(self._also_tick)

    def _start(self) -> None:
        self._fill()
        if not self.state.adapters and not self._remembered():
            instead = "Until then the simulator is ticked. It checks and debugs on the CPU, and has no times."
            self.state.tell(f"{self.state.no_adapter}\n{instead}")
        # Their numbers may have changed since they were listed.
        for place in {replace(Place.of(choice), adapter="") for choice in self.state.adapter_choices}:
            if place.host:
                self.machines.look_at(place)

    def _fill(self) -> None:
        self.rows.clear()
        self._titles = {}
        self._actions = {}
        for number, adapter in enumerate(self.state.adapters):
            self._add(choice_of(number), adapter.description)
        if self.state.no_dawn:
            self._add_reason(f"Dawn: {self.state.no_dawn}")
        self._add(BROWSER, BROWSER_TITLE)
        self._add(PAIR, PAIR_TITLE)
        self._add(SIMULATOR, SIMULATOR_TITLE)
        for machine in self.machines.machines.values():
            self.rows.addSeparator()
            for choice, title in machine.rows.items():
                self._add(choice, title)
        self.rows.addSeparator()
        self.rows.addAction("Add a remote machine…", self._add_machine)
        for host in self.machines.machines:
            # Later, as forgetting it removes the row that was clicked.
            forget = partial(QTimer.singleShot, 0, self, partial(self.machines.forget, host))
            self.rows.addAction(widgets.literal(f"Forget {host}"), forget)
        self._choose(self._remembered() or [choice_of(0) if self.state.adapters else SIMULATOR])

    def _add_machine(self) -> None:
        dialog = AddMachineDialog(self.machines, self.window())
        dialog.added.connect(lambda machine: self._keep(list(machine.rows)[:1]))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _also_tick(self, wanted: str) -> None:
        self._keep([choice for choice in self._titles if choice in (*self.state.adapter_choices, wanted)])

    def _add(self, choice: str, title: str) -> None:
        action = self.rows.addAction(widgets.literal(title))
        action.setCheckable(True)
        action.setToolTip(widgets.tooltip(title))
        self._titles[choice] = title
        self._actions[choice] = action

    def _add_reason(self, text: str) -> None:
        action = self.rows.addAction(widgets.literal(textwrap.shorten(text, MAX_REASON_CHARACTERS, placeholder="…")))
        action.setToolTip(widgets.tooltip(text))
        action.setEnabled(False)

    def _remembered(self) -> list[str]:
        """Those that are still there."""
        titles = self.state.remembered(SETTING) or self.state.remembered(OLD_SETTING)
        if titles == [OLD_PAIR]:
            titles = [next(iter(self._titles.values())), BROWSER_TITLE]
        # A second card of one model was once stored as "TITLE, number N".
        numbers = [title.rpartition(", number ")[2] for title in titles if ", number " in title]
        return [choice for choice, title in self._titles.items() if title in titles or choice in numbers]

    def _on_tick(self, action: QAction) -> None:
        if not action.isCheckable():
            return
        ticked = [choice for choice, action in self._actions.items() if action.isChecked()]
        # The last one cannot be unticked.
        self._keep(ticked or self.state.adapter_choices)

    def _keep(self, choices: list[str]) -> None:
        self.state.remember(SETTING, [self._titles[choice] for choice in choices])
        self._choose(choices)

    def _choose(self, choices: list[str]) -> None:
        for choice, action in self._actions.items():
            action.setChecked(choice in choices)
        self._describe([self._titles[choice] for choice in choices])
        if choices != self.state.adapter_choices:
            self.state.adapter_choices = choices
            self.state.adapters_changed.emit()
            self.state.setup_changed.emit()

    def _describe(self, titles: list[str]) -> None:
        if len(titles) == 1:
            text = titles[0]
            about = "Tick several adapters to compare them."
        else:
            text = f"{len(titles)} adapters"
            about = "Live mode and diagnostics use the first."
        # The spaces leave room for the arrow.
        self.setText(f"{widgets.literal(text)}  ")
        self.setToolTip(widgets.tooltip("\n".join([*titles, "", about])))
        self.setAccessibleDescription("; ".join(titles))
