"""What a script may leave unsaid of its buffers: their shapes, and which are the outputs."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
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
from gpuprof.wgsl.semantics.types import Sampler, Texture, Type
from gpuprof.wgsl.shader import Shader, load_shader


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
    stages = _Stages(kernel, scope)
    if kernel.reference is None and not has_output:
        for name in stages.written():
            tables.setdefault(name, {})["output"] = True
    if isinstance(kernel.reference, Function):
        returned = _returned(kernel, kernel.reference, stages, starts)
        if not isinstance(returned, Mapping):
            names = [n for n, table in tables.items() if table.get("output")] or _only_output(stages)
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


def _returned(kernel: Kernel, reference: Function, stages: _Stages, starts: Mapping[str, Data]) -> Any:
    """None if it needs an input that gpuprof has yet to make."""
    function = open_function(reference, kernel)
    scope = stages.scope
    inputs = [name for name, buffer in kernel.buffers.items() if buffer.init is not None]
    names = function.signature.wanted({**scope, **dict.fromkeys(inputs)})
    if any(name in inputs and name not in starts for name in names):
        return None
    held = {n: _as_held(starts[n], stages.type_of(n), kernel.buffers[n].dtype) for n in names if n in starts}
    if (returned := function({name: held.get(name, scope.get(name)) for name in names})) is None:
        raise Error(f"{function.signature.name} returns None", function.signature.at)
    return returned


def _as_held(array: Data, type_: Type | None, dtype: str | None) -> Data:
    """In its buffer's type, as a check will give it to the reference."""
    if type_:
        with contextlib.suppress(ValueError):  # The check says why.
            layout = Layout.of(type_, array.shape or None, np.dtype(dtype) if dtype else None)
            array = conform(array, layout.shape, layout.dtype)
    return array.astype(widened(array.dtype))


def _shape_of(value: Any) -> list[int]:
    try:
        return [] if value is None or isinstance(value, Mapping) else list(as_array(value).shape) or [1]
    except ValueError:
        return []  # The check says why.


class _Stages:
    """The first variant's, whose scope is the one at hand. Each source is read once, when it is wanted."""

    def __init__(self, kernel: Kernel, scope: Mapping[str, Any]) -> None:
        self.scope = scope
        self._kernel = kernel
        self._stages = next(iter(kernel.variants.values())).stages
        self._shaders: dict[Path, Shader] = {}

    def type_of(self, buffer: str) -> Type | None:
        """None for a texture, or a buffer that no stage uses."""
        types = (v.type for stage in self._stages for name, v in self._variables(stage) if name == buffer)
        type_ = next(types, None)
        return None if isinstance(type_, Texture | Sampler) else type_

    def written(self) -> list[str]:
        """By the last stage."""
        return [
            name
            for stage in self._stages[-1:]
            for name, variable in self._variables(stage)
            if self._shader(stage).access(stage.function, variable.name).writes
        ]

    def _variables(self, stage: Stage) -> list[tuple[str, Variable]]:
        """Each that it uses, after the name of its buffer."""
        shader = self._shader(stage)
        if stage.function not in shader.module.named:
            return []  # The check says so.
        return [(stage.bind.get(v.name, v.name), v) for v in shader.reflection.used_by(stage.function)]

    def _shader(self, stage: Stage) -> Shader:
        if stage.source not in self._shaders:
            self._shaders[stage.source] = load_shader(stage.source, self._kernel.context(self.scope), stage.source_at)
        return self._shaders[stage.source]


def _only_output(stages: _Stages) -> list[str]:
    names = stages.written()
    if len(names) > 1:
        example = f'buffers={{"{names[0]}": {{"output": True}}}}'
        raise Error(f"say which buffer the reference gives, as in {example}, or have it return a dict")
    return names
