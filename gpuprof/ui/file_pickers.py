"""Buttons inside the fields that name files: an input's data, and the prelude."""

from __future__ import annotations

import os
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QLineEdit, QStyle

from gpuprof.api.files import DATA_SUFFIXES, array_names
from gpuprof.errors import Error
from gpuprof.ui.file_dialogs import FileDialogs, patterns

# From a field's text to its new text; None if the user cancelled.
Picker = Callable[[FileDialogs, str], str | None]


def add_picker(field: QLineEdit, dialogs: FileDialogs, pick: Picker) -> None:
    def ask() -> None:
        try:
            text = pick(dialogs, field.text())
        except Error as error:
            dialogs.state.tell(str(error))
            return
        if text is not None:
            field.setText(text)
            field.textEdited.emit(text)

    icon = field.style().standardIcon(QStyle.StandardPixmap.SP_DirOpenIcon)
    action = field.addAction(icon, QLineEdit.ActionPosition.TrailingPosition)
    action.setText("Choose a file")
    action.setShortcut("Alt+Down")
    action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
    action.triggered.connect(ask)


def pick_data(dialogs: FileDialogs, _: str) -> str | None:
    if not (path := dialogs.existing("Choose the input's data", f"Data ({patterns(DATA_SUFFIXES)})")):
        return None
    names = array_names(path)
    if len(names) < 2:
        return str(path)
    name, accepted = QInputDialog.getItem(dialogs.window, path.name, "Which of its arrays?", names, editable=False)
    return f"{path}:{name}" if accepted else None


def pick_prelude(dialogs: FileDialogs, text: str) -> str | None:
    """It joins those that the field already has."""
    path = dialogs.existing("Add a file to the prelude", "WGSL (*.wgsl *.wesl);;All files (*)")
    return os.pathsep.join(filter(None, [text.strip(), str(path)])) if path else None
