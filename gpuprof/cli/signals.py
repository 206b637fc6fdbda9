"""Ctrl+C, and the signals with which CI and a closing terminal cancel a run. All are treated alike.

No exception is raised, as one could land in the middle of an import, or of writing results.
"""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable

INTERRUPTED = 130
# After this long, another signal ends even what the first one has not.
PATIENCE_S = 5.0

_stop: Callable[[], object] | None = None
_first_at: float | None = None


def listen() -> None:
    """Until there is work to stop, nothing can be lost, so a signal ends the process."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _hear)


def stop_with(stop: Callable[[], object]) -> None:
    global _stop
    _stop = stop


def heard() -> bool:
    return _first_at is not None


def _hear(*_: object) -> None:
    global _first_at
    _first_at = _first_at or time.monotonic()
    if _stop is None or time.monotonic() - _first_at > PATIENCE_S:
        os._exit(INTERRUPTED)
    _stop()
