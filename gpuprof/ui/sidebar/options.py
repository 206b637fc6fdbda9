"""The options, in folds by their subject."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QLineEdit

from gpuprof.ui import widgets
from gpuprof.ui.file_dialogs import FileDialogs
from gpuprof.ui.file_pickers import add_picker, pick_prelude
from gpuprof.ui.setup import COUNT_FIELDS, EXACT_COUNTS, FIELDS, SWITCHES
from gpuprof.ui.sidebar.fold import Fold
from gpuprof.ui.sidebar.form import Form
from gpuprof.ui.state import State

_SWITCHES = SWITCHES | {"exact_counts": EXACT_COUNTS}
_FIELDS = FIELDS | COUNT_FIELDS
# Each fold's meaning, and its options.
_GROUPS = {
    "Checking": (
        "How hard the outputs are checked, and on what data",
        ("hard", "no_sanitize", "sanitize", "repeat", "rtol", "atol", "max_nmse", "min_cosine", "seed", "pattern"),
    ),
    "Timing": (
        "How the cases are timed and compared",
        ("cold", "time", "batch", "baseline", "timeout", "budget", "onnx_web"),
    ),
    "Counts": ("The GPU that the simulator counts for, and how much Explain tries", ("exact_counts", *COUNT_FIELDS)),
    "Compiling": ("How the WGSL is put together", ("no_rewrites", "no_runtime_checks", "include", "prelude")),
}


class Options:
    def __init__(self, state: State, dialogs: FileDialogs) -> None:
        self.state = state
        self._dialogs = dialogs
        self.switches = {
            name: widgets.check_box(text, partial(self._switch, name), about)
            for name, (text, about) in _SWITCHES.items()
        }
        changed = state.setup_changed.emit
        self._forms = {title: Form(lambda: state.setup.options, changed, equip=self._equip) for title in _GROUPS}
        self.folds = []
        for title, (about, names) in _GROUPS.items():
            boxes = widgets.column(*(self.switches[name] for name in names if name in _SWITCHES))
            self.folds.append(Fold(state, title, about, boxes, self._forms[title]))

    @property
    def fields(self) -> dict[str, QLineEdit]:
        return {name: field for form in self._forms.values() for name, field in form.fields.items()}

    def refresh(self) -> None:
        options = self.state.setup.options
        for name, box in self.switches.items():
            box.setChecked(bool(options.get(name)))
        for fold in self.folds:
            _, names = _GROUPS[fold.title]
            self._forms[fold.title].show_fields({name: _FIELDS[name] for name in names if name in _FIELDS})
            fold.count(sum(bool(options.get(name, "").strip()) for name in names))

    def _switch(self, name: str, on: bool) -> None:
        self.state.setup.options[name] = "on" if on else ""
        self.state.setup_changed.emit()

    def _equip(self, name: str, field: QLineEdit) -> None:
        if name == "prelude":
            add_picker(field, self._dialogs, pick_prelude)
