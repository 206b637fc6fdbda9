"""The buttons and the slider that move through a trace, and the words that say where it is."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QToolButton, QWidget

from gpuprof.api.debugging import Step, StepKind
from gpuprof.ui import widgets
from gpuprof.ui.debugger.walk import MOVES, Move
from gpuprof.ui.state import State


def command_name(move: Move, direction: int) -> str:
    return f"Step {move.about}" if direction > 0 else f"Step back {move.about}"


def _describe_place(step: Step) -> str:
    at = step.location
    parts = [f"{Path(at.path).name}:{at.line}"]
    if step.function:
        parts.append(f"in {step.function}")
    if step.turns:
        parts.append("turn " + ", inner turn ".join(map(str, step.turns)))
    return ", ".join(parts)


def _describe_step(step: Step) -> str:
    text = f"call of {step.name}" if step.kind is StepKind.CALL else step.text
    if step.loads:
        text += f"; with {', '.join(step.loads)}"
    return "".join([*(f"⚠ {mark}; " for mark in step.marks), text])


class Stepper(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.buttons: dict[tuple[Move, int], QToolButton] = {}
        self.slider = widgets.named(QSlider(Qt.Orientation.Horizontal), "Place in the trace")
        self.slider.setToolTip("Drag through all that the invocation does")
        self.slider.valueChanged.connect(state.go_to_step)
        self.count = widgets.label(quiet=True)
        self.count.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.place = widgets.label(quiet=True)
        self.count.setToolTip("The place in the trace, which has an entry for each value that is made")
        self.place.setToolTip("The line that has just run")
        self.done = widgets.label()
        for label in (self.place, self.done):
            # One line each, so that what is below does not jump from step to step.
            label.setMinimumWidth(1)
        controls = widgets.row(margin=0)
        for move in MOVES:
            pair = widgets.row(self._button(move, -1), self._button(move, 1), margin=0)
            pair.setSpacing(0)
            controls.addLayout(pair)
        controls.addWidget(self.slider, 1)
        where = widgets.row(self.place, self.count, margin=0)
        where.setStretch(0, 1)
        widgets.column(controls, where, self.done, spacing=3, parent=self).setContentsMargins(4, 0, 6, 4)

    def _button(self, move: Move, direction: int) -> QToolButton:
        name = command_name(move, direction)
        button = self.buttons[move, direction] = widgets.named(QToolButton(), name)
        button.setText(f"{move.name} ▸" if direction > 0 else "◂")
        button.setToolTip(f"{name} ({move.forward_keys if direction > 0 else move.back_keys})")
        button.setAutoRepeat(True)
        button.clicked.connect(partial(self._move, move, direction))
        return button

    def _move(self, move: Move, direction: int, *_: object) -> None:
        self.state.move_in_trace(move, direction)

    def refresh(self) -> None:
        session = self.state.debug
        assert session.walk
        steps = session.walk.trace.steps
        step = steps[session.position]
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, len(steps) - 1)
            self.slider.setPageStep(max(1, len(steps) // 20))
            self.slider.setValue(session.position)
        for (move, direction), button in self.buttons.items():
            at_end = session.position == (len(steps) - 1 if direction > 0 else 0)
            button.setEnabled(not at_end and move.applies(step))
        self.count.setText(f"{session.position + 1:,} of {len(steps):,}")
        self.place.setText(_describe_place(step))
        self.done.setText(_describe_step(step))
        self.done.setToolTip(widgets.tooltip(self.done.text()))
        self.done.setStyleSheet(f"QLabel {{ color: {self.state.theme.bad} }}" if step.marks else "")
