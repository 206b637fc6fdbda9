"""Capturing a page or a program, and what that found."""

from __future__ import annotations

import contextlib
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QTabWidget, QWidget

from gpuprof.api import capturing
from gpuprof.api.capturing import CAPTURE_COLUMNS, TEXT_COLUMNS, Capture, CapturedKernel, CapturedRange
from gpuprof.api.jobs import Engine, Job, Listener, Stopped
from gpuprof.errors import Error, printable
from gpuprof.ui import widgets
from gpuprof.ui.capture.form import CaptureForm
from gpuprof.ui.capture.timeline import CaptureTimeline
from gpuprof.ui.flag_words import reword
from gpuprof.ui.ranked_table import RankedRow, RankedTable
from gpuprof.ui.side_window import SideWindow, text_pane
from gpuprof.ui.workspace import Workspace

EMPTY = (
    "Name a page or a Python program, and press Capture.\n"
    "It runs unchanged, and each kernel that it dispatches becomes a folder that you can check, explain and edit."
)


class CaptureWindow(SideWindow):
    def __init__(self, main: QWidget, workspace: Workspace) -> None:
        super().__init__(main, workspace, "Capture")
        self.capture: Capture | None = None
        self.form = CaptureForm(self.state)
        self.start_button = widgets.button("Capture", self.start, "Run it, and save each of its kernels as a folder")
        self.export_button = widgets.button("Export CSV…", self._export, "Save the table of kernels")
        self.export_button.setEnabled(False)
        self.table = RankedTable("Kernels", self.state)
        self.timeline = CaptureTimeline(self.state)
        self.findings = text_pane("Findings", "Findings and warnings appear here.")
        self.notes = widgets.named(QTabWidget(documentMode=True), "Findings and output")
        widgets.add_tab(self.notes, self.findings, "Findings", "Habits of the host that cost time, and warnings")
        widgets.add_tab(self.notes, self.output, "Output", "What the page or the program printed")
        down = Qt.Orientation.Vertical
        empty = widgets.label(EMPTY, quiet=True, wrap=True)
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.pages = QStackedWidget()
        self.pages.addWidget(empty)
        self.pages.addWidget(
            widgets.splitter("Kernels and timeline", down, [(self.table, 240, 1), (self.timeline, 240, 1)])
        )
        whole = widgets.splitter("Capture and findings", down, [(self.pages, 480, 4), (self.notes, 120, 1)])
        controls = widgets.row(self.start_button, self.stop_button, self.status, self.export_button, margin=0)
        controls.setStretch(2, 1)
        widgets.column(self.form, controls, whole, margin=8, spacing=6, parent=self).setStretch(2, 1)
        self.form.submitted.connect(self.start)
        self.table.opened.connect(self._open)
        self.table.chosen.connect(lambda: self.timeline.mark(self.table.chosen_rows))
        self.timeline.kernel_chosen.connect(self.table.selectRow)
        self.timeline.range_chosen.connect(self._offer_range)

    def start(self) -> None:
        self.begin(self._start, self.show_capture)

    def _start(self, engine: Engine, listener: Listener) -> Job[Capture]:
        request = self.form.request()
        self.notes.setCurrentWidget(self.output)
        return capturing.start(engine, request, listener, relay=True)

    def set_busy(self, is_busy: bool) -> None:
        super().set_busy(is_busy)
        self.start_button.setEnabled(not is_busy)
        self.form.setEnabled(not is_busy)

    def open_saved(self, path: Path) -> None:
        def show(capture: Capture) -> None:
            self.show_capture(capture)
            self.bring_up()

        self.workspace.mailbox.in_background(partial(capturing.read_capture, path), show)

    def show_capture(self, capture: Capture) -> None:
        self.capture = capture
        self.form.suggest_out(Path(capture.folder).parent)
        heading = f"{capturing.capture_heading(capture)} It is saved in {capture.folder}."
        self.say(f"{printable(heading, one_line=True)} Double-click a kernel to open it.")
        rows = [
            RankedRow(cells, kernel.share, _about(kernel))
            for cells, kernel in zip(capturing.capture_rows(capture), capture.kernels, strict=True)
        ]
        rows += (RankedRow(capturing.range_row(range_), None, _about(range_)) for range_ in capture.ranges)
        self.table.fill(CAPTURE_COLUMNS, TEXT_COLUMNS, rows)
        self.pages.setCurrentIndex(1)
        self.timeline.show_capture(capture)
        lines = [f"{habit.code}: {habit.text}" for habit in capture.findings]
        lines += (f"warning: {text}" for text in capturing.capture_warnings(capture))
        lines.append(capturing.describe_hooks(capture))
        self.findings.setPlainText("\n".join(printable(reword(line), one_line=True) for line in lines))
        self.notes.setCurrentWidget(self.findings)
        self.export_button.setEnabled(True)

    def _open(self, row: int) -> None:
        assert self.capture
        listed: list[CapturedKernel | CapturedRange] = [*self.capture.kernels, *self.capture.ranges]
        if listed[row].folder:
            self.open_kernel(str(Path(self.capture.folder, listed[row].folder)))
        else:
            self.say(_about(listed[row]), is_bad=True)

    def _offer_range(self, first: int, last: int) -> None:
        self.form.fields["ranges"].setText(f"{first}..{last}")
        self.say(f"Press Capture to run it again, and save dispatches {first} to {last} as one kernel.")

    def _export(self) -> None:
        assert self.capture
        self.export_csv(Path(self.capture.folder, "kernels.csv"), self.capture.to_csv)

    def shut_down(self) -> None:
        """What was recorded is still written."""
        if job := self.job:
            job.stop()
            with contextlib.suppress(Error, Stopped):
                job.wait()
        super().shut_down()


def _about(row: CapturedKernel | CapturedRange) -> str:
    return "\n".join(row.warnings) if row.folder else f"Not saved, as {row.obstacle or 'the size limit was 0'}"
