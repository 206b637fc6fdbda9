"""A kernel from a string, arrays and functions. It becomes a manifest like any other, of files that are on no disk."""

from __future__ import annotations

import inspect
import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from gpuprof.api.shaping import with_shapes
from gpuprof.errors import Error
from gpuprof.files import Files
from gpuprof.kernel.arrays import input_array
from gpuprof.kernel.given import Given
from gpuprof.kernel.manifest import DEFAULT_VARIANT, DTYPES, read_manifest
from gpuprof.kernel.model import Kernel
from gpuprof.kernel.toml_text import toml_key, toml_pair
from gpuprof.report.report import StrPath
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.values import Value
from gpuprof.worker.callbacks import ScriptFunction

Table = Mapping[str, Any]

_numbers = itertools.count(1)
# As no file's name would.
_IS_WGSL = re.compile(r"\n|\bfn\s.*\{")


class Definition(TypedDict, total=False):
    """Keyword Args:
    stages: What a step does, as in `[{"entry": "main", "invocations": [n]}]`.
    buffers: By WGSL variable, a dict with a manifest's keys. `init` may be an array or a function, and `expected` an
        array. An output's `shape` may be left to the reference.
    inputs: By WGSL variable, an array. It gives its buffer's shape.
    reference: A function of the inputs and params that it names. It returns the output, or a dict of them.
    args: The values of uniforms.
    params: Values that reach the WGSL by name, and that a run may sweep.
    variants: By name, WGSL; or a dict with a variant's keys, whose `source` is WGSL or a path.
    onnx: The rival graph: a model, a function of the params that returns one, or a path.
    name: What reports call it.

    The others are as in a manifest; see docs/manifest.md.
    """

    stages: Sequence[Table]
    buffers: Mapping[str, Table]
    inputs: Mapping[str, Any]
    reference: Callable[..., Any] | StrPath
    args: Table
    params: Mapping[str, Value]
    variants: Mapping[str, str | Table]
    onnx: Any
    name: str
    description: str
    presets: Mapping[str, Mapping[str, Value]]
    derive: Mapping[str, Value]
    tune: Mapping[str, Sequence[Value] | str]
    require: Sequence[str]
    steps: int | str
    swap: Sequence[Sequence[str]]
    samplers: Mapping[str, Table]
    workgroup_size: int | str
    fresh: bool
    allow: Sequence[str]
    bytes: float | str
    flops: float | str
    include: Sequence[StrPath]
    prelude: Sequence[StrPath]


def define_kernel(wgsl: StrPath | None, definition: Definition) -> Kernel:
    top: dict[str, Any] = {key: value for key, value in definition.items() if value is not None}
    name = top.pop("name", "kernel")
    if not isinstance(name, str) or not name:
        raise Error(f"name must be text, not {name!r}")
    for key in ("buffers", "inputs", "variants"):
        if not isinstance(top.get(key, {}), Mapping):
            raise Error(f"{key} must be a dict")
    if wgsl is not None:
        top["source"] = wgsl
    if "variants" in top:
        top["variants"] = {
            key: {"source": v} if isinstance(v, str | os.PathLike) else v for key, v in top["variants"].items()
        }
    if "stages" not in top and "variants" not in top:
        raise Error('define needs stages, as in stages=[{"entry": "main", "invocations": [n]}]')
    if wgsl is not None and "variants" in top:
        top["variants"] = _with_default(top["variants"], has_stages="stages" in top)
    top["buffers"] = _with_inputs(top.get("buffers", {}), top.pop("inputs", {}))
    reference = top.get("reference")
    if callable(reference) and _is_nameless(reference):
        inputs = [name for name, table in top["buffers"].items() if "init" in table]
        top["reference"] = _taking_in_order(reference, inputs)
    elif not callable(reference) and _is_array(reference):
        raise Error('reference must be a function; give an array as buffers={"y": {"output": True, "expected": array}}')
    maker = _Maker(name)
    plain = maker.plain(top, ())
    return maker.kernel(plain | {"buffers": with_shapes(maker.kernel(plain), plain["buffers"])})


def _with_default(variants: Mapping[str, Any], has_stages: bool) -> Mapping[str, Any]:
    """WGSL that no variant uses is itself one, or it would never be checked."""
    if not all(isinstance(variant, Mapping) and "source" in variant for variant in variants.values()):
        return variants
    if DEFAULT_VARIANT in variants or not has_stages:
        raise Error("every variant has a source of its own, so wgsl would never run; make it one of the variants")
    return {DEFAULT_VARIANT: {}, **variants}


def _is_nameless(function: Callable[..., Any]) -> bool:
    """As a ufunc or a wrapper is."""
    if isinstance(getattr(function, "func", function), np.ufunc):
        return True
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return True
    return bool(parameters) and parameters[0].kind is inspect.Parameter.VAR_POSITIONAL


def _taking_in_order(function: Callable[..., Any], inputs: Sequence[str]) -> Callable[..., Any]:
    def reference(*arrays: Data) -> Any:
        return function(*arrays)

    ordered = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in inputs]
    vars(reference)["__signature__"] = inspect.Signature(ordered)
    return reference


