"""Which declaration each name stands for."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.words import SPACES_AND_MODES, WORD_ATTRIBUTES


class Names:
    def __init__(self, module: tree.Module) -> None:
        self.module = module
        # The names that stand for a local or a parameter.
        self.locals: dict[tree.Name, tree.Declaration] = {}
        # For each item of the module, its other names: the module's own, predeclared ones, and mistakes.
        self.free: dict[tree.Item, list[tree.Name]] = {}
        # The name of every local and parameter.
        self.local_words: set[str] = set()
        # The names that a call follows.
        self.callees: set[tree.Name] = set()
        # The names in text that the parser could not follow, which may be anything.
        self.unread: set[tree.Name] = set()
        self.problems: list[tree.Problem] = []
        # For a name that one scope declares again, its first declaration; and for a local, the one that it hides.
        self.repeats: dict[tree.Declaration, tree.Declaration] = {}
        self.hides: dict[tree.Declaration, tree.Declaration] = {}
        self._visible: dict[str, list[tree.Declaration]] = {}
        self._scopes: list[dict[str, tree.Declaration]] = []
        self._found: list[tree.Name] = []
        self._uses: dict[tree.Item, list[tree.Declaration]] = {}
        declared: dict[str, tree.Declaration] = {}
        for item in module.items:
            self._found = self.free[item] = []
            self._item(item)
            if isinstance(item, tree.Declaration) and item.name and declared.setdefault(item.name, item) is not item:
                self._repeated(item, declared[item.name])

    def target(self, name: tree.Name) -> tree.Declaration | None:
        return self.locals.get(name) or self.module.named.get(name.text)

    def is_use(self, name: tree.Name) -> bool:
        """False of a word of the language, such as an address space, for which no declaration can stand."""
        return name in self.locals or name in self._all_free

    @cached_property
    def _all_free(self) -> set[tree.Name]:
        return {name for names in self.free.values() for name in names}

    def undeclared(self) -> list[tree.Name]:
        """In the order of the text. Predeclared names are among them."""
        named = self.module.named
        return [name for names in self.free.values() for name in names if name.text not in named]

    def uses(self, item: tree.Item) -> list[tree.Declaration]:
        """The module's declarations that an item of it names."""
        if item not in self._uses:
            named = self.module.named
            self._uses[item] = list(dict.fromkeys(named[name.text] for name in self.free[item] if name.text in named))
        return self._uses[item]

    def reachable(self, roots: Iterable[tree.Declaration]) -> list[tree.Declaration]:
        """The roots, and all that they use at any remove. Each comes after what it uses, unless that is circular."""
        order: list[tree.Declaration] = []
        seen: set[tree.Declaration] = set()
        stack = [(root, False) for root in reversed(list(roots))]
        while stack:
            declaration, is_finished = stack.pop()
            if is_finished:
                order.append(declaration)
            elif declaration not in seen:
                seen.add(declaration)
                stack.append((declaration, True))
                stack += ((used, False) for used in reversed(self.uses(declaration)))
        return order

    def _item(self, item: tree.Item) -> None:
        if not isinstance(item, tree.Function):
            self._visit(item)
            return
        for node in (*item.attributes, *item.parameters, *item.result_attributes, item.result):
            if node:
                self._visit(node)
        # Parameters share the scope of the body's own declarations.
        self._scope(item.body.items, item.parameters)

    def _scope(self, nodes: Iterable[tree.Node], parameters: Iterable[tree.Member] = ()) -> None:
        self._scopes.append({})
        for parameter in parameters:
            self._declare(parameter)
        for node in nodes:
            self._visit(node)
            if isinstance(node, tree.Declaration) and node.name:
                self._declare(node)
        for name in self._scopes.pop():
            self._visible[name].pop()

    def _declare(self, declaration: tree.Declaration) -> None:
        name = declaration.name
        if (first := self._scopes[-1].setdefault(name, declaration)) is declaration:
            visible = self._visible.setdefault(name, [])
            if hidden := visible[-1] if visible else self.module.named.get(name):
                self.hides[declaration] = hidden
            visible.append(declaration)
        else:
            self._repeated(declaration, first)
        self.local_words.add(name)

    def _repeated(self, declaration: tree.Declaration, first: tree.Declaration) -> None:
        self.repeats[declaration] = first
        place = self.module.locate(first).seen_from(self.module.locate(declaration))
        self.problems.append(tree.Problem(declaration, f"`{declaration.name}` is declared already, at {place}"))

    def _visit(self, node: tree.Node) -> None:
        if isinstance(node, tree.Expression):
            self._expression(node)
        elif isinstance(node, tree.Block | tree.For):
            self._scope(tree.children(node))
        elif isinstance(node, tree.Directive) or (isinstance(node, tree.Attribute) and node.name in WORD_ATTRIBUTES):
            return
        else:
            if isinstance(node, tree.Unread):
                self.unread.update(node.mentions)
            words = (
                [w for w in node.template if tree.word(w) in SPACES_AND_MODES]
                if isinstance(node, tree.Variable)
                else []
            )
            for child in tree.children(node):
                if child not in words:
                    self._visit(child)

    def _expression(self, root: tree.Expression) -> None:
        stack = [root]
        while stack:
            node = stack.pop()
            if isinstance(node, tree.Name):
                if visible := self._visible.get(node.text):
                    self.locals[node] = visible[-1]
                else:
                    self._found.append(node)
                if node.template:
                    stack += reversed(_names_in_template(node))
            else:
                stack += reversed(tree.operands(node))
                if isinstance(node, tree.Call):
                    self.callees.add(node.callee)
                    stack.append(node.callee)


def _names_in_template(name: tree.Name) -> tuple[tree.Expression, ...]:
    """Without address spaces, access modes and a matrix's use, which no compiler lets a declaration stand for."""
    if name.text == "ptr" or name.text.startswith("texture_storage_"):
        return tuple(argument for argument in name.template if tree.word(argument) not in SPACES_AND_MODES)
    if name.text.startswith("coop_mat"):
        return name.template[:1]
    return name.template
