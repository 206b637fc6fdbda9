"""WGSL as it is written. A node is its own identity, so facts about nodes are kept in dicts, and no node is changed.

`start` and `end` are offsets in the module's `Source`, which leads back to the user's file. A type is an expression, as
in the specification: `array<f32, 4>` is a `Name` with a template list.

A chain such as `a + b + c` is as deep as it is long. Use `walk` or `bottom_up` on expressions, and do not recurse.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.wgsl.source import Source


@dataclass(eq=False, slots=True)
class Node:
    """By itself, a stretch of text."""

    start: int
    end: int


class Expression(Node):
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Literal(Expression):
    text: str


@dataclass(eq=False, slots=True)
class Name(Expression):
    """Until modules are linked, `text` may be a path such as `a::b::c`."""

    text: str
    # Where the name ends, and the template list may begin.
    name_end: int
    template: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class Call(Expression):
    callee: Name
    arguments: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class Parenthesized(Expression):
    inner: Expression


@dataclass(eq=False, slots=True)
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass(eq=False, slots=True)
class Binary(Expression):
    left: Expression
    operator: str
    right: Expression


@dataclass(eq=False, slots=True)
class Index(Expression):
    base: Expression
    index: Expression


@dataclass(eq=False, slots=True)
class Field(Expression):
    """A struct's member, or a swizzle."""

    base: Expression
    name: str


@dataclass(eq=False, slots=True)
class Attribute(Node):
    name: str
    arguments: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class Item(Node):
    """A statement or a declaration. Its text takes in its attributes, and the `;` or `,` that ends it."""

    attributes: tuple[Attribute, ...]

    def attribute(self, name: str) -> Attribute | None:
        return next((attribute for attribute in self.attributes if attribute.name == name), None)


@dataclass(eq=False, slots=True)
class Block(Item):
    """Until conditions are applied, one may also group a module's declarations."""

    # The offset of its `{`.
    brace: int
    items: tuple[Item, ...]


@dataclass(eq=False, slots=True)
class Assignment(Item):
    """The target of `_ = value` is None."""

    target: Expression | None
    operator: str
    value: Expression


@dataclass(eq=False, slots=True)
class Increment(Item):
    target: Expression
    operator: str


@dataclass(eq=False, slots=True)
class CallStatement(Item):
    call: Call


@dataclass(eq=False, slots=True)
class Branch(Node):
    """The condition of a last `else` is None."""

    condition: Expression | None
    body: Block


@dataclass(eq=False, slots=True)
class If(Item):
    branches: tuple[Branch, ...]


@dataclass(eq=False, slots=True)
class Case(Item):
    selectors: tuple[Expression, ...]
    is_default: bool
    body: Block


@dataclass(eq=False, slots=True)
class Switch(Item):
    subject: Expression
    body_attributes: tuple[Attribute, ...]
    cases: tuple[Case, ...]


@dataclass(eq=False, slots=True)
class Loop(Item):
    """Its `Continuing`, if it has one, is the last item of its body, and sees the body's names."""

    body: Block


@dataclass(eq=False, slots=True)
class Continuing(Item):
    body: Block


@dataclass(eq=False, slots=True)
class For(Item):
    """The text of `first` and `update` has no `;`."""

    first: Item | None
    condition: Expression | None
    update: Item | None
    body: Block


@dataclass(eq=False, slots=True)
class While(Item):
    condition: Expression
    body: Block


@dataclass(eq=False, slots=True)
class Return(Item):
    value: Expression | None


@dataclass(eq=False, slots=True)
class Break(Item):
    """With a condition, it is `break if`."""

    condition: Expression | None


class Continue(Item):
    __slots__ = ()


class Discard(Item):
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Assertion(Item):
    condition: Expression


@dataclass(eq=False, slots=True)
class Directive(Item):
    """`enable`, `requires` or `diagnostic`. A rule's name may be a `Field`."""

    keyword: str
    words: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class Import(Item):
    """WESL's. `text` is what stands between `import` and `;`."""

    text: str


@dataclass(eq=False, slots=True)
class Declaration(Item):
    name: str
    # The offset of its name.
    at: int

    @property
    def name_span(self) -> Node:
        return Node(self.at, self.at + len(self.name))


class Kind(StrEnum):
    VAR = "var"
    LET = "let"
    CONST = "const"
    OVERRIDE = "override"


@dataclass(eq=False, slots=True)
class Variable(Declaration):
    kind: Kind
    # The address space, and the access mode.
    template: tuple[Expression, ...]
    type: Name | None
    value: Expression | None

    @property
    def space(self) -> str:
        """Empty for textures and samplers, and for most locals."""
        return word(self.template[0]) if self.template else ""


@dataclass(eq=False, slots=True)
class Alias(Declaration):
    type: Name


