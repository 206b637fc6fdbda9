"""What the doctor found on each adapter."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTableWidget, QWidget

from gpuprof.api.reports import Diagnosis
from gpuprof.ui import widgets
from gpuprof.ui.history_panel import fill_table


class DoctorDialog(QDialog):
    def __init__(self, parent: QWidget, diagnosis: Diagnosis, save: Callable[[], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Doctor")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.tables: list[QTableWidget] = []
        self.save = widgets.button("Save for a bug report…", save)
        parts: list[QWidget] = [widgets.label(diagnosis.summary, wrap=True)]
        for examination in diagnosis.examinations:
            parts.append(widgets.label(examination.heading, quiet=True, wrap=True))
            if examination.trials:
                table = QTableWidget()
                widgets.style_table(table, "Assumptions")
                rows = [(trial.name, trial.outcome.value, trial.evidence) for trial in examination.trials]
                fill_table(table, ("assumption", "outcome", "evidence"), rows)
                self.tables.append(table)
                parts.append(table)
        widgets.column(*parts, widgets.row(None, self.save, margin=0), margin=8, spacing=6, parent=self)
        self.resize(860, 480 if len(self.tables) < 2 else 840)
