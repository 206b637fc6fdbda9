"""Where a user's files lie: on this disk, or in a process that serves another machine, on the user's."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

SHADER_SUFFIXES = (".wgsl", ".wesl")


class Disk:
    """This machine's own."""

    def here(self, path: Path) -> Path:
        """A path that this process can open, for one that the user knows."""
        return path

    def shaders_below(self, top: Path, limit: int) -> Iterator[Path]:
        """A folder's own come before those below it. The search ends once it has seen `limit` entries."""
        seen = 0
        for folder, children, names in os.walk(top):
            children[:] = sorted(child for child in children if not child.startswith(".") and child != "node_modules")
            yield from (Path(folder, name) for name in sorted(names) if name.endswith(SHADER_SUFFIXES))
            seen += len(names) + 1
            if seen > limit:
                return

    def working_folder(self) -> Path:
        return Path.cwd()

    def python_file(self, path: Path, text: str) -> Path:
        """As `here`, for a file that is about to run, and may look for others beside it."""
        return path


current = Disk()


def here(path: Path) -> Path:
    return current.here(path)
