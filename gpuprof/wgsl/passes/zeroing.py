"""WGSL promises that memory starts at zero. These passes keep that promise under wgpu, which does not."""

from __future__ import annotations

from gpuprof.errors import Error
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Array, Matrix, Scalar, Struct, Type, has_atomics
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.printer import printed
from gpuprof.wgsl.syntax.rewriting import Rewrite

MAX_UNROLLED_STORES = 8


def zero_loop_variables(reflection: Reflection, rewrite: Rewrite) -> None:
    """wgpu zeroes `var x: T;` once for the function, and not each time round a loop."""
    for function in reflection.module.functions:
        loop = tree.Node(0, 0)
        for node in tree.statements(function.body):
            if node.start >= loop.end and isinstance(node, tree.For | tree.While | tree.Loop):
                loop = node.body
            if not isinstance(node, tree.Variable) or not loop.start <= node.start < loop.end:
                continue
            # A ray query has no constructor, and is set up before each use.
            if node.type and not node.value and node.type.text != "ray_query":
                rewrite.replace(node.type, node.type, " = ", node.type, "()")


def zero_workgroup_memory(reflection: Reflection, rewrite: Rewrite) -> None:
    for name, entry in reflection.module.entry_points.items():
        if not (variables := reflection.workgroup_variables(name)):
            continue
        try:
            x, y, z = reflection.workgroup_size(entry)
            types = {variable: reflection.layout_of(variable) for variable in variables}
        except Error:
            continue  # Planning reports this, if the entry point is one that runs.
        inputs = {member.builtin: spelling for spelling, member in reflection.inputs(entry)}
        index = inputs.get("local_invocation_index", "gpuprof_index")
        indices = {index}
        if "local_invocation_id" in inputs and y == z == 1:
            indices.add(inputs["local_invocation_id"] + ".x")
        lines: list[str] = []
        for variable, type_ in types.items():
            has_one_each = isinstance(type_, Array) and type_.count == x * y * z
            if not (has_one_each and _is_written_first(reflection, entry, variable, indices)):
                lines += _zero_shared(variable.name, type_, x * y * z)
        if lines:
            if "local_invocation_index" not in inputs:
                rewrite.add_parameter(entry, f"@builtin(local_invocation_index) {index}: u32")
            rewrite.insert_first(entry.body, f"gpuprof_zero_{name}({index});")
            body = "".join(f"    {line}\n" for line in [*lines, "workgroupBarrier();"])
            header = "// WGSL promises that workgroup memory starts at zero, and wgpu does not see to it.\n"
            rewrite.append(f"{header}fn gpuprof_zero_{name}(gpuprof_index: u32) {{\n{body}}}")


def _is_written_first(reflection: Reflection, entry: tree.Function, variable: tree.Variable, indices: set[str]) -> bool:
    """True if each invocation first writes its own element, and a barrier comes before any other use.

    Without the barrier, a racing read could find the right value left over from an earlier run, and pass its check.
    """
    names = reflection.names
    users: set[tree.Declaration | None] = {variable}
    for declaration in reflection.reached_by(entry.name):
        if not users.isdisjoint(names.uses(declaration)):
            users.add(declaration)

    def touches(root: tree.Node) -> bool:
        nodes = tree.walk(root)
        return any(isinstance(n, tree.Return) or (isinstance(n, tree.Name) and names.target(n) in users) for n in nodes)

    written = False
    for statement in entry.body.items:
        match statement:
            case tree.CallStatement(call=tree.Call(callee=tree.Name(text="workgroupBarrier") as callee)) if written:
                return names.target(callee) is None
            case tree.Assignment(target=tree.Index(base=tree.Name() as base, index=index), operator="=") if (
                not written and names.target(base) is variable and printed(index) in indices
            ):
                written = True
                if touches(statement.value):
                    return False
            case _ if touches(statement):
                return False
    return False


def _zero_shared(name: str, type_: Type, invocations: int) -> list[str]:
    """Invocations share out an array's elements; one of them does anything else."""
    counts: list[int] = []
    while isinstance(type_, Array) and not isinstance(type_, Matrix):
        counts, type_ = [*counts, type_.count or 1], type_.element
    total = 1
    subscripts = ""
    for count in reversed(counts):
        divided = f" / {total}u" if total > 1 else ""
        wrapped = f" % {count}u" if len(counts) > 1 else ""
        subscripts = f"[gpuprof_i{divided}{wrapped}]{subscripts}"
        total *= count
    zero = _zero(name + subscripts, type_, 0)
    if total <= MAX_UNROLLED_STORES * invocations:
        starts = range(0, total, invocations)
        return [
            f"{{ let gpuprof_i = gpuprof_index + {start}u; if gpuprof_i < {total}u {{ {zero} }} }}" for start in starts
        ]
    return [f"for (var gpuprof_i = gpuprof_index; gpuprof_i < {total}u; gpuprof_i += {invocations}u) {{ {zero} }}"]


def _zero(target: str, type_: Type, depth: int) -> str:
    if not has_atomics(type_):
        return f"{target} = {type_}();"
    if isinstance(type_, Scalar):
        return f"atomicStore(&{target}, {type_.name}());"
    if isinstance(type_, Struct):
        return " ".join(_zero(f"{target}.{member.name}", member.type, depth) for member in type_.members)
    k = f"gpuprof_k{depth}"
    return f"for (var {k} = 0u; {k} < {type_.count}u; {k}++) {{ {_zero(f'{target}[{k}]', type_.element, depth + 1)} }}"
