"""Warnings of what runs here, and may not on a user's page."""

from __future__ import annotations

from gpuprof.errors import Diagnostic, Location
from gpuprof.plan import limits
from gpuprof.plan.builder import Planned
from gpuprof.plan.program import Program
from gpuprof.wgsl.rewrites import enabled_extensions

# What a page gets unless it asks for more.
WEBGPU_DEFAULTS = {
    "max-bind-groups": 4,
    "max-bindings-per-bind-group": 1000,
    "max-buffer-size": 256 * 2**20,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroup-storage-size": 16_384,
    "max-compute-workgroups-per-dimension": 65_535,
    "max-dynamic-storage-buffers-per-pipeline-layout": 4,
    "max-dynamic-uniform-buffers-per-pipeline-layout": 8,
    "max-sampled-textures-per-shader-stage": 16,
    "max-samplers-per-shader-stage": 16,
    "max-storage-buffer-binding-size": 128 * 2**20,
    "max-storage-buffers-per-shader-stage": 8,
    "max-storage-textures-per-shader-stage": 4,
    "max-texture-dimension-2d": 8192,
    "max-uniform-buffer-binding-size": 65_536,
    "max-uniform-buffers-per-shader-stage": 12,
}
_PORTABLE_FEATURES = ("subgroups", "shader-f16")


def portability_warnings(program: Program, planned: Planned) -> list[Diagnostic]:
    warnings: dict[Location | None, str] = {}
    for module in (shader.module for shader in program.originals.values()):
        enabled = enabled_extensions(module)
        for feature, index in limits.feature_uses(module).items():
            if feature not in _PORTABLE_FEATURES:
                warnings[module.locate(index)] = f"this needs {feature}, a native feature that browsers may lack"
            elif feature == "subgroups" and feature not in enabled:
                warnings[module.locate(index)] = "browsers need `enable subgroups;` at the top of this file"
    for excess in limits.excesses(planned.plan, planned.entries, WEBGPU_DEFAULTS):
        text = f"{excess.what}, over WebGPU's default limit of {excess.limit:,}; a page must ask for more"
        warnings.setdefault(excess.at, text)
    return [Diagnostic(text, at, "warning") for at, text in warnings.items()]
