"""A case as the simulator sees it."""

from __future__ import annotations

from functools import partial

import numpy as np

from gpuprof.plan.builder import Planned
from gpuprof.plan.model import ResourceKind
from gpuprof.plan.program import Program
from gpuprof.plan.strategies import Strategy
from gpuprof.simulator.code import Code
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.player import Script
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.tour import Tour
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax.parser import parse
from gpuprof.worker.reference import Reference


class Subject:
    def __init__(self, program: Program, planned: Planned, reference: Reference) -> None:
        self.program = program
        self.plan = planned.plan
        self.reference = reference
        self.problem = reference.problem
        modules = [
            shader.reflection
            if source.text == shader.module.source.text
            else Reflection(parse(source), shader.reflection.overrides)
            for shader, source in zip(program.shaders.values(), planned.sources, strict=True)
        ]
        coresident = {stage.stage.function for stage in program.stages if stage.stage.coresident}
        self.script = Script(self.plan, modules, {*coresident, *planned.unprobed})
        self.conditions = Conditions(program.adapter.subgroup_size or Conditions().subgroup_size)
        sized = [resource for resource in self.plan.resources if resource.kind is not ResourceKind.SAMPLER]
        self.start = Memory({each.name: partial(self._starting_bytes, each.name, each.size_bytes) for each in sized})

    @staticmethod
    def as_written(program: Program, reference: Reference) -> Subject:
        """With a dispatch for each stage, and no rewrites. So no strategy's code is taken for the user's."""
        plain = program.without_rewrites()
        return Subject(plain, Strategy().plan(plain), reference)

    def _starting_bytes(self, name: str, size_bytes: int) -> Data:
        if name not in self.problem.buffers:
            return np.zeros(size_bytes, np.uint8)
        return self.problem.buffers[name].layout.pack(self.reference.starting_data(name))

    @property
    def asks_subgroup_size(self) -> bool:
        """Of the adapter, and so is made for that size."""
        texts = [self.program.configuration.kernel.manifest, *self.program.context.texts.values()]
        return any("ADAPTER_SUBGROUP_SIZE" in text for text in texts)

    def codes(self) -> list[Code]:
        return [self.script.code(dispatch, self.conditions.subgroup_size) for dispatch in self.plan.dispatches]

    def tour(self, timeout_s: float) -> Tour:
        return Tour(self.script, self.start, self.conditions, timeout_s)

    def buffer(self, memory: Memory, name: str) -> Data:
        return self.problem.buffers[name].layout.unpack(memory.read(name))

    def outputs(self, memory: Memory) -> dict[str, Data]:
        return {name: self.buffer(memory, self.program.latest(name)) for name in self.problem.outputs}
