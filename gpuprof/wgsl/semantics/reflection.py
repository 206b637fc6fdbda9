"""What a module asks of the host: bindings with their types, and entry points with their sizes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from gpuprof.errors import Error, Location
from gpuprof.wgsl.constants import Constant, NotConstant, evaluate
from gpuprof.wgsl.declarations import Declaration, Module
from gpuprof.wgsl.preprocess.advice import missing_value
from gpuprof.wgsl.semantics.types import (
    SCALAR_DTYPES,
    Array,
    Matrix,
    Sampler,
    Scalar,
    Struct,
    Texture,
    Type,
    Vector,
    round_up,
)
from gpuprof.wgsl.values import Value

# Of types and constants defined by one another. WGSL itself promises 15 levels of types.
MAX_DEFINITION_DEPTH = 60
# Each is a separate array on the host, and nested structs can double them at every level.
MAX_STRUCT_FIELDS = 4096

_SHORT = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}
_VECTOR_OR_MATRIX = re.compile(r"(?:vec([234])|mat([234])x([234]))([fhiu]?)")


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
    def __init__(self, module: Module, overrides: Mapping[str, Value] | None = None) -> None:
        self.module = module
        self.overrides = overrides or {}
        self._constants: dict[str, Constant] = {}
        self._types: dict[str, Type] = {}
        self._fields: dict[str, int] = {}
        self._depth = 0

    @cached_property
    def resources(self) -> dict[str, Declaration]:
        spaces = ("storage", "uniform", "immediate", "")
        return {d.name: d for d in self.module.of_kind("var") if self.module.space(d) in spaces}

    def used_by(self, function: str) -> tuple[Variable, ...]:
        used = set(self.module.reachable(function))
        return tuple(self.variable(name) for name, declaration in self.resources.items() if declaration in used)

    def sampled_with(self, function: str, sampler: str) -> tuple[Variable, ...]:
        """The textures that a function, or one that it calls, reads through a sampler."""
        return tuple(v for v in self.used_by(function) if isinstance(v.type, Texture) and not v.type.access)

    def variable(self, name: str) -> Variable:
        module, declaration = self.module, self.resources[name]
        space, at = module.space(declaration), module.locate(declaration.at)
        if space != "immediate" and not {"group", "binding"} <= declaration.attributes.keys():
            raise Error(f'"{name}" needs @group and @binding', at)
        group, binding = (self._attribute(declaration, key) or 0 for key in ("group", "binding"))
        if space:
            writable = "read_write" in module.text(declaration.template)
            return Variable(name, space, self.type(declaration.type), writable, group, binding, at)
        handle = self._handle(declaration.type, at)
        return Variable(name, "", handle, isinstance(handle, Texture) and "write" in handle.access, group, binding, at)

    def workgroup_variables(self, function: str) -> list[Declaration]:
        return [d for d in self.module.reachable(function) if d.kind == "var" and self.module.space(d) == "workgroup"]

    def workgroup_size(self, entry: Declaration) -> tuple[int, int, int]:
        span = entry.attributes.get("workgroup_size")
        sizes = [self.integer(item) for item in self.module.tokens.split_list(span.start, span.stop)] if span else []
        if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
            raise Error(f'"{entry.name}" needs a @workgroup_size of at least 1', self.module.locate(entry.at))
        x, y, z = [*sizes, 1, 1][:3]
        return x, y, z

    def entry_point(self, name: str) -> EntryPoint:
        module, entry = self.module, self.module.entry_points[name]
        for used in module.reachable(name):
            if used.kind == "override" and not used.value:
                self.constant(used.name, used.at)
        memory = sum(round_up(self.type(d.type).size, 16) for d in self.workgroup_variables(name))
        return EntryPoint(name, self.workgroup_size(entry), memory, self.used_by(name), module.locate(entry.at))

    def integer(self, span: range) -> int:
        value = self.evaluate(span).value
        if not isinstance(value, int) or value < 0:
            raise Error(f"expected a whole number, not {value}", self.module.locate(span.start))
        return value

    def evaluate(self, span: range) -> Constant:
        try:
            with self._deeper(span.start):
                tokens = self.module.tokens.items[span.start : span.stop]
                return evaluate(tokens, lambda name: self.constant(name, span.start))
        except NotConstant as error:
            raise Error(
                f"cannot evaluate `{self.module.text(span)}`: {error}", self.module.locate(span.start)
            ) from None

    def constant(self, name: str, used_at: int) -> Constant:
        if name not in self._constants:
            declaration = self.module.named.get(name)
            if name in self.overrides:
                found = Constant.of(self.overrides[name])
            elif declaration and declaration.kind in ("const", "override") and declaration.value:
                found = self.evaluate(declaration.value)
            else:
                raise Error(f'"{name}" has no value; {missing_value(name)}', self.module.locate(used_at))
            if declaration and declaration.type and isinstance(scalar := self.type(declaration.type), Scalar):
                found = Constant(float(found.value) if scalar.name[0] == "f" else found.value, scalar.name)
            self._constants[name] = found
        return self._constants[name]

    def type(self, span: range) -> Type:
        name, arguments = self._template(span)
        with self._deeper(span.start):
            if (declaration := self.module.named.get(name)) and declaration.kind in ("alias", "struct"):
                if name not in self._types:
                    is_alias = declaration.kind == "alias"
                    self._types[name] = self.type(declaration.value) if is_alias else self._struct(declaration)
                return self._types[name]
            if name in SCALAR_DTYPES:
                return Scalar(name)
            element = self.type(arguments[0]) if arguments else None
            if name == "array" and element:
                return Array(element, self.integer(arguments[1]) if len(arguments) > 1 else None)
            if name == "atomic" and isinstance(element, Scalar):
                return Scalar(element.name, atomic=True)
            if match := _VECTOR_OR_MATRIX.fullmatch(name):
                element = Scalar(_SHORT[match[4]]) if match[4] else element
                if isinstance(element, Scalar):
                    column = Vector(element, int(match[1] or match[3]))
                    return column if match[1] else Matrix(column, int(match[2]))
        if name in ("atomic", "buffer"):  # Dawn has more of these than WGSL's standard does.
            raise Error(f"gpuprof cannot lay out the type `{self.module.text(span)}`", self.module.locate(span.start))
        raise Error(f"unknown type `{self.module.text(span)}`", self.module.locate(span.start))

    def _template(self, span: range) -> tuple[str, list[range]]:
        tokens = self.module.tokens
        return tokens[span.start].text, tokens.split_list(span.start + 2, span.stop - 1, templates=True)

    def _attribute(self, declaration: Declaration, key: str) -> int | None:
        span = declaration.attributes.get(key)
        return self.integer(self.module.tokens.split_list(span.start, span.stop)[0]) if span else None

    def _struct(self, declaration: Declaration) -> Struct:
        fields = [
            (member.name, self.type(member.type), self._attribute(member, "align"), self._attribute(member, "size"))
            for member in declaration.members
        ]
        count = 0
        for _, type_, _, _ in fields:
            while isinstance(type_, Array):
                type_ = type_.element
            count += self._fields[type_.name] if isinstance(type_, Struct) else 1
        if not 0 < count <= MAX_STRUCT_FIELDS:
            raise Error(f"a struct needs 1 to {MAX_STRUCT_FIELDS} fields in all", self.module.locate(declaration.at))
        self._fields[declaration.name] = count
        return Struct.lay_out(declaration.name, fields)

    def _handle(self, span: range, at: Location) -> Texture | Sampler:
        name, arguments = self._template(span)
        if (alias := self.module.named.get(name)) and alias.kind == "alias":
            with self._deeper(span.start):
                return self._handle(alias.value, at)
        if name in ("sampler", "sampler_comparison"):
            return Sampler(name == "sampler_comparison")
        if name.startswith("texture_storage_") and len(arguments) == 2:
            texel, access = (self.module.text(argument) for argument in arguments)
            return Texture(texel, access, name.removeprefix("texture_storage_"))
        if name.startswith("texture_depth_"):
            return Texture("f32", "", name.removeprefix("texture_depth_"), depth=True)
        if name.startswith("texture_"):
            return Texture(str(self.type(arguments[0])) if arguments else "f32", "", name.removeprefix("texture_"))
        raise Error(f"gpuprof cannot bind a `{name}`; it binds buffers, textures and samplers", at)

    @contextmanager
    def _deeper(self, index: int) -> Iterator[None]:
        if self._depth > MAX_DEFINITION_DEPTH:
            message = f"this definition is circular, or nested over {MAX_DEFINITION_DEPTH} deep"
            raise Error(message, self.module.locate(index))
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
