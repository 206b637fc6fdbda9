"""A param's value, and its spelling in WGSL."""

from __future__ import annotations

Value = bool | int | float | str


def spell(value: Value) -> str:
    """A param's value as WGSL text."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def spell_as(value: Value, kind: str) -> str:
    """A literal of the given scalar type. Raises ValueError where wgpu would silently truncate."""
    if isinstance(value, str):
        return value
    if kind in ("abstract-float", "f32", "f16"):
        if not abs(value) <= {"f16": 65504.0, "f32": 3.4028235e38}.get(kind, 1.79e308):
            raise ValueError(f"{value} does not fit in {kind}")
        return repr(float(value)) + {"f32": "f", "f16": "h"}.get(kind, "")
    if kind == "bool":
        if value not in (0, 1):
            raise ValueError(f"{value} is not true or false")
        return spell(bool(value))
    if kind not in ("i32", "u32"):
        return spell(value)
    low, high = (0, 2**32) if kind == "u32" else (-(2**31), 2**31)
    if not low <= value < high or value != int(value):
        raise ValueError(f"{value} does not fit in {kind}")
    return f"{int(value)}u" if kind == "u32" else f"i32({int(value)})"


def missing_value(name: str) -> str:
    return f"give it with --set {name}=VALUE, or under [params] in the manifest"
