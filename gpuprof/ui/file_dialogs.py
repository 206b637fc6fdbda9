"""Commands that first ask for a file, a folder or a name."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QFileDialog, QInputDialog, QWidget

from gpuprof.api import authoring
from gpuprof.api.adapters import choose_browser, describe_adapter
from gpuprof.api.choices import as_command_line
from gpuprof.api.files import absolute
from gpuprof.api.kernels import HOST_SUFFIXES, is_builtin, split_line
from gpuprof.api.reports import Command, Diagnosis, Report
from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.doctor_dialog import DoctorDialog
from gpuprof.ui.editor.code_view import CodeView
from gpuprof.ui.editor.highlighter import Language
from gpuprof.ui.history_panel import compare_files
from gpuprof.ui.workspace import Workspace

REPORTS = "Reports (*.json)"


def patterns(suffixes: Iterable[str]) -> str:
    return " ".join(f"*{suffix}" for suffix in suffixes)


class FileDialogs:
    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        self.window = window
        self.workspace = workspace
        self.state = workspace.state

    def _folder(self) -> Path:
        return Path(str(self.state.settings.value("folder", Path.cwd())))

    def _chosen(self, name: str) -> Path | None:
        if name:
            self.state.remember("folder", str(Path(name).parent))
        return Path(name) if name else None

    def existing(self, title: str, kinds: str) -> Path | None:
        return self._chosen(QFileDialog.getOpenFileName(self.window, title, str(self._folder()), kinds)[0])

    def _new(self, title: str, name: str, kinds: str = "") -> Path | None:
        path = self._chosen(QFileDialog.getSaveFileName(self.window, title, str(self._folder() / name), kinds)[0])
        return path.with_suffix(Path(name).suffix) if path and not path.suffix else path

    def _name(self) -> str:
        return self.state.kernel.name if self.state.kernel else "kernel"

    def open(self) -> None:
        hosts = patterns(HOST_SUFFIXES)
        kinds = (
            f"Kernels, reports, models (*.toml *.wgsl *.wesl *.json *.onnx);;Programs with WGSL in a string ({hosts})"
        )
        if path := self.existing("Open a kernel, a report, a capture or a model", kinds):
            self.workspace.open(path)

    def new_from_template(self, template: str) -> None:
        if folder := self._new("Name a folder for the new kernel", template):
            self.workspace.create(authoring.template_manifest(template), folder)

    def save(self) -> None:
        if not self.workspace.is_builtin:
            self.workspace.save()
        elif folder := self._new("A built-in is saved as a copy: name a folder for it", f"my_{self._name()}"):
            self.workspace.save_copy(folder)

    def save_as(self) -> None:
        """The file in front. A built-in is copied whole, as Save does."""
        path = self.state.current_path
        if self.workspace.is_builtin or not path:
            self.save()
            return
        folder = self._folder() if is_builtin(path) else path.parent
        name = QFileDialog.getSaveFileName(self.window, f"Save {path.name} as", str(folder / path.name), "")[0]
        if not (chosen := self._chosen(name)):
            return
        copy = absolute(chosen if chosen.suffix else chosen.with_suffix(path.suffix))
        if is_builtin(copy):
            raise Error(f"{copy.parent} is part of gpuprof; choose another folder")
        if copy.resolve() == path.resolve():
            self.save()
        elif not chosen.suffix and copy.exists():
            # The dialog has not asked about this name.
            raise Error(f"{copy} already exists; give its whole name to replace it")
        else:
            self._save_under(path, copy)

    def _save_under(self, path: Path, copy: Path) -> None:
        state = self.state
        state.documents.save_copy(path, copy)
        # A manifest's paths are relative to its folder.
        still_works = path.suffix != ".toml" or copy.parent == path.parent
        if path == state.target_file and copy.suffix == path.suffix and still_works:
            line = split_line(state.target)[1]
            self.workspace.open(f"{copy}:{line}" if line else copy, state.setup)
            state.documents.revert(path)
            state.set_activity(f"Saved as {copy}")
        else:
            state.tell(f"Wrote a copy as {copy}. This kernel still uses {path.name}.")

    def duplicate_variant(self) -> None:
        name, accepted = QInputDialog.getText(self.window, "Duplicate as a new variant", "The new variant's name:")
        if accepted:
            self.workspace.duplicate_variant(name.strip())

    def export(self, write: Callable[[Report, Path], None], suffix: str) -> None:
        if not (report := self.state.report):
            raise Error("there are no results to export yet; press F5")
        if path := self._new("Export", self._name() + suffix, f"(*{Path('_' + suffix).suffix})"):
            self.workspace.mailbox.in_background(
                lambda: write(report, path), lambda _: self.state.set_activity(f"Wrote {path}")
            )

    def export_lines(self) -> None:
        if not (report := self.state.report) or not any(result.counts for result in report.results):
            raise Error("there are no counts to export yet; press F4")
        self.export(Report.to_lines_csv, "_lines.csv")

    def export_experiments(self) -> None:
        if not (report := self.state.report) or not any(result.experiments for result in report.results):
            raise Error("there are no experiments to export yet; press F4, with an adapter that has times")
        self.export(Report.to_experiments_csv, "_experiments.csv")

    def export_plot(self, write: Callable[[Path], None]) -> None:
        if path := self._new("Export the plot", self._name() + ".png", "Pictures (*.png *.svg)"):
            write(path)
            self.state.set_activity(f"Wrote {path}")

    def export_page(self) -> None:
        if path := self._new("Export a web page", self._name() + ".html", "Web pages (*.html)"):
            self.workspace.running.export_page(path)

    def save_outputs(self) -> None:
        if folder := self._new("Name a folder for the outputs", self._name() + "_outputs"):
            self.workspace.running.start(Command.CHECK, folder)

    def compare_reports(self) -> None:
        if (old := self.existing("The old report", REPORTS)) and (new := self.existing("The new report", REPORTS)):
            compare_files(self.window, self.workspace, [old, new])

    def choose_browser(self) -> None:
        if path := self.existing("Chrome, Chromium or Edge", ""):
            choose_browser(str(path))
            self.state.remember("browser", str(path))

    def copy_command(self) -> None:
        state = self.state
        is_explained = state.report and state.report.command == Command.EXPLAIN
        request = state.request(Command.EXPLAIN if is_explained else Command.RUN, None if state.setup.unticked else [])
        QGuiApplication.clipboard().setText(as_command_line(request))
        caution = ". It will not see unsaved edits" if self.workspace.unsaved else ""
        state.set_activity(f"Copied the command line{caution}")

    def show_diagnosis(self, diagnosis: Diagnosis) -> None:
        def save() -> None:
            if path := self._new("Save the doctor's findings", "gpuprof_doctor.json"):
                self.workspace.mailbox.in_background(
                    lambda: diagnosis.to_json(path), lambda _: self.state.set_activity(f"Wrote {path}")
                )

        DoctorDialog(self.window, diagnosis, save).show()

    def show_adapters(self) -> None:
        dialog = QDialog(self.window)
        view = CodeView("Adapters", Language.TEXT, self.state.theme)
        dialog.setWindowTitle("Adapters")
        view.setReadOnly(True)
        view.setPlainText("\n\n".join(map(describe_adapter, self.state.adapters)) or "No adapter was found.")
        widgets.column(view, parent=dialog)
        dialog.resize(760, 560)
        dialog.show()
