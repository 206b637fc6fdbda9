"""A module with the code that a strategy adds to it."""

from __future__ import annotations

from gpuprof.plan.model import Binding, BindingKind
from gpuprof.wgsl.semantics.features import COHERENT
from gpuprof.wgsl.semantics.reflection import EntryPoint
from gpuprof.wgsl.shader import Shader
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.rewriting import Rewrite

# The groups that every adapter has.
PORTABLE_GROUPS = 4


class ModuleDraft:
    """Stages that share an entry point may each ask for one change, and it is made once."""

    def __init__(self, index: int, shader: Shader, changes: Rewrite) -> None:
        self.index = index
        self.shader = shader
        self._changes = changes
        # The optional features that the added code needs.
        self.features: set[str] = set()
        self._additions: dict[str, None] = {}
        self._slots: dict[str, tuple[int, int]] = {}
        # For each generated entry point: its head, and its body.
        self._entries: dict[str, tuple[str, str]] = {}
        # Entry points, each with a statement.
        self._entering: dict[tuple[str, str], None] = {}
        self._leaving: dict[tuple[str, str], None] = {}
        self._private: set[str] = set()
        self._coherent: set[str] = set()

    def add(self, code: str) -> None:
        self._additions[code.strip("\n")] = None

    def add_entry(self, entry: EntryPoint, parameters: str, body: str) -> None:
        head = f"@compute @workgroup_size({entry.invocations})\nfn {entry.name}({parameters})"
        self._entries[entry.name] = head, body.strip("\n")

    def on_entering(self, entry: str, statement: str) -> None:
        self._entering[entry, statement] = None

    def on_leaving(self, entry: str, statement: str) -> None:
        self._leaving[entry, statement] = None

    def space_of(self, variable: str) -> str | None:
        """None if the user's code does not declare it."""
        declaration = self.shader.reflection.resources.get(variable)
        return declaration.space if declaration else None

    def make_private(self, variable: str) -> None:
        self._private.add(variable)

    def make_coherent(self, variable: str) -> None:
        self._coherent.add(variable)
        self.features.add(COHERENT)

    def declare(self, name: str, space: str, type_: str) -> Binding:
        """Add a buffer. A group of its own is cheapest to rebind at each step."""
        reflection = self.shader.reflection
        if name not in self._slots:
            taken = list(filter(None, map(reflection.slot, reflection.resources.values())))
            group = min(max((group + 1 for group, _ in taken), default=0), PORTABLE_GROUPS - 1)
            numbers = [number for g, number in [*taken, *self._slots.values()] if g == group]
            self._slots[name] = group, max(numbers, default=-1) + 1
        group, number = self._slots[name]
        self.add(f"@group({group}) @binding({number}) var<{space}> {name}: {type_};")
        return Binding(group, number, name, BindingKind.BUFFER, "uniform" if space == "uniform" else "storage")

    def source(self) -> Source:
        rewrite = Rewrite(self.shader.module)
        self._change_variables(rewrite)
        self._change_entry_points(rewrite)
        rewrite.extend(self._changes)
        for code in (*self._additions, *map(self._generated_entry, self._entries)):
            rewrite.append(code)
        return rewrite.source()

    def _change_variables(self, rewrite: Rewrite) -> None:
        for name, variable in self.shader.reflection.resources.items():
            if name in self._private:
                rewrite.replace(tree.Node(variable.start, variable.at), "var<private> ")
            elif name in self._coherent and not variable.attribute("coherent"):
                rewrite.replace(variable, "@coherent ", variable)

    def _change_entry_points(self, rewrite: Rewrite) -> None:
        functions = self.shader.module.entry_points
        for name, statement in self._entering:
            if name in functions:
                rewrite.insert_first(functions[name].body, statement)
        for name, statement in self._leaving:
            if name in functions:
                rewrite.insert_last(functions[name].body, statement)
                for node in tree.statements(functions[name].body):
                    if isinstance(node, tree.Return):
                        rewrite.replace(node, f"{statement} ", node)

    def _generated_entry(self, name: str) -> str:
        head, body = self._entries[name]
        first = [f"    {statement}" for entry, statement in reversed(self._entering) if entry == name]
        last = [f"    {statement}" for entry, statement in self._leaving if entry == name]
        return "\n".join([head + " {", *first, body, *last, "}"])
