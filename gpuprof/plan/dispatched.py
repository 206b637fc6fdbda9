"""Plans with a command for each stage of each step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Unsupported
from gpuprof.kernel.model import MAX_WORKGROUPS, Transfer, Unit
from gpuprof.plan import experiments, guards
from gpuprof.plan.builder import Builder, Planned
from gpuprof.plan.draft import ModuleDraft
from gpuprof.plan.model import Args, ArgsMode, Binding, Schedule
from gpuprof.plan.program import ProgramStage
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Scalar, Struct, Type, round_up

STEP = "gpuprof_step"
# The storage buffers that every adapter can bind to one stage.
PORTABLE_BINDINGS = 8


@dataclass(frozen=True)
class _Immediate:
    # Its name in WGSL.
    name: str
    type: Type
    args: Args


def dispatch_stages(builder: Builder, mode: ArgsMode | None, schedule: Schedule) -> Planned:
    """With no `mode`, args that change are dynamic and the rest are constant."""
    if mode == ArgsMode.IMMEDIATE and "immediates" not in builder.adapter.features:
        raise Unsupported(f"args=immediate needs the feature immediates, which {builder.adapter.title} lacks")
    probe = builder.learned.probe
    for position, stage in enumerate(builder.program.step):
        if isinstance(stage, Transfer):
            if not probe:
                builder.transfer(stage)
        elif not probe:
            _dispatch(builder, stage, position, mode)
        elif stage.stage.function == probe and stage.stage.coresident:
            _dispatch(builder, stage, position, mode)
            return builder.finish(1, Schedule())
    return builder.finish(builder.steps, schedule)


def _dispatch(builder: Builder, stage: ProgramStage, position: int, mode: ArgsMode | None) -> None:
    draft = builder.drafts[stage.stage.source]
    name = stage.stage.function
    workgroups = _workgroups(stage)
    entry = _each_entry(builder, draft, stage, position, workgroups) if stage.stage.each else stage.entry
    bindings, immediate = _bind(builder, draft, stage, entry, mode)
    bindings += experiments.bindings(builder, draft, stage, entry, workgroups)
    if stage.stage.coresident:
        guards.coresident_entry(builder, draft, entry, bindings, workgroups)
    if builder.learned.watch_loops:
        bindings.append(guards.watch_loops(builder, draft, entry.name))
    if builder.learned.roll_call == name:
        bindings.append(guards.answer_roll_call(builder, draft, entry.name))
    builder.dispatch(name, draft, entry, bindings, workgroups, immediate, stage.stage.indirect)


def _workgroups(stage: ProgramStage) -> tuple[int, int, int]:
    if stage.stage.indirect:
        return 0, 0, 0
    counts = [*stage.counts, 1, 1][:3]
    if stage.stage.unit is not Unit.WORKGROUPS:
        counts = [-(-count // size) for count, size in zip(counts, stage.entry.workgroup_size, strict=True)]
    x, y, z = counts
    if (stage.stage.each or stage.stage.fold) and x > MAX_WORKGROUPS:
        y = -(-x // MAX_WORKGROUPS)
        x = -(-x // y)
    return x, y, z


def _each_entry(
    builder: Builder, draft: ModuleDraft, stage: ProgramStage, position: int, workgroups: tuple[int, ...]
) -> EntryPoint:
    function = stage.stage.function
    size = stage.entry.invocations
    repeated = sum(other.stage.function == function for other in builder.program.stages) > 1
    name = f"{stage.entry.name}_{position}" if repeated else stage.entry.name
    row = f" + gpuprof_id.y * {workgroups[0] * size}u" if workgroups[1] > 1 else ""
    entry = EntryPoint(name, (size, 1, 1), 0, _shared_variables(builder, stage), stage.entry.location)
    draft.add_entry(entry, "@builtin(global_invocation_id) gpuprof_id: vec3u", f"""
    let gpuprof_i = gpuprof_id.x{row};
    if gpuprof_i < {stage.counts[0]}u {{ {function}(gpuprof_i, {STEP}); }}""")  # fmt: skip
    return entry


def _shared_variables(builder: Builder, stage: ProgramStage) -> tuple[Variable, ...]:
    """Where `each` stages can share their bind groups, the host need only change pipelines between them."""
    siblings = [s for s in builder.program.stages if s.stage.each and s.stage.source == stage.stage.source]
    variables = {variable.name: variable for sibling in siblings for variable in sibling.entry.variables}
    slots = {(variable.group, variable.binding) for variable in variables.values()}
    if len(slots) == len(variables) <= PORTABLE_BINDINGS and not any(sibling.stage.bind for sibling in siblings):
        return tuple(variables.values())
    return stage.entry.variables


def _bind(
    builder: Builder, draft: ModuleDraft, stage: ProgramStage, entry: EntryPoint, mode: ArgsMode | None
) -> tuple[list[Binding], str]:
    arguments = builder.program.bindings.arguments
    bindings: list[Binding] = []
    immediates: list[_Immediate] = []
    for variable in entry.variables:
        name = stage.buffer_name(variable)
        if argument := arguments.get(name):
            chosen = ArgsMode.IMMEDIATE if variable.space == "immediate" else mode or _default_mode(argument.changes)
            args = builder.args.get(name) or Args(name, chosen, argument.size_bytes, argument.rows(builder.steps))
            if chosen == ArgsMode.IMMEDIATE:
                immediates.append(_Immediate(variable.name, argument.type, args))
                continue
            builder.args[name] = args
        bindings.append(builder.binding(stage, variable))
    if stage.stage.each:
        numbers = np.arange(builder.steps, dtype="<u4").tobytes()
        steps = Args(STEP, mode or _default_mode(builder.steps > 1), 4, numbers)
        if mode == ArgsMode.IMMEDIATE:
            immediates.append(_Immediate(STEP, Scalar("u32"), steps))
        else:
            builder.args[STEP] = steps
            bindings.append(draft.declare(STEP, "uniform", "u32"))
    immediate = _pass_immediates(builder, draft, entry, immediates) if immediates else ""
    return bindings, immediate


def _default_mode(changes: bool) -> ArgsMode:
    return ArgsMode.DYNAMIC if changes else ArgsMode.CONSTANT


def _pass_immediates(builder: Builder, draft: ModuleDraft, entry: EntryPoint, parts: Sequence[_Immediate]) -> str:
    """An entry point may have one immediate variable, so args travel as one struct and are copied out of it."""
    if all(draft.space_of(part.name) == "immediate" for part in parts):
        args = parts[0].args
        builder.args[args.name] = args
        return args.name
    words = dict.fromkeys(word for part in parts for word in (part.name, part.args.name))
    block = "gpuprof_immediates_" + "_".join(words)
    struct = Struct.lay_out(f"{block}_type", [(part.name, part.type, None, None) for part in parts])
    _declare_block(draft, block, struct, parts)
    draft.on_entering(entry.name, f"{block}_copy();")
    builder.args[block] = _pack(block, struct, parts)
    return block


def _declare_block(draft: ModuleDraft, block: str, struct: Struct, parts: Sequence[_Immediate]) -> None:
    """The immediate struct, a private variable for each part, and a function that copies the one to the others."""
    for part in parts:
        if draft.space_of(part.name):
            draft.make_private(part.name)
        else:
            draft.add(f"var<private> {part.name}: {part.type};")
    fields = ", ".join(f"{part.name}: {part.type}" for part in parts)
    draft.add(f"struct {struct} {{ {fields} }}\nvar<immediate> {block}: {struct};")
    draft.features.add("immediates")
    copies = " ".join(f"{part.name} = {block}.{part.name};" for part in parts)
    draft.add(f"fn {block}_copy() {{ {copies} }}")


def _pack(block: str, struct: Struct, parts: Sequence[_Immediate]) -> Args:
    rows = np.zeros((max(part.args.count for part in parts), round_up(struct.size, 4)), np.uint8)
    for member, part in zip(struct.members, parts, strict=True):
        values = np.frombuffer(part.args.rows, np.uint8).reshape(-1, part.args.size_bytes)
        rows[:, member.offset : member.offset + part.type.size] = values[:, : part.type.size]
    return Args(block, ArgsMode.IMMEDIATE, rows.shape[1], rows.tobytes())
