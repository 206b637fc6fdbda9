"""Opening, saving, copying and restoring kernels, and opening reports."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from gpuprof.api import authoring, live
from gpuprof.api.capturing import is_capture
from gpuprof.api.choices import write_value
from gpuprof.api.files import absolute
from gpuprof.api.kernels import example_name, file_of, is_builtin, is_host, load_kernel, locate, split_line
from gpuprof.api.models import is_model
from gpuprof.api.reports import Command, Report, is_report
from gpuprof.errors import Error, Location
from gpuprof.ui.compiling import Compiling
from gpuprof.ui.debugger.asking import Asking
from gpuprof.ui.host_line import followed
from gpuprof.ui.mailbox import Mailbox
from gpuprof.ui.rows import Data, to_array
from gpuprof.ui.running import TRUSTED, Running
from gpuprof.ui.setup import HARDWARE_OPTIONS, Setup, counting_options
from gpuprof.ui.state import State
from gpuprof.ui.stepping import Stepping

RECENT = "recent"
MAX_RECENT = 10
# The options that belong to the user, and not to one kernel.
LASTING_OPTIONS = ("time", "timeout", "sanitize", "budget", "onnx_web", *HARDWARE_OPTIONS)


class Workspace(QObject):
    # With its path, for the window that shows such things.
    capture_opened = Signal(Path)
    model_opened = Signal(Path)

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.mailbox = Mailbox(state.tell)
        self.compiling = Compiling(state, self.mailbox)
        self.running = Running(state, self.mailbox)
        self.debugger = Asking(state, self.running)
        self.stepping = Stepping(state, self.running)
        state.step_requested.connect(self.stepping.ask)
        self.compiling.settled.connect(self.running.on_compiled)
        state.documents.recovered.connect(self._on_recovered)
        state.documents.conflicted.connect(self._on_conflict)
        state.documents.rewritten.connect(self._follow_line)
        state.documents.saved.connect(state.dismiss_about)
        state.documents.save_refused.connect(self._on_save_refused)
        state.setup.options = {name: str(state.settings.value(f"options/{name}", "")) for name in LASTING_OPTIONS}

    def open_first(
        self, target: str | None, include: Sequence[str], params: Mapping[str, str], prelude: Sequence[str]
    ) -> None:
        last = next((path for path in self.state.remembered(RECENT) if file_of(Path(path)).exists()), example_name())
        setup = self._fresh_setup()
        setup.params = dict(params)
        setup.options["include"] = os.pathsep.join(str(absolute(folder)) for folder in include)
        setup.options["prelude"] = os.pathsep.join(str(absolute(file)) for file in prelude)
        is_kernel = target and not (is_report(target) or is_model(target) or is_capture(Path(target)))
        self.open(target if target and is_kernel else last, setup)
        if target and not is_kernel:
            self.open(target)
        self.compiling.list_adapters()

    def _fresh_setup(self) -> Setup:
        return Setup(options={name: self.state.setup.options.get(name, "") for name in LASTING_OPTIONS})

    def open(self, target: str | Path, setup: Setup | None = None) -> None:
        """A kernel, a report, a capture or a model. Unsaved edits to the last kernel are kept for its next opening."""
        state = self.state
        if is_capture(Path(target)):
            self.capture_opened.emit(Path(target))
            return
        if is_model(target):
            self.model_opened.emit(absolute(target))
            return
        if is_report(target):
            self.mailbox.in_background(partial(_read_report, Path(target)), self._show_report)
            return
        try:
            path = locate(target)
            state.documents.files().read(file_of(path))
        except Error as error:
            state.tell(str(error))
            return
        self.running.abandon()
        self.debugger.end()
        state.dismiss()
        # A question about the last kernel's files would seem to be about this one's. Its edits are kept.
        for old in state.open_paths if path != state.target else ():
            state.dismiss_about(old)
        state.target = path
        state.kernel = None
        state.setup = setup or self._fresh_setup()
        state.documents.open(state.target_file)
        state.open_paths = [state.target_file]
        state.current_path = state.target_file
        state.compiled = {}
        state.load_problems = ()
        state.rows = []
        state.selected = []
        state.report = None
        state.printed = ""
        state.remember(RECENT, list(dict.fromkeys([str(path), *state.remembered(RECENT)]))[:MAX_RECENT])
        self.running.unpin()
        state.kernel_opened.emit()
        for signal in (state.files_changed, state.kernel_changed, state.compiled_changed, state.results_changed):
            signal.emit()
        if line := split_line(path)[1]:
            state.jump_requested.emit(Location(str(state.target_file), line, 1))
        self.compiling.now()

    def open_string(self, line: int) -> None:
        """The one at this line of the host's file in front. Choices stay, as its strings often share their params."""
        state = self.state
        path = state.current_path
        if not path or not is_host(path):
            raise Error("the file in front is not a program with WGSL in a string")
        self.open(f"{path}:{line}", state.setup)

    def _follow_line(self, path: Path, before: str, after: str) -> None:
        state = self.state
        file, line = split_line(state.target)
        if path != file or line is None or (moved := followed(line, before, after)) == line:
            return
        others = [name for name in state.remembered(RECENT) if name != str(state.target)]
        state.target = file.with_name(f"{file.name}:{moved}")
        state.remember(RECENT, list(dict.fromkeys([str(state.target), *others])))

    def _show_report(self, read: tuple[Report, list[Data]]) -> None:
        state = self.state
        report, arrays = read
        self.running.abandon()
        remark = ", and counting as it did" if self._count_as(report) else ""
        self.running.show_report(report, arrays)
        state.set_verdict("")
        state.set_activity(f"Showing the {report.command} of {', '.join(report.kernels)} from {report.created}{remark}")
        state.report_opened.emit()

    def _count_as(self, report: Report) -> bool:
        """So that the next counts can be set beside the report's. Returns whether any field has changed."""
        options = self.state.setup.options
        wanted = counting_options(report.settings)
        has_counts = any(result.counts for result in report.results)
        if not has_counts or all(options.get(name, "") == text for name, text in wanted.items()):
            return False
        # In live mode the change would start a run, whose results would replace the report.
        self.running.set_live(False)
        options |= wanted
        self.state.setup_changed.emit()
        return True

    def restore(self, report: Report) -> None:
        """Bring back a run's text, as unsaved edits that Undo takes back, and its choices."""
        state = self.state
        # The text of the run in view is in the history, and so cannot be lost.
        kept = state.report.sources if state.report and state.report.command != Command.CHECK else {}
        texts = report.texts(*(result for result in report.results if not live.is_pinned(result)))
        replaced = [
            document.path.name
            for name, text in texts.items()
            if Path(name).is_absolute() and (document := state.documents.open(Path(name)))
            if document.modified and document.text != text and document.key not in kept
        ]
        if replaced:
            question = f"Restoring this run replaces your unsaved edits to {', '.join(replaced)}."
            state.tell(question, {"Replace them": partial(self._restore, report), "Cancel": None})
        else:
            self._restore(report)

    def _restore(self, report: Report) -> None:
        state = self.state
        documents = self.state.documents
        results = [result for result in report.results if not live.is_pinned(result)]
        path = Path(next(iter(report.kernels.values()), ""))
        for name, text in report.texts(*results).items():
            if Path(name).is_absolute():
                documents.set_text(Path(name), text)
        try:
            first = {name: value for result in results[:1] for name, value in result.params.items()}
            kernel = load_kernel(path, documents.files(), state.setup.paths("include"), first, report.prelude)
        except Error as error:
            state.tell(f"The run's text is back, but its kernel does not load: {error}")
            return
        chosen = replace(report, results=tuple(results), settings=live.users_settings(report))
        setup = state.setup.restored(chosen, list(kernel.variants))
        defaults = [] if kernel.guessed else [kernel.params, *(variant.params for variant in kernel.variants.values())]
        setup.params = {
            n: text
            for n, text in setup.params.items()
            if not any(n in d and write_value(d[n]) == text for d in defaults)
        }
        if path == state.target:
            state.setup = setup
            state.setup_changed.emit()
        else:
            self.open(path, setup)
        state.set_activity(f"Restored the run of {report.created}")

    @property
    def unsaved(self) -> list[Path]:
        return [path for path in self.state.open_paths if self.state.documents.items[path].modified]

    @property
    def is_builtin(self) -> bool:
        return is_builtin(self.state.target)

    def save(self) -> None:
        """Raises Error. A built-in's files are never written: `save_copy` is for them."""
        troubles = []
        all_saved = True
        for path in self.unsaved:
            try:
                if is_builtin(path):
                    raise Error(f"{path.name} is part of gpuprof, and is not saved")
                all_saved &= self.state.documents.save(path)
            except Error as error:
                troubles.append(str(error))
        self.state.set_activity("Saved" if all_saved and not troubles else "Not all was saved")
        if troubles:
            raise Error("; ".join(troubles))

    def save_copy(self, folder: Path) -> None:
        """Of the open built-in, with its edits, which then leave the built-in."""
        state = self.state
        edited = self.unsaved
        self.create(state.target, folder, state.setup)
        for path in edited:
            state.documents.revert(path)

    def create(self, manifest: Path, folder: Path, setup: Setup | None = None) -> None:
        copy = authoring.copy_kernel(manifest, absolute(folder), self.state.documents.files())
        self.state.remember(TRUSTED, [*self.state.remembered(TRUSTED), str(copy.parent)])
        self.open(copy, setup)

    def write_manifest(self) -> None:
        """For the open bare file."""
        job = authoring.start_writing_guesses(self.compiling.engine, self.state.target, self.state.request("new", []))
        self.mailbox.in_background(job.wait, self._open_manifest)

    def _open_manifest(self, made: list[Path]) -> None:
        """With its reference in front, as that is what is left to write."""
        state = self.state
        manifest, *references = made
        self.open(manifest)
        for reference in filter(state.documents.open, references):
            state.open_paths = [*state.open_paths, reference]
            state.current_path = reference
            state.files_changed.emit()

    def duplicate_variant(self, name: str) -> None:
        state = self.state
        (kernel,) = state.request("new", []).load()
        if kernel.guessed:
            raise Error("a bare file has no variants; make a manifest for it first")
        manifest, sources = authoring.duplicate_variant(kernel, state.focused_variant, name)
        for path, text in {**sources, kernel.path: manifest}.items():
            state.documents.set_text(path, text)
        state.open_paths += sources
        state.current_path = next(iter(sources))
        state.files_changed.emit()

    def _on_recovered(self, path: Path) -> None:
        self.state.tell(
            f"Unsaved edits to {path.name} were recovered.{self._other_edits(path)}",
            {"Keep": None, "Discard": partial(self.state.documents.revert, path)},
            about=path,
        )
        self.compiling.soon()

    def _other_edits(self, path: Path) -> str:
        later = " Another window's will come back at the first start after these are saved or discarded."
        return later if path in self.state.documents.waiting else ""

    def _on_conflict(self, path: Path) -> None:
        documents = self.state.documents
        choices = {"Reload": partial(documents.revert, path), "Keep mine": partial(documents.keep_mine, path)}
        # It may be of a kernel that was open earlier.
        name = path.name if path in self.state.open_paths else path
        self.state.tell(
            f"{name} has changed on disk, and has unsaved edits here.{self._other_edits(path)}",
            choices,
            about=path,
        )
        self.compiling.soon()

    def _on_save_refused(self, path: Path) -> None:
        documents = self.state.documents

        def overwrite() -> None:
            documents.keep_mine(path)
            try:
                self.save()
            except Error as error:
                self.state.tell(str(error))

        question = f"{path.name} was not saved, as it has changed on disk since these edits began."
        reload = partial(documents.revert, path)
        self.state.tell(question, {"Reload": reload, "Overwrite": overwrite, "Not now": None}, about=path)

    def close(self) -> None:
        for name in LASTING_OPTIONS:
            self.state.settings.setValue(f"options/{name}", self.state.setup.options.get(name, ""))
        for part in (self.state.documents, self.mailbox, self.running, self.compiling):
            part.close()


def _read_report(path: Path) -> tuple[Report, list[Data]]:
    report = Report.from_json(path)
    return report, [to_array(result.samples) for result in report.results]
