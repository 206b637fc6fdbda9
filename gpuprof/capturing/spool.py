"""What the hooks record, on disk as it arrives, so that a crash loses nothing that was sent.

It runs inside the user's program, and so needs only the standard library.
"""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

JOURNAL = "journal.jsonl"
# About a million dispatches.
MAX_JOURNAL_BYTES = 128 * 2**20

Bytes = bytes | bytearray | memoryview


class Spool:
    """A line of `events` for each message, and a file for each distinct piece of data, named by its hash."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self._room_bytes = max_bytes
        self._stored: set[str] = set()
        self._lock = threading.Lock()
        self._journal = (folder / JOURNAL).open("ab", buffering=0)
        self._journal_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._journal_bytes > MAX_JOURNAL_BYTES

    def add(self, realm: int, events: Sequence[Any]) -> None:
        """A realm is a page, a frame, a worker or a program. Each numbers its own objects."""
        line = json.dumps([realm, events], separators=(",", ":")).encode() + b"\n"
        with self._lock:
            if not self.is_full:
                self._journal_bytes += len(line)
                self._journal.write(line)

    def add_snapshot(self, realm: int, snapshot: dict[str, Any], pieces: Sequence[Bytes]) -> None:
        """Its data is stored first, so the journal never names a file that is missing."""
        keys = [key_of(piece) for piece in pieces]
        with self._lock:
            new = {key: piece for key, piece in zip(keys, pieces, strict=True) if key not in self._stored}
            size_bytes = sum(map(len, new.values()))
            fits = size_bytes <= self._room_bytes
            if fits:
                for key, piece in new.items():
                    (self.folder / key).write_bytes(piece)
                self._stored.update(new)
                self._room_bytes -= size_bytes
        unsaved = {"type": "unsaved", "number": snapshot.get("number"), "obstacle": "too-large"}
        self.add(realm, [snapshot | {"pieces": keys} if fits else unsaved])

    def close(self) -> None:
        self._journal.close()


def key_of(data: Bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
