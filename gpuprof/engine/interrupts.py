"""Keeps the measuring thread off the processor that handles the GPU's interrupts.

Linux tends to move a thread that waits for the GPU onto that processor, and each finished submit then interrupts the
recording of the next. In a virtual machine with an H200, a submit took 72 µs there and 32 µs on any other.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from pathlib import Path

# With fewer, giving one up would cost more than it saves.
FEWEST_PROCESSORS = 4

_GPU_DRIVERS = re.compile(r"\b(nvidia|nvkm|nouveau|amdgpu|radeon|i915|xe)\b")


def busiest_processor(table: str) -> int | None:
    """From the text of /proc/interrupts, the one that has handled most of a GPU's."""
    header, *lines = table.splitlines() or [""]
    totals = {int(name[3:]): 0 for name in header.split()}
    for line in filter(_GPU_DRIVERS.search, lines):
        for processor, count in zip(totals, line.split()[1:], strict=False):
            totals[processor] += int(count)
    return max(totals, key=totals.__getitem__) if any(totals.values()) else None


def avoid_gpu_interrupts() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):  # A sandbox may hide either.
            allowed = os.sched_getaffinity(0)
            if len(allowed) >= FEWEST_PROCESSORS:
                os.sched_setaffinity(0, allowed - {busiest_processor(Path("/proc/interrupts").read_text())})
