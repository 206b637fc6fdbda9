"""All the mistakes that can be found in a module, where a compiler stops at its first.

A compiler has the last word on what is valid, so these are shown only once one has refused the module.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property
from itertools import islice

from gpuprof.errors import Diagnostic, Location, nearest_name
from gpuprof.wgsl.preprocess.advice import Role, how_to_declare
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS, is_predeclared
from gpuprof.wgsl.semantics.predeclared import TYPE_NAMES, takes_count, takes_word
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.values import missing_value

# Past this many, the first is likely to be the cause of the rest.
MAX_MISTAKES = 50
# `widht` for `width` scores 0.8.
LEAST_LIKENESS = 0.75

# From GLSL, HLSL and CUDA.
_FOREIGN = {
    "float": "f32", "int": "i32", "uint": "u32", "half": "f16", "barrier": "workgroupBarrier", "lerp": "mix",
    "frac": "fract", "rsqrt": "inverseSqrt", "__syncthreads": "workgroupBarrier",
    **{f"{word}{n}": f"vec{n}{word[0]}" for word in ("float", "int", "uint", "half") for n in "234"},
    **{f"{letter}vec{n}": f"vec{n}{letter}" for letter in "iu" for n in "234"},
}  # fmt: skip


class Mistakes:
    def __init__(self, reflection: Reflection, context: Context) -> None:
        self.reflection = reflection
        self.module = reflection.module
        self.names = reflection.names
        self.context = context
        self._roles_in = cache(_roles)

    def with_compilers(self, found: Diagnostic) -> list[Diagnostic]:
        """The compiler's comes first. For a name that is not declared, it gives way to one that has advice."""
        for diagnostic, uses in self.undeclared.items():
            if found.location and any(_is_same_place(self.module.locate(use), found.location) for use in uses):
                found = diagnostic
                break
        # Two on one line are most likely the same, in other words.
        others = [other for other in self._others() if _line(other) != _line(found)]
        rest = [other for other in dict.fromkeys([*self.undeclared, *others]) if other != found]
        return [found, *sorted(rest, key=_line)[: MAX_MISTAKES - 1]]

    def _others(self) -> list[Diagnostic]:
        typer = self.reflection.typer
        typer.type_all()
        problems = [*self.module.problems, *self.names.problems, *typer.facts.problems]
        return [*self.valueless_overrides(), *(self.module.diagnostic(problem) for problem in problems)]

    def valueless_overrides(self) -> list[Diagnostic]:
        return self.reflection.lacking_values(self.names.reachable(self.module.entry_points.values()))

    @cached_property
    def undeclared(self) -> dict[Diagnostic, list[tree.Name]]:
        """One for each name, at its first use, with all its uses."""
        uses: dict[str, list[tree.Name]] = {}
        owners: dict[str, tree.Item] = {}
        for item, names in self.names.free.items():
            for name in names:
                if (
                    name.text not in self.module.named
                    and name not in self.names.unread
                    and not is_predeclared(name.text)
                ):
                    uses.setdefault(name.text, []).append(name)
                    owners.setdefault(name.text, item)
        found = {}
        for text, names in islice(uses.items(), MAX_MISTAKES):
            at = self.module.locate(tree.Node(names[0].start, names[0].name_end))
            found[Diagnostic(f"`{text}` is not declared{self._advice(names, owners[text], at)}", at)] = names
        return found

    def _advice(self, uses: list[tree.Name], owner: tree.Item, at: Location) -> str:
        name = uses[0].text
        roles = self._roles_in(owner)
        role = max((roles.get(use, Role.VALUE) for use in uses), key=lambda role: role.value)
        if known := how_to_declare(name, role, self.context):
            return f"; {known}"
        locals_ = {node.name: node for node in tree.walk(owner) if isinstance(node, tree.Variable | tree.Member)}
        if name in locals_ and isinstance(owner, tree.Function):
            return (
                f" here; the one at {self.module.locate(locals_[name]).seen_from(at)} comes later, or in another block"
            )
        if name in _FOREIGN:
            return f"; WGSL calls it `{_FOREIGN[name]}`"
        near = nearest_name(name, sorted(self._candidates(role, locals_)), LEAST_LIKENESS)
        # A host's constants differ as little as TILE_M and TILE_N.
        may_be_hosts = role is not Role.OBJECT and (name.isupper() or (role is Role.VALUE and near not in locals_))
        if near and not may_be_hosts:
            return f"; did you mean `{near}`?"
        if role is Role.OBJECT or (role is Role.CALLED and not name.isupper()):
            supply = "if the host joins another file to this one, name that file with --prelude"
        else:
            supply = f"if the host supplies it, {missing_value(name)}"
        return f"; {supply}" + (f"; or did you mean `{near}`?" if near else "")

    def _candidates(self, role: Role, locals_: Iterable[str]) -> list[str]:
        types = [*TYPE_NAMES, *(n for n, d in self.module.named.items() if isinstance(d, tree.Alias | tree.Struct))]
        if role is Role.TYPE:
            return types
        if role is Role.CALLED:
            return [*types, *BUILTIN_FUNCTIONS, *(function.name for function in self.module.functions)]
        return [*locals_, *(variable.name for variable in self.module.variables), "true", "false"]


def _roles(item: tree.Item) -> dict[tree.Node, Role]:
    """Of the names that are not plain values."""
    roles: dict[tree.Node, Role] = {}
    for node in tree.walk(item):
        match node:
            case tree.Call():
                roles[node.callee] = Role.CALLED
            case tree.Field(base=part) | tree.Index(base=part) | tree.Unary(operator="&" | "*", operand=part):
                roles[part] = Role.OBJECT
            case tree.Assignment(target=tree.Name() as part) | tree.Increment(target=part):
                roles[part] = Role.OBJECT
            case tree.Variable(type=tree.Name() as part) | tree.Member(type=part) | tree.Alias(type=part):
                roles[part] = Role.TYPE
            case tree.Function(result=tree.Name() as part):
                roles[part] = Role.TYPE
            case tree.Name():
                for position, part in enumerate(node.template):
                    if not takes_count(node.text, position) and not takes_word(node.text, position):
                        roles[part] = Role.TYPE
    return roles


def _is_same_place(a: Location, b: Location) -> bool:
    return (a.path, a.line, a.column) == (b.path, b.line, b.column)


def _line(diagnostic: Diagnostic) -> tuple[str, int]:
    return (diagnostic.location.path, diagnostic.location.line) if diagnostic.location else ("", 0)
