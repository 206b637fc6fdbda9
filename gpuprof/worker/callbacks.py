"""A script's own functions stay in the script, as a closure may hold anything. The worker asks for their results."""

from __future__ import annotations

import inspect
import itertools
import linecache
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np

from gpuprof.errors import Error, Location
from gpuprof.kernel.arrays import as_array
from gpuprof.kernel.given import Signature
from gpuprof.wgsl.semantics.layout import Data

_numbers = itertools.count(1)
_script_functions: weakref.WeakValueDictionary[int, ScriptFunction] = weakref.WeakValueDictionary()


class Question(msgspec.Struct, frozen=True):
    number: int
    # The params, and `shape`.
    values: dict[str, Any]
    arrays: dict[str, Data]
    # The state of each random generator.
    generators: dict[str, dict[str, Any]]
    # As `np.geterr` gives them.
    float_errors: dict[str, Any]


class Returned(msgspec.Struct, frozen=True, tag=True):
    """Each array after the keys that lead to it; or an ONNX model; or else what went wrong."""

    arrays: tuple[tuple[tuple[str, ...], Data], ...] = ()
    model: bytes | None = None
    error: str = ""
    at: Location | None = None


class ScriptFunction:
    """In the script's process."""

    opened: ClassVar[set[Path]] = set()

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self.number = next(_numbers)
        self.text = str(self.number)
        self._function = function
        self._code = getattr(inspect.unwrap(function), "__code__", None)
        name = getattr(function, "__name__", "")
        at = self._line(self._code.co_firstlineno) if self._code else Location(f"<{role}>")
        self.signature = Signature.of(function, name if name.isidentifier() else role, at)
        _script_functions[self.number] = self

    def __call__(self, arguments: Mapping[str, Any]) -> Any:
        parameters = inspect.signature(self._function).parameters.values()
        first = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY and p.name in arguments]
        try:
            return self._function(*map(arguments.get, first), **{k: v for k, v in arguments.items() if k not in first})
        except Exception as error:
            steps = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
            lines = [line for code, line in steps if code is self._code]
            text = f"{self.signature.name} raised {type(error).__name__}: {error}".removesuffix(": ")
            if (last := steps[-1])[0] is not self._code and len(steps) > 1:
                text += f" (in {last[0].co_name}, at {last[0].co_filename}:{last[1]})"
            raise Error(text, self._line(lines[-1]) if lines else self.signature.at) from None

    def _line(self, number: int) -> Location:
        assert self._code
        text = linecache.getline(self._code.co_filename, number).rstrip("\n")
        return Location(self._code.co_filename, number, len(text) - len(text.lstrip()) + 1, text)


def answer(question: Question) -> Returned:
    function = _script_functions[question.number]
    arguments: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in question.values.items()
    }
    # Copies, as it may work in place.
    arguments |= {name: array.copy() for name, array in question.arrays.items()}
    for name, state in question.generators.items():
        generator = np.random.default_rng()
        generator.bit_generator.state = state
        arguments[name] = generator
    try:
        with np.errstate(**question.float_errors):
            value = function(arguments)
        if hasattr(value, "SerializeToString"):
            return Returned(model=value.SerializeToString())
        return Returned(model=value) if isinstance(value, bytes) else Returned(tuple(_leaves(value, ())))
    except Error as error:
        return Returned(error=error.diagnostic.message, at=error.diagnostic.location)
    except ValueError as error:
        return Returned(error=f"what {function.signature.name} returns is no array: {error}", at=function.signature.at)


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Data]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, (*keys, str(key)))
    elif (array := as_array(value)).dtype.hasobject:
        raise ValueError("it is None" if value is None else f"it is a {type(value).__name__}")
    else:
        yield keys, array


@dataclass(frozen=True)
class DistantFunction:
    """In the worker, for a `ScriptFunction`."""

    # Set when the worker starts.
    ask: ClassVar[Callable[[Question], Returned]]
    opened: ClassVar[set[Path]] = set()

    number: int
    signature: Signature

    @property
    def text(self) -> str:
        return str(self.number)

    def __call__(self, arguments: Mapping[str, Any]) -> Any:
        arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
        generators = {
            n: dict(v.bit_generator.state) for n, v in arguments.items() if isinstance(v, np.random.Generator)
        }
        values = {name: value for name, value in arguments.items() if name not in (*arrays, *generators)}
        returned = DistantFunction.ask(Question(self.number, values, arrays, generators, dict(np.geterr())))
        if returned.error:
            raise Error(returned.error, returned.at)
        if returned.model is not None:
            return returned.model
        tree: dict[str, Any] = {}
        for keys, array in returned.arrays:
            branch = tree
            *way, last = "", *keys
            for key in way:
                branch = branch.setdefault(key, {})
            branch[last] = array
        return tree.get("", {})
