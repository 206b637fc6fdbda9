"""Check, Run, Explain, Tune and live mode: starts jobs, and brings their results into the state."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from gpuprof.api import live, service
from gpuprof.api.jobs import Advanced, Engine, Event, Finished, Job, Printed, Sampled, Searched, Stopped, Updated, View
from gpuprof.api.machines import PAIR, describe_compromises, pairing
from gpuprof.api.options import Request
from gpuprof.api.reports import Command, Diagnosis, Report
from gpuprof.api.trust import FoldersNotAllowed, vetted
from gpuprof.api.wording import case_labels
from gpuprof.errors import Error
from gpuprof.ui.flag_words import reworded
from gpuprof.ui.mailbox import Mailbox, describe_error
from gpuprof.ui.rows import Data, Row, Series, to_array
from gpuprof.ui.setup import Setup
from gpuprof.ui.state import State

# Buffers kept for the Check view. Past this, the earliest cases lose theirs.
VIEW_BYTES = 256 * 2**20
PRINTED_CHARACTERS = 20_000
WARNING = "gpuprof: warning: "
# What the notice that holds a browser's address is about, so that it goes when its run ends.
PAIRING = Path("<pairing>")
TRUSTED = "trusted_folders"


class Running(QObject):
    diagnosed = Signal(Diagnosis)

    def __init__(self, state: State, mailbox: Mailbox) -> None:
        super().__init__()
        self.state = state
        self.mailbox = mailbox
        self.engine = Engine()
        self._job: Job[Any] | None = None
        self._again: Callable[[], object] = self.stop
        # The folder of the last question of trust.
        self._asked_about: Path | None = None
        self._has_rows = False
        # While the job is the debugger's, what is told how it ends.
        self._debugger: Callable[[Finished], None] | None = None
        self._setup = deepcopy(state.setup)
        # The text of each open file as the job began, by its key.
        self._texts: dict[str, str] = {}
        state.documents.changed.connect(self._on_edit)

    def start(self, command: Command, save_outputs: Path | None = None) -> None:
        pin = self.state.pin if command == Command.RUN else None

        def work(request: Request, job: Job[Any]) -> Report:
            return live.perform(job, replace(request, save_outputs=save_outputs), pin)

        self.submit(command, work, partial(self.start, command, save_outputs))
        if self.state.running and not save_outputs:
            self.state.command_started.emit(command)

    def export_page(self, path: Path) -> None:
        def work(request: Request, job: Job[Any]) -> str:
            service.export_page(job, request, path)
            return f"Wrote {path}"

        self.submit("export", work, partial(self.export_page, path))

    def submit(
        self,
        command: str,
        work: Callable[[Request, Job[Any]], object],
        again: Callable[[], object],
        is_live: bool = False,
    ) -> None:
        state = self.state
        try:
            request = state.request(command, [] if is_live else None)
        except Error as error:
            state.tell(str(error))
            return
        self._submit(request, work, again, is_live)

    def debug(
        self,
        work: Callable[[Request, Job[Any]], object],
        again: Callable[[], object],
        then: Callable[[Finished], None],
        setup: Setup,
    ) -> None:
        """`then` is called once, and later, however the job ends. It shows any error."""
        try:
            request = self.state.request(Command.CHECK, [], setup)
        except Error as error:
            self.abandon()
            self.mailbox.post(partial(then, Finished(error=error)))
            return
        self._submit(request, work, again, is_live=False)
        self._debugger = then

    def _tell_debugger(self, event: Finished) -> None:
        if then := self._debugger:
            self._debugger = None
            then(event)

    def _submit(
        self, request: Request, work: Callable[[Request, Job[Any]], object], again: Callable[[], object], is_live: bool
    ) -> None:
        trusted = self.state.remembered(TRUSTED)
        self._again = again
        self._begin(lambda: self.engine.submit(lambda job: work(vetted(request, trusted), job), self._hear), is_live)

    def diagnose(self) -> None:
        self._begin(partial(service.start_doctor, self.engine, self.state.adapter_choices, self._hear), is_live=False)

    def _begin(self, start: Callable[[], Job[Any]], is_live: bool) -> None:
        state = self.state
        self.stop()
        self._tell_debugger(Finished(error=Stopped()))
        state.is_timing_an_edit = is_live
        state.search_progress = None
        self._has_rows = False
        state.running = True
        state.printed = ""
        self._setup = deepcopy(state.setup)
        self._texts = {document.key: document.text for document in state.documents.items.values()}
        self._job = start()
        state.dismiss()
        state.set_activity("Starting")

    def stop(self) -> None:
        if self._job:
            self._job.stop()

    def abandon(self) -> None:
        """For another kernel, or a saved report."""
        self.stop()
        self._tell_debugger(Finished(error=Stopped()))
        if self._asked_about:
            self.state.dismiss_about(self._asked_about)
        self._job = None
        self.state.running = self.state.is_timing_an_edit = False
        self.state.set_activity("")

    def close(self) -> None:
        self.engine.close()

    def pin(self) -> bool:
        state = self.state
        try:
            state.pin = live.Pin(live.single_case(state.request(Command.RUN, []), state.focused_variant))
        except Error as error:
            state.tell(f"Nothing was pinned: {error}")
            return False
        state.set_verdict("")
        return True

    def unpin(self) -> None:
        self.state.pin = None
        self.set_live(False)

    def set_live(self, on: bool) -> None:
        state = self.state
        state.live = on and (state.pin is not None or self.pin())
        state.set_verdict("")
        self._keep_warm()
        self.on_compiled(True)

    def on_compiled(self, succeeded: bool) -> None:
        state = self.state
        pin = self.state.pin
        variant = self.state.focused_variant
        # An edit never interrupts a run that the user asked for.
        if not state.live or not pin or (state.running and not state.is_timing_an_edit):
            return
        if not succeeded:
            state.set_verdict("It does not compile")
            return

        def work(request: Request, job: Job[Any]) -> Report:
            return live.time_edit(job, request, pin, variant)

        self.submit(Command.RUN, work, partial(self.on_compiled, True), is_live=True)

    def _on_edit(self) -> None:
        if self.state.live:
            self._keep_warm()

    def _keep_warm(self) -> None:
        live.keep_warm(self.engine, self.state.adapter_choices[0], self.state.live)

    def _hear(self, number: int, event: Event) -> None:
        """On the engine's thread, where turning samples into arrays cannot stall the window."""
        arrays: list[Data] = []
        if isinstance(event, Sampled | Updated):
            arrays = [to_array(event.samples if isinstance(event, Sampled) else event.result.samples)]
        elif isinstance(event, Finished) and isinstance(event.value, Report):
            arrays = [to_array(result.samples) for result in event.value.results]
        self.mailbox.post(lambda: self._take(event, arrays) if self._job and self._job.number == number else None)

    def _take(self, event: Event, arrays: list[Data]) -> None:
        state = self.state
        if isinstance(event, Advanced):
            state.set_activity(event.text, event.share)
        elif isinstance(event, Searched):
            state.search_progress = event.tried, event.total
            state.activity_changed.emit()
        elif isinstance(event, Printed):
            state.printed = (state.printed + event.text)[-PRINTED_CHARACTERS:]
            state.compiled_changed.emit()
            self._notice(event)
        elif isinstance(event, Updated):
            self._update(event, arrays[0])
        elif isinstance(event, Sampled):
            row = state.rows[event.index]
            row.batch = event.samples[0].batch
            (row.warm_up if event.warm_up else row.samples).extend(arrays[0])
            state.samples_arrived.emit()
        elif isinstance(event, Finished):
            self._finish(event, arrays)

    def _notice(self, event: Printed) -> None:
        """The engine's own words must be seen. What the user's Python prints stays under the editor."""
        state = self.state
        if PAIR in state.adapter_choices and (address := pairing().url) in event.text:
            copy = partial(QGuiApplication.clipboard().setText, address)
            state.tell(event.text.strip(), {"Copy the address": copy, "OK": None}, PAIRING)
        # A notice that came and went with each live edit would shift the text that is being typed.
        elif event.to_stderr and event.text.startswith(WARNING) and not state.is_timing_an_edit:
            state.tell(f"Warning: {event.text.removeprefix(WARNING).strip()}")

    def _update(self, event: Updated, samples: Data) -> None:
        state = self.state
        if not self._has_rows:  # Until now the last results have stayed in view.
            self._has_rows = True
            state.rows = []
            state.selected = []
            state.report = None
            state.documents.stamps = {}
        if event.index == len(state.rows):
            stamps = state.documents.watch(event.result.other_files)
            state.rows.append(Row(event.result, event.index, setup=self._setup, stamps=stamps))
        if event.views is not None:
            self._keep_views(state.rows[event.index], event.views)
        row = state.rows[event.index]
        row.result = reworded(event.result)
        row.texts = {path: self._texts[key] for path, key in row.result.sources.items() if key in self._texts}
        row.samples = Series(samples)
        self._announce()

    def _keep_views(self, latest: Row, views: tuple[View, ...]) -> None:
        latest.views = views
        held = 0
        for row in reversed(self.state.rows):
            held += sum(view.values.nbytes + getattr(view.expected, "nbytes", 0) for view in row.views)
            row.views = row.views if held <= VIEW_BYTES or row is latest else ()

    def _announce(self) -> None:
        rows = self.state.rows
        for row, label in zip(rows, case_labels([row.result for row in rows]), strict=True):
            row.label = label
        self.state.results_changed.emit()

    def show_report(self, report: Report, arrays: list[Data]) -> None:
        state = self.state
        # A search reorders its rows, which keep their colours and buffers.
        known = {(row.result.title, row.result.adapter.description): row for row in state.rows} if self._job else {}
        state.rows = []
        state.report = report
        setup = self._setup if self._job else deepcopy(state.setup)
        for index, (result, samples) in enumerate(zip(report.results, arrays, strict=True)):
            row = known.pop((result.title, result.adapter.description), None) or Row(result, index, setup=setup)
            row.result = reworded(result)
            row.texts = report.texts(result)
            row.samples = Series(samples)
            row.batch = result.samples[0].batch if result.samples else 0
            state.rows.append(row)
        state.selected = [row for row in state.selected if row in state.rows]
        self._announce()

    def _finish(self, event: Finished, arrays: list[Data]) -> None:
        state = self.state
        report = event.value
        was_live = state.is_timing_an_edit
        state.running = state.is_timing_an_edit = False
        state.search_progress = None
        state.dismiss_about(PAIRING)
        stopped = isinstance(event.error, Stopped) or (isinstance(report, Report) and report.interrupted)
        remark = report if isinstance(report, str) else ""
        state.set_activity("Stopped" if stopped else remark)
        if isinstance(event.error, FoldersNotAllowed):
            self._ask_trust(event.error.folders)
        elif event.error and not stopped and not self._debugger:
            state.tell(describe_error(event.error))
        elif isinstance(report, Diagnosis):
            self.diagnosed.emit(report)
        elif isinstance(report, Report) and report.results:
            self.show_report(report, arrays)
            state.history_changed.emit()
            state.set_verdict(live.verdict(report) if was_live and not stopped else "", of_a_run=True)
            if failed := next((row for row in state.rows if row.result.check.device_failed), None):
                state.tell(f"{failed.label}: {failed.result.check.message}")
            if report.halted:
                state.tell(f"{report.halted[0].upper()}{report.halted[1:]}.")
            if compromises := describe_compromises(report):
                state.tell("\n".join(compromises))
        self._job = None
        self._tell_debugger(event)

    def _ask_trust(self, folders: list[str]) -> None:
        again = self._again

        def trust() -> None:
            self.state.remember(TRUSTED, [*self.state.remembered(TRUSTED), *folders])
            again()

        self._asked_about = Path(folders[0])
        question = f"This kernel runs Python from {' and '.join(folders)}, with all your rights. Allow that folder?"
        self.state.tell(question, {"Allow": trust, "Not now": None}, self._asked_about)
