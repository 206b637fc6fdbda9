"""What is said when the window closes with unsaved edits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QMessageBox, QWidget

from gpuprof.ui.state import State

QUIET = "close_quietly"


def is_worth_saying(state: State, unsaved: Sequence[Path]) -> bool:
    return bool(unsaved) and not state.settings.value(QUIET, False, type=bool)


def say_edits_are_kept(window: QWidget, state: State, unsaved: Sequence[Path], close: Callable[[], object]) -> None:
    box = QMessageBox(QMessageBox.Icon.Information, "Unsaved edits", "", parent=window)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(
        f"Your unsaved edits to {', '.join(path.name for path in unsaved)} are kept, and come back when you next open "
        "this kernel.\n\nThe files on disk are unchanged."
    )
    quiet = QCheckBox("Do not say this again", box)
    box.setCheckBox(quiet)
    box.setDefaultButton(box.addButton("Close", QMessageBox.ButtonRole.AcceptRole))
    box.addButton(QMessageBox.StandardButton.Cancel)

    def accept() -> None:
        state.remember(QUIET, quiet.isChecked())
        close()

    box.defaultButton().clicked.connect(accept)
    box.open()
