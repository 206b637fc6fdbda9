"""Whether the errors of a failed comparison are those of rounding to f16, and the tolerance that would allow them."""

from __future__ import annotations

import math

import numpy as np

from gpuprof.worker.checking.elements import Compared
from gpuprof.worker.checking.tolerance import pieces, typical_size

# Summing a few thousand terms in f16 loses up to this share.
LARGEST_F16_ERROR = 2.0**-5
# Less than this is the rounding of f32.
SLIGHTEST_F16_ERROR = 2.0**-18
# Rounding goes both ways, and touches most elements. A wrong constant or a wrong element does not.
LARGEST_F16_BIAS = 2.0**-9
LARGEST_F16_PEAK = 20
# So that the advice holds for other seeds too.
F16_MARGIN = 2
# A few elements show little of how large an error can be, so they get this much more, and at least two roundings.
FEW_ELEMENTS = 256
FEW_MARGIN = 2
LEAST_F16_ERROR = 2.0**-11


def f16_advice(item: Compared) -> str:
    """The tolerance to paste, if the errors look like those of rounding to f16."""
    check = item.check
    if item.got.dtype.kind != "f" or check.nan or check.unwritten:
        return ""
    size = typical_size(item.want, item.got.dtype)
    peak = squares = lean = 0.0
    count = 0
    for _, got, want in pieces(item.got, item.want):
        counted = np.isfinite(want) & (got != want)
        with np.errstate(all="ignore"):
            shares = (got[counted] - want[counted]) / (np.abs(want[counted]) + size)
        if not np.isfinite(shares).all() or np.isfinite(got[~np.isfinite(want)]).any():
            return ""
        peak = float(np.abs(shares).max(initial=peak))
        squares += float(np.square(shares).sum())
        lean += float((shares * np.sign(want[counted])).sum())
        count += shares.size
    spread = math.sqrt(squares / max(count, 1))
    # A few elements may all lean one way by chance.
    biased = abs(lean) > count * max(LARGEST_F16_BIAS, 3 * spread / math.sqrt(max(count, 1)))
    if not SLIGHTEST_F16_ERROR < peak <= min(LARGEST_F16_ERROR, LARGEST_F16_PEAK * spread) or biased:
        return ""
    if count < FEW_ELEMENTS:
        peak = FEW_MARGIN * max(peak, LEAST_F16_ERROR)
    rtol = _rounded_up(F16_MARGIN * peak)
    return (
        "rounding to f16 inside the kernel can explain errors of this size, though so can a small bug, which would "
        "remain with f32 arithmetic. If it is rounding, and precise enough, "
        f"give the buffer {item.buffer.spec.name}: rtol = {rtol:g}, atol = {_rounded_up(rtol * size):g}"
    )


def _rounded_up(value: float) -> float:
    """To one significant figure."""
    unit = 10.0 ** math.floor(math.log10(value)) if value else 1.0
    return math.ceil(value / unit) * unit