def _with_inputs(buffers: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    for name, table in buffers.items():
        if not isinstance(table, Mapping):
            raise Error(f'buffers["{name}"] must be a dict, such as {{"output": True}}; give an array under inputs')
        if name in inputs and "init" in table:
            raise Error(f'"{name}" has both an init and an array under inputs')
    starts = {name: {"init": _data(name, value)} for name, value in inputs.items()}
    return {name: {**starts.get(name, {}), **buffers.get(name, {})} for name in (*inputs, *buffers)}


def _data(name: str, value: Any) -> Any:
    """Under `inputs`, a list is an array too."""
    return value if isinstance(value, str | os.PathLike) or callable(value) else input_array(name, value)


def _is_array(value: Any) -> bool:
    return not isinstance(value, np.generic | type) and any(hasattr(value, way) for way in ("__array__", "__dlpack__"))


class _Maker:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path.cwd()
        # Each kernel has a path of its own, by which its data is cached.
        self.stem = f"{self._word(name)} {next(_numbers)}"
        self.texts: dict[str, str] = {}
        self.arrays: dict[str, Data] = {}
        self.functions: dict[str, ScriptFunction] = {}

    def kernel(self, top: Table) -> Kernel:
        path = self.folder / f"<{self.stem}>.toml"
        text = _manifest(top)
        kernel = read_manifest(
            self.name, path, text, Files({**self.texts, str(path): text}), f"<{self._word(self.name)}>"
        )
        return replace(kernel, given=Given(self.arrays, self.functions))

    def plain(self, value: Any, keys: tuple[str, ...]) -> Any:
        """As TOML can hold it."""
        key = keys[-1] if keys else ""
        is_of_buffer = len(keys) >= 3 and keys[-3] == "buffers"
        if key == "onnx" and hasattr(value, "SerializeToString"):
            return self._function(lambda: value, keys)
        if is_of_buffer and key in ("init", "expected") and _is_array(value):
            return self._array(value, keys)
        if is_of_buffer and key == "dtype" and not isinstance(value, str):
            return next((name for name, code in DTYPES.items() if np.dtype(code) == value), str(value))
        if callable(value) and (keys in (("reference",), ("onnx",)) or (is_of_buffer and key == "init")):
            return self._function(value, keys)
        if key == "source" and "args" not in keys and isinstance(value, str) and _IS_WGSL.search(value):
            return self._source(value, keys)
        if isinstance(value, Mapping):
            return {str(k): self.plain(item, (*keys, str(k))) for k, item in value.items() if item is not None}
        if isinstance(value, np.generic) or _is_array(value):
            return input_array(".".join(keys), value).tolist()
        if isinstance(value, list | tuple | range):
            return [self.plain(item, keys) for item in value]
        if isinstance(value, os.PathLike):
            return Path(value).expanduser().as_posix()
        if isinstance(value, bool | int | float | str):
            return value
        raise Error(f"{'.'.join(keys)} cannot be a {type(value).__name__}")

    def _word(self, text: str) -> str:
        return re.sub(r"[^\w -]", "_", text)

    def _file(self, stem: str, suffix: str) -> str:
        names = (f"<{self._word(stem)}{f' {n}' if n > 1 else ''}>{suffix}" for n in itertools.count(1))
        return next(name for name in names if str(self.folder / name) not in (*self.texts, *self.arrays))

    def _source(self, text: str, keys: tuple[str, ...]) -> str:
        text = text.replace("\r\n", "\n")
        if known := next((path for path, other in self.texts.items() if other == text), None):
            return Path(known).name
        name = self._file(keys[1] if keys[0] == "variants" else self.name, ".wgsl")
        self.texts[str(self.folder / name)] = text
        return name

    def _array(self, value: Any, keys: tuple[str, ...]) -> str:
        name = self._file(keys[-2] if keys[-1] == "init" else f"expected {keys[-2]}", ".npy")
        # A copy, so that the kernel stays what it was defined as.
        self.arrays[str(self.folder / name)] = input_array(keys[-2], value).copy()
        return name

    def _function(self, function: Callable[..., Any], keys: tuple[str, ...]) -> str:
        role = f"the init of {keys[-2]}" if keys[-1] == "init" else f"the {keys[-1]}"
        name = f"function_{len(self.functions) + 1}"
        self.functions[name] = ScriptFunction(function, role)
        file = f"<{self.stem}>.py"
        self.texts[str(self.folder / file)] = "# These functions are in the script that defined the kernel.\n"
        return f"{file}:{name}"


def _manifest(top: Table) -> str:
    """A line for each buffer and each variant, so that an error quotes only what it is about."""
    sections = {key: top[key] for key in ("buffers", "variants") if key in top}
    lines = [toml_pair(key, value) for key, value in top.items() if key not in sections]
    for key, section in sections.items():
        lines += (f"[{toml_key(key)}]", *(toml_pair(name, value) for name, value in section.items()))
    return "\n".join(lines) + "\n"
