"""The windows beside the main one. Each is made when it is first wanted."""

from __future__ import annotations

from functools import cached_property

from PySide6.QtWidgets import QWidget

from gpuprof.ui.capture.window import CaptureWindow
from gpuprof.ui.manual_window import ManualWindow
from gpuprof.ui.model_window import ModelWindow
from gpuprof.ui.side_window import SideWindow
from gpuprof.ui.workspace import Workspace


class SideWindows:
    def __init__(self, main: QWidget, workspace: Workspace) -> None:
        self._main = main
        self._workspace = workspace
        workspace.capture_opened.connect(lambda path: self.capture.open_saved(path))
        workspace.model_opened.connect(lambda path: self.model.open_model(path))

    @cached_property
    def capture(self) -> CaptureWindow:
        return CaptureWindow(self._main, self._workspace)

    @cached_property
    def model(self) -> ModelWindow:
        return ModelWindow(self._main, self._workspace)

    @cached_property
    def manual(self) -> ManualWindow:
        return ManualWindow(self._workspace.state)

    def _made(self) -> list[SideWindow]:
        return [window for window in vars(self).values() if isinstance(window, SideWindow)]

    def raise_shown(self) -> None:
        for window in self._made():
            if window.isVisible():
                window.bring_up()

    def shut_down(self) -> None:
        for window in self._made():
            window.shut_down()
        if "manual" in vars(self):
            self.manual.close()
            self.manual.deleteLater()
