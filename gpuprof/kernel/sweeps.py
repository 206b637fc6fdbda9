"""Lists and ranges of values, as written in `--set`, in strategy options and in the window's fields."""

from __future__ import annotations

import math
import re

from gpuprof.errors import Error, Location
from gpuprof.wgsl.values import Value

MAX_CASES = 4096

_INTEGER = r"[+-]?\d[\d_]*(?:(?:\^|\*\*)\d{1,2})?"
_RANGE = re.compile(rf"({_INTEGER})\.\.({_INTEGER})(?:\+(\d+))?")


def parse_value(text: str, at: Location | None = None) -> Value:
    text = text.strip()
    if text in ("true", "false"):
        return text == "true"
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
    """`1,2,5`; `64..1024`, which doubles; `0..100+25`, which adds. Commas in brackets belong to a value."""
    values: list[Value] = []
    for item in _split(text):
        if match := _RANGE.fullmatch(item.replace(" ", "")):
            values += _range(match, at)
        elif ".." in item:
            raise Error(f'cannot read the range "{item}"; write 64..1024 to double, or 0..100+25 to add', at)
        else:
            values.append(parse_value(item, at))
    return values


def _split(text: str) -> list[str]:
    items = [""]
    depth = 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += character
    return items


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
