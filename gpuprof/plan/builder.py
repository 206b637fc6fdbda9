"""Collects the parts of a plan. Strategies say what to dispatch; this binds it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpuprof.errors import Diagnostic, Unsupported
from gpuprof.kernel.binding import BoundBuffer
from gpuprof.kernel.model import Part, Transfer
from gpuprof.plan import limits, ranges, textures
from gpuprof.plan.draft import ModuleDraft
from gpuprof.plan.model import (
    Args,
    Binding,
    BindingKind,
    Clear,
    Command,
    Copy,
    Dispatch,
    Pipeline,
    Plan,
    Range,
    Reset,
    Resource,
    ResourceKind,
    Schedule,
)
from gpuprof.plan.program import Program, ProgramStage
from gpuprof.report.adapter import Quirk
from gpuprof.report.records import StageShape, Work
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture
from gpuprof.wgsl.source import Source

STATUS = "gpuprof_status"
STATUS_BYTES = 16
UNSTAMPED_TRANSFERS = (
    "GPU time may leave out a copy or a clear at either end of a submit, as Metal can run one beside the timestamps; "
    "wall time has them all"
)


@dataclass(frozen=True)
class Learned:
    """What the engine has learned about a case on its adapter, or is trying to learn."""

    # Plan only this many steps, as a pilot.
    steps: int | None = None
    step_us: float = 0.0
    # Plan only the probe that counts how many of this stage's workgroups run side by side.
    probe: str = ""
    # For each stage that waits on other workgroups, the count that its probe gave.
    resident: dict[str, int] = field(default_factory=dict)
    # Raise the status flag if the driver cuts a loop short.
    watch_loops: bool = False
    # Mark the status buffer if this stage runs at all.
    roll_call: str = ""


@dataclass(frozen=True)
class Planned:
    plan: Plan
    # For each module, the way back to the user's files.
    sources: tuple[Source, ...]
    entries: tuple[EntryPoint, ...]
    work: Work
    notes: tuple[str, ...]
    # The stages whose probe has yet to run.
    unprobed: tuple[str, ...]
    warnings: tuple[Diagnostic, ...]
    # For each module, the optional features that the strategy's own code needs.
    added_features: tuple[set[str], ...]


class Builder:
    def __init__(self, program: Program, learned: Learned) -> None:
        self.program = program
        self.learned = learned
        self.adapter = program.adapter
        self.steps = min(program.steps, learned.steps or program.steps)
        self.drafts: dict[Path, ModuleDraft] = {
            path: ModuleDraft(i, s, program.edits(path)) for i, (path, s) in enumerate(program.shaders.items())
        }
        self.args: dict[str, Args] = {}
        # Of gpuprof's own code.
        self.own_resources: dict[str, Resource] = {}
        self.notes: list[str] = []
        self.unprobed: list[str] = []
        self.failures: tuple[str, ...] = ()
        self._samplers: dict[str, Resource] = {}
        self._pipelines: list[Pipeline] = []
        self._entries: list[EntryPoint] = []
        self._commands: list[Command] = []
        self._warnings: list[Diagnostic] = []
        self._shapes: list[StageShape] = []
        for shader in program.shaders.values():
            limits.require_features(shader, self.adapter)
        self.buffers = {name: buffer for name, buffer in program.bindings.buffers.items() if buffer.on_device}

    def binding(self, stage: ProgramStage, variable: Variable) -> Binding:
        name = stage.buffer_name(variable)
        part = stage.stage.ranges.get(variable.name)
        range_ = self._range(part, variable) if part else None
        if isinstance(variable.type, Sampler):
            return textures.sampler_binding(variable, self._sampler(name))
        if isinstance(variable.type, Texture):
            return textures.texture_binding(self.program, variable, name)
        binding = Binding(variable.group, variable.binding, name, BindingKind.BUFFER, _buffer_type(variable))
        return replace(binding, offset_bytes=range_.offset_bytes, size_bytes=range_.size_bytes) if range_ else binding

    def _range(self, part: Part, variable: Variable) -> Range:
        range_ = ranges.bound_range(self.program, part, variable)
        if warning := ranges.alignment_warning(range_, part, variable):
            self._warnings.append(warning)
        return range_

    def _sampler(self, name: str) -> Resource:
        if name not in self._samplers:
            sampler = self._samplers[name] = textures.sampler_resource(self.program, name)
            self._warnings += textures.misspelt_samplers(self.program, name)
            if sampler.filter == "nearest" and not self.program.configuration.kernel.sampler(name).filter:
                texture = next(textures.unfilterable(self.program, name)).resource
                self.notes.append(f"the sampler {name} takes the nearest texel, as {texture} cannot be filtered")
        return self._samplers[name]

    def dispatch(
        self,
        name: str,
        draft: ModuleDraft,
        entry: EntryPoint,
        bindings: Sequence[Binding],
        workgroups: tuple[int, int, int],
        immediate: str = "",
        counts: Part | None = None,
    ) -> None:
        ordered = tuple(sorted(set(bindings), key=lambda binding: (binding.group, binding.binding)))
        ranges.refuse_aliases(entry, ordered, counts)
        pipeline = Pipeline(draft.index, entry.name, draft.shader.pipeline_constants, ordered, immediate)
        if pipeline not in self._pipelines:
            self._pipelines.append(pipeline)
            self._entries.append(entry)
        counts_range = ranges.counts_range(self.program, counts) if counts else None
        self._commands.append(Dispatch(name, self._pipelines.index(pipeline), workgroups, counts_range))
        self._shapes.append(StageShape(name, math.prod(workgroups), entry.invocations, indirect=counts is not None))

    def transfer(self, transfer: Transfer) -> None:
        self._commands.append(ranges.transfer_command(self.program, transfer))
        if Quirk.UNORDERED_STAMPS in self.adapter.quirks:
            self.notes.append(UNSTAMPED_TRANSFERS)

    def finish(self, repeats: int, schedule: Schedule) -> Planned:
        sources = tuple(draft.source() for draft in self.drafts.values())
        plan = Plan(
            modules=tuple(source.text for source in sources),
            pipelines=tuple(self._pipelines),
            resources=tuple(self._resources()),
            args=tuple(self.args.values()),
            commands=tuple(self._commands),
            repeats=repeats,
            schedule=schedule,
            status=STATUS if self.failures else "",
            failures=self.failures,
            swaps=tuple(swap.names for swap in self.program.configuration.variant.swaps),
        )
        for feature, at in limits.format_tiers(plan, self._entries, self.program.target.has_format_tiers):
            limits.require_feature(feature, self.adapter, at)
        for excess in limits.excesses(plan, self._entries, self.adapter.limits):
            raise Unsupported(f"{excess.what}, over this adapter's limit of {excess.limit:,}{excess.hint}", excess.at)
        notes = tuple(dict.fromkeys(self.notes))
        features = tuple(draft.features for draft in self.drafts.values())
        warnings = tuple(dict.fromkeys(self._warnings))
        return Planned(
            plan, sources, tuple(self._entries), self._work(plan), notes, tuple(self.unprobed), warnings, features
        )

    def _work(self, plan: Plan) -> Work:
        moved_bytes, flops = self.program.configuration.kernel.amounts(self.program.scope)
        return Work(
            steps=self.steps,
            dispatches=plan.dispatch_count,
            moved_bytes=moved_bytes,
            flops=flops,
            working_set_bytes=sum(buffer.layout.size_bytes for buffer in self.buffers.values()),
            stages=tuple(self._shapes),
            uses_f16=self.program.uses_f16,
            uses_matrices=self.program.uses_matrices,
            fusable=all(stage.stage.each for stage in self.program.stages) and not plan.transfers and not plan.swaps,
            copies=plan.repeats * sum(isinstance(command, Copy) for command in plan.commands),
            clears=plan.repeats * sum(isinstance(command, Clear) for command in plan.commands),
            transferred_bytes=plan.repeats * sum(command.target.size_bytes for command in plan.transfers),
            copied_bytes=plan.repeats * sum(c.source.size_bytes for c in plan.commands if isinstance(c, Copy)),
        )

    def _resources(self) -> Iterable[Resource]:
        for name, buffer in self.buffers.items():
            reset = self._reset(name, buffer)
            indirect = not {name, buffer.partner}.isdisjoint(self.program.counts_buffers)
            resource = Resource(name, ResourceKind.BUFFER, buffer.layout.size_bytes, reset, buffer.writable, indirect)
            yield textures.as_texture(resource, buffer.texture) if buffer.texture else resource
        yield from self._samplers.values()
        yield from self.own_resources.values()
        if self.failures:
            yield Resource(STATUS, ResourceKind.BUFFER, STATUS_BYTES, Reset.ZERO, writable=True)

    def _reset(self, name: str, buffer: BoundBuffer) -> Reset:
        if not buffer.writable:
            return Reset.NONE
        if buffer.spec.init is not None or name in self.program.configuration.inputs:
            return Reset.DATA
        return Reset.NONE if buffer.spec.output else Reset.ZERO


def _buffer_type(variable: Variable) -> str:
    if variable.space == "uniform":
        return "uniform"
    return "storage" if variable.writable else "read-only-storage"
