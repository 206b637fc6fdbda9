"""What to capture, and where to."""

from __future__ import annotations

import itertools
import shlex
import sys
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QGridLayout, QLineEdit, QWidget

from gpuprof.api.capturing import DEFAULT_MAX_MIB, CaptureOptions, CaptureRequest
from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.state import State

# Each option's title, what it shows while it is empty, and what it means.
_FIELDS = {
    "click": ("Click", "#run", "A CSS selector for what starts the page's work."),
    "args": ("Arguments", "none", "The program's own, as a shell would take them."),
    "python": ("Python", "gpuprof's own", "The Python that has the program's packages."),
    "seconds": ("Seconds", "until it is done", "The longest that it may run."),
    "ranges": ("Ranges", "5..8", "Dispatches to save as one kernel too. Shift+click the timeline to choose some."),
    "max_size": ("Size limit", f"{DEFAULT_MAX_MIB:,} MiB", "The most data to save, in MiB."),
}
_FOR_PROGRAMS = ("args", "python")


class CaptureForm(QWidget):
    submitted = Signal()

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.target = widgets.line_edit("Page or program", "A URL, an .html file, or a .py program")
        self.out = widgets.line_edit("Save in", "A new folder")
        self.fields = {name: widgets.line_edit(title, empty) for name, (title, empty, _) in _FIELDS.items()}
        self.visible = widgets.check_box("Show the browser", lambda _: None, "Drive the page yourself, and close it.")
        self.offline = widgets.check_box("Offline", lambda _: None, "The page can reach only this machine.")
        self._titles = {name: widgets.label_for(self.fields[name], about) for name, (_, _, about) in _FIELDS.items()}
        options: list[QWidget] = []
        for name, field in self.fields.items():
            options += (self._titles[name], field)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        paths = (
            (self.target, self._choose_target, "A page that uses WebGPU, or a Python program that uses wgpu-py."),
            (self.out, self._choose_out, "A new folder, which gets a folder for each kernel."),
        )
        for row, (field, browse, about) in enumerate(paths):
            grid.addWidget(widgets.label_for(field, about), row, 0)
            grid.addWidget(field, row, 1)
            grid.addWidget(widgets.button("Browse…", browse), row, 2)
        grid.addLayout(widgets.row(*options, self.visible, self.offline, margin=0), 2, 0, 1, 3)
        for field in self.findChildren(QLineEdit):
            field.returnPressed.connect(self.submitted)
        self.target.textChanged.connect(self._follow_target)
        self.target.setText(str(state.settings.value("capture/target", "")))
        self._follow_target()
        self.suggest_out(Path(str(state.settings.value("folder", Path.cwd()))))

    @property
    def _is_program(self) -> bool:
        text = self.target.text().strip()
        return text.lower().endswith(".py") and "://" not in text

    def _applies(self, name: str) -> bool:
        return self._is_program if name in _FOR_PROGRAMS else not (name == "click" and self._is_program)

    def _follow_target(self) -> None:
        for name, field in self.fields.items():
            field.setVisible(self._applies(name))
            self._titles[name].setVisible(self._applies(name))
        for box in (self.visible, self.offline):
            box.setVisible(not self._is_program)

    def suggest_out(self, parent: Path) -> None:
        choices = (parent / f"capture-{number}" for number in itertools.count(1))
        self.out.setText(str(next(choice for choice in choices if not choice.exists())))

    def _choose_target(self) -> None:
        kinds = "Pages and programs (*.html *.htm *.py)"
        if name := QFileDialog.getOpenFileName(self, "A page or a program", self.target.text(), kinds)[0]:
            self.target.setText(name)

    def _choose_out(self) -> None:
        if name := QFileDialog.getSaveFileName(self, "Name a new folder", self.out.text())[0]:
            self.out.setText(name)

    def request(self) -> CaptureRequest:
        if not (target := self.target.text().strip()):
            raise Error("name a page or a program to capture")
        texts = {name: field.text().strip() if self._applies(name) else "" for name, field in self.fields.items()}
        options: CaptureOptions = {
            "args": _words(texts["args"]),
            "python": texts["python"] or None,
            "click": [texts["click"]] if texts["click"] else [],
            "show": self.visible.isChecked() and not self._is_program,
            "offline": self.offline.isChecked() and not self._is_program,
            "seconds": _number("Seconds", texts["seconds"]),
            "ranges": texts["ranges"].replace(",", " ").split(),
            "max_size": _number("Size limit", texts["max_size"]),
        }
        request = CaptureRequest.of(target, self.out.text().strip(), options)
        # A URL may hold a password or a token.
        self.state.remember("capture/target", request.target.name if "://" in target else target)
        return request


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError as error:
        raise Error(f"the arguments cannot be read: {str(error).lower()}") from None


def _number(title: str, text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:
        raise Error(f'{title} takes a number, and not "{text}"') from None
