"""A window beside the main one, with a job of its own, so that neither waits for the other."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit, QWidget

from gpuprof.api.jobs import Advanced, Engine, Event, Finished, Job, Listener, Printed, Stopped
from gpuprof.errors import Error, printable
from gpuprof.ui import widgets
from gpuprof.ui.flag_words import reword
from gpuprof.ui.mailbox import describe_error
from gpuprof.ui.workspace import Workspace

MOST_LINES = 5_000


def text_pane(name: str, empty: str) -> QPlainTextEdit:
    pane = widgets.named(QPlainTextEdit(readOnly=True, placeholderText=empty), name)
    pane.setMaximumBlockCount(MOST_LINES)
    return pane


class SideWindow(QWidget):
    def __init__(self, main: QWidget, workspace: Workspace, title: str) -> None:
        # With no parent, as many desktops would keep it in front of that.
        super().__init__()
        self.main = main
        self.workspace = workspace
        self.state = workspace.state
        self.setWindowTitle(f"{title} - gpuprof")
        self.status = widgets.label(wrap=True)
        self.output = text_pane("Output", "What it prints appears here.")
        self.stop_button = widgets.button("Stop", self.stop, "End what is running in this window")
        self.stop_button.setEnabled(False)
        self.job: Job[Any] | None = None
        self._engine: Engine | None = None
        self.resize(self.screen().availableSize().boundedTo(main.size() * 0.85))

    def bring_up(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()

    def open_kernel(self, folder: str) -> None:
        self.workspace.open(folder)
        self.main.raise_()
        self.main.activateWindow()

    def begin(self, start: Callable[[Engine, Listener], Job[Any]], then: Callable[[Any], object]) -> None:
        """`start` may raise Error. `then` gets what the job returns."""
        if self.job:
            return
        self._engine = self._engine or Engine()
        try:
            self.job = start(
                self._engine, lambda _, event: self.workspace.mailbox.post(partial(self._hear, event, then))
            )
        except Error as error:
            self.say(describe_error(error), is_bad=True)
            return
        self.output.clear()
        self.say("Starting…")
        self.set_busy(True)

    def export_csv(self, suggested: Path, write: Callable[[str], None]) -> None:
        if name := QFileDialog.getSaveFileName(self, "Export the table", str(suggested), "(*.csv)")[0]:
            try:
                write(name)
                self.say(f"Wrote {name}")
            except Error as error:
                self.say(describe_error(error), is_bad=True)

    def set_busy(self, is_busy: bool) -> None:
        self.stop_button.setEnabled(is_busy)

    def say(self, text: str, *, is_bad: bool = False) -> None:
        self.status.setText(printable(reword(text)))
        self.status.setStyleSheet(f"color: {self.state.theme.bad}" if is_bad else "")

    def stop(self) -> None:
        if self.job:
            self.job.stop()
            self.say("Stopping…")

    def _hear(self, event: Event, then: Callable[[Any], object]) -> None:
        if isinstance(event, Printed):
            self.output.moveCursor(self.output.textCursor().MoveOperation.End)
            self.output.insertPlainText(printable(event.text.replace("\r\n", "\n")))
        elif isinstance(event, Advanced):
            self.say(f"{event.text}: {event.share:.0%}" if event.share else f"{event.text}…")
        elif isinstance(event, Finished):
            self.job = None
            self.set_busy(False)
            if isinstance(event.error, Stopped):
                self.say("Stopped.")
            elif event.error:
                self.say(describe_error(event.error), is_bad=True)
            else:
                then(event.value)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.stop()

    def shut_down(self) -> None:
        self.close()
        if self._engine:
            self._engine.close()
        self.deleteLater()
