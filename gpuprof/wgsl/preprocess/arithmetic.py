"""The expression in a placeholder such as `${2 * lanes}`. It is the host's arithmetic, and not WGSL's."""

from __future__ import annotations

import ast
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

MAX_CHARACTERS = 200
# Up to here, Python's integers and JavaScript's numbers agree.
MAX_NUMBER = 2**53

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Pow: operator.pow,
    ast.Mod: operator.mod, ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}  # fmt: skip
_BITWISE = (ast.LShift, ast.RShift, ast.BitAnd, ast.BitOr)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["min", "Math.min"], min),
    **dict.fromkeys(["max", "Math.max"], max),
    **dict.fromkeys(["math.floor", "Math.floor"], math.floor),
    **dict.fromkeys(["math.ceil", "Math.ceil"], math.ceil),
    **dict.fromkeys(["int", "Math.trunc"], math.trunc),
}


class Formula:
    """Any part that is not plain arithmetic, such as `this.size` or `f(x)`, is an input to be asked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tree = _parse(text)

    @property
    def inputs(self) -> list[str]:
        return [self.text] if self._tree is None else _inputs(self._tree)

    @property
    def is_input(self) -> bool:
        """Whether it does no arithmetic at all, and so its value may be any text."""
        return self._tree is None or _operation(self._tree) is None

    def evaluate(self, numbers: dict[str, float], divides_whole: bool) -> float:
        """With `divides_whole`, as in C++ and Rust, `7 / 2` is 3. Raises ArithmeticError, TypeError or ValueError."""
        assert self._tree is not None
        return _evaluate(self._tree, numbers, divides_whole)


def _parse(text: str) -> ast.expr | None:
    if len(text) > MAX_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError):
        return None
    if isinstance(tree, ast.Call) and ast.unparse(tree.func) in ("str", "String") and len(tree.args) == 1:
        return tree.args[0]
    return tree


def _operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]] | None:
    match node:
        case ast.Constant(value=int() | float() as number):
            return lambda: number, []
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)], [node.operand]
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)], [node.left, node.right]
        case ast.Call(keywords=[]) if ast.unparse(node.func) in _FUNCTIONS:
            return _FUNCTIONS[ast.unparse(node.func)], node.args
    return None


def _inputs(node: ast.expr) -> list[str]:
    operation = _operation(node)
    if operation is None:
        return [ast.unparse(node)]
    return [text for operand in operation[1] for text in _inputs(operand)]


def _evaluate(node: ast.expr, numbers: dict[str, float], divides_whole: bool) -> float:
    operation = _operation(node)
    if operation is None:
        return numbers[ast.unparse(node)]
    function, operands = operation
    values = [_evaluate(operand, numbers, divides_whole) for operand in operands]
    kind = node.op if isinstance(node, ast.BinOp) else None
    if isinstance(kind, ast.Pow | ast.LShift) and abs(values[1]) > 64:
        raise OverflowError("the result is too large")
    if isinstance(kind, ast.Mod) and min(values) < 0:
        raise ValueError("languages differ on the remainder of a negative number")
    if isinstance(kind, _BITWISE):
        values = [math.trunc(value) for value in values]  # JavaScript's `x | 0`.
    result: float = function(*values)
    if divides_whole and isinstance(kind, ast.Div) and all(isinstance(value, int) for value in values):
        result = math.trunc(result)
    if isinstance(result, complex) or not abs(result) <= MAX_NUMBER:
        raise OverflowError("the result is out of range")
    if isinstance(kind, _BITWISE) and max(map(abs, [result, *values])) >= 2**31:
        raise ValueError("languages differ on the bits of a number this large")
    return result
