"""The other machines that the window remembers, and the dialog that adds one."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from functools import partial

import msgspec
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from gpuprof.api import service
from gpuprof.api.adapters import choice_of
from gpuprof.api.jobs import Engine, Event, Finished, Printed
from gpuprof.api.machines import Place, machines_of
from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.flag_words import reword
from gpuprof.ui.mailbox import Mailbox, describe_error
from gpuprof.ui.state import State

# The digit is the number of its format.
SETTING = "machines1"


@dataclass(frozen=True)
class Machine:
    host: str
    python: str
    # Its adapters' descriptions, so that a start needs no login.
    titles: tuple[str, ...]

    @property
    def place(self) -> Place:
        return Place("", self.host, self.python)

    @property
    def rows(self) -> dict[str, str]:
        """By the text that chooses each."""
        return {self.place.choosing(choice_of(number)): title for number, title in enumerate(self.titles)}


class RemoteMachines(QObject):
    changed = Signal()
    # With its Machine.
    listed = Signal(object)
    # With its Place, and the reason.
    failed = Signal(object, str)

    def __init__(self, state: State, parent: QObject) -> None:
        super().__init__(parent)
        self.state = state
        self._mailbox = Mailbox(state.tell)
        self._mailbox.setParent(self)
        self._engines: set[Engine] = set()
        self.machines: dict[str, Machine] = {}
        for text in state.remembered(SETTING):
            with contextlib.suppress(msgspec.DecodeError):
                machine = msgspec.json.decode(text, type=Machine)
                self.machines[machine.host] = machine

    def look_at(self, place: Place) -> None:
        """On an engine of its own, as a login may take long."""
        engine = Engine()
        self._engines.add(engine)

        def hear(_: int, event: Event) -> None:
            if isinstance(event, Printed):
                self._mailbox.post(partial(self.state.tell, event.text.strip()))
            elif isinstance(event, Finished):
                self._mailbox.post(partial(self._take, engine, place, event))

        service.start_adapters(engine, hear, str(place))

    def give_up(self) -> None:
        while self._engines:
            self._engines.pop().close()

    def forget(self, host: str) -> None:
        del self.machines[host]
        self._store()

    def _take(self, engine: Engine, place: Place, event: Finished) -> None:
        if engine not in self._engines:
            return
        self._engines.remove(engine)
        engine.close()
        if event.error:
            reason = event.error.diagnostic.message if isinstance(event.error, Error) else describe_error(event.error)
            self.failed.emit(place, reason)
            return
        titles = tuple(adapter.description for adapter in event.value.adapters)
        self.machines[place.host] = machine = Machine(place.host, place.python, titles)
        self._store()
        self.listed.emit(machine)

    def _store(self) -> None:
        self.state.remember(SETTING, [msgspec.json.encode(machine).decode() for machine in self.machines.values()])
        self.changed.emit()


class AddMachineDialog(QDialog):
    """It stays open until the machine has answered, so that a mistake can be mended where it was made."""

    # With its Machine.
    added = Signal(object)

    def __init__(self, machines: RemoteMachines, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add a remote machine")
        self._machines = machines
        self._awaited: Place | None = None
        self.host = widgets.named(QLineEdit(placeholderText="server, or me@server"), "Destination")
        self.host.setToolTip("What you would type after ssh. Your keys, agent, config and jump hosts all apply.")
        self.python = widgets.named(QLineEdit(placeholderText="python3"), "Python there")
        self.python.setToolTip("The Python that has gpuprof on that machine, such as ~/gpuprof/.venv/bin/python.")
        self.message = widgets.label("It needs the same gpuprof, and a login by key. No password is kept.", wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.connect_button = buttons.addButton("Connect", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self._connect)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("&Destination", self.host)
        form.addRow("&Python there", self.python)
        form.addRow(self.message)
        form.addRow(buttons)
        self.setMinimumWidth(480)
        machines.listed.connect(self._on_listed)
        machines.failed.connect(self._on_failed)
        self.rejected.connect(machines.give_up)

    def _connect(self) -> None:
        try:
            (place,) = machines_of(
                {"host": self.host.text().strip(), "host_python": self.python.text().strip() or None}
            )
            if not place.host:
                raise Error("this machine's adapters are in the list already")
        except Error as error:
            self._say(str(error))
            return
        self._awaited = place
        self.connect_button.setEnabled(False)
        self._say(f"Connecting to {place.host}…")
        self._machines.look_at(place)

    def _say(self, text: str) -> None:
        self.message.setText(reword(text))
        self.adjustSize()

    def _on_listed(self, machine: Machine) -> None:
        if machine.place == self._awaited:
            self._awaited = None
            self.added.emit(machine)
            self.accept()

    def _on_failed(self, place: Place, reason: str) -> None:
        if place == self._awaited:
            self._awaited = None
            self.connect_button.setEnabled(True)
            self._say(reason)
