"""The key above a plot, where it hides no data."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontMetrics
from PySide6.QtWidgets import QSizePolicy

from gpuprof.ui.marks import Mark
from gpuprof.ui.rows import Row

# An item that shows how something is drawn, and its name.
Entry = tuple[Any, str]

MOST_LINES = 3
# In pixels.
LINE_HEIGHT = 18
SAMPLE_WIDTH = 22
GAP = 12


def swatch(colour: QColor | str, symbol: str = "s") -> Any:
    return pg.ScatterPlotItem(symbol=symbol, size=9, brush=colour, pen=None)


def variant_entries(rows: Sequence[Row], marks: Mapping[Row, Mark]) -> list[Entry]:
    """For cases that are too many to list: what each colour stands for."""
    variants: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        variants.setdefault((row.result.kernel, row.result.variant), []).append(row)
    has_one_kernel = len({kernel for kernel, _ in variants}) == 1
    entries = []
    for (kernel, variant), own in variants.items():
        name = variant if has_one_kernel else f"{kernel} {variant}"
        if len(own) == 1:
            entries.append((pg.ScatterPlotItem(**marks[own[0]].spot()), name))
        else:
            entries.append((swatch(marks[own[0]].hue), f"{name} ({len(own):,} cases)"))
    return entries


class Legend(pg.GraphicsWidget):  # type: ignore[misc]
    """Its entries flow as words do. Those that find no room are counted."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.most_lines = MOST_LINES
        # Each entry's sample and label.
        self.items: list[tuple[Any, Any]] = []
        self.setFixedHeight(0)

    def _places(self, texts: Sequence[str], width: int) -> list[tuple[int, int]]:
        """Each entry's left edge and line."""
        metrics = QFontMetrics(self.font())
        places = []
        left = line = 0
        for text in texts:
            length = SAMPLE_WIDTH + metrics.horizontalAdvance(text) + GAP
            if left and left + length > width:
                left = 0
                line += 1
            places.append((left, line))
            left += length
        return places

    def has_room(self, texts: Sequence[str], width: int) -> bool:
        return not texts or self._places(texts, width)[-1][1] < self.most_lines

    def fill(self, entries: Sequence[Entry], width: int, colour: str) -> None:
        for parts in self.items:
            for part in parts:
                self.scene().removeItem(part)
        self.items = []
        entries = self._cut(entries, width)
        places = self._places([text for _, text in entries], width)
        metrics = QFontMetrics(self.font())
        for (item, text), (left, line) in zip(entries, places, strict=True):
            sample = pg.ItemSample(item)
            sample.setEnabled(False)  # A click would hide the sample, and not what it stands for.
            short = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, max(width - SAMPLE_WIDTH - GAP, 100))
            label = pg.LabelItem(html.escape(short), color=colour, size=f"{self.font().pointSizeF()}pt", justify="left")
            for part in (sample, label):
                part.setParentItem(self)
            sample.setPos(left, line * LINE_HEIGHT - 1)
            label.setPos(left + SAMPLE_WIDTH - 2, (line + 0.5) * LINE_HEIGHT - label.itemRect().height() / 2)
            self.items.append((sample, label))
        self.setFixedHeight((places[-1][1] + 1) * LINE_HEIGHT + 4 if places else 0)

    def _cut(self, entries: Sequence[Entry], width: int) -> Sequence[Entry]:
        texts = [text for _, text in entries]
        if self.has_room(texts, width):
            return entries
        count = sum(line < self.most_lines for _, line in self._places(texts, width))
        while count > 1 and not self.has_room([*texts[:count], f"and {len(texts) - count} more"], width):
            count -= 1
        return [*entries[:count], (swatch(QColor(0, 0, 0, 0)), f"and {len(texts) - count} more")]
