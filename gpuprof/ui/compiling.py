"""Compiles as the user types, on an engine of its own, so that it never waits behind a run."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from gpuprof.api import live, service
from gpuprof.api.adapters import SIMULATOR, choice_of
from gpuprof.api.jobs import Compiled, Engine, Event, Finished, Job, Stopped
from gpuprof.api.kernels import Kernel, file_of, wgsl_files
from gpuprof.api.machines import PAIR
from gpuprof.api.options import Request
from gpuprof.api.reports import Status
from gpuprof.errors import Diagnostic, Error
from gpuprof.ui.mailbox import Mailbox, describe_error
from gpuprof.ui.state import State

DELAY_MS = 150
# A stale compile is left to finish, which is quicker than replacing its worker, unless it has run this long.
PATIENCE_S = 2.0


class Compiling(QObject):
    # The variant in front has compiled, or has failed to.
    settled = Signal(bool)

    def __init__(self, state: State, mailbox: Mailbox) -> None:
        super().__init__()
        self.state = state
        self.mailbox = mailbox
        self.engine = Engine()
        self._job: Job[None] | None = None
        self._working: tuple[Job[None], float] | None = None
        self._timer = QTimer(self, singleShot=True, interval=DELAY_MS)
        self._timer.timeout.connect(self.now)
        state.documents.changed.connect(self.soon)
        state.setup_changed.connect(self.soon)

    def soon(self) -> None:
        self._job = None
        self._timer.start()

    def now(self) -> None:
        self._timer.stop()
        state = self.state
        if (working := self._working) and time.monotonic() - working[1] > PATIENCE_S and state.adapters:
            working[0].stop()
        try:
            request = state.request("compile", [])
        except Error as error:
            self._job = None
            self._fail(error)
            return
        # A paired browser serves one engine, which is the one that runs.
        if request.selection.adapters[0] == PAIR:
            stand_in = choice_of(0) if state.adapters else SIMULATOR
            request = replace(request, selection=replace(request.selection, adapters=[stand_in]))
        self._job = self.engine.submit(partial(self._compile, request, state.focused_variant), self._hear)

    def list_adapters(self) -> None:
        def hear(_: int, event: Event) -> None:
            if isinstance(event, Finished) and not isinstance(event.error, Stopped):
                self.mailbox.post(partial(self._take_adapters, event))

        service.start_adapters(self.engine, hear)

    def close(self) -> None:
        self._timer.stop()
        self.engine.close()

    def _take_adapters(self, event: Finished) -> None:
        if event.error:
            # Its notes are about the command line.
            reason = event.error.diagnostic.message if isinstance(event.error, Error) else describe_error(event.error)
            self.state.no_adapter = reason[:1].upper() + reason[1:]
        else:
            self.state.adapters = event.value.adapters
            self.state.no_dawn = event.value.no_dawn
        self.state.adapters_listed.emit()
        self.state.adapters_changed.emit()

    def _post(self, number: int, letter: Any, *arguments: Any) -> None:
        """Answers about older text are dropped."""
        self.mailbox.post(lambda: self._job and self._job.number == number and letter(*arguments))

    def _compile(self, request: Request, first: str, job: Job[None]) -> None:
        """On the engine's thread."""
        self._working = job, time.monotonic()
        try:
            (kernel,) = request.load()
            self._post(job.number, self._take_kernel, kernel)
            order = sorted(kernel.variants, key=lambda name: name != first)
            for variant, compiled in live.compile_variants(job, request.with_kernels([kernel]), order):
                self._post(job.number, self._take_compiled, variant, compiled, variant == order[0])
                if self._job and self._job.number > job.number:
                    return
        finally:
            self._working = None

    def _hear(self, number: int, event: Event) -> None:
        if isinstance(event, Finished) and event.error and not isinstance(event.error, Stopped):
            self._post(number, self._fail, event.error)

    def _fail(self, error: BaseException) -> None:
        problems = error.diagnostics if isinstance(error, Error) else (Diagnostic(describe_error(error)),)
        self.state.load_problems = problems
        self._show_files_of(problems)
        self.state.compiled_changed.emit()
        self.settled.emit(False)

    def _show_files_of(self, problems: Sequence[Diagnostic]) -> None:
        """A mistake in a prelude or an import can keep a bare file from loading, and must still be within reach."""
        state = self.state
        named = dict.fromkeys(Path(problem.location.path) for problem in problems if problem.location)
        closed = [path for path in named if path.is_absolute() and path not in state.open_paths]
        if opened := [path for path in closed if state.documents.open(path)]:
            state.open_paths = [*state.open_paths, *opened]
            state.files_changed.emit()

    def _take_kernel(self, kernel: Kernel) -> None:
        state = self.state
        if kernel.part_of and not state.kernel:
            state.setup.onnx = True  # It was cut from a model to be raced against that.
        state.kernel = kernel
        state.compiled = {name: compiled for name, compiled in state.compiled.items() if name in kernel.variants}
        self._show_files()
        state.kernel_changed.emit()

    def _take_compiled(self, variant: str, compiled: Compiled, first: bool) -> None:
        state = self.state
        if not compiled.check.runnable and not any(d.severity == "error" for d in compiled.diagnostics):
            failed = compiled.check.status is Status.ERROR
            text = f"{variant}{'' if failed else ' cannot run'}: {compiled.check.message}"
            reason = Diagnostic(text, None, "error" if failed else "warning")
            compiled = replace(compiled, diagnostics=(*compiled.diagnostics, reason))
        state.compiled[variant] = compiled
        state.load_problems = ()
        self._show_files()
        state.compiled_changed.emit()
        if first:
            self.settled.emit(compiled.check.runnable)

    def _show_files(self) -> None:
        state = self.state
        kernel = self.state.kernel
        assert kernel
        imports = sorted(Path(path) for compiled in state.compiled.values() for path in compiled.texts)
        wanted = dict.fromkeys([*wgsl_files(kernel), file_of(kernel.path), *kernel.python_files, *imports])
        # A file with edits keeps its tab, even while a mistake hides the import that brought it.
        wanted |= {p: None for p in state.open_paths if state.documents.items[p].modified or (p == state.current_path)}
        paths = [path for path in wanted if state.documents.open(path)]
        if paths != state.open_paths:
            first_load = (
                state.open_paths == [state.target_file] and not state.documents.items[state.target_file].modified
            )
            state.open_paths = paths
            if first_load or state.current_path not in paths:
                state.current_path = next(iter(paths), None)
            state.files_changed.emit()
