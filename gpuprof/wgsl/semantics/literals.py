"""The type and the value of a literal."""

from __future__ import annotations

import re
from functools import lru_cache

from gpuprof.wgsl.semantics.types import ABSTRACT_FLOAT, ABSTRACT_INT, BOOL, Scalar

_SUFFIXES = {"u": "u32", "i": "i32", "f": "f32", "h": "f16", "lu": "u64", "li": "i64", "lf": "f64"}
# In `0x1f` the `f` is a digit.
_PARTS = re.compile(r"(0[xX][0-9a-fA-F.]*(?:[pP][+-]?\d+)?|[0-9.]+(?:[eE][+-]?\d+)?)(\w*)")


@lru_cache(4096)
def read_literal(text: str) -> tuple[Scalar, bool | int | float]:
    """Raises ValueError or OverflowError if it is malformed."""
    if text in ("true", "false"):
        return BOOL, text == "true"
    parts = _PARTS.fullmatch(text)
    if not parts:
        raise ValueError(text)
    digits, suffix = parts.groups()
    is_hexadecimal = digits[:2].lower() == "0x"
    has_fraction = bool(set(digits.lower()) & set(".p" if is_hexadecimal else ".e"))
    scalar = Scalar(_SUFFIXES[suffix]) if suffix else ABSTRACT_FLOAT if has_fraction else ABSTRACT_INT
    if scalar == ABSTRACT_FLOAT or scalar.name.startswith("f"):
        return scalar, float.fromhex(digits) if is_hexadecimal else float(digits)
    return scalar, int(digits, 16 if is_hexadecimal else 10)
