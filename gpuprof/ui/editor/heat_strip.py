"""The strip under the editor that chooses which count is painted, and says whose counts they are."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from gpuprof.api.wording import COUNT_COLUMNS, describe_counting, format_share
from gpuprof.ui import widgets
from gpuprof.ui.counts.choosing import AUTOMATIC, NO_HEAT, heat_column
from gpuprof.ui.counts.heating import heat_of
from gpuprof.ui.editor.heat import Heat
from gpuprof.ui.state import State


class HeatStrip(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        choices = {
            AUTOMATIC: "The count behind the first finding, or else executions",
            **{column.title: column.about for column in COUNT_COLUMNS},
            NO_HEAT: "Hide the bars",
        }
        self.chooser = widgets.combo("Heat", list(choices), state.choose_heat)
        self.chooser.setMaxVisibleItems(len(choices))
        for index, about in enumerate(choices.values()):
            self.chooser.setItemData(index, about, Qt.ItemDataRole.ToolTipRole)
        self.about = widgets.named(widgets.label(quiet=True), "Whose heat")
        self.about.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        widgets.row(widgets.label("Heat"), self.chooser, self.about, margin=3, parent=self).setStretch(2, 1)
        self.hide()

    def follow(self, path: str, keeps_room: bool) -> Heat | None:
        """Describes the heat of this file, and returns it. `keeps_room` asks for a blank gutter in place of none."""
        state = self.state
        row = state.counted_in(path)
        self.setVisible(row is not None or keeps_room)
        self.chooser.setCurrentIndex(max(0, self.chooser.findText(state.heat_choice)))
        self.about.setText("")
        self.about.setToolTip("")
        if not row or not (counts := row.result.counts):
            return Heat() if keeps_room and state.heat_choice != NO_HEAT else None
        if not (column := heat_column(state.heat_choice, row.result)):
            return None
        heat = heat_of(state, row, counts, column, path)
        # What must not be missed comes first, as a long label is cut off.
        words = ["stale"] if heat.is_stale else []
        words.append(f"estimated from {format_share(counts.share)}" if counts.is_estimate else "exact")
        has_any = any(line.path == path and column.value(line.tally) for line in counts.lines)
        words.append(f"{column.title} of {row.label}" if has_any else f"no {column.title} here in {row.label}")
        self.about.setText("; ".join(words))
        self.about.setToolTip(widgets.tooltip(f"{row.label}\n{column.about}.\n{describe_counting(counts)}"))
        return heat
