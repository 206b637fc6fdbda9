"""Plans in which one dispatch runs many steps: the megakernel and the persistent kernel."""

from __future__ import annotations

import numpy as np

from gpuprof.errors import Unsupported
from gpuprof.plan import guards
from gpuprof.plan.builder import STATUS, Builder, Planned
from gpuprof.plan.draft import ModuleDraft
from gpuprof.plan.model import Args, ArgsMode, Binding, Schedule, SubmitLimits
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Texture

CHUNK = "gpuprof_chunk"
# The share of a driver's loop cap that generated loops may use. The rest is for loops in the stages.
LOOP_CAP_SHARE = 0.25


def fuse_megakernel(builder: Builder, chunk: int, schedule: Schedule) -> Planned:
    draft, entry, bindings = _fuse(builder, "megakernel")
    chunk = _fit_chunk(builder, chunk, entry.invocations)
    starts = np.arange(0, builder.steps, chunk)
    rows = np.stack([starts, np.minimum(starts + chunk, builder.steps)], axis=1).astype("<u4")
    builder.args[CHUNK] = Args(CHUNK, ArgsMode.DYNAMIC, 8, rows.tobytes())
    bindings.append(draft.declare(CHUNK, "uniform", "vec2u"))
    draft.add_entry(entry, "@builtin(local_invocation_index) gpuprof_first: u32", f"""
    for (var gpuprof_step = {CHUNK}.x; gpuprof_step < {CHUNK}.y; gpuprof_step++) {{
{_stages(builder, entry.invocations, "storageBarrier();")}
    }}""")  # fmt: skip
    return _finish(builder, draft, entry, bindings, 1, len(rows), schedule)


