"""Hands wgpu-py and wgpudawn to the capture's hooks if the program imports them. It imports neither itself."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

BACKENDS = ("wgpu.backends.wgpu_native._api", "wgpudawn.backends.dawn._api")


class _Watcher:
    """An import finder that lets the others do the finding."""

    def __init__(self, hooks: str) -> None:
        self._hooks = hooks

    def hand_over(self, backend: ModuleType) -> None:
        import_module(self._hooks).install(backend)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in BACKENDS:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Watcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                # A frozen program has one loader for all its modules.
                if module.__name__ == name:
                    self.hand_over(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def watch(hooks: str) -> None:
    """`hooks` names a module with an `install` function."""
    watcher = _Watcher(hooks)
    sys.meta_path.insert(0, watcher)
    for name in BACKENDS:
        if name in sys.modules:
            watcher.hand_over(sys.modules[name])


def stand_down() -> None:
    """For a process that times kernels, and so wants the libraries as they are."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Watcher)]
