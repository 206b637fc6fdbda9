"""A program and its plan, as text for `inspect` and the window."""

from __future__ import annotations

from gpuprof.kernel.binding import BoundBuffer
from gpuprof.plan import ranges
from gpuprof.plan.builder import Planned
from gpuprof.plan.model import ArgsMode, Clear, Command, Copy, Plan, Range, Reset
from gpuprof.plan.program import Program
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture, describe_layout


def describe_program(program: Program) -> list[str]:
    lines = _section("Substitutions", list(program.context.substitutions))
    lines += _section("Rewrites", [f"{name}: {meaning}" for name, meaning in program.rewrites.items()])
    entries = {}
    bindings: dict[tuple[str, str], list[str]] = {}
    for stage in program.stages:
        entries[stage.entry.name] = _describe_entry(stage.entry)
        for variable in stage.entry.variables:
            name = stage.buffer_name(variable)
            described = bindings.setdefault((variable.name, name), _describe_binding(program, variable, name))
            if part := stage.stage.ranges.get(variable.name):
                seen = _describe_range(ranges.bound_range(program, part, variable))
                described.append(f"  {stage.stage.function} sees {seen}")
    lines += _section("Entry points", list(entries.values()))
    lines += _section("Bindings", [line for group in bindings.values() for line in group])
    bound = {name for _, name in bindings}
    others = {name: buffer for name, buffer in program.bindings.buffers.items() if buffer.on_device}
    return lines + _section("Other buffers", [_describe_buffer(n, b) for n, b in others.items() if n not in bound])


def _describe_entry(entry: EntryPoint) -> str:
    size = " × ".join(map(str, entry.workgroup_size))
    return f"{entry.name}: workgroup size {size}, {entry.workgroup_bytes:,} bytes of workgroup memory"


def _describe_binding(program: Program, variable: Variable, name: str) -> list[str]:
    details = [] if isinstance(variable.type, Texture | Sampler) else describe_layout(variable.type)
    if buffer := program.bindings.buffers.get(name):
        details.insert(0, _describe_buffer(name, buffer))
    elif argument := program.bindings.arguments.get(name):
        scope = {**program.scope, "step": 0}
        for field in argument.fields[:64]:
            expression = field.expression
            value = expression.text if "step" in expression.names else expression.value(scope)
            details.append(f"{field.name} = {value}")
    return [_declaration(variable), *(f"  {line}" for line in details)]


def _declaration(variable: Variable) -> str:
    slot = "" if variable.space == "immediate" else f"@group({variable.group}) @binding({variable.binding}) "
    access = ", read_write" if variable.writable else ""
    space = f"<{variable.space}{access}>" if variable.space else ""
    return f"{slot}var{space} {variable.name}: {variable.type}"


def _describe_buffer(name: str, buffer: BoundBuffer) -> str:
    if buffer.spec.output:
        role = "output"
    elif buffer.spec.init is not None:
        role = "input"
    else:
        role = "scratch"
    layout = buffer.layout
    dtype = "records" if layout.dtype.names else layout.dtype
    return f'{role} "{name}": {list(layout.shape)} of {dtype}, {layout.size_bytes:,} bytes'


def describe_plan(planned: Planned) -> list[str]:
    plan = planned.plan
    lines = [f"An iteration is {plan.command_count:,} {plan.commands_word}: these, {plan.repeats:,} times."]
    if plan.repeats == 1:
        lines = ["An iteration is:"]
    lines += [f"  {command.name}: {_describe_command(command)}" for command in plan.commands]
    lines += [f"After each step, {first} and {second} change places." for first, second in plan.swaps]
    lines += _describe_schedule(plan)
    for args in plan.args:
        values = "one value" if args.count == 1 else f"{args.count:,} values"
        route = "written once" if args.mode == ArgsMode.CONSTANT else f"by {args.mode}"
        lines.append(f"{args.name}: {values} of {args.size_bytes} bytes, {route}.")
    if reset := [resource.name for resource in plan.resources if resource.reset != Reset.NONE]:
        lines.append(f"Reset before each check and sample: {', '.join(reset)}.")
    lines += [f"{note[:1].upper()}{note[1:]}." for note in planned.notes]
    if planned.unprobed:
        lines.append("A probe first counts how many of these workgroups run side by side.")
    return _section("Plan", lines)


def _describe_command(command: Command) -> str:
    if isinstance(command, Copy):
        return f"{_describe_range(command.source)}, to offset {command.target.offset_bytes:,}"
    if isinstance(command, Clear):
        return _describe_range(command.target)
    if command.counts:
        return f"workgroups as counted in {_describe_range(command.counts)}"
    return f"{' × '.join(f'{count:,}' for count in command.workgroups)} workgroups"


def _describe_range(range_: Range) -> str:
    return f'{range_.size_bytes:,} bytes of "{range_.resource}" from offset {range_.offset_bytes:,}'


def _describe_schedule(plan: Plan) -> list[str]:
    schedule = plan.schedule
    several = f"every {schedule.per_submit:,} {plan.commands_word}"
    each = {0: "each batch", 1: "each command" if plan.transfers else "each dispatch"}.get(schedule.per_submit, several)
    waits = {0: "once, at the end", 1: "after each submit"}.get(
        schedule.inflight, f"when {schedule.inflight} submits are unfinished"
    )
    lines = [f"A submit for {each}, with a pass for each {'dispatch' if schedule.pass_each else 'submit'}."]
    if plan.transfers:
        lines.append("A copy or a clear ends a pass.")
    lines.append(f"The host waits {waits}.")
    if schedule.indirect:
        lines.append("Workgroup counts are read from a buffer.")
    return lines


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines), ""] if lines else []
