"""The debugger: one invocation step by step, and one line across the invocations."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QStackedWidget, QTabWidget, QWidget

from gpuprof.api.debugging import Debugged, spell_id
from gpuprof.ui import widgets
from gpuprof.ui.debugger.across import AcrossPanel
from gpuprof.ui.debugger.chooser import Chooser
from gpuprof.ui.debugger.session import Ask
from gpuprof.ui.debugger.stepper import Stepper
from gpuprof.ui.debugger.variables import VariablesTree
from gpuprof.ui.debugger.written import describe_writer, sentence
from gpuprof.ui.state import State
from gpuprof.ui.views.base import View
from gpuprof.ui.views.canvas import Canvas

NO_TRACE = "Choose an invocation and press F9, to see its values beside each line."
NO_LINE = "Put the cursor on a line and press Shift+F9, to see its values across the invocations."
OTHER_WAYS = "Or double-click a fault under the editor, or click an element in the Check view."
STALE = "The text or the choices have changed. Press F9 to debug them, or Shift+F9 for a line."


def _describe_case(state: State) -> str:
    session = state.debug
    assert session.subject
    row = session.subject.row
    text = f"Simulated: {row.label if row else session.subject.variant}"
    if row and row.setup and state.setup.changes_values(row.setup):
        params = ", ".join(f"{name}={value}" for name, value in row.result.params.items())
        text += f", with the data of its stale result ({params})" if params else ", with the data of its stale result"
    if probe := session.subject.probe:
        text += f", under the hard check {probe.pattern}" if probe.pattern else ""
        text += "".join(f", with {name}={value}" for name, value in probe.params.items())
    if session.walk:
        who = session.walk.trace.invocation
        text += (
            f", invocation {spell_id(who.id)} (local index {who.local_index} of workgroup {spell_id(who.workgroup)})"
        )
    return f"{text}."


class _Page(QStackedWidget):
    """A panel, or else what the user should do."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__()
        self.message: QLabel = widgets.label(quiet=True, wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setMargin(16)
        self.addWidget(self.message)
        self.addWidget(panel)

    def say(self, text: str) -> None:
        self.message.setText(text)
        self.setCurrentIndex(0 if text else 1)


class DebugView(View):
    title = "Debug"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        for signal in (state.debug_changed, state.debug_moved, state.activity_changed):
            signal.connect(self.redraw_soon)
        state.debug_requested.connect(self._on_request)

    def build(self) -> None:
        self.fields = Chooser(self.state)
        self.stepper = Stepper(self.state)
        self.remark = widgets.named(widgets.label(wrap=True), "Remark")
        self.remark.setContentsMargins(5, 0, 6, 4)
        self.controls.setContentsMargins(0, 0, 0, 0)
        self.controls.addLayout(widgets.column(self.fields, self.remark, self.stepper))
        self.variables = VariablesTree(self.state.theme)
        self.across = AcrossPanel(self.state)
        self.variables_page = _Page(self.variables)
        self.line_page = _Page(self.across)
        self.tabs = widgets.named(QTabWidget(documentMode=True), "Debugger")
        widgets.add_tab(
            self.tabs, self.variables_page, "Variables", "The invocation's variables, and its workgroup's memory"
        )
        widgets.add_tab(self.tabs, self.line_page, "Line", "One line's values, across the invocations")
        self.tabs.currentChanged.connect(self.redraw_soon)
        self.pages.addWidget(self.tabs)

    def debug(self) -> None:
        """The invocation in the fields."""
        self.ensure_built()
        self.fields.debug()

    def plot_shown(self) -> Canvas | None:
        return self.across.canvas if self._built and self.across.isVisible() else None

    def _on_request(self, ask: Ask) -> None:
        self.ensure_built()
        is_about_a_fault = ask.landing and not ask.landing.kind
        if ask.query.line is not None:
            self.tabs.setCurrentWidget(self.line_page)
        elif is_about_a_fault or ask.query.element or not self.state.debug.watched:
            self.tabs.setCurrentWidget(self.variables_page)

    def draw(self) -> QWidget | str:
        state = self.state
        session = state.debug
        is_stale = state.debug_is_stale
        self._remark(is_stale)
        self.stepper.setVisible(state.walk is not None)
        if is_stale:
            return STALE
        if not session.traced and not session.across:
            return "Simulating… Shift+F5 stops it." if session.busy else f"{NO_TRACE}\n\n{NO_LINE}\n\n{OTHER_WAYS}"
        self.variables_page.say("" if session.walk else NO_TRACE)
        if session.walk:
            self.stepper.refresh()
            self.variables.show_step(session.walk.trace, session.position, state.theme)
        self._draw_line(session.across)
        in_front = self._in_front()
        limits = in_front.limits if in_front else ()
        self.explain("Simulating…" if session.busy else " ".join([_describe_case(state), *map(sentence, limits)]))
        return self.tabs

    def _in_front(self) -> Debugged | None:
        session = self.state.debug
        return session.across if self.tabs.currentWidget() is self.line_page else session.traced

    def _remark(self, is_stale: bool) -> None:
        """What went wrong, or else who wrote the element."""
        session = self.state.debug
        answer = None if is_stale else self._in_front()
        troubles = [session.trouble] if session.trouble else []
        if answer and answer.stop:
            troubles.append(widgets.describe_problem(answer.stop))
        writer = ""
        if answer and answer.writer and session.subject and (row := session.subject.row):
            writer = describe_writer(answer.writer, session.checked, self.state.is_stale(row))
        self.remark.setText("\n".join(troubles) or writer)
        self.remark.setStyleSheet(f"color: {self.state.theme.bad}" if troubles else "")
        self.remark.setVisible(bool(self.remark.text()))

    def _draw_line(self, answer: Debugged | None) -> None:
        if not answer or not answer.line:
            self.line_page.say(f"{self.state.debug.why_no_line}\n\n{NO_LINE}".strip())
        elif not answer.line.series:
            who = f"None of the {answer.line.invocations:,} invocations that were watched"
            when = " before the simulation stopped" if answer.stop else ""
            self.line_page.say(f"{who} made a value on line {answer.line.location.line}{when}.\n\n{NO_LINE}")
        else:
            self.line_page.say("")
            self.across.show_answer(answer)
