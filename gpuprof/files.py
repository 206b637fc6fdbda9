"""Text files as people save them, and writes that a kill cannot leave half done."""

from __future__ import annotations

import codecs
import hashlib
import math
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from gpuprof import disk
from gpuprof.errors import Error, Location

Target = str | os.PathLike[str] | IO[str] | IO[bytes]

# The largest real shaders are about 200 KiB.
MAX_TEXT_BYTES = 2 * 2**20

# The first two are tried only after their mark, and cp1252 is what older Windows editors write.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_UNMARKED_UTF_16 = ["utf_16_le", "utf_16_be"]
# To save a file as it was found: Python's utf_16 would write this machine's byte order, and not the file's.
_BYTE_ORDERS = {
    codecs.BOM_UTF32_LE: "utf_32_le",
    codecs.BOM_UTF32_BE: "utf_32_be",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
    codecs.BOM_UTF8: "utf_8",
}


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
    """Raises UnicodeError if the bytes are not text."""
    from charset_normalizer import from_bytes

    # The library ranks by what looks like prose, by which `1+1+1+1` is likelier Chinese in UTF-16 than UTF-8.
    wanted = _UNMARKED_UTF_16 if data[:2].count(0) == 1 else _ENCODINGS
    matches = from_bytes(data, cp_isolation=wanted, threshold=math.inf)
    match = min(matches, key=lambda m: m.encoding == "cp1252", default=None)
    if match is None:
        raise UnicodeError("it is not text")
    text = str(match)
    mark = next((mark for mark in _BYTE_ORDERS if data.startswith(mark)), b"")
    newline = next((end for end in ("\r\n", "\r") if end in text), "\n")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return TextFile(text, _BYTE_ORDERS.get(mark, match.encoding), mark, newline)


def read_text_file(path: Path, wanted_at: Location | None = None) -> TextFile:
    try:
        here = disk.here(path)
        if here.exists() and not here.is_file():
            raise Error(f"cannot read {path}: it is not a regular file", wanted_at)
        with here.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise Error(f"the file is over the limit of {MAX_TEXT_BYTES // 2**20} MiB", Location(str(path)))
        return decode(data)
    except UnicodeError:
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
        return str(path) in self.unsaved or os.path.isfile(disk.here(path))  # noqa: PTH113  (never raises)


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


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
    exists = nearest == path.absolute()
    if exists and nearest.is_dir():
        raise Error(f"cannot write {path}: it is a folder")
    if not exists and not nearest.is_dir():
        raise Error(f"cannot write {path}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise Error(f"cannot write {path}: permission denied")


def check_new_folder(folder: Path) -> None:
    """For what writes many files, and overwrites none."""
    try:
        if folder.exists() and not folder.is_dir():
            raise Error(f"cannot write to {folder}: it is a file")
        if folder.exists() and any(folder.iterdir()):
            raise Error(f"cannot write to {folder}: it is not empty, and is left as it is; name a new folder")
    except (OSError, ValueError) as error:
        raise Error(f"cannot write to {folder}: {reason(error)}") from None
    check_writable(folder / "kernel.toml")


def same_file(first: Path, second: Path) -> bool:
    """Also through links, and on a disk that ignores case."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    """Or a wrong output could become what the next check expects."""
    if os.path.isfile(path) and any(same_file(path, other) for other in inputs):  # noqa: PTH113  (never raises)
        raise Error(f"cannot write {path}: it is an input of this run, and was left as it is; choose another place")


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


def write_to(target: Target, data: bytes, inputs: Iterable[str] = ()) -> None:
    """To a path that is none of `inputs`, or an open file. A text file has its own encoding and line ends."""
    if isinstance(target, str | os.PathLike):
        refuse_inputs(Path(target), map(Path, inputs))
        write_atomically(Path(target), data)
    elif not hasattr(target, "write"):
        raise Error(f"this is written to a path or an open file, and not to {type(target).__name__}")
    else:
        file: IO[Any] = target
        try:
            file.write(data.decode("utf-8-sig").replace("\r\n", "\n") if hasattr(file, "encoding") else data)
        except (OSError, ValueError) as error:
            raise Error(f"cannot write {getattr(file, 'name', 'the file')}: {reason(error)}") from None


def data_folder() -> Path:
    """Where history, calibrations, searches and the window's settings are kept."""
    import platformdirs

    return Path(os.environ.get("GPUPROF_HOME") or platformdirs.user_data_dir("gpuprof", appauthor=False))
