"""A configuration's WGSL, read for one adapter and matched with its manifest. Every strategy starts from this."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Cause, Error, Unsupported, did_you_mean
from gpuprof.kernel.binding import Bindings, Uses, bind
from gpuprof.kernel.configuration import HAS_SUBGROUP_MATRIX, Configuration, adapter_facts
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.model import Stage, Swap, Transfer
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.passes.removals import Removal
from gpuprof.wgsl.passes.rewrites import Pass
from gpuprof.wgsl.semantics.accesses import Access
from gpuprof.wgsl.semantics.features import SUBGROUP_MATRIX
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Texture
from gpuprof.wgsl.shader import Shader, load_shader
from gpuprof.wgsl.syntax.rewriting import Rewrite

MAX_STEPS = 2**24
# Generated entry points count items in a u32, with room to step past the end.
MAX_ITEMS = 2**31
# Of the entry point that calls an `each` stage. No other generated name starts so, whatever the stage is called.
EACH_PREFIX = "gpuprof_each_"


@dataclass(frozen=True)
class Target:
    """What a plan must allow for in one compiler."""

    rewrites: tuple[Pass, ...] = ()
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
        # As the user wrote them, with params filled in; and the changes that the adapter's compiler needs.
        self.shaders: dict[Path, Shader] = {}
        self.changes: dict[Path, Rewrite] = {}
        # The meaning of each that changed something, by its name.
        self.rewrites: dict[str, str] = {}
        # Of an experiment.
        self.removals: dict[Path, Removal] = {}

    def read(self) -> Program:
        self.context.params = self.scope
        if condition := self.configuration.unmet(self.adapter):
            raise self._unmet(condition)
        for stage in self.configuration.variant.stages:
            if stage.source not in self.shaders:
                shader = self.shaders[stage.source] = load_shader(stage.source, self.context, stage.source_at)
                self.changes[stage.source], applied = shader.changes_by(self.target.rewrites)
                self.rewrites |= {each.name: each.meaning for each in applied}
        return self

    def without_rewrites(self) -> Program:
        plain = copy.copy(self)
        plain.changes = {path: Rewrite(shader.module) for path, shader in self.shaders.items()}
        return plain

    def edits(self, path: Path) -> Rewrite:
        edits = Rewrite(self.shaders[path].module)
        edits.extend(self.changes[path])
        if path in self.removals:
            edits.extend(self.removals[path].rewrite)
        return edits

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
    def step(self) -> list[ProgramStage | Transfer]:
        """The stages that run, in order."""
        variant = self.configuration.variant
        listed: list[Stage | Transfer] = list(variant.stages)
        for transfer in reversed(variant.transfers):
            listed.insert(transfer.position, transfer)
        if not (running := [stage for stage in listed if not stage.when or stage.when.value(self.scope)]):
            first = listed[0]
            raise Error(
                "no stage runs, as every `when` is false", first.at if isinstance(first, Stage) else first.target.at
            )
        return [self._stage(stage) if isinstance(stage, Stage) else stage for stage in running]

    @cached_property
    def stages(self) -> list[ProgramStage]:
        """Those that dispatch."""
        return [stage for stage in self.step if isinstance(stage, ProgramStage)]

    @cached_property
    def transfers(self) -> list[Transfer]:
        return [stage for stage in self.step if isinstance(stage, Transfer)]

    @cached_property
    def counts_buffers(self) -> list[str]:
        return [stage.stage.indirect.buffer for stage in self.stages if stage.stage.indirect]

    @cached_property
    def bindings(self) -> Bindings:
        used: dict[str, list[Variable]] = {}
        whole: dict[str, list[Variable]] = {}
        for stage in self.stages:
            for variable in stage.entry.variables:
                name = stage.buffer_name(variable)
                used.setdefault(name, []).append(variable)
                whole.setdefault(name, [])
                if variable.name not in stage.stage.ranges:
                    whole[name].append(variable)
        unused: dict[str, Variable | None] = {}
        for stage in self.stages:
            reflection = self.shaders[stage.stage.source].reflection
            for name in reflection.resources:
                if (buffer := stage.stage.bind.get(name, name)) not in used:
                    unused[buffer] = reflection.variable(name) if buffer in self.configuration.variant.buffers else None
        return bind(self.configuration, self.scope, Uses(used, whole, unused, self.transfers, self.counts_buffers))

    @cached_property
    def uses_f16(self) -> bool:
        return any(shader.uses_f16 for shader in self.shaders.values())

    @cached_property
    def uses_matrices(self) -> bool:
        return any(SUBGROUP_MATRIX in shader.features for shader in self.shaders.values())

    @cached_property
    def has_loops(self) -> bool:
        """Once `#pragma unroll` has been applied."""
        return any(shader.has_loops for shader in self.shaders.values())

    def reads(self, buffer: str) -> bool:
        """Under its own name, or after a swap under its partner's."""
        names = {buffer, self.bindings.buffers[buffer].partner}
        sources = [transfer.source.buffer for transfer in self.transfers if transfer.source]
        if names.intersection([*sources, *self.counts_buffers]):
            return True
        return any(self._access(stage, variable).reads for name in names for stage, variable in self._bound_to(name))

    def _writes(self, buffer: str) -> bool:
        """A clear does not count, as it makes no new contents."""
        if any(transfer.source and transfer.target.buffer == buffer for transfer in self.transfers):
            return True
        return any(
            variable.writable and (isinstance(variable.type, Texture) or self._access(stage, variable).writes)
            for stage, variable in self._bound_to(buffer)
        )

    def _bound_to(self, buffer: str) -> list[tuple[ProgramStage, Variable]]:
        return [(stage, v) for stage in self.stages for v in stage.entry.variables if stage.buffer_name(v) == buffer]

    def _access(self, stage: ProgramStage, variable: Variable) -> Access:
        return self.shaders[stage.stage.source].access(stage.stage.function, variable.name)

    def latest(self, output: str) -> str:
        """The buffer that holds an output once a step has ended. For one of a pair, that is after they have swapped."""
        return self._latest.get(output, output)

    @cached_property
    def _latest(self) -> dict[str, str]:
        return {name: self._stepped_from(swap) for swap in self.configuration.variant.swaps for name in swap.names}

    def _stepped_from(self, swap: Swap) -> str:
        """The one of a pair that a step does not write. If it writes both, the first."""
        first, second = swap.names
        return second if self._writes(first) and not self._writes(second) else first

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
        return ProgramStage(
            stage, EntryPoint(EACH_PREFIX + name, (size, 1, 1), 0, reflection.used_by(name), at), counts
        )
