"""What a plan needs of an adapter. wgpu checks some of these limits late, and some not at all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuprof.errors import Cause, Location, Unsupported
from gpuprof.plan.model import Plan
from gpuprof.report.records import Adapter
from gpuprof.wgsl.declarations import Module
from gpuprof.wgsl.reflection import EntryPoint
from gpuprof.wgsl.rewrites import enabled_extensions, subgroup_uses

COHERENT = "memory-decoration-coherent"
SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"
_NATIVE_WORDS = {
    "f64": "shader-f64",
    "i64": "shader-int64",
    "u64": "shader-int64",
    "subgroupBarrier": "subgroup-barrier",
}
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


def feature_uses(module: Module) -> dict[str, int]:
    """Each optional feature that a module needs, with the index of its first use."""
    tokens = module.tokens
    uses: dict[str, int] = {}
    if (index := enabled_extensions(module).get(SUBGROUP_MATRIX.replace("-", "_"))) is not None:
        uses[SUBGROUP_MATRIX] = index
    if (index := next(subgroup_uses(module), None)) is not None:
        uses["subgroups"] = index
    for index, word in enumerate(tokens.texts):
        before = tokens[index - 1].text
        if word == "f16" and before in ("enable", ","):
            uses.setdefault("shader-f16", index)
        elif word in _NATIVE_WORDS and word not in module.named and before not in (".", "let", "var"):
            uses.setdefault(_NATIVE_WORDS[word], index)
        elif word == "immediate" and tokens[index - 2].text == "var":
            uses.setdefault("immediates", index)
        elif word == "f32" and tokens[index - 2].text == "atomic":
            uses.setdefault("shader-float32-atomic", index)
        elif word in ("coherent", "volatile") and before == "@":
            uses.setdefault(f"memory-decoration-{word}", index)
    return uses


def require_features(module: Module, adapter: Adapter) -> None:
    for feature, index in feature_uses(module).items():
        if feature not in adapter.features:
            cause = Cause.NEEDS_DAWN if feature == SUBGROUP_MATRIX else Cause.ADAPTER_LACKS
            message = f"this needs the feature {feature}, which {adapter.title} lacks"
            raise Unsupported(message, module.locate(index), cause)


def needs(plan: Plan, entries: Sequence[EntryPoint]) -> Iterator[Need]:
    resources = {resource.name: resource for resource in plan.resources}
    args = {args.name: args for args in plan.args}
    for pipeline, entry in zip(plan.pipelines, entries, strict=True):
        name = entry.name.removeprefix("gpuprof_")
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
                for key in (f"max-{space}-buffer-binding-size", "max-buffer-size"):
                    yield Need(key, resource.size_bytes, f'"{b.resource}" has {resource.size_bytes:,} bytes', where)
            elif resource and resource.kind == "texture":
                side = max(resource.width, resource.height)
                yield Need("max-texture-dimension-2d", side, f'"{b.resource}" has a side of {side:,} texels', where)
        for key, count in counts.items():
            what = key.removeprefix("max-").partition("-per-")[0].replace("-", " ")
            yield Need(key, count, f"{name} binds {count} {what}", at)
    for dispatch in plan.dispatches:
        count = max(dispatch.workgroups)
        at = entries[dispatch.pipeline].location
        what = f"{dispatch.name} has {count:,} workgroups in one dimension"
        yield Need("max-compute-workgroups-per-dimension", count, what, at, "; give the stage fold = true")


def excesses(plan: Plan, entries: Sequence[EntryPoint], limits: Mapping[str, int]) -> Iterator[Excess]:
    for need in needs(plan, entries):
        if need.amount > limits.get(need.key, need.amount):
            yield Excess(need.what, limits[need.key], need.at, need.hint)
