"""How to supply what a source uses and does not declare."""

from __future__ import annotations

import shlex
from enum import Enum, auto
from itertools import islice
from pathlib import Path

from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.neighbours import Neighbour
from gpuprof.wgsl.preprocess.skipped import MAX_BRANCHES_TRIED, Settings
from gpuprof.wgsl.values import spell

MAX_ALTERNATIVES = 5


class Role(Enum):
    """What a name's place in the code says that it must be."""

    VALUE = auto()
    TYPE = auto()
    # A function, or a type that is constructed.
    CALLED = auto()
    # Something that is indexed, assigned or has its members read, which no param can be.
    OBJECT = auto()


def how_to_declare(name: str, role: Role, context: Context) -> str | None:
    """The flag or the file that would declare a name, if one is known."""
    if flags := flags_that_declare(name, context):
        return flags
    # Another kernel's constant of the same name is more likely chance than the host's way of giving it.
    for neighbour in context.neighbours.declaring(name):
        if not (neighbour.is_kernel and role is Role.VALUE):
            return _how_to_join(name, neighbour)
    if context.lost_imports and role is not Role.VALUE:
        return f"an import may declare it, but {next(iter(context.lost_imports))}"
    return None


def flags_that_declare(name: str, context: Context) -> str | None:
    found: list[Settings] = []
    for settings in _solutions(name, context):
        # A flag that the source defines for itself comes with others, so name what leads to that definition.
        is_flag = len(settings) == 1 and settings[0][1] is True
        found += (_solutions(settings[0][0], context) if is_flag else []) or [settings]
    if not found:
        return None
    fewest = min(map(len, found))
    first, *others = dict.fromkeys(settings for settings in found if len(settings) == fewest)
    shown = [_brief(other) if _brief(first) != _options(first) else _options(other) for other in others]
    if len(shown) > MAX_ALTERNATIVES:
        shown[MAX_ALTERNATIVES:] = ["..."]
    alternatives = f" (or {', '.join(shown)})" if shown else ""
    return f"it is declared if you give {_options(first)}{alternatives}"


def _solutions(name: str, context: Context) -> list[Settings]:
    guards = (guard for skipped in context.skipped for guard in skipped.guards_of(name))
    return [settings for guard in islice(guards, MAX_BRANCHES_TRIED) for settings in guard.solutions()]


def _options(settings: Settings) -> str:
    return " ".join(f"--set {shlex.quote(f'{name}={spell(value)}')}" for name, value in settings)


def _brief(settings: Settings) -> str:
    """A flag by its name alone."""
    return settings[0][0] if len(settings) == 1 and settings[0][1] is True else _options(settings)


def _how_to_join(name: str, neighbour: Neighbour) -> str:
    path = neighbour.path
    if neighbour.import_path:
        return f"{path.name} declares it; add `#import {neighbour.import_path}::{name}`"
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{path.name} declares it; join that file with --prelude {shlex.quote(str(shown))}"
