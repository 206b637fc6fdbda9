"""Puts a search's winning values into the manifest's text, and leaves all else in it as it was."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuprof.api.winners import default_scope
from gpuprof.errors import Error
from gpuprof.files import Files
from gpuprof.kernel.configuration import adapter_facts
from gpuprof.kernel.manifest import read_manifest
from gpuprof.kernel.model import Kernel
from gpuprof.report.records import Result
from gpuprof.wgsl.values import Value


@dataclass(frozen=True)
class Applied:
    text: str
    # The first that differs, from 1.
    line: int
    # The names whose `derive` formula no longer counts, and the presets that still set one of the names otherwise.
    underived: tuple[str, ...]
    presets: tuple[str, ...]


def changes_for(kernel: Kernel, winner: Result) -> dict[str, Value]:
    """The fewest params that make the manifest run as the winner did. Raises Error."""
    if kernel.guessed or kernel.name != winner.kernel or winner.variant not in kernel.variants:
        raise Error(f"open {winner.kernel}, with its variant {winner.variant}, to apply this")
    derived = kernel.variants[winner.variant].derive
    # What the adapter is, and one field of a uniform, are no params of a manifest.
    names = [name for name in winner.own_params if name not in adapter_facts(winner.adapter) and "." not in name]
    changes: dict[str, Value] = {}
    # A derived value may follow from the earlier changes, and its formula is then left to do its work.
    for name in [*(name for name in names if name not in derived), *(name for name in derived if name in names)]:
        if default_scope(kernel, winner, changes).get(name) != winner.params[name]:
            changes[name] = winner.params[name]
    return changes


def apply_winner(path: Path, text: str, files: Files, winner: Result) -> Applied:
    """`text` is the manifest as it is now. Nothing is written. Raises Error."""
    kernel = read_manifest(winner.kernel, path, text, files)
    changes = changes_for(kernel, winner)
    edited = _with_params(text, winner.variant, changes) if changes else text
    if changes_for(read_manifest(winner.kernel, path, edited, files), winner):
        raise Error(f"{path.name} is laid out in a way that cannot be edited; set the params by hand")
    variant = kernel.variants[winner.variant]
    underived = [name for name in changes if name in variant.derive and name not in variant.params]
    presets = [name for name, values in kernel.presets.items() if values.keys() & changes.keys()]
    return Applied(edited, _first_difference(text, edited) + 1, tuple(underived), tuple(presets))


def variant_table(document: Any, variant: str) -> Any:
    """Of tomlkit's document. A lone variant has no table, and its keys stand at the top."""
    return document["variants"][variant] if variant in document.get("variants", ()) else document


def _with_params(text: str, variant: str, changes: Mapping[str, Value]) -> str:
    for name, value in changes.items():
        text = _above_comments(text, _with_param(text, variant, name, value))
    return text


def _with_param(text: str, variant: str, name: str, value: Value) -> str:
    import tomlkit  # Few commands write TOML.

    document = tomlkit.parse(text)
    owner = variant_table(document, variant)
    if "params" not in owner or isinstance(owner["params"], tomlkit.items.InlineTable):
        owner["params"] = _inline({**owner.get("params", {}), name: value})
    else:
        owner["params"][name] = value
    return tomlkit.dumps(document)


def _above_comments(before: str, after: str) -> str:
    """tomlkit adds a key just above the next table, and so parts that table from its comment."""
    lines = before.splitlines(keepends=True)
    place = _first_difference(before, after)
    rest = after.splitlines(keepends=True)[place:]
    is_added = bool(rest) and "".join(rest[1:]).lstrip() == "".join(lines[place:]).lstrip()
    if not is_added or (place and not lines[place - 1].endswith("\n")):
        return after
    while place and lines[place - 1].strip()[:1] in ("", "#"):
        place -= 1
    return "".join([*lines[:place], rest[0], *lines[place:]])


def _first_difference(before: str, after: str) -> int:
    """The index of that line."""
    pairs = list(zip(before.splitlines(keepends=True), after.splitlines(keepends=True), strict=False))
    return next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))


def _inline(values: Mapping[str, Any]) -> Any:
    """Spaced as people write one, which tomlkit's own additions are not. An inline table holds no comments."""
    import tomlkit

    pairs = (f"{tomlkit.key(name).as_string()} = {tomlkit.item(value).as_string()}" for name, value in values.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")
