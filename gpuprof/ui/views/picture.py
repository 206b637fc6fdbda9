"""A view's plot as a file, with all that a reader needs who has only the picture."""

from __future__ import annotations

from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator

from gpuprof.api.files import write_atomically
from gpuprof.api.wording import format_size
from gpuprof.errors import Error
from gpuprof.ui.state import State
from gpuprof.ui.views.base import View
from gpuprof.ui.views.canvas import Canvas

# In pixels.
MARGIN = 10
# So that a PNG is sharp on a slide, or on a dense screen.
PNG_SCALE = 2
WRAPPED = Qt.TextFlag.TextWordWrap


def _title(view: View, state: State) -> str:
    kernels = dict.fromkeys(row.result.kernel for row in view.pictured)
    subject = ", ".join(kernels) or (state.kernel.name if state.kernel else "")
    sizes = {format_size(row.result) for row in view.pictured}
    size = sizes.pop() if len(sizes) == 1 else ""
    return f"{view.title}: {subject}, {size}" if size else f"{view.title}: {subject}"


def _adapters(view: View) -> str:
    return "; ".join(dict.fromkeys(row.result.adapter.description for row in view.pictured))


class _Page:
    """From the top: the title, the adapters, the plot and its caption."""

    def __init__(self, view: View, canvas: Canvas, state: State) -> None:
        self.canvas = canvas
        self.theme = state.theme
        self.title = _title(view, state)
        self.adapters = _adapters(view)
        self._texts: list[tuple[str, QFont, str, QRect]] = []
        self._bottom = MARGIN
        heading = view.font()
        heading.setBold(True)
        heading.setPointSizeF(1.2 * heading.pointSizeF())
        self._add_text(self.title, heading, self.theme.text)
        self._add_text(self.adapters, view.font(), self.theme.quiet)
        self._plot = QRectF(0, self._bottom, canvas.width(), canvas.height())
        self._bottom += canvas.height()
        self._add_text(view.caption.text().removesuffix(view.hint).strip(), view.font(), self.theme.quiet)
        self.size = QSize(canvas.width(), self._bottom + MARGIN)

    def _add_text(self, text: str, font: QFont, colour: str) -> None:
        if text:
            place = QRect(MARGIN, self._bottom, self.canvas.width() - 2 * MARGIN, 0)
            place.setHeight(QFontMetrics(font).boundingRect(place, WRAPPED, text).height() + 2)
            self._texts.append((text, font, colour, place))
            self._bottom += place.height()

    def paint(self, device: QPaintDevice) -> None:
        self.canvas.hide_readout()
        with QPainter(device) as painter:
            painter.fillRect(0, 0, self.size.width(), self.size.height(), QColor(self.theme.base))
            for text, font, colour, place in self._texts:
                painter.setFont(font)
                painter.setPen(QColor(colour))
                painter.drawText(place, WRAPPED | Qt.TextFlag.TextDontClip, text)
            self._paint_plot(painter)

    def _paint_plot(self, painter: QPainter) -> None:
        """On a screen pyqtgraph copies its symbols from a sheet of pixels, which an SVG cannot do."""
        scene = self.canvas.scene()
        scatters = [item for item in scene.items() if isinstance(item, pg.ScatterPlotItem)]
        for scatter in scatters:
            scatter.setExportMode(True, {"antialias": True})
        scene.render(painter, self._plot, self.canvas.sceneRect())
        for scatter in scatters:
            scatter.setExportMode(False)


def export_picture(view: View, state: State, path: Path) -> None:
    if (canvas := view.plot_shown()) is None:
        raise Error(f"the {view.title} view has no plot to export")
    page = _Page(view, canvas, state)
    data = QBuffer()
    data.open(QBuffer.OpenModeFlag.WriteOnly)
    if path.suffix.lower() == ".svg":
        _write_svg(page, data)
    elif path.suffix.lower() == ".png":
        _write_png(page, data)
    else:
        raise Error(f"a plot is saved as .png or .svg, not as {path.suffix}")
    write_atomically(path, bytes(data.data().data()))


def _write_svg(page: _Page, data: QBuffer) -> None:
    picture = QSvgGenerator()
    picture.setOutputDevice(data)
    picture.setSize(page.size)
    picture.setViewBox(QRect(0, 0, page.size.width(), page.size.height()))
    picture.setResolution(page.canvas.logicalDpiX())
    picture.setTitle(page.title)
    picture.setDescription(page.adapters)
    page.paint(picture)


def _write_png(page: _Page, data: QBuffer) -> None:
    picture = QImage(page.size * PNG_SCALE, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(PNG_SCALE)
    picture.setText("Title", page.title)
    picture.setText("Description", page.adapters)
    page.paint(picture)
    picture.save(data, "PNG")  # type: ignore[call-overload]
