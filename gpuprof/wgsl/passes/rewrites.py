"""Rewrites that make WGSL mean under each compiler what it means in a browser."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gpuprof.errors import Error
from gpuprof.wgsl.declarations import Declaration, Module
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Array, Matrix, Scalar, Struct, Type, has_atomics
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.statements import declared_name
from gpuprof.wgsl.words import SUBGROUP_VALUES

MAX_UNROLLED_STORES = 8
MEANINGS = {
    "align-members": "repeats a struct's @align where the struct is a member, as wgpu would forget it",
    "enable-subgroups": "adds `enable subgroups;`, which Dawn and browsers need",
    "drop-enable-subgroups": "removes `enable subgroups;`, which wgpu rejects",
    "subgroup-elect": "spells out subgroupElect, which wgpu lacks",
    "zero-loop-variables": "zeroes a `var` with no value each time round its loop",
    "zero-workgroup-memory": "zeroes workgroup memory that may be read before it is written",
}


@dataclass(frozen=True)
class Rewritten:
    module: Module
    notes: tuple[str, ...]


def subgroup_uses(module: Module) -> Iterator[int]:
    """The indices of subgroup functions and builtin values."""
    for index, word in enumerate(module.tokens.texts):
        if word.startswith(("subgroup", "quadBroadcast", "quadSwap", "num_subgroups")) and word not in module.named:
            is_value = word in SUBGROUP_VALUES and module.tokens[index - 2].text == "builtin"
            if is_value or module.tokens[index + 1].text == "(":
                yield index


def enabled_extensions(module: Module) -> dict[str, int]:
    """Each name after `enable`, with its index."""
    words = module.tokens.texts
    return {words[i]: i for directive in module.of_kind("enable") for i in directive.value if words[i] != ","}


def hoist_directives(module: Module) -> Module:
    """WGSL wants `enable` first, but an included file brings its own."""
    directives = module.directives
    if directives == module.all[: len(directives)]:
        return module
    source, tokens = module.source, module.tokens
    parts = []
    for directive in directives:
        parts += [source.slice(tokens[directive.span.start].start, tokens[directive.span.stop - 1].end)]
        parts += [Source.generated("\n")]
    return Module(Source.join([*parts, source.edit(module.replace(d.span, "") for d in directives)]))


def for_tint(reflection: Reflection) -> Rewritten:
    module = reflection.module
    if "subgroups" in enabled_extensions(module) or not list(subgroup_uses(module)):
        return Rewritten(module, ())
    return Rewritten(
        Module(Source.join([Source.generated("enable subgroups;\n"), module.source])), ("enable-subgroups",)
    )


def for_wgpu(reflection: Reflection) -> Rewritten:
    module = reflection.module
    elect = [i for i in subgroup_uses(module) if module.tokens.texts[i] == "subgroupElect"]
    zeroing, functions = _zero_workgroup_memory(reflection)
    if elect:
        functions.append(
            "// Exactly one invocation, the lowest active one, has no active invocation before it.\n"
            "fn gpuprof_elect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }"
        )
    edits = {
        "drop-enable-subgroups": _drop_enable_subgroups(module),
        "subgroup-elect": [module.tokens[i].replaced("gpuprof_elect") for i in elect],
        "zero-loop-variables": _zero_loop_variables(module),
        "zero-workgroup-memory": zeroing,
    }
    edited = module.edited([edit for group in edits.values() for edit in group], "\n\n".join(functions))
    return Rewritten(edited, tuple(name for name, group in edits.items() if group))


def align_members(reflection: Reflection) -> Rewritten:
    """In WGSL an `@align` raises the alignment of its whole struct, and wgpu overlooks that when the struct is nested.

    This rewrite cannot be turned off, as buffers are laid out by the specification.
    """
    module, edits = reflection.module, []
    structs = module.of_kind("struct")
    aligned = {struct.name for struct in structs if any("align" in member.attributes for member in struct.members)}
    for struct in structs if aligned else ():
        for member in struct.members:
            words = set(module.tokens.texts[member.type.start : member.type.stop]) & module.named.keys()
            if "align" not in member.attributes and any(
                d.name in aligned for word in words for d in module.reachable(word)
            ):
                edits.append(
                    module.tokens[member.at].replaced(f"@align({reflection.type(member.type).align}) {member.name}")
                )
    return Rewritten(module.edited(edits), ("align-members",) if edits else ())


def _drop_enable_subgroups(module: Module) -> list[Edit]:
    """wgpu has subgroups as a device feature, and rejects the directive."""
    edits = []
    for directive in module.of_kind("enable", "requires"):
        names = [word for word in module.tokens.texts[directive.value.start : directive.value.stop] if word != ","]
        kept = [name for name in names if name not in ("subgroups", "subgroup_id")]
        if kept != names:
            edits.append(module.replace(directive.span, f"{directive.kind} {', '.join(kept)};" if kept else ""))
    return edits


def _zero_loop_variables(module: Module) -> list[Edit]:
    """wgpu zeroes `var x: T;` once for the function, and not each time round a loop."""
    tokens, edits = module.tokens, []
    for function in module.of_kind("fn"):
        for statement, in_loop in module.body(function)[0].walk():
            if in_loop and statement.kind == "simple" and (at := declared_name(tokens, span := statement.heads[0])):
                valueless = tokens.find(at, span.stop, "=") == span.stop and tokens[at + 1].text == ":"
                if valueless and tokens.texts[span.start] == "var":
                    edits.append(module.insert_after(span.stop - 1, f" = {tokens.text(at + 2, span.stop)}()"))
    return edits


def invocation_index(module: Module, entry: Declaration) -> tuple[str, list[Edit]]:
    """An expression for `local_invocation_index` in an entry point, and the edit that adds it if it is missing."""
    for parameter in entry.members:
        struct = module.named.get(module.text(parameter.type))
        for member in [parameter, *(struct.members if struct else [])]:
            if module.text(member.attributes.get("builtin", range(0))).rstrip(", ") == "local_invocation_index":
                return parameter.name if member is parameter else f"{parameter.name}.{member.name}", []
    added = "@builtin(local_invocation_index) gpuprof_index: u32" + (", " if entry.members else "")
    return "gpuprof_index", [module.insert_after(entry.at + 1, added)]


def _zero_workgroup_memory(reflection: Reflection) -> tuple[list[Edit], list[str]]:
    module = reflection.module
    edits: list[Edit] = []
    functions: list[str] = []
    for name, entry in module.entry_points.items():
        if not (variables := reflection.workgroup_variables(name)):
            continue
        try:
            x, y, z = reflection.workgroup_size(entry)
            types = {variable.name: reflection.type(variable.type) for variable in variables}
        except Error:
            continue  # Planning reports this, if the entry point is one that runs.
        index, add_index = invocation_index(module, entry)
        aliases = _index_names(module, entry, index, (x, y, z))
        lines = [
            line
            for variable, type_ in types.items()
            if not _written_first(module, entry, variable, type_, aliases, x * y * z)
            for line in _zero_shared(variable, type_, x * y * z)
        ]
        if lines:
            edits += [*add_index, module.insert_after(entry.brace, f" gpuprof_zero_{name}({index});")]
            body = "".join(f"    {line}\n" for line in [*lines, "workgroupBarrier();"])
            header = "// WGSL promises that workgroup memory starts at zero, and wgpu does not see to it.\n"
            functions.append(f"{header}fn gpuprof_zero_{name}(gpuprof_index: u32) {{\n{body}}}")
    return edits, functions


def _index_names(module: Module, entry: Declaration, index: str, size: tuple[int, int, int]) -> set[str]:
    """The ways in which an entry point may spell its invocation's index."""
    ids = [p.name for p in entry.members if module.text(p.attributes.get("builtin", range(0))) == "local_invocation_id"]
    return {index, *(f"{name}.x" for name in ids if size[1:] == (1, 1))}


def _written_first(module: Module, entry: Declaration, name: str, type_: Type, indices: set[str], size: int) -> bool:
    """True if each invocation first writes its own element, and a barrier comes before any other use.

    Without the barrier, a racing read could find the right value left over from an earlier run, and pass its check.
    """
    if not isinstance(type_, Array) or type_.count != size:
        return False
    tokens = module.tokens
    tree, locals_ = module.body(entry)

    def touches(span: range) -> bool:
        words = {tokens.texts[i] for i in span if locals_.get(i, 0) is None}
        return "return" in words or any(
            d.name == name for w in words & module.named.keys() for d in module.reachable(w)
        )

    written = False
    for statement in tree.children:
        span = statement.heads[0] if statement.kind == "simple" else range(0)
        if written and tokens.texts[span.start : span.stop] == ["workgroupBarrier", "(", ")"]:
            return True
        if any(touches(head) for inner, _ in statement.walk() for head in inner.heads):
            after = tokens.skip(span.start + 1)
            fills = bool(span) and "".join(tokens.texts[span.start : after + 1]) in {f"{name}[{i}]=" for i in indices}
            if written or not fills or touches(range(after, span.stop)):
                return False
            written = True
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
