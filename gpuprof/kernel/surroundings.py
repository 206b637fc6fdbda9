"""The import path, modules and working folder of one user's file, kept apart from the process's own.

So the next job imports that file's helpers afresh, wherever they lie, and two kernels may each have a `helper`.
"""

from __future__ import annotations

import importlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

from gpuprof import disk

# The `opened` set of the file whose code is running, if any is.
_watching: list[set[Path]] = []


class Surroundings:
    def __init__(self, folder: Path) -> None:
        self.opened: set[Path] = set()
        self._import_path = [*sys.path, str(folder)]
        self._modules: dict[str, ModuleType] = {}
        self._working_folder = disk.current.working_folder()
        importlib.invalidate_caches()
        _watch_opens()

    @contextmanager
    def entered(self) -> Iterator[None]:
        outer_path = sys.path
        outer_modules = set(sys.modules)
        writes_bytecode = sys.dont_write_bytecode
        sys.path = self._import_path
        sys.modules.update(self._modules)
        # Python trusts bytecode whose source has the same size, and was saved in the same second.
        sys.dont_write_bytecode = True
        _watching.append(self.opened)
        with chdir(self._working_folder):
            try:
                yield
            finally:
                _watching.pop()
                sys.dont_write_bytecode = writes_bytecode
                self._working_folder = Path.cwd()
                self._modules = {name: sys.modules.pop(name) for name in _editable(set(sys.modules) - outer_modules)}
                self.opened |= {Path(file) for module in self._modules.values() if (file := _file_of(module))}
                self._import_path = sys.path
                sys.path = outer_path


def _editable(names: Iterable[str]) -> list[str]:
    """The modules of packages that are not installed, and hold no compiled code, which cannot be loaded twice."""
    packages: dict[str, list[str]] = {}
    for name in names:
        packages.setdefault(name.partition(".")[0], []).append(name)
    found = []
    for package, members in packages.items():
        files = [file for name in members if (file := _file_of(sys.modules[name]))]
        fixed = any(file.startswith(_installed_folders()) or file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)
        if files and not fixed and package != "gpuprof":
            found += members
    return found


def _file_of(module: ModuleType) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    # A path file may add others. On Windows the environment's own folder is listed, and may hold a user's work.
    folders += [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    return tuple(folder + os.sep for folder in folders if folder != sys.prefix)


@cache
def _watch_opens() -> None:
    _installed_folders()  # Finding them may open files, which must not happen inside the hook.

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if _watching and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            path = Path(os.fsdecode(arguments[0])).absolute()
            if not str(path).startswith(_installed_folders()) and path.suffix != ".pyc" and os.path.isfile(path):  # noqa: PTH113
                _watching[-1].add(path)

    sys.addaudithook(hear)
