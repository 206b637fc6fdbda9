"""A station's first line. Its form never changes, so that any two versions can tell that they differ."""

from __future__ import annotations

import contextlib
import hashlib
import platform
import re
from pathlib import Path

from gpuprof.version import PROTOCOL, __version__

VERSION = f"{__version__}+{PROTOCOL}"
GREETING = re.compile(rb"gpuprof-station (\S{1,40}) (\w{16})\r?\n")


def machine_identity() -> str:
    """Equal for two names of one machine, whose GPU must not be given two cases at once."""
    boot = ""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")
    return hashlib.sha256(f"{platform.node()} {boot}".encode()).hexdigest()[:16]


def greeting() -> bytes:
    return f"gpuprof-station {VERSION} {machine_identity()}\n".encode()
