"""Keeps the measuring thread off the processor that handles the GPU's interrupts.

Linux tends to move a thread that waits for the GPU onto that processor, and each finished submit then interrupts the
recording of the next. In a virtual machine with an H200, a submit took 72 µs there and 32 µs on any other.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections import Counter
from pathlib import Path

# With fewer, giving one up would cost more than it saves.
FEWEST_PROCESSORS = 4

_GPU_DRIVERS = re.compile(r"\b(nvidia|nvkm|nouveau|amdgpu|radeon|i915|xe)\b")


def gpu_interrupts(table: str) -> Counter[int]:
    """From the text of /proc/interrupts, how many of a GPU's each processor has handled."""
    header, *lines = table.splitlines() or [""]
    processors = [int(name[3:]) for name in header.split()]
    totals = Counter[int]()
    for line in filter(_GPU_DRIVERS.search, lines):
        totals.update(dict(zip(processors, map(int, line.split()[1:]), strict=False)))
    return +totals


class InterruptDodger:
    """It goes by the latest interrupts, as a driver may move them each time that it starts."""

    def __init__(self) -> None:
        self._allowed = os.sched_getaffinity(0) if sys.platform == "linux" else set()
        self._seen = Counter[int]()

    def dodge(self) -> None:
        if sys.platform == "linux" and len(self._allowed) >= FEWEST_PROCESSORS:
            with contextlib.suppress(OSError, ValueError):  # A sandbox may hide either.
                seen = gpu_interrupts(Path("/proc/interrupts").read_text())
                for processor, _ in (seen - self._seen).most_common(1):
                    os.sched_setaffinity(0, self._allowed - {processor})
                self._seen = seen
