"""A folder's WGSL files, and the params that make them what the program ran."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gpuprof.capturing.folders.dataflow import Dispatch
from gpuprof.capturing.folders.names import Names, slug
from gpuprof.capturing.folders.shaders import Reading, as_read
from gpuprof.kernel.configuration import adapter_facts
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.parser import parse
from gpuprof.wgsl.syntax.rewriting import Rewrite
from gpuprof.wgsl.values import Value, spell, spell_as

ONLY_SOURCE = "kernel.wgsl"


@dataclass(frozen=True)
class Sources:
    # By file name.
    texts: dict[str, str]
    files: dict[Reading, str]
    params: dict[str, Value]
    warnings: list[str]


def arrange_sources(stages: Sequence[Dispatch]) -> Sources:
    readings = list(dict.fromkeys(stage.reading for stage in stages))
    given = {name: value for reading in readings for name, value in reading.overrides.items()}
    params = {name: value for name, value in given.items() if _suits_all(name, value, readings)}
    codes = {reading: _with_defaults(reading, params) for reading in readings}
    names = Names()
    files: dict[str, str] = {}
    for stage in stages:
        if (code := codes[stage.reading]) not in files:
            stem = slug(stage.label, stage.reading.entry.name)
            files[code] = ONLY_SOURCE if len(set(codes.values())) == 1 else f"stage-{names.take(stem)}.wgsl"
    warnings = []
    if baked := [name for name in given if name not in params]:
        warnings.append(f"no one param could set {', '.join(baked)}, so the WGSL was given the program's values")
    texts = {name: code for code, name in files.items()}
    return Sources(texts, {r: files[codes[r]] for r in readings}, _shielded(readings) | params, warnings)


def _suits_all(name: str, value: Value, readings: Sequence[Reading]) -> bool:
    """A param sets every constant of its name, in every stage."""
    if name == "step" or not name.isidentifier():
        return False
    declarers = (reading for reading in readings if name in reading.shader.settable_names)
    return all(reading.overrides.get(name) == value for reading in declarers)


def _with_defaults(reading: Reading, params: dict[str, Value]) -> str:
    left = {name: value for name, value in reading.overrides.items() if name not in params}
    if not left:
        return reading.code
    module = parse(Source.of(ONLY_SOURCE, as_read(reading.code)))
    reflection = reading.shader.reflection
    rewrite = Rewrite(module)
    for variable in (variable for variable in module.variables if variable.name in left):
        text = spell_as(left[variable.name], str(reflection.type_of(reflection.module.named[variable.name])))
        if variable.value:
            rewrite.replace(variable.value, text)
        elif variable.type:
            rewrite.replace(variable.type, variable.type, f" = {text}")
    return rewrite.source().text


def _shielded(readings: Sequence[Reading]) -> dict[str, Value]:
    """gpuprof would give a constant such as MAX_WORKGROUP_SIZE the adapter's value, unless a param says otherwise."""
    params: dict[str, Value] = {}
    for module in (reading.shader.module for reading in readings):
        for variable in module.variables:
            if variable.name in adapter_facts(Adapter("")) and variable.kind is tree.Kind.CONST and variable.value:
                params[variable.name] = spell(module.text(variable.value))
    return params
