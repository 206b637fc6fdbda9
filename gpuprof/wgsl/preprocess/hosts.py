"""WGSL that is kept as a string in a host program's own source."""

from __future__ import annotations

import re
from pathlib import Path

HOST_SUFFIXES = (".py", ".js", ".mjs", ".ts", ".tsx", ".rs", ".cpp", ".cc", ".h", ".hpp")

_WITH_LINE = re.compile(r"(.+):([0-9]{1,9})")


def split_line(path: Path) -> tuple[Path, int | None]:
    """The file and the line of `host.py:12`. Any other path comes back as it is, with no line."""
    match = _WITH_LINE.fullmatch(path.name)
    if match is None or not match[1].lower().endswith(HOST_SUFFIXES):
        return path, None
    return path.with_name(match[1]), int(match[2])
