"""Textures and samplers as WebGPU wants them described, and the optional features that they need."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpuprof.errors import Diagnostic, Error, Unsupported
from gpuprof.kernel.textures import FORMATS, BoundTexture
from gpuprof.plan.model import Binding, BindingKind, Resource, ResourceKind
from gpuprof.plan.program import Program
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture

BGRA_STORAGE = "bgra8unorm-storage"
# wgpu's own. The standard has these formats in its first tier.
NORM_16 = "texture-format16bit-norm"

_NORM_16 = re.compile(r"(r|rg|rgba)16[us]norm")
# Storage formats that are not in core WebGPU: to read or to write, and to do both.
_TIER_1 = re.compile(r"rg?(8|16)\w+|rgb10a2\w+|rg11b10ufloat")
_TIER_2 = re.compile(r"(r|rgba)(8unorm|8[us]int|16[us]int|16float)|rgba32\w+")
_ACCESSES = {"read": "read-only", "write": "write-only", "read_write": "read-write"}


def format_feature(format_: str, binding: Binding, has_tiers: bool) -> str:
    """The optional feature that it takes to bind this format so, if any."""
    stored = binding.kind is BindingKind.STORAGE_TEXTURE
    if stored and format_ == "bgra8unorm":
        return BGRA_STORAGE
    if _NORM_16.fullmatch(format_):
        return "texture-formats-tier1" if has_tiers else NORM_16
    if not (stored and has_tiers):
        return ""
    if binding.type == "read-write" and _TIER_2.fullmatch(format_):
        return "texture-formats-tier2"
    return "texture-formats-tier1" if _TIER_1.fullmatch(format_) else ""


def texture_binding(program: Program, variable: Variable, name: str) -> Binding:
    type_ = variable.type
    assert isinstance(type_, Texture)
    view = type_.dimension.removeprefix("multisampled_").replace("_", "-")
    if type_.access:
        kind = BindingKind.STORAGE_TEXTURE
        detail = _ACCESSES[type_.access]
    else:
        kind = BindingKind.TEXTURE
        detail = _sample_type(program, type_, name)
    return Binding(variable.group, variable.binding, name, kind, detail, view=view)


def _sample_type(program: Program, type_: Texture, name: str) -> str:
    texture = program.bindings.buffers[name].texture
    assert texture
    if type_.depth:
        return "depth"
    if type_.texel != "f32":
        return "uint" if type_.texel == "u32" else "sint"
    if _NORM_16.fullmatch(texture.format) and program.target.has_format_tiers:
        return "unfilterable-float"
    return "float" if _is_filterable(texture, program.adapter) else "unfilterable-float"


def _is_filterable(texture: BoundTexture, adapter: Adapter) -> bool:
    if texture.samples > 1 or texture.format.startswith("depth"):
        return False
    return not texture.format.endswith("32float") or "float32-filterable" in adapter.features


def sampler_resource(program: Program, name: str) -> Resource:
    """Unless the manifest says, it filters wherever all its textures allow that."""
    variables = [v for stage in program.stages for v in stage.entry.variables if stage.buffer_name(v) == name]
    if other := next((variable for variable in variables if variable.type != variables[0].type), None):
        raise Error(f'"{name}" cannot be both a `{variables[0].type}` and a `{other.type}`', other.location)
    settings = program.configuration.kernel.sampler(name)
    if variables[0].type == Sampler(comparison=True):
        filter_ = settings.filter or "linear"
        return Resource(name, ResourceKind.SAMPLER, filter=filter_, address=settings.address, compare=settings.compare)
    plain = next(unfilterable(program, name), None)
    if plain and settings.filter == "linear":
        format_ = program.bindings.buffers[plain.resource].texture_format
        # Another adapter may filter a colour format of floats.
        fault = Error if plain.type != "unfilterable-float" or format_.startswith("depth") else Unsupported
        text = f'"{name}" is linear, but "{plain.resource}" is {format_}, which {program.adapter.title} cannot filter'
        raise fault(f'{text}; give the sampler filter = "nearest"', settings.at)
    filter_ = settings.filter or ("nearest" if plain else "linear")
    return Resource(name, ResourceKind.SAMPLER, filter=filter_, address=settings.address)


def misspelt_samplers(program: Program, name: str) -> Iterator[Diagnostic]:
    """For a sampler that the manifest lacks, those that it has and no source here declares."""
    listed = program.configuration.kernel.samplers
    declared = {stage.buffer_name(variable) for stage in program.stages for variable in stage.entry.variables}
    declared = declared.union(*(shader.reflection.resources for shader in program.shaders.values()))
    for other in () if name in listed else sorted(listed.keys() - declared):
        text = f'no sampler "{other}" in this variant\'s WGSL, and "{name}" has the default settings'
        yield Diagnostic(text, listed[other].at, "warning")


def unfilterable(program: Program, sampler: str) -> Iterator[Binding]:
    """Of the textures that are read through a sampler, those that it must not filter."""
    for stage in program.stages:
        reflection = program.shaders[stage.stage.source].reflection
        through = [variable.name for variable in stage.entry.variables if stage.buffer_name(variable) == sampler]
        for variable in (v for name in through for v in reflection.sampled_with(stage.stage.function, name)):
            binding = texture_binding(program, variable, stage.buffer_name(variable))
            if binding.type != "float":
                yield binding


def sampler_binding(variable: Variable, sampler: Resource) -> Binding:
    type_ = "filtering" if sampler.filter == "linear" else "non-filtering"
    detail = "comparison" if sampler.compare else type_
    return Binding(variable.group, variable.binding, sampler.name, BindingKind.SAMPLER, detail)


def as_texture(resource: Resource, texture: BoundTexture) -> Resource:
    texel = FORMATS[texture.format]
    return replace(
        resource,
        kind=ResourceKind.TEXTURE,
        dimension=texture.dimension,
        width=texture.width,
        height=texture.height,
        layers=texture.layers,
        samples=texture.samples,
        format=texture.format,
        row_bytes=texture.width * texture.samples * texel.channels * np.dtype(texel.dtype).itemsize,
        storage=texture.storage,
        drawing=_drawing(texture) if texture.is_drawn else "",
    )


def _drawing(texture: BoundTexture) -> str:
    """A render pipeline's WGSL, which fills one layer from a plain texture that has each texel's samples in a row."""
    scalar = FORMATS[texture.format].scalar
    texel = f"textureLoad(texels, vec2u(u32(at.x) * {texture.samples}u + sample, u32(at.y)), 0)"
    result = f"@location(0) vec4<{scalar}> {{ return {texel}; }}"
    if texture.format.startswith("depth"):
        result = f"@builtin(frag_depth) f32 {{ return {texel}.x; }}"
    return f"""
@group(0) @binding(0) var texels: texture_2d<{scalar}>;
@vertex fn cover(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
    return vec4f(f32(i & 1u) * 4.0 - 1.0, f32(i >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}}
@fragment fn fill(@builtin(position) at: vec4f, @builtin(sample_index) sample: u32) -> {result}
"""
