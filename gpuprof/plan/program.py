"""A configuration's WGSL, read for one adapter and matched with its manifest. Every strategy starts from this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Cause, Error, Unsupported, did_you_mean
from gpuprof.kernel.binding import Bindings, bind
from gpuprof.kernel.configuration import HAS_SUBGROUP_MATRIX, Configuration, adapter_facts
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.model import Stage
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.passes.rewrites import Rewritten
from gpuprof.wgsl.semantics.features import SUBGROUP_MATRIX
from gpuprof.wgsl.semantics.reflection import EntryPoint, Reflection, Variable
from gpuprof.wgsl.shader import Shader, load_shader

MAX_STEPS = 2**24
# Generated entry points count items in a u32, with room to step past the end.
MAX_ITEMS = 2**31


@dataclass(frozen=True)
class Target:
    """What a plan must allow for in one compiler."""

    rewrites: tuple[Callable[[Reflection], Rewritten], ...] = ()
    # Its WGSL has `@coherent`, though an adapter may lack the feature.
    knows_coherent: bool = True
    # It allows storage formats by the standard's tiers, and not by what the GPU can do.
    has_format_tiers: bool = False


@dataclass(frozen=True)
class ProgramStage:
    stage: Stage
    # For an `each` stage, the entry point that will be generated for it.
    entry: EntryPoint
    counts: tuple[int, ...]

    def buffer_name(self, variable: Variable) -> str:
        return self.stage.bind.get(variable.name, variable.name)


class Program:
    """Built in steps, so that what was read is at hand when a later step finds a mistake."""

    def __init__(self, configuration: Configuration, adapter: Adapter, target: Target) -> None:
        self.configuration = configuration
        self.adapter = adapter
        self.target = target
        self.context = configuration.kernel.context({})
        # As the user wrote them, with params filled in; and as the adapter's compiler needs them.
        self.originals: dict[Path, Shader] = {}
        self.shaders: dict[Path, Shader] = {}
        self.rewrites: dict[str, None] = {}

    def read(self) -> Program:
        self.context.params = self.scope
        if condition := self.configuration.unmet(self.adapter):
            raise self._unmet(condition)
        for stage in self.configuration.variant.stages:
            if stage.source not in self.originals:
                shader = self.originals[stage.source] = load_shader(stage.source, self.context, stage.source_at)
                for rewrite in self.target.rewrites:
                    done = rewrite(shader.reflection)
                    shader = shader.with_module(done.module)
                    self.rewrites |= dict.fromkeys(done.notes)
                self.shaders[stage.source] = shader
        return self

    def _unmet(self, condition: Expression) -> Unsupported:
        values = ", ".join(f"{name} = {self.scope[name]}" for name in sorted(condition.names & self.scope.keys()))
        why = f" ({condition.comment})" if condition.comment else ""
        cause = None
        if HAS_SUBGROUP_MATRIX in condition.names and not self.scope[HAS_SUBGROUP_MATRIX]:
            cause = Cause.NEEDS_DAWN
        elif condition.names & adapter_facts(self.adapter).keys():
            cause = Cause.ADAPTER_LACKS
        return Unsupported(f"it requires {condition.formula}{why}, but {values or 'that is false'}", cause=cause)

    @cached_property
    def scope(self) -> dict[str, bool | int | float | str]:
        return self.configuration.scope(self.adapter)

    @cached_property
    def steps(self) -> int:
        expression = self.configuration.variant.steps
        if (steps := expression.count(self.scope, "`steps`")) > MAX_STEPS:
            raise Error(f"{steps:,} steps are over the limit of {MAX_STEPS:,}", expression.at)
        return steps

    @cached_property
    def stages(self) -> list[ProgramStage]:
        listed = self.configuration.variant.stages
        if not (stages := [self._stage(stage) for stage in listed if not stage.when or stage.when.value(self.scope)]):
            raise Error("no stage runs, as every `when` is false", listed[0].at)
        return stages

    @cached_property
    def bindings(self) -> Bindings:
        used: dict[str, list[Variable]] = {}
        for stage in self.stages:
            for variable in stage.entry.variables:
                used.setdefault(stage.buffer_name(variable), []).append(variable)
        unused: dict[str, Variable | None] = {}
        for stage in self.stages:
            reflection = self.shaders[stage.stage.source].reflection
            for name in reflection.resources:
                if (buffer := stage.stage.bind.get(name, name)) not in used:
                    unused[buffer] = reflection.variable(name) if buffer in self.configuration.variant.buffers else None
        return bind(self.configuration, self.scope, used, unused)

    @cached_property
    def uses_f16(self) -> bool:
        return any(shader.uses_f16 for shader in self.originals.values())

    @cached_property
    def uses_matrices(self) -> bool:
        return any(SUBGROUP_MATRIX in shader.features for shader in self.originals.values())

    @cached_property
    def has_loops(self) -> bool:
        """Once `#pragma unroll` has been applied."""
        return any(shader.has_loops for shader in self.shaders.values())

    def reads(self, buffer: str) -> bool:
        return any(
            self.originals[stage.stage.source].access(stage.stage.function, variable.name).reads
            for stage in self.stages
            for variable in stage.entry.variables
            if stage.buffer_name(variable) == buffer
        )

    def _stage(self, stage: Stage) -> ProgramStage:
        shader = self.shaders[stage.source]
        reflection = shader.reflection
        name = stage.function
        for variable in stage.bind:
            if variable not in reflection.resources:
                raise Error(
                    f'no variable "{variable}" in {stage.source.name}{did_you_mean(variable, reflection.resources)}',
                    stage.at,
                )
        counts = tuple(count.count(self.scope, f"`{stage.unit}`") for count in stage.counts)
        if not stage.each:
            if name not in shader.entry_points:
                hint = did_you_mean(name, shader.entry_points) or ", which has no @compute function"
                raise Error(f'no entry point "{name}" in {stage.source.name}{hint}', stage.at)
            return ProgramStage(stage, reflection.entry_point(name), counts)
        plain = shader.plain_functions
        if name not in plain:
            hint = (
                "; it is an entry point, so write `entry`" if name in shader.entry_points else did_you_mean(name, plain)
            )
            raise Error(f'no plain function "{name}" in {stage.source.name}{hint}', stage.at)
        at = shader.locate(name)
        if shader.parameter_types(name) != ["u32", "u32"]:
            raise Error(f"an `each` stage must be declared as fn {name}(i: u32, step: u32)", at)
        if shared := reflection.workgroup_variables(name):
            raise Error(f'the items of an `each` stage are independent, but {name} uses "{shared[0].name}"', at)
        if counts[0] > MAX_ITEMS:
            raise Error(f"{counts[0]:,} items are over the limit of {MAX_ITEMS:,}", stage.at)
        size = self.configuration.variant.workgroup_size.count(self.scope, "`workgroup_size`")
        return ProgramStage(stage, EntryPoint(f"gpuprof_{name}", (size, 1, 1), 0, reflection.used_by(name), at), counts)
