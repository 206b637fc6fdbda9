"""The bounds on an output's error: what each may be, and a run's own in place of the manifest's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpuprof.errors import Error
from gpuprof.kernel.binding import BoundBuffer
from gpuprof.kernel.generated import scalar_types
from gpuprof.report.records import Bounds

BOUND_NAMES = tuple(vars(Bounds()))


def bound_trouble(name: str, value: float) -> str:
    """What a bound must be, if it is not. Zeros have an NMSE of 1 and a cosine of 0."""
    if name == "max_nmse":
        return "" if 0 <= value < 1 else "0 or more, and under 1"
    if name == "min_cosine":
        return "" if 0 < value <= 1 else "over 0, and at most 1"
    return "" if 0 <= value < math.inf else "finite, and 0 or more"


def with_bounds(buffers: Mapping[str, BoundBuffer], bounds: Bounds) -> dict[str, BoundBuffer]:
    """Integers are left alone, as an index that is nearly right is wrong."""
    given: dict[str, Any] = bounds.given
    found = dict(buffers)
    outputs = {name: buffer for name, buffer in buffers.items() if buffer.spec.output}
    floats = [name for name, b in outputs.items() if any(dtype.kind == "f" for dtype in scalar_types(b.layout.dtype))]
    for name, buffer in outputs.items():
        if name in floats:
            found[name] = replace(buffer, spec=replace(buffer.spec, **given))
        elif buffer.spec.has_norm_bound:
            raise Error(f'"{name}" holds integers, and max_nmse and min_cosine are for floats', buffer.spec.at)
    return found
