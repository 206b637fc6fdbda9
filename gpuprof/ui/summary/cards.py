"""The Summary's boxes: an answer, and a piece of advice with its buttons."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QLabel, QProgressBar, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.icons import Shape, icon
from gpuprof.ui.look import Role, styled
from gpuprof.ui.summary.advice import Advice, Severity
from gpuprof.ui.summary.answers import Answer, Tone
from gpuprof.ui.summary.remedies import Remedy
from gpuprof.ui.theme import Theme
from gpuprof.ui.tile import Tile

_MARKS = {Tone.GOOD: Shape.GOOD, Tone.BAD: Shape.ERROR, Tone.DOUBTFUL: Shape.DOUBT}
_SHAPES = {
    Severity.ERROR: Shape.ERROR,
    Severity.WARNING: Shape.WARNING,
    Severity.SPEED: Shape.EXPLAIN,
    Severity.CAUTION: Shape.DOUBT,
    Severity.NOTE: Shape.NOTE,
}


class AnswerCard(Tile):
    def __init__(self, question: str, about: str) -> None:
        super().__init__(question)
        self.setToolTip(widgets.tooltip(about))
        self.figure = widgets.heading("", scale=1.55)
        self.figure.setMinimumWidth(1)
        self.detail = widgets.label(wrap=True)
        self._mark = QLabel()
        self._meter = QProgressBar(maximum=100, textVisible=False)
        self._meter.setAccessibleName("Share of the limit")
        self._meter.setFixedHeight(6)
        figure = widgets.row(self._mark, self.figure, self._meter, margin=0)
        figure.setStretch(2, 1)
        self.fill(widgets.column(widgets.label(question, quiet=True), figure, self.detail, None, margin=8, spacing=2))
        self._shown: tuple[Answer, Theme] | None = None

    def show_answer(self, answer: Answer, theme: Theme) -> None:
        if self._shown == (answer, theme):
            return
        self._shown = answer, theme
        colours = {Tone.GOOD: theme.good, Tone.BAD: theme.bad, Tone.DOUBTFUL: theme.warning, Tone.PLAIN: theme.text}
        colour = colours.get(answer.tone, theme.quiet)
        self.figure.setText(answer.figure)
        self.figure.setStyleSheet(f"color: {colour}")
        self.detail.setText(answer.detail)
        self.setAccessibleDescription(f"{answer.figure}. {answer.detail}")
        self._mark.setVisible(answer.tone in _MARKS)
        if answer.tone in _MARKS:
            self._mark.setPixmap(icon(_MARKS[answer.tone], colour).pixmap(18, 18))
            self._mark.setFixedWidth(18)
        self._meter.setVisible(answer.share is not None)
        self._meter.setValue(min(100, round(100 * (answer.share or 0))))
        self._meter.setStyleSheet(
            f"QProgressBar {{ background: {theme.line}; border: none; border-radius: 3px }}"
            f"::chunk {{ background: {theme.accent if answer.tone is Tone.PLAIN else colour}; border-radius: 3px }}"
        )


class AdviceCard(QFrame):
    def __init__(self, advice: Advice, remedies: Sequence[Remedy], theme: Theme, is_next: bool) -> None:
        super().__init__()
        widgets.named(self, "Advice").setAccessibleName(advice.title)
        self.advice = advice
        word, meaning = advice.severity.value
        colours = {Severity.ERROR: theme.bad, Severity.WARNING: theme.warning, Severity.SPEED: theme.accent}
        colour = colours.get(advice.severity, theme.quiet)
        self.setStyleSheet(
            f"#Advice {{ background: {theme.base}; border: 1px solid {theme.line}; border-left: 3px solid {colour} }}"
        )
        mark = QLabel(pixmap=icon(_SHAPES[advice.severity], colour).pixmap(16, 16))
        title = widgets.heading(advice.title)
        title.setToolTip(widgets.tooltip(f"Reports and the manual call this {advice.code}"))
        at = advice.location
        place = widgets.label(f"{Path(at.path).name}:{at.line}" if at else "", quiet=True)
        place.setToolTip("In the text that ran")
        place.setMinimumWidth(1)
        severity = widgets.label(word)
        severity.setStyleSheet(f"color: {colour}")
        severity.setToolTip(meaning)
        head = widgets.row(mark, title, place, None, severity, margin=0)
        body = widgets.column(head, widgets.label(advice.evidence, wrap=True), margin=8, spacing=4, parent=self)
        if advice.remedy:
            body.addWidget(widgets.label(f"→ {advice.remedy}", wrap=True))
        self.buttons = {remedy.text: widgets.button(remedy.text, remedy.perform) for remedy in remedies}
        for position, remedy in enumerate(remedies):
            button = styled(self.buttons[remedy.text], Role.PRIMARY if is_next and not position else Role.REMEDY)
            button.setToolTip(widgets.tooltip(remedy.about))
            button.setCursor(Qt.CursorShape.PointingHandCursor)
        if remedies:
            body.addWidget(Wrapping(list(self.buttons.values())))


class Wrapping(QWidget):
    """A row, which becomes a column where the row does not fit."""

    def __init__(self, parts: Sequence[QWidget], least_width: int = 0) -> None:
        """With a `least_width` for each, the parts share the row evenly."""
        super().__init__()
        self._parts = parts
        self._least_width = least_width
        self._box = widgets.row(*parts, margin=0, parent=self)
        self._box.setSizeConstraint(QBoxLayout.SizeConstraint.SetNoConstraint)
        self.setMinimumWidth(1)
        if not least_width:
            self._box.addStretch()

    def resizeEvent(self, event: QResizeEvent) -> None:
        widths = [self._least_width or part.sizeHint().width() for part in self._parts]
        fits = sum(widths) + self._box.spacing() * (len(widths) - 1) <= self.width()
        self._box.setDirection(QBoxLayout.Direction.LeftToRight if fits else QBoxLayout.Direction.TopToBottom)
        for position in range(len(self._parts)):
            self._box.setStretch(position, 1 if fits and self._least_width else 0)
