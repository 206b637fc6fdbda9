"""Which of the user's files a station may read, and their contents by hash."""

from __future__ import annotations

import hashlib
import io
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from gpuprof.disk import SHADER_SUFFIXES, Disk
from gpuprof.engine.far.messages import MOST_WANTS, Fact
from gpuprof.errors import Error
from gpuprof.files import MAX_TEXT_BYTES, reason
from gpuprof.kernel.catalog import file_of
from gpuprof.plan.case import Case, named_files
from gpuprof.wgsl.preprocess.neighbours import MAX_SEARCHED_ENTRIES
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.borrowing import Sort, Want
from gpuprof.worker.wire import array_key, as_bytes

CACHE_SETTING = "GPUPROF_CACHE_MIB"
DEFAULT_CACHE_MIB = 8192
# Imports reach these wherever they lie.
_PROJECT_FILES = ("wesl.toml", "Cargo.toml")
PIECE_BYTES = 2**18
MOST_REMEMBERED = 1000


def cache_bytes() -> int:
    text = os.environ.get(CACHE_SETTING) or str(DEFAULT_CACHE_MIB)
    if not (text.isascii() and text.isdecimal() and 0 < len(text) < 10 and int(text)):
        raise Error(f'{CACHE_SETTING} is a whole number of MiB above 0, and not "{text}"')
    return int(text) * 2**20


class Lender:
    def __init__(self) -> None:
        self._files: set[Path] = set()
        self._folders: set[Path] = set()
        # Of this job: what each key stands for, the wants that have been met, and the files that were refused.
        self._contents: dict[str, Path | Data] = {}
        self._met: set[Want] = set()
        self.refused: list[Path] = []
        # Of all jobs, the latest last.
        self._wanted: dict[Want, None] = {}
        self._keys: dict[tuple[object, ...], str] = {}

    def forget_job(self) -> None:
        self._files = set()
        self._folders = set()
        self._contents = {}
        self.forget_answers()

    def forget_answers(self) -> None:
        self._met = set()

    def allow(self, files: Iterable[Path], folders: Iterable[Path] = ()) -> None:
        self._files.update(map(file_of, files))
        self._folders.update(folders)

    def allow_cases(self, cases: list[Case]) -> None:
        self.allow(named_files(cases))
        for kernel in {id(case.configuration.kernel): case.configuration.kernel for case in cases}.values():
            sources = (kernel.path, *kernel.sources, *kernel.python_files, *kernel.prelude)
            self.allow(kernel.prelude, [*(path.parent for path in sources), *kernel.include])
            # A graph's weights may lie beside it.
            self.allow((), [path.parent for path in kernel.data_files if path.suffix == ".onnx"])

    def permits(self, path: Path) -> bool:
        is_shader = path.suffix in SHADER_SUFFIXES or path.name in _PROJECT_FILES
        return _is_plain(path) and (path in self._files or is_shader or self._is_inside(path))

    def _is_inside(self, path: Path) -> bool:
        """Hidden files are where keys are kept."""
        below = (path.relative_to(folder).parts for folder in self._folders if path.is_relative_to(folder))
        return any(not any(part.startswith(".") for part in parts) for parts in below)

    def lend(self, array: Data) -> str:
        self._contents[key := array_key(array)] = array
        return key

    def foretell(self) -> list[Fact]:
        wants = (want for want in self._wanted if want not in self._met)
        return [self._fact(want) for want in list(wants) if self._is_settled(want)]

    def _is_settled(self, want: Want) -> bool:
        """Whether its answer stays the same, whatever else this job goes on to allow."""
        path = Path(want.path)
        is_absent = want.sort is Sort.ENTRY and not os.path.isfile(path)  # noqa: PTH113  (never raises)
        return want.sort is Sort.WORKING_FOLDER or self.permits(path) or is_absent

    def answer(self, want: Want) -> Fact:
        self._wanted.pop(want, None)
        self._wanted[want] = None
        if len(self._wanted) > MOST_REMEMBERED:
            del self._wanted[next(iter(self._wanted))]
        return self._fact(want)

    def _fact(self, want: Want) -> Fact:
        self._met.add(want)
        path = Path(want.path)
        try:
            if want.sort is Sort.WORKING_FOLDER:
                return Fact(want, paths=(str(Path.cwd()),))
            if not _is_plain(path):
                return Fact(want)
            if want.sort is Sort.SHADERS:
                return Fact(
                    want, paths=tuple(map(str, Disk().shaders_below(path, min(want.limit, MAX_SEARCHED_ENTRIES))))
                )
            return self._children(want, path) if want.sort is Sort.CHILDREN else self._entry(want, path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return Fact(want)
        except OSError as error:
            return Fact(want, error=f"cannot read {path}: {reason(error)}" if os.path.lexists(path) else "")

    def _children(self, want: Want, folder: Path) -> Fact:
        if not self._is_inside(folder):
            return Fact(want, error=_outside(folder, folder))
        children = [str(child) for child in itertools.islice(filter(self.permits, folder.iterdir()), MOST_WANTS)]
        if len(children) == MOST_WANTS:
            return Fact(want, error=f"{folder} has too many files to send: {MOST_WANTS:,} or more")
        return Fact(want, paths=tuple(children))

    def _entry(self, want: Want, path: Path) -> Fact:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return Fact(want, is_folder=stat.S_ISDIR(status.st_mode))
        if not self.permits(path):
            self.refused.append(path)
            return Fact(want)
        if status.st_size > cache_bytes():
            limit = f"{cache_bytes() // 2**20:,} MiB"
            return Fact(want, error=f"{path} is larger than a host's cache of {limit}; raise {CACHE_SETTING}")
        # A small file may be saved twice within one tick of the disk's clock, so it is always read.
        stamp = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if not (key := self._keys.get(stamp, "")):
            with path.open("rb") as file:
                key = hashlib.file_digest(file, "sha256").hexdigest()
            if status.st_size > MAX_TEXT_BYTES:
                self._keys[stamp] = key
        self._contents[key] = path
        return Fact(want, key=key)

    def refusals(self) -> list[str]:
        """Since the last time that it was asked."""
        texts = [_outside(path, path.parent) for path in self.refused[:3]]
        self.refused = []
        return texts

    def pieces(self, key: str) -> Iterator[bytes]:
        """Raises KeyError at once for what was not offered, and OSError as it goes."""
        return _pieces(self._contents[key])


def _pieces(content: Path | Data) -> Iterator[bytes]:
    file: IO[bytes] = content.open("rb") if isinstance(content, Path) else io.BytesIO(as_bytes(content).data)
    with file:
        while piece := file.read(PIECE_BYTES):
            yield piece


def _is_plain(path: Path) -> bool:
    return path.is_absolute() and ".." not in path.parts


def _outside(path: Path, folder: Path) -> str:
    if path.name.startswith("."):
        return f"{path} was not sent, as it is hidden"
    return f"{path} was not sent, as it lies outside the kernel's folders; to allow it, add -I {folder}"
