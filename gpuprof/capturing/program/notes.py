"""Notes what a program makes, as wgpu-py keeps neither a module's WGSL nor a bind group's entries.

These hooks are in place from the import of gpuprof. They record nothing and touch no command. They only add what
cannot be added later: the right to copy a buffer or a texture, and a device's timestamps.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any

from gpuprof.capturing.program.patching import patch, when_resolved

TIMESTAMPS = "timestamp-query"
# WebGPU's flags, for buffers and then for textures.
MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, INDIRECT, QUERY_RESOLVE = 1, 4, 8, 64, 128, 256, 512
TEXTURE_COPY_SRC, TEXTURE_COPY_DST, TEXTURE_BINDING, STORAGE_BINDING = 1, 2, 4, 8

_NOTE = "_gpuprof_note"
_numbers = itertools.count(1)

# The libraries that have been imported, and who wants to hear of the next.
backends: list[ModuleType] = []
on_backend: list[Callable[[ModuleType], object]] = []


@dataclass(frozen=True)
class Bound:
    """One entry of a bind group: a range of a buffer, a view of a texture, or a sampler."""

    binding: int = 0
    group: int = 0
    # The buffer or the texture, and its number.
    holder: Any = None
    resource: int = 0
    offset: int = 0
    size: int = 0
    # A texture's format, width, height and layers.
    texels: tuple[str, int, int, int] | None = None
    level: int = 0
    layer: int = 0
    sampler: Mapping[str, Any] | None = None
    writable: bool = False
    obstacle: str | None = None


UNSEEN = Bound(writable=True, obstacle="unseen")


@dataclass(frozen=True)
class BindGroup:
    bound: tuple[Bound, ...]
    # The bindings that take a dynamic offset, in the order of the offsets.
    dynamic: tuple[int, ...] = ()


@dataclass(frozen=True)
class PipelineLayout:
    immediate_bytes: int
    # For each group, as a bind group's `dynamic`.
    dynamic: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Pipeline:
    label: str
    # None if it is not WGSL.
    code: str | None
    entry: str
    constants: tuple[tuple[str, float], ...]
    # None under an automatic layout.
    layout: PipelineLayout | None


def noted(thing: Any, default: Any = None) -> Any:
    return getattr(thing, _NOTE, default)


def note(thing: Any, facts: Any) -> Any:
    setattr(thing, _NOTE, facts)
    return thing


def can_time(device: Any) -> bool:
    return bool(noted(device)) or TIMESTAMPS in device.features


def install(api: ModuleType) -> None:
    if api in backends or not hasattr(getattr(api, "GPUPromise", None), "sync_wait"):
        return
    hook = partial(patch, always=True)
    hook(api.GPUAdapter, "_request_device_async", partial(_request_device, api))
    hook(api.GPUDevice, "create_buffer", partial(_create_buffer, api))
    hook(api.GPUDevice, "create_texture", partial(_create_texture, api))
    hook(api.GPUTexture, "create_view", _noting(describe_view))
    hook(api.GPUDevice, "create_sampler", _noting(_describe_sampler))
    hook(api.GPUDevice, "create_shader_module", _noting(lambda _, given: given["code"]))
    hook(api.GPUDevice, "create_pipeline_layout", _noting(_describe_layout))
    hook(api.GPUDevice, "create_render_pipeline", _noting(lambda _, given: noted(given["layout"])))
    hook(api.GPUComputePipeline, "get_bind_group_layout", _get_group_layout)
    hook(api.GPURenderPipeline, "get_bind_group_layout", _get_group_layout)
    hook(api.GPUDevice, "create_bind_group_layout", _noting(_dynamic_bindings))
    hook(api.GPUDevice, "create_bind_group", _noting(partial(_describe_bind_group, api)))
    hook(api.GPUDevice, "create_compute_pipeline", _noting(lambda _, given: describe_pipeline(given)))
    hook(api.GPUDevice, "create_compute_pipeline_async", _create_pipeline_async)
    backends.append(api)
    for listener in on_backend:
        listener(api)


def _noting(describe: Callable[[Any, Mapping[str, Any]], Any]) -> Callable[..., Any]:
    def create(owner: Any, original: Callable[..., Any], **given: Any) -> Any:
        # They may be generators, which can be read only once.
        given |= {name: list(given[name]) for name in ("entries", "bind_group_layouts") if name in given}
        return note(original(**given), describe(owner, given))

    return create


def _request_device(
    api: ModuleType, adapter: Any, request: Callable[..., Any], label: str, asked: Any, *rest: Any, **more: Any
) -> Any:
    if extras := getattr(api, "dawn_instance_extras", None):
        # Dawn rounds timestamps to 65 µs, unless it is told not to.
        enabled, disabled = (rest[3] if len(rest) > 3 else more.get("toggles")) or extras["device_toggles"]
        rest = rest[:3]
        more["toggles"] = enabled, [*disabled, "timestamp_quantization"]
    is_asked = any(str(name).lower().replace("_", "-") == TIMESTAMPS for name in asked)
    if is_asked or TIMESTAMPS not in adapter.features:
        return request(label, asked, *rest, **more)

    def hide(device: Any) -> None:
        note(device, True)._features = set(device.features) - {TIMESTAMPS}

    return when_resolved(request(label, [*asked, TIMESTAMPS], *rest, **more), hide)


def _flags(api: ModuleType, kind: Any, usage: str | int) -> int:
    return int(api.str_flag_to_int(kind, usage) if isinstance(usage, str) else usage)


def _create_buffer(api: ModuleType, _: Any, create: Callable[..., Any], *, usage: str | int, **given: Any) -> Any:
    asked = wanted = _flags(api, api.flags.BufferUsage, usage)
    if asked & (STORAGE | UNIFORM | INDIRECT):
        wanted |= COPY_SRC | (COPY_DST if asked & STORAGE else 0)
    buffer = create(usage=wanted, **given)
    buffer._usage = asked
    return note(buffer, next(_numbers))


def _create_texture(api: ModuleType, _: Any, create: Callable[..., Any], *, usage: str | int, **given: Any) -> Any:
    asked = wanted = _flags(api, api.flags.TextureUsage, usage)
    is_plain = (given.get("sample_count") or 1) == 1 and str(given.get("format")).startswith(("r", "bgra", "depth"))
    if is_plain and asked & (TEXTURE_BINDING | STORAGE_BINDING):
        wanted |= TEXTURE_COPY_SRC | (TEXTURE_COPY_DST if asked & STORAGE_BINDING else 0)
    texture = create(usage=wanted, **given)
    texture._tex_info["usage"] = asked
    return note(texture, next(_numbers))


def describe_view(texture: Any, given: Mapping[str, Any]) -> Bound:
    level = given.get("base_mip_level") or 0
    layer = given.get("base_array_layer") or 0
    width, height, depth = (max(1, length >> level) for length in texture.size)
    whole_layers = {"cube": 6, "2d-array": texture.size[2] - layer, "cube-array": texture.size[2] - layer}
    layers = given.get("array_layer_count") or whole_layers.get(given.get("dimension", ""), 1)
    levels = given.get("mip_level_count") or texture.mip_level_count - level
    obstacle = None
    if not noted(texture):
        obstacle = "unseen"
    elif texture.sample_count > 1:
        obstacle = "multisampled"
    elif levels > 1:
        obstacle = "mip-levels"
    return Bound(
        holder=texture,
        resource=noted(texture, 0),
        texels=(given.get("format") or texture.format, width, height, depth if texture.dimension == "3d" else layers),
        level=level,
        layer=layer,
        writable=bool(texture.usage & STORAGE_BINDING) and levels == 1,
        obstacle=obstacle,
    )


def _describe_sampler(_: Any, given: Mapping[str, Any]) -> Bound:
    sampler: dict[str, Any] = {name: given.get(name) or "nearest" for name in ("mag_filter", "min_filter")}
    sampler["addresses"] = [given.get(f"address_mode_{axis}") or "clamp-to-edge" for axis in "uvw"]
    sampler["compare"] = given.get("compare") or ""
    return Bound(sampler=sampler)


def _dynamic_bindings(_: Any, given: Mapping[str, Any]) -> tuple[int, ...]:
    entries = (entry for entry in given["entries"] if (entry.get("buffer") or {}).get("has_dynamic_offset"))
    return tuple(sorted(int(entry["binding"]) for entry in entries))


def _describe_layout(_: Any, given: Mapping[str, Any]) -> PipelineLayout:
    groups = tuple(noted(group, ()) for group in given["bind_group_layouts"])
    return PipelineLayout(given.get("immediate_size") or 0, groups)


def _get_group_layout(pipeline: Any, get: Callable[[int], Any], index: int) -> Any:
    facts = noted(pipeline)
    layout = facts.layout if isinstance(facts, Pipeline) else facts
    return note(get(index), layout.dynamic[index] if layout and index < len(layout.dynamic) else ())


def describe_buffer(buffer: Any, offset: int | None = 0, size: int | None = None) -> Bound:
    start = int(offset or 0)
    rest = buffer.size - start
    return Bound(
        holder=buffer,
        resource=noted(buffer, 0),
        offset=start,
        # WebGPU's C interface spells "the rest" as a huge size.
        size=min(int(size or rest), rest),
        writable=bool(buffer.usage & STORAGE),
        obstacle=None if noted(buffer) else "unseen",
    )


def _describe_resource(api: ModuleType, resource: Any) -> Bound:
    if isinstance(resource, api.GPUBuffer):
        return describe_buffer(resource)
    if isinstance(resource, api.GPUTexture):
        return describe_view(resource, {})
    if isinstance(resource, Mapping):
        return describe_buffer(resource["buffer"], resource.get("offset"), resource.get("size"))
    found: Bound = noted(resource, UNSEEN)
    return found


def _describe_bind_group(api: ModuleType, _: Any, given: Mapping[str, Any]) -> BindGroup:
    entries = sorted(given["entries"], key=lambda entry: int(entry["binding"]))
    bound = (replace(_describe_resource(api, entry["resource"]), binding=int(entry["binding"])) for entry in entries)
    return BindGroup(tuple(bound), noted(given["layout"], ()))


def describe_pipeline(given: Mapping[str, Any]) -> Pipeline:
    stage = given["compute"]
    code = noted(stage["module"])
    return Pipeline(
        label=str(given.get("label") or stage["module"].label),
        code=code if isinstance(code, str) else None,
        entry=stage.get("entry_point") or "",
        constants=tuple(sorted((str(name), float(value)) for name, value in (stage.get("constants") or {}).items())),
        layout=noted(given["layout"]),
    )


def _create_pipeline_async(_: Any, create: Callable[..., Any], **given: Any) -> Any:
    promise = create(**given)
    facts = describe_pipeline(given)
    return when_resolved(promise, lambda pipeline: note(pipeline, facts))
