"""Rewrites that make WGSL mean under each compiler what it means in a browser."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gpuprof.wgsl.passes.zeroing import zero_loop_variables, zero_workgroup_memory
from gpuprof.wgsl.semantics.features import directive_words, subgroup_uses
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Struct, innermost
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.rewriting import Rewrite
from gpuprof.wgsl.syntax.words import SUBGROUP_VALUES

_SUBGROUP_DIRECTIVES = ("subgroups", "subgroup_id", "subgroup_uniformity")


class Pass(NamedTuple):
    # Reports hold it.
    name: str
    meaning: str
    add_changes: Callable[[Reflection, Rewrite], None]


def normalize(module: tree.Module) -> Rewrite:
    """What no compiler takes as it is."""
    rewrite = Rewrite(module)
    # WGSL wants `enable` first, but an included file brings its own.
    if module.directives != list(module.items[: len(module.directives)]):
        for directive in module.directives:
            rewrite.prepend(directive)
            rewrite.replace(directive)
    for variable in module.variables:
        if variable.space == "push_constant":  # The older name.
            rewrite.replace(variable.template[0], "immediate")
    return rewrite


def _enable_subgroups(reflection: Reflection, rewrite: Rewrite) -> None:
    if "subgroups" not in directive_words(reflection.module, "enable") and subgroup_uses(reflection):
        rewrite.prepend("enable subgroups;")


def _drop_enable_subgroups(reflection: Reflection, rewrite: Rewrite) -> None:
    """wgpu has subgroups as a device feature, and rejects the directive."""
    for directive in reflection.module.directives:
        kept = [tree.word(word) for word in directive.words if tree.word(word) not in _SUBGROUP_DIRECTIVES]
        if directive.keyword != "diagnostic" and len(kept) < len(directive.words):
            rewrite.replace(directive, f"{directive.keyword} {', '.join(kept)};" if kept else "")


def _spell_out_elect(reflection: Reflection, rewrite: Rewrite) -> None:
    for name in reflection.names.undeclared():
        if name.text == "subgroupElect":
            rewrite.rename(name, "gpuprof_elect")
            rewrite.append(
                "// Exactly one invocation, the lowest active one, has no active invocation before it.\n"
                "fn gpuprof_elect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }"
            )


def _drop_unused_subgroup_values(reflection: Reflection, rewrite: Rewrite) -> None:
    """wgpu rejects `subgroup_invocation_id` in a workgroup of several dimensions, even where nothing reads it."""
    module = reflection.module
    parameters = [p for entry in module.entry_points.values() for p in entry.parameters if p.builtin in SUBGROUP_VALUES]
    used = set(reflection.names.locals.values()) if parameters else set()
    for parameter in parameters:
        if parameter not in used:
            rewrite.replace(parameter)


def _align_members(reflection: Reflection, rewrite: Rewrite) -> None:
    """In WGSL an `@align` raises the alignment of its whole struct, and wgpu overlooks that in a nested struct."""
    module = reflection.module
    if not any(member.attribute("align") for struct in module.structs for member in struct.members):
        return
    aligned: set[str] = set()
    for struct in reflection.names.reachable(module.structs):
        if not isinstance(struct, tree.Struct) or not isinstance(type_ := reflection.type_of(struct), Struct):
            continue
        for member, laid_out in zip(struct.members, type_.members, strict=True):
            inner = innermost(laid_out.type)
            if member.attribute("align"):
                aligned.add(struct.name)
            elif isinstance(inner, Struct) and inner.name in aligned:
                aligned.add(struct.name)
                rewrite.replace(member, f"@align({inner.align}) ", member)


# Buffers are laid out by the specification, so this one cannot be turned off.
ALWAYS_FOR_WGPU = (
    Pass(
        "align-members",
        "repeats a struct's @align where the struct is a member, as wgpu would forget it",
        _align_members,
    ),
)
FOR_WGPU = (
    *ALWAYS_FOR_WGPU,
    Pass("drop-enable-subgroups", "removes `enable subgroups;`, which wgpu rejects", _drop_enable_subgroups),
    Pass(
        "drop-unused-subgroup-values",
        "removes a subgroup builtin that an entry point never reads, which wgpu may reject",
        _drop_unused_subgroup_values,
    ),
    Pass("subgroup-elect", "spells out subgroupElect, which wgpu lacks", _spell_out_elect),
    Pass("zero-loop-variables", "zeroes a `var` with no value each time round its loop", zero_loop_variables),
    Pass(
        "zero-workgroup-memory", "zeroes workgroup memory that may be read before it is written", zero_workgroup_memory
    ),
)
FOR_TINT = (Pass("enable-subgroups", "adds `enable subgroups;`, which Dawn and browsers need", _enable_subgroups),)
