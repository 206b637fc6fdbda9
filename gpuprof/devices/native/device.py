"""The wgpu device: pipelines, and the resources that cases share."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import wgpu

from gpuprof.devices.interface import Content, Graph, Loaded, Rejected
from gpuprof.devices.native import adapters, recording
from gpuprof.devices.native.loaded import LoadedPlan
from gpuprof.devices.native.resources import Resources
from gpuprof.devices.native.timestamps import Timer
from gpuprof.errors import DeviceError
from gpuprof.plan.model import Binding, Pipeline, Plan, Schedule
from gpuprof.report.records import Adapter, Settings
from gpuprof.wgsl.layout import Data

# Enough for a run's cases to be loaded again at once, and small enough that live editing does not grow.
CACHED_PIPELINES = 64

_LOOP_PROBE = """
@group(0) @binding(0) var<storage, read_write> turns: array<u32>;
@compute @workgroup_size(1) fn main() { var k = 0u; for (; k < turns[0] + 200000u; k++) { } turns[0] = k; }
"""
# A binding, whether its offset is dynamic, and its texture's format.
_Slot = tuple[Binding, bool, str]


class NativeDevice:
    # Twice the millisecond that is needed, so that a sample still has it when the clocks rise.
    shortest_sample_us = 2000.0

    @staticmethod
    def list_adapters() -> list[Adapter]:
        return [adapters.describe(adapter) for adapter in adapters.enumerate_adapters()]

    def __init__(self, choice: str) -> None:
        found = adapters.enumerate_adapters(only_best=not choice)
        chosen = found[adapters.choose([adapters.describe(adapter) for adapter in found], choice)]
        self.adapter = adapters.describe(chosen)
        try:
            self.gpu = chosen.request_device_sync(
                required_features=[f for f in adapters.FEATURES if f in chosen.features]
            )
        except (RuntimeError, wgpu.GPUError) as error:
            raise DeviceError(f"cannot open {self.adapter.description}: {error}") from None
        self.resources = Resources(self.gpu)
        self.timer = Timer(
            self.gpu, recording.timestamp_period_ns(self.gpu), "timestamp-query" in self.adapter.features
        )
        self._layouts: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
        self._module = lru_cache(CACHED_PIPELINES)(lambda code, checks: recording.create_module(self.gpu, code, checks))
        self._pipeline: Callable[..., Any] = lru_cache(CACHED_PIPELINES)(self._create_pipeline)
        if "llvmpipe" in self.adapter.name:
            self.adapter = replace(self.adapter, loop_cap=self._probe_loop_cap())

    def _probe_loop_cap(self) -> int:
        stage = {"module": self._module(_LOOP_PROBE, True), "entry_point": "main"}
        pipeline, turns = self.gpu.create_compute_pipeline(layout="auto", compute=stage), self.resources.buffer(4)
        entries = [{"binding": 0, "resource": {"buffer": turns}}]
        group = self.gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        command = recording.Command(pipeline, [recording.Group(0, [group])], (1, 1, 1))
        recording.Recorder(self.gpu, [command], 1, None).run(1, Schedule(), (), False, lambda _: None)
        count = int.from_bytes(self.resources.read(turns), "little")
        return count if count < 200_000 else 0

    def compile(self, plan: Plan, runtime_checks: bool) -> None:
        self._pipelines(plan, runtime_checks)
        self.resources.flush()  # lavapipe frees old pipelines only at a submit.

    def load(self, plan: Plan, contents: Mapping[str, Content], runtime_checks: bool) -> Loaded:
        return LoadedPlan(self.gpu, self.resources, self.timer, plan, self._pipelines(plan, runtime_checks), contents)

    def load_graph(
        self,
        model: bytes | str,
        feeds: Mapping[str, Data],
        outputs: Mapping[str, Data],
        settings: Settings,
        capture: bool,
    ) -> Graph:
        from gpuprof.devices.onnx.runtime import open_graph

        return open_graph(model, feeds, outputs, self.adapter, capture)

    def held_bytes(self) -> int:
        return self.resources.held_bytes()

    def close(self) -> None:
        self.gpu.destroy()

    def _pipelines(self, plan: Plan, runtime_checks: bool) -> list[tuple[Any, Sequence[Any]]]:
        for index, code in enumerate(plan.modules):
            try:
                self._module(code, runtime_checks)
            except wgpu.GPUError as error:
                raise Rejected(str(error), index) from None
        pipelines = []
        for index, pipeline in enumerate(plan.pipelines):
            try:
                pipelines.append(self._pipeline_for(plan, pipeline, runtime_checks))
            except wgpu.GPUError as error:
                raise Rejected(str(error), pipeline.module, index) from None
        return pipelines

    def _pipeline_for(self, plan: Plan, pipeline: Pipeline, runtime_checks: bool) -> Any:
        formats = {resource.name: resource.format for resource in plan.resources}
        args = {args.name: args for args in plan.args}
        slots = tuple(
            (
                replace(b, resource=""),
                b.resource in args and args[b.resource].mode == "dynamic",
                formats.get(b.resource, ""),
            )
            for b in pipeline.bindings
        )
        immediate_bytes = args[pipeline.immediate].size_bytes if pipeline.immediate else 0
        code, constants = plan.modules[pipeline.module], tuple(pipeline.constants.items())
        return self._pipeline(code, runtime_checks, pipeline.entry, constants, slots, immediate_bytes)

    def _create_pipeline(
        self,
        code: str,
        checks: bool,
        entry: str,
        constants: tuple[Any, ...],
        slots: tuple[_Slot, ...],
        immediate_bytes: int,
    ) -> tuple[Any, Sequence[Any]]:
        """The layout is explicit, as "auto" cannot do dynamic offsets or immediates."""
        layouts = []
        for group in range(max((binding.group + 1 for binding, _, _ in slots), default=0)):
            key = tuple(slot for slot in slots if slot[0].group == group)
            layouts.append(
                self._layouts.get(key) or self.gpu.create_bind_group_layout(entries=list(map(_layout_entry, key)))
            )
            self._layouts[key] = layouts[-1]
        layout = self.gpu.create_pipeline_layout(bind_group_layouts=layouts, immediate_size=immediate_bytes)
        stage = {"module": self._module(code, checks), "entry_point": entry, "constants": dict(constants)}
        return self.gpu.create_compute_pipeline(layout=layout, compute=stage), layouts


def _layout_entry(slot: _Slot) -> dict[str, Any]:
    binding, dynamic, texture_format = slot
    details = {
        "buffer": {"type": binding.type, "has_dynamic_offset": dynamic},
        "texture": {"sample_type": binding.type, "view_dimension": "2d"},
        "storage-texture": {"access": binding.type, "format": texture_format, "view_dimension": "2d"},
        "sampler": {"type": binding.type},
    }[binding.kind]
    return {"binding": binding.binding, "visibility": wgpu.ShaderStage.COMPUTE, binding.kind.replace("-", "_"): details}
