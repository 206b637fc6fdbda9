"""Finds barriers that only some of a workgroup's invocations may reach. wgpu accepts them; browsers do not.

A value is non-uniform if it depends on an invocation's id or on memory that invocations can write.
Control is non-uniform under such a value, and after a `return`, `break` or `continue` taken under one.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from gpuprof.errors import Diagnostic
from gpuprof.wgsl.declarations import Declaration, Module
from gpuprof.wgsl.statements import Statement, declared_name

_BARRIERS = ("workgroupBarrier", "storageBarrier", "textureBarrier", "workgroupUniformLoad")
_UNIFORM_BUILTINS = ("workgroup_id", "num_workgroups", "subgroup_size", "num_subgroups")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", "++", "--")
# Keeps Python's stack safe. Deeper calls are taken to be uniform.
_MAX_CALL_DEPTH = 24


@dataclass
class _Summary:
    """What a call does, for one pattern of uniform and non-uniform arguments."""

    varies: bool = False
    barriers: set[int] = field(default_factory=set)
    divergent: set[int] = field(default_factory=set)
    # The positions of pointer arguments through which it may store a non-uniform value.
    taints: set[int] = field(default_factory=set)


def divergent_barriers(module: Module, entry_points: list[str]) -> list[Diagnostic]:
    if not any(word in _BARRIERS for word in module.tokens.texts):
        return []
    summaries: dict[tuple[Declaration, frozenset[int]], _Summary] = {}
    found: set[int] = set()
    for name in entry_points:
        entry = module.entry_points[name]
        varying = frozenset(i for i, parameter in enumerate(entry.members) if _varies(module, parameter))
        found |= _Function(module, entry, varying, summaries, 0).summary.divergent
    message = "{} is in non-uniform control flow, so some invocations may not reach it; browsers reject this"
    return [Diagnostic(message.format(module.tokens.texts[i]), module.locate(i), "warning") for i in sorted(found)]


def _varies(module: Module, parameter: Declaration) -> bool:
    struct = module.named.get(module.text(parameter.type))
    members = struct.members if struct and struct.kind == "struct" else [parameter]
    return any(module.text(m.attributes.get("builtin", range(0))) not in _UNIFORM_BUILTINS for m in members)


class _Function:
    def __init__(
        self,
        module: Module,
        function: Declaration,
        varying: frozenset[int],
        summaries: dict[tuple[Declaration, frozenset[int]], _Summary],
        depth: int,
    ) -> None:
        self.module, self.tokens, self.summaries, self.depth = module, module.tokens, summaries, depth
        self.summary = summaries[function, varying] = _Summary()
        tree, self.locals = module.body(function)
        self.tainted = {function.members[i].at for i in varying if i < len(function.members)}
        # For each loop, the exits taken under non-uniform control, which bear on its later turns.
        self.loop_exits: dict[int, set[str]] = {}
        self.changes = 0
        self._run(tree, False)
        self.summary.taints = {i for i, parameter in enumerate(function.members) if parameter.at in self.tainted}

    def _run(self, statement: Statement, divergent: bool) -> set[str]:
        """Returns the exits (return, break, continue) that only some invocations may take."""
        if statement.kind == "simple":
            return self._simple(statement.heads[0], divergent)
        if statement.kind == "loop":
            return self._loop(statement, divergent)
        exits: set[str] = set()
        if statement.kind == "block":
            for child in statement.children:
                exits |= self._run(child, divergent or bool(exits))
            return exits
        for position, child in enumerate(statement.children):
            if position < len(statement.heads):
                divergent = self._value(statement.heads[position], divergent) or divergent
            exits |= self._run(child, divergent)
        return exits - {"break"} if statement.kind == "switch" else exits

    def _loop(self, loop: Statement, divergent: bool) -> set[str]:
        exits = self.loop_exits.setdefault(id(loop), set())
        before = -1
        while before != self.changes:
            before, known = self.changes, len(exits)
            # Invocations that `continue` meet the others again at the next turn.
            inside = divergent or bool(exits - {"continue"})
            inside = self._value(loop.heads[0], inside) or inside
            for child in loop.children:
                exits |= self._run(child, inside)
            self.changes += len(exits) - known
        return exits & {"return"}

    def _simple(self, span: range, divergent: bool) -> set[str]:
        if not span:
            return set()
        word = self.tokens.texts[span.start]
        declared = declared_name(self.tokens, span)
        assignment = self.tokens.find(span.start, span.stop, *_ASSIGNMENTS)
        varies = self._value(range(assignment, span.stop) if declared else span, divergent)
        if word in ("return", "break", "continue"):
            self.summary.varies |= word == "return" and (varies or divergent)
            return {word} if divergent or (word == "break" and varies) else set()
        if (varies or divergent) and assignment < span.stop:
            self._taint(range(declared or span.start, span.stop))
        return set()

    def _taint(self, span: range) -> None:
        """Mark the variable at the root of a reference, such as `a` in `(*a)[i].x`."""
        target = next((self.locals[i] for i in span if i in self.locals), None)
        if target is not None and target not in self.tainted:
            self.tainted.add(target)
            self.changes += 1

    def _value(self, span: range, divergent: bool) -> bool:
        """Whether an expression is non-uniform. Also notes the barriers that it reaches."""
        varies = False
        index = span.start
        while index < span.stop:
            word = self.tokens.texts[index]
            # The right side of a short circuit runs only for some values of the left.
            divergent |= varies and word in ("&&", "||")
            if (local := self.locals.get(index)) is not None:
                varies |= local in self.tainted
            elif index in self.locals and self.tokens[index + 1].text == "(" and word not in ("if", "return"):
                varies |= self._call(index, divergent)
                index = self.tokens.closer[index + 1]
            elif index in self.locals and (variable := self.module.named.get(word)) and variable.kind == "var":
                declared = self.module.text(variable.template) + self.module.text(variable.type)
                varies |= self.module.space(variable) in ("workgroup", "private") or "read_write" in declared
            index += 1
        return varies

    def _call(self, index: int, divergent: bool) -> bool:
        name = self.tokens.texts[index]
        arguments = self.tokens.split_list(index + 2, self.tokens.closer[index + 1])
        varying = frozenset(i for i, argument in enumerate(arguments) if self._value(argument, divergent))
        function = self.module.named.get(name)
        if function is None or function.kind != "fn":
            if name in _BARRIERS:
                self.summary.barriers.add(index)
                if divergent:
                    self.summary.divergent.add(index)
            if name in ("workgroupUniformLoad", "arrayLength", "textureDimensions"):
                return False
            return bool(varying) or name.startswith(("subgroup", "quad"))
        if (function, varying) not in self.summaries:
            if self.depth > _MAX_CALL_DEPTH:
                return False
            _Function(self.module, function, varying, self.summaries, self.depth + 1)
        called = self.summaries[function, varying]
        self.summary.barriers |= called.barriers
        self.summary.divergent |= called.barriers if divergent else called.divergent
        for position, argument in enumerate(arguments):
            if argument and self.tokens.texts[argument.start] == "&" and (divergent or position in called.taints):
                self._taint(argument)
        return called.varies
