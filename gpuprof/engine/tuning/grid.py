"""The configurations of one variant's search. A point is a position in each of the space's lists."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass

from gpuprof.engine.tuning.spaces import Space
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.values import Value

# A larger space is sampled, and never listed to see how much of it `require` leaves.
MAX_LISTED = 100_000
# A sampler that mostly meets `require` or its own earlier picks gives up after this many for each of the budget.
TRIES_FOR_EACH = 50
# Screening need only find the finalists.
SCREENING_SHARE = 0.2

Point = tuple[int, ...]


@dataclass(frozen=True)
class Grid:
    start: Case
    space: Space
    adapter: Adapter

    @property
    def variant(self) -> str:
        return self.start.configuration.variant.name

    def case_at(self, point: Point) -> Case:
        return self.start.with_params({n: values[i] for (n, values), i in zip(self.space.items(), point, strict=True)})

    def point_of(self, params: Mapping[str, Value]) -> Point | None:
        if not all(params.get(name) in values for name, values in self.space.items()):
            return None
        return tuple(values.index(params[name]) for name, values in self.space.items())

    def any_point(self, dice: random.Random) -> Point:
        return tuple(dice.randrange(len(values)) for values in self.space.values())

    def allows(self, point: Point) -> bool:
        try:
            return not self.case_at(point).configuration.unmet(self.adapter)
        except Error:
            return True  # Its row will say what is wrong.

    def listed(self, budget: int) -> list[Point] | None:
        """All that `require` leaves, if they fit the budget."""
        if math.prod(map(len, self.space.values())) > MAX_LISTED:
            return None
        points = itertools.product(*(range(len(values)) for values in self.space.values()))
        allowed = list(itertools.islice(filter(self.allows, points), budget + 1))
        return allowed if len(allowed) <= budget else None
