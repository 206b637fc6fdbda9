"""The operators, and the builtin functions of numbers, with the types that each takes and returns.

A signature has a pattern for each argument. `S` is a scalar, `V` a vector, `T` either, and `2` a vector of that length.
All the `V` and `T` of a signature have one length. They are made of one kind of number, unless a pattern names its own,
as `T:bool` does; `int` is any integer.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuprof.wgsl.semantics.conversions import (
    ABSTRACT,
    FLOATS,
    INTEGERS,
    SIGNED_INTEGERS,
    Mismatch,
    common,
    converts,
    listed,
    scalar_of,
    split_result,
    with_scalar,
)
from gpuprof.wgsl.semantics.types import I32, VOID, AnyType, Matrix, Scalar, Vector

_BOOLS = frozenset(["bool"])
_NUMBERS = FLOATS | INTEGERS
_SIGNED = FLOATS | SIGNED_INTEGERS
_BITS = INTEGERS - ABSTRACT
# What an abstract number becomes, in the order of the specification's conversion ranks.
_PREFERENCE = [Scalar(name) for name in ("abstract-int", "i32", "u32", "abstract-float", "f32", "f16")]


class Overload(NamedTuple):
    """The types to which the arguments are converted, and that of the result."""

    parameters: tuple[AnyType, ...]
    result: AnyType


class _Signature(NamedTuple):
    kinds: frozenset[str]
    parameters: tuple[str, ...]
    result: str


_SIGNATURES: dict[str, list[_Signature]] = {}


def _define(names: str, kinds: frozenset[str], *signatures: str) -> list[str]:
    for name in names.split():
        for signature in signatures:
            parameters, _, result = signature.partition("->")
            _SIGNATURES.setdefault(name, []).append(_Signature(kinds, tuple(parameters.split()), result.strip()))
    return names.split()


_define("+ - * / %", _NUMBERS, "T T -> T", "V S -> V", "S V -> V")
_define("< > <= >=", _NUMBERS, "T T -> T:bool")
_define("== !=", _NUMBERS | _BOOLS, "T T -> T:bool")
_define("& |", INTEGERS | _BOOLS, "T T -> T")
_define("^", INTEGERS, "T T -> T")
_define("&& ||", _BOOLS, "S S -> S")
_define("<< >>", INTEGERS, "T T:u32 -> T")
_define("-", _SIGNED, "T -> T")
_define("!", _BOOLS, "T -> T")
_define("~", INTEGERS, "T -> T")

# A constant expression may call these.
CONSTANT_FUNCTIONS = frozenset([
    *_define("acos acosh asin asinh atan atanh ceil cos cosh degrees exp exp2 floor fract", FLOATS, "T -> T"),
    *_define("inverseSqrt log log2 radians round saturate sin sinh sqrt tan tanh trunc", FLOATS, "T -> T"),
    *_define("frexp modf", FLOATS, "T -> T"),
    *_define("atan2 pow step", FLOATS, "T T -> T"),
    *_define("fma smoothstep", FLOATS, "T T T -> T"),
    *_define("mix", FLOATS, "T T T -> T", "V V S -> V"),
    *_define("ldexp", FLOATS, "T T:i32 -> T"),
    *_define("quantizeToF16", frozenset(["f32"]), "T -> T"),
    *_define("abs", _NUMBERS, "T -> T"),
    *_define("sign", _SIGNED, "T -> T"),
    *_define("max min", _NUMBERS, "T T -> T"),
    *_define("clamp", _NUMBERS, "T T T -> T"),
    *_define("select", _NUMBERS | _BOOLS, "T T S:bool -> T", "V V V:bool -> V"),
    *_define("all any", _BOOLS, "T -> S"),
    *_define("length", FLOATS, "T -> S"),
    *_define("distance", FLOATS, "T T -> S"),
    *_define("dot", _NUMBERS, "V V -> S"),
    *_define("cross", FLOATS, "3 3 -> 3"),
    *_define("normalize", FLOATS, "V -> V"),
    *_define("reflect", FLOATS, "V V -> V"),
    *_define("refract", FLOATS, "V V S -> V"),
    *_define("faceForward", FLOATS, "V V V -> V"),
    *_define("countLeadingZeros countOneBits countTrailingZeros", _BITS, "T -> T"),
    *_define("firstLeadingBit firstTrailingBit reverseBits", _BITS, "T -> T"),
    *_define("extractBits", _BITS, "T S:u32 S:u32 -> T"),
    *_define("insertBits", _BITS, "T T S:u32 S:u32 -> T"),
    *_define("dot4U8Packed", _BITS, "S:u32 S:u32 -> S:u32"),
    *_define("dot4I8Packed", _BITS, "S:u32 S:u32 -> S:i32"),
    *_define("pack2x16float pack2x16snorm pack2x16unorm", _BITS, "2:f32 -> S:u32"),
    *_define("pack4x8snorm pack4x8unorm", _BITS, "4:f32 -> S:u32"),
    *_define("pack4xI8 pack4xI8Clamp", _BITS, "4:i32 -> S:u32"),
    *_define("pack4xU8 pack4xU8Clamp", _BITS, "4:u32 -> S:u32"),
    *_define("unpack2x16float unpack2x16snorm unpack2x16unorm", _BITS, "S:u32 -> 2:f32"),
    *_define("unpack4x8snorm unpack4x8unorm", _BITS, "S:u32 -> 4:f32"),
    *_define("unpack4xI8", _BITS, "S:u32 -> 4:i32"),
    *_define("unpack4xU8", _BITS, "S:u32 -> 4:u32"),
    "determinant", "transpose",
])  # fmt: skip
DERIVATIVES = frozenset(
    _define("dpdx dpdxCoarse dpdxFine dpdy dpdyCoarse dpdyFine fwidth fwidthCoarse fwidthFine", FLOATS, "T -> T")
)
BARRIERS = frozenset(_define("storageBarrier textureBarrier workgroupBarrier", _BITS, "->"))
SUBGROUP_FUNCTIONS = frozenset([
    *_define("subgroupAdd subgroupExclusiveAdd subgroupInclusiveAdd subgroupMax subgroupMin", _NUMBERS, "T -> T"),
    *_define("subgroupMul subgroupExclusiveMul subgroupInclusiveMul subgroupBroadcastFirst", _NUMBERS, "T -> T"),
    *_define("quadSwapDiagonal quadSwapX quadSwapY", _NUMBERS, "T -> T"),
    *_define("subgroupAnd subgroupOr subgroupXor", INTEGERS, "T -> T"),
    *_define("subgroupBroadcast subgroupShuffle quadBroadcast", _NUMBERS, "T S:int -> T"),
    *_define("subgroupShuffleDown subgroupShuffleUp subgroupShuffleXor", _NUMBERS, "T S:u32 -> T"),
    *_define("subgroupAll subgroupAny", _BOOLS, "S -> S"),
    *_define("subgroupBallot", _BOOLS, "S -> 4:u32", "-> 4:u32"),
    *_define("subgroupElect", _BOOLS, "-> S:bool"),
    *_define("subgroupBarrier", _BOOLS, "->"),
])  # fmt: skip
NUMERIC_FUNCTIONS = CONSTANT_FUNCTIONS | DERIVATIVES | BARRIERS | SUBGROUP_FUNCTIONS


def general_signatures(name: str) -> tuple[str, ...]:
    """As people write them, such as `(vecN<S>, vecN<S>) -> S`, and then what the letters mean. Empty if unknown."""
    signatures = _SIGNATURES.get(name, [])
    lines = [
        f"{name}({', '.join(map(_spelled, each.parameters))})" + (f" -> {_spelled(each.result)}" if each.result else "")
        for each in signatures
    ]
    letters = set(re.findall(r"\b[ST]\b", " ".join(lines)))
    if letters:
        kinds = ", ".join(kind for kind in ("f32", "f16", "i32", "u32", "bool") if kind in signatures[0].kinds)
        lines.append(f"S is one of {kinds}" + ("; T is S or vecN<S>" if "T" in letters else ""))
    return tuple(lines)


def _spelled(pattern: str) -> str:
    shape, _, own = pattern.partition(":")
    scalar = {"": "S", "int": "i32 or u32"}.get(own, own)
    if shape == "T":
        return f"{scalar} or vecN<{scalar}>" if own else "T"
    return scalar if shape == "S" else f"vec{'N' if shape == 'V' else shape}<{scalar}>"


@lru_cache(4096)
def resolve(name: str, arguments: tuple[AnyType, ...], is_constant: bool) -> Overload:
    """Only a constant expression may stay abstract. Raises Mismatch."""
    if any(isinstance(argument, Matrix) for argument in arguments):
        found = _of_matrices(name, arguments)
    else:
        fits = (_fit(signature, arguments, is_constant) for signature in _SIGNATURES.get(name, ()))
        found = next(filter(None, fits), None)
    if found is None:
        raise Mismatch(f"`{name}` cannot take {listed(arguments)}")
    if name in ("frexp", "modf"):
        assert isinstance(found.result, Scalar | Vector)
        return found._replace(result=split_result(name, found.result))
    return found


def _fit(signature: _Signature, arguments: Sequence[AnyType], is_constant: bool) -> Overload | None:
    if len(arguments) != len(signature.parameters):
        return None
    pairs = list(zip(signature.parameters, arguments, strict=True))
    scalar = _scalar_for([argument for pattern, argument in pairs if ":" not in pattern], signature.kinds, is_constant)
    if scalar is None:
        return None
    leader = next((argument for pattern, argument in pairs if pattern[0] in "TV"), None)
    length = leader.count if isinstance(leader, Vector) else 0
    if not length and any(pattern[0] == "V" for pattern in signature.parameters):
        return None
    parameters = tuple(_type_of(pattern, scalar, length, argument) for pattern, argument in pairs)
    if not all(map(converts, arguments, parameters)):
        return None
    return Overload(parameters, _type_of(signature.result, scalar, length, VOID) if signature.result else VOID)


def _scalar_for(arguments: Sequence[AnyType], kinds: frozenset[str], is_constant: bool) -> Scalar | None:
    if not arguments:
        return I32  # No pattern uses it.
    shared = common(scalar_of(argument) or VOID for argument in arguments)
    if not isinstance(shared, Scalar) or shared.atomic:
        return None
    allowed = kinds if is_constant else kinds - ABSTRACT
    return next((s for s in (shared, *_PREFERENCE) if s.name in allowed and converts(shared, s)), None)


def _type_of(pattern: str, scalar: Scalar, length: int, argument: AnyType) -> AnyType:
    shape, _, own = pattern.partition(":")
    if own == "int":
        given = scalar_of(argument)
        scalar = given if given and given.name in _BITS else I32
    elif own:
        scalar = Scalar(own)
    if shape.isdigit():
        return Vector(scalar, int(shape))
    return Vector(scalar, length) if shape != "S" and length else scalar


def _of_matrices(name: str, arguments: Sequence[AnyType]) -> Overload | None:
    scalar = common(scalar_of(argument) or VOID for argument in arguments)
    if not isinstance(scalar, Scalar) or scalar.name not in FLOATS:
        return None
    parameters = tuple(with_scalar(argument, scalar) for argument in arguments)
    result: AnyType | None = None
    match name, parameters:
        case "transpose", [Matrix(column, int(columns))]:
            result = Matrix(Vector(scalar, columns), column.count)
        case "determinant", [Matrix(column, columns)] if column.count == columns:
            result = scalar
        case "-", [Matrix() as only]:
            result = only
        case "+" | "-", [left, right] if left == right:
            result = left
        case ("*", [Matrix() as matrix, Scalar()]) | ("*", [Scalar(), Matrix() as matrix]):
            result = matrix
        case "*", [Matrix(column, columns), Vector(_, length)] if length == columns:
            result = column
        case "*", [Vector(_, length), Matrix(column, int(columns))] if length == column.count:
            result = Vector(scalar, columns)
        case "*", [Matrix(column, columns), Matrix() as right] if right.element.count == columns:
            result = Matrix(column, right.count)
    return Overload(parameters, result) if result else None
