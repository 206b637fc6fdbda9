"""The views, in four sections by the question that they answer."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QButtonGroup, QSizePolicy, QToolButton, QWidget

from gpuprof.ui import widgets
from gpuprof.ui.look import Role, styled

# Each section's views by their titles, with what each shows.
SECTIONS = {
    "Summary": {"Summary": "The answers, and what to try next"},
    "Correctness": {
        "Check": "Each buffer's values, beside the expected ones",
        "Debug": "One invocation's values, line by line",
    },
    "Speed": {
        "Iterations": "Every sample, in order",
        "Distribution": "How each case's samples spread",
        "Compare": "The cases side by side, with their intervals",
        "Sweep": "Time against a param",
        "Timeline": "Each stage's dispatches, and the gaps between them",
        "Tune": "A search for the fastest params",
    },
    "Bottlenecks": {
        "Lines": "What each line reads, writes and computes",
        "Experiments": "What removing each cost gains",
        "Roofline": "The cases against the adapter's limits",
    },
}


def section_of(title: str) -> str:
    return next(name for name, views in SECTIONS.items() if title in views)


def _choice(text: str, role: Role, about: str, group: QButtonGroup) -> QToolButton:
    button = styled(QToolButton(), role)
    button.setCheckable(True)
    button.setText(text)
    button.setToolTip(widgets.tooltip(about))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    group.addButton(button)
    return button


class SectionBar(QWidget):
    """A row of sections, and under it the views of the one in front."""

    # With a view's title.
    chosen = Signal(str)

    def __init__(self, titles: Iterable[str]) -> None:
        super().__init__()
        sections = QButtonGroup(self)
        views = QButtonGroup(self)
        self.sections = {
            name: _choice(
                name, Role.SECTION, "\n".join(f"{title}: {about}" for title, about in shows.items()), sections
            )
            for name, shows in SECTIONS.items()
        }
        self.views = {title: _choice(title, Role.PILL, SECTIONS[section_of(title)][title], views) for title in titles}
        # The view that each section last had in front.
        self.fronts = {name: next(iter(shows)) for name, shows in SECTIONS.items()}
        for button in self.sections.values():
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        sections.buttonClicked.connect(lambda button: self.chosen.emit(self.fronts[button.text()]))
        views.buttonClicked.connect(lambda button: self.chosen.emit(button.text()))
        self._second_row = QWidget()
        widgets.row(*self.views.values(), None, parent=self._second_row).setSpacing(1)
        first_row = widgets.row(*self.sections.values(), margin=0)
        first_row.setSpacing(0)
        widgets.column(first_row, self._second_row, parent=self)

    def mark(self, title: str) -> None:
        section = section_of(title)
        self.fronts[section] = title
        self.sections[section].setChecked(True)
        self.views[title].setChecked(True)
        # Those that go are hidden first, or for a moment the row would widen the panel.
        for other in sorted(self.views, key=SECTIONS[section].__contains__):
            self.views[other].setVisible(other in SECTIONS[section])
        self._second_row.setVisible(len(SECTIONS[section]) > 1)
