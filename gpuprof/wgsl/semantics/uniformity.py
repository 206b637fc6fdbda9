"""Barriers and subgroup functions that only some invocations may reach. wgpu accepts them; browsers do not.

This is the specification's uniformity analysis. Each function is a graph of what its values and its control flow
depend on. A call that needs uniformity is at fault if it depends on something that differs between invocations. If it
depends on the function's inputs, the need passes to the callers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple

from gpuprof.errors import Diagnostic
from gpuprof.wgsl.semantics.dependence import Dependence, Variables, spread
from gpuprof.wgsl.semantics.overloads import BARRIERS, DERIVATIVES, SUBGROUP_FUNCTIONS
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Pointer, Texture
from gpuprof.wgsl.syntax import tree

# A function's inputs are bits: these two, and then each parameter's value and what it points to.
_VARYING = 1
_CALLER = 2

_UNIFORM_INPUTS = frozenset(("workgroup_id", "workgroup_index", "num_workgroups", "subgroup_size", "num_subgroups"))
_SUBGROUP_WIDE = frozenset((
    "subgroupAdd", "subgroupAll", "subgroupAnd", "subgroupAny", "subgroupBallot", "subgroupBroadcast",
    "subgroupBroadcastFirst", "subgroupMax", "subgroupMin", "subgroupMul", "subgroupOr", "subgroupXor",
))  # fmt: skip
# The position of an argument that must itself be uniform.
_UNIFORM_ARGUMENT = {
    "workgroupUniformLoad": 0,
    "subgroupShuffleDown": 1,
    "subgroupShuffleUp": 1,
    "subgroupShuffleXor": 1,
}


class _Scope(NamedTuple):
    """The invocations that must agree."""

    name: str
    callers: frozenset[str]
    uniform_inputs: frozenset[str]
    # Subgroup functions whose result is as uniform as their arguments.
    uniform_results: frozenset[str]
    # The `diagnostic` that turns it off.
    rule: str


_SCOPES = (
    _Scope("workgroup", BARRIERS | {"workgroupUniformLoad"}, _UNIFORM_INPUTS, frozenset(), ""),
    # wgpu's `subgroupBarrier` is in no browser.
    _Scope(
        "subgroup",
        SUBGROUP_FUNCTIONS - {"subgroupBarrier"},
        _UNIFORM_INPUTS | {"subgroup_id"},
        _SUBGROUP_WIDE,
        "subgroup_uniformity",
    ),
)


class _Exit(Flag):
    """The ways in which a statement may end."""

    NEXT = auto()
    RETURN = auto()
    BREAK = auto()
    CONTINUE = auto()


class _Need(NamedTuple):
    call: tree.Call
    # It is an argument that must be uniform, and not the control flow.
    of_argument: bool
    # The call that leads to it from the function at hand.
    through: tree.Call | None = None


@dataclass
class _Summary:
    # For an input's bit, the first call that needs it to be uniform.
    needs: dict[int, _Need] = field(default_factory=dict)
    # The inputs on which the result depends; and for a pointer parameter's position, what it then points to.
    result: int = 0
    written: dict[int, int] = field(default_factory=dict)


class _Place(NamedTuple):
    # None for memory that is not the function's own.
    variable: tree.Declaration | None
    is_shared: bool
    is_part: bool
    # What picks the part.
    address: tuple[Dependence, ...]


def uniformity_warnings(reflection: Reflection) -> list[Diagnostic]:
    used = {name.text for name in reflection.names.undeclared()}
    found: dict[tree.Call, Diagnostic] = {}
    for scope in (scope for scope in _SCOPES if scope.callers & used):
        summaries: dict[tree.Function, _Summary] = {}
        for function in reflection.names.reachable(reflection.module.functions):
            if isinstance(function, tree.Function):
                for need in _Function(reflection, scope, summaries, function).faults():
                    found.setdefault(need.call, _warning(reflection.module, scope, need))
    return [found[call] for call in sorted(found, key=lambda call: call.start)]


def _warning(module: tree.Module, scope: _Scope, need: _Need) -> Diagnostic:
    name = need.call.callee.text
    at = module.locate(need.call.callee)
    if need.of_argument:
        text = f"{name} needs an argument that is the same for the whole {scope.name}, and this one may not be"
    else:
        text = f"{name} is in non-uniform control flow, so some invocations may not reach it"
    if need.through:
        text += f" when {need.through.callee.text} is called at {module.locate(need.through).seen_from(at)}"
    remedy = f" unless the file has `diagnostic(off, {scope.rule});`" if scope.rule else ""
    return Diagnostic(f"{text}; browsers reject this{remedy}", at, "warning")


def _is_enforced(rule: str, controls: Sequence[Sequence[tree.Expression]], outside: bool) -> bool:
    """`controls` are the arguments of `diagnostic` directives or attributes."""
    severities = [tree.word(words[0]) for words in controls if len(words) == 2 and rule and tree.word(words[1]) == rule]
    return severities[-1] == "error" if severities else outside


class _Function:
    def __init__(
        self, reflection: Reflection, scope: _Scope, summaries: dict[tree.Function, _Summary], function: tree.Function
    ) -> None:
        self.reflection = reflection
        self.names = reflection.names
        self.scope = scope
        self.summaries = summaries
        self.function = function
        self.varying = Dependence(inputs=_VARYING)
        self.variables = Variables()
        # Of parameters and of `let`s, which never change.
        self.values: dict[tree.Declaration, Dependence] = {}
        self.pointers: dict[tree.Declaration, _Place] = {}
        self.needs: list[tuple[_Need, Dependence]] = []
        self.result = Dependence()
        self.written: dict[int, Dependence] = {}
        controls = [d.words for d in reflection.module.directives if d.keyword == "diagnostic"]
        self.is_enforced = _is_enforced(scope.rule, controls, True)

    def faults(self) -> Iterator[_Need]:
        """Also leaves the function's summary for its callers."""
        self._take_parameters()
        self._filter(self.function.attributes)
        if _Exit.NEXT in self._statement(self.function.body, Dependence(inputs=_CALLER))[1]:
            self._leave()
        spread([self.result, *self.written.values(), *(dependence for _, dependence in self.needs)])
        written = {position: dependence.inputs for position, dependence in self.written.items()}
        summary = self.summaries[self.function] = _Summary({}, self.result.inputs, written)
        for need, dependence in self.needs:
            if dependence.inputs & _VARYING:
                yield need
            for bit in _bits(dependence.inputs & ~_VARYING):
                summary.needs.setdefault(bit, need)

    def _take_parameters(self) -> None:
        function = self.function
        if any(function.attribute(stage) for stage in ("compute", "vertex", "fragment")):
            inputs = self.reflection.inputs(function)
            varying = {
                path.partition(".")[0] for path, member in inputs if member.builtin not in self.scope.uniform_inputs
            }
            self.values = {p: self.varying if p.name in varying else Dependence() for p in function.parameters}
            return
        for position, parameter in enumerate(function.parameters):
            value = self.values[parameter] = Dependence(inputs=_value_bit(position))
            if isinstance(pointer := self.reflection.type_of(parameter), Pointer):
                is_own = pointer.space == "function"
                self.pointers[parameter] = _Place(parameter if is_own else None, pointer.writable, False, (value,))
                if is_own:
                    self.variables.set(parameter, Dependence(inputs=_value_bit(position) << 1))
                    self.written[position] = Dependence()

    def _leave(self) -> None:
        for position, dependence in self.written.items():
            dependence.on.append(self.variables.get(self.function.parameters[position]))

    def _filter(self, attributes: Sequence[tree.Attribute]) -> None:
        controls = [attribute.arguments for attribute in attributes if attribute.name == "diagnostic"]
        self.is_enforced = _is_enforced(self.scope.rule, controls, self.is_enforced)

    def _statement(self, node: tree.Item, control: Dependence) -> tuple[Dependence, _Exit]:
        """Returns the control flow after it."""
        if not node.attributes:
            return self._unfiltered(node, control)
        outside = self.is_enforced
        self._filter(node.attributes)
        result = self._unfiltered(node, control)
        self.is_enforced = outside
        return result

    def _unfiltered(self, node: tree.Item, control: Dependence) -> tuple[Dependence, _Exit]:
        match node:
            case tree.Block():
                return self._sequence(node.items, control)
            case tree.If():
                return self._if(node, control)
            case tree.Switch():
                return self._switch(node, control)
            case tree.For() | tree.While() | tree.Loop():
                return self._loop(node, control)
            case tree.Continuing():
                return self._statement(node.body, control)
            case tree.Return():
                self.result.on.append(self._value(node.value, control) if node.value else control)
                self._leave()
                return control, _Exit.RETURN
            case tree.Break(condition=tree.Expression() as condition):
                after = self._value(condition, control)
                self.variables.break_out()
                return after, _Exit.BREAK | _Exit.NEXT
            case tree.Break():
                self.variables.break_out()
                return control, _Exit.BREAK
            case tree.Continue():
                self.variables.go_round()
                return control, _Exit.CONTINUE
        self._simple(node, control)
        return control, _Exit.NEXT

    def _sequence(self, items: Sequence[tree.Item], control: Dependence) -> tuple[Dependence, _Exit]:
        exits = _Exit.NEXT
        for item in items:
            if _Exit.NEXT not in exits:
                break
            control, more = self._statement(item, control)
            exits = exits & ~_Exit.NEXT | more
        return control, exits

    def _if(self, node: tree.If, control: Dependence) -> tuple[Dependence, _Exit]:
        arms: list[tuple[Dependence, Dependence, _Exit]] = []
        ends = []
        for branch in node.branches:
            before = control
            if branch.condition:
                control = self._value(branch.condition, control)
            self.variables.open_branch()
            after, exits = self._statement(branch.body, control)
            changes = self.variables.close_branch()
            if _Exit.NEXT in exits:
                ends.append(changes)
            arms.append((before, after, exits))
        if node.branches[-1].condition:
            ends.append({})
            arms.append((control, control, _Exit.NEXT))
        self.variables.join(ends)
        # Each `else if` is an `if` within an `else`. Invocations meet again after one that they all run to its end.
        _, control, exits = arms.pop()
        for before, after, more in reversed(arms):
            exits |= more
            control = before if exits == _Exit.NEXT else Dependence([control, after])
        return control, exits

    def _switch(self, node: tree.Switch, control: Dependence) -> tuple[Dependence, _Exit]:
        subject = self._value(node.subject, control)
        after = Dependence()
        exits = _Exit(0)
        outside = self.is_enforced
        self._filter(node.body_attributes)
        self.variables.open_switch()
        for case in node.cases:
            self.variables.open_branch()
            end, more = self._statement(case.body, subject)
            if _Exit.NEXT in more:
                self.variables.break_out()
            self.variables.close_branch()
            after.on.append(end)
            exits |= more
        self.variables.close_switch()
        self.is_enforced = outside
        if _Exit.BREAK in exits:
            exits = exits & ~_Exit.BREAK | _Exit.NEXT
        return control if exits == _Exit.NEXT else after, exits

    def _loop(self, node: tree.For | tree.While | tree.Loop, control: Dependence) -> tuple[Dependence, _Exit]:
        items = node.body.items
        last = node.update if isinstance(node, tree.For) else None
        if items and isinstance(items[-1], tree.Continuing):
            last = items[-1]
            items = items[:-1]
        if isinstance(node, tree.For) and node.first:
            self._simple(node.first, control)
        inside = start = Dependence([control])
        exits = _Exit(0)
        self.variables.open_loop()
        if not isinstance(node, tree.Loop) and node.condition:
            inside = self._value(node.condition, start)
            self.variables.break_out()
            exits = _Exit.BREAK
        inside, more = self._statement(tree.Block(0, 0, node.body.attributes, 0, items), inside)
        exits |= more
        goes_round = bool(exits & (_Exit.NEXT | _Exit.CONTINUE))
        if goes_round:
            self.variables.end_turn(falls_through=_Exit.NEXT in exits)
            if last:
                inside, more = self._statement(last, inside)
                exits |= more
            start.on.append(inside)
        self.variables.close_loop(goes_round)
        exits = exits & _Exit.RETURN | (_Exit.NEXT if _Exit.BREAK in exits else _Exit(0))
        return inside if _Exit.RETURN in exits else control, exits

    def _simple(self, node: tree.Item, control: Dependence) -> None:
        match node:
            case tree.Variable(value=tree.Expression() as value) if self._is_pointer(value):
                self.pointers[node] = self._place(value, control)
            case tree.Variable():
                dependence = self._value(node.value, control) if node.value else control
                if node.kind is tree.Kind.VAR:
                    self.variables.set(node, dependence)
                elif node.kind is tree.Kind.LET:
                    self.values[node] = dependence
            case tree.Assignment(target=None):
                self._value(node.value, control)
            case tree.Assignment(target=tree.Expression() as target) | tree.Increment(target=target):
                place = self._place(target, control)
                # `a += f(&a)` reads `a` before the call.
                old = self._contents(place) if node.operator != "=" else []
                new = self._value(node.value, control) if isinstance(node, tree.Assignment) else control
                self._store(place, [*old, new])
            case tree.CallStatement():
                self._call(node.call, control)

    def _store(self, place: _Place, parts: list[Dependence]) -> None:
        if place.variable:
            kept = [self.variables.get(place.variable)] if place.is_part else []
            self.variables.set(place.variable, Dependence([*parts, *place.address, *kept]))

    def _is_pointer(self, expression: tree.Expression) -> bool:
        node = tree.bare(expression)
        if isinstance(node, tree.Unary):
            return node.operator == "&"
        return isinstance(node, tree.Name) and self.names.target(node) in self.pointers

    def _place(self, expression: tree.Expression, control: Dependence) -> _Place:
        """Where the root is a value and not memory, the address is all that there is to it."""
        *steps, root = tree.reference_chain(expression)
        target = self.names.target(root) if isinstance(root, tree.Name) else None
        if target and target in self.pointers:
            place = self.pointers[target]
        elif isinstance(target, tree.Variable) and target.kind is tree.Kind.VAR:
            if root in self.names.locals:
                place = _Place(target, False, False, ())
            else:
                memory = self.reflection.typer.facts.declared[target].memory
                place = _Place(None, bool(memory and memory.writable), False, ())
        elif isinstance(root, tree.Name):
            place = _Place(None, False, False, (self.values[target],) if target and target in self.values else ())
        else:
            place = _Place(None, False, False, (self._value(root, control),))
        indices = [self._value(step.index, control) for step in reversed(steps) if isinstance(step, tree.Index)]
        is_part = place.is_part or any(isinstance(step, tree.Field | tree.Index) for step in steps)
        return place._replace(is_part=is_part, address=(Dependence([*place.address, *indices]),))

    def _contents(self, place: _Place) -> list[Dependence]:
        if place.variable:
            return [*place.address, self.variables.get(place.variable)]
        return [self.varying] if place.is_shared else [*place.address]

    def _value(self, root: tree.Expression, control: Dependence) -> Dependence:
        found = [control]
        stack = [root]
        while stack:
            node = stack.pop()
            if isinstance(node, tree.Call):
                found.append(self._call(node, control))
            elif isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
                found.append(self._short_circuit(node, control))
            elif isinstance(node, tree.Binary | tree.Literal | tree.Parenthesized) or (
                isinstance(node, tree.Unary) and node.operator not in "*&"
            ):
                stack += reversed(tree.operands(node))
            else:
                place = self._place(node, control)
                found += place.address if self._is_pointer(node) else self._contents(place)
        return Dependence(found)

    def _short_circuit(self, node: tree.Expression, control: Dependence) -> Dependence:
        """Each operand runs only for some values of those before it."""
        rights = []
        while isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
            rights.append(node.right)
            node = node.left
        for operand in (node, *reversed(rights)):
            control = self._value(operand, control)
        return control

    def _call(self, node: tree.Call, control: Dependence) -> Dependence:
        places = {n: self._place(a, control) for n, a in enumerate(node.arguments) if self._is_pointer(a)}
        values = [
            Dependence([control, *places[n].address]) if n in places else self._value(argument, control)
            for n, argument in enumerate(node.arguments)
        ]
        function = self.names.target(node.callee)
        if isinstance(function, tree.Function) and function in self.summaries:
            return self._user_call(node, self.summaries[function], control, values, places)
        name = "" if function else node.callee.text
        if name in self.scope.callers and self.is_enforced:
            self.needs.append((_Need(node, of_argument=False), control))
            if (position := _UNIFORM_ARGUMENT.get(name, len(values))) < len(values):
                self.needs.append((_Need(node, of_argument=True), values[position]))
        if name == "workgroupUniformLoad":
            return control
        if name in self.scope.uniform_results:
            return Dependence(values)
        varies = name in SUBGROUP_FUNCTIONS or name in DERIVATIVES or name.startswith("atomic")
        return (
            self.varying if varies or (name == "textureLoad" and self._is_written_texture(node)) else Dependence(values)
        )

    def _is_written_texture(self, call: tree.Call) -> bool:
        typer = self.reflection.typer
        typer.type_body(self.function)
        types = [typer.facts.values[argument].type for argument in call.arguments]
        return any(isinstance(type_, Texture) and type_.access == "read_write" for type_ in types)

    def _user_call(
        self,
        node: tree.Call,
        called: _Summary,
        control: Dependence,
        values: list[Dependence],
        places: dict[int, _Place],
    ) -> Dependence:
        given = {_VARYING: self.varying, _CALLER: control}
        given |= {_value_bit(position): value for position, value in enumerate(values)}
        given |= {_value_bit(position) << 1: Dependence(self._contents(place)) for position, place in places.items()}

        def through(inputs: int) -> list[Dependence]:
            return [control, *(given[bit] for bit in _bits(inputs) if bit in given)]

        for bit, need in called.needs.items():
            if bit in given:
                self.needs.append((need._replace(through=node), given[bit]))
        for position, inputs in called.written.items():
            if position in places:
                self._store(places[position], through(inputs))
        return Dependence(through(called.result))


def _value_bit(position: int) -> int:
    """The bit above it is for what the parameter points to."""
    return 4 << 2 * position


def _bits(inputs: int) -> Iterator[int]:
    while inputs:
        yield (lowest := inputs & -inputs)
        inputs ^= lowest
