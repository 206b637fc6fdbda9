"""The window's icons, drawn in whatever colour the theme asks for."""

from __future__ import annotations

from enum import Enum
from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

# Enough for the sizes in use, on screens of one to three device pixels to a pixel.
SIZES = (16, 18, 24, 36, 48, 72)
_FRAME = '<rect x="3" y="4" width="18" height="16" rx="2"/>'
_RING = '<circle cx="12" cy="12" r="9"/>'
_PAGE = '<path d="M6 3h8l5 5v13H6zM14 3v5h5"/>'


class Shape(Enum):
    """SVG, in a square of 24."""

    RUN = '<path d="M7 4.5v15l12.5-7.5z" fill="currentColor"/>'
    CHECK = '<path d="M4 12.5l5.5 5.5L20 6.5"/>'
    EXPLAIN = '<circle cx="10.5" cy="10.5" r="7"/><path d="M15.5 15.5L21 21M7.5 8.5h6M7.5 12.5h3.5"/>'
    TUNE = '<path d="M3 6h18M3 12h18M3 18h18"/><path d="M15 4v4M8 10v4M17 16v4" stroke-width="3.4"/>'
    DEBUG = (
        '<rect x="7.5" y="8" width="9" height="13" rx="4.5"/>'
        '<path d="M9 8a3 4 0 0 1 6 0M3 14h4M17 14h4M4 7l3.5 3M20 7l-3.5 3M4 21l3.5-3M20 21l-3.5-3"/>'
    )
    STOP = '<rect x="6" y="6" width="12" height="12" rx="1.5" fill="currentColor"/>'
    LIVE = '<path d="M13.5 2.5L5 13.5h6l-1 8 9-11.5h-6.5z"/>'
    PIN = '<path d="M8 3h8M9.5 3v6.5L6 15h12l-3.5-5.5V3M12 15v7"/>'
    ADAPTER = (
        '<rect x="6" y="6" width="12" height="12" rx="1.5"/>'
        '<path d="M10 2.5V6M14 2.5V6M10 18v3.5M14 18v3.5M2.5 10H6M2.5 14H6M18 10h3.5M18 14h3.5"/>'
    )
    EXPORT = '<path d="M12 15V3M7.5 7.5L12 3l4.5 4.5M4 14v6h16v-6"/>'
    SIDEBAR = _FRAME + '<path d="M4 5h4v14H4z" fill="currentColor"/>'
    EDITOR = _FRAME + '<path d="M10 9l-3 3 3 3M14 9l3 3-3 3"/>'
    VIEWS = _FRAME + '<path d="M14 5h6v14h-6z" fill="currentColor"/>'
    RESULTS = _FRAME + '<path d="M4 15h16v4H4z" fill="currentColor"/>'
    OPEN = '<path d="M3 19V5h6l2 3h10v11z"/>'
    NEW = _PAGE + '<path d="M12.5 11.5v6M9.5 14.5h6"/>'
    EXAMPLE = '<path d="M12 6v14M12 6C10 4 6 4 3 4.5V18c3-.5 7-.5 9 2 2-2.5 6-2.5 9-2V4.5C18 4 14 4 12 6z"/>'
    CAPTURE = _FRAME + '<path d="M3 8.5h18"/><circle cx="12" cy="14.2" r="2" fill="currentColor"/>'
    MODEL = (
        '<circle cx="5.5" cy="6" r="2.5"/><circle cx="5.5" cy="18" r="2.5"/><circle cx="18.5" cy="12" r="3"/>'
        '<path d="M8 7l7.5 3.7M8 17l7.5-3.7"/>'
    )
    FOLDED = '<path d="M9.5 6l6 6-6 6"/>'
    UNFOLDED = '<path d="M6 9.5l6 6 6-6"/>'
    GOOD = _RING + '<path d="M7.5 12.5l3 3 6-6.5"/>'
    ERROR = _RING + '<path d="M8.5 8.5l7 7M15.5 8.5l-7 7"/>'
    WARNING = '<path d="M12 3.5L22 20H2zM12 10v4.5M12 17.2v.1"/>'
    DOUBT = _RING + '<path d="M9.3 9.5a2.8 2.8 0 1 1 4 2.5c-.9 .5-1.3 1-1.3 2M12 17v.1"/>'
    NOTE = _RING + '<path d="M12 11v6M12 7.5v.1"/>'


# Lines of code, of which one is hot.
_APPLICATION = (
    '<rect x="1" y="1" width="22" height="22" rx="5" fill="#16263f" stroke="none"/>'
    '<g stroke-width="2.4"><path d="M6 6.5h6M9 17.5h4" stroke="#56b4e9"/><path d="M9 12h9.5" stroke="#f59f1b"/>'
    '</g><path d="M4.6 10l2.4 2-2.4 2z" fill="#f59f1b" stroke="none"/>'
)


def _render(body: str, colour: str, size: int) -> QPixmap:
    text = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="currentColor" '
        f'stroke-width="1.9" stroke-linecap="round" stroke-linejoin="round">{body}</svg>'
    )
    picture = QPixmap(size, size)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        QSvgRenderer(QByteArray(text.replace("currentColor", colour).encode())).render(painter)
    return picture


@cache
def icon(shape: Shape, colour: str, disabled: str = "") -> QIcon:
    made = QIcon()
    for size in SIZES:
        made.addPixmap(_render(shape.value, colour, size))
        if disabled:
            made.addPixmap(_render(shape.value, disabled, size), QIcon.Mode.Disabled)
    return made


def switch(shape: Shape, on: str, off: str) -> QIcon:
    made = QIcon(icon(shape, off))
    for size in SIZES:
        made.addPixmap(_render(shape.value, on, size), state=QIcon.State.On)
    return made


def application_icon() -> QIcon:
    made = QIcon()
    for size in (16, 32, 64, 256):
        made.addPixmap(_render(_APPLICATION, "none", size))
    return made
