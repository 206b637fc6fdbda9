"""WESL's `@if`, `@elif` and `@else`, which keep or drop the thing that follows them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gpuprof.errors import Diagnostic
from gpuprof.wgsl.preprocess.conditions import Condition
from gpuprof.wgsl.preprocess.import_lists import read_imports
from gpuprof.wgsl.preprocess.macros import Macros
from gpuprof.wgsl.preprocess.missing import Missing
from gpuprof.wgsl.preprocess.scanning import Declared
from gpuprof.wgsl.preprocess.skipped import Guard, Region, Skipped
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import without_comments
from gpuprof.wgsl.syntax.parser import parse

_CONDITIONS = ("if", "elif", "else")
_ANY_CONDITION = re.compile(r"@\s*(if|elif|else)\b")


def apply_conditions(source: Source, macros: Macros, missing: Missing) -> Source:
    if not _ANY_CONDITION.search(source.text):
        return source
    chooser = _Chooser(parse(source), macros, missing)
    chooser.visit(chooser.module.items, None, kept=True, at_module_scope=True)
    macros.context.skipped.append(chooser.skipped)
    return source.edit(chooser.edits)


class _Chooser:
    def __init__(self, module: tree.Module, macros: Macros, missing: Missing) -> None:
        self.module = module
        self.macros = macros
        self.missing = missing
        self.edits: list[Edit] = []
        self.skipped = Skipped(without_comments(module.source), is_parsed=True)

    def visit(self, nodes: Iterable[tree.Node], outer: Guard | None, *, kept: bool, at_module_scope: bool) -> None:
        """Dropped groups are entered too, to learn what else their declarations wait for."""
        # What leads past the chain's branches so far, and whether one of them was kept.
        past: Guard | None = None
        settled = False
        for node in nodes:
            if isinstance(node, tree.Expression | tree.Attribute):
                continue
            marks = [a for a in node.attributes if a.name in _CONDITIONS] if isinstance(node, tree.Item) else []
            if not marks:
                past = None
                self._enter(node, outer, kept=kept, at_module_scope=at_module_scope)
                continue
            if len(marks) > 1:
                raise self.module.error(marks[1], "an item takes one condition; join them with &&")
            mark = marks[0]
            if mark.name == "if":
                past, settled = outer, not kept
            elif past is None:
                raise self.module.error(mark, f"this @{mark.name} follows no @if")
            condition = None if mark.name == "else" else self._condition(mark)
            outcome = False if settled else self._decide(condition, mark)
            chosen = outcome is not False
            settled = settled or chosen
            guard = Guard(condition, True, past) if condition else past
            past = Guard(condition, False, past) if condition else None
            if kept:
                # An item that waits for a value is kept, with the stand-in that asks for it.
                dropped = mark if chosen else node
                self.edits.append(Edit(dropped.start, dropped.end, f"@{outcome} " if isinstance(outcome, str) else ""))
            # In a function, a block is a scope. Outside, its braces only group declarations.
            if chosen and at_module_scope and isinstance(node, tree.Block):
                self._drop_braces(node)
            self._enter(node, guard, kept=chosen, at_module_scope=at_module_scope)

    def _drop_braces(self, block: tree.Block) -> None:
        self.edits += (Edit(brace, brace + 1, "") for brace in (block.brace, block.end - 1))

    def _enter(self, node: tree.Node, guard: Guard | None, *, kept: bool, at_module_scope: bool) -> None:
        is_group = at_module_scope and isinstance(node, tree.Block)
        if kept or is_group:
            self.visit(tree.children(node), guard, kept=kept, at_module_scope=is_group)
        elif guard:
            self._record(node, guard, at_module_scope)

    def _record(self, node: tree.Node, guard: Guard, at_module_scope: bool) -> None:
        names: list[str] = []
        if isinstance(node, tree.Declaration):
            names = [node.name]
        elif isinstance(node, tree.Import):
            names = [imported.alias for imported in read_imports(node.text, self.module.locate(node), is_oil=False)]
        self.skipped.regions.append(Region(node.start, node.end, guard))
        self.skipped.declared += (Declared(name, node.start, at_module_scope) for name in names)

    def _condition(self, mark: tree.Attribute) -> Condition:
        if len(mark.arguments) != 1:
            raise self.module.error(mark, f"@{mark.name} takes one condition")
        expression = mark.arguments[0]
        nodes = tree.bottom_up(expression)
        if path := next((node for node in nodes if "::" in tree.word(node)), None):
            raise self.module.error(path, "a condition names params alone, with no `::`")
        # A feature is on if it has any value but false. Only a comparison reads the value.
        only_features = all(node.operator in ("&&", "||") for node in nodes if isinstance(node, tree.Binary))
        read = self.macros.is_defined if only_features else self.macros.value
        for name in map(tree.word, nodes if only_features else ()):
            if self.macros.is_defined(name) and self.macros.value(name) == 0:
                text = f"{name} is 0, which @if takes for on; give {name}=false to turn it off"
                self.macros.context.warnings[Diagnostic(text, self.module.locate(mark), "warning")] = None
        return Condition(expression, {node.text: read(node.text) for node in nodes if isinstance(node, tree.Name)})

    def _decide(self, condition: Condition | None, mark: tree.Attribute) -> bool | str:
        if condition is None:
            return True
        self.macros.note_condition(condition.names)
        return self.missing.decide(condition, self.module.locate(mark))
