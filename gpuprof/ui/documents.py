"""The files being edited: their unsaved text, its recovery after a crash, and changes made by other editors."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
from PySide6.QtCore import QObject, QTimer, Signal

from gpuprof.api.files import Files, TextFile, data_folder, read_text_file, text_key, write_atomically
from gpuprof.errors import Error

RECOVERY_FORMAT = 2
RECOVERY_DELAY_MS = 150
# Polling also sees editors that save by renaming, which lose a file watcher.
POLL_MS = 400
# A reference may open a whole data set.
MAX_WATCHED = 200

Stamp = tuple[int, int] | None


@dataclass(frozen=True)
class _Recovery:
    format: int
    path: str
    text: str
    # From format 2: the document's `base`.
    base: str | None = None


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    # What is on disk; None if nothing is.
    saved: TextFile | None
    stamp: Stamp
    # The key of the text on disk that the edits were made to, or that the user has agreed to replace.
    base: str

    @property
    def conflicts(self) -> bool:
        """Saving it would replace text that the user has not seen."""
        return self.modified and self.saved is not None and _key_of(self.saved) != self.base

    @property
    def modified(self) -> bool:
        return self.saved is None or self.text != self.saved.text

    @cached_property
    def key(self) -> str:
        return text_key(self.text)


def _key_of(saved: TextFile | None) -> str:
    return text_key(saved.text) if saved else ""


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _write(path: Path, document: Document) -> TextFile:
    """With the encoding and the line ends that it was found with."""
    file = replace(document.saved or TextFile(""), text=document.text)
    try:
        data = file.encode()
    except UnicodeEncodeError:  # The old encoding cannot hold what was typed.
        data = (file := replace(file, encoding="utf-8", mark=b"")).encode()
    write_atomically(path, data)
    return file


class Documents(QObject):
    # A document's text has changed, or it has been saved.
    changed = Signal(Path)
    # Just before `changed`: its text before and after.
    rewritten = Signal(Path, str, str)
    recovered = Signal(Path)
    # It has changed on disk while it has unsaved edits.
    conflicted = Signal(Path)
    save_refused = Signal(Path)
    saved = Signal(Path)
    watched_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.items: dict[Path, Document] = {}
        self._folder = data_folder() / "recovery"
        self._window = uuid.uuid4().hex[:8]
        # The files for which another window has left other text.
        self.waiting: set[Path] = set()
        # Files that results rest on, and that are not edited here, as they were last seen.
        self.stamps: dict[str, Stamp] = {}
        self._unrecorded: set[Path] = set()
        self._writer = ThreadPoolExecutor(1)
        self._recorder = QTimer(self, singleShot=True, interval=RECOVERY_DELAY_MS)
        self._recorder.timeout.connect(self._record)
        self._poller = QTimer(self, interval=POLL_MS)
        self._poller.timeout.connect(self._poll)
        self._poller.start()

    def files(self) -> Files:
        return Files({str(path): document.text for path, document in self.items.items()})

    def open(self, path: Path) -> Document | None:
        """None if there is nothing to show: no readable file, and no recovered text."""
        if path not in self.items:
            stamp = _stamp(path)
            saved = None
            with contextlib.suppress(Error):
                saved = read_text_file(path)
            if recovery := self._recover(path, saved, stamp):
                document = Document(path, recovery.text, saved, stamp, recovery.base or "")
            elif saved:
                document = Document(path, saved.text, saved, stamp, _key_of(saved))
            else:
                return None
            self.items[path] = document
            if document.conflicts:
                self.conflicted.emit(path)
            elif document.modified:
                self.recovered.emit(path)
        return self.items[path]

    def _recover(self, path: Path, saved: TextFile | None, stamp: Stamp) -> _Recovery | None:
        """Take over the newest unsaved text that any window has left. Older ones wait for a later start."""
        found: list[tuple[int, Path, _Recovery]] = []
        for record in self._folder.glob(f"{text_key(str(path))}*.json"):
            with contextlib.suppress(OSError, msgspec.DecodeError):
                found.append(
                    (record.stat().st_mtime_ns, record, msgspec.json.decode(record.read_bytes(), type=_Recovery))
                )
        taken = None
        known = {saved.text} if saved else set()
        for written, record, recovery in sorted(found, key=lambda item: item[0], reverse=True):
            with contextlib.suppress(OSError):
                if recovery.text in known:
                    record.unlink()
                elif taken:
                    self.waiting.add(path)
                else:
                    # In format 1, only the times tell whether the file has changed since.
                    unchanged = recovery.base is None and stamp and stamp[0] <= written
                    taken = replace(recovery, base=_key_of(saved)) if unchanged else recovery
                    known.add(recovery.text)
                    record.replace(self._recovery_path(path))
        return taken

    def set_text(self, path: Path, text: str) -> None:
        document = self.open(path) or Document(path, "", None, None, "")
        if text != document.text or path not in self.items:
            self._put(replace(document, text=text))

    def save(self, path: Path) -> bool:
        """False if the file has changed on disk, and the user has been asked about it instead."""
        self._reread(path)
        document = self.items[path]
        if document.conflicts:
            self.save_refused.emit(path)
            return False
        file = _write(path, document)
        self._put(replace(document, saved=file, stamp=_stamp(path)))
        self.saved.emit(path)
        return True

    def save_copy(self, path: Path, copy: Path) -> None:
        """Raises Error. The document stays as it is."""
        if (replaced := self.items.get(copy)) and replaced.modified:
            raise Error(f"{copy.name} has unsaved edits here, and was left as it is")
        _write(copy, self.items[path])
        if replaced:
            self._reread(copy)

    def keep_mine(self, path: Path) -> None:
        """The user agrees to replace what is now on disk."""
        document = self.items[path]
        self._put(replace(document, base=_key_of(document.saved)))

    def watch(self, names: Iterable[str]) -> dict[str, Stamp]:
        """Returns their stamps now."""
        stamps = {name: _stamp(Path(name)) for name in list(names)[:MAX_WATCHED] if Path(name) not in self.items}
        self.stamps |= stamps
        return stamps

    def revert(self, path: Path) -> None:
        saved = self.items[path].saved
        self.set_text(path, saved.text if saved else "")

    def close(self) -> None:
        self._poller.stop()
        self._recorder.stop()
        # Another window may have taken a record over, and discarded it.
        self._unrecorded |= {path for path, document in self.items.items() if document.modified}
        self._record()
        self._writer.shutdown()

    def _put(self, document: Document) -> None:
        before = self.items.get(document.path, document).text
        self.items[document.path] = document if document.modified else replace(document, base=_key_of(document.saved))
        self._unrecorded.add(document.path)
        # Not restarted by further typing, or a long burst of it would never be recorded.
        if not self._recorder.isActive():
            self._recorder.start()
        if before != document.text:
            self.rewritten.emit(document.path, before, document.text)
        self.changed.emit(document.path)

    def _recovery_path(self, path: Path) -> Path:
        """Each window has its own, so that two on one file do not replace each other's text."""
        return self._folder / f"{text_key(str(path))}-{self._window}.json"

    def _record(self) -> None:
        while self._unrecorded:
            document = self.items[self._unrecorded.pop()]
            target = self._recovery_path(document.path)
            if document.modified:
                record = _Recovery(RECOVERY_FORMAT, str(document.path), document.text, document.base)
                self._writer.submit(write_atomically, target, msgspec.json.encode(record))
            else:
                self._writer.submit(target.unlink, missing_ok=True)

    def _poll(self) -> None:
        if (stamps := {name: _stamp(Path(name)) for name in self.stamps}) != self.stamps:
            self.stamps = stamps
            self.watched_changed.emit()
        for path, document in list(self.items.items()):
            # A file that is missing for a moment is being replaced.
            if _stamp(path) not in (None, document.stamp) and self._reread(path) and self.items[path].conflicts:
                self.conflicted.emit(path)

    def _reread(self, path: Path) -> bool:
        """Whether the text on disk has changed. Unsaved edits stay."""
        document = self.items[path]
        stamp = _stamp(path)
        try:
            saved = read_text_file(path)
        except Error:
            return False
        text = document.text if document.modified else saved.text
        self._put(replace(document, text=text, saved=saved, stamp=stamp))
        return saved != document.saved
