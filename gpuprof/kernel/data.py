"""A configuration's inputs and expected outputs. Cases that ask for the same data share it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.kernel import arrays, generated
from gpuprof.kernel.binding import BoundBuffer
from gpuprof.kernel.configuration import Configuration, Scope
from gpuprof.kernel.datafiles import read_data
from gpuprof.kernel.given import Called
from gpuprof.kernel.model import Copy, DataFile, Fill, Function, Init, Literal
from gpuprof.kernel.reach import reach
from gpuprof.kernel.user_python import open_function
from gpuprof.wgsl.semantics.layout import Data

# Older data is dropped past this, so that a sweep over sizes does not keep every size.
CACHE_BYTES = 2**30

T = TypeVar("T")
# Runs an ONNX file on these inputs.
OnnxReference = Callable[[DataFile, Mapping[str, Data]], Mapping[str, Data]]
# Changes the copy of an input that a reference is about to get.
Alteration = Callable[[Data], None]


def digest(array: Data) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).hexdigest()[:16]


def _size_bytes(value: Any) -> int:
    if isinstance(value, dict | tuple):
        return sum(map(_size_bytes, value.values() if isinstance(value, dict) else value))
    return int(getattr(value, "nbytes", 0))


class Cache:
    """For one job. Between jobs files and arrays may change, so no key of one equals a key of another."""

    def __init__(self) -> None:
        self.identity = object()
        self._items: dict[Hashable, tuple[Any, int]] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._items:
            value = make()
            self._items[key] = value, _size_bytes(value)
        self._items[key] = self._items.pop(key)
        found: T = self._items[key][0]
        return found

    def trim(self, keep: int) -> None:
        """Keep at least the `keep` newest items, which the next variant of the same problem will want."""
        while len(self._items) > keep and sum(size for _, size in self._items.values()) > CACHE_BYTES:
            del self._items[next(iter(self._items))]


class Problem:
    def __init__(
        self,
        configuration: Configuration,
        scope: Scope,
        buffers: Mapping[str, BoundBuffer],
        seed: int,
        pattern: str | None,
        cache: Cache,
    ) -> None:
        self.configuration = configuration
        self.scope = scope
        self.buffers = buffers
        self.seed = seed
        self.cache = cache
        self.patterned = reach(pattern, buffers, configuration.inputs, asked_for=True).inputs if pattern else ()
        # None also if it changes no input.
        self.pattern = pattern if self.patterned else None
        self._functions: dict[Function, Called] = {}
        self.outputs = [name for name, buffer in buffers.items() if buffer.spec.output]
        self.inputs = [name for name in buffers if self._init(name) is not None]
        # The buffers that the reference gives, though they are no outputs. `expected` finds them.
        self.unmarked: list[str] = []
        cache.trim(keep=len(buffers) + 3)

    def without_pattern(self) -> Problem:
        return Problem(self.configuration, self.scope, self.buffers, self.seed, None, self.cache)

    def function(self, function: Function) -> Called:
        files = self.configuration.kernel.files
        key = (function.path, function.name, files.read(function.path, function.at))
        self._functions[function] = self.cache.get(key, lambda: open_function(function, self.configuration.kernel))
        return self._functions[function]

    def opened_files(self) -> set[Path]:
        """The data files, and what the user's functions have read."""
        given = {file.path for file in self.configuration.inputs.values() if isinstance(file, DataFile)}
        opened = {path for function in self._functions.values() for path in function.opened}
        return {*self.configuration.kernel.data_files, *given, *opened}

    def origins(self) -> dict[str, str]:
        return {name: self.origin(name) for name in self.inputs}

    def origin(self, name: str) -> str:
        """An input in a few words: how it is generated, or else a hash of its data."""
        init = self._init(name)
        limits = self.buffers[name].spec.range
        if isinstance(init, Copy):
            return self.origin(init.buffer)
        if isinstance(init, Fill):
            return f"{init} in {list(limits)}" if limits else init.value
        return self.cache.get((self.key(name), "digest"), lambda: digest(self.input(name)))

    def _pattern_of(self, name: str) -> str | None:
        return self.pattern if name in self.patterned else None

    def _init(self, name: str) -> Init | Data | None:
        return self.configuration.inputs.get(name, self.buffers[name].spec.init)

    def key(self, name: str) -> Hashable:
        """Equal for two inputs only if they hold the same data."""
        init = self._init(name)
        buffer = self.buffers[name]
        origin: Hashable
        if isinstance(init, np.ndarray):
            origin = "given"  # One run has one array for each name.
        elif isinstance(init, Copy):
            origin = self.key(init.buffer)
        elif isinstance(init, Function):
            function = self.function(init)
            origin = (
                init.path,
                function.text,
                init.name,
                self._values(function.signature.wanted({**self.scope, "shape": 0, "rng": 0})),
            )
        elif isinstance(init, DataFile):
            origin = (init.path, init.key)
        else:
            origin = (repr(init), buffer.spec.range, self._pattern_of(name))
        owner = self.cache.identity, self.configuration.kernel.path
        return owner, name, buffer.layout.shape, buffer.layout.dtype, self.seed, origin

    def _values(self, names: list[str]) -> str:
        return repr([(name, self.scope[name]) for name in names if name in self.scope])

    def input(self, name: str) -> Data:
        data = self.cache.get(self.key(name), lambda: self._make(name))
        buffer = self.buffers[name]
        # The GPU would clamp them, and the reference would not.
        if buffer.texture_format == "depth32float" and not (data.min() >= 0 and data.max() <= 1):
            found = f"{data.min():g} to {data.max():g}"
            raise Error(f'texture "{name}" holds depths, which are 0 to 1, but its data spans {found}', buffer.spec.at)
        return data

    def _make(self, name: str) -> Data:
        init = self._init(name)
        buffer = self.buffers[name]
        layout = buffer.layout
        rng = generated.random_generator(self.seed, name)
        at: Location | None = buffer.spec.at
        value: Any = init
        if isinstance(init, Fill):
            return generated.generate(init, layout, rng, buffer.spec.range, self._pattern_of(name))
        if isinstance(init, Copy):
            value = self.input(init.buffer)
            if value.dtype == layout.dtype and value.shape == layout.shape:
                return self.input(init.buffer)
        elif isinstance(init, Function):
            function = self.function(init)
            offered = {**self.scope, "shape": layout.shape, "rng": rng}
            value = function({key: offered[key] for key in function.signature.wanted(offered)})
            at = function.signature.at
        elif isinstance(init, DataFile | Literal):
            value = self._stated(init, name, buffer)
        origin = f"{init.path.name} does" if isinstance(init, DataFile) and not init.is_in_memory else "its data does"
        try:
            return arrays.conform(value, layout.shape, layout.dtype)
        except ValueError as error:
            raise Error(f'buffer "{name}": {origin} not suit it: {error}', at) from None

    def expected(self, run_onnx: OnnxReference, alter: Alteration | None = None) -> dict[str, Data]:
        """The outputs that something is known about."""
        found: dict[str, Data] = {}
        for name in self.outputs:
            if stated := self.buffers[name].spec.expected:
                value = self._stated(stated, name, self.buffers[name])
                found[name] = self._conform(name, value, "`expected`", self.buffers[name].spec.at)
        reference = self.configuration.kernel.reference
        wanted = [name for name in self.outputs if name not in found]
        if reference and not self.outputs:
            raise Error("there is a reference, but no buffer has output = true", reference.at)
        if reference is None or not wanted:
            return found
        if isinstance(reference, DataFile):
            names = self.inputs
            identity = ""
        else:
            function = self.function(reference)
            names = function.signature.wanted({**self.scope, **dict.fromkeys(self.inputs)})
            identity = reference.name + function.text
        if alter:
            return found | self._refer(reference, names, wanted, run_onnx, alter)[0]
        layouts = [(name, self.buffers[name].layout.shape, self.buffers[name].layout.dtype) for name in wanted]
        keys = tuple(self.key(name) for name in names if name in self.inputs)
        key = (reference.path, identity, keys, self._values(names), tuple(layouts))
        referred, given = self.cache.get(key, lambda: self._refer(reference, names, wanted, run_onnx))
        self.unmarked = [name for name in given if name in self.buffers and name not in self.outputs]
        return found | referred

    def _refer(
        self,
        reference: Function | DataFile,
        names: list[str],
        wanted: list[str],
        run_onnx: OnnxReference,
        alter: Alteration | None = None,
    ) -> tuple[dict[str, Data], list[str]]:
        """The wanted outputs, and the names of all that it gave."""
        # Copies, so that a reference may work in place.
        inputs = {n: self.input(n).astype(arrays.widened(self.input(n).dtype)) for n in names if n in self.inputs}
        if alter:
            for array in inputs.values():
                alter(array)
        if isinstance(reference, DataFile):
            who = reference.path.name
            at = reference.at
            returned: Any = run_onnx(reference, inputs)
        else:
            function = self.function(reference)
            who = function.signature.name
            at = function.signature.at
            # Patterns provoke overflow on purpose, so numpy's warnings would say nothing.
            with np.errstate(all="ignore" if self.pattern else None):
                returned = function({name: inputs.get(name, self.scope.get(name)) for name in names})
        fields = self.buffers[wanted[0]].layout.dtype.names or ()
        if not isinstance(returned, Mapping) or (len(wanted) == 1 and returned and set(returned) <= set(fields)):
            if len(wanted) > 1:
                raise Error(f"{who} must return a dict, as there are several outputs: {', '.join(wanted)}", at)
            returned = {wanted[0]: returned}
        if missing := next((name for name in wanted if name not in returned), None):
            raise Error(f'{who} returns no "{missing}"{did_you_mean(missing, map(str, returned))}', at)
        return {name: self._conform(name, returned[name], f"what {who} returns", at) for name in wanted}, list(returned)

    def _stated(self, source: Literal | DataFile, name: str, buffer: BoundBuffer) -> Any:
        if isinstance(source, Literal):
            return arrays.filled(source.value, buffer.layout) if isinstance(source.value, int | float) else source.value
        if (given := self.configuration.kernel.given) and str(source.path) in given.arrays:
            return given.arrays[str(source.path)]
        return read_data(source, name, buffer.layout, buffer.texture_format)

    def _conform(self, name: str, value: Any, origin: str, at: Location | None) -> Data:
        layout = self.buffers[name].layout
        try:
            want = arrays.conform(value, layout.shape, layout.dtype, expected=True)
            if not self.pattern:
                _refuse_unscaled(want, self.buffers[name])
            return want
        except ValueError as error:
            raise Error(f'{origin} does not suit the output "{name}": {error}', at) from None


def _refuse_unscaled(want: Data, buffer: BoundBuffer) -> None:
    """Texels may be off by one, so black would pass for any picture of 0 to 1."""
    if buffer.texture_format.endswith("norm") and want.dtype.kind == "f" and 0 < np.abs(want).max() <= 1:
        white = np.iinfo(buffer.layout.dtype).max
        raise ValueError(
            f"none of its values is over 1, but {buffer.texture_format} is compared as raw texels; "
            f"multiply them by {white:,}"
        )
