"""A stream that knows when it last gave a byte, as one large message on a slow link may take minutes."""

from __future__ import annotations

import io
import os
import time
from typing import Any


class Heard(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._heard_at = time.monotonic()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self._heard_at

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = os.read(self._descriptor, min(len(buffer), 2**20))
        buffer[: len(data)] = data
        self._heard_at = time.monotonic()
        return len(data)