def fuse_persistent(builder: Builder, chunk: int, workgroups: int, schedule: Schedule) -> Planned:
    draft, entry, bindings = _fuse(builder, "persistent")
    guards.mark_coherent(builder, draft, entry.variables)
    useful = max(-(-stage.counts[0] // entry.invocations) for stage in builder.program.stages)
    wanted = workgroups or min(useful, guards.MAX_RESIDENT)
    count = guards.resident_workgroups(builder, "persistent", wanted)
    if count < workgroups:
        raise guards.too_many(builder, workgroups, count)
    builder.notes.append(f"{count:,} workgroups" if count > 1 else f"{count} workgroup")
    chunk = _fit_chunk(builder, chunk, count * entry.invocations)
    builder.args[CHUNK] = Args(CHUNK, ArgsMode.CONSTANT, 8, np.array([chunk, builder.steps], "<u4").tobytes())
    bindings += [draft.declare(CHUNK, "uniform", "vec2u"), guards.declare_status(builder, draft)]
    _add_barrier(draft, count, guards.spin_bound(builder.adapter))
    builtins = "@builtin(global_invocation_id) gpuprof_id: vec3u, @builtin(local_invocation_index) gpuprof_local: u32"
    draft.add_entry(entry, builtins, f"""
    let gpuprof_first = gpuprof_id.x;
    let gpuprof_start = atomicLoad(&{STATUS}.step);
    let gpuprof_end = min(gpuprof_start + {CHUNK}.x, {CHUNK}.y);
    gpuprof_goal = atomicLoad(&{STATUS}.count);
    for (var gpuprof_step = gpuprof_start; gpuprof_step < gpuprof_end; gpuprof_step++) {{
{_stages(builder, count * entry.invocations, "gpuprof_meet(gpuprof_local == 0u);")}
    }}
    // Every workgroup has passed a barrier by now, and so has read these.
    if gpuprof_first == 0u {{
        atomicStore(&{STATUS}.step, gpuprof_end % {CHUNK}.y);
        atomicStore(&{STATUS}.count, gpuprof_goal);
    }}""")  # fmt: skip
    if builder.learned.probe:
        guards.add_probe(builder, draft, entry.name, count)
    return _finish(builder, draft, entry, bindings, count, -(-builder.steps // chunk), schedule)


def _add_barrier(draft: ModuleDraft, count: int, bound: int) -> None:
    """A barrier among `count` workgroups, which gives up after `bound` spins."""
    draft.add(f"""
// How many arrivals complete the next barrier. The counter only ever grows, so it needs no reset.
var<private> gpuprof_goal: u32;
var<private> gpuprof_gave_up: bool;

// WGSL promises neither that workgroups run side by side nor that they see one another's writes.
fn gpuprof_meet(leads: bool) {{
    storageBarrier();
    gpuprof_goal += {count}u;
    if leads && !gpuprof_gave_up {{
        var arrived = atomicAdd(&{STATUS}.arrived, 1u) + 1u;
        for (var spins = 1u; i32(arrived - gpuprof_goal) < 0; spins++) {{
            if spins % 256u == 0u && (spins >= {bound}u || atomicLoad(&{STATUS}.failure) != 0u) {{
                atomicStore(&{STATUS}.failure, {guards.GAVE_UP}u);
                gpuprof_gave_up = true;
                break;
            }}
            arrived = atomicLoad(&{STATUS}.arrived);
        }}
    }}
    storageBarrier();
}}""")


def _fuse(builder: Builder, strategy: str) -> tuple[ModuleDraft, EntryPoint, list[Binding]]:
    stages = builder.program.stages
    arguments = builder.program.bindings.arguments
    if plain := next((stage.stage.function for stage in stages if not stage.stage.each), None):
        raise Unsupported(f'{strategy} needs `each` stages, and "{plain}" is an `entry` stage')
    if builder.program.transfers:
        raise Unsupported(f"{strategy} runs many steps in a dispatch, and WebGPU copies and clears only between those")
    if len({stage.stage.source for stage in stages}) > 1:
        raise Unsupported(f"{strategy} needs every stage in one source")
    if changing := next((name for name, argument in arguments.items() if argument.changes), None):
        raise Unsupported(f'{strategy} runs many steps in a dispatch, so the host cannot change "{changing}" at each')
    found: dict[tuple[int, int], tuple[Variable, Binding]] = {}
    for stage in stages:
        for variable in stage.entry.variables:
            if isinstance(variable.type, Texture) and variable.writable:
                raise Unsupported(f'{strategy} orders writes to buffers only, and "{variable.name}" is a texture')
            if variable.space == "immediate":
                raise Unsupported(f'{strategy} passes args as uniforms, and "{variable.name}" is an immediate')
            pair = variable, builder.binding(stage, variable)
            if found.setdefault((variable.group, variable.binding), pair) != pair:
                raise Unsupported(f'{strategy} binds once, but the stages bind "{variable.name}" differently')
    if swaps := builder.program.configuration.variant.swaps:
        names = " and ".join(f'"{name}"' for name in swaps[0].names)
        raise Unsupported(
            f"{strategy} binds once for many steps, so {names} cannot change places; "
            "keep both in one buffer, and choose a half by `step % 2`"
        )
    bindings = [binding for _, binding in found.values()]
    if len({binding.resource for binding in bindings}) < len(bindings):
        raise Unsupported(f"{strategy} binds once, but the stages reach one buffer through several variables")
    for name, argument in arguments.items():
        builder.args[name] = Args(name, ArgsMode.CONSTANT, argument.size_bytes, argument.rows(1))
    first = stages[0].entry
    variables = tuple(variable for variable, _ in found.values())
    entry = EntryPoint(f"gpuprof_{strategy}", first.workgroup_size, 0, variables, first.location)
    return builder.drafts[stages[0].stage.source], entry, bindings


def _stages(builder: Builder, invocations: int, barrier: str) -> str:
    lines = []
    for stage in builder.program.stages:
        function = stage.stage.function
        items = stage.counts[0]
        if items <= invocations:
            lines.append(f"if gpuprof_first < {items}u {{ {function}(gpuprof_first, gpuprof_step); }}")
        else:
            loop = f"for (var gpuprof_i = gpuprof_first; gpuprof_i < {items}u; gpuprof_i += {invocations}u)"
            lines.append(f"{loop} {{ {function}(gpuprof_i, gpuprof_step); }}")
        lines.append(barrier)
    return "\n".join(" " * 8 + line for line in lines)


def _fit_chunk(builder: Builder, chunk: int, invocations: int) -> int:
    most = builder.steps
    why = ""
    if (
        builder.learned.step_us
        and (fits := max(1, int(SubmitLimits.of(builder.adapter).longest_us / builder.learned.step_us))) < most
    ):
        most = fits
        why = "to stay under the GPU watchdog"
    turns = 1 + sum(-(-stage.counts[0] // invocations) + 2 for stage in builder.program.stages)
    if cap := builder.adapter.loop_cap:
        if turns > cap:
            raise Unsupported(f"one step takes {turns:,} loop iterations, and this driver stops loops after {cap:,}")
        if (fits := max(1, int(cap * LOOP_CAP_SHARE / turns))) < most:
            most = fits
            why = f"as this driver stops loops after {cap:,} iterations"
    if why and most < chunk:
        builder.notes.append(f"chunk cut to {most:,} steps, {why}")
    return min(chunk, most)


def _finish(
    builder: Builder,
    draft: ModuleDraft,
    entry: EntryPoint,
    bindings: list[Binding],
    count: int,
    repeats: int,
    schedule: Schedule,
) -> Planned:
    if builder.adapter.loop_cap:
        bindings.append(guards.watch_loops(builder, draft, entry.name))
    if builder.learned.roll_call:
        bindings.append(guards.answer_roll_call(builder, draft, entry.name))
    builder.dispatch(entry.name.removeprefix("gpuprof_"), draft, entry, bindings, (count, 1, 1))
    return builder.finish(1 if builder.learned.probe else repeats, schedule)
