"""The values of constant and override expressions, worked out when they are asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpuprof.wgsl.semantics import arithmetic
from gpuprof.wgsl.semantics.arithmetic import dtype_of
from gpuprof.wgsl.semantics.conversions import scalar_of
from gpuprof.wgsl.semantics.facts import Facts, Stage
from gpuprof.wgsl.semantics.literals import read_literal
from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.semantics.predeclared import CONSTANTS
from gpuprof.wgsl.semantics.types import (
    ABSTRACT_INT,
    AnyType,
    Array,
    Matrix,
    Scalar,
    Struct,
    Type,
    Unknown,
    Vector,
    components,
)
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.values import Value, missing_value

# Constants made of constants can double at every level.
MAX_CONSTANT_BYTES = 2**20

# A numpy array for a scalar, a vector or a matrix; a tuple of constants for an array or a struct.
Constant = Any


class NotConstant(Exception):
    def __init__(self, problem: tree.Problem) -> None:
        self.problem = problem


class Evaluator:
    def __init__(self, names: Names, facts: Facts, overrides: Mapping[str, Value]) -> None:
        self.names = names
        self.facts = facts
        self.overrides = overrides
        self._found: dict[tree.Expression, Constant | NotConstant] = {}

    def value(self, root: tree.Expression) -> Constant:
        """Of an expression that has been typed, as the type in which it is used. Raises NotConstant."""
        stack = [root]
        with np.errstate(all="ignore"):
            while stack:
                node = stack[-1]
                if node in self._found:
                    stack.pop()
                elif waiting := [need for need in self._needs(node) if need not in self._found]:
                    stack += waiting
                else:
                    self._found[node] = self._outcome(node)
        return self._known(root)

    def _known(self, node: tree.Expression) -> Constant:
        if isinstance(found := self._found[node], NotConstant):
            raise NotConstant(found.problem)
        return found

    def _can_know(self, node: tree.Expression) -> bool:
        return self.facts.values[node].stage is not Stage.RUNTIME

    def _needs(self, node: tree.Expression) -> Sequence[tree.Expression]:
        if isinstance(self.facts.values[node].type, Unknown) or not self._can_know(node):
            return ()
        if isinstance(node, tree.Name) and isinstance(target := self.names.target(node), tree.Variable):
            return [target.value] if target.value else []
        return tree.operands(node)

    def _outcome(self, node: tree.Expression) -> Constant | NotConstant:
        type_ = self.facts.values[node].type
        if isinstance(type_, Unknown):
            return NotConstant(type_.reason)
        try:
            if not self._can_know(node) or not isinstance(type_, Type):
                raise ValueError("it is not a constant")
            if type_.size > MAX_CONSTANT_BYTES:
                raise ValueError(f"it is over {MAX_CONSTANT_BYTES // 2**20} MiB")
            value = _settled(self._compute(node, type_), type_)
            return _converted(value, type_, self.facts.used_as(node))
        except NotConstant as reason:
            return reason
        except (ValueError, OverflowError) as reason:
            text = self.names.module.source.text[node.start : min(node.end, node.start + 80)]
            return NotConstant(tree.Problem(node, f"cannot evaluate `{text}`: {reason}"))

    def _compute(self, node: tree.Expression, type_: Type) -> Constant:
        if isinstance(node, tree.Literal):
            return _number(read_literal(node.text)[1], type_)
        if isinstance(node, tree.Name):
            return self._named(node, type_)
        if isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
            left = self._known(node.left)
            return left if left == (node.operator == "||") else self._known(node.right)
        values = [self._known(operand) for operand in tree.operands(node)]
        types = [self.facts.used_as(operand) for operand in tree.operands(node)]
        match node:
            case tree.Unary():
                return arithmetic.PREFIXES[node.operator](*values)
            case tree.Binary():
                return _binary(node.operator, values, types)
            case tree.Index():
                if not 0 <= values[1] < len(values[0]):
                    raise ValueError(f"there is no element {values[1]}")
                return values[0][int(values[1])]
            case tree.Field() if isinstance(types[0], Struct):
                return values[0][types[0].positions[node.name]]
            case tree.Field():
                picked = values[0][components(node.name)]
                return picked if len(node.name) > 1 else picked[0]
            case tree.Call() if node in self.facts.constructors:
                return _constructed(type_, values, types)
            case tree.Call():
                return _called(node.callee.text, values, type_)
        return values[0]

    def _named(self, node: tree.Name, type_: Type) -> Constant:
        target = self.names.target(node)
        if not isinstance(target, tree.Variable):
            return _number(CONSTANTS[node.text], type_)
        if target.kind is tree.Kind.OVERRIDE and target.name in self.overrides:
            return _number(self.overrides[target.name], type_)
        if not target.value:
            raise NotConstant(tree.Problem(target, no_value(target.name)))
        return self._known(target.value)


class Assuming(Evaluator):
    """Also knows some variables' values, as at one turn of a loop, and every `let` that follows from what it knows."""

    def __init__(self, constants: Evaluator, assumed: Mapping[tree.Declaration, Constant]) -> None:
        super().__init__(constants.names, constants.facts, constants.overrides)
        self.constants = constants
        self.assumed = assumed

    def _can_know(self, node: tree.Expression) -> bool:
        if isinstance(node, tree.Name):
            target = self.names.target(node)
            return target in self.assumed or (isinstance(target, tree.Variable) and target.kind is tree.Kind.LET)
        if isinstance(node, tree.Call) and node not in self.facts.constructors:
            return not self.names.target(node.callee) and node.callee.text in {"bitcast", *arithmetic.FUNCTIONS}
        return not (isinstance(node, tree.Unary) and node.operator in "*&")

    def _needs(self, node: tree.Expression) -> Sequence[tree.Expression]:
        is_assumed = isinstance(node, tree.Name) and self.names.target(node) in self.assumed
        return () if is_assumed or self.constants._can_know(node) else super()._needs(node)

    def _outcome(self, node: tree.Expression) -> Constant | NotConstant:
        if not self.constants._can_know(node):
            return super()._outcome(node)
        try:
            return self.constants.value(node)
        except NotConstant as reason:
            return reason

    def _named(self, node: tree.Name, type_: Type) -> Constant:
        target = self.names.target(node)
        return self.assumed[target] if target and target in self.assumed else super()._named(node, type_)


