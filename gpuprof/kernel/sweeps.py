"""Lists and ranges of values, as written in `--set`, in strategy options and in the window's fields."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from gpuprof.errors import Error, Location
from gpuprof.wgsl.values import Value, spell

MAX_CASES = 4096

_INTEGER = r"[+-]?\d[\d_]*(?:(?:\^|\*\*)\d{1,2})?"
_RANGE = re.compile(rf"({_INTEGER})\.\.({_INTEGER})(?:\+(\d+))?")
_QUOTES = ('"', "'")
# As in CSV, a quote inside quotes is doubled.
_QUOTED = re.compile(r""" "(?:[^"]|"")*" | '(?:[^']|'')*' """, re.VERBOSE)
_TOKEN = re.compile(rf"{_QUOTED.pattern} | .", re.VERBOSE | re.DOTALL)


def parse_value(text: str, at: Location | None = None) -> Value:
    text = text.strip()
    if text in ("true", "false", "True", "False"):
        return text.lower() == "true"
    try:
        if re.fullmatch(_INTEGER, text):
            base, _, exponent = text.replace("**", "^").partition("^")
            return (-1 if base[0] == "-" else 1) * int(abs(int(base)) ** int(exponent or 1))
        value = int(text, 16) if text[:2].lower() == "0x" else float(text)
    except ValueError:
        if not text:
            raise Error("a value is missing", at) from None
        return text
    if not math.isfinite(value):
        raise Error(f'"{text}" is not a finite number', at)
    # 1e6 is how people write a size.
    return int(value) if re.fullmatch(r"\d+[eE]\+?\d{1,2}", text) and value < 2**53 else value


def parse_values(text: str, at: Location | None = None) -> list[Value]:
    """`1,2,5`; `64..1024`, which doubles; `0..100+25`, which adds. Commas in brackets or quotes belong to a value."""
    values: list[Value] = []
    for item in split_items(text):
        if item.strip().startswith(_QUOTES):
            values.append(_unquoted(item.strip(), at))
        elif match := _RANGE.fullmatch(item.replace(" ", "")):
            values += _range(match, at)
        elif ".." in item:
            raise Error(f'cannot read the range "{item}"; write 64..1024 to double, or 0..100+25 to add', at)
        else:
            values.append(parse_value(item, at))
    return values


def split_items(text: str) -> list[str]:
    items = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        depth += (token in ("<", "(")) - (token in (">", ")"))
        if token == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += token
    return items


def _unquoted(item: str, at: Location | None) -> str:
    quote = item[0]
    if not _QUOTED.fullmatch(item):
        raise Error(f"cannot read the value {item}: it starts with {quote}, and so must end with it", at)
    return item[1:-1].replace(quote * 2, quote)


def write_value(value: Value) -> str:
    """As `parse_values` reads it back, also among other values."""
    if not isinstance(value, str) or _needs_no_quotes(value):
        return spell(value)
    return '"' + value.replace('"', '""') + '"'


def write_values(values: Iterable[Value]) -> str:
    return ",".join(map(write_value, values))


def _needs_no_quotes(text: str) -> bool:
    # A lone bracket or quote would swallow the comma after it.
    is_balanced = sum(map(text.count, "<(")) == sum(map(text.count, ">)"))
    if not is_balanced or any(quote in text for quote in _QUOTES):
        return False
    try:
        return parse_values(text) == [text]
    except Error:
        return False


def _range(match: re.Match[str], at: Location | None) -> list[int]:
    first, last = (int(parse_value(match[group], at)) for group in (1, 2))
    step = int(match[3] or 0)
    if first > last or (step == 0 if match[3] else first < 1):
        raise Error(f'the range "{match[0]}" is empty or endless', at)
    if not step:
        return [first << doublings for doublings in range((last // first).bit_length())]
    check_size((last - first) // step + 1, at)
    return list(range(first, last + 1, step))


def check_size(cases: int, at: Location | None = None) -> None:
    if cases > MAX_CASES:
        raise Error(f"this sweep has {cases:,} cases, over the limit of {MAX_CASES:,}", at)
