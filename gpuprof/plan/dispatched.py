"""Plans with a dispatch for each stage of each step."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpuprof.errors import Unsupported
from gpuprof.plan import guards
from gpuprof.plan.builder import Builder, ModuleDraft, Planned
from gpuprof.plan.model import Args, Binding, Schedule
from gpuprof.plan.program import ProgramStage
from gpuprof.wgsl.reflection import EntryPoint, Variable
from gpuprof.wgsl.types import Scalar, Struct, Type, round_up

STEP = "gpuprof_step"
FOLD_WIDTH = 65_535
# The storage buffers that every adapter can bind to one stage.
PORTABLE_BINDINGS = 8


def dispatch_stages(builder: Builder, mode: str, schedule: Schedule) -> Planned:
    if mode == "immediate" and "immediates" not in builder.adapter.features:
        raise Unsupported(f"args=immediate needs the feature immediates, which {builder.adapter.title} lacks")
    for position, stage in enumerate(builder.program.stages):
        draft, name = builder.drafts[stage.stage.source], stage.stage.function
        if builder.learned.probe not in ("", name):
            continue
        workgroups = _workgroups(stage)
        entry = _each_entry(builder, draft, stage, position, workgroups) if stage.stage.each else stage.entry
        bindings, immediate = _bind(builder, draft, stage, entry, mode)
        if stage.stage.coresident:
            guards.coresident_entry(builder, draft, entry, bindings, workgroups)
        if builder.learned.watch_loops:
            bindings.append(guards.watch_loops(builder, draft, entry.name))
        builder.dispatch(name, draft, entry, bindings, workgroups, immediate)
        if builder.learned.probe:
            return builder.finish(1, Schedule())
    return builder.finish(builder.steps, schedule)


def _workgroups(stage: ProgramStage) -> tuple[int, int, int]:
    counts = [*stage.counts, 1, 1][:3]
    if stage.stage.unit != "workgroups":
        counts = [-(-count // size) for count, size in zip(counts, stage.entry.workgroup_size, strict=True)]
    x, y, z = counts
    if (stage.stage.each or stage.stage.fold) and x > FOLD_WIDTH:
        y = -(-x // FOLD_WIDTH)
        x = -(-x // y)
    return x, y, z


def _each_entry(
    builder: Builder, draft: ModuleDraft, stage: ProgramStage, position: int, workgroups: tuple[int, ...]
) -> EntryPoint:
    function, size = stage.stage.function, stage.entry.invocations
    repeated = sum(other.stage.function == function for other in builder.program.stages) > 1
    name = stage.entry.name + f"_{position}" * repeated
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
    builder: Builder, draft: ModuleDraft, stage: ProgramStage, entry: EntryPoint, mode: str
) -> tuple[list[Binding], str]:
    arguments = builder.program.bindings.arguments
    bindings: list[Binding] = []
    # Each as its name in WGSL, its type and its values.
    immediates: list[tuple[str, Type, Args]] = []
    for variable in entry.variables:
        if argument := arguments.get(name := stage.buffer_name(variable)):
            chosen = (
                "immediate"
                if variable.space == "immediate"
                else mode or ("dynamic" if argument.changes else "constant")
            )
            args = builder.args.get(name) or Args(name, chosen, argument.size_bytes, argument.rows(builder.steps))
            if chosen == "immediate":
                immediates.append((variable.name, argument.type, args))
                continue
            builder.args[name] = args
        bindings.append(builder.binding(stage, variable))
    if stage.stage.each:
        steps = Args(
            STEP,
            mode or ("dynamic" if builder.steps > 1 else "constant"),
            4,
            np.arange(builder.steps, dtype="<u4").tobytes(),
        )
        if mode == "immediate":
            immediates.append((STEP, Scalar("u32"), steps))
        else:
            builder.args[STEP] = steps
            bindings.append(draft.declare(STEP, "uniform", "u32"))
    return bindings, _pass_immediates(builder, draft, entry, immediates) if immediates else ""


def _pass_immediates(
    builder: Builder, draft: ModuleDraft, entry: EntryPoint, parts: Sequence[tuple[str, Type, Args]]
) -> str:
    """An entry point may have one immediate variable, so args travel as one struct and are copied out of it."""
    module = draft.module
    if all(name in module.named and module.space(module.named[name]) == "immediate" for name, _, _ in parts):
        builder.args[parts[0][2].name] = parts[0][2]
        return parts[0][2].name
    block = "gpuprof_immediates_" + "_".join(
        dict.fromkeys(word for name, _, args in parts for word in (name, args.name))
    )
    struct = Struct.lay_out(f"{block}_type", [(name, type_, None, None) for name, type_, _ in parts])
    rows = np.zeros((max(args.count for _, _, args in parts), round_up(struct.size, 4)), np.uint8)
    for member, (name, type_, args) in zip(struct.members, parts, strict=True):
        values = np.frombuffer(args.rows, np.uint8).reshape(-1, args.size_bytes)
        rows[:, member.offset : member.offset + type_.size] = values[:, : type_.size]
        if declaration := module.named.get(name):
            draft.edit([module.replace(range(declaration.span.start, declaration.at), "var<private>")])
        else:
            draft.add(f"var<private> {name}: {type_};")
    fields = ", ".join(f"{name}: {type_}" for name, type_, _ in parts)
    draft.add(f"struct {struct} {{ {fields} }}\nvar<immediate> {block}: {struct};")
    draft.add(f"fn {block}_copy() {{ {' '.join(f'{name} = {block}.{name};' for name, _, _ in parts)} }}")
    draft.on_entering(entry.name, f"{block}_copy();")
    builder.args[block] = Args(block, "immediate", rows.shape[1], rows.tobytes())
    return block
