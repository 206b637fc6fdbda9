"""Keys and values as TOML, for the lines that gpuprof writes into manifests."""

from __future__ import annotations

from typing import Any


def toml_key(name: str) -> str:
    import tomlkit  # Few commands write TOML.

    return tomlkit.key(name).as_string()


def toml_value(value: object) -> str:
    """On one line."""
    return str(_inline(value).as_string())


def toml_pair(name: str, value: object) -> str:
    return f"{toml_key(name)} = {toml_value(value)}"


def _inline(value: Any) -> Any:
    import tomlkit

    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({name: _inline(item) for name, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return tomlkit.item(value)
