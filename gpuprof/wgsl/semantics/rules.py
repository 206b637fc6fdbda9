"""The rules of WGSL that typing does not check, and without which a module has no meaning.

They stand in for a compiler where there is none. So they allow whatever either wgpu or Dawn does.
"""

from __future__ import annotations

from collections.abc import Iterator

from gpuprof.wgsl.semantics.constants import MAX_CONSTANT_BYTES, NotConstant, is_bitcast
from gpuprof.wgsl.semantics.conversions import INTEGERS, common, converts, described, loaded
from gpuprof.wgsl.semantics.facts import Stage
from gpuprof.wgsl.semantics.flow import misplaced_exits
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import (
    BOOL,
    U32,
    VOID,
    AnyType,
    Pointer,
    RawBuffer,
    Sampler,
    Scalar,
    Texture,
    Type,
    Unknown,
    Vector,
    has_atomics,
    runtime_array,
)
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.tree import Problem

_Problems = Iterator[Problem]
_VECTOR_INPUTS = ("local_invocation_id", "global_invocation_id", "workgroup_id", "num_workgroups")
_GLOBAL_SPACES = ("private", "workgroup", "storage", "uniform", "immediate", "push_constant", "task_payload")


def broken_rules(reflection: Reflection) -> _Problems:
    """Of a module whose every function has been typed, with no mistake found."""
    rules = _Rules(reflection)
    yield from rules.recursion()
    for entry in reflection.module.entry_points.values():
        yield from rules.inputs(entry)
    for item in reflection.module.items:
        if isinstance(item, tree.Function):
            yield from misplaced_exits(item, reflection.names)
        for statement in tree.statements(item):
            yield from rules.statement(statement, is_global=statement is item)


