"""The arrays and functions of a kernel that a script has defined. Its manifest names them as files on no disk."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.wgsl.semantics.layout import Data


@dataclass(frozen=True)
class Signature:
    """What one of the user's functions asks for."""

    name: str
    at: Location
    named: tuple[str, ...]
    required: tuple[str, ...]
    takes_any: bool

    @staticmethod
    def of(function: Callable[..., Any], name: str, at: Location) -> Signature:
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:
            raise Error(f"{name} must be a Python function with named arguments", at) from None
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        required = tuple(p.name for p in named if p.default is p.empty)
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        return Signature(name, at, tuple(p.name for p in named), required, takes_any)

    def wanted(self, available: Mapping[str, Any]) -> list[str]:
        """The names, among those available, that it asks for."""
        for name in self.required:
            if name not in available:
                hint = did_you_mean(name, available)
                raise Error(f'{self.name} asks for "{name}", which is no input or param{hint}', self.at)
        return list(available) if self.takes_any else [name for name in self.named if name in available]


class Called(Protocol):
    """A reference, an `init` or a rival's graph, wherever it lives."""

    @property
    def signature(self) -> Signature: ...
    # Changes when what it computes may have.
    @property
    def text(self) -> str: ...
    @property
    def opened(self) -> set[Path]: ...
    def __call__(self, arguments: Mapping[str, Any]) -> Any: ...


@dataclass(frozen=True, eq=False)
class Given:
    # By path.
    arrays: Mapping[str, Data] = field(default_factory=dict)
    # By the name that follows the path.
    functions: Mapping[str, Called] = field(default_factory=dict)
