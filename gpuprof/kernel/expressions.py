"""Arithmetic over params. Python's parser reads the text, and nothing but the operations listed here is run."""

from __future__ import annotations

import ast
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.wgsl.values import Value

MAX_CHARACTERS = 1000
MAX_DEPTH = 100
MAX_INTEGER = 2**128

_Evaluator = Callable[[Mapping[str, Value]], Any]


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 1024:
        raise OverflowError("the exponent is too large")
    return base**exponent


def _shift(value: Any, bits: Any) -> Any:
    return value << min(bits, 1024)


_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: _power, ast.LShift: _shift,
    ast.RShift: operator.rshift, ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
}  # fmt: skip
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_UNARY: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "ceil_div": lambda a, b: -(-a // b),
    "next_pow2": lambda n: 1 << max(0, math.ceil(n) - 1).bit_length(),
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "log2": math.log2,
    "xor": operator.xor,
}


@dataclass(frozen=True)
class Expression:
    """A manifest's number, or the text of a formula."""

    text: Value
    at: Location | None = None

    def __post_init__(self) -> None:
        self._compiled()

    @property
    def names(self) -> frozenset[str]:
        return self._compiled()[1]

    @property
    def formula(self) -> str:
        return str(self.text).partition("#")[0].strip()

    @property
    def comment(self) -> str:
        return str(self.text).partition("#")[2].strip()

    def _compiled(self) -> tuple[_Evaluator, frozenset[str]]:
        if not isinstance(self.text, str):
            return lambda _: self.text, frozenset()
        try:
            return _compile(self.text)
        except ValueError as error:
            raise Error(f'cannot read the expression "{self.text[:80]}": {error}', self.at) from None

    def value(self, scope: Mapping[str, Value]) -> Value:
        try:
            result: Value = self._compiled()[0](scope)
        except KeyError as error:
            name = error.args[0]
            raise Error(f'no param "{name}"{did_you_mean(name, scope)}', self.at) from None
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Error(f'cannot evaluate "{self.text}": {error}', self.at) from None
        return result

    def number(self, scope: Mapping[str, Value]) -> float:
        value = self.value(scope)
        if isinstance(value, str):
            raise Error(f'"{self.text}" is "{value}", and a number is needed{power_hint(value)}', self.at)
        return value

    def amount(self, scope: Mapping[str, Value], what: str) -> float:
        """A finite number of 0 or more."""
        value = self.number(scope)
        if not 0 <= value < math.inf:
            raise Error(f"{what} must be a finite number of 0 or more, but {self._shown(value)}", self.at)
        return float(value)

    def _shown(self, value: float) -> str:
        return f'"{self.text}" is {value}' if isinstance(self.text, str) else f"it is {value}"

    def count(self, scope: Mapping[str, Value], what: str) -> int:
        """A whole number of at least 1."""
        value = self.number(scope)
        if not (1 <= value < math.inf and value == int(value)):
            raise Error(f"{what} must be a whole number of at least 1, but {self._shown(value)}", self.at)
        return int(value)


def power_hint(text: str) -> str:
    """The end of a message about text that should have been a number."""
    return "; only --set reads ^ as a power, so write the number out" if "^" in text else ""


@lru_cache(maxsize=4096)
def _compile(text: str) -> tuple[_Evaluator, frozenset[str]]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is over {MAX_CHARACTERS} characters long")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.split()).replace("&&", " and ").replace("||", " or "), mode="eval")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", "it is nested too deeply")) from None
    names: set[str] = set()
    return _build(tree.body, names, 0), frozenset(names)


def _checked(apply: Callable[..., Any], *operands: Any) -> Any:
    if any(isinstance(operand, str) for operand in operands):
        raise TypeError("text can only be compared")
    result = apply(*operands)
    if isinstance(result, complex) or not abs(result) <= (MAX_INTEGER if isinstance(result, int) else 1.79e308):
        raise OverflowError("the result is out of range")
    return result


def _build(node: ast.expr, names: set[str], depth: int) -> _Evaluator:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")

    def build(*nodes: ast.expr) -> list[_Evaluator]:
        return [_build(child, names, depth + 1) for child in nodes]

    def call(apply: Callable[..., Any], *nodes: ast.expr) -> _Evaluator:
        operands = build(*nodes)
        return lambda scope: _checked(apply, *[operand(scope) for operand in operands])

    match node:
        case ast.Constant(value=bool() | int() | float() | str() as value):
            return lambda _: value
        case ast.Name(id="true" | "false" as word):
            return lambda _: word == "true"
        case ast.Name(id=name):
            names.add(name)
            return operator.itemgetter(name)
        case ast.BinOp(left, op, right) if type(op) in _BINARY:
            return call(_BINARY[type(op)], left, right)
        case ast.UnaryOp(unary, operand) if type(unary) in _UNARY:
            return call(_UNARY[type(unary)], operand)
        case ast.Call(ast.Name(id=function), arguments, []):
            if function not in FUNCTIONS:
                raise ValueError(f'no function "{function}"{did_you_mean(function, FUNCTIONS)}')
            return call(FUNCTIONS[function], *arguments)
        case ast.BoolOp(logic, values):
            parts = build(*values)
            combine = all if isinstance(logic, ast.And) else any
            return lambda scope: combine(part(scope) for part in parts)
        case ast.IfExp(test, body, otherwise):
            condition, yes, no = build(test, body, otherwise)
            return lambda scope: yes(scope) if condition(scope) else no(scope)
        case ast.Compare(first, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
            sides = build(first, *rest)
            tests = [_COMPARISONS[type(op)] for op in ops]
            return lambda scope: all(test(sides[i](scope), sides[i + 1](scope)) for i, test in enumerate(tests))
    raise ValueError(f"`{ast.unparse(node)[:40]}` is not arithmetic over params")