class _Rules:
    def __init__(self, reflection: Reflection) -> None:
        self.reflection = reflection
        self.names = reflection.names
        self.typer = reflection.typer
        self.facts = reflection.typer.facts

    def recursion(self) -> _Problems:
        earlier = set()
        # Each comes after all that it uses, unless they form a ring.
        for declaration in self.names.reachable(self.reflection.module.functions):
            for used in self.names.uses(declaration):
                if isinstance(used, tree.Function) and used not in earlier:
                    yield Problem(used, f"`{used.name}` leads to a call of itself, and WGSL has no recursion")
            earlier.add(declaration)

    def inputs(self, entry: tree.Function) -> _Problems:
        for _, member in self.reflection.inputs(entry):
            wanted = Vector(U32, 3) if member.builtin in _VECTOR_INPUTS else U32
            if not member.builtin:
                yield Problem(member, f"`{member.name}` needs a @builtin, as an entry point is given nothing else")
            elif self.typer.type_named(member.type) != wanted:
                yield Problem(member.type, f"`{member.builtin}` must be {wanted}")

    def statement(self, node: tree.Item, is_global: bool) -> _Problems:
        for root in self._expressions(node):
            yield from self._expression(root)
        for part in node.branches if isinstance(node, tree.If) else (node,):
            if condition := getattr(part, "condition", None):
                yield from self._pointer(condition, BOOL)
        match node:
            case tree.Variable():
                yield from self._variable(node, is_global)
            case tree.Assignment():
                yield from self._assignment(node)
            case tree.Increment() if not self._is_integer(node.target):
                yield Problem(node.target, f"`{node.operator}` needs an integer, and this is {self._what(node.target)}")
            case tree.Switch():
                yield from self._switch(node)
            case tree.Return(value=tree.Expression() as value) if isinstance(self._type(value), Pointer):
                yield Problem(value, "a function cannot return a pointer")
            case tree.Assertion():
                yield from self._assertion(node)

    def _expressions(self, node: tree.Item) -> Iterator[tree.Expression]:
        """Its own, and not those of the statements within it."""
        parts = node.branches if isinstance(node, tree.If) else (node,)
        for child in (child for part in parts for child in tree.children(part)):
            if isinstance(child, tree.Expression) and child in self.facts.values:
                yield child

    def _type(self, node: tree.Expression) -> AnyType:
        return loaded(self.facts.values[node].type)

    def _what(self, node: tree.Expression) -> str:
        return described(self._type(node))

    def _is_integer(self, node: tree.Expression) -> bool:
        type_ = self._type(node)
        return isinstance(type_, Unknown) or (isinstance(type_, Scalar) and type_.name in INTEGERS)

    def _expression(self, root: tree.Expression) -> _Problems:
        stack = [root]
        while stack:
            node = stack.pop()
            if self.facts.values[node].stage is Stage.CONSTANT:
                yield from self._constant(node)
                continue
            if isinstance(node, tree.Call):
                yield from self._call(node)
            elif isinstance(node, tree.Name) and not self.names.target(node) and node not in self.names.unread:
                yield Problem(node, f"`{node.text}` is not a value")
            stack += tree.operands(node)

    def _constant(self, node: tree.Expression) -> _Problems:
        try:
            self.typer.constants.value(node)
        except NotConstant as reason:
            cause = reason.problem.node
            type_ = self.facts.values[cause].type if cause in self.facts.values else None
            # What gpuprof cannot work out may still be valid.
            if isinstance(type_, Type) and type_.size <= MAX_CONSTANT_BYTES and not is_bitcast(cause):
                yield reason.problem

    def _call(self, node: tree.Call) -> _Problems:
        function = self.names.target(node.callee)
        if isinstance(function, tree.Function):
            for argument, parameter in zip(node.arguments, function.parameters, strict=True):
                yield from self._pointer(argument, self.facts.declared[parameter].type)
        elif node in self.facts.constructors:
            for argument in node.arguments:
                if isinstance(self._type(argument), Pointer | Texture | Sampler):
                    yield Problem(argument, f"nothing can be made from {self._what(argument)}")
        elif node.callee.text == "arrayLength" and isinstance(pointer := self._type(node.arguments[0]), Pointer):
            store = pointer.store
            if isinstance(store, Type) and runtime_array(store) is not store:
                yield Problem(node, f"`arrayLength` needs an array that has no fixed length, and this is {store}")

    def _pointer(self, node: tree.Expression, wanted: AnyType) -> _Problems:
        given = self._type(node)
        if not isinstance(given, Pointer) or isinstance(wanted, Unknown):
            return
        if not isinstance(wanted, Pointer) or given.space != wanted.space or not _fits(given.store, wanted.store):
            yield Problem(node, f"this must be {wanted}, and is {given}")

    def _value(self, node: tree.Expression) -> _Problems:
        type_ = self._type(node)
        if type_ == VOID:
            yield Problem(node, "this function returns nothing")
        elif isinstance(type_, Type) and runtime_array(type_):
            yield Problem(node, "an array that has no fixed length cannot be copied; write `&` before it")

    def _variable(self, node: tree.Variable, is_global: bool) -> _Problems:
        type_ = self.facts.declared[node].type
        if node.value:
            yield from self._value(node.value)
            yield from self._pointer(node.value, type_)
            _, stage, _ = self.facts.values[node.value]
            latest = Stage.CONSTANT if node.kind is tree.Kind.CONST else Stage.OVERRIDE if is_global else Stage.RUNTIME
            if stage > latest and not isinstance(self._type(node.value), Unknown):
                yield Problem(node.value, f"the value of `{node.name}` must be a constant")
        if node.kind is tree.Kind.VAR and (message := _why_not_held(node, type_, is_global)):
            yield Problem(node, message)

    def _assignment(self, node: tree.Assignment) -> _Problems:
        yield from self._value(node.value)
        if not node.target or isinstance(wanted := self._type(node.target), Unknown):
            return
        yield from self._pointer(node.value, wanted)
        if node.operator != "=":
            result = self.typer.operate(node.operator[:-1], [node.target, node.value]).type
            if not isinstance(result, Unknown) and not converts(result, wanted):
                yield Problem(node, f"`{node.operator}` gives {result} here, which cannot be assigned to {wanted}")

    def _switch(self, node: tree.Switch) -> _Problems:
        if sum(case.is_default for case in node.cases) != 1:
            yield Problem(node.subject, "a `switch` needs exactly one `default`")
        if not self._is_integer(node.subject):
            yield Problem(node.subject, f"a `switch` needs an integer, and this is {self._what(node.subject)}")
            return
        seen = set()
        for selector in (selector for case in node.cases for selector in case.selectors):
            types = self._type(node.subject), self._type(selector)
            if any(isinstance(type_, Unknown) for type_ in types):
                continue
            if self.facts.values[selector].stage is Stage.RUNTIME or not (self._is_integer(selector) and common(types)):
                yield Problem(selector, f"a case must be a constant, and {self._what(node.subject)} as the `switch` is")
            elif (number := self._number(selector)) in seen:
                yield Problem(selector, f"there is a case for {number} already")
            elif number is not None:
                seen.add(number)

    def _assertion(self, node: tree.Assertion) -> _Problems:
        if self._type(node.condition) == BOOL and self._number(node.condition) == 0:
            yield Problem(node.condition, "this assertion is false")

    def _number(self, node: tree.Expression) -> int | None:
        """None if it rests on an override, whose value comes later."""
        try:
            return int(self.typer.constants.value(node)) if self.facts.values[node].stage is Stage.CONSTANT else None
        except NotConstant:
            return None


def _fits(given: AnyType, wanted: AnyType) -> bool:
    """A pointer to a buffer may stand for one to a shorter buffer, or to one of no stated size."""
    if isinstance(given, RawBuffer) and isinstance(wanted, RawBuffer):
        return (wanted.count or 0) <= (given.count or 0)
    return str(given) == str(wanted)


def _why_not_held(variable: tree.Variable, type_: AnyType, is_global: bool) -> str:
    space = variable.space or "function"
    if isinstance(type_, Pointer) or (isinstance(type_, Texture | Sampler) and not is_global):
        return f"a `var` cannot hold {type_}; use `let`"
    if not is_global and space != "function":
        return f"a `var<{space}>` must be declared outside any function"
    if not isinstance(type_, Type):
        return ""
    if is_global and space not in _GLOBAL_SPACES:
        return f"`{variable.name}` needs an address space, as in `var<private>`"
    if runtime_array(type_) and space in ("function", "private", "workgroup"):
        return "only a storage buffer can hold an array that has no fixed length"
    if has_atomics(type_) and space in ("function", "private"):
        return "only a storage buffer or workgroup memory can hold an atomic"
    return ""
