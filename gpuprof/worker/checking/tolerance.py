"""How far an output may be from what is expected. Work is done in pieces, to bound memory."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuprof.kernel.binding import BoundBuffer
from gpuprof.kernel.textures import FORMATS
from gpuprof.wgsl.semantics.layout import Data

PIECE = 2**16
# By the size of a float: the default rtol, and the default atol as a share of the output's typical size.
DEFAULT_FACTORS = {2: (1e-2, 1e-2), 4: (1e-4, 1e-5), 8: (1e-10, 1e-11)}

# Sizes are counted in octaves: the exponent field of a float64, which holds 1.0 in this one.
_OCTAVE_OF_ONE = 1023
_OCTAVES = 2048
# Below 1e-8, and this far below the largest value, lies what float64's rounding makes of a zero.
_HIGHEST_RESIDUE_OCTAVE = _OCTAVE_OF_ONE - 27
_RESIDUE_OCTAVES = 40
# A mask is at least 4, and stands above a gap. By chance, k values lie below a gap of g octaves once in 2^(g k).
_LOWEST_MASK_OCTAVE = _OCTAVE_OF_ONE + 2
_CHANCE_EXPONENT = 12
# Any gap will do for so many values of much the same size. Others need a wide one.
_MANY_ALIKE = 8
_WIDE_GAP_OCTAVES = 5
# No value counts for more than 8 times the size that nine in ten stay under.
_BULK = 0.9, 3
# Nor, if it is over 1, for more than 32 times the size that a quarter stay under.
_LOW_QUARTER = 0.25, 5


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float


def pieces(*arrays: Data) -> Iterator[tuple[Any, ...]]:
    """Each piece's flat start, and then its stretch of each array."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, PIECE):
        yield start, *(array[start : start + PIECE] for array in flat)


def tolerance(
    buffer: BoundBuffer, dtype: np.dtype[Any], want: Data, hard: bool = False, atol_scale: float = 1.0
) -> Tolerance:
    """`atol_scale` applies to an atol that the user has set."""
    spec = buffer.spec
    if dtype.kind != "f":
        if buffer.layout.dtype.names:
            return Tolerance(0.0, 0.0)  # A struct's tolerances are for its floats.
        # A normalised texel may round either way.
        rounds = buffer.texture_format.endswith("norm") and not FORMATS[buffer.texture_format].packed
        default_atol = 1.0 if rounds else 0.0
        return Tolerance(spec.rtol or 0.0, default_atol if spec.atol is None else spec.atol)
    rtol, factor = DEFAULT_FACTORS[dtype.itemsize]
    # WGSL lets a GPU flush subnormal numbers to zero. Those of f16 are large enough to be a whole output.
    subnormal = float(np.finfo(dtype).tiny)
    if spec.atol is not None:
        atol = spec.atol * atol_scale
    else:
        least = subnormal if dtype.itemsize > 2 else float(np.finfo(dtype).smallest_subnormal)
        atol = max(factor * typical_size(want, dtype), least)
    return Tolerance(rtol if spec.rtol is None else spec.rtol, max(atol, subnormal) if hard else atol)


def typical_size(values: Data, dtype: np.dtype[Any]) -> float:
    """The root mean square, but with masks left out and a few huge values reined in. 0 if nothing has a size."""
    counts = _count_octaves(values, dtype)
    occupied = np.flatnonzero(counts[1:]) + 1
    if not occupied.size:
        return 0.0
    real = occupied[occupied > min(occupied[-1] - _RESIDUE_OCTAVES, _HIGHEST_RESIDUE_OCTAVE)]
    real = real[: _first_mask(real, counts)]
    has_zeros = counts[: real[0]].any()
    if has_zeros and real[0] >= _LOWEST_MASK_OCTAVE and real[-1] - real[0] < 2:
        return 1.0  # A mask among zeros, so the values give no scale.
    running = np.cumsum(counts[real])
    over_bulk, over_quarter = (
        _top_of(real[np.searchsorted(running, share * running[-1])] + headroom)
        for share, headroom in (_BULK, _LOW_QUARTER)
    )
    return _root_mean_square(values, below=_top_of(real[-1]), at_most=min(over_bulk, max(1.0, over_quarter)))


def plain_size(values: Data, dtype: np.dtype[Any]) -> float:
    """The root mean square of all that the type can hold."""
    return _root_mean_square(values, below=min(float(np.finfo(dtype).max), 1e140), at_most=math.inf)


def _top_of(octave: int) -> float:
    return math.ldexp(1.0, int(octave) + 1 - _OCTAVE_OF_ONE)


def _count_octaves(values: Data, dtype: np.dtype[Any]) -> Data:
    """Of the values that the type can hold, and that can be squared."""
    counts = np.zeros(_OCTAVES, np.int64)
    for _, piece in pieces(values):
        octaves = (np.ascontiguousarray(piece, np.float64).view(np.int64) >> 52) & (_OCTAVES - 1)
        counts += np.bincount(octaves, minlength=_OCTAVES)
    counts[_OCTAVE_OF_ONE + min(np.finfo(dtype).maxexp, 480) :] = 0
    return counts


def _first_mask(octaves: Data, counts: Data) -> int:
    """The position among the occupied octaves at which masks begin; past the end if there are none."""
    gaps = np.diff(octaves) - 1
    below = np.cumsum(counts[octaves])[:-1]
    alike = (octaves[-1] - octaves[1:] < 2) & (counts[octaves].sum() - below >= _MANY_ALIKE)
    parted = (octaves[1:] >= _LOWEST_MASK_OCTAVE) & (gaps * below >= _CHANCE_EXPONENT)
    parted &= alike | (gaps >= _WIDE_GAP_OCTAVES)
    return int(parted.argmax()) + 1 if parted.any() else octaves.size


def _root_mean_square(values: Data, below: float, at_most: float) -> float:
    total = 0.0
    count = 0
    for _, piece in pieces(values):
        sizes = np.abs(piece, dtype=np.float64)
        if not sizes.max() < below:
            sizes = sizes[sizes < below]
        total += float(np.square(np.minimum(sizes, at_most, out=sizes), out=sizes).sum())
        count += sizes.size
    return math.sqrt(total / count) if count else 0.0
