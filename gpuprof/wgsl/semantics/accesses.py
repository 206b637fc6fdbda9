"""Whether code reads a buffer or a texture, and whether it writes it. `read_write` alone says neither."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from gpuprof.wgsl.semantics.typer import Typer
from gpuprof.wgsl.semantics.types import AnyType, Array, Pointer, Sampler, Struct, Texture, Type, Vector, components
from gpuprof.wgsl.syntax import tree

# The members and components on the way to a part of a variable. Indices are left out.
_Path = tuple[str, ...]
_Place = tuple[tree.Declaration, _Path]

MEASURES = (
    "arrayLength",
    "bufferLength",
    "textureDimensions",
    "textureNumLayers",
    "textureNumLevels",
    "textureNumSamples",
)
_STORES = ("atomicStore", "textureStore", "subgroupMatrixStore", "coopStore", "coopStoreT")
_LOADS = ("atomicLoad", "workgroupUniformLoad", "subgroupMatrixLoad", "coopLoad", "coopLoadT")
_TEXTURE_LOADS = ("textureLoad", "textureSample", "textureGather")


class Access(NamedTuple):
    reads: bool
    writes: bool


@dataclass
class _Effects:
    """Of one function's own body, on the module's variables and through its parameters."""

    reads: set[tree.Declaration] = field(default_factory=set)
    writes: dict[tree.Declaration, set[_Path]] = field(default_factory=dict)
    # Each texture with a sampler that it is read through.
    samples: set[tuple[tree.Declaration, tree.Declaration]] = field(default_factory=set)


class Accesses:
    def __init__(self, typer: Typer) -> None:
        self.typer = typer
        self._own: dict[tree.Function, _Effects] = {}
        self._whole: dict[tree.Declaration, _Effects] = {}

    def access(self, function: tree.Declaration, variable: tree.Declaration) -> Access:
        """Writing only some members leaves the others as they were, which counts as reading them."""
        effects = self._with_callees(function)
        paths = effects.writes.get(variable)
        is_partial = paths is not None and not _covers(paths, self.typer.facts.declared[variable].type)
        return Access(variable in effects.reads or is_partial, paths is not None)

    def sampled_with(self, function: tree.Declaration, sampler: tree.Declaration) -> set[tree.Declaration]:
        return {texture for texture, other in self._with_callees(function).samples if other is sampler}

    def _effects(self, function: tree.Function) -> _Effects:
        """Most functions only do arithmetic, and need not be typed."""
        declared = self.typer.facts.declared
        is_bound = any(used.attribute("binding") for used in self.typer.names.uses(function))
        if is_bound or any(not isinstance(declared[parameter].type, Type) for parameter in function.parameters):
            return _Reader(self.typer, self._own, function).effects
        return _Effects()

    def _with_callees(self, root: tree.Declaration) -> _Effects:
        if root not in self._whole:
            whole = self._whole[root] = _Effects()
            for function in self.typer.names.reachable([root]):
                if isinstance(function, tree.Function):
                    if function not in self._own:
                        self._own[function] = self._effects(function)
                    own = self._own[function]
                    whole.reads |= own.reads
                    whole.samples |= own.samples
                    for variable, paths in own.writes.items():
                        whole.writes.setdefault(variable, set()).update(paths)
        return self._whole[root]


def _covers(paths: set[_Path], type_: AnyType) -> bool:
    while isinstance(type_, Array):
        type_ = type_.element
    if () in paths:
        return True
    if isinstance(type_, Vector):
        return len({position for path in paths for position in components(path[0])}) == type_.count
    if not paths or not isinstance(type_, Struct):
        return False
    return all(_covers({path[1:] for path in paths if path[0] == m.name}, m.type) for m in type_.members)


class _Reader:
    def __init__(self, typer: Typer, known: dict[tree.Function, _Effects], function: tree.Function) -> None:
        typer.type_body(function)
        self.names = typer.names
        self.facts = typer.facts
        self.known = known
        self.effects = _Effects()
        # What each `let` that holds a pointer, a texture or a sampler leads to.
        self.leads_to: dict[tree.Declaration, _Place] = {}
        self.pending: list[tree.Expression] = []
        for statement in tree.statements(function.body):
            self._statement(statement)
            while self.pending:
                self._value(self.pending.pop())

    def _statement(self, node: tree.Item) -> None:
        if isinstance(node, tree.Assignment | tree.Increment):
            if node.target and (place := self._place(node.target)):
                self._note(place, reads=node.operator != "=", writes=True)
            if isinstance(node, tree.Assignment):
                self.pending.append(node.value)
        elif isinstance(node, tree.Variable) and node.value and self._is_indirect(node.value):
            if place := self._place(node.value):
                self.leads_to[node] = place
        elif isinstance(node, tree.Unread):
            for place in filter(None, map(self._place, node.mentions)):
                self._note(place, reads=True, writes=True)
        else:
            parts = [branch.condition for branch in node.branches] if isinstance(node, tree.If) else tree.children(node)
            self.pending += (part for part in parts if isinstance(part, tree.Expression))

    def _is_indirect(self, expression: tree.Expression) -> bool:
        """Whether it leads to memory without reading it."""
        expression = tree.bare(expression)
        if isinstance(expression, tree.Unary):
            return expression.operator == "&"
        typed = self.facts.values.get(expression)
        return typed is not None and isinstance(typed.type, Pointer | Texture | Sampler)

    def _place(self, expression: tree.Expression) -> _Place | None:
        """Also notes the values within it, such as indices."""
        *steps, root = tree.reference_chain(expression)
        self.pending += (step.index for step in steps if isinstance(step, tree.Index))
        path = tuple(step.name for step in reversed(steps) if isinstance(step, tree.Field))
        if isinstance(root, tree.Call) and root.arguments and self._is_indirect(root):  # A view of a buffer.
            self.pending += root.arguments[1:]
            return self._place(root.arguments[0])
        if not isinstance(root, tree.Name):
            self.pending.append(root)
            return None
        target = self.names.target(root)
        if target is None:
            return None
        variable, start = self.leads_to.get(target, (target, ()))
        return variable, start + path

    def _value(self, node: tree.Expression) -> None:
        if isinstance(node, tree.Call):
            self._call(node)
        elif isinstance(node, tree.Binary | tree.Literal) or (
            isinstance(node, tree.Unary) and node.operator not in "*&"
        ):
            self.pending += tree.operands(node)
        elif (place := self._place(node)) and not self._is_indirect(node):
            self._note(place, reads=True, writes=False)

    def _call(self, node: tree.Call) -> None:
        places: dict[int, _Place] = {}
        for position, argument in enumerate(node.arguments):
            if not self._is_indirect(argument):
                self.pending.append(argument)
            elif place := self._place(argument):
                places[position] = place
        function = self.names.target(node.callee)
        name = node.callee.text
        if isinstance(function, tree.Function) and function in self.known:
            self._user_call(function, places)
        elif function or name not in MEASURES:
            only_reads = not function and (name in _LOADS or name.startswith(_TEXTURE_LOADS))
            for place in places.values():
                self._note(place, reads=bool(function) or name not in _STORES, writes=not only_reads)
            if only_reads and len(places) == 2:
                (texture, _), (sampler, _) = places.values()
                self.effects.samples.add((texture, sampler))

    def _user_call(self, function: tree.Function, places: dict[int, _Place]) -> None:
        called = self.known[function]
        given = {parameter: places[n] for n, parameter in enumerate(function.parameters) if n in places}
        for parameter, (variable, start) in given.items():
            if parameter in called.reads:
                self.effects.reads.add(variable)
            for path in called.writes.get(parameter, ()):
                self._note((variable, start + path), reads=False, writes=True)
        passed: dict[tree.Declaration, tree.Declaration] = {parameter: place[0] for parameter, place in given.items()}
        for texture, sampler in called.samples:
            if texture in passed or sampler in passed:
                self.effects.samples.add((passed.get(texture, texture), passed.get(sampler, sampler)))

    def _note(self, place: _Place, reads: bool, writes: bool) -> None:
        variable, path = place
        if reads:
            self.effects.reads.add(variable)
        if writes:
            self.effects.writes.setdefault(variable, set()).add(path)
