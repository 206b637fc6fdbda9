"""The bytes of an `[args]` uniform, for each step."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuprof.errors import Diagnostic, Error, Location, did_you_mean
from gpuprof.kernel.configuration import ARGS_PREFIX, Scope
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.guessed_values import PADDING
from gpuprof.kernel.model import Arg, ArgValue
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Sampler, Scalar, Struct, Texture, Type, round_up, runtime_array

MAX_TABLE_BYTES = 256 * 2**20
# WebGPU's limit on a uniform buffer.
MAX_ARGUMENT_BYTES = 65_536

_CODES = {"f32": "<f", "f16": "<e", "f64": "<d", "i32": "<i", "u32": "<I", "i64": "<q", "u64": "<Q", "bool": "<I"}


@dataclass(frozen=True)
class _Field:
    name: str
    offset: int
    scalar: str
    expression: Expression

    def write(self, into: bytearray, base: int, scope: Scope) -> None:
        value = self.expression.number(scope)
        try:
            if self.scalar[0] != "f" and value != int(value):
                raise OverflowError
            struct.pack_into(
                _CODES[self.scalar], into, base + self.offset, value if self.scalar[0] == "f" else int(value)
            )
        except (struct.error, OverflowError, ValueError):
            step = f" at step {scope['step']}" if "step" in scope else ""
            raise Error(
                f"{self.name} is {value}{step}, which does not fit in {self.scalar}", self.expression.at
            ) from None


def _overridden(name: str, fields: list[_Field], scope: Scope, at: Location) -> list[_Field]:
    """A param called `args.shape.rows` replaces whatever the manifest gives that field."""
    labels = [ARGS_PREFIX + field.name for field in fields]
    for key in scope:
        if re.split(r"[.\[]", key)[:2] == ["args", name] and key not in labels:
            raise Error(f'no uniform value "{key}"{did_you_mean(key, labels)}', at)
    pairs = zip(labels, fields, strict=True)
    return [replace(field, expression=Expression(scope[key], at)) if key in scope else field for key, field in pairs]


class Argument:
    def __init__(self, name: str, variable: Variable, arg: Arg | None, scope: Scope) -> None:
        type_ = variable.type
        self.at = arg.at if arg else variable.location
        if isinstance(type_, Texture | Sampler) or variable.writable or runtime_array(type_):
            raise Error(f'"{name}" is not a uniform; list it under [buffers]', self.at)
        if type_.size > MAX_ARGUMENT_BYTES:
            raise Error(f'"{name}" has {type_.size:,} bytes, too many for [args]; list it under [buffers]', self.at)
        self.name = name
        self.type = type_
        self.scope = scope
        self.size_bytes = round_up(type_.size, 4)
        # The fields that have no value, which whoever binds it must refuse.
        self.lacking: list[Diagnostic] = []
        self.fields = list(self._fields(name, name, type_, 0, arg.value if arg else None, self.at))
        if not self.lacking:
            self.fields = _overridden(name, self.fields, scope, self.at)
        self.changes = any("step" in field.expression.names for field in self.fields)

    def rows(self, steps: int) -> bytes:
        """One row if nothing depends on `step`, and else a row for each step."""
        changing = [field for field in self.fields if "step" in field.expression.names]
        row = bytearray(self.size_bytes)
        for field in self.fields:
            if field not in changing:
                field.write(row, 0, self.scope)
        if not changing:
            return bytes(row)
        if steps * self.size_bytes > MAX_TABLE_BYTES:
            raise Error(f'"{self.name}" at each of {steps:,} steps is over {MAX_TABLE_BYTES // 2**20} MiB', self.at)
        table = row * steps
        scope = dict(self.scope)
        for step in range(steps):
            scope["step"] = step
            for field in changing:
                field.write(table, step * self.size_bytes, scope)
        return bytes(table)

    def _fields(
        self, label: str, name: str, type_: Type, offset: int, value: ArgValue | None, at: Location
    ) -> Iterator[_Field]:
        if isinstance(type_, Struct):
            given = {} if value is None else value
            if not isinstance(given, dict):
                raise Error(f"{label} is a struct, so it needs a table of its fields", at)
            names = [member.name for member in type_.members]
            for key, item in given.items():
                if key not in names:
                    where = item.at if isinstance(item, Expression) else at
                    raise Error(f'no field "{key}" in struct {type_.name}{did_you_mean(key, names)}', where)
            for m in type_.members:
                yield from self._fields(f"{label}.{m.name}", m.name, m.type, offset + m.offset, given.get(m.name), at)
            return
        if value is None:
            if name not in self.scope and name != "step":
                if not PADDING.fullmatch(name):
                    text = f'{label} has no value; add a param "{name}", or give it under [args]'
                    self.lacking.append(Diagnostic(text, at))
                return
            value = Expression(name, at)
        if isinstance(type_, Scalar):
            if not isinstance(value, Expression):
                raise Error(f"{label} is {type_}, so it needs one number or expression", at)
            yield _Field(label, offset, type_.name, value)
            return
        count = type_.count or 0
        items = (value,) * count if isinstance(value, Expression) else value
        if isinstance(items, tuple) and len(items) > count and not isinstance(type_.element, Scalar | Struct):
            each = len(items) // count  # A matrix, or an array of vectors, written flat.
            items = tuple(items[start : start + each] for start in range(0, len(items), each))
        if not isinstance(items, tuple) or len(items) != count:
            raise Error(f"{label} is {type_}, so it needs a list of {count}", at)
        for index, item in enumerate(items):
            yield from self._fields(f"{label}[{index}]", name, type_.element, offset + index * type_.stride, item, at)
