"""Which variables can affect which, and which decide where a kernel goes. It errs towards saying that they can."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gpuprof.wgsl.semantics.accesses import MEASURES
from gpuprof.wgsl.semantics.typer import Typer
from gpuprof.wgsl.semantics.types import Pointer, SubgroupMatrix, Texture
from gpuprof.wgsl.syntax import tree

# A function stands for its result.
Declarations = set[tree.Declaration]

_WRITERS = ("atomic", "textureStore", "textureAtomic", "subgroupMatrixStore", "coopStore")
_ADDRESSED = ("texture", "subgroupMatrixLoad", "subgroupMatrixStore", "coopLoad", "coopStore")
_Loop = tree.For | tree.While | tree.Loop


class Flows:
    def __init__(self, typer: Typer, functions: Sequence[tree.Function]) -> None:
        """The functions have been typed, and each comes after those that it calls."""
        self._names = typer.names
        self._facts = typer.facts
        self._sources: dict[tree.Declaration, Declarations] = defaultdict(set)
        # What is named in a condition, or in an address in shared memory.
        self.steering: Declarations = set()
        # For each loop, what is named in the conditions that end it.
        self._ending: dict[tree.Item, Declarations] = {}
        # For each function and loop, what it changes that outlives it.
        self.changes: dict[tree.Item, Declarations] = {}
        for function in functions:
            self._function = function
            # The loops that are open, and the conditions that the present statement runs under.
            self._open: list[tree.Item] = [function]
            self._guards: list[tuple[tree.Item, Declarations]] = []
            self._exits: list[tuple[tree.Item, Declarations]] = []
            self.changes[function] = set()
            self._statement(function.body)

    def sources_of(self, roots: Iterable[tree.Declaration]) -> Declarations:
        """With the roots themselves."""
        found = set(roots)
        stack = list(found)
        while stack:
            more = self._sources.get(stack.pop(), set()) - found
            found |= more
            stack += more
        return found

    def ending(self, skipped: Sequence[tree.Node] = ()) -> Declarations:
        """What is named in a condition that ends a loop, unless that lies in code that is skipped."""
        running = (named for loop, named in self._ending.items() if not any(_is_within(loop, s) for s in skipped))
        return set().union(*running)

    def named(self, root: tree.Node) -> Declarations:
        """What a value is made from. A buffer's length is no part of its contents."""
        found: Declarations = set()
        stack = [root]
        while stack:
            node = stack.pop()
            if isinstance(node, tree.Name) and (target := self._names.target(node)):
                found.add(target)
            elif not (isinstance(node, tree.Call) and node.callee.text in MEASURES):
                stack += tree.children(node)
        return found

    def root_of(self, reference: tree.Expression) -> Declarations:
        return self.named(tree.reference_chain(reference)[-1])

    def _statement(self, node: tree.Node) -> None:
        if isinstance(node, tree.If):
            depth = len(self._guards)
            for branch in node.branches:
                self._guards.append((node, self._condition(branch.condition)))
                self._statement(branch.body)
            del self._guards[depth:]
        elif isinstance(node, tree.Switch):
            self._guards.append((node, self._condition(node.subject)))
            for case in node.cases:
                self._statement(case.body)
            self._guards.pop()
        elif isinstance(node, _Loop):
            self.changes[node] = set()
            self._open.append(node)
            self._ending[node] = self._condition(getattr(node, "condition", None))
            self._statements_of(node)
            self._open.pop()
        elif isinstance(node, tree.Block | tree.Continuing):
            self._statements_of(node)
        else:
            self._simple(node)

    def _statements_of(self, node: tree.Node) -> None:
        for child in tree.children(node):
            if isinstance(child, tree.Item):
                self._statement(child)

    def _condition(self, condition: tree.Expression | None) -> Declarations:
        if not condition:
            return set()
        self._look_into(condition)
        named = self.named(condition)
        self.steering |= named
        return named

    def _simple(self, node: tree.Node) -> None:
        self._look_into(node)
        if isinstance(node, tree.Variable) and node.value:
            self._give(node, node.value)
        elif isinstance(node, tree.Assignment | tree.Increment) and node.target:
            self._change(self.root_of(node.target), self.named(node))
        elif isinstance(node, tree.Break | tree.Continue | tree.Return):
            self._jump(node)

    def _jump(self, node: tree.Break | tree.Continue | tree.Return) -> None:
        own = self._condition(node.condition) if isinstance(node, tree.Break) else set()
        if len(self._open) > 1 and not (isinstance(node, tree.Continue) and isinstance(self._open[-1], tree.For)):
            for loop in self._open[1 if isinstance(node, tree.Return) else -1 :]:
                self._ending[loop].update(own, *(named for guard, named in self._guards if guard.start > loop.start))
        self._exits += self._guards
        if isinstance(node, tree.Return):
            self._sources[self._function].update(self.named(node), *(named for _, named in self._exits))

    def _give(self, declaration: tree.Declaration, value: tree.Expression) -> None:
        self._sources[declaration] |= self.named(value)
        if self._is_handle(declaration):
            for pointee in self.root_of(value):
                self._sources[pointee].add(declaration)

    def _is_handle(self, declaration: tree.Declaration) -> bool:
        typed = self._facts.declared.get(declaration)
        return bool(typed and isinstance(typed.type, Pointer | Texture))

    def _change(self, targets: Declarations, sources: Declarations) -> None:
        for target in targets:
            guards = (named for guard, named in (*self._guards, *self._exits) if not _is_within(target, guard))
            self._sources[target].update(sources, *guards)
            for scope in self._open:
                if self._is_handle(target) or not _is_within(target, scope):
                    self.changes[scope].add(target)

    def _look_into(self, root: tree.Node) -> None:
        for node in tree.walk(root):
            if isinstance(node, tree.Call):
                self._call(node)
            elif isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
                self.steering |= self.named(node.left)
            elif isinstance(node, tree.Index) and node in self._facts.values:
                memory = self._facts.values[node].memory
                if memory and memory.space in ("storage", "workgroup"):
                    self.steering |= self.named(node.index)

    def _call(self, node: tree.Call) -> None:
        name = node.callee.text
        if isinstance(callee := self._names.target(node.callee), tree.Function):
            for parameter, argument in zip(callee.parameters, node.arguments, strict=False):
                self._give(parameter, argument)
            self._change(self.changes.get(callee, set()), set())
            return
        if name.startswith(_ADDRESSED) and name not in MEASURES:
            for argument in node.arguments[: -1 if name == "textureStore" else None]:
                if not isinstance(self._facts.used_as(argument), Pointer | Texture | SubgroupMatrix):
                    self.steering |= self.named(argument)
        if name.startswith(_WRITERS) and name != "atomicLoad" and node.arguments:
            self._change(self.root_of(node.arguments[name.startswith("coop")]), self.named(node))


def _is_within(node: tree.Node, scope: tree.Node) -> bool:
    return scope.start <= node.start < scope.end