def is_bitcast(node: tree.Node) -> bool:
    return isinstance(node, tree.Call) and node.callee.text == "bitcast"


def no_value(name: str) -> str:
    return f'"{name}" has no value; {missing_value(name)}'


def _dtype(type_: AnyType) -> np.dtype[Any]:
    scalar = scalar_of(type_)
    assert scalar
    return dtype_of(scalar)


def _number(value: Value, type_: Type) -> Constant:
    try:
        return np.asarray(value, _dtype(type_))
    except OverflowError:
        raise ValueError(f"it does not fit in {type_}") from None


def _is_one_array(type_: AnyType) -> bool:
    return isinstance(type_, Scalar | Vector | Matrix)


def _parts(type_: AnyType) -> list[Type]:
    if isinstance(type_, Struct):
        return [member.type for member in type_.members]
    assert isinstance(type_, Array)
    return [type_.element] * (type_.count or 0)


def _settled(value: Constant, type_: Type) -> Constant:
    """In exactly its type."""
    if not _is_one_array(type_):
        return value
    value = np.asarray(value).astype(_dtype(type_))
    if not np.isfinite(value).all():
        raise ValueError(f"the result is not a finite {scalar_of(type_)}")
    return value


def _converted(value: Constant, old: Type, new: AnyType) -> Constant:
    if old is new or old == new or not isinstance(new, Type):
        return value
    if not _is_one_array(old):
        return tuple(map(_converted, value, _parts(old), _parts(new)))
    result = arithmetic.cast(value, _dtype(new))
    if scalar_of(old) == ABSTRACT_INT and result.dtype.kind in "iu" and (result != value).any():
        raise ValueError(f"it does not fit in {new}")
    return _settled(result, new)


def _binary(operator: str, values: Sequence[Constant], types: Sequence[AnyType]) -> Constant:
    left, right = values
    if operator in ("/", "%") and not right.all():
        raise ValueError("it divides by zero")
    if operator in ("<<", ">>") and (right >= 8 * left.dtype.itemsize).any():
        raise ValueError("it shifts by the whole width of its type, or more")
    match operator, types:
        case "*", [Matrix(), Matrix()]:
            return arithmetic.matrix_times_matrix(left, right)
        case "*", [Matrix(), Vector()]:
            return arithmetic.matrix_times_vector(left, right)
        case "*", [Vector(), Matrix()]:
            return arithmetic.vector_times_matrix(left, right)
    return arithmetic.OPERATORS[operator](left, right)


def _zero(type_: Type) -> Constant:
    if not _is_one_array(type_):
        return tuple(_zero(part) for part in _parts(type_))
    return np.zeros(_shape(type_), _dtype(type_))


def _shape(type_: Type) -> tuple[int, ...]:
    return (type_.count or 0, *_shape(type_.element)) if isinstance(type_, Vector | Matrix) else ()


def _constructed(type_: Type, values: Sequence[Constant], types: Sequence[AnyType]) -> Constant:
    if not values:
        return _zero(type_)
    if not _is_one_array(type_):
        return tuple(values)
    if len(values) > 1:
        return np.concatenate([value.reshape(-1) for value in values]).reshape(_shape(type_))
    assert isinstance(types[0], Type)
    return np.broadcast_to(_converted(values[0], types[0], type_), _shape(type_))


def _called(name: str, values: Sequence[Constant], type_: Type) -> Constant:
    if name == "bitcast":
        return np.ascontiguousarray(values[0]).view(_dtype(type_)).reshape(_shape(type_))
    if name in arithmetic.REDUCTIONS:
        values = [np.atleast_1d(value) for value in values]
    result = arithmetic.FUNCTIONS[name](*values)
    return tuple(map(_settled, result, _parts(type_))) if isinstance(type_, Struct) else result
