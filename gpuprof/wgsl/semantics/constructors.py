"""The types of `vec3f(...)`, `array(...)` and every other call of a type."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.wgsl.semantics.conversions import Mismatch, common, converts, listed, scalar_of, with_scalar
from gpuprof.wgsl.semantics.overloads import Overload
from gpuprof.wgsl.semantics.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    VOID,
    AnyType,
    Array,
    Collection,
    Matrix,
    Record,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    Unknown,
    Vector,
)


def infer(name: str, arguments: Sequence[AnyType]) -> AnyType:
    """The type that `vec3`, `mat2x2` or `array` stands for, with these arguments. Raises Mismatch."""
    if name == "array":
        element = common(arguments)
        if element is not None:
            count = len(arguments)
            return Array(element, count) if isinstance(element, Type) else Collection(name, element, count)
    else:
        least = ABSTRACT_FLOAT if name.startswith("mat") else ABSTRACT_INT
        scalars = [scalar_of(argument) or VOID for argument in arguments]
        scalar = common([least, *scalars]) or common(scalars)
        if isinstance(scalar, Scalar):
            return (
                Matrix(Vector(scalar, int(name[5])), int(name[3])) if name[0] == "m" else Vector(scalar, int(name[3]))
            )
    raise Mismatch(f"`{name}` cannot take {listed(arguments)}")


def construct(type_: AnyType, arguments: Sequence[AnyType]) -> Overload:
    """Raises Mismatch."""
    if not arguments or _is_conversion(type_, arguments):
        return Overload(tuple(arguments), type_)
    parameters = _parameters(type_, arguments)
    if len(parameters) != len(arguments):
        raise Mismatch(f"`{type_}` cannot be made from {listed(arguments[:8])}")
    for argument, parameter in zip(arguments, parameters, strict=True):
        if not isinstance(parameter, Unknown) and not converts(argument, parameter):
            raise Mismatch(f"`{type_}` takes {parameter} where it is given {listed([argument])}")
    return Overload(tuple(parameters), type_)


def _is_conversion(type_: AnyType, arguments: Sequence[AnyType]) -> bool:
    """As from `vec2u` to `vec2f`."""
    scalar = scalar_of(type_)
    if len(arguments) != 1 or scalar is None or not isinstance(type_, Scalar | Vector | Matrix):
        return False
    return with_scalar(arguments[0], scalar) == type_


def _parameters(type_: AnyType, arguments: Sequence[AnyType]) -> list[AnyType]:
    """Too few or too many, if the arguments are."""
    count = len(arguments)
    match type_:
        case Vector(scalar, length):
            given = sum(argument.count if isinstance(argument, Vector) else 1 for argument in arguments)
            parts: list[AnyType] = [Vector(scalar, a.count) if isinstance(a, Vector) else scalar for a in arguments]
            return parts if given in (1, length) else []
        case Matrix(column, int(columns)):
            return [column] * columns if count == columns else [column.element] * (columns * column.count)
        case Array(element, length) | Collection(_, element, length):
            return [element] * count if count == length else []
        case Struct():
            return [member.type for member in type_.members]
        case Record():
            return list(type_.members.values())
        case SubgroupMatrix(_, element):
            return [element] if element.size > 1 else list(arguments)
    return []
