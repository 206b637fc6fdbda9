"""Text files as people save them, and writes that a kill cannot leave half done."""

from __future__ import annotations

import codecs
import os
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gpuprof.errors import Error, Location

# The largest real shaders are about 200 KiB.
MAX_TEXT_BYTES = 2 * 2**20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True)
class TextFile:
    """Text with `\\n` line ends, and what it takes to save it as it was found."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self) -> bytes:
        return self.mark + self.text.replace("\n", self.newline).encode(self.encoding)


def decode(data: bytes) -> TextFile:
    mark, encoding = next(((m, e) for m, e in _MARKS if data.startswith(m)), (b"", _guess_encoding(data)))
    try:
        text = data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        # What older Windows editors write.
        encoding = "cp1252"
        text = data[len(mark) :].decode(encoding)
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
    return TextFile(text.replace("\r\n", "\n").replace("\r", "\n"), encoding, mark, newline)


def _guess_encoding(data: bytes) -> str:
    """UTF-16 without a mark has a zero in every other byte."""
    head = data[:400]
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if len(head) >= 8 and head[start::2].count(0) > 0.4 * len(head):
            return encoding
    return "utf-8"


def read_text_file(path: Path, wanted_at: Location | None = None) -> TextFile:
    try:
        if path.exists() and not path.is_file():
            raise Error(f"cannot read {path}: it is not a regular file", wanted_at)
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise Error(f"the file is over the limit of {MAX_TEXT_BYTES // 2**20} MiB", Location(str(path)))
        return decode(data)
    except UnicodeDecodeError:
        raise Error("this is not a text file; save it as UTF-8", Location(str(path))) from None
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {reason(error)}", wanted_at) from None


@dataclass(frozen=True)
class Files:
    """The disk, seen through an editor's unsaved texts (by absolute path)."""

    unsaved: Mapping[str, str] = field(default_factory=dict)

    def read(self, path: Path, wanted_at: Location | None = None) -> str:
        text = self.unsaved.get(str(path))
        return read_text_file(path, wanted_at).text if text is None else text

    def exists(self, path: Path) -> bool:
        return str(path) in self.unsaved or os.path.isfile(path)  # noqa: PTH113  (never raises, whatever the name)


def resolve(folder: Path, name: str | Path) -> Path:
    """A path that a user wrote, perhaps with backslashes, made absolute. Links are kept, as users know them."""
    return Path(os.path.normpath(folder.absolute() / str(name).replace("\\", "/")))


def reason(error: Exception) -> str:
    return (error.strerror or str(error)).lower() if isinstance(error, OSError) else str(error)


def check_writable(path: Path) -> None:
    try:
        nearest = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    except OSError as error:
        raise Error(f"cannot write {path}: {reason(error)}") from None
    if nearest.is_dir() == (nearest == path.absolute()):
        raise Error(f"cannot write {path}: {'it is' if nearest.is_dir() else f'{nearest} is not'} a folder")
    if not os.access(nearest, os.W_OK):
        raise Error(f"cannot write {path}: permission denied")


def write_atomically(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must not be replaced.
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {reason(error)}") from None


def data_folder() -> Path:
    """Where history, calibrations, searches and the window's settings are kept."""
    import platformdirs

    return Path(os.environ.get("GPUPROF_HOME") or platformdirs.user_data_dir("gpuprof", appauthor=False))
