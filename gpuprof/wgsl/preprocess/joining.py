"""Writes what was kept of each module into one source. A name changes only where it would clash."""

from __future__ import annotations

import re

from gpuprof.wgsl.preprocess.units import Unit
from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS
from gpuprof.wgsl.semantics.predeclared import TYPE_NAMES
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.syntax import tree

_NewNames = dict[tuple[Unit, str], str]


def join(units: list[Unit]) -> tuple[Source, dict[str, str]]:
    """The root comes first. Also gives the original name of each declaration that was renamed."""
    names = _choose_names(units)
    parts: list[Source] = []
    for unit in units:
        parts += (unit.module.source.edit(_edits(unit, names)), Source.generated("\n"))
    return Source.join(parts), {new: old for (_, old), new in names.items() if new != old}


def _edits(unit: Unit, names: _NewNames) -> list[Edit]:
    edits: list[Edit] = []
    done = 0
    for item in unit.module.items:
        if item not in unit.kept:
            # The comment above a declaration goes with it.
            edits.append(Edit(item.start if isinstance(item, tree.Import) else done, item.end, ""))
        elif isinstance(item, tree.Declaration) and item.name and names[unit, item.name] != item.name:
            edits.append(Edit(item.at, item.name_span.end, names[unit, item.name]))
        done = item.end
    for use, target in unit.uses.items():
        new = target if isinstance(target, str) else names[target]
        if new != use.text:
            edits.append(Edit(use.start, use.name_end, new))
    return edits


def _choose_names(units: list[Unit]) -> _NewNames:
    # A local of that name would capture a reference that was spelled some other way.
    captured = {
        target
        for unit in units
        for use, target in unit.uses.items()
        if not isinstance(target, str) and target[1] != use.text and target[1] in unit.names.local_words
    }
    free = {use.text for unit in units for item in unit.kept for use in unit.names.free[item] if use not in unit.uses}
    builtins = free & (BUILTIN_FUNCTIONS | TYPE_NAMES)
    every_word = free.union(*(unit.names.local_words | unit.module.named.keys() for unit in units))
    names: _NewNames = {}
    taken: set[str] = set()
    for unit in units:
        for name, declaration in unit.module.named.items():
            if declaration not in unit.kept:
                continue
            new = name
            hides_builtin = name in builtins and name not in unit.module.entry_points
            if name in taken or (unit, name) in captured or hides_builtin:
                new = re.sub(r"\W", "_", f"{unit.file.path.stem}_{name}").lstrip("_0123456789") or "item"
                while new in taken or new in every_word:
                    new += "_"
            names[unit, name] = new
            taken.add(new)
    return names
