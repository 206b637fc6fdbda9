"""Whether rounding explains a failed comparison: that of terms which cancel, or that of f16 inside the kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuprof.engine.check import Compared
from gpuprof.engine.reference import Reference
from gpuprof.engine.tolerance import DEFAULT_FACTORS, pieces, typical_size
from gpuprof.wgsl.layout import Data, field, field_paths

# One random change of the inputs may happen to move an element little, so there are several.
DRAWS = 6
# Small enough that the reference responds in proportion, and large enough for an ONNX reference in f32.
SMALL_STEP = 2.0**-14
# An element counts as cancelled only if its terms are this much larger than it is.
CANCELLED = 4
# Errors this far beyond what one draw allows will not be allowed by the next.
HOPELESS = 100

# Summing a few thousand terms in f16 loses up to this share.
LARGEST_F16_ERROR = 2.0**-5
# Rounding goes both ways, and touches most elements. A wrong constant or a wrong element does not.
LARGEST_F16_BIAS = 2.0**-9
LARGEST_F16_PEAK = 20
# So that the advice holds for other seeds too.
F16_MARGIN = 2


@dataclass(frozen=True)
class Elements:
    """Some elements of one float output."""

    name: str
    path: tuple[str, ...]
    dtype: np.dtype[Any]
    # Flat indices.
    places: Data

    def of(self, outputs: Mapping[str, Data]) -> Data:
        return np.asarray(field(outputs[self.name], self.path).flat[self.places], np.float64)


def _response(reference: Reference, chosen: Sequence[Elements], draw: int, step: float) -> list[Data]:
    """How far the elements move when each float input shrinks by a random share of up to `step`, for a unit change."""
    rng = np.random.default_rng(draw)

    def shrink(array: Data) -> None:
        for path in field_paths(array.dtype):
            if (part := field(array, path)).dtype.kind == "f":
                part *= 1 - step * rng.random(part.shape)

    altered = reference.altered(shrink) or reference.expected
    deviation = step / math.sqrt(12)
    with np.errstate(all="ignore"):
        moves = [np.abs(elements.of(altered) - elements.of(reference.expected)) / deviation for elements in chosen]
    return [np.nan_to_num(move, nan=0.0, posinf=0.0) for move in moves]


def _allowed(elements: Elements, reference: Reference, term_size: Data) -> Data:
    """The default atol of an output of the terms' size, for each element that is far smaller."""
    cancelled = term_size > CANCELLED * np.abs(elements.of(reference.expected))
    return np.where(cancelled, DEFAULT_FACTORS[elements.dtype.itemsize][1] * term_size, 0.0)


def cancellation_allowances(reference: Reference, chosen: Sequence[Elements]) -> Iterator[list[Data]]:
    """After each draw, the atol that each element has earned so far.

    The size of an element's terms is the lesser of two responses. A small step alone would be misled by a jump or a
    steep function, and a large one by a square.
    """
    earned = [np.zeros(elements.places.size) for elements in chosen]
    for draw in range(DRAWS):
        small, large = (_response(reference, chosen, draw, step) for step in (SMALL_STEP, 1.0))
        for index, elements in enumerate(chosen):
            allowed = _allowed(elements, reference, np.minimum(small[index], large[index]))
            earned[index] = np.maximum(earned[index], allowed)
        yield earned


def excuse_cancellation(reference: Reference, failed: Sequence[Compared]) -> list[Compared] | None:
    """The same comparisons as passes, if every wrong element is one whose terms cancel, and is as right as can be."""
    chosen, excesses = [], []
    for item in failed:
        spec, places = item.buffer.spec, item.wrong_places
        if item.got.dtype.kind != "f" or spec.atol is not None or spec.expected or places is None:
            return None
        got, want = item.got.flat[places], item.want.flat[places]
        if not (np.isfinite(got).all() and np.isfinite(want).all()):
            return None
        chosen.append(Elements(spec.name, item.path, item.got.dtype, places))
        excesses.append(np.abs(got - want) - item.check.rtol * np.abs(want))
    for earned in cancellation_allowances(reference, chosen):
        pairs = list(zip(excesses, earned, strict=True))
        if all((excess <= allowed).all() for excess, allowed in pairs):
            return [_excused(item, float(allowed.max())) for item, allowed in zip(failed, earned, strict=True)]
        if any(excess.sum() > HOPELESS * allowed.sum() for excess, allowed in pairs):
            break
    return None


def _excused(item: Compared, atol: float) -> Compared:
    count, name = item.check.wrong, item.check.name
    subject = f"1 element of {name} is" if count == 1 else f"{count:,} elements of {name} are"
    message = f"{subject} near zero only because larger terms cancel, so atol follows those terms, up to {atol:.2g}"
    return replace(item, check=replace(item.check, wrong=0, first_index=None, atol=atol), message=message)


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
    if not 0 < peak <= min(LARGEST_F16_ERROR, LARGEST_F16_PEAK * spread) or biased:
        return ""
    rtol = _rounded_up(F16_MARGIN * peak)
    return (
        f"errors of this size are what rounding to f16 inside the kernel explains; if that is precise enough, "
        f"give the buffer {item.buffer.spec.name}: rtol = {rtol:g}, atol = {_rounded_up(rtol * size):g}"
    )


def _rounded_up(value: float) -> float:
    """To one significant figure."""
    unit = 10.0 ** math.floor(math.log10(value)) if value else 1.0
    return math.ceil(value / unit) * unit
