"""The types of the builtin functions that work on memory, textures, subgroup matrices and rays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from gpuprof.wgsl.semantics.conversions import Mismatch, concrete, converts, listed, loaded, scalar_of, with_scalar
from gpuprof.wgsl.semantics.overloads import Overload
from gpuprof.wgsl.semantics.predeclared import STRUCTS
from gpuprof.wgsl.semantics.types import (
    ABSTRACT_INT,
    BOOL,
    F32,
    U32,
    VOID,
    AnyType,
    Array,
    Pointer,
    Sampler,
    Scalar,
    Struct,
    SubgroupMatrix,
    Texture,
    Vector,
)

_Types = Sequence[AnyType]
# From a function's name, its arguments, and the type in its template list, to its overload; None if it has none.
_Rule = Callable[[str, _Types, AnyType], Overload | None]
_RULES: dict[str, _Rule] = {}

_AXES = {"1d": 1, "3d": 3}


def _rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _returns(result: AnyType, arguments: _Types) -> Overload:
    """For functions whose arguments are left for a compiler to check."""
    return Overload(tuple(concrete(argument) for argument in arguments), result)


def texel_scalar(texture: Texture) -> Scalar:
    if not texture.access:
        return Scalar(texture.texel)
    endings = {"64uint": "u64", "uint": "u32", "sint": "i32"}
    return Scalar(next((name for ending, name in endings.items() if texture.texel.endswith(ending)), "f32"))


@_rule("bitcast")
def _bitcast(name: str, arguments: _Types, target: AnyType) -> Overload | None:
    if len(arguments) != 1 or not isinstance(target, Scalar | Vector):
        return None
    # So that 0xffffffff need not fit in an i32.
    if scalar_of(arguments[0]) == ABSTRACT_INT and scalar_of(target) == U32:
        return Overload((with_scalar(arguments[0], U32),), target)
    given = concrete(arguments[0])
    return Overload((given,), target) if isinstance(given, Scalar | Vector) and given.size == target.size else None


@_rule("arrayLength bufferLength")
def _length(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(U32, arguments) if len(arguments) == 1 and isinstance(arguments[0], Pointer) else None


@_rule("bufferView bufferArrayView")
def _view(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    if not arguments or not isinstance(arguments[0], Pointer):
        return None
    return _returns(replace(arguments[0], store=template), arguments)


@_rule("workgroupUniformLoad")
def _uniform_load(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    match arguments:
        case [Pointer("workgroup", store)]:
            return _returns(loaded(store), arguments)
    return None


@_rule("atomicLoad atomicStore atomicStoreMax atomicStoreMin atomicCompareExchangeWeak atomicExchange")
@_rule("atomicAdd atomicAnd atomicMax atomicMin atomicOr atomicSub atomicXor")
def _atomic(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    if not arguments or not isinstance(pointer := arguments[0], Pointer):
        return None
    value = loaded(pointer.store)
    count = {"atomicLoad": 0, "atomicCompareExchangeWeak": 2}.get(name, 1)
    fits = len(arguments) == 1 + count and all(converts(argument, value) for argument in arguments[1:])
    if not fits or value == pointer.store or not isinstance(value, Scalar | Vector):
        return None
    result: AnyType = VOID if name.startswith("atomicStore") else value
    if name == "atomicCompareExchangeWeak":
        members = [("old_value", value, None, None), ("exchanged", BOOL, None, None)]
        result = Struct.lay_out(f"__atomic_compare_exchange_result<{value}>", list(members))
    return Overload((pointer, *[value] * count), result)


@_rule("textureDimensions textureNumLayers textureNumLevels textureNumSamples")
def _texture_size(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    if not arguments or not isinstance(texture := arguments[0], Texture):
        return None
    axes = _AXES.get(texture.dimension, 2) if name == "textureDimensions" else 1
    return _returns(Vector(U32, axes) if axes > 1 else U32, arguments)


@_rule("textureLoad textureGather textureGatherCompare textureSample textureSampleBaseClampToEdge textureSampleBias")
@_rule("textureSampleCompare textureSampleCompareLevel textureSampleGrad textureSampleLevel")
def _texture_read(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    # `textureGather` may have a component first.
    texture = next((argument for argument in arguments[:2] if isinstance(argument, Texture)), None)
    if texture is None or len(arguments) < 2:
        return None
    parameters = [concrete(argument) for argument in arguments]
    for position, argument in enumerate(arguments[:-1]):
        if isinstance(argument, Sampler):
            parameters[position + 1] = with_scalar(arguments[position + 1], F32)
    is_one_depth = texture.depth and not name.startswith("textureGather")
    return Overload(tuple(parameters), F32 if is_one_depth else Vector(texel_scalar(texture), 4))


@_rule("textureStore")
@_rule("textureAtomicAdd textureAtomicAnd textureAtomicMax textureAtomicMin textureAtomicOr textureAtomicXor")
def _texture_write(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    if len(arguments) < 3 or not isinstance(texture := arguments[0], Texture):
        return None
    value = Vector(texel_scalar(texture), 4) if name == "textureStore" else texel_scalar(texture)
    if not converts(arguments[-1], value):
        return None
    return Overload((*(concrete(argument) for argument in arguments[:-1]), value), VOID)


@_rule("subgroupMatrixLoad coopLoad coopLoadT getResource")
def _of_template(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(template, arguments) if template != VOID else None


@_rule("subgroupMatrixMultiply")
def _matrix_product(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    match arguments, template:
        case [SubgroupMatrix() as left, SubgroupMatrix() as right], Scalar() as element:
            return _returns(SubgroupMatrix("result", element, right.columns, left.rows), arguments)
    return None


@_rule("subgroupMatrixMultiplyAccumulate coopMultiplyAdd")
def _matrix_sum(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(arguments[2], arguments) if len(arguments) == 3 else None


@_rule("subgroupMatrixScalarAdd subgroupMatrixScalarMultiply subgroupMatrixScalarSubtract")
def _matrix_and_scalar(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(arguments[0], arguments) if len(arguments) == 2 else None


@_rule("subgroupMatrixStore coopStore coopStoreT print traceRay")
@_rule("rayQueryInitialize rayQueryTerminate rayQueryConfirmIntersection rayQueryGenerateIntersection")
def _of_nothing(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(VOID, arguments)


@_rule("rayQueryProceed hasResource")
def _of_bool(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(BOOL, arguments)


@_rule("rayQueryGetCandidateIntersection rayQueryGetCommittedIntersection")
def _intersection(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(STRUCTS["RayIntersection"], arguments)


@_rule("getCandidateHitVertexPositions getCommittedHitVertexPositions")
def _vertices(name: str, arguments: _Types, template: AnyType) -> Overload | None:
    return _returns(Array(Vector(F32, 3), 3), arguments)


INTRINSICS = frozenset(_RULES)


def resolve_intrinsic(name: str, arguments: _Types, template: AnyType) -> Overload:
    """`template` is the first type in the call's template list, or else VOID. Raises Mismatch."""
    if found := _RULES[name](name, arguments, template):
        return found
    raise Mismatch(f"`{name}` cannot take {listed(arguments)}")
