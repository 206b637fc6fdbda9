"""Gives each expression its type. What it cannot type is `Unknown`, and the rest is typed all the same."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpuprof.errors import did_you_mean
from gpuprof.wgsl.semantics import predeclared
from gpuprof.wgsl.semantics.constants import Evaluator, NotConstant
from gpuprof.wgsl.semantics.constructors import construct, infer
from gpuprof.wgsl.semantics.conversions import INTEGERS, Mismatch, concrete, converts, described, loaded
from gpuprof.wgsl.semantics.facts import Facts, Memory, Stage, Typed
from gpuprof.wgsl.semantics.intrinsics import INTRINSICS, resolve_intrinsic
from gpuprof.wgsl.semantics.literals import read_literal
from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.semantics.overloads import CONSTANT_FUNCTIONS, NUMERIC_FUNCTIONS, Overload, resolve
from gpuprof.wgsl.semantics.types import (
    U32,
    VOID,
    AnyType,
    Array,
    Collection,
    Pointer,
    Record,
    Scalar,
    Struct,
    SubgroupMatrix,
    Unknown,
    Vector,
    depth_of,
)
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.values import Value

# WGSL itself promises 15 levels.
MAX_TYPE_DEPTH = 60

BUILTIN_FUNCTIONS = NUMERIC_FUNCTIONS | INTRINSICS


def is_predeclared(name: str) -> bool:
    known = (BUILTIN_FUNCTIONS, predeclared.TYPE_NAMES, predeclared.CONSTANTS)
    return any(name in names for names in known) or predeclared.is_word(name)


def _has_subgroup_matrices(type_: AnyType) -> bool:
    """Such a value is never a constant."""
    while isinstance(type_, Collection):
        type_ = type_.element
    if isinstance(type_, Record):
        return any(map(_has_subgroup_matrices, set(type_.members.values())))
    return isinstance(type_, SubgroupMatrix)


class _Untyped(Exception):
    """Leaves a node unknown, and does not call it a mistake."""

    def __init__(self, unknown: Unknown) -> None:
        self.unknown = unknown


def _untyped(node: tree.Node, message: str) -> _Untyped:
    return _Untyped(Unknown(tree.Problem(node, message)))


def _known(type_: AnyType) -> AnyType:
    if isinstance(type_, Unknown):
        raise _Untyped(type_)
    return type_


class ExpressionTyper:
    def __init__(self, names: Names, overrides: Mapping[str, Value]) -> None:
        self.names = names
        self.facts = Facts()
        self.constants = Evaluator(names, self.facts, overrides)

    def mistake(self, node: tree.Node, message: str) -> Unknown:
        problem = tree.Problem(node, message)
        self.facts.problems.append(problem)
        return Unknown(problem)

    def typed(self, root: tree.Expression) -> Typed:
        values = self.facts.values
        if root not in values:
            for node in tree.bottom_up(root):
                try:
                    values[node] = self._value(node)
                except _Untyped as untyped:
                    values[node] = Typed(untyped.unknown)
                except Mismatch as mismatch:
                    values[node] = Typed(self.mistake(node, str(mismatch)))
        return values[root]

    def expect(self, expression: tree.Expression, wanted: AnyType, subject: str) -> None:
        given = loaded(self.typed(expression).type)
        if isinstance(given, Unknown) or isinstance(wanted, Unknown) or given is wanted:
            return
        if converts(given, wanted):
            self._convert([expression], [wanted])
        elif not isinstance(given, Pointer):  # Compilers differ on which pointers fit.
            self.mistake(expression, f"{subject} must be {wanted}, and this is {described(given)}")

    def count(self, expression: tree.Expression, least: int) -> int | Unknown:
        """The value of a length, a size or the like."""
        type_ = self.typed(expression).type
        try:
            value = self.constants.value(expression)
        except NotConstant as reason:
            return Unknown(reason.problem)
        if not isinstance(type_, Scalar) or type_.name not in INTEGERS or value < least:
            return self.mistake(expression, f"expected a whole number of at least {least}, not {value}")
        return int(value)

    def type_named(self, node: tree.Expression) -> AnyType:
        try:
            type_ = self._type_named(node)
        except _Untyped as untyped:
            return untyped.unknown
        except Mismatch as mismatch:
            return self.mistake(node, str(mismatch))
        return self.not_too_deep(type_, node)

    def not_too_deep(self, type_: AnyType, node: tree.Node) -> AnyType:
        if depth_of(type_) > MAX_TYPE_DEPTH:
            return Unknown(tree.Problem(node, f"this type is nested over {MAX_TYPE_DEPTH} deep"))
        return type_

    def _type_named(self, node: tree.Expression) -> AnyType:
        if not isinstance(node, tree.Name):
            raise Mismatch("expected a type")
        if target := self.names.target(node):
            if not isinstance(target, tree.Alias | tree.Struct | tree.Unread):
                raise Mismatch(f"`{node.text}` is not a type")
            return self._declared(node, target).type
        if node.text in predeclared.PLAIN_TYPES and not node.template:
            return predeclared.PLAIN_TYPES[node.text]
        if node.text not in predeclared.TYPE_NAMES:
            raise _untyped(node, f"unknown type `{node.text}`")
        arguments = [self._template_argument(node.text, *pair) for pair in enumerate(node.template)]
        if type_ := predeclared.templated(node.text, arguments):
            return type_
        raise _untyped(node, f"gpuprof does not know the type `{self.names.module.text(node)}`")

    def _template_argument(self, name: str, position: int, node: tree.Expression) -> predeclared.TemplateArgument:
        if predeclared.takes_word(name, position):
            return tree.word(node)
        if not predeclared.takes_count(name, position):
            return _known(self.type_named(node))
        if isinstance(count := self.count(node, 1), Unknown):
            raise _Untyped(count)
        return count

    def _declared(self, node: tree.Name, target: tree.Declaration) -> Typed:
        if isinstance(target, tree.Unread):
            raise _untyped(target, f"gpuprof cannot read the declaration of `{target.name}`")
        if target not in self.facts.declared:
            raise Mismatch(f"the definition of `{node.text}` is circular")
        return self.facts.declared[target]

    def _value(self, node: tree.Expression) -> Typed:
        if isinstance(node, tree.Name):
            return self._name(node)
        if isinstance(node, tree.Literal):
            try:
                return Typed(read_literal(node.text)[0], Stage.CONSTANT)
            except (ValueError, OverflowError):
                raise Mismatch(f"`{node.text[:40]}` is not a number") from None
        if isinstance(node, tree.Call):
            return self._call(node)
        operands = [self.facts.values[operand] for operand in tree.operands(node)]
        first = operands[0]
        _known(first.type)
        match node:
            case tree.Field():
                return _field(node, _pointed_at(first))
            case tree.Index():
                return self._index(node, _pointed_at(first), operands[1])
            case tree.Unary(operator="&"):
                if first.memory is None:
                    raise Mismatch("`&` needs a variable, or a part of one")
                return Typed(Pointer(first.memory.space, first.type, first.memory.writable))
            case tree.Unary(operator="*"):
                if not isinstance(first.type, Pointer):
                    raise Mismatch(f"`*` needs a pointer, and this is {described(first.type)}")
                return _pointed_at(first)
            case tree.Unary() | tree.Binary():
                return self.operate(node.operator, tree.operands(node))
        return first

    def _name(self, node: tree.Name) -> Typed:
        target = self.names.target(node)
        if isinstance(target, tree.Variable | tree.Member | tree.Unread):
            return self._declared(node, target)
        if target is not None:
            raise Mismatch(
                f"`{node.text}` is a {'function' if isinstance(target, tree.Function) else 'type'}, not a value"
            )
        if node.text in predeclared.CONSTANTS:
            return Typed(U32, Stage.CONSTANT)
        raise _untyped(node, f"`{node.text}` is not declared")

    def operate(self, operator: str, operands: Sequence[tree.Expression]) -> Typed:
        """Raises Mismatch."""
        typed = [self.facts.values[operand] for operand in operands]
        types = tuple(loaded(each.type) for each in typed)
        # wgpu's cooperative matrices have operators, which are left for it to check.
        if special := next((type_ for type_ in types if isinstance(type_, Unknown | SubgroupMatrix)), None):
            return Typed(special)
        stage = max(each.stage for each in typed)
        return self._applied(resolve(operator, types, stage is Stage.CONSTANT), operands, stage)

    def _applied(self, overload: Overload, arguments: Sequence[tree.Expression], stage: Stage) -> Typed:
        self._convert(arguments, overload.parameters)
        return Typed(overload.result, stage)

    def _convert(self, expressions: Sequence[tree.Expression], types: Sequence[AnyType]) -> None:
        for expression, type_ in zip(expressions, types, strict=True):
            given = self.facts.values[expression]
            if given.stage is Stage.CONSTANT and given.type != type_:
                self.facts.converted[expression] = type_

    def _index(self, node: tree.Index, base: Typed, index: Typed) -> Typed:
        if not isinstance(base.type, Vector | Array | Collection):
            raise Mismatch(f"{described(base.type)} cannot be indexed")
        if not isinstance(index.type, Unknown) and not (isinstance(index.type, Scalar) and index.type.name in INTEGERS):
            self.mistake(node.index, f"an index must be an integer, and this is {described(index.type)}")
            index = Typed(index.type)
        stage = max(base.stage, index.stage)
        if stage is Stage.CONSTANT:
            return Typed(base.type.element, stage)
        self._convert([node.base], [concrete(base.type)])
        return Typed(concrete(base.type.element), stage, base.memory)

    def _call(self, node: tree.Call) -> Typed:
        name = node.callee.text
        target = self.names.target(node.callee)
        if isinstance(target, tree.Function):
            return self._user_call(node, target)
        if isinstance(target, tree.Variable | tree.Member):
            raise Mismatch(f"`{name}` is a value here, and cannot be called")
        if target or name in predeclared.TYPE_NAMES:
            return self._constructor(node, is_inferred=not target and name in predeclared.INFERRED)
        if name not in BUILTIN_FUNCTIONS:
            raise _untyped(node.callee, f"`{name}` is not declared")
        types, stage = self._arguments(node)
        if name not in CONSTANT_FUNCTIONS and name != "bitcast":
            stage = Stage.RUNTIME
        if name in NUMERIC_FUNCTIONS:
            return self._applied(resolve(name, types, stage is Stage.CONSTANT), node.arguments, stage)
        template = [part for part in node.callee.template if not predeclared.is_word(tree.word(part))]
        type_ = _known(self.type_named(template[0])) if template else VOID
        return self._applied(resolve_intrinsic(name, types, type_), node.arguments, stage)

    def _arguments(self, node: tree.Call) -> tuple[tuple[AnyType, ...], Stage]:
        typed = [self.facts.values[argument] for argument in node.arguments]
        return tuple(loaded(_known(each.type)) for each in typed), max(
            (each.stage for each in typed), default=Stage.CONSTANT
        )

    def _constructor(self, node: tree.Call, is_inferred: bool) -> Typed:
        self.facts.constructors.add(node)
        if is_inferred and not node.callee.template:
            type_ = self.not_too_deep(infer(node.callee.text, self._arguments(node)[0]), node)
        else:
            type_ = self.type_named(node.callee)
        types, stage = self._arguments(node)
        if _has_subgroup_matrices(type_):
            stage = Stage.RUNTIME
        return self._applied(construct(_known(type_), types), node.arguments, stage)

    def _user_call(self, node: tree.Call, function: tree.Function) -> Typed:
        if function not in self.facts.declared:
            raise Mismatch(f"`{function.name}` cannot be called outside a function")
        if len(node.arguments) != len(function.parameters):
            wanted = ", ".join(parameter.name for parameter in function.parameters) or "no arguments"
            self.mistake(node, f"`{function.name}` takes {wanted}, and is given {len(node.arguments)} arguments")
        else:
            for argument, parameter in zip(node.arguments, function.parameters, strict=True):
                self.expect(argument, self.facts.declared[parameter].type, f"`{parameter.name}`")
        return self.facts.declared[function]


def _pointed_at(typed: Typed) -> Typed:
    """`p.x` and `p[i]` follow a pointer unasked."""
    if isinstance(pointer := typed.type, Pointer):
        return Typed(_known(pointer.store), Stage.RUNTIME, Memory(pointer.space, pointer.writable))
    return typed


def _field(node: tree.Field, base: Typed) -> Typed:
    type_ = base.type
    name = node.name
    if isinstance(type_, Struct) and name in type_.positions:
        return Typed(type_.members[type_.positions[name]].type, base.stage, base.memory)
    if isinstance(type_, Record) and name in type_.members:
        return base._replace(type=type_.members[name])
    if isinstance(type_, Struct | Record):
        members = type_.members if isinstance(type_, Record) else type_.positions
        if type_.name in predeclared.STRUCTS:  # Its members differ between releases of wgpu.
            raise _untyped(node, f"gpuprof does not know the member `{name}`")
        raise Mismatch(f"`{type_}` has no member `{name}`{did_you_mean(name, members)}")
    if not isinstance(type_, Vector):
        raise Mismatch(f"{described(type_)} has no member `{name}`")
    if len(name) > 4 or not any(set(name) <= set(letters[: type_.count]) for letters in ("xyzw", "rgba")):
        raise Mismatch(f"{type_} has no component `{name}`")
    # Only Dawn can assign to several components, but they are read and written in memory all the same.
    return Typed(Vector(type_.element, len(name)) if len(name) > 1 else type_.element, base.stage, base.memory)
