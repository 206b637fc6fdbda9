"""The arithmetic of one operator or call, as it is written. A compiler may fold some of it away."""

from __future__ import annotations

from typing import NamedTuple

from gpuprof.wgsl.semantics.conversions import loaded, scalar_of
from gpuprof.wgsl.semantics.facts import Stage
from gpuprof.wgsl.semantics.overloads import CONSTANT_FUNCTIONS, SUBGROUP_FUNCTIONS
from gpuprof.wgsl.semantics.typer import Typer
from gpuprof.wgsl.semantics.types import AnyType, Matrix, SubgroupMatrix, Vector
from gpuprof.wgsl.syntax import tree

# GPUs do these in a slower unit, or in several instructions.
SPECIAL_FUNCTIONS = frozenset((
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "exp", "exp2", "inverseSqrt", "log",
    "log2", "pow", "sin", "sinh", "sqrt", "tan", "tanh",
))  # fmt: skip
# For each component of the first argument: so many operations, and so many more in all.
_FUNCTIONS = {
    **dict.fromkeys(SPECIAL_FUNCTIONS, (1, 0)),
    **dict.fromkeys(("max", "min", "ceil", "floor", "round", "trunc", "fract", "ldexp", "degrees", "radians"), (1, 0)),
    **dict.fromkeys(("subgroupAdd", "subgroupMul", "subgroupMax", "subgroupMin"), (1, 0)),
    **{f"subgroup{kind}{name}": (1, 0) for kind in ("Exclusive", "Inclusive") for name in ("Add", "Mul")},
    **dict.fromkeys(("countOneBits", "countLeadingZeros", "countTrailingZeros", "reverseBits"), (1, 0)),
    **dict.fromkeys(("firstLeadingBit", "firstTrailingBit", "extractBits", "insertBits"), (1, 0)),
    **dict.fromkeys(("fma", "clamp", "saturate", "length"), (2, 0)),
    **dict.fromkeys(("mix", "cross", "distance", "normalize"), (3, 0)),
    **dict.fromkeys(("dot4U8Packed", "dot4I8Packed"), (0, 7)),
    "dot": (2, -1),
    "faceForward": (2, -1),
    "reflect": (4, 0),
    "refract": (5, 7),
    "smoothstep": (9, 0),
}
_WITH_A_ROOT = ("length", "distance", "normalize", "refract")
_DETERMINANTS = {2: 3, 3: 14, 4: 45}
_ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_MATRIX_PRODUCTS = ("subgroupMatrixMultiply", "subgroupMatrixMultiplyAccumulate", "coopMultiplyAdd")


class Operations(NamedTuple):
    """For each invocation. The special ones are among the flops or the integer ones too."""

    flops: float = 0
    special: float = 0
    integer: float = 0
    # Comparisons, selections, and moves between lanes.
    other: float = 0


def operations(typer: Typer, node: tree.Node, subgroup_size: int) -> Operations:
    """Without those of its operands. Signs and conversions count for nothing."""
    facts = typer.facts
    if isinstance(node, tree.Increment):
        return Operations(integer=1)
    if isinstance(node, tree.Assignment) and node.target:
        target = loaded(facts.values[node.target].type)
        found = _operator(node.operator[:-1], target, facts.used_as(node.value), target, subgroup_size)
        return _dividing_by(typer, node.value, found)
    if not isinstance(node, tree.Binary | tree.Unary | tree.Call) or facts.values[node].stage is not Stage.RUNTIME:
        return Operations()
    types = [loaded(facts.used_as(operand)) for operand in tree.operands(node)]
    result = facts.values[node].type
    if isinstance(node, tree.Unary):
        return _of_kind(result, _components(result, subgroup_size)) if node.operator == "~" else Operations()
    if isinstance(node, tree.Binary):
        return _dividing_by(typer, node.right, _operator(node.operator, types[0], types[1], result, subgroup_size))
    if not types or typer.names.target(node.callee):
        return Operations()
    return _function(node.callee.text, types, subgroup_size)


def constants(typer: Typer, function: tree.Function) -> set[tree.Node]:
    """What any compiler works out beforehand, though WGSL does not: a `let` of a constant, and what is made of such."""
    found: set[tree.Node] = set()
    for statement in tree.statements(function.body):
        parts = statement.branches if isinstance(statement, tree.If) else (statement,)
        roots = (child for part in parts for child in tree.children(part) if isinstance(child, tree.Expression))
        for node in (node for root in roots for node in tree.bottom_up(root)):
            if _is_constant(typer, node, found):
                found.add(node)
        if isinstance(statement, tree.Variable) and statement.kind is tree.Kind.LET and statement.value in found:
            found.add(statement)
    return found


def _is_constant(typer: Typer, node: tree.Expression, known: set[tree.Node]) -> bool:
    if not (typed := typer.facts.values.get(node)) or typed.stage is not Stage.RUNTIME:
        return bool(typed)
    if isinstance(node, tree.Name):
        return typer.names.target(node) in known
    is_function = isinstance(node, tree.Call) and node not in typer.facts.constructors
    if isinstance(node, tree.Call) and is_function and node.callee.text not in CONSTANT_FUNCTIONS:
        return False
    return all(operand in known for operand in tree.operands(node))


def _dividing_by(typer: Typer, divisor: tree.Expression, found: Operations) -> Operations:
    """A compiler makes a product of a division by a constant."""
    return found if typer.facts.values[divisor].stage is Stage.RUNTIME else found._replace(special=0)


def _operator(name: str, left: AnyType, right: AnyType, result: AnyType, subgroup_size: int) -> Operations:
    if name in _COMPARISONS:
        return Operations(other=_components(result, subgroup_size))
    if name not in _ARITHMETIC:
        return Operations()
    count = _components(result, subgroup_size)
    if name == "*" and isinstance(left, Matrix) and isinstance(right, Matrix | Vector):
        count *= 2 * (left.count or 0) - 1
    elif name == "*" and isinstance(left, Vector) and isinstance(right, Matrix):
        count *= 2 * left.count - 1
    return _of_kind(result, count, count if name in ("/", "%") else 0)


def _function(name: str, types: list[AnyType], subgroup_size: int) -> Operations:
    first = types[0]
    count = _components(first, subgroup_size)
    if name in _MATRIX_PRODUCTS and isinstance(second := types[1], SubgroupMatrix):
        return _of_kind(first, 2 * count * second.columns)
    if name.startswith("subgroupMatrixScalar"):
        return _of_kind(first, count)
    if name == "determinant" and isinstance(first, Matrix):
        return _of_kind(first, _DETERMINANTS[first.element.count])
    if name not in _FUNCTIONS and (name in ("select", "step", "sign") or name in SUBGROUP_FUNCTIONS):
        return Operations(other=count)
    each, more = _FUNCTIONS.get(name, (0, 0))
    return _of_kind(first, each * count + more, count if name in SPECIAL_FUNCTIONS else name in _WITH_A_ROOT)


def _components(type_: AnyType, subgroup_size: int) -> float:
    if isinstance(type_, SubgroupMatrix):
        return type_.rows * type_.columns / subgroup_size
    if isinstance(type_, Matrix):
        return (type_.count or 0) * type_.element.count
    return type_.count if isinstance(type_, Vector) else 1


def _of_kind(type_: AnyType, count: float, special: float = 0) -> Operations:
    scalar = type_.element if isinstance(type_, SubgroupMatrix) else scalar_of(type_)
    if not scalar or scalar.name == "bool":
        return Operations()
    is_float = scalar.name.startswith(("f", "abstract-f"))
    return Operations(flops=count, special=special) if is_float else Operations(integer=count, special=special)
