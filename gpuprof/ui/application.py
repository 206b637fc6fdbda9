"""Starts the window."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence

from PySide6.QtWidgets import QApplication

from gpuprof.ui.window import MainWindow

# While the engine thread computes, the window waits this long for the interpreter's lock after each call to numpy.
SWITCH_INTERVAL_S = 0.0002


def create_window(
    target: str | None = None,
    include: Sequence[str] = (),
    params: Mapping[str, str] | None = None,
    prelude: Sequence[str] = (),
) -> MainWindow:
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    window = MainWindow()
    window.workspace.open_first(target, include, params or {}, prelude)
    window.show()
    window.sides.raise_shown()
    return window


def run_application(
    target: str | None,
    include: Sequence[str],
    params: Mapping[str, str],
    prelude: Sequence[str],
    on_signal: Callable[[Callable[[], object]], None],
) -> int:
    """`on_signal` is told how to close the window, which keeps unsaved text."""
    application = QApplication(sys.argv[:1])
    application.setApplicationName("gpuprof")
    window = create_window(target, include, params, prelude)
    on_signal(window.close)
    return application.exec()
