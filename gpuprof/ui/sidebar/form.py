"""Labelled text fields over a dict of the user's choices."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLabel, QLineEdit, QWidget

from gpuprof.ui import widgets

LABEL_WIDTH = 105


class Form(QWidget):
    """Each field is a label, a tooltip and a placeholder. They are rebuilt only when their names change."""

    def __init__(
        self,
        values: Callable[[], dict[str, str]],
        changed: Callable[[], None],
        indent: int = 0,
        equip: Callable[[str, QLineEdit], None] | None = None,
    ) -> None:
        """`equip` is shown each new field, with its name."""
        super().__init__()
        self._equip = equip
        self._values = values
        self._changed = changed
        self.fields: dict[str, QLineEdit] = {}
        self._labels: dict[str, QLabel] = {}
        self._layout = QFormLayout(self, verticalSpacing=2)
        self._layout.setContentsMargins(indent, 0, 0, 0)

    def show_fields(self, wanted: Mapping[str, tuple[str, str, str]]) -> None:
        if list(wanted) != list(self.fields):
            self._rebuild({name: title for name, (title, _, _) in wanted.items()})
        for name, (title, about, placeholder) in wanted.items():
            field = self.fields[name]
            field.setPlaceholderText(placeholder)
            for widget in (field, self._labels[name]):
                widget.setToolTip(widgets.tooltip(f"{title}: {about}"))
            if field.text() != (text := self._values().get(name, "")):
                field.setText(text)
        self.setVisible(bool(wanted))

    def _rebuild(self, titles: Mapping[str, str]) -> None:
        while self._layout.rowCount():
            self._layout.removeRow(0)
        self.fields = {name: widgets.line_edit(title) for name, title in titles.items()}
        self._labels = {
            name: widgets.label(self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideLeft, LABEL_WIDTH))
            for name, title in titles.items()
        }
        for name, field in self.fields.items():
            field.textEdited.connect(partial(self._edit, name))
            if self._equip:
                self._equip(name, field)
            self._layout.addRow(self._labels[name], field)

    def _edit(self, name: str, text: str) -> None:
        self._values()[name] = text
        self._changed()
