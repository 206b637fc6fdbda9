"""The conversions that WGSL makes unasked, which are those of abstract numbers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from gpuprof.wgsl.semantics.types import ABSTRACT_FLOAT, ABSTRACT_INT, F32, I32, AnyType, Array, Scalar, Struct, Vector

FLOATS = frozenset(("abstract-float", "f32", "f16", "f64"))
SIGNED_INTEGERS = frozenset(("abstract-int", "i32", "i64", "i16"))
INTEGERS = SIGNED_INTEGERS | {"u32", "u64", "u16"}
ABSTRACT = frozenset(("abstract-int", "abstract-float"))


class Mismatch(Exception):
    """Types that do not fit. The message is for the user."""


def split_result(function: str, type_: Scalar | Vector) -> Struct:
    """What `frexp` or `modf` returns."""
    name = f"__{function}_result_{type_}"
    if function == "modf":
        return Struct.lay_out(name, [("fract", type_, None, None), ("whole", type_, None, None)])
    exponent = shaped_like(type_, ABSTRACT_INT if scalar_of(type_) == ABSTRACT_FLOAT else I32)
    return Struct.lay_out(name, [("fract", type_, None, None), ("exp", exponent, None, None)])


def _is_split_result(type_: Struct) -> bool:
    return type_.name.startswith(("__frexp_", "__modf_"))


def shaped_like(type_: Scalar | Vector, scalar: Scalar) -> Scalar | Vector:
    return Vector(scalar, type_.count) if isinstance(type_, Vector) else scalar


def scalar_of(type_: AnyType) -> Scalar | None:
    """The one kind of number that a type is made of, if there is one."""
    while isinstance(type_, Vector | Array):
        type_ = type_.element
    if isinstance(type_, Struct) and _is_split_result(type_):
        return scalar_of(type_.members[0].type)
    return type_ if isinstance(type_, Scalar) else None


def with_scalar(type_: AnyType, scalar: Scalar) -> AnyType:
    if isinstance(type_, Vector | Array):
        return replace(type_, element=with_scalar(type_.element, scalar))  # type: ignore[arg-type]
    if isinstance(type_, Struct) and _is_split_result(type_):
        part = type_.members[0].type
        assert isinstance(part, Scalar | Vector)
        return split_result(type_.name.split("_")[2], shaped_like(part, scalar))
    return scalar if isinstance(type_, Scalar) else type_


def loaded(type_: AnyType) -> AnyType:
    """What an atomic holds. wgpu lets one be read and assigned as any variable is."""
    if isinstance(type_, Vector) and type_.element.atomic:
        return Vector(Scalar(type_.element.name), type_.count)
    return Scalar(type_.name) if isinstance(type_, Scalar) and type_.atomic else type_


def concrete(type_: AnyType) -> AnyType:
    """What an abstract type becomes when nothing asks for another."""
    scalar = scalar_of(type_)
    if scalar is None or scalar.name not in ABSTRACT:
        return type_
    return with_scalar(type_, I32 if scalar == ABSTRACT_INT else F32)


def converts(given: AnyType, wanted: AnyType) -> bool:
    if given is wanted or given == wanted:
        return True
    old = scalar_of(given)
    new = scalar_of(wanted)
    if old is None or new is None or new.atomic:
        return False
    widens = new.name != "bool" if old == ABSTRACT_INT else old == ABSTRACT_FLOAT and new.name in FLOATS
    return widens and with_scalar(given, new) == wanted


def common(types: Iterable[AnyType]) -> AnyType | None:
    """The type to which they all convert."""
    best = None
    for type_ in types:
        if best is None or converts(best, type_):
            best = type_
        elif not converts(type_, best):
            return None
    return best


def listed(types: Iterable[AnyType]) -> str:
    """For a message."""
    *first, last = [described(type_) for type_ in types] or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def described(type_: AnyType) -> str:
    return {ABSTRACT_INT: "an integer", ABSTRACT_FLOAT: "a float"}.get(type_, str(type_))  # type: ignore[arg-type]
