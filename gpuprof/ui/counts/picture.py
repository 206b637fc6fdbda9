"""The picture of one request: the sectors of storage, or the banks of workgroup memory, that its lanes touch."""

from __future__ import annotations

import math
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QToolTip, QWidget

from gpuprof.api.reports import SECTOR_BYTES, AccessCounts, Hardware
from gpuprof.ui import widgets
from gpuprof.ui.counts.request import Piece, by_bank, by_part, by_sector, fewest_wavefronts, wavefronts
from gpuprof.ui.state import State

# In pixels.
MARGIN = 8
CELL_HEIGHT = 16
THINNEST_CELL = 3
NAMES_WIDTH = 58
FAN_HEIGHT = 30
SECTOR_WIDTH = 120
SECTOR_GAP = 8
# A copy of a whole array can touch thousands, which would only be slow to draw.
MOST_SECTORS = 256
_Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class Box:
    area: QRectF
    colour: QColor
    label: str = ""
    # What hovering over it tells.
    about: str = ""


class AccessPicture(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        widgets.named(self, "Picture of the access")
        self.state = state
        self._shown: tuple[AccessCounts, Hardware] | None = None
        self.boxes: list[Box] = []
        self._notes: list[tuple[QRectF, str, _Align]] = []
        self._links: list[tuple[QPointF, QPointF]] = []
        font = self.font()
        font.setPointSizeF(0.8 * font.pointSizeF())
        self.setFont(font)

    def show_access(self, access: AccessCounts, hardware: Hardware) -> None:
        self._shown = access, hardware
        self._lay_out()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        self.boxes = []
        self._notes = []
        self._links = []
        if self._shown:
            access, hardware = self._shown
            needed = (
                self._lay_out_banks(access, hardware) if access.space == "workgroup" else self._lay_out_sectors(access)
            )
            self.setMinimumHeight(math.ceil(needed) + MARGIN)
        self.update()

    def _lay_out_sectors(self, access: AccessCounts) -> float:
        """Only those that are touched, each under its address. Returns the height that they need."""
        theme = self.state.theme
        touched = by_sector(access)
        sectors = dict(list(touched.items())[:MOST_SECTORS])
        room = self.width() - 2 * MARGIN + SECTOR_GAP
        # A power of two, so that strides line up in columns.
        across = 1 << int(math.log2(max(1, room // (SECTOR_WIDTH + SECTOR_GAP))))
        width = room / across - SECTOR_GAP
        note_height = self.fontMetrics().height()
        pitch = note_height + CELL_HEIGHT + 2
        for position, (sector, pieces) in enumerate(sectors.items()):
            row, column = divmod(position, across)
            area = QRectF(MARGIN + column * (width + SECTOR_GAP), row * pitch + note_height, width, CELL_HEIGHT)
            start = sector * SECTOR_BYTES
            gap = "… " if position and sector - 1 not in sectors else ""
            above = QRectF(area.left(), row * pitch, width, note_height)
            self._notes.append((above, f"{gap}byte {start:,}", _Align.AlignLeft))
            self.boxes.append(
                Box(area, theme.heat(0.7), about="These bytes come with their sector, and no lane uses them")
            )
            for piece in pieces:
                left = area.left() + width * (piece.offset - start) / SECTOR_BYTES
                part = QRectF(left, area.top(), width * piece.size_bytes / SECTOR_BYTES, CELL_HEIGHT)
                self.boxes.append(Box(part, theme.cool, self._label(piece, part), piece.description))
        bottom = math.ceil(len(sectors) / across) * pitch
        if more := len(touched) - len(sectors):
            self._notes.append((QRectF(MARGIN, bottom, room, note_height), f"… and {more:,} more", _Align.AlignLeft))
            bottom += note_height
        return bottom

    def _lay_out_banks(self, access: AccessCounts, hardware: Hardware) -> float:
        """The lanes, a line from each to its bank, and a row for each wavefront. Returns the least height for them."""
        theme = self.state.theme
        banks = by_bank(access, hardware)
        parts = by_part(access, hardware)
        depth = max(1, sum(map(wavefronts, parts)))
        width = (self.width() - NAMES_WIDTH - MARGIN) / hardware.banks
        heads = 2 + CELL_HEIGHT + FAN_HEIGHT
        top = heads + CELL_HEIGHT + 2
        height = min(CELL_HEIGHT, max(THINNEST_CELL, (self.height() - top - MARGIN) / depth))
        self._lay_out_lanes(access, hardware, width)
        self._name("bank", heads)
        for bank in range(hardware.banks):
            left = NAMES_WIDTH + bank * width
            pieces = banks.get(bank, [])
            about = f"bank {bank} is asked for {len(pieces)} of its words"
            self.boxes.append(Box(QRectF(left, heads, width, CELL_HEIGHT), QColor(theme.line), str(bank), about))
            self.boxes.append(Box(QRectF(left, top, width, depth * height), QColor(theme.window)))
        done = 0
        for part in parts:
            ideal = fewest_wavefronts(part, hardware)
            for bank, pieces in part.items():
                for turn, piece in enumerate(pieces, done):
                    colour = theme.cool if turn - done < ideal else theme.heat(1)
                    area = QRectF(NAMES_WIDTH + bank * width, top + turn * height, width, height)
                    self.boxes.append(Box(area, colour, self._label(piece, area), _describe_word(piece, bank, turn)))
            done += wavefronts(part)
        self._name("pass 1", top)
        if (depth - 1) * height >= CELL_HEIGHT:
            self._name(f"pass {depth}", top + depth * height - CELL_HEIGHT)
        return top + depth * THINNEST_CELL

    def _lay_out_lanes(self, access: AccessCounts, hardware: Hardware, bank_width: float) -> None:
        theme = self.state.theme
        width = bank_width * hardware.banks / len(access.offsets)
        self._name("lane", 2)
        for lane, offset in enumerate(access.offsets):
            area = QRectF(NAMES_WIDTH + lane * width, 2, width, CELL_HEIGHT)
            if offset is None:
                self.boxes.append(Box(area, QColor(theme.window), about=f"lane {lane} is not active"))
                continue
            bank = offset // hardware.bank_bytes % hardware.banks
            self.boxes.append(
                Box(area, theme.cool, str(lane), f"lane {lane} starts at byte {offset:,}, in bank {bank}")
            )
            end = QPointF(NAMES_WIDTH + (bank + 0.5) * bank_width, area.bottom() + FAN_HEIGHT)
            self._links.append((QPointF(area.center().x(), area.bottom()), end))

    def _label(self, piece: Piece, area: QRectF) -> str:
        if len(piece.lanes) == 1:
            return str(piece.lanes[0])
        label = f"×{len(piece.lanes)}"
        return label if self.fontMetrics().horizontalAdvance(label) <= area.width() else "×"

    def _name(self, text: str, top: float) -> None:
        self._notes.append((QRectF(0, top, NAMES_WIDTH - 5, CELL_HEIGHT), text, _Align.AlignRight))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self.state.theme
        metrics = self.fontMetrics()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.base))
            painter.setPen(QColor(theme.text))
            for box in self.boxes:
                # Colours are translucent, and a piece lies over its sector.
                pixels = _snapped(box.area)
                painter.fillRect(pixels, QColor(theme.base))
                painter.fillRect(pixels.adjusted(0, 0, -1, -1), box.colour)
                fits = metrics.horizontalAdvance(box.label) <= box.area.width() + 1
                if fits and metrics.ascent() <= box.area.height():
                    painter.drawText(box.area, _Align.AlignCenter | Qt.TextFlag.TextDontClip, box.label)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.quiet))
            for area, text, side in self._notes:
                painter.drawText(area, side | _Align.AlignVCenter, text)
            for start, end in self._links:
                painter.drawLine(start, end)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            under = (box.about for box in reversed(self.boxes) if box.area.contains(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), widgets.tooltip(next(under, "")), self)
            return True
        return super().event(event)


def _snapped(area: QRectF) -> QRect:
    """Each edge is rounded by itself, so that no sliver of what lies beneath shows between neighbours."""
    left = round(area.left())
    top = round(area.top())
    return QRect(left, top, round(area.right()) - left, round(area.bottom()) - top)


def _describe_word(piece: Piece, bank: int, turn: int) -> str:
    return f"{piece.description}, from bank {bank} in pass {turn + 1}"
