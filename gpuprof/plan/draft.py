"""A module with the code that a strategy adds to it."""

from __future__ import annotations

from collections.abc import Iterable

from gpuprof.plan.model import Binding, BindingKind
from gpuprof.wgsl.semantics.reflection import EntryPoint
from gpuprof.wgsl.shader import Shader
from gpuprof.wgsl.source import Edit, Source

# The groups that every adapter has.
PORTABLE_GROUPS = 4


class ModuleDraft:
    """One module, with the edits and the generated code that a strategy adds to it."""

    def __init__(self, index: int, shader: Shader) -> None:
        self.index = index
        self.shader = shader
        self.module = shader.module
        self.edits: dict[Edit, None] = {}
        self.additions: dict[str, None] = {}
        self._slots: dict[str, tuple[int, int]] = {}
        # For each generated entry point: its head, and the statements of its body.
        self._entries: dict[str, tuple[str, list[str]]] = {}

    def add(self, code: str) -> None:
        self.additions[code.strip("\n")] = None

    def add_entry(self, entry: EntryPoint, parameters: str, body: str) -> None:
        head = f"@compute @workgroup_size({entry.invocations})\nfn {entry.name}({parameters})"
        self._entries[entry.name] = head, [body.strip("\n")]

    def on_entering(self, entry: str, statement: str) -> None:
        if entry in self._entries:
            self._entries[entry][1].insert(0, f"    {statement}")
        else:
            self.edit([self.module.insert_after(self.module.named[entry].brace, f" {statement}")])

    def on_leaving(self, entry: str, statement: str) -> None:
        if entry in self._entries:
            self._entries[entry][1].append(f"    {statement}")
            return
        tokens = self.module.tokens
        function = self.module.named[entry]
        exits = [i for i in function.span if tokens.texts[i] == "return"] + [function.span.stop - 1]
        self.edit(tokens[i].replaced(f"{statement} {tokens.texts[i]}") for i in exits)

    def space_of(self, variable: str) -> str | None:
        """None if the user's code does not declare it."""
        return self.module.space(self.module.named[variable]) if variable in self.module.named else None

    def make_private(self, variable: str) -> None:
        declaration = self.module.named[variable]
        self.edit([self.module.replace(range(declaration.span.start, declaration.at), "var<private>")])

    def make_coherent(self, variable: str) -> None:
        declaration = self.module.named[variable]
        if "coherent" not in declaration.attributes:
            self.edit([self.module.tokens[declaration.span.start].replaced("@coherent @")])

    def edit(self, edits: Iterable[Edit]) -> None:
        self.edits |= dict.fromkeys(edits)

    def declare(self, name: str, space: str, type_: str) -> Binding:
        """Add a buffer. A group of its own is cheapest to rebind at each step."""
        reflection = self.shader.reflection
        if name not in self._slots:
            taken = [
                (reflection.integer(d.attributes["group"]), reflection.integer(d.attributes["binding"]))
                for d in reflection.resources.values()
                if {"group", "binding"} <= d.attributes.keys()
            ]
            group = min(max((group + 1 for group, _ in taken), default=0), PORTABLE_GROUPS - 1)
            numbers = [number for g, number in [*taken, *self._slots.values()] if g == group]
            self._slots[name] = group, max(numbers, default=-1) + 1
        group, number = self._slots[name]
        self.add(f"@group({group}) @binding({number}) var<{space}> {name}: {type_};")
        return Binding(group, number, name, BindingKind.BUFFER, "uniform" if space == "uniform" else "storage")

    def source(self) -> Source:
        entries = ["\n".join([head + " {", *body, "}"]) for head, body in self._entries.values()]
        return self.module.source.edit(self.edits).append("\n\n".join([*self.additions, *entries]))
