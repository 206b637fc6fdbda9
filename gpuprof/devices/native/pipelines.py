"""Compiles a plan's modules and pipelines, and keeps the latest."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from gpuprof.devices.interface import Checks, Rejected, Remark
from gpuprof.devices.native.library import Connection
from gpuprof.plan.model import ArgsMode, Binding, BindingKind, Pipeline, Plan

# Enough for a run's cases to be loaded again at once, and small enough that live editing does not grow.
CACHED_PIPELINES = 64
_COMPUTE_STAGE = 4


class Built(NamedTuple):
    pipeline: Any
    # For each bind group.
    layouts: Sequence[Any]


@dataclass(frozen=True)
class _LayoutEntry:
    binding: Binding
    dynamic: bool
    texture_format: str
    multisampled: bool

    def descriptor(self) -> dict[str, Any]:
        type_ = self.binding.type
        view = self.binding.view
        details = {
            BindingKind.BUFFER: {"type": type_, "has_dynamic_offset": self.dynamic},
            BindingKind.TEXTURE: {"sample_type": type_, "view_dimension": view, "multisampled": self.multisampled},
            BindingKind.STORAGE_TEXTURE: {"access": type_, "format": self.texture_format, "view_dimension": view},
            BindingKind.SAMPLER: {"type": type_},
        }[self.binding.kind]
        key = self.binding.kind.replace("-", "_")
        return {"binding": self.binding.binding, "visibility": _COMPUTE_STAGE, key: details}


@dataclass(frozen=True)
class _Recipe:
    """All that a pipeline depends on."""

    code: str
    checks: Checks
    entry: str
    constants: tuple[tuple[str, float], ...]
    entries: tuple[_LayoutEntry, ...]
    immediate_bytes: int


class Pipelines:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._layouts: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
        self._module = lru_cache(CACHED_PIPELINES)(connection.create_module)
        self._pipeline = lru_cache(CACHED_PIPELINES)(self._create_pipeline)

    def compile_modules(self, plan: Plan, checks: Checks) -> list[Remark]:
        """Returns the warnings."""
        warnings = []
        for index, code in enumerate(plan.modules):
            try:
                warnings += [replace(remark, module=index) for remark in self._module(code, checks)[1]]
            except Rejected as rejected:
                raise Rejected(replace(rejected.remark, module=index)) from None
        return warnings

    def build(self, plan: Plan, checks: Checks) -> list[Built]:
        built = []
        for index, pipeline in enumerate(plan.pipelines):
            try:
                built.append(self._pipeline(_recipe(plan, pipeline, checks)))
            except self._connection.api.GPUError as error:
                raise Rejected(Remark(str(error), pipeline.module, index)) from None
        return built

    def _create_pipeline(self, recipe: _Recipe) -> Built:
        """The layout is explicit, as "auto" cannot do dynamic offsets or immediates."""
        device = self._connection.device
        groups = max((entry.binding.group + 1 for entry in recipe.entries), default=0)
        layouts = [self._layout(tuple(e for e in recipe.entries if e.binding.group == g)) for g in range(groups)]
        layout = device.create_pipeline_layout(bind_group_layouts=layouts, immediate_size=recipe.immediate_bytes)
        module, _ = self._module(recipe.code, recipe.checks)
        stage = {"module": module, "entry_point": recipe.entry, "constants": dict(recipe.constants)}
        return Built(device.create_compute_pipeline(layout=layout, compute=stage), layouts)

    def _layout(self, entries: tuple[_LayoutEntry, ...]) -> Any:
        if (layout := self._layouts.get(entries)) is None:
            descriptors = [entry.descriptor() for entry in entries]
            layout = self._layouts[entries] = self._connection.device.create_bind_group_layout(entries=descriptors)
        return layout


def _recipe(plan: Plan, pipeline: Pipeline, checks: Checks) -> _Recipe:
    formats = {resource.name: resource.format for resource in plan.resources}
    args = {args.name: args for args in plan.args}
    dynamic = {args.name for args in plan.args if args.mode is ArgsMode.DYNAMIC}
    multisampled = {resource.name for resource in plan.resources if resource.samples > 1}

    def entry(binding: Binding) -> _LayoutEntry:
        name = binding.resource
        slot = replace(binding, resource="", offset_bytes=0, size_bytes=0)
        return _LayoutEntry(slot, name in dynamic, formats.get(name, ""), name in multisampled)

    entries = tuple(map(entry, pipeline.bindings))
    immediate_bytes = args[pipeline.immediate].size_bytes if pipeline.immediate else 0
    constants = tuple(pipeline.constants.items())
    return _Recipe(plan.modules[pipeline.module], checks, pipeline.entry, constants, entries, immediate_bytes)
