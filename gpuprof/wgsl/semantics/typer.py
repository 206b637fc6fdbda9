"""Types a module's declarations at once, and each function's body when it is asked for."""

from __future__ import annotations

from collections.abc import Mapping

from gpuprof.wgsl.semantics.conversions import Mismatch, concrete, converts, loaded
from gpuprof.wgsl.semantics.expressions import ExpressionTyper
from gpuprof.wgsl.semantics.facts import Memory, Stage, Typed
from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.semantics.predeclared import is_writable
from gpuprof.wgsl.semantics.types import BOOL, VOID, AnyType, Pointer, Record, Struct, Type, Unknown
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.values import Value


class Typer(ExpressionTyper):
    def __init__(self, names: Names, overrides: Mapping[str, Value]) -> None:
        super().__init__(names, overrides)
        self._finished: set[tree.Function] = set()
        module = names.module
        roots = [item for item in module.items if isinstance(item, tree.Variable | tree.Alias | tree.Struct)]
        for declaration in names.reachable(roots):
            if isinstance(declaration, tree.Variable):
                self._variable(declaration, "handle")
            elif isinstance(declaration, tree.Alias):
                self.facts.declared[declaration] = Typed(self.type_named(declaration.type))
            elif isinstance(declaration, tree.Struct):
                self.facts.declared[declaration] = Typed(self.not_too_deep(self._struct(declaration), declaration))
        for function in module.functions:
            for parameter in function.parameters:
                self.facts.declared[parameter] = Typed(self.type_named(parameter.type))
            self.facts.declared[function] = Typed(self.type_named(function.result) if function.result else VOID)

    def type_body(self, function: tree.Function) -> None:
        if function not in self._finished:
            self._finished.add(function)
            self._statement(function.body, function)

    def type_all(self) -> None:
        for item in self.names.module.items:
            if isinstance(item, tree.Function):
                self.type_body(item)
            elif isinstance(item, tree.Assertion):
                self.typed(item.condition)

    def _struct(self, declaration: tree.Struct) -> AnyType:
        members = [(member.name, self.type_named(member.type)) for member in declaration.members]
        fields: list[tuple[str, Type, int | None, int | None]] = []
        for member, (name, type_) in zip(declaration.members, members, strict=True):
            align = self._layout_attribute(member, "align")
            size = self._layout_attribute(member, "size")
            if isinstance(align, Unknown):
                return align
            if isinstance(size, Unknown):
                return size
            if isinstance(type_, Type):
                fields.append((name, type_, align, size))
        if not fields or len(fields) < len(members):
            return Record(declaration.name, dict(members))
        return Struct.lay_out(declaration.name, fields)

    def _layout_attribute(self, member: tree.Member, name: str) -> int | Unknown | None:
        attribute = member.attribute(name)
        return self.count(attribute.arguments[0], 1) if attribute and attribute.arguments else None

    def _variable(self, variable: tree.Variable, default_space: str) -> None:
        given = self.typed(variable.value) if variable.value else None
        if variable.type:
            type_ = self.type_named(variable.type)
        else:
            assert given
            type_ = given.type if variable.kind is tree.Kind.CONST else concrete(loaded(given.type))
        if variable.value:
            self.expect(variable.value, type_, f"`{variable.name}`")
        if given and isinstance(given.type, Unknown) and variable.kind is tree.Kind.CONST:
            type_ = given.type
        self.facts.declared[variable] = self._declared_as(variable, type_, default_space)

    def _declared_as(self, variable: tree.Variable, type_: AnyType, default_space: str) -> Typed:
        if variable.kind is tree.Kind.VAR:
            space = variable.space or default_space
            access = tree.word(variable.template[1]) if len(variable.template) > 1 else ""
            return Typed(type_, Stage.RUNTIME, Memory(space, is_writable(space, access)))
        if variable.kind is tree.Kind.LET:
            return Typed(type_)
        # One whose value does not fit is a mistake that has been noted.
        if variable.value and not isinstance(type_, Unknown) and not converts(self.typed(variable.value).type, type_):
            return Typed(Unknown(tree.Problem(variable, f"gpuprof cannot work out the value of `{variable.name}`")))
        return Typed(type_, Stage.CONSTANT if variable.kind is tree.Kind.CONST else Stage.OVERRIDE)

    def _statement(self, node: tree.Node, function: tree.Function) -> None:
        match node:
            case tree.Variable():
                self._variable(node, "function")
            case tree.Assignment():
                self._assignment(node)
            case tree.Increment():
                self._require_writable(node.target)
            case tree.Return(value=tree.Expression() as value):
                self.expect(value, self.facts.declared[function].type, f"what `{function.name}` returns")
            case tree.Attribute() | tree.Unread():
                pass
            case _:
                condition = getattr(node, "condition", None)
                for child in tree.children(node):
                    if not isinstance(child, tree.Expression):
                        self._statement(child, function)
                    elif child is condition:
                        self.expect(child, BOOL, "a condition")
                    else:
                        self.typed(child)

    def _assignment(self, node: tree.Assignment) -> None:
        self.typed(node.value)
        if node.target is None:
            return
        wanted = self._require_writable(node.target)
        if node.operator == "=":
            self.expect(node.value, wanted, "the value")
        elif not isinstance(wanted, Unknown):
            try:
                self.operate(node.operator[:-1], [node.target, node.value])
            except Mismatch as mismatch:
                self.mistake(node, str(mismatch))

    def _require_writable(self, target: tree.Expression) -> AnyType:
        type_, _, memory = self.typed(target)
        if isinstance(type_, Unknown) or (memory and memory.writable):
            return loaded(type_)
        if memory:
            remedy = "; declare it `var<storage, read_write>`" if memory.space == "storage" else ""
            return self.mistake(target, f"this cannot be assigned, as it is read-only{remedy}")
        remedy = "write `*` before it" if isinstance(type_, Pointer) else "only a `var` can be"
        return self.mistake(target, f"this cannot be assigned; {remedy}")
