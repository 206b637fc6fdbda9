"""A tree as text, in one style and with no comments. Parsing that text gives the same tree."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from gpuprof.wgsl.syntax import tree

_Part = str | tree.Node | int
# Among parts, a number starts a new line and changes the indent by that much.
_SAME = 0
_DEEPER = 1
_BACK = -1


def printed(node: tree.Node | tree.Module) -> str:
    stack: list[_Part] = _lines(node.items)[1:] if isinstance(node, tree.Module) else [node]
    stack.reverse()
    texts: list[str] = []
    indent = 0
    while stack:
        part = stack.pop()
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, int):
            indent += part
            texts.append("\n" + "    " * indent)
        else:
            stack += reversed(_parts(part))
    return "".join(texts)


def _parts(node: tree.Node) -> list[_Part]:
    match node:
        case tree.Expression():
            return _expression(node)
        case tree.Attribute():
            return [f"@{node.name}", *_listed("(", node.arguments, ")")]
        case tree.Branch():
            return ["if ", node.condition, " ", node.body] if node.condition else [node.body]
    assert isinstance(node, tree.Item)
    if simple := _simple(node):
        return [*_attributes(node.attributes), *simple, ";"]
    return [*_attributes(node.attributes), *_compound(node)]


def _expression(node: tree.Expression) -> list[_Part]:
    match node:
        case tree.Literal():
            return [node.text]
        case tree.Name():
            return [node.text, *_listed("<", node.template, ">")]
        case tree.Call():
            return [node.callee, "(", *_joined(node.arguments, ", "), ")"]
        case tree.Parenthesized():
            return ["(", node.inner, ")"]
        case tree.Unary():
            # `& &x` is not `&&x`.
            return [node.operator, " " if isinstance(node.operand, tree.Unary) else "", node.operand]
        case tree.Binary():
            return [node.left, f" {node.operator} ", node.right]
        case tree.Index():
            return [node.base, "[", node.index, "]"]
    assert isinstance(node, tree.Field)
    # Or the dot would be the number's.
    return [node.base, " ." if isinstance(node.base, tree.Literal) else ".", node.name]


def _simple(node: tree.Item) -> list[_Part]:
    """An item that ends in `;`, without it. Any other gives nothing."""
    match node:
        case tree.Variable():
            head = [node.kind.value, *_listed("<", node.template, ">"), f" {node.name}"]
            return [*head, *_optional(": ", node.type), *_optional(" = ", node.value)]
        case tree.Assignment():
            return [node.target or "_", f" {node.operator} ", node.value]
        case tree.Increment():
            return [node.target, node.operator]
        case tree.CallStatement():
            return [node.call]
        case tree.Return():
            return ["return", *_optional(" ", node.value)]
        case tree.Break():
            return ["break", *_optional(" if ", node.condition)]
        case tree.Continue():
            return ["continue"]
        case tree.Discard():
            return ["discard"]
        case tree.Assertion():
            return ["const_assert ", node.condition]
        case tree.Alias():
            return [f"alias {node.name} = ", node.type]
        case tree.Directive(keyword="diagnostic"):
            return ["diagnostic(", *_joined(node.words, ", "), ")"]
        case tree.Directive():
            return [f"{node.keyword} ", *_joined(node.words, ", ")]
        case tree.Import():
            return [f"import {node.text}"]
    return []


def _compound(node: tree.Item) -> list[_Part]:
    match node:
        case tree.Block():
            return _braces(node.items)
        case tree.If():
            return _joined(node.branches, " else ")
        case tree.Switch():
            return ["switch ", node.subject, " ", *_attributes(node.body_attributes), *_braces(node.cases)]
        case tree.Case():
            selectors: list[_Part] = [*node.selectors, "default"] if node.is_default else [*node.selectors]
            return ["case ", *_joined(selectors, ", "), ": ", node.body]
        case tree.Loop():
            return ["loop ", node.body]
        case tree.Continuing():
            return ["continuing ", node.body]
        case tree.While():
            return ["while ", node.condition, " ", node.body]
        case tree.For():
            condition = _optional(" ", node.condition)
            return ["for (", *_in_head(node.first), ";", *condition, "; ", *_in_head(node.update), ") ", node.body]
        case tree.Member():
            return [f"{node.name}: ", node.type]
        case tree.Struct():
            return [f"struct {node.name} ", *_braces(node.members, ",")]
        case tree.Function():
            result = [" -> ", *_attributes(node.result_attributes), node.result] if node.result else []
            return [f"fn {node.name}(", *_joined(node.parameters, ", "), ")", *result, " ", node.body]
    assert isinstance(node, tree.Unread)
    return [node.text]


def _in_head(node: tree.Item | None) -> list[_Part]:
    return [*_attributes(node.attributes), *_simple(node)] if node else []


def _optional(before: str, node: tree.Node | None) -> list[_Part]:
    return [before, node] if node else []


def _joined(items: Sequence[_Part], separator: str) -> list[_Part]:
    return list(chain.from_iterable((separator, item) for item in items))[1:]


def _listed(opener: str, nodes: Sequence[tree.Node], closer: str) -> list[_Part]:
    return [opener, *_joined(nodes, ", "), closer] if nodes else []


def _attributes(attributes: Sequence[tree.Attribute]) -> list[_Part]:
    return [part for attribute in attributes for part in (attribute, " ")]


def _lines(nodes: Sequence[tree.Node], ending: str = "") -> list[_Part]:
    return [part for node in nodes for part in (_SAME, node, ending)]


def _braces(nodes: Sequence[tree.Node], ending: str = "") -> list[_Part]:
    return ["{", _DEEPER, *_lines(nodes, ending)[1:], _BACK, "}"] if nodes else ["{}"]
