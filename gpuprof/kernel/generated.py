"""Generated inputs, and the patterns that make random ones hard on purpose."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuprof.kernel.model import Fill
from gpuprof.wgsl.semantics.layout import Data, Layout, field, field_paths, field_type

# Random integers are small, as they are often indices or counts.
RANDOM_INTEGERS = 100
MASKED_SHARE = 0.25

HUGE = "huge"
TINY = "tiny"
MASKED = "masked"
BITS = "bits"
EXTREMES = "extremes"

Range = tuple[float, float] | None


@dataclass(frozen=True)
class Pattern:
    # Follows the words "with inputs".
    meaning: str
    # numpy's letters for the kinds of number that it changes.
    kinds: str = "f"
    # From random floats and their type's limits, to the pattern's.
    transform: Callable[[Data, Any], Data] = lambda x, _: x


# The shifts put exp() far past overflow and underflow.
PATTERNS = {
    "shifted-down": Pattern("all far below zero", "f", lambda x, info: x - (1000 if info.bits > 16 else 30)),
    "shifted-up": Pattern("all far above zero", "f", lambda x, info: x + (1000 if info.bits > 16 else 30)),
    HUGE: Pattern("of huge magnitude", "f", lambda x, info: x * (1e30 if info.bits > 16 else 1e3)),
    TINY: Pattern("of tiny magnitude", "f", lambda x, info: x * (1e-30 if info.bits > 16 else 1e-3)),
    "constant": Pattern("all equal", "f", lambda x, _: np.full_like(x, 0.75)),
    MASKED: Pattern("masked by -inf, in places and in whole rows"),
    BITS: Pattern("over the full range of their integers", "iu"),
    EXTREMES: Pattern("at the ends of their range and round powers of two", "iu"),
}


def random_generator(seed: int, name: str) -> np.random.Generator:
    """A stream for each buffer, so that adding one buffer leaves the others as they were."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def scalar_types(dtype: np.dtype[Any]) -> list[np.dtype[Any]]:
    return [field_type(dtype, path) for path in field_paths(dtype)]


def has_small_integers(init: object, dtype: np.dtype[Any], limits: Range) -> bool:
    """Whether this `init` leaves most of an integer's bits at zero."""
    wide = any(scalar.kind in "iu" and scalar.itemsize > 1 for scalar in scalar_types(dtype))
    return wide and init != Fill.BITS and not limits


def generate(init: Fill, layout: Layout, rng: np.random.Generator, limits: Range, pattern: str | None) -> Data:
    dense = np.zeros(layout.shape, layout.dtype)
    for path in field_paths(layout.dtype):
        part = field(dense, path)
        if init == Fill.ONES:
            part[...] = 1
        elif init == Fill.ARANGE:
            part[...] = np.arange(part.size).reshape(part.shape)
        elif init != Fill.ZEROS:
            make = _floats if part.dtype.kind == "f" else _integers
            part[...] = make(init, part, rng, limits, pattern)
    return dense


def _integers(init: Fill, part: Data, rng: np.random.Generator, limits: Range, pattern: str | None) -> Data:
    info = np.iinfo(part.dtype)
    whole_type = info.bits == 8 or init == Fill.BITS or pattern in (BITS, EXTREMES)
    low, high = limits or ((info.min, info.max) if whole_type else (0, RANDOM_INTEGERS - 1))
    low, high = (int(min(max(bound, info.min), info.max)) for bound in (low, high))
    if pattern != EXTREMES:
        return rng.integers(low, high, part.shape, part.dtype, endpoint=True)
    powers = {sign * 2**bit + side for bit in range(info.bits) for sign in (-1, 1) for side in (-1, 0, 1)}
    inner = sorted(value for value in {*powers, low + 1, high - 1} if low <= value <= high)
    # Half of the values lie at the two ends, so that even a short input has both.
    choices = np.array([*inner, *[low, high] * (1 + len(inner) // 2)], part.dtype)
    return np.asarray(choices[rng.integers(0, choices.size, part.shape, np.uint16)])


def _floats(init: Fill, part: Data, rng: np.random.Generator, limits: Range, pattern: str | None) -> Data:
    if init == Fill.BITS:
        return _fitted(_random_bits(part, rng), part.dtype, limits)
    draw = rng.standard_normal if init == Fill.NORMAL else rng.random
    values: Data = np.asarray(draw(part.shape, np.float32))
    if pattern:
        values = PATTERNS[pattern].transform(values, np.finfo(part.dtype))
    values = _fitted(values, part.dtype, limits)
    return np.where(_mask(part.shape, rng), -np.inf, values) if pattern == MASKED else values


def _random_bits(part: Data, rng: np.random.Generator) -> Data:
    """Finite, as WGSL promises nothing of the rest."""
    raw = np.frombuffer(bytearray(rng.bytes(part.nbytes)), f"<u{part.dtype.itemsize}")
    lowest_exponent_bit = raw.dtype.type(1 << np.finfo(part.dtype).nmant)
    raw[~np.isfinite(raw.view(part.dtype))] ^= lowest_exponent_bit
    return raw.view(part.dtype).reshape(part.shape)


def _mask(shape: tuple[int, ...], rng: np.random.Generator) -> Data:
    """Scattered elements; and of every four rows, one whole, one's first half and one's second half."""
    mask = np.asarray(rng.random(shape, np.float32) < MASKED_SHARE)
    width = shape[-1] if shape else 1
    rows = mask.reshape(-1, width)
    if len(rows) == 1:  # The kernel may see rows in it, so a stretch stands for them.
        rows[0, : math.floor(width * MASKED_SHARE)] = True
    rows[1::4] = True
    rows[2::4, : width // 2] = True
    rows[3::4, width // 2 :] = True
    return mask


def _fitted(values: Data, dtype: np.dtype[Any], limits: Range) -> Data:
    """Moved and shrunk into the range. Clipping would make most of the values equal."""
    if not limits:
        return values
    info = np.finfo(dtype)
    low, high = max(limits[0], float(info.min)), min(limits[1], float(info.max))
    least, most = float(values.min()), float(values.max())
    if low <= least and most <= high:
        return values
    scale = min(1.0, (high - low) / (most - least)) if most > least else 1.0
    start = min(max(least * scale, low), high - (most - least) * scale)
    moved = ((values.astype(np.float64) - least) * scale + start).astype(dtype)
    # Rounding to the type may have stepped just outside.
    moved = np.where(moved.astype(np.float64) < low, np.nextafter(moved, info.max), moved)
    return np.where(moved.astype(np.float64) > high, np.nextafter(moved, info.min), moved)
