"""Whether a value that WGSL leaves open matters. It is replaced by others, and what follows is compared."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpuprof.errors import Location
from gpuprof.simulator.memory import Memory, Region
from gpuprof.simulator.observers.bounds import Overrun
from gpuprof.simulator.player import Player
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.stops import Endless, Stop
from gpuprof.simulator.tour import Tour
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.checking.elements import format_index
from gpuprof.worker.checking.poison import bits
from gpuprof.worker.simulating.reruns import Reruns, parts

# One of these wins a max, one a min, and one has every bit set. A stray texel's alpha may be 1.
STRAY_VALUES = (1000.0, -1000.0, -1.0, 1.0)
# In place of an undefined result. It is within the domain of most functions.
TAME_VALUE = 1.0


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
                    if any(map(_differ, usual, _stored(tour, before, index, groups, trial, deadline))):
                        return True
    except Endless:
        return True
    except Stop:
        return None
    return False


def _trials(usual: Conditions, places: Sequence[Location]) -> Iterator[Conditions]:
    """In the first, every read gives another number, as equal ones cancel in a difference."""
    for value in STRAY_VALUES:
        substitutes = {**usual.substitutes, **dict.fromkeys(places, value)}
        yield replace(usual, substitutes=substitutes, scattered=places if value == STRAY_VALUES[0] else ())


def _stored(
    tour: Tour, before: Memory, index: int, groups: set[int], conditions: Conditions, deadline: float
) -> list[Data]:
    dispatching = Player(tour.script, before.fork(), conditions).start(index)
    launch = dispatching.launch
    chosen = np.arange(launch.total) if launch.coresident else np.array(sorted(groups))
    most = launch.total if launch.coresident else dispatching.code.batch_groups
    for start in range(0, chosen.size, most):
        dispatching.run(chosen[start : start + most], tour.within_timeout(deadline))
    return [each.data for each in dispatching.bound.values() if isinstance(each, Region) and each.writable]


def _differ(first: Data, second: Data) -> bool:
    """Apart from the sign of a zero, as a value may be thrown away by multiplying it by one."""
    if first.size % 2:
        return not np.array_equal(first, second)
    a, b = first.view("<u2"), second.view("<u2")
    changed = a != b
    return bool(((a[changed] | b[changed]) & 0x7FFF).any())


def spoiled_elements(reruns: Reruns, places: Sequence[Location]) -> dict[Location, str]:
    """For each place whose undefined results make a wrong element where a finite one is expected, that element."""
    wrong = _wrong(reruns)
    if not any(mask.any() for mask in wrong.values()):
        return {}
    conditions = reruns.tour.conditions
    tamed = reruns.outputs(replace(conditions, substitutes=dict.fromkeys(places, TAME_VALUE)))
    found = {}
    for place in places:
        others = {other: TAME_VALUE for other in places if other != place}
        alone = reruns.outputs(replace(conditions, substitutes=others)) if others else reruns.baseline
        for name, (a, b) in parts(tamed, alone):
            if name in wrong and place not in found and (changed := wrong[name] & (bits(a) != bits(b))).any():
                index = [int(axis) for axis in np.unravel_index(changed.argmax(), changed.shape)]
                found[place] = f"{name}[{format_index(index).strip('[]')}]" if index else name
    return found


def _wrong(reruns: Reruns) -> dict[str, Data]:
    """A sample's sums may be unfinished, so there only a value that is not finite is known to be wrong."""
    is_complete = reruns.tour.is_complete
    limits = {output.name: output for output in reruns.baseline_check.outputs if output.wrong} if is_complete else {}
    wrong = {}
    with np.errstate(all="ignore"):
        for name, (got, want) in parts(reruns.baseline, reruns.subject.reference.expected):
            is_held = np.isfinite(want.astype(got.dtype) if got.dtype.kind == "f" else want)
            if name in limits:
                wrong[name] = is_held & ~np.isclose(got, want, limits[name].rtol, limits[name].atol)
            elif not is_complete:
                wrong[name] = is_held & ~np.isfinite(got)
    return wrong
