"""Light and dark colours, and the palette of the plots."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

# Softer than the variants' colours, so that a stage is not taken for a variant. They suit both themes.
STAGE_COLOURS = ("#77aadd", "#ee8866", "#44bb99", "#aa4499", "#ddcc77", "#8877dd", "#ffaabb", "#bbcc33", "#99ddff")


@dataclass(frozen=True)
class Theme:
    window: str
    base: str
    stripe: str
    button: str
    text: str
    quiet: str
    line: str
    accent: str
    selection: str
    good: str
    bad: str
    warning: str
    notice: str
    keyword: str
    type: str
    function: str
    number: str
    # Okabe and Ito's palette, which people with any common colour blindness can tell apart. The last is grey.
    cases: tuple[str, ...]

    def severity(self, severity: str) -> QColor:
        return QColor({"error": self.bad, "warning": self.warning}.get(severity, self.accent))

    def heat(self, share: float) -> QColor:
        """Orange, for what costs. It is translucent, so that the text over it can be read in either theme."""
        return QColor(230, 110, 0, round(150 * min(1.0, max(0.0, share))))

    @property
    def cool(self) -> QColor:
        """Blue, for what is as it should be, beside `heat`."""
        return QColor(60, 150, 230, 110)

    def stage(self, index: int) -> QColor:
        return QColor(STAGE_COLOURS[index % len(STAGE_COLOURS)])

    def case(self, index: int) -> QColor:
        """For series that are no results, which have `marks`. After a round the colours come in another shade."""
        turn, position = divmod(index, len(self.cases))
        return QColor(self.cases[position]).darker((100, 145, 75)[turn % 3])


LIGHT = Theme(
    "#f3f4f6", "#ffffff", "#f6f8fa", "#fbfbfc", "#1f2328", "#656d76", "#d0d7de", "#0969da", "#cfe3fb", "#1a7f37",
    "#cf222e", "#9a6700", "#fff5d0", "#a626a4", "#0b7285", "#2f5fc4", "#b35900",
    ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#999933", "#56b4e9", "#777777"),
)  # fmt: skip
DARK = Theme(
    "#24272d", "#1a1c21", "#22252b", "#33373f", "#dfe3e8", "#939ba6", "#3d424b", "#58a6ff", "#27466b", "#56d364",
    "#ff7b72", "#e3b341", "#463b14", "#d2a8ff", "#56c8d8", "#79b8ff", "#ffab70",
    ("#56b4e9", "#e69f00", "#00b886", "#cc79a7", "#f0702a", "#f0e442", "#3d7fe0", "#aaaaaa"),
)  # fmt: skip


class Choice(StrEnum):
    SYSTEM = "System"
    LIGHT = "Light"
    DARK = "Dark"


def choose_theme(choice: str) -> Theme:
    """A stored choice that is neither light nor dark follows the system."""
    if choice == Choice.LIGHT:
        return LIGHT
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return DARK if choice == Choice.DARK or system_is_dark else LIGHT


def apply_theme(theme: Theme) -> None:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.button), QColor(theme.window))
    colours = {
        role.Base: theme.base, role.AlternateBase: theme.stripe, role.ToolTipBase: theme.base, role.Text: theme.text,
        role.WindowText: theme.text, role.ButtonText: theme.text, role.ToolTipText: theme.text, role.Link: theme.accent,
        role.HighlightedText: theme.text, role.Highlight: theme.selection, role.Accent: theme.accent,
        role.PlaceholderText: theme.quiet, role.Mid: theme.line,
    }  # fmt: skip
    for key, colour in colours.items():
        palette.setColor(key, QColor(colour))
    for key in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, key, QColor(theme.quiet))
    if QApplication.style().objectName() != "fusion":
        QApplication.setStyle("Fusion")  # The one style that obeys a palette on every system.
    QApplication.setPalette(palette)
    # Fusion outlines a check box darker than the window, which leaves it unseen on a dark one.
    palette.setColor(role.Base, QColor(theme.line if theme is DARK else theme.base))
    QApplication.setPalette(palette, "QCheckBox")  # type: ignore[arg-type]
