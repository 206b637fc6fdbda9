"""What a module asks of the host: bindings with their types, and entry points with their sizes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.wgsl.semantics.accesses import Accesses
from gpuprof.wgsl.semantics.constants import no_value
from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.semantics.typer import Typer
from gpuprof.wgsl.semantics.types import (
    AnyType,
    Collection,
    Record,
    Sampler,
    Struct,
    Texture,
    Type,
    Unknown,
    innermost,
    round_up,
)
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.rewriting import Rewrite
from gpuprof.wgsl.values import Value

# Each is a separate array on the host, and nested structs can double them at every level.
MAX_STRUCT_FIELDS = 4096

_RESOURCE_SPACES = ("storage", "uniform", "immediate", "")


@dataclass(frozen=True)
class Variable:
    """A resource. `space` is storage, uniform, immediate, or empty for a texture or a sampler."""

    name: str
    space: str
    type: Type | Texture | Sampler
    writable: bool
    group: int
    binding: int
    location: Location


@dataclass(frozen=True)
class EntryPoint:
    name: str
    workgroup_size: tuple[int, int, int]
    workgroup_bytes: int
    variables: tuple[Variable, ...]
    location: Location

    @property
    def invocations(self) -> int:
        x, y, z = self.workgroup_size
        return x * y * z


class Reflection:
    """A module with all that is known of it. Where an answer needs a type that is unknown, an Error says why it is."""

    def __init__(self, module: tree.Module, overrides: Mapping[str, Value] | None = None) -> None:
        self.module = module
        self.overrides = overrides or {}
        self._reached: dict[str, list[tree.Declaration]] = {}

    @cached_property
    def names(self) -> Names:
        return Names(self.module)

    @cached_property
    def typer(self) -> Typer:
        return Typer(self.names, self.overrides)

    @cached_property
    def accesses(self) -> Accesses:
        return Accesses(self.typer)

    @cached_property
    def resources(self) -> dict[str, tree.Variable]:
        return {v.name: v for v in self.module.variables if v.kind is tree.Kind.VAR and v.space in _RESOURCE_SPACES}

    def after(self, rewrite: Rewrite) -> Reflection:
        return Reflection(rewrite.apply(), self.overrides) if rewrite else self

    def with_overrides(self, overrides: Mapping[str, Value]) -> Reflection:
        if not overrides:
            return self
        changed = Reflection(self.module, overrides)
        changed.names = self.names
        return changed

    def reached_by(self, function: str) -> list[tree.Declaration]:
        """The function, and all that it uses at any remove. Each comes after what it uses."""
        if function not in self._reached:
            self._reached[function] = self.names.reachable([self.module.named[function]])
        return self._reached[function]

    def used_by(self, function: str) -> tuple[Variable, ...]:
        used = set(self.reached_by(function))
        return tuple(self.variable(name) for name, declaration in self.resources.items() if declaration in used)

    def sampled_with(self, function: str, sampler: str) -> tuple[Variable, ...]:
        """The textures that a function, or one that it calls, reads through a sampler."""
        textures = self.accesses.sampled_with(self.module.named[function], self.module.named[sampler])
        return tuple(variable for variable in self.used_by(function) if self.resources[variable.name] in textures)

    def variable(self, name: str) -> Variable:
        declaration = self.resources[name]
        at = self.module.locate(declaration)
        slot = self.slot(declaration)
        if slot is None and declaration.space != "immediate":
            raise Error(f'"{name}" needs @group and @binding', at)
        group, binding = slot or (0, 0)
        type_, _, memory = self.typer.facts.declared[declaration]
        if isinstance(type_, Texture | Sampler):
            return Variable(
                name, "", type_, isinstance(type_, Texture) and type_.access not in ("", "read"), group, binding, at
            )
        type_ = _obstacle(type_)
        if not isinstance(type_, Unknown) and not (declaration.space and isinstance(type_, Type)):
            raise Error(f"gpuprof cannot bind a `{type_}`; it binds buffers, textures and samplers", at)
        type_ = self.layout_of(declaration)
        if isinstance(element := innermost(type_), Struct) and element.field_count > MAX_STRUCT_FIELDS:
            raise Error(f"a struct in a buffer may have {MAX_STRUCT_FIELDS} fields in all", at)
        return Variable(name, declaration.space, type_, bool(memory and memory.writable), group, binding, at)

    def slot(self, variable: tree.Variable) -> tuple[int, int] | None:
        """Its group and its binding."""
        group = self.number_in(variable, "group")
        binding = self.number_in(variable, "binding")
        return None if group is None or binding is None else (group, binding)

    def workgroup_variables(self, function: str) -> list[tree.Variable]:
        return [d for d in self.reached_by(function) if isinstance(d, tree.Variable) and d.space == "workgroup"]

    def workgroup_size(self, entry: tree.Function) -> tuple[int, int, int]:
        attribute = entry.attribute("workgroup_size")
        sizes = [self.integer(argument) for argument in attribute.arguments] if attribute else []
        if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
            raise self.module.error(entry, f'"{entry.name}" needs a @workgroup_size of at least 1')
        x, y, z = [*sizes, 1, 1][:3]
        return x, y, z

    def entry_point(self, name: str) -> EntryPoint:
        entry = self.module.entry_points[name]
        if lacking := self.lacking_values(self.reached_by(name)):
            raise Error.of(lacking)
        memory = sum(round_up(self.layout_of(variable).size, 16) for variable in self.workgroup_variables(name))
        return EntryPoint(name, self.workgroup_size(entry), memory, self.used_by(name), self.module.locate(entry))

    def lacking_values(self, declarations: list[tree.Declaration]) -> list[Diagnostic]:
        """Of the overrides that have no default, and that no param sets."""
        return [
            Diagnostic(no_value(d.name), self.module.locate(d))
            for d in sorted(declarations, key=lambda declaration: declaration.start)
            if isinstance(d, tree.Variable)
            and d.kind is tree.Kind.OVERRIDE
            and not d.value
            and d.name not in self.overrides
        ]

    def number_in(self, item: tree.Item, name: str) -> int | None:
        attribute = item.attribute(name)
        return self.integer(attribute.arguments[0]) if attribute and attribute.arguments else None

    def integer(self, expression: tree.Expression) -> int:
        if isinstance(count := self.typer.count(expression, 0), Unknown):
            raise self.module.error(*count.reason)
        return count

    def type_of(self, declaration: tree.Declaration) -> AnyType:
        """Of one of the module's own declarations, or of a parameter."""
        return self.typer.facts.declared[declaration].type

    def layout_of(self, declaration: tree.Declaration) -> Type:
        type_ = self.type_of(declaration)
        type_ = _obstacle(type_)
        if isinstance(type_, Unknown):
            raise self.module.error(*type_.reason)
        if not isinstance(type_, Type):
            raise self.module.error(declaration, f"gpuprof cannot lay out the type `{type_}`")
        return type_

    def inputs(self, entry: tree.Function) -> list[tuple[str, tree.Member]]:
        """Each parameter of an entry point, or each member of one that is a struct, and how its body spells that."""
        found: list[tuple[str, tree.Member]] = []
        for parameter in entry.parameters:
            type_ = self.type_of(parameter)
            struct = self.module.named.get(type_.name) if isinstance(type_, Struct | Record) else None
            if isinstance(struct, tree.Struct):
                found += ((f"{parameter.name}.{member.name}", member) for member in struct.members)
            else:
                found.append((parameter.name, parameter))
        return found


def _obstacle(type_: AnyType) -> AnyType:
    """The part of a struct or an array that keeps it from having a layout, or else the type itself."""
    while True:
        if isinstance(type_, Record) and type_.members:
            type_ = next(member for member in type_.members.values() if not isinstance(member, Type))
        elif isinstance(type_, Collection) and type_.keyword == "array":
            type_ = type_.element
        else:
            return type_
