"""A buffer's elements as the Check view has them, and their table."""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from gpuprof.api.jobs import View as Buffer
from gpuprof.ui.rows import Data
from gpuprof.ui.views.canvas import CLICK_PIXELS

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class Quantity(StrEnum):
    ACTUAL = "actual"
    EXPECTED = "expected"
    ERROR = "error"


def places_near(place: float, pixel: float, count: int) -> Data:
    """The indices that the cursor may mean, nearest first."""
    reach = int(CLICK_PIXELS * abs(pixel))
    indices = np.arange(max(0, min(count, round(place) - reach)), max(0, min(count, round(place) + reach + 1)))
    return indices[np.argsort(np.abs(indices - place))]


class Elements:
    """A place counts from the start of the buffer's stretch."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.wrong = np.empty(0, int) if buffer.wrong is None else buffer.wrong
        with np.errstate(all="ignore"):
            actual = buffer.values.astype(np.float64)
            self.values: dict[Quantity, Data] = {Quantity.ACTUAL: actual}
            if buffer.expected is not None:
                expected = self.values[Quantity.EXPECTED] = buffer.expected.astype(np.float64)
                # Two equal infinities have no error, though their difference is NaN.
                self.values[Quantity.ERROR] = np.where(actual == expected, 0, np.abs(actual - expected))

    @cached_property
    def is_wrong(self) -> Data:
        flags = np.zeros(self.buffer.values.size, bool)
        flags[self.wrong] = True
        return flags

    @cached_property
    def is_exact(self) -> bool:
        return Quantity.ERROR in self.values and not self.wrong.size and not self.values[Quantity.ERROR].any()

    def index_text(self, place: int) -> str:
        return str([int(axis) for axis in np.unravel_index(self.buffer.start + place, self.buffer.shape or (1,))])

    def text(self, name: Quantity, place: int) -> str:
        stored = {Quantity.ACTUAL: self.buffer.values, Quantity.EXPECTED: self.buffer.expected}.get(name)
        if stored is not None and stored.dtype.kind != "f":
            return str(stored[place])  # float64 cannot hold every integer.
        digits = 3 if name is Quantity.ERROR else 10
        return f"{self.values[name][place]:.{digits}g}"

    def describe(self, place: int) -> str:
        verdict = ": wrong" if self.is_wrong[place] else ""
        figures = [f"{name} {self.text(name, place)}" for name in self.values]
        return "\n".join([f"{self.buffer.name}{self.index_text(place)}{verdict}", *figures])

    def worst_of(self, places: Data, only_wrong: bool) -> int | None:
        """Many elements may share a pixel. Of equally good ones, the first is taken."""
        if only_wrong or self.is_wrong[places].any():
            places = places[self.is_wrong[places]]
        if not places.size:
            return None
        errors = self.values[Quantity.ERROR][places] if Quantity.ERROR in self.values else np.zeros(places.size)
        return int(places[np.argmax(np.where(np.isnan(errors), np.inf, errors))])


class ElementsModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._elements: Elements | None = None
        self._only_wrong = False
        self.wrong_colour = QColor()

    def show(self, elements: Elements, only_wrong: bool) -> None:
        if (elements, only_wrong) != (self._elements, self._only_wrong):
            self.beginResetModel()
            self._elements = elements
            self._only_wrong = only_wrong
            self.endResetModel()

    def place_of(self, row: int) -> int:
        return int(self._elements.wrong[row]) if self._elements and self._only_wrong else row

    def row_of(self, place: int) -> int:
        return int(np.searchsorted(self._elements.wrong, place)) if self._elements and self._only_wrong else place

    @property
    def _quantities(self) -> list[Quantity]:
        return list(self._elements.values) if self._elements else []

    def rowCount(self, parent: _Index = _ROOT) -> int:
        if not self._elements or parent.isValid():
            return 0
        return self._elements.wrong.size if self._only_wrong else self._elements.buffer.values.size

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else 1 + len(self._quantities)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        wanted = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return ["index", *map(str, self._quantities)][section] if wanted else None

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid() or not (elements := self._elements):
            return None
        place = self.place_of(index.row())
        if role == Qt.ItemDataRole.ForegroundRole and elements.is_wrong[place]:
            return self.wrong_colour
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if index.column() == 0:
            return elements.index_text(place)
        return elements.text(self._quantities[index.column() - 1], place)
