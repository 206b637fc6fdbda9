"""A script waits for its job. What the job prints or asks of it happens on the script's own thread."""

from __future__ import annotations

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from gpuprof.engine.events import Advanced, Errand, Event, Finished, Printed
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.thread import Job, Listener
from gpuprof.errors import Error, printable

T = TypeVar("T")

# Shorter work shows no bar, unless one is asked for.
BAR_AFTER_S = 2.0
BAR_CELLS = 20
BAR_WIDTH = 78
REDRAW_S = 0.25

_thread = threading.local()


def wait_for(start: Callable[[Listener], Job[T]], progress: bool | None = None) -> T:
    """After Ctrl+C it returns what had finished, if the job has anything to return."""
    if getattr(_thread, "is_waiting", False):
        raise Error("gpuprof is waiting for this function, so it cannot call gpuprof; do that beforehand")
    events: queue.SimpleQueue[Event] = queue.SimpleQueue()
    job = start(lambda _, event: events.put(event))
    bar = _Bar(progress)
    _thread.is_waiting = True
    try:
        try:
            return _attend(job, events, bar)
        except KeyboardInterrupt:
            job.stop()
        try:
            return job.wait()
        except Stopped:
            raise KeyboardInterrupt from None
    finally:
        _thread.is_waiting = False
        job.stop()
        bar.erase()


def _attend(job: Job[T], events: queue.SimpleQueue[Event], bar: _Bar) -> T:
    while True:
        with contextlib.suppress(queue.Empty):
            match event := events.get(timeout=REDRAW_S):
                case Finished():
                    return job.wait()
                case Advanced():
                    bar.phase = event
                case Printed():
                    bar.erase()
                    print(event.text, end="", file=sys.stderr if event.to_stderr else sys.stdout)
                case Errand():
                    bar.erase()
                    event.run()
        bar.draw()


class _Bar:
    """One line that is written over, which a terminal and a notebook both understand."""

    def __init__(self, wanted: bool | None) -> None:
        is_watched = bool(sys.stderr) and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
        self._is_on = is_watched if wanted is None else wanted
        self._started_at = time.monotonic()
        self._due_at = self._started_at + (BAR_AFTER_S if wanted is None else 0)
        self._is_drawn = False
        self.phase = Advanced("Starting", 0.0)

    def draw(self) -> None:
        if not self._is_on or (now := time.monotonic()) < self._due_at:
            return
        self._due_at = now + REDRAW_S
        cells = ("#" * int(self.phase.share * BAR_CELLS)).ljust(BAR_CELLS, "-")
        text = printable(self.phase.text, one_line=True)
        line = f"[{cells}] {self.phase.share:4.0%} {now - self._started_at:3.0f} s  {text}"
        print(f"\r{line:{BAR_WIDTH}.{BAR_WIDTH}}", end="", file=sys.stderr, flush=True)
        self._is_drawn = True

    def erase(self) -> None:
        if self._is_drawn:
            print(f"\r{'':{BAR_WIDTH}}\r", end="", file=sys.stderr, flush=True)
            self._is_drawn = False
