"""The optional features and the recent parts of the language that a module needs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpuprof.wgsl.semantics.overloads import SUBGROUP_FUNCTIONS
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Pointer, Vector
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.words import SUBGROUP_VALUES

COHERENT = "memory-decoration-coherent"
SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"

_OF_EXTENSION = {"f16": "shader-f16", "chromium_experimental_subgroup_matrix": SUBGROUP_MATRIX}
_OF_NAME = {"f64": "shader-f64", "i64": "shader-int64", "u64": "shader-int64", "subgroupBarrier": "subgroup-barrier"}
_OF_SUFFIX = {"lf": "shader-f64", "li": "shader-int64", "lu": "shader-int64"}
_WIDE_SUFFIX = re.compile(r"[0-9a-fA-F.]l[fiu]\b")
_SWIZZLE = re.compile("[xyzw]{2,4}|[rgba]{2,4}")

_Use = tuple[str, tree.Node]


def directive_words(module: tree.Module, *keywords: str) -> dict[str, tree.Node]:
    return {tree.word(word): word for d in module.directives if d.keyword in keywords for word in d.words}


def builtin_values(module: tree.Module) -> Iterator[tree.Member]:
    """The parameters and the members that have a `@builtin`."""
    lists = [*(struct.members for struct in module.structs), *(function.parameters for function in module.functions)]
    return (member for members in lists for member in members if member.builtin)


def _builtin_word(member: tree.Member) -> tree.Node:
    attribute = member.attribute("builtin")
    assert attribute
    return attribute.arguments[0]


def subgroup_uses(reflection: Reflection) -> list[tree.Node]:
    """Its calls of subgroup functions, and its subgroup builtin values, in the order of the text."""
    names = reflection.names
    calls = [
        name for name in names.undeclared() if name.text in SUBGROUP_FUNCTIONS or name.text.startswith("subgroupMatrix")
    ]
    values = [
        _builtin_word(member) for member in builtin_values(reflection.module) if member.builtin in SUBGROUP_VALUES
    ]
    return sorted([*calls, *values], key=lambda node: node.start)


def feature_uses(reflection: Reflection) -> dict[str, tree.Node]:
    """Each optional feature of an adapter that a module needs, with one use of it."""
    return _firsts(_feature_uses(reflection))


def language_uses(reflection: Reflection) -> dict[str, tree.Node]:
    """The recent parts of WGSL that a module uses. They work with no `requires`."""
    return _firsts(_language_uses(reflection))


def _firsts(uses: Iterator[_Use]) -> dict[str, tree.Node]:
    found: dict[str, tree.Node] = {}
    for feature, node in uses:
        found.setdefault(feature, node)
    return found


def _feature_uses(reflection: Reflection) -> Iterator[_Use]:
    module = reflection.module
    enabled = directive_words(module, "enable")
    # Subgroup matrices come first, as their message has a remedy.
    yield from ((feature, enabled[name]) for name, feature in reversed(_OF_EXTENSION.items()) if name in enabled)
    yield from (("subgroups", node) for node in subgroup_uses(reflection))
    for name in reflection.names.undeclared():
        if name.text in _OF_NAME:
            yield _OF_NAME[name.text], name
        elif name.text == "atomic" and [tree.word(argument) for argument in name.template] == ["f32"]:
            yield "shader-float32-atomic", name
    for variable in module.variables:
        if variable.space == "immediate":
            yield "immediates", variable.template[0]
        for attribute in variable.attributes:
            if attribute.name in ("coherent", "volatile"):
                yield f"memory-decoration-{attribute.name}", attribute
    # Few modules have one, and a walk of the whole tree is slow.
    for item in module.items if _WIDE_SUFFIX.search(module.source.text) else ():
        for node in tree.walk(item):
            if isinstance(node, tree.Literal) and node.text[-2:] in _OF_SUFFIX:
                yield _OF_SUFFIX[node.text[-2:]], node


def _language_uses(reflection: Reflection) -> Iterator[_Use]:
    for member in builtin_values(reflection.module):
        if member.builtin in ("global_invocation_index", "workgroup_index"):
            yield "linear_indexing", _builtin_word(member)
    for name in reflection.names.undeclared():
        if name.text in ("buffer", "bufferView", "bufferArrayView", "bufferLength"):
            yield "buffer_view", name
    for function in reflection.module.functions:
        for statement in tree.statements(function.body):
            if isinstance(statement, tree.Assignment | tree.Increment) and statement.target:
                for step in tree.reference_chain(statement.target):
                    if isinstance(step, tree.Field) and _is_swizzle(reflection, function, step):
                        yield "swizzle_assignment", tree.Node(step.end - len(step.name), step.end)


def _is_swizzle(reflection: Reflection, function: tree.Function, field: tree.Field) -> bool:
    if not _SWIZZLE.fullmatch(field.name):
        return False
    reflection.typer.type_body(function)
    base = reflection.typer.facts.values[field.base].type
    return isinstance(base.store if isinstance(base, Pointer) else base, Vector)
