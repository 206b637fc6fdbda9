"""An invocation's variables and its workgroup's memory, as a tree. Only the rows that are open are made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QBrush, QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from gpuprof.api.debugging import Held, StepKind, Trace, spell
from gpuprof.ui import widgets
from gpuprof.ui.rows import Data
from gpuprof.ui.theme import Theme

# A longer array opens into stretches, so that no row has more children than this.
MOST_CHILDREN = 64
VARIABLES = "Variables"
MEMORY = "Workgroup memory"
COLUMNS = {
    "name": "A variable, or a part of one",
    "value": "What it holds after the marked line",
    "change": "How the last step changed it",
    "type": "Its type in WGSL",
}

# The names from the top of the tree down to a row.
_Path = tuple[str, ...]


@dataclass(frozen=True)
class _Part:
    """A variable, or a field, an element or a stretch of one."""

    name: str
    value: Data
    # None if this step declared it.
    before: Data | None
    type: str = ""
    # Of a stretch, the index of its first element.
    start: int = 0

    @property
    def has_parts(self) -> bool:
        return bool(self.value.ndim or self.value.dtype.names)

    def _part(self, name: str, key: str | int | slice, start: int = 0) -> _Part:
        before = None if self.before is None else np.asarray(self.before[key])
        return _Part(name, np.asarray(self.value[key]), before, start=start)

    def parts(self) -> list[_Part]:
        if not self.value.ndim:
            return [self._part(name, name) for name in self.value.dtype.names or ()]
        length = len(self.value)
        if length <= MOST_CHILDREN:
            return [self._part(f"[{self.start + index}]", index) for index in range(length)]
        stride = MOST_CHILDREN
        while stride * MOST_CHILDREN < length:
            stride *= MOST_CHILDREN
        stretches = []
        for first in range(0, length, stride):
            end = min(first + stride, length)
            name = f"[{self.start + first}…{self.start + end - 1}]"
            stretches.append(self._part(name, slice(first, end), self.start + first))
        return stretches

    def change(self) -> str:
        """Bytes are compared, so that a NaN equals itself."""
        if self.before is None:
            return "new"
        now = np.frombuffer(self.value.tobytes(), np.uint8)
        differs = now != np.frombuffer(self.before.tobytes(), np.uint8)
        if not differs.any():
            return ""
        if not self.has_parts:
            return f"was {spell(self.before)}"
        if not self.value.ndim:
            return "changed"
        count = int(differs.reshape(self.value.size, -1).any(axis=1).sum())
        return f"{count:,} changed"


def _part_of(held: Held, is_new: bool = False) -> _Part:
    return _Part(held.name, held.value, None if is_new else held.before, held.type)


class VariablesTree(QTreeWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        widgets.named(self, "Variables and workgroup memory")
        self._theme = theme
        self._groups: dict[str, list[_Part]] = {}
        # Kept by name, so that a row stays open as variables come and go.
        self._open: set[_Path] = {(VARIABLES,), (MEMORY,)}
        self._filling = False
        self.setHeaderLabels(list(COLUMNS))
        for column, about in enumerate(COLUMNS.values()):
            self.headerItem().setToolTip(column, about)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setFrameShape(QTreeWidget.Shape.NoFrame)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        for column, characters in ((0, 17), (2, 15), (3, 13)):
            header.resizeSection(column, self.fontMetrics().horizontalAdvance("0" * characters))
        self.itemExpanded.connect(self._on_toggle)
        self.itemCollapsed.connect(self._on_toggle)

    def show_step(self, trace: Trace, position: int, theme: Theme) -> None:
        step = trace.steps[position]
        declared = step.name if step.kind is StepKind.DECLARATION else ""
        self._theme = theme
        self._groups = {VARIABLES: [_part_of(held, held.name == declared) for held in trace.variables_at(position)]}
        if trace.memory:
            self._groups[MEMORY] = [_part_of(held) for held in trace.memory_at(position)]
        self._fill()

    def _on_toggle(self, item: QTreeWidgetItem) -> None:
        if self._filling:
            return
        path: _Path = ()
        above: QTreeWidgetItem | None = item
        while above is not None:
            path = (above.text(0), *path)
            above = above.parent()
        if item.isExpanded():
            self._open.add(path)
            self._fill()
        else:
            self._open.discard(path)

    def _fill(self) -> None:
        """In place, which keeps the scroll position."""
        self._filling = True
        items = _children(self.invisibleRootItem(), len(self._groups))
        for item, (title, parts) in zip(items, self._groups.items(), strict=True):
            item.setText(0, title)
            item.setFirstColumnSpanned(True)
            item.setForeground(0, QColor(self._theme.quiet))
            self._fill_below(item, (title,), parts)
            item.setExpanded((title,) in self._open)
        self._filling = False

    def _fill_below(self, parent: QTreeWidgetItem, above: _Path, parts: Sequence[_Part]) -> None:
        policy = QTreeWidgetItem.ChildIndicatorPolicy
        for item, part in zip(_children(parent, len(parts)), parts, strict=True):
            path = (*above, part.name)
            change = part.change()
            background = QBrush(QColor(self._theme.notice)) if change else QBrush()
            for column, text in enumerate((part.name, spell(part.value), change, part.type)):
                item.setText(column, text)
                item.setToolTip(column, widgets.tooltip(text))
                item.setBackground(column, background)
            item.setForeground(3, QColor(self._theme.quiet))
            item.setChildIndicatorPolicy(policy.ShowIndicator if part.has_parts else policy.DontShowIndicator)
            is_open = part.has_parts and path in self._open
            self._fill_below(item, path, part.parts() if is_open else ())
            item.setExpanded(is_open)


def _children(parent: QTreeWidgetItem, count: int) -> list[QTreeWidgetItem]:
    while parent.childCount() > count:
        parent.takeChild(parent.childCount() - 1)
    while parent.childCount() < count:
        parent.addChild(QTreeWidgetItem())
    return [child for index in range(count) if (child := parent.child(index)) is not None]
