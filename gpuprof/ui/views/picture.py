"""A view's plot, as a file."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QBuffer, QRectF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtSvg import QSvgGenerator

from gpuprof.api.files import write_atomically
from gpuprof.errors import Error
from gpuprof.ui.state import State
from gpuprof.ui.views.base import View


def export_picture(view: View, state: State, path: Path) -> None:
    if (canvas := view.plot_shown()) is None:
        raise Error(f"the {view.title} view has no plot to export")
    data = QBuffer()
    data.open(QBuffer.OpenModeFlag.WriteOnly)
    if path.suffix.lower() == ".svg":
        picture = QSvgGenerator()
        picture.setOutputDevice(data)
        picture.setSize(canvas.size())
        picture.setViewBox(canvas.rect())
        picture.setResolution(canvas.logicalDpiX())
        with QPainter(picture) as painter:
            painter.fillRect(canvas.rect(), QColor(state.theme.base))
            canvas.scene().render(painter, QRectF(canvas.rect()), canvas.sceneRect())
    elif path.suffix.lower() == ".png":
        canvas.grab().save(data, "PNG")
    else:
        raise Error(f"a plot is saved as .png or .svg, not as {path.suffix}")
    write_atomically(path, bytes(data.data().data()))
