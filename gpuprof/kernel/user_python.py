"""Calls functions in users' Python files, and turns their failures into messages that point there."""

from __future__ import annotations

import importlib.util
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuprof import disk
from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.files import Files
from gpuprof.kernel.given import Called, Signature
from gpuprof.kernel.model import Function, Kernel
from gpuprof.kernel.surroundings import Surroundings


def _module_name(path: Path) -> str:
    """The name that imports it, if one does, so that a process which it spawns can find its functions."""
    name = path.stem
    spec = importlib.util.find_spec(name) if name.isidentifier() and name not in sys.modules else None
    return name if spec and spec.origin == str(path) else f"gpuprof_user_{path.stem.replace('.', '_')}"


def open_function(function: Function, kernel: Kernel) -> Called:
    if kernel.given and function.name in kernel.given.functions and str(function.path) in kernel.files.unsaved:
        return kernel.given.functions[function.name]
    return UserFunction(function, kernel.files)


class UserFunction:
    def __init__(self, function: Function, files: Files) -> None:
        self.name = function.name
        self.path = function.path
        self.text = files.read(function.path, function.at)
        self.at = function.at
        here = disk.current.python_file(self.path, self.text)
        self._surroundings = Surroundings(here.parent)
        with self._running():
            module = types.ModuleType(_module_name(here))
            module.__file__ = str(here)
            sys.modules[module.__name__] = module  # Dataclasses and pickle look their module up.
            exec(compile(self.text, str(self.path), "exec", dont_inherit=True), module.__dict__)
        found = getattr(module, self.name, None)
        if not callable(found):
            names = [name for name, value in vars(module).items() if inspect.isfunction(value)]
            raise Error(f'no function "{self.name}" in {self.path.name}{did_you_mean(self.name, names)}', function.at)
        self._function: Callable[..., Any] = found
        code = getattr(found, "__code__", None)
        self.at = self._line(code.co_firstlineno) if code and code.co_filename == str(self.path) else function.at
        self.signature = Signature.of(found, self.name, self.at)

    @property
    def opened(self) -> set[Path]:
        return self._surroundings.opened

    def __call__(self, arguments: Mapping[str, Any]) -> Any:
        with self._running():
            return self._function(**arguments)

    def _line(self, number: int, column: int = 0) -> Location:
        lines = self.text.split("\n")
        text = lines[number - 1] if 1 <= number <= len(lines) else ""
        return Location(str(self.path), number, column or len(text) - len(text.lstrip()) + 1, text)

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._surroundings.entered():
                yield
        except (Exception, SystemExit) as error:
            if isinstance(error, SyntaxError) and error.filename == str(self.path):
                raise Error(f"SyntaxError: {error.msg}", self._line(error.lineno or 1, error.offset or 0)) from None
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(self.path)]
            at = self._line(lines[-1] or 1) if lines else self.at
            raise Error(f"{self.name} raised {type(error).__name__}: {error}".removesuffix(": "), at) from None
