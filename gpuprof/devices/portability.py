"""Warnings of what runs here, and may not on a user's page."""

from __future__ import annotations

from collections.abc import Iterator

from gpuprof.errors import Diagnostic, Location
from gpuprof.plan import limits
from gpuprof.plan.builder import Planned
from gpuprof.plan.model import ArgsMode
from gpuprof.plan.program import Program
from gpuprof.wgsl.semantics.features import SUBGROUP_MATRIX, directive_words, feature_uses, language_uses
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import round_up
from gpuprof.wgsl.semantics.uniformity import uniformity_warnings
from gpuprof.wgsl.syntax import tree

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
    "max-immediate-size": 64,
    "max-sampled-textures-per-shader-stage": 16,
    "max-samplers-per-shader-stage": 16,
    "max-storage-buffer-binding-size": 128 * 2**20,
    "max-storage-buffers-per-shader-stage": 8,
    "max-storage-textures-per-shader-stage": 4,
    "max-texture-array-layers": 256,
    "max-texture-dimension-1d": 8192,
    "max-texture-dimension-2d": 8192,
    "max-texture-dimension-3d": 2048,
    "max-uniform-buffer-binding-size": 65_536,
    "max-uniform-buffers-per-shader-stage": 12,
}
_DEFAULT_OFFSET_ALIGNMENT = 256
# A limit that is usually passed together with another, and shares its warning.
_GOES_WITH = {
    "max-compute-workgroup-size-x": "max-compute-invocations-per-workgroup",
    "max-compute-workgroup-size-y": "max-compute-invocations-per-workgroup",
    "max-compute-workgroup-size-z": "max-compute-invocations-per-workgroup",
    "max-buffer-size": "max-storage-buffer-binding-size",
}

# Features are named as in `feature_uses`, or else as in WGSL. These get no warning: the optional features that
# WGSL spells out, and the language of Chrome 144.
_ESTABLISHED = frozenset((
    "subgroups", "shader-f16", "clip_distances", "dual_source_blending", "primitive_index",
    "readonly_and_readwrite_storage_textures", "packed_4x8_integer_dot_product", "unrestricted_pointer_parameters",
    "pointer_composite_access", "subgroup_id", "uniform_buffer_standard_layout",
))  # fmt: skip
_FEATURE_OF_DIRECTIVE = {
    "f16": "shader-f16",
    "immediate_address_space": "immediates",
    "chromium_experimental_subgroup_matrix": SUBGROUP_MATRIX,
}
# With names that start with `chromium`, these are what Chromium 156 has only with its flag.
_FLAGGED = ("texture_formats_tier1", "fragment_depth")
_NATIVE_PREFIXES = ("shader-", "subgroup-barrier", "memory-decoration-", "wgpu_")


def portability_warnings(program: Program, planned: Planned) -> list[Diagnostic]:
    found = [*_of_sources(program), *_of_strategy(program, planned), *_of_textures(planned), *_of_limits(planned)]
    return [Diagnostic(text, at, "warning") for text, at in dict.fromkeys(found)]


def barrier_warnings(program: Program) -> Iterator[Diagnostic]:
    """For when no compiler that enforces uniformity has seen the kernel."""
    for shader in program.shaders.values():
        yield from uniformity_warnings(shader.reflection)


def _of_sources(program: Program) -> Iterator[tuple[str, Location]]:
    for shader in program.shaders.values():
        module = shader.module
        uses = _uses(shader.reflection)
        for feature, node in uses.items():
            if feature not in _ESTABLISHED:
                yield f"this needs {_describe(feature)}", module.locate(node)
        # Enabling subgroup matrices enables subgroups too.
        enabled = "subgroups" in directive_words(module, "enable") or SUBGROUP_MATRIX in uses
        if "subgroups" in uses and not enabled:
            yield "browsers need `enable subgroups;` at the top of this file", module.locate(uses["subgroups"])


def _of_strategy(program: Program, planned: Planned) -> Iterator[tuple[str, Location]]:
    """What generated code needs, and the user's own does not. It is shown at the entry point."""
    for index, shader in enumerate(program.shaders.values()):
        pipelines = zip(planned.plan.pipelines, planned.entries, strict=True)
        entry = next((entry for pipeline, entry in pipelines if pipeline.module == index), None)
        for feature in sorted(planned.added_features[index]):
            if entry and feature not in shader.features:
                subject = "args=immediate" if feature == "immediates" else "the code that gpuprof adds here"
                yield f"{subject} needs {_describe(feature)}", entry.location


def _of_textures(planned: Planned) -> Iterator[tuple[str, Location]]:
    for feature, at in limits.format_tiers(planned.plan, planned.entries):
        yield f"this needs {feature}, an optional feature; a page must ask for it", at


def _of_limits(planned: Planned) -> Iterator[tuple[str, Location | None]]:
    groups: dict[tuple[Location | None, str], list[limits.Need]] = {}
    for need in (*limits.needs(planned.plan, planned.entries), *_args_needs(planned)):
        if need.amount > WEBGPU_DEFAULTS.get(need.key, need.amount):
            groups.setdefault((need.at, _GOES_WITH.get(need.key, need.key)), []).append(need)
    for needs in groups.values():
        worst = max(needs, key=lambda need: need.amount)
        names = " and ".join(dict.fromkeys(_in_javascript(need.key) for need in needs))
        excess = f"{worst.what}, over WebGPU's default limit of {WEBGPU_DEFAULTS[worst.key]:,}"
        yield f"{excess}; a page must ask for a higher {names}", worst.at


def _args_needs(planned: Planned) -> Iterator[limits.Need]:
    """Dynamic args are one buffer, with an aligned row for each step."""
    for args in planned.plan.args:
        if args.mode is ArgsMode.DYNAMIC:
            size = args.count * round_up(args.size_bytes, _DEFAULT_OFFSET_ALIGNMENT)
            what = f"the args of {args.count:,} steps take {size:,} bytes"
            yield limits.Need("max-buffer-size", size, what, planned.entries[0].location)


def _in_javascript(key: str) -> str:
    first, *rest = key.split("-")
    return first + "".join(word.title() for word in rest)


def _describe(feature: str) -> str:
    if feature.startswith("chromium") or feature in _FLAGGED:
        return f"{feature}, which Chrome has only behind a flag (--enable-unsafe-webgpu)"
    if feature == "immediates":
        return "immediates, which are new: Chrome before 149 lacks them, and other browsers may"
    if feature.startswith(_NATIVE_PREFIXES):
        return f"{feature}, a native feature that browsers lack"
    return f"{feature}, a recent addition to WGSL that a user's browser may lack"


def _uses(reflection: Reflection) -> dict[str, tree.Node]:
    """Each feature that a module needs, with one use."""
    uses = feature_uses(reflection)
    for word, node in directive_words(reflection.module, "enable", "requires").items():
        uses.setdefault(_FEATURE_OF_DIRECTIVE.get(word, word), node)
    for feature, node in language_uses(reflection).items():
        uses.setdefault(feature, node)
    return uses
