"""A program and its plan, as text for `inspect` and the window."""

from __future__ import annotations

from gpuprof.plan.builder import Planned
from gpuprof.plan.model import Schedule
from gpuprof.plan.program import Program
from gpuprof.wgsl.rewrites import MEANINGS
from gpuprof.wgsl.types import Sampler, Texture, describe_layout


def describe_program(program: Program) -> list[str]:
    lines = _section("Substitutions", list(program.context.substitutions))
    lines += _section("Rewrites", [f"{name}: {MEANINGS[name]}" for name in program.rewrites])
    entries, bindings = {}, {}
    for stage in program.stages:
        entry = stage.entry
        size = " × ".join(map(str, entry.workgroup_size))
        entries[entry.name] = (
            f"{entry.name}: workgroup size {size}, {entry.workgroup_bytes:,} bytes of workgroup memory"
        )
        for v in entry.variables:
            slot = "" if v.space == "immediate" else f"@group({v.group}) @binding({v.binding}) "
            space = f"<{v.space}{', read_write' * v.writable}>" if v.space else ""
            details = [] if isinstance(v.type, Texture | Sampler) else describe_layout(v.type)
            if buffer := program.bindings.buffers.get(name := stage.buffer_name(v)):
                layout = buffer.layout
                role = "output" if buffer.spec.output else "input" if buffer.spec.init is not None else "scratch"
                dtype = "records" if layout.dtype.names else layout.dtype
                details.insert(0, f'{role} "{name}": {list(layout.shape)} of {dtype}, {layout.size_bytes:,} bytes')
            elif argument := program.bindings.arguments.get(name):
                scope = {**program.scope, "step": 0}
                details += [
                    f"{f.name} = {f.expression.text if 'step' in f.expression.names else f.expression.value(scope)}"
                    for f in argument.fields[:64]
                ]
            bindings[v.name, name] = [f"{slot}var{space} {v.name}: {v.type}", *(f"  {line}" for line in details)]
    lines += _section("Entry points", list(entries.values()))
    return lines + _section("Bindings", [line for group in bindings.values() for line in group])


def describe_plan(planned: Planned) -> list[str]:
    plan = planned.plan
    lines = [f"An iteration is {plan.dispatch_count:,} dispatches: these, {plan.repeats:,} times."]
    if plan.repeats == 1:
        lines = ["An iteration is:"]
    for dispatch in plan.dispatches:
        workgroups = " × ".join(f"{count:,}" for count in dispatch.workgroups)
        lines.append(f"  {dispatch.name}: {workgroups} workgroups")
    lines += _describe_schedule(plan.schedule)
    for args in plan.args:
        values = "one value" if args.count == 1 else f"{args.count:,} values"
        route = "written once" if args.mode == "constant" else f"by {args.mode}"
        lines.append(f"{args.name}: {values} of {args.size_bytes} bytes, {route}.")
    if reset := [resource.name for resource in plan.resources if resource.reset != "none"]:
        lines.append(f"Reset before each check and sample: {', '.join(reset)}.")
    lines += [f"{note[:1].upper()}{note[1:]}." for note in planned.notes]
    if planned.unprobed:
        lines.append("A probe first counts how many of these workgroups run side by side.")
    return _section("Plan", lines)


def _describe_schedule(schedule: Schedule) -> list[str]:
    each = {0: "each batch", 1: "each dispatch"}.get(schedule.per_submit, f"every {schedule.per_submit:,} dispatches")
    waits = {0: "once, at the end", 1: "after each submit"}.get(
        schedule.inflight, f"when {schedule.inflight} submits are unfinished"
    )
    lines = [f"A submit for {each}, with a pass for each {'dispatch' if schedule.pass_each else 'submit'}."]
    return [*lines, f"The host waits {waits}.", *["Workgroup counts are read from a buffer."] * schedule.indirect]


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines), ""] if lines else []
