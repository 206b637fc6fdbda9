"""The page on which an access is chosen, and its picture shown."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QScrollArea, QWidget

from gpuprof.api.reports import AccessCounts, AccessKind, Counts
from gpuprof.api.wording import describe_access, format_times, name_lines
from gpuprof.errors import Location
from gpuprof.ui import widgets
from gpuprof.ui.counts import places
from gpuprof.ui.counts.picture import AccessPicture
from gpuprof.ui.counts.request import describe_request
from gpuprof.ui.counts.scales import marked
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State

SECTORS_KEY = "Each bar is a 32-byte sector. Blue bytes bear their lane's number; orange ones are moved for nothing."
BANKS_KEY = "A bank gives one word in each pass, or wavefront. Orange words wait because of a conflict."
SHARED_KEY = "× marks lanes that share an address"


def _waste(access: AccessCounts) -> tuple[int, int]:
    """Atomics that meet at an address wait for each other, which sectors and wavefronts do not show."""
    tally = access.tally
    cost = tally.sectors + tally.wavefronts
    return max(cost, access.turns) - tally.ideal_sectors - tally.ideal_wavefronts, cost


def _label(access: AccessCounts, counts: Counts) -> str:
    place = name_lines([access.location], counts.main_path)
    if access.kind is AccessKind.ATOMIC and access.tally.contention:
        return f"{place}, {marked(format_times(access.tally.contention), counts)} per address: {access.text}"
    unit = "wavefronts" if access.space == "workgroup" else "sectors"
    ratio = marked(f"{format_times(access.ratio)}×", counts)
    return f"{place}, {ratio} {unit}: {access.kind} {access.text}"


def _is_on(access: AccessCounts, line: Location | None) -> bool:
    return line is not None and (access.location.path, access.location.line) == (line.path, line.line)


class AccessPage(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._row: Row | None = None
        # The most wasteful first.
        self.accesses: list[AccessCounts] = []
        self._followed: Location | None = None
        self.chooser = widgets.combo("Access", [], self._on_chosen)
        self.chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.chooser.setMaxVisibleItems(24)
        self.summary = widgets.named(widgets.label(wrap=True), "What the access touches")
        self.picture = AccessPicture(state)
        self.key = widgets.label(quiet=True, wrap=True)
        inner = QWidget()
        widgets.column(self.summary, self.picture, self.key, spacing=3, parent=inner).setStretch(1, 1)
        for label in (self.summary, self.key):
            label.setContentsMargins(6, 0, 6, 0)
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QScrollArea.Shape.NoFrame)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setWidget(inner)
        widgets.column(widgets.row(self.chooser), area, parent=self)

    @property
    def access(self) -> AccessCounts | None:
        return self.accesses[self.chooser.currentIndex()] if self.accesses else None

    def show_row(self, row: Row, counts: Counts) -> None:
        self._row = row
        accesses = sorted((access for access in counts.accesses if access.offsets), key=_waste, reverse=True)
        if accesses != self.accesses:
            self.accesses = accesses
            self._followed = None
            self.chooser.clear()
            self.chooser.addItems([_label(access, counts) for access in accesses])
        self._follow_cursor(row)
        self._draw()

    def _follow_cursor(self, row: Row) -> None:
        """To the worst access of the cursor's line, unless another of that line is already chosen."""
        line = places.line_at_cursor(self.state, row)
        if line != self._followed and self.access and not _is_on(self.access, line):
            on_line = (index for index, access in enumerate(self.accesses) if _is_on(access, line))
            self.chooser.setCurrentIndex(next(on_line, self.chooser.currentIndex()))
        self._followed = line

    def _on_chosen(self, _: str) -> None:
        if self._row and self.access:
            self._draw()
            places.reveal(self.state, self._row, self.access.location)

    def _draw(self) -> None:
        access = self.access
        if not access or not self._row or not (counts := self._row.result.counts):
            return
        self.picture.show_access(access, counts.hardware)
        self.summary.setText(describe_request(access, counts.hardware))
        self.chooser.setToolTip(widgets.tooltip(describe_access(access)))
        key = BANKS_KEY if access.space == "workgroup" else SECTORS_KEY
        offsets = [offset for offset in access.offsets if offset is not None]
        if len(set(offsets)) < len(offsets):
            key += (
                f" {SHARED_KEY}, where atomics take turns." if access.kind is AccessKind.ATOMIC else f" {SHARED_KEY}."
            )
        self.key.setText(key)
