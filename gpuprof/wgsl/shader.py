"""From a user's file to plain WGSL that can be reflected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Location
from gpuprof.wgsl.constants import Value
from gpuprof.wgsl.declarations import Module
from gpuprof.wgsl.directives import Context
from gpuprof.wgsl.imports import link
from gpuprof.wgsl.params import apply_params
from gpuprof.wgsl.reflection import Reflection
from gpuprof.wgsl.rewrites import hoist_directives
from gpuprof.wgsl.unroll import unroll_loops


@dataclass(frozen=True)
class Shader:
    path: Path
    module: Module
    overrides: Mapping[str, Value]

    @cached_property
    def reflection(self) -> Reflection:
        return Reflection(self.module, self.overrides)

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
    module, originals = link(path, context, wanted_at)
    # `push_constant` is the older name of `immediate`.
    old = [d.template for d in module.of_kind("var") if module.space(d) == "push_constant"]
    module = hoist_directives(module.edited([module.replace(span, "immediate") for span in old]))
    module, overrides = apply_params(module, context, originals)
    return Shader(path, unroll_loops(module, overrides), overrides)
