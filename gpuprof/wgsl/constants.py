"""Scalar constant expressions: array lengths, workgroup sizes and the conditions of `#if` and `@if`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpuprof.wgsl.tokens import MAX_NESTING, Token
from gpuprof.wgsl.values import Value


class NotConstant(Exception):
    """The expression is malformed, or is more than scalar arithmetic."""


class Constant(NamedTuple):
    value: Any
    # bool, i32, u32, f32, f16, a vector's name, or "int" and "float" for WGSL's abstract types.
    type: str

    @staticmethod
    def of(value: Value) -> Constant:
        return Constant(value, type(value).__name__)


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: Any, b: Any) -> Any:
    return a - b * math.trunc(_divide(a, b))


_LEVELS: Sequence[dict[str, Callable[[Any, Any], Any]]] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": _remainder},
)
_BINARY = {name: (level, apply) for level, row in enumerate(_LEVELS) for name, apply in row.items()}
_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "!": operator.not_, "~": operator.invert}
_CASTS = {"u32": int, "i32": int, "f32": float, "f16": float, "bool": bool}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "select": lambda no, yes, condition: yes if condition else no,
    "ceil": lambda x: float(math.ceil(x)),
    "floor": lambda x: float(math.floor(x)),
    "round": lambda x: float(round(x)),
    "trunc": lambda x: float(math.trunc(x)),
    "sqrt": math.sqrt,
    "pow": math.pow,
    "exp2": lambda x: math.pow(2, x),
    "log2": math.log2,
    "countOneBits": lambda x: (x % 2**32).bit_count(),
    "firstLeadingBit": lambda x: x.bit_length() - 1,
    "countLeadingZeros": lambda x: 32 - (x % 2**32).bit_length(),
    "countTrailingZeros": lambda x: (x & -x).bit_length() - 1 if x else 32,
}
_SUFFIXES = {"u": "u32", "i": "i32", "f": "f32", "h": "f16"}
# When two types meet, the later one wins.
_RANK = ("bool", "int", "float", "i32", "u32", "f16", "f32")


def literal(text: str) -> Constant:
    hexadecimal = text[:2].lower() == "0x"
    suffixed = text[-1] in "iu" or (text[-1] in "fh" and (not hexadecimal or "p" in text.lower()))
    digits = text[:-1] if suffixed else text
    value: int | float
    if hexadecimal:
        value = float.fromhex(digits) if set(digits.lower()) & set(".p") else int(digits, 16)
    else:
        value = int(digits) if digits.isdigit() and text[-1] not in "fh" else float(digits)
    return Constant(value, _SUFFIXES[text[-1]] if suffixed else type(value).__name__)


def evaluate(tokens: Sequence[Token], lookup: Callable[[str], Constant]) -> Constant:
    parser = _Parser(tokens, lookup)
    try:
        result = parser.binary(0)
    except (ArithmeticError, IndexError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise NotConstant(str(error)) from None
    if parser.peek():
        raise NotConstant(f"unexpected `{parser.peek()}`")
    return result


def _common(operands: Sequence[Constant], value: Any) -> Constant:
    if isinstance(value, bool):
        return Constant(value, "bool")
    if not isinstance(value, int | float) or abs(value) > 2.0**1000:
        raise NotConstant("the result is not a number in range")
    kind = max((operand.type for operand in operands), key=_RANK.index)
    return Constant(value % 2**32 if kind == "u32" else value, kind)


class _Parser:
    def __init__(self, tokens: Sequence[Token], lookup: Callable[[str], Constant]) -> None:
        self.texts: list[str] = []
        for index, token in enumerate(tokens):
            if token.text in (">", "=") and self.texts[-1:] == [">"] and tokens[index - 1].end == token.start:
                self.texts[-1] += token.text
            else:
                self.texts.append(token.text)
        self.lookup = lookup
        self.index = 0
        self.depth = 0

    def peek(self) -> str:
        return self.texts[self.index] if self.index < len(self.texts) else ""

    def take(self, expected: str = "") -> str:
        text = self.peek()
        if not text or (expected and text != expected):
            raise NotConstant(f"expected `{expected}`" if expected else "the expression ends too soon")
        self.index += 1
        return text

    def binary(self, level: int) -> Constant:
        left = self.unary()
        while (found := _BINARY.get(self.peek())) and found[0] >= level:
            name = self.take()
            right = self.binary(found[0] + 1)
            if name == "*" and "str" in (left.type, right.type):
                raise NotConstant("text cannot be multiplied")
            left = _common([left] if name in ("<<", ">>") else [left, right], found[1](left.value, right.value))
        return left

    def unary(self) -> Constant:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise NotConstant("it is nested too deeply")
        if self.peek() in _UNARY:
            apply, operand = _UNARY[self.take()], self.unary()
            result = _common([operand], apply(operand.value))
        else:
            result = self.primary()
            while self.peek() == ".":
                self.take()
                part = result.value["xyzwrgba".index(self.take()) % 4]
                result = Constant(*part)
        self.depth -= 1
        return result

    def primary(self) -> Constant:
        text = self.take()
        if text == "(":
            inner = self.binary(0)
            self.take(")")
            return inner
        if text in ("true", "false"):
            return Constant(text == "true", "bool")
        if not text.isidentifier():
            if not text[-1].isalnum() and len(text) == 1:
                raise NotConstant(f"unexpected `{text}`")
            return literal(text)
        if text[:3] == "vec" and self.peek() == "<":
            self.index += 3
        return self.call(text) if self.peek() == "(" else self.lookup(text)

    def call(self, name: str) -> Constant:
        self.take("(")
        operands: list[Constant] = []
        while self.peek() != ")":
            operands.append(self.binary(0))
            if self.peek() != ")":
                self.take(",")
        self.take(")")
        if name in _CASTS:
            return _common([Constant(0, name)], _CASTS[name](*(operand.value for operand in operands)))
        if name[:3] == "vec":
            return Constant(tuple(operands * 4 if len(operands) == 1 else operands), name)
        if name not in _FUNCTIONS:
            raise NotConstant(f"gpuprof cannot evaluate `{name}`")
        return _common(operands, _FUNCTIONS[name](*(operand.value for operand in operands)))
