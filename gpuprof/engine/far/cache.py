"""A station's files, named by their hashes, and the mirror in which they have the user's names."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from gpuprof.errors import Error
from gpuprof.files import data_folder

# A mirror links to the cache's files. One with any other time was written to, and no longer has its hash.
_WRITTEN_NS = 10**18
# A living station touches its mirror every few seconds.
ABANDONED_S = 600


class Cache:
    def __init__(self) -> None:
        folder = data_folder().resolve() / "cache"
        self.most_bytes = 0
        self._files = folder / "files"
        mirrors = folder / "mirrors"
        for each in (folder, self._files, mirrors):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        for other in mirrors.iterdir():
            with contextlib.suppress(OSError):
                if other.stat().st_mtime < time.time() - ABANDONED_S:
                    shutil.rmtree(other)
        self._own = Path(tempfile.mkdtemp(dir=mirrors))
        self.mirror = self._own / "files"

    def touch(self) -> None:
        with contextlib.suppress(OSError):
            self._own.touch()

    def empty_mirror(self) -> None:
        shutil.rmtree(self.mirror, ignore_errors=True)
        self.mirror.mkdir(parents=True, exist_ok=True)

    def close(self) -> None:
        shutil.rmtree(self._own, ignore_errors=True)

    def find(self, key: str) -> Path | None:
        path = self._files / key
        with contextlib.suppress(OSError):
            if path.stat().st_mtime_ns == _WRITTEN_NS:
                _mark_used(path)
                return path
        return None

    def add(self, key: str, pieces: Iterable[bytes]) -> Path:
        partial = self._own / "arriving"
        digest = hashlib.sha256()
        with partial.open("wb") as file:
            for piece in pieces:
                digest.update(piece)
                file.write(piece)
        if digest.hexdigest() != key:
            raise Error("a file changed while it was being sent; try again")
        self.trim(self.most_bytes - partial.stat().st_size)
        _mark_used(partial)
        return partial.replace(self._files / key)

    def trim(self, most_bytes: int) -> None:
        """The longest unused go first. Other stations share the folder, and their mirrors keep what they use."""
        entries = []
        for path in self._files.iterdir():
            with contextlib.suppress(OSError):
                status = path.stat()
                entries.append((status.st_atime_ns, status.st_size, path))
        held = sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if held <= most_bytes:
                return
            path.unlink(missing_ok=True)
            held -= size


def _mark_used(path: Path) -> None:
    os.utime(path, ns=(time.time_ns(), _WRITTEN_NS))
