"""The conditions of `#if` and `@if`."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gpuprof.errors import Error
from gpuprof.wgsl.semantics.predeclared import TYPE_NAMES
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.expressions import parse_expression
from gpuprof.wgsl.syntax.lexer import NAME
from gpuprof.wgsl.syntax.printer import printed
from gpuprof.wgsl.values import Value

MAX_INTEGER = 2**64

# `defined(X)` is read as one name with this prefix, which no macro then expands.
_DEFINED = "gpuprof_defined_"
_DEFINED_CALL = re.compile(rf"\bdefined(?:\s*\(\s*({NAME})\s*\)|\s+({NAME}))")
_INTEGER = re.compile(r"(-?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}))(?:l?[iu])?")
_FLOAT = re.compile(r"(-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?:lf|[fh])?")


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))


def _remainder(a: Any, b: Any) -> Any:
    return a - b * math.trunc(_divide(a, b))


_UNARY: dict[str, Callable[..., Any]] = {"-": operator.neg, "~": operator.invert}
_BINARY: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": _remainder, "&": operator.and_,
    "|": operator.or_, "^": operator.xor, "<<": lambda a, b: a << min(b, 65), ">>": operator.rshift,
    "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min, "max": max, "abs": abs, "floor": math.floor, "ceil": math.ceil, "u32": int, "i32": int, "f32": float,
    "bool": bool, "clamp": lambda x, low, high: min(max(x, low), high), "select": lambda no, yes, c: yes if c else no,
}  # fmt: skip


@dataclass(frozen=True)
class _Unset:
    """A name that has no value. That is false as a flag, a word beside a text, and a mistake as a number."""

    name: str


@dataclass(frozen=True)
class Undecided:
    """For want of these names' values, or else for this fault."""

    wanted: tuple[str, ...] = ()
    fault: str = ""


_Result = Value | _Unset | Undecided


@dataclass(frozen=True, eq=False)
class Condition:
    """With the values that its names had where it stands."""

    expression: tree.Expression
    values: Mapping[str, Value | None]

    @staticmethod
    def read(text: str, value_of: Callable[[str], Value | None], is_defined: Callable[[str], bool]) -> Condition:
        """The text has been through `protect_defined`. Raises ValueError if it is no expression."""
        expression, words = _parse(text)
        values = {w: is_defined(w.removeprefix(_DEFINED)) if w.startswith(_DEFINED) else value_of(w) for w in words}
        return Condition(expression, values)

    @property
    def names(self) -> list[str]:
        return [word.removeprefix(_DEFINED) for word in self.values]

    def evaluate(self, changes: Mapping[str, Value]) -> bool | Undecided:
        """As it would come out with these params changed."""
        results: dict[tree.Expression, _Result] = {}
        for node in tree.bottom_up(self.expression):
            if isinstance(node, tree.Name):
                results[node] = self._value(node, changes)
            else:
                results[node] = _apply(node, [results[operand] for operand in tree.operands(node)])
        return _truth(results[self.expression])

    def settings(self) -> Iterator[tuple[str, Value]]:
        """Params that might change its outcome: each name with what it is compared to, or else turned over."""
        compared: set[str] = set()
        for node in tree.walk(self.expression):
            if isinstance(node, tree.Binary) and node.operator in ("==", "<=", ">=") and tree.word(node.left):
                compared.update((tree.word(node.left), tree.word(node.right)))
                if isinstance(node.right, tree.Literal | tree.Name):
                    yield tree.word(node.left), _read(printed(node.right))
        for word, value in self.values.items():
            if word not in compared and (value is None or isinstance(value, bool)):
                yield word.removeprefix(_DEFINED), not value

    def _value(self, node: tree.Name, changes: Mapping[str, Value]) -> _Result:
        if node.template:
            return _read(printed(node))
        name = node.text.removeprefix(_DEFINED)
        if name in changes and name != node.text:
            return changes[name] is not False
        value = changes.get(name, self.values[node.text])
        if value is None:
            return name if name in TYPE_NAMES else _Unset(name)
        return _read(value) if isinstance(value, str) else value


