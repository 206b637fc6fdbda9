"""Whether a result that WGSL leaves undefined matters. It is replaced by others, and what follows is compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuprof.errors import Location
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.checking.elements import format_index
from gpuprof.worker.checking.poison import bits
from gpuprof.worker.simulating.reruns import Reruns, parts

# In place of an undefined result. It is within the domain of most functions.
TAME_VALUE = 1.0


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
