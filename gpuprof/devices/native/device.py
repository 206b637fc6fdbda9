"""wgpu or Dawn as the worker's device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from gpuprof.devices.interface import Checks, Content, Graph, Loaded, Remark
from gpuprof.devices.native import probes
from gpuprof.devices.native.library import Found
from gpuprof.devices.native.loaded import LoadedPlan
from gpuprof.devices.native.pipelines import Pipelines
from gpuprof.devices.native.resources import Resources
from gpuprof.devices.native.timestamps import Timer
from gpuprof.plan.model import Plan
from gpuprof.report.records import Settings
from gpuprof.wgsl.semantics.layout import Data


class _Opened:
    """A connection, and what its cases share."""

    def __init__(self, found: Found, checks: Checks) -> None:
        self.connection = found.library.connect(found, checks)
        self.resources = Resources(self.connection)
        self.pipelines = Pipelines(self.connection)
        self.timer = Timer(self.connection, "timestamp-query" in found.adapter.features)

    @cached_property
    def witness(self) -> probes.Witness:
        return probes.Witness(self.resources)


class NativeDevice:
    # Twice the millisecond that is needed, so that a sample still has it when the clocks rise.
    shortest_sample_us = 2000.0

    def __init__(self, found: Found) -> None:
        self._found = found
        self._opened: dict[Checks, _Opened] = {}
        self.adapter = found.adapter
        resources = self._open(Checks.ALL).resources
        if "llvmpipe" in self.adapter.name:
            self.adapter = replace(self.adapter, loop_cap=probes.loop_cap(resources))

    def _open(self, checks: Checks) -> _Opened:
        if self._found.library.checks_each_module:
            checks = Checks.ALL
        if checks not in self._opened:
            self._opened[checks] = _Opened(self._found, checks)
        return self._opened[checks]

    def compile(self, plan: Plan, checks: Checks) -> Sequence[Remark]:
        opened = self._open(checks)
        warnings = opened.pipelines.compile_modules(plan, checks)
        opened.pipelines.build(plan, checks)
        opened.resources.flush()  # lavapipe frees old pipelines only at a submit.
        return warnings

    def load(self, plan: Plan, contents: Mapping[str, Content], checks: Checks) -> Loaded:
        opened = self._open(checks)
        pipelines = opened.pipelines.build(plan, checks)
        return LoadedPlan(opened.resources, opened.timer, lambda: opened.witness, plan, pipelines, contents)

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
        return sum(opened.resources.held_bytes() for opened in self._opened.values())

    def close(self) -> None:
        for opened in self._opened.values():
            opened.connection.device.destroy()
