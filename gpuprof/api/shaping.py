"""What a script may leave unsaid of its buffers: their shapes, and which are the outputs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpuprof.errors import Error
from gpuprof.kernel.arrays import as_array, conform, widened
from gpuprof.kernel.configuration import sweep_configurations
from gpuprof.kernel.model import DataFile, Function, Kernel, Stage
from gpuprof.kernel.user_python import open_function
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.semantics.layout import Data, Layout
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture
from gpuprof.wgsl.shader import load_shader


def with_shapes(kernel: Kernel, listed: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """`listed` is the manifest's `buffers`. The reference is called only if nothing else gives an output's shape."""
    tables = {name: dict(table) for name, table in listed.items()}
    starts: dict[str, Data] = {}
    for name, buffer in kernel.buffers.items():
        start, expected = (_array(kernel, source) for source in (buffer.init, buffer.expected))
        if start is not None:
            starts[name] = start
        if (array := expected if start is None else start) is not None and array.ndim:
            tables[name].setdefault("shape", list(array.shape))
    has_output = any(b.output for variant in kernel.variants.values() for b in variant.buffers.values())
    shapeless = [name for name, table in tables.items() if table.get("output") and "shape" not in table]
    if has_output and not shapeless:
        return tables
    scope = next(sweep_configurations(kernel, list(kernel.variants.values()), None, {})).scope(Adapter(""))
    if kernel.reference is None and not has_output:
        for name in _written(kernel, scope):
            tables.setdefault(name, {})["output"] = True
    if isinstance(kernel.reference, Function):
        returned = _returned(kernel, kernel.reference, scope, starts)
        if not isinstance(returned, Mapping):
            names = [n for n, table in tables.items() if table.get("output")] or _only_output(kernel, scope)
            returned = dict.fromkeys(names, returned)
        for name, value in returned.items():
            if not has_output:
                tables.setdefault(name, {})["output"] = True
            if tables.get(name, {}).get("output") and (shape := _shape_of(value)):
                tables[name].setdefault("shape", shape)
    return tables


def _array(kernel: Kernel, source: object) -> Data | None:
    assert kernel.given
    return kernel.given.arrays.get(str(source.path)) if isinstance(source, DataFile) else None


def _returned(kernel: Kernel, reference: Function, scope: Mapping[str, Any], starts: Mapping[str, Data]) -> Any:
    """None if it needs an input that gpuprof has yet to make."""
    function = open_function(reference, kernel)
    inputs = [name for name, buffer in kernel.buffers.items() if buffer.init is not None]
    names = function.signature.wanted({**scope, **dict.fromkeys(inputs)})
    if any(name in inputs and name not in starts for name in names):
        return None
    held = {name: _as_held(kernel, scope, name, starts[name]) for name in names if name in starts}
    if (returned := function({name: held.get(name, scope.get(name)) for name in names})) is None:
        raise Error(f"{function.signature.name} returns None", function.signature.at)
    return returned


def _as_held(kernel: Kernel, scope: Mapping[str, Any], name: str, array: Data) -> Data:
    """In its buffer's type, as a check will give it to the reference."""
    stages = _dispatches(kernel)
    types = (v.type for stage in stages for buffer, v, _ in _variables(kernel, scope, stage) if buffer == name)
    type_ = next(types, None)
    if type_ and not isinstance(type_, Texture | Sampler):
        dtype = kernel.buffers[name].dtype
        with contextlib.suppress(ValueError):  # The check says why.
            layout = Layout.of(type_, array.shape or None, np.dtype(dtype) if dtype else None)
            array = conform(array, layout.shape, layout.dtype)
    return array.astype(widened(array.dtype))


def _shape_of(value: Any) -> list[int]:
    try:
        return [] if value is None or isinstance(value, Mapping) else list(as_array(value).shape) or [1]
    except ValueError:
        return []  # The check says why.


def _dispatches(kernel: Kernel) -> Sequence[Stage]:
    """Of the first variant, whose scope is the one at hand."""
    return next(iter(kernel.variants.values())).stages


def _variables(kernel: Kernel, scope: Mapping[str, Any], stage: Stage) -> Iterator[tuple[str, Variable, bool]]:
    """Each that it uses, after the name of its buffer, and whether it is written."""
    shader = load_shader(stage.source, kernel.context(scope), stage.source_at)
    if stage.function in shader.module.named:  # Or the check says so.
        for variable in shader.reflection.used_by(stage.function):
            name = variable.name
            yield stage.bind.get(name, name), variable, bool(shader.access(stage.function, name).writes)


def _written(kernel: Kernel, scope: Mapping[str, Any]) -> list[str]:
    """By the last stage."""
    stages = _dispatches(kernel)[-1:]
    return [name for stage in stages for name, _, is_written in _variables(kernel, scope, stage) if is_written]


def _only_output(kernel: Kernel, scope: Mapping[str, Any]) -> list[str]:
    names = _written(kernel, scope)
    if len(names) > 1:
        example = f'buffers={{"{names[0]}": {{"output": True}}}}'
        raise Error(f"say which buffer the reference gives, as in {example}, or have it return a dict")
    return names
