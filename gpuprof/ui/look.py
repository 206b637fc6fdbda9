"""The style of the window's own parts, by their `role`. All else is Fusion's, in the theme's palette."""

from __future__ import annotations

from enum import StrEnum
from typing import TypeVar

from PySide6.QtWidgets import QWidget

from gpuprof.ui.theme import Theme

W = TypeVar("W", bound=QWidget)


class Role(StrEnum):
    # The one thing to do next.
    PRIMARY = "primary"
    REMEDY = "remedy"
    # A button that is a whole box of text.
    TILE = "tile"
    FOLD = "fold"
    SECTION = "section"
    PILL = "pill"


def styled(widget: W, role: Role) -> W:
    widget.setProperty("role", role.value)
    return widget


def style_sheet(theme: Theme) -> str:
    """For a panel that holds such parts."""
    return f"""
        [role=primary] {{
            background: {theme.accent}; color: {theme.base}; font-weight: 600;
            border: 1px solid {theme.accent}; border-radius: 4px; padding: 3px 10px;
        }}
        [role=primary]:hover, [role=primary]:focus {{ border-color: {theme.text} }}
        [role=remedy] {{
            background: {theme.button}; border: 1px solid {theme.line}; border-radius: 4px; padding: 3px 10px;
        }}
        [role=tile] {{ background: {theme.base}; border: 1px solid {theme.line}; border-radius: 6px }}
        [role=remedy]:hover, [role=remedy]:focus, [role=tile]:hover, [role=tile]:focus {{
            border-color: {theme.accent};
        }}
        [role=tile]::menu-indicator {{ image: none }}
        [role=fold] {{ border: none; border-top: 1px solid {theme.line} }}
        [role=fold]:hover, [role=fold]:focus {{ background: {theme.selection} }}
        [role=section] {{ border: none; border-bottom: 2px solid {theme.line}; padding: 6px 4px; font-weight: 600 }}
        [role=section]:hover, [role=section]:focus {{ border-color: {theme.quiet} }}
        [role=section]:checked {{ color: {theme.accent}; border-color: {theme.accent} }}
        [role=pill] {{ border: 1px solid transparent; border-radius: 9px; padding: 1px 5px }}
        [role=pill]:hover, [role=pill]:focus {{ border-color: {theme.quiet} }}
        [role=pill]:checked {{ background: {theme.selection} }}
    """
