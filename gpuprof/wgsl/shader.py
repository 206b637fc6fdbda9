"""From a user's file to plain WGSL, and the questions that a plan may ask of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.wgsl.mistakes import Mistakes
from gpuprof.wgsl.passes.params import apply_params
from gpuprof.wgsl.passes.rewrites import Pass, normalize
from gpuprof.wgsl.passes.unroll import unroll_loops
from gpuprof.wgsl.passes.widths import apply_width
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.hosts import is_host, split_line
from gpuprof.wgsl.preprocess.imports import link
from gpuprof.wgsl.preprocess.missing import Unfilled, is_stand_in
from gpuprof.wgsl.semantics.accesses import Access
from gpuprof.wgsl.semantics.features import builtin_values, directive_words, feature_uses
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.parser import parse
from gpuprof.wgsl.syntax.rewriting import Rewrite

_PARTLY_READ = (
    "the string was read up to here; if the program adds the rest with code, save what it builds as a .wgsl file"
)
_F16_FUNCTIONS = ("quantizeToF16", "pack2x16float", "unpack2x16float")


@dataclass(frozen=True)
class Shader:
    path: Path
    reflection: Reflection
    # Of the declarations that linking renamed.
    former_names: Collection[str] = ()

    @property
    def module(self) -> tree.Module:
        return self.reflection.module

    @property
    def entry_points(self) -> list[str]:
        return list(self.module.entry_points)

    @property
    def plain_functions(self) -> list[str]:
        return [function.name for function in self.module.functions if function.name not in self.module.entry_points]

    @cached_property
    def features(self) -> dict[str, Location]:
        """Each optional feature that it needs, with one use of it."""
        return {feature: self.module.locate(node) for feature, node in feature_uses(self.reflection).items()}

    @property
    def uses_f16(self) -> bool:
        packs = any(name.text in _F16_FUNCTIONS for name in self.reflection.names.undeclared())
        return packs or "f16" in directive_words(self.module, "enable")

    @property
    def uses_subgroup_ids(self) -> bool:
        return any(member.builtin in ("subgroup_id", "num_subgroups") for member in builtin_values(self.module))

    @cached_property
    def has_loops(self) -> bool:
        statements = (node for function in self.module.functions for node in tree.statements(function.body))
        return any(isinstance(node, tree.For | tree.While | tree.Loop) for node in statements)

    @cached_property
    def pipeline_constants(self) -> dict[str, float]:
        """An override that has an `@id` can be set by that number alone."""
        constants = {}
        for name, value in self.reflection.overrides.items():
            number = self.reflection.number_in(self.module.named[name], "id")
            constants[name if number is None else str(number)] = float(value)
        return constants

    @property
    def settable_names(self) -> set[str]:
        """Of the constants that a param would set, also as they were called before linking."""
        return {v.name for v in self.module.variables if v.kind is not tree.Kind.VAR} | set(self.former_names)

    def has_field(self, name: str) -> bool:
        """Whether a variable or a struct's member has this name."""
        variables = [variable for variable in self.module.variables if variable.kind is tree.Kind.VAR]
        members = [member for struct in self.module.structs for member in struct.members]
        return any(declaration.name == name for declaration in (*variables, *members))

    def locate(self, name: str) -> Location:
        return self.module.locate(self.module.named[name])

    def parameter_types(self, name: str) -> list[str]:
        function = self.module.named[name]
        assert isinstance(function, tree.Function)
        return [str(self.reflection.type_of(parameter)) for parameter in function.parameters]

    def access(self, function: str, variable: str) -> Access:
        return self.reflection.accesses.access(self.module.named[function], self.module.named[variable])

    def changes_by(self, passes: Sequence[Pass]) -> tuple[Rewrite, list[Pass]]:
        """They all work on one tree, as their changes nest. Also returns those that changed something."""
        rewrite = Rewrite(self.module)
        applied = []
        for each in passes:
            before = len(rewrite)
            each.add_changes(self.reflection, rewrite)
            if len(rewrite) > before:
                applied.append(each)
        return rewrite, applied


def load_shader(path: Path, context: Context, wanted_at: Location | None = None) -> Shader:
    try:
        source, originals = link(path, context, wanted_at)
    except Unfilled as unfilled:
        raise Error.of([*unfilled.diagnostics, *_also_missing(unfilled, context)]) from None
    try:
        module = parse(source)
    except Error as error:
        if not is_host(split_line(path)[0]):
            raise
        end = source.locate(len(source.text.rstrip()) - 1)
        raise Error.of([error.diagnostic, Diagnostic(_PARTLY_READ, end, "warning")]) from None
    reflection = apply_params(Reflection(normalize(module).apply()), context, originals)
    reflection = apply_width(reflection, context)
    try:
        return Shader(path, unroll_loops(reflection), originals.values())
    except Error as error:
        # No compiler will see it, and the reason may be a name that has no value yet.
        raise Error.of(Mistakes(reflection, context).with_compilers(error.diagnostic)) from None


def _also_missing(unfilled: Unfilled, context: Context) -> list[Diagnostic]:
    """The values that the WGSL itself lacks, unless a placeholder might declare them."""
    try:
        reflection = apply_params(Reflection(parse(unfilled.source)), context, unfilled.originals)
    except Error:
        return []
    declared = [*reflection.module.named, *reflection.names.local_words]
    if reflection.module.problems or any(map(is_stand_in, declared)):
        return []
    mistakes = Mistakes(reflection, context)
    undeclared = [found for found, uses in mistakes.undeclared.items() if not is_stand_in(uses[0].text)]
    return [*undeclared, *mistakes.valueless_overrides()]
