"""Whether what a stray read gives can matter. It is replaced by other values, and what is stored is compared."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpuprof.errors import Location
from gpuprof.plan.model import Dispatch
from gpuprof.simulator.code import Code
from gpuprof.simulator.memory import Memory, Region, span
from gpuprof.simulator.observers.bounds import Overrun
from gpuprof.simulator.player import Player
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.stops import Endless, Stop
from gpuprof.simulator.tour import Tour
from gpuprof.wgsl.semantics.constants import NotConstant
from gpuprof.wgsl.semantics.conversions import scalar_of
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import Scalar
from gpuprof.wgsl.syntax import tree
from gpuprof.worker.checking.poison import bits
from gpuprof.worker.simulating.influence import TAME_VALUE

# One of these wins a max, one a min, and one has every bit set. A stray texel's alpha may be 1.
STRAY_VALUES = (1000.0, -1000.0, -1.0, 1.0)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The search for a value that sways a comparison takes this long at most, in this many workgroups from each end.
COMPARISONS_S = 0.5
END_GROUPS = 16
RANDOM_LANDINGS = 6


def changes_what_is_stored(
    tour: Tour, cause: Sequence[Overrun], every: Iterable[Overrun], deadline: float
) -> bool | None:
    """Of the stray reads of one cause, among every one that was seen. None if there was no time to tell."""
    places = [overrun.location for overrun in cause]
    others = [overrun.location for overrun in every if overrun.reads and overrun.location not in places]
    # Another stray read gives zero here, which would hide a value that it multiplies.
    backgrounds = [{}, dict.fromkeys(others, TAME_VALUE)] if others else [{}]
    dispatches: dict[int, set[int]] = {}
    for overrun in cause:
        for (step, position), groups in overrun.groups.items():
            dispatches.setdefault(step * len(tour.plan.commands) + position, set()).update(groups)
    try:
        for index, groups in dispatches.items():
            before = tour.replay(tour.conditions, deadline, until=index).memory
            for background in backgrounds:
                conditions = replace(tour.conditions, substitutes=background)
                usual = _stored(tour, before, index, groups, conditions, deadline)
                for trial in _trials(conditions, places):
                    if _differ(before, usual, _stored(tour, before, index, groups, trial, deadline), trial):
                        return True
    except Endless:
        return True
    except Stop:
        return None
    index, groups = next(iter(dispatches.items()))
    return _sways_a_comparison(tour, index, groups, places, min(deadline, time.monotonic() + COMPARISONS_S))


def _sways_a_comparison(tour: Tour, index: int, groups: set[int], places: Sequence[Location], deadline: float) -> bool:
    """Far-off values all fail a test such as `== key`, as zero does. Real elements, or its own constants, may pass."""
    ordered = sorted(groups)
    groups = {*ordered[:END_GROUPS], *ordered[-END_GROUPS:]}
    usual = tour.conditions
    dispatch = tour.plan.commands[index % len(tour.plan.commands)]
    assert isinstance(dispatch, Dispatch)
    constants = _compared_constants(tour.script.code(dispatch, usual.subgroup_size))
    trials = [
        *(replace(usual, landings=dict.fromkeys(places, landing)) for landing in _landings()),
        *(replace(usual, substitutes=dict.fromkeys(places, constant)) for constant in constants),
    ]
    try:
        before = tour.replay(usual, deadline, until=index).memory
        stored = partial(_stored, tour, before, index, groups)
        first = stored(usual, deadline)
        return any(_differ(before, first, stored(trial, deadline), trial) for trial in trials)
    except Endless:
        return True
    except Stop:
        return False


def _landings() -> Iterator[Callable[[int, int], Data]]:
    """The last element, as on GPUs that clamp the index; the first; and any."""
    yield lambda length, lanes: np.array([length - 1])
    yield lambda length, lanes: np.array([0])
    random = np.random.default_rng(0)
    for _ in range(RANDOM_LANDINGS):
        yield lambda length, lanes: random.integers(length, size=lanes)


def _compared_constants(code: Code) -> list[float]:
    """Those of tests for equality, and a value between each two neighbours among all."""
    typer = code.reflection.typer
    equal: set[float] = set()
    every: set[float] = set()
    for node in (node for function in code.functions for node in tree.walk(function.body)):
        if isinstance(node, tree.Binary) and node.operator in COMPARISONS:
            for side in (node.left, node.right):
                with contextlib.suppress(NotConstant):
                    if isinstance(typer.facts.used_as(side), Scalar):
                        value = float(typer.constants.value(side))
                        every.add(value)
                        equal.update([value] if node.operator in ("==", "!=") else [])
    between = [(low + high) / 2 for low, high in itertools.pairwise(sorted(every))]
    return [value for value in (*sorted(equal), *between) if abs(value) < 2**32]


def _trials(usual: Conditions, places: Sequence[Location]) -> Iterator[Conditions]:
    """In the first, every read gives another number, as equal ones cancel in a difference."""
    for value in STRAY_VALUES:
        substitutes = {**usual.substitutes, **dict.fromkeys(places, value)}
        yield replace(usual, substitutes=substitutes, scattered=places if value == STRAY_VALUES[0] else ())


def _stored(
    tour: Tour, before: Memory, index: int, groups: set[int], conditions: Conditions, deadline: float
) -> list[Region]:
    dispatching = Player(tour.script, before.fork(), conditions).start(index)
    launch = dispatching.launch
    chosen = np.arange(launch.total) if launch.coresident else np.array(sorted(groups))
    most = launch.total if launch.coresident else dispatching.code.batch_groups
    for start in range(0, chosen.size, most):
        dispatching.run(chosen[start : start + most], tour.within_timeout(deadline))
    return [each for each in dispatching.bound.values() if isinstance(each, Region) and each.writable]


def _differ(before: Memory, usual: Sequence[Region], tried: Sequence[Region], trial: Conditions) -> bool:
    if not trial.landings:
        for first, second in zip(usual, tried, strict=True):
            _forgive_nans(before, first, second)
    return any(_bytes_differ(first.data, second.data) for first, second in zip(usual, tried, strict=True))


def _forgive_nans(before: Memory, usual: Region, tried: Region) -> None:
    """A made-up value may overflow where no real one would, and then a mask of zero no longer throws it away."""
    if tried.bound and (scalar := scalar_of(tried.type)) and (values := tried.view(scalar)).dtype.kind == "f":
        old = before.read(tried.bound.resource)[span(tried.bound)][: values.nbytes].view(values.dtype)
        # A NaN that was there already, such as an output's poison, shows that a store was skipped.
        np.copyto(values, usual.view(scalar), where=np.isnan(values) & (bits(values) != bits(old)))


def _bytes_differ(first: Data, second: Data) -> bool:
    """Apart from the sign of a zero, as a value may be thrown away by multiplying it by one."""
    if first.size % 2:
        return not np.array_equal(first, second)
    a, b = first.view("<u2"), second.view("<u2")
    changed = a != b
    return bool(((a[changed] | b[changed]) & 0x7FFF).any())
