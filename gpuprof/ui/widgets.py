"""Small widgets, made with accessible names and so that users' text stays text."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QTableView,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from gpuprof.errors import Diagnostic, Location
from gpuprof.ui.flag_words import reword

W = TypeVar("W", bound=QWidget)


def named(widget: W, name: str) -> W:
    """For screen readers, and for remembering its state."""
    widget.setAccessibleName(name)
    widget.setObjectName(name)
    return widget


def line_edit(name: str, placeholder: str = "") -> QLineEdit:
    return named(QLineEdit(placeholderText=placeholder), name)


def menu_button(text: str, menu: QMenu) -> QToolButton:
    made = named(QToolButton(autoRaise=True, popupMode=QToolButton.ToolButtonPopupMode.InstantPopup), text)
    made.setText(text + " ")
    made.setMenu(menu)
    return made


def splitter(name: str, orientation: Qt.Orientation, parts: Sequence[tuple[QWidget, int, int]]) -> QSplitter:
    """Each part has a starting size, and a share of any more room."""
    made = named(QSplitter(orientation), name)
    for index, (widget, _, stretch) in enumerate(parts):
        made.addWidget(widget)
        made.setStretchFactor(index, stretch)
    made.setSizes([size for _, size, _ in parts])
    return made


def label(text: str = "", *, quiet: bool = False, wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    if wrap:
        made.setMinimumWidth(40)  # Or one long word would widen the window.
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    if quiet:
        made.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    return made


def label_for(field: QWidget, about: str) -> QLabel:
    """Its text is the field's name, and both explain themselves on hover."""
    made = label(field.accessibleName())
    for widget in (made, field):
        widget.setToolTip(tooltip(about))
    return made


def add_tab(tabs: QTabWidget, page: QWidget, title: str, about: str) -> None:
    tabs.setTabToolTip(tabs.addTab(page, title), tooltip(about))


def heading(text: str, scale: float = 1.0) -> QLabel:
    made = label(text)
    font = made.font()
    font.setBold(True)
    font.setPointSizeF(scale * font.pointSizeF())
    made.setFont(font)
    return made


def scrolling(page: QWidget, name: str) -> QScrollArea:
    """Up and down only: the page is as wide as its room."""
    made = named(QScrollArea(widgetResizable=True), name)
    made.setFrameShape(QScrollArea.Shape.NoFrame)
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    made.setWidget(page)
    return made


def empty(layout: QBoxLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so it is made HTML for certain."""
    return "<qt>" + html.escape(reword(text)).replace("\n", "<br>") + "</qt>" if text else ""


def describe_problem(problem: Diagnostic) -> str:
    """With only its file's name, as the tabs have."""
    at = problem.location
    place = f"{Location(Path(at.path).name, at.line, at.column)}: " if at else ""
    return f"{place}{problem.severity}: {reword(problem.message)}"


def literal(text: str) -> str:
    """For a tab, a menu or a check box, where & would mark a shortcut."""
    return text.replace("&", "&&")


def button(text: str, clicked: Callable[[], object], about: str = "") -> QPushButton:
    made = QPushButton(literal(text))
    made.setToolTip(tooltip(about))
    made.setAccessibleName(text)
    made.clicked.connect(lambda: clicked())
    return made


def check_box(text: str, clicked: Callable[[bool], object], about: str = "") -> QCheckBox:
    made = QCheckBox(literal(text))
    made.setAccessibleName(text)
    made.setToolTip(tooltip(about))
    made.clicked.connect(lambda: clicked(made.isChecked()))
    return made


def combo(name: str, items: Sequence[str], chosen: Callable[[str], object]) -> QComboBox:
    """`chosen` hears only the user's choices."""
    made = QComboBox()
    made.setAccessibleName(name)
    made.setToolTip(name)
    made.addItems(list(items))
    made.textActivated.connect(chosen)
    return made


def refill(box: QComboBox, items: Sequence[str], current: str | None = None) -> None:
    current = box.currentText() if current is None else current
    if [box.itemText(index) for index in range(box.count())] != list(items):
        box.clear()
        box.addItems(list(items))
    box.setCurrentIndex(max(0, box.findText(current, Qt.MatchFlag.MatchExactly | Qt.MatchFlag.MatchCaseSensitive)))


def _fill(layout: QBoxLayout, parts: Sequence[QWidget | QLayout | None], margin: int, spacing: int) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)


def row(*parts: QWidget | QLayout | None, margin: int = 4, parent: QWidget | None = None) -> QHBoxLayout:
    """None is a stretch."""
    layout = QHBoxLayout(parent) if parent else QHBoxLayout()
    _fill(layout, parts, margin, 6)
    return layout


def column(
    *parts: QWidget | QLayout | None, margin: int = 0, spacing: int = 0, parent: QWidget | None = None
) -> QVBoxLayout:
    layout = QVBoxLayout(parent) if parent else QVBoxLayout()
    _fill(layout, parts, margin, spacing)
    return layout


def style_table(table: QTableView, name: str) -> None:
    table.setAccessibleName(name)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
    table.setAlternatingRowColors(True)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setTabKeyNavigation(False)
    table.verticalHeader().hide()
    table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 6)
    table.horizontalHeader().setStretchLastSection(True)
    table.horizontalHeader().setHighlightSections(False)
    table.horizontalHeader().setResizeContentsPrecision(64)
