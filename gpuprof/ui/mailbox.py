"""Brings work from other threads onto the window's."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer

from gpuprof.api.wording import capped
from gpuprof.errors import Error, printable

T = TypeVar("T")

INTERVAL_MS = 15
# Whatever is left waits for the next turn, so that a flood of events cannot stall the window.
TURN_S = 0.015
# More would push the editor off the screen.
MOST_IN_A_NOTICE = 4


class Mailbox(QObject):
    def __init__(self, on_error: Callable[[str], None]) -> None:
        super().__init__()
        self._on_error = on_error
        self._letters: deque[Callable[[], object]] = deque()
        self._helper = ThreadPoolExecutor(1)
        self._timer = QTimer(self, interval=INTERVAL_MS)
        self._timer.timeout.connect(self._deliver)
        self._timer.start()

    def post(self, letter: Callable[[], object]) -> None:
        self._letters.append(letter)

    def in_background(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        """For reading and writing files."""

        def run() -> None:
            try:
                self.post(partial(then, work()))
            except Exception as error:  # The pool would swallow it.
                self.post(partial(self._on_error, describe_error(error)))

        self._helper.submit(run)

    def close(self) -> None:
        self._timer.stop()
        self._helper.shutdown()

    def _deliver(self) -> None:
        deadline = time.monotonic() + TURN_S
        while self._letters and time.monotonic() < deadline:
            self._letters.popleft()()


def describe_error(error: BaseException) -> str:
    if not isinstance(error, Error):
        return f"gpuprof has a fault: {type(error).__name__}: {error}"
    return "\n".join(printable(diagnostic.summary) for diagnostic in capped(error.diagnostics, MOST_IN_A_NOTICE))
