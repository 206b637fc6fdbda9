"""The fields that choose an invocation, with its variant, stage and step where there are several."""

from __future__ import annotations

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QSpinBox, QWidget

from gpuprof.api.debugging import Dispatched, Query, spell_id
from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.debugger.asks import parse_invocation
from gpuprof.ui.debugger.session import Ask, Subject
from gpuprof.ui.state import State

ABOUT_INVOCATION = "Its global_invocation_id: X, or X,Y, or X,Y,Z"


class Chooser(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._shown: tuple[object, ...] = ()
        self.invocation = widgets.line_edit("Invocation", "0,0,0")
        self.invocation.setMinimumWidth(64)
        self.invocation.setMaximumWidth(130)
        self.invocation.returnPressed.connect(self.debug)
        self.variant = widgets.combo("Variant", [], self._choose_variant)
        self.stage = widgets.combo("Stage", [], lambda _: self._choose_stage())
        self.variant.setToolTip("The variant to debug")
        self.stage.setToolTip("The stage whose dispatch is watched")
        for box in (self.variant, self.stage):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.setMinimumWidth(60)
        self.step = widgets.named(QSpinBox(prefix="step "), "Step")
        self.step.setKeyboardTracking(False)
        self.step.setToolTip("The kernel's step: its pass over the stages, from 0")
        self.step.valueChanged.connect(lambda _: self.debug())
        self.button = widgets.button("Debug", self.debug)
        self.button.setToolTip("Debug this invocation (F9)")
        parts = (
            widgets.label_for(self.invocation, ABOUT_INVOCATION),
            self.invocation,
            self.variant,
            self.stage,
            self.step,
            self.button,
        )
        widgets.row(*parts, None, parent=self)
        state.debug_changed.connect(self._refresh)
        state.kernel_changed.connect(self._refresh)
        self._refresh()

    def debug(self) -> None:
        state = self.state
        session = state.debug
        try:
            invocation = parse_invocation(self.invocation.text())
        except Error as error:
            session.trouble = str(error)
            state.debug_changed.emit()
            return
        # Another variant has other stages.
        if session.dispatched and session.subject and session.subject.variant == state.subject_in_front.variant:
            query = Query(invocation, stage=self.stage.currentData(), step=self.step.value())
        else:
            query = Query(invocation)
        state.debug_requested.emit(Ask(query))

    def _choose_variant(self, name: str) -> None:
        self.state.debug_requested.emit(Ask(Query((0, 0, 0)), Subject(name)))

    def _choose_stage(self) -> None:
        """From its first invocation, as each stage has a grid of its own."""
        self.invocation.setText("0")
        self.debug()

    def _refresh(self) -> None:
        state = self.state
        session = state.debug
        variants = list(state.kernel.variants) if state.kernel else []
        widgets.refill(self.variant, variants, session.subject.variant if session.subject else None)
        self.variant.setVisible(len(variants) > 1 and session.subject is not None)
        # The other fields change only with an answer, so that nothing typed is lost.
        if session.busy or (shown := (session.traced, session.dispatched)) == self._shown:
            return
        self._shown = shown
        stage = self.stage.currentData()
        self._show_dispatch(session.dispatched)
        if session.walk:
            self.invocation.setText(spell_id(session.walk.trace.invocation.id))
        elif not session.subject or session.traced or stage != self.stage.currentData():
            # No invocation wrote the element, or the one in the field is another stage's.
            self.invocation.clear()

    def _show_dispatch(self, dispatched: Dispatched | None) -> None:
        self.stage.clear()
        self.invocation.setToolTip(ABOUT_INVOCATION)
        if dispatched:
            for position, name in enumerate(dispatched.stages):
                if name:
                    self.stage.addItem(name if dispatched.stages.count(name) == 1 else f"{name} ({position})", position)
            self.stage.setCurrentIndex(self.stage.findData(dispatched.position))
            with QSignalBlocker(self.step):
                self.step.setMaximum(dispatched.steps - 1)
                self.step.setValue(dispatched.step)
            self.invocation.setToolTip(f"{ABOUT_INVOCATION}. There are {' × '.join(map(str, dispatched.grid))}.")
        self.stage.setVisible(self.stage.count() > 1)
        self.step.setVisible(dispatched is not None and dispatched.steps > 1)
