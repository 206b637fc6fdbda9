"""From a user's file to plain WGSL that can be reflected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Location
from gpuprof.wgsl.declarations import Module
from gpuprof.wgsl.passes.params import apply_params
from gpuprof.wgsl.passes.rewrites import hoist_directives
from gpuprof.wgsl.passes.unroll import unroll_loops
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.imports import link
from gpuprof.wgsl.semantics.accesses import Access, accesses
from gpuprof.wgsl.semantics.features import feature_uses
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.values import Value


@dataclass(frozen=True)
class Shader:
    path: Path
    module: Module
    overrides: Mapping[str, Value]

    @cached_property
    def reflection(self) -> Reflection:
        return Reflection(self.module, self.overrides)

    @property
    def entry_points(self) -> list[str]:
        return list(self.module.entry_points)

    @property
    def plain_functions(self) -> list[str]:
        return [f.name for f in self.module.of_kind("fn") if f.name not in self.module.entry_points]

    @property
    def features(self) -> dict[str, Location]:
        """Each optional feature that it needs, with its first use."""
        return {feature: self.module.locate(index) for feature, index in feature_uses(self.module).items()}

    @property
    def uses_f16(self) -> bool:
        return bool({"f16", "quantizeToF16", "pack2x16float", "unpack2x16float"}.intersection(self.module.tokens.texts))

    @property
    def uses_subgroup_ids(self) -> bool:
        return bool({"subgroup_id", "num_subgroups"}.intersection(self.module.tokens.texts))

    @property
    def has_loops(self) -> bool:
        return bool({"for", "while", "loop"}.intersection(self.module.tokens.texts))

    def has_field(self, name: str) -> bool:
        """Whether a variable or a struct's member has this name."""
        members = [member for struct in self.module.of_kind("struct") for member in struct.members]
        return any(declaration.name == name for declaration in [*self.module.of_kind("var"), *members])

    def locate(self, name: str) -> Location:
        return self.module.locate(self.module.named[name].at)

    def parameter_types(self, function: str) -> list[str]:
        return [str(self.reflection.type(parameter.type)) for parameter in self.module.named[function].members]

    def access(self, function: str, variable: str) -> Access:
        return accesses(self.module, function, variable)

    def with_module(self, module: Module) -> Shader:
        return self if module is self.module else Shader(self.path, module, self.overrides)

    @property
    def pipeline_constants(self) -> dict[str, float]:
        """An override that has an `@id` can be set by that number alone."""
        ids = {name: self.module.named[name].attributes.get("id") for name in self.overrides}
        return {
            str(self.reflection.integer(span)) if span else name: float(self.overrides[name])
            for name, span in ids.items()
        }


def load_shader(path: Path, context: Context, wanted_at: Location | None = None) -> Shader:
    source, originals = link(path, context, wanted_at)
    module = Module(source)
    # `push_constant` is the older name of `immediate`.
    old = [d.template for d in module.of_kind("var") if module.space(d) == "push_constant"]
    module = hoist_directives(module.edited([module.replace(span, "immediate") for span in old]))
    module, overrides = apply_params(module, context, originals)
    return Shader(path, unroll_loops(module, overrides), overrides)