def protect_defined(text: str) -> str:
    return _DEFINED_CALL.sub(lambda match: _DEFINED + (match[1] or match[2]), text)


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[tree.Expression, tuple[str, ...]]:
    try:
        expression = parse_expression(Source.generated(text))
    except Error as error:
        raise ValueError(error.diagnostic.message.replace(_DEFINED, "defined ")) from None
    return expression, tuple(node.text for node in tree.bottom_up(expression) if isinstance(node, tree.Name))


def _read(text: str) -> Value:
    """A literal's value, as a param such as `32u` is text too."""
    if text in ("true", "false"):
        return text == "true"
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1], 16 if "x" in text.lower() else 10)
    if number := _FLOAT.fullmatch(text):
        return float(number[1])
    return "".join(text.split())


def _truth(result: _Result) -> bool | Undecided:
    if isinstance(result, Undecided):
        return result
    return not isinstance(result, _Unset) and bool(result)


def _apply(node: tree.Expression, operands: list[_Result]) -> _Result:
    match node:
        case tree.Literal():
            return _read(node.text)
        case tree.Parenthesized():
            return operands[0]
        case tree.Unary(operator="!"):
            truth = _truth(operands[0])
            return truth if isinstance(truth, Undecided) else not truth
        case tree.Binary(operator="&&" | "||"):
            truths = [_truth(operand) for operand in operands]
            decisive = node.operator == "||"
            return decisive if decisive in truths else _undecided(truths) or not decisive
        case tree.Binary(operator="==" | "!=") if all(isinstance(operand, _Unset) for operand in operands):
            # The right side of `MODE == fast` is a word, once MODE is text.
            return _calculate(bool, operands[:1])
        case tree.Binary(operator="==" | "!=") if any(isinstance(operand, str) for operand in operands):
            left, right = operands
            words = [left, right.name if isinstance(right, _Unset) else right]
            if isinstance(left, _Unset) and right not in TYPE_NAMES:
                words[0] = left.name
            return _undecided(words) or bool(_BINARY[node.operator](*words))
        case tree.Unary() if node.operator in _UNARY:
            return _calculate(_UNARY[node.operator], operands)
        case tree.Binary(operator="-") if any(_is_unsigned(operand) for operand in tree.operands(node)):
            return _calculate(lambda a, b: (a - b) % 2**32, operands)
        case tree.Binary():
            return _calculate(_BINARY[node.operator], operands)
        case tree.Call() if node.callee.text in _FUNCTIONS:
            return _calculate(_FUNCTIONS[node.callee.text], operands)
    return Undecided(fault="it may hold only names, numbers and operators")


def _is_unsigned(node: tree.Expression) -> bool:
    return isinstance(node, tree.Literal) and node.text.endswith("u")


def _undecided(operands: Sequence[_Result]) -> Undecided | None:
    unknown = [Undecided((o.name,)) if isinstance(o, _Unset) else o for o in operands]
    found = [operand for operand in unknown if isinstance(operand, Undecided)]
    if not found:
        return None
    wanted = dict.fromkeys(name for operand in found for name in operand.wanted)
    return Undecided(tuple(wanted), next((operand.fault for operand in found if operand.fault), ""))


def _calculate(function: Callable[..., Any], operands: list[_Result]) -> _Result:
    if undecided := _undecided(operands):
        return undecided
    for operand in operands:
        if isinstance(operand, str):
            return Undecided(fault=f'"{operand}" is not a number')
    try:
        result: float = function(*operands)
    except ZeroDivisionError:
        return Undecided(fault="it divides by zero")
    except (ArithmeticError, TypeError, ValueError) as error:
        return Undecided(fault=str(error))
    return Undecided(fault="a number is too large") if isinstance(result, int) and abs(result) > MAX_INTEGER else result
