"""What a script may leave unsaid of its buffers: their shapes, and which are the outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuprof.errors import Error
from gpuprof.kernel.arrays import as_array, widened
from gpuprof.kernel.configuration import sweep_configurations
from gpuprof.kernel.model import DataFile, Function, Kernel
from gpuprof.kernel.user_python import open_function
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.semantics.layout import Data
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
    if isinstance(kernel.reference, Function) and (shapeless or not has_output):
        configuration = next(sweep_configurations(kernel, list(kernel.variants.values()), None, {}))
        scope = configuration.scope(Adapter(""))
        returned = _returned(kernel, kernel.reference, scope, starts)
        if not isinstance(returned, Mapping):
            names = [n for n, table in tables.items() if table.get("output")] or _written(kernel, scope, tables)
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
    return function({n: starts[n].astype(widened(starts[n].dtype)) if n in starts else scope[n] for n in names})


def _shape_of(value: Any) -> list[int]:
    try:
        return [] if value is None or isinstance(value, Mapping) else list(as_array(value).shape) or [1]
    except ValueError:
        return []  # The check says why.


def _written(kernel: Kernel, scope: Mapping[str, Any], tables: Mapping[str, Any]) -> list[str]:
    """The one buffer that the last stage writes."""
    stage = next(iter(kernel.variants.values())).stages[-1]
    shader = load_shader(stage.source, kernel.context(scope), stage.source_at)
    if stage.function not in shader.module.named:
        return []  # The check says so.
    variables = (v for v in shader.reflection.used_by(stage.function) if shader.access(stage.function, v.name).writes)
    names = [stage.bind.get(variable.name, variable.name) for variable in variables]
    if len(names) != 1:
        example = f'buffers={{"{next(iter([*names, *tables, "y"]))}": {{"output": True}}}}'
        raise Error(f"say which buffer the reference gives, as in {example}, or have it return a dict")
    return names
