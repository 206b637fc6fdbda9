"""Whether a param changes anything that a case does."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpuprof.errors import Error
from gpuprof.kernel.model import Function
from gpuprof.plan.case import Case
from gpuprof.plan.model import Plan
from gpuprof.plan.program import Program, Target
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.values import Value

# A name may matter only for some values of the others, as inside an #if, so it is tried beside so many of theirs.
SURROUNDINGS = 12
VALUES_TRIED = 6


def reaches(case: Case, adapter: Adapter, name: str) -> bool:
    """For a name in the variant's `tune` space. True also where that cannot be told."""
    configuration = case.configuration
    variant = configuration.variant
    inits = [buffer.init for buffer in variant.buffers.values() if isinstance(buffer.init, Function)]
    if any(re.search(rf"\b{re.escape(name)}\b", configuration.kernel.files.read(f.path, f.at)) for f in inits):
        return True
    # A `require` only rules values out.
    case = replace(case, configuration=replace(configuration, variant=replace(variant, require=())))
    planned = False
    for others in _surroundings(variant.tune):
        plans = (_plan(case.with_params({**others, name: value}), adapter) for value in _values(variant.tune[name]))
        first = next(plans)
        if any(plan != first for plan in plans):
            return True
        planned |= isinstance(first, Plan)
    return not planned


def _surroundings(space: Mapping[str, Sequence[Value]]) -> Iterator[dict[str, Value]]:
    yield {}
    if len(space) > 1:
        dice = random.Random(0)
        yield {name: values[-1] for name, values in space.items()}
        for _ in range(SURROUNDINGS):
            yield {name: dice.choice(values) for name, values in space.items()}


def _values(values: Sequence[Value]) -> list[Value]:
    """Spread over the list. A lone value is set against a made-up one."""
    first = values[0]
    other = not first if isinstance(first, bool) else first + "_" if isinstance(first, str) else 2 * first + 1
    spread = [*values[:: max(1, len(values) // VALUES_TRIED)], values[-1]]
    return list(dict.fromkeys(spread if len(values) > 1 else [first, other]))


def _plan(case: Case, adapter: Adapter) -> Plan | str:
    try:
        return case.strategy.plan(Program(case.configuration, adapter, Target()).read()).plan
    except Error as error:
        return str(error)