@dataclass(eq=False, slots=True)
class Member(Declaration):
    """Of a struct, or of a function's parameter list."""

    type: Name

    @property
    def builtin(self) -> str:
        attribute = self.attribute("builtin")
        return word(attribute.arguments[0]) if attribute and attribute.arguments else ""


@dataclass(eq=False, slots=True)
class Struct(Declaration):
    members: tuple[Member, ...]


@dataclass(eq=False, slots=True)
class Function(Declaration):
    # The offset of the `(` before its parameters.
    opener: int
    parameters: tuple[Member, ...]
    result_attributes: tuple[Attribute, ...]
    result: Name | None
    body: Block


@dataclass(eq=False, slots=True)
class Unread(Declaration):
    """What the parser could not follow, which a compiler may. `name` is what it seems to declare, if anything."""

    # Without its attributes.
    text: str
    # Every word in it that may name a declaration.
    mentions: tuple[Name, ...]


class Problem(NamedTuple):
    """What looks like a mistake. It is shown only if a compiler has refused the module."""

    node: Node
    message: str


@dataclass(eq=False)
class Module:
    source: Source
    items: tuple[Item, ...]
    problems: tuple[Problem, ...]

    @cached_property
    def named(self) -> dict[str, Declaration]:
        return {item.name: item for item in self.items if isinstance(item, Declaration) and item.name}

    @cached_property
    def directives(self) -> list[Directive]:
        return [item for item in self.items if isinstance(item, Directive)]

    @cached_property
    def functions(self) -> list[Function]:
        return [item for item in self.items if isinstance(item, Function)]

    @cached_property
    def structs(self) -> list[Struct]:
        return [item for item in self.items if isinstance(item, Struct)]

    @cached_property
    def variables(self) -> list[Variable]:
        """Constants and overrides too."""
        return [item for item in self.items if isinstance(item, Variable)]

    @cached_property
    def entry_points(self) -> dict[str, Function]:
        return {function.name: function for function in self.functions if function.attribute("compute")}

    def text(self, node: Node) -> str:
        return self.source.text[node.start : node.end]

    def locate(self, node: Node) -> Location:
        """A declaration is found at its name."""
        if isinstance(node, Declaration) and node.name:
            node = node.name_span
        return self.source.locate(node.start, node.end - node.start)

    def error(self, node: Node, message: str) -> Error:
        return Error(message, self.locate(node))

    def diagnostic(self, problem: Problem) -> Diagnostic:
        return Diagnostic(problem.message, self.locate(problem.node))


def word(expression: Expression) -> str:
    """The text of a plain name, such as an address space. Anything else gives the empty text."""
    return expression.text if isinstance(expression, Name) else ""


def bare(expression: Expression) -> Expression:
    while isinstance(expression, Parenthesized):
        expression = expression.inner
    return expression


_CHILD_FIELDS: dict[type[Node], list[str]] = {}


def children(node: Node) -> list[Node]:
    """In the order of the text."""
    kind = type(node)
    if kind not in _CHILD_FIELDS:
        _CHILD_FIELDS[kind] = [field.name for field in fields(kind) if field.type not in ("int", "str", "bool", "Kind")]
    found: list[Node] = []
    for name in _CHILD_FIELDS[kind]:
        value = getattr(node, name)
        if type(value) is tuple:
            found += value
        elif value is not None:
            found.append(value)
    return found


def walk(root: Node) -> Iterator[Node]:
    """Each node before its children, in the order of the text."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(children(node))


def statements(root: Node) -> Iterator[Item]:
    """As `walk`, but only the items, which is far quicker."""
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, Item):
            yield node
        stack += [child for child in reversed(children(node)) if isinstance(child, Item | Branch)]


def reference_chain(expression: Expression) -> list[Expression]:
    """From `(*p)[i].x` down to `p`, through all that picks a part of something, or points to it."""
    chain = [expression]
    while isinstance(last := chain[-1], Field | Index | Parenthesized) or (
        isinstance(last, Unary) and last.operator in "*&"
    ):
        chain.append(operands(last)[0])
    return chain


def operands(node: Expression) -> tuple[Expression, ...]:
    """The children that are values, and so not a callee or a template list."""
    if isinstance(node, Name | Literal):
        return ()
    if isinstance(node, Binary):
        return node.left, node.right
    if isinstance(node, Field):
        return (node.base,)
    if isinstance(node, Index):
        return node.base, node.index
    if isinstance(node, Call):
        return node.arguments
    if isinstance(node, Unary):
        return (node.operand,)
    assert isinstance(node, Parenthesized)
    return (node.inner,)


def bottom_up(root: Expression) -> list[Expression]:
    """An expression's values in the order of evaluation: each after its operands."""
    order: list[Expression] = []
    stack = [root]
    while stack:
        node = stack.pop()
        order.append(node)
        stack += operands(node)
    order.reverse()
    return order
