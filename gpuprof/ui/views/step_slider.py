"""Chooses how many of a case's steps the Check view shows."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider, QWidget

from gpuprof.api import live
from gpuprof.api.stepping import Stepped
from gpuprof.ui import widgets
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State

ABOUT = "Run the case again for fewer steps, to find where it first goes wrong"
# A slider's positions are 32-bit.
MOST_STEPS = 2**31 - 1


class StepSlider(QWidget):
    def __init__(self, state: State, moved: Callable[[], object]) -> None:
        super().__init__()
        self.state = state
        self._moved = moved
        self._row: Row | None = None
        self.slider = widgets.named(QSlider(Qt.Orientation.Horizontal), "Steps")
        self.slider.setMinimum(1)
        self.slider.valueChanged.connect(self._on_move)
        self.label = widgets.label()
        widgets.row(self.label, self.slider, parent=self).setContentsMargins(6, 0, 10, 4)

    def follow(self, row: Row | None) -> Stepped | None:
        """Returns the buffers that take the place of the row's own, if any do."""
        slider = self.slider
        total = self._steps_of(row) if row else 1
        self.setVisible(total > 1)
        slider.blockSignals(True)
        slider.setMaximum(total)
        slider.setPageStep(max(1, total // 10))
        if row is not self._row or not row or not (row.stepped or row.awaited_steps):
            slider.setValue(total)
        slider.blockSignals(False)
        self._row = row
        if not row:
            return None
        obstacle = self._obstacle(row)
        slider.setEnabled(not obstacle)
        self.setToolTip(widgets.tooltip(obstacle or ABOUT))
        self.label.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"After step {total:,} of {total:,}… "))
        self.label.setText(f"After step {slider.value():,} of {total:,}{'…' if row.awaited_steps else ''}")
        return row.stepped if slider.value() < total else None

    def _steps_of(self, row: Row) -> int:
        """A hard check of another size may have run another number of steps, which no result records."""
        variant = self.state.kernel.variants.get(row.result.variant) if self.state.kernel else None
        if variant and row.failed_probe and variant.steps.names & row.failed_probe.params.keys():
            return 1
        return min(row.result.work.steps, MOST_STEPS)

    def _obstacle(self, row: Row) -> str:
        state = self.state
        if live.is_pinned(row.result) or not state.kernel or row.result.variant not in state.kernel.variants:
            return "Only a variant that is in the editor can be run again"
        if state.kernel.name != row.result.kernel or state.is_stale(row):
            return "This result is not of the text and choices as they are now. Press F6 first"
        if state.running and not row.awaited_steps:
            return "Wait for the run to end"
        return ""

    def _on_move(self, steps: int) -> None:
        if self._row and steps < self.slider.maximum():
            self.state.step_requested.emit(self._row, steps)
        self._moved()
