"""The user's files, for a process that serves another machine. Each is copied into a mirror when it is first needed."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import wraps
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import msgspec

from gpuprof.disk import Disk
from gpuprof.errors import Error

# Holds the mirror's path, in a worker that has one.
MIRROR_SETTING = "GPUPROF_MIRROR"
# Its own calibration kernels are not the user's.
_PACKAGE = Path(__file__).parents[1]
_QUOTED_NAME = re.compile(r"""(["'])([\w.][\w./ +-]{0,200})\1""")
MOST_QUOTED_NAMES = 500


class Sort(Enum):
    # What is at this path.
    ENTRY = "entry"
    # The paths of the shaders below it.
    SHADERS = "shaders"
    # The paths of what it holds.
    CHILDREN = "children"
    # The user's working folder.
    WORKING_FOLDER = "working-folder"


class Want(msgspec.Struct, frozen=True):
    sort: Sort
    path: str = ""
    # Of a search for shaders.
    limit: int = 0


class Brought(msgspec.Struct, frozen=True, tag=True):
    """The paths that were listed. Any entry that was wanted is now in the mirror."""

    paths: tuple[str, ...] = ()
    error: str = ""


def mirrored(mirror: Path, path: str | Path) -> Path:
    return mirror / os.path.normpath(Path("/", path)).lstrip("/")


class BorrowedDisk(Disk):
    def __init__(self, mirror: Path, bring: Callable[[list[Want]], Brought]) -> None:
        self._mirror = mirror
        self._bring = bring
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._unsharing: set[Path] = set()
        # A search for an import asks about the same few paths hundreds of times.
        self._fetched: set[Path] = set()

    def forget(self) -> None:
        """Whenever the mirror may have been emptied."""
        self._fetched = set()

    def _ask(self, *wants: Want) -> tuple[str, ...]:
        if os.getpid() != self._process:  # A forked child has no line to the engine.
            return ()
        with self._lock:
            brought = self._bring(list(wants))
        if brought.error:
            raise Error(brought.error)
        return brought.paths

    def _origin(self, path: Path) -> str:
        return str(Path("/", path.relative_to(self._mirror)) if path.is_relative_to(self._mirror) else path)

    def _fetch(self, *paths: Path) -> None:
        if new := [path for path in paths if path not in self._fetched]:
            self._ask(*(Want(Sort.ENTRY, os.path.normpath(self._origin(path))) for path in new))
            self._fetched.update(new)

    def here(self, path: Path) -> Path:
        if path.is_relative_to(_PACKAGE):
            return path
        self._fetch(copy := mirrored(self._mirror, self._origin(path)))
        return copy

    def shaders_below(self, top: Path, limit: int) -> Iterator[Path]:
        if top.is_relative_to(_PACKAGE):
            return super().shaders_below(top, limit)
        return map(Path, self._ask(Want(Sort.SHADERS, str(top), limit)))

    def working_folder(self) -> Path:
        return mirrored(self._mirror, *self._ask(Want(Sort.WORKING_FOLDER)))

    def python_file(self, path: Path, text: str) -> Path:
        """What it names in quotes comes first: no hook hears of a file that compiled code or a subprocess opens."""
        names = list(dict.fromkeys(match[2] for match in _QUOTED_NAME.finditer(text)))[:MOST_QUOTED_NAMES]
        self._fetch(path.parent, *(path.parent / name for name in names))
        return self.here(path)

    def follow_python(self) -> None:
        """From now on, what the user's Python opens, lists, imports or asks about in the mirror is fetched first."""
        sys.addaudithook(self._hear)
        # These raise no audit event, and `exists` rests on them.
        for name in ("stat", "lstat", "access"):
            setattr(os, name, self._fetching(getattr(os, name)))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def _fetching(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def fetching(path: Any, *arguments: Any, **options: Any) -> Any:
            if options.get("dir_fd") is None and (inside := self._inside(path)):
                self._fetch(inside)
            return function(path, *arguments, **options)

        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if function in abilities:
                abilities.add(fetching)
        return fetching

    def _inside(self, name: Any) -> Path | None:
        """Its whole path, if it lies in the mirror."""
        if not isinstance(name, str | bytes | os.PathLike):
            return None
        text = os.path.abspath(os.fsdecode(name))  # noqa: PTH100  (it also removes "..")
        return Path(text) if text.startswith(f"{self._mirror}/") else None

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.scandir"):
            return
        if not (path := self._inside("." if arguments[0] is None else arguments[0])):
            return
        if event == "open":
            if path.suffix == ".pyc" or path in self._unsharing:
                return
            self._fetch(path)
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._unsharing.add(path)
                _unshare(path)
                self._unsharing.discard(path)
        # Python lists each folder of its path to find a module, which needs none of the data there.
        elif "importlib" not in sys._getframe(1).f_code.co_filename:
            self._fetch(path, *map(Path, self._ask(Want(Sort.CHILDREN, self._origin(path)))))

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        """It only fetches what Python's own finder, which comes next, might find."""
        places = [Path(entry).absolute() for entry in path or sys.path]
        if not (folders := [folder for folder in places if folder.is_relative_to(self._mirror)]):
            return
        installed = PathFinder.find_spec(name, list(map(str, places[: places.index(folders[0])])))
        if installed and installed.has_location:
            return
        last = name.rpartition(".")[2]
        files = [folder / form for folder in folders for form in (f"{last}.py", f"{last}/__init__.py")]
        self._fetch(*files, *(folder / last for folder in folders))
        for file in filter(Path.is_file, files):
            self.python_file(file, file.read_text(encoding="utf-8", errors="replace"))
        PathFinder.invalidate_caches()


def _unshare(path: Path) -> None:
    """The mirror's files are links to the cache's, which a write must not reach."""
    if path.is_file() and path.stat().st_nlink > 1:
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(data)
