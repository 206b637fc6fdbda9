"""A param that resizes the workgroups of WGSL which was not written to be tuned."""

from __future__ import annotations

from gpuprof.errors import Error
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.rewriting import Rewrite
from gpuprof.wgsl.values import spell_as

WIDTH_PARAM = "gpuprof_workgroup_x"


def apply_width(reflection: Reflection, context: Context) -> Reflection:
    """Where the size is a constant's name, that constant is set, so that the code which uses it follows."""
    if not (width := context.params.get(WIDTH_PARAM)):
        return reflection
    if type(width) is not int or not 0 < width < 2**31:
        raise Error(f"{WIDTH_PARAM} is a workgroup size, or 0 for the one that the WGSL has, and not {width}")
    module = reflection.module
    attributes = (entry.attribute("workgroup_size") for entry in module.entry_points.values())
    sizes = [attribute.arguments[0] for attribute in attributes if attribute and attribute.arguments]
    changes: dict[tree.Node, str] = {}
    overrides = dict(reflection.overrides)
    for size in sizes:
        constant = module.named.get(size.text) if isinstance(size, tree.Name) else None
        if not isinstance(constant, tree.Variable):
            changes[size] = str(width)
        elif constant.kind is tree.Kind.OVERRIDE:
            overrides[constant.name] = width
        elif constant.value:
            changes[constant.value] = spell_as(width, str(reflection.type_of(constant)))
    rewrite = Rewrite(module)
    for node, text in changes.items():
        rewrite.replace(node, text)
    context.note(WIDTH_PARAM, "replaces the first size of @workgroup_size")
    return reflection.after(rewrite).with_overrides(overrides)
