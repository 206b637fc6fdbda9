"""The branches that were not taken, and the params that would take them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from gpuprof.wgsl.preprocess.conditions import Condition
from gpuprof.wgsl.preprocess.scanning import Declared, declarations
from gpuprof.wgsl.values import Value

# These bound the search for settings, which tries every combination.
MAX_SETTINGS_TOGETHER = 3
MAX_SETTINGS_TRIED = 10
MAX_BRANCHES_TRIED = 40

Settings = tuple[tuple[str, Value], ...]

_FUNCTION = re.compile(r"\bfn\s")


@dataclass(frozen=True, eq=False)
class Guard:
    """A condition that must come out as `wanted`, once those of `outer` have. None is one that cannot be read."""

    condition: Condition | None
    wanted: bool
    outer: Guard | None

    def chain(self) -> Iterator[Guard]:
        guard: Guard | None = self
        while guard:
            yield guard
            guard = guard.outer

    def is_met(self, settings: Settings = ()) -> bool:
        return self.condition is not None and self.condition.evaluate(dict(settings)) is self.wanted

    def solutions(self) -> list[Settings]:
        """The smallest sets of params that would meet the whole chain."""
        unmet = [guard for guard in self.chain() if not guard.is_met()][::-1]
        choices = dict.fromkeys(setting for guard in unmet if guard.condition for setting in guard.condition.settings())
        # Most combinations fail at a guard that was unmet before, so those come first.
        guards = [*unmet, *self.chain()]
        for size in range(1, MAX_SETTINGS_TOGETHER + 1):
            trials = combinations(list(choices)[:MAX_SETTINGS_TRIED], size)
            if found := [trial for trial in trials if all(guard.is_met(trial) for guard in guards)]:
                return found
        return []


class Region(NamedTuple):
    start: int
    end: int
    guard: Guard


@dataclass(eq=False)
class Skipped:
    """Of one text, whose comments are blanked. The regions are in order, and do not overlap."""

    code: str
    # Whether `declared` has all that the regions declare. If not, it has only their imports.
    is_parsed: bool = False
    regions: list[Region] = field(default_factory=list)
    declared: list[Declared] = field(default_factory=list)

    def guards_of(self, name: str) -> Iterator[Guard]:
        """That of each skipped declaration of the name, if code that was kept could see it."""
        for declared in self._by_name.get(name, [])[:MAX_BRANCHES_TRIED]:
            region = self._region_at(declared.start)
            if region and (declared.at_module_scope or self._is_used_later(name, region.end)):
                yield region.guard

    @cached_property
    def _by_name(self) -> dict[str, list[Declared]]:
        found: dict[str, list[Declared]] = {}
        for declared in self.declared if self.is_parsed else [*declarations(self.code), *self.declared]:
            found.setdefault(declared.name, []).append(declared)
        return found

    def _region_at(self, offset: int) -> Region | None:
        index = bisect_right(self.regions, offset, key=lambda region: region.start) - 1
        return self.regions[index] if index >= 0 and offset < self.regions[index].end else None

    def _is_used_later(self, name: str, start: int) -> bool:
        next_function = _FUNCTION.search(self.code, start)
        end = next_function.start() if next_function else len(self.code)
        uses = re.compile(rf"(?<![\w.]){re.escape(name)}\b").finditer(self.code, start, end)
        return any(self._region_at(use.start()) is None for use in uses)
