"""What a plan needs of an adapter. wgpu checks some of these limits late, and some not at all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuprof.errors import Cause, Location, Unsupported
from gpuprof.plan.model import Plan, Resource
from gpuprof.plan.program import EACH_PREFIX
from gpuprof.plan.textures import format_feature
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.semantics.features import SUBGROUP_MATRIX
from gpuprof.wgsl.semantics.reflection import EntryPoint
from gpuprof.wgsl.shader import Shader

_COUNTED = {"texture": "sampled-textures", "storage-texture": "storage-textures", "sampler": "samplers"}


class Need(NamedTuple):
    key: str
    amount: int
    what: str
    at: Location | None
    hint: str = ""


class Excess(NamedTuple):
    what: str
    limit: int
    at: Location | None
    hint: str


def format_tiers(plan: Plan, entries: Sequence[EntryPoint], has_tiers: bool = True) -> Iterator[tuple[str, Location]]:
    """The optional feature for each texture that needs one: the standard's, or else wgpu's."""
    formats = {resource.name: resource.format for resource in plan.resources}
    for pipeline, entry in zip(plan.pipelines, entries, strict=True):
        places = {(v.group, v.binding): v.location for v in entry.variables if not v.space}
        for binding in pipeline.bindings:
            if binding.view and (feature := format_feature(formats[binding.resource], binding, has_tiers)):
                yield feature, places[binding.group, binding.binding]


def require_feature(feature: str, adapter: Adapter, at: Location) -> None:
    if feature not in (*adapter.features, *adapter.format_features):
        cause = Cause.NEEDS_DAWN if feature == SUBGROUP_MATRIX else Cause.ADAPTER_LACKS
        raise Unsupported(f"this needs the feature {feature}, which {adapter.title} lacks", at, cause)


def require_features(shader: Shader, adapter: Adapter) -> None:
    for feature, at in shader.features.items():
        require_feature(feature, adapter, at)


def needs(plan: Plan, entries: Sequence[EntryPoint]) -> Iterator[Need]:
    resources = {resource.name: resource for resource in plan.resources}
    args = {args.name: args for args in plan.args}
    # Where each resource is first bound. One that is only copied has no place.
    places: dict[str, Location] = {}
    at: Location | None
    for pipeline, entry in zip(plan.pipelines, entries, strict=True):
        name = entry.name.removeprefix(EACH_PREFIX).removeprefix("gpuprof_")
        at = entry.location
        size = entry.invocations
        memory = entry.workgroup_bytes
        yield Need("max-compute-invocations-per-workgroup", size, f"{name} has a workgroup size of {size:,}", at)
        for axis, length in zip("xyz", entry.workgroup_size, strict=True):
            yield Need(
                f"max-compute-workgroup-size-{axis}", length, f"{name} has a workgroup size of {length:,} in {axis}", at
            )
        yield Need(
            "max-compute-workgroup-storage-size", memory, f"{name} uses {memory:,} bytes of workgroup memory", at
        )
        if pipeline.immediate:
            size = args[pipeline.immediate].size_bytes
            yield Need("max-immediate-size", size, f"{name} has {size} bytes of immediates", at)
        counts: Counter[str] = Counter()
        for b in pipeline.bindings:
            where = next((v.location for v in entry.variables if (v.group, v.binding) == (b.group, b.binding)), at)
            places.setdefault(b.resource, where)
            space = "uniform" if b.type == "uniform" else "storage"
            counts[f"max-{_COUNTED.get(b.kind, space + '-buffers')}-per-shader-stage"] += 1
            if b.resource in args and args[b.resource].mode == "dynamic":
                counts[f"max-dynamic-{space}-buffers-per-pipeline-layout"] += 1
            yield Need("max-bind-groups", b.group + 1, f"@group({b.group}) needs {b.group + 1} bind groups", where)
            yield Need(
                "max-bindings-per-bind-group",
                b.binding + 1,
                f"@binding({b.binding}) needs {b.binding + 1} bindings",
                where,
            )
            if (resource := resources.get(b.resource)) and resource.kind == "buffer":
                size = b.size_bytes or resource.size_bytes
                what = f'a range of "{b.resource}"' if b.size_bytes else f'"{b.resource}"'
                yield Need(f"max-{space}-buffer-binding-size", size, f"{what} has {size:,} bytes", where)
        for key, count in counts.items():
            what = key.removeprefix("max-").partition("-per-")[0].replace("-", " ")
            yield Need(key, count, f"{name} binds {count} {what}", at)
    for resource in plan.resources:
        at = places.get(resource.name)
        if resource.kind == "buffer":
            yield Need(
                "max-buffer-size", resource.size_bytes, f'"{resource.name}" has {resource.size_bytes:,} bytes', at
            )
        elif resource.kind == "texture":
            yield from _texture_needs(resource, at)
    for dispatch in plan.dispatches:
        count = max(dispatch.workgroups)
        at = entries[dispatch.pipeline].location
        what = f"{dispatch.name} has {count:,} workgroups in one dimension"
        yield Need("max-compute-workgroups-per-dimension", count, what, at, "; give the stage fold = true")


def _texture_needs(texture: Resource, at: Location | None) -> Iterator[Need]:
    is_volume = texture.dimension == "3d"
    # A multisampled texture is filled from one that has its samples side by side.
    side = max(texture.width * texture.samples, texture.height, texture.layers if is_volume else 1)
    yield Need(
        f"max-texture-dimension-{texture.dimension}", side, f'"{texture.name}" has a side of {side:,} texels', at
    )
    if texture.layers > 1 and not is_volume:
        yield Need("max-texture-array-layers", texture.layers, f'"{texture.name}" has {texture.layers:,} layers', at)


def excesses(plan: Plan, entries: Sequence[EntryPoint], limits: Mapping[str, int]) -> Iterator[Excess]:
    for need in needs(plan, entries):
        if need.amount > limits.get(need.key, need.amount):
            yield Excess(need.what, limits[need.key], need.at, need.hint)
