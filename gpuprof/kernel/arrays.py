"""Dense arrays for buffers: generated, converted from what users give, or made hard on purpose."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpuprof.errors import did_you_mean
from gpuprof.wgsl.layout import Data, Layout, field, field_paths

# Random integers are small, as they are often indices or counts.
RANDOM_INTEGERS = 100

# Each takes random values and the type's limits. The shifts put exp() far past overflow and underflow.
PATTERNS: dict[str, Callable[[Data, Any], Data]] = {
    "shifted-down": lambda x, info: x - (1000 if info.bits > 16 else 30),
    "shifted-up": lambda x, info: x + (1000 if info.bits > 16 else 30),
    "huge": lambda x, info: x * (1e30 if info.bits > 16 else 1e3),
    "tiny": lambda x, info: x * (1e-30 if info.bits > 16 else 1e-3),
    "constant": lambda x, info: np.full_like(x, 0.75),
}
PATTERN_MEANINGS = {
    "shifted-down": "all far below zero",
    "shifted-up": "all far above zero",
    "huge": "of huge magnitude",
    "tiny": "of tiny magnitude",
    "constant": "all equal",
}


def random_generator(seed: int, name: str) -> np.random.Generator:
    """A stream for each buffer, so that adding one buffer leaves the others as they were."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def generate(
    kind: str, layout: Layout, rng: np.random.Generator, limits: tuple[float, float] | None, pattern: str | None
) -> Data:
    dense = np.zeros(layout.shape, layout.dtype)
    for path in field_paths(layout.dtype):
        part = field(dense, path)
        if kind == "ones":
            part[...] = 1
        elif kind == "arange":
            part[...] = np.arange(part.size).reshape(part.shape)
        elif kind != "zeros":
            part[...] = (
                _floats(kind, part, rng, limits, pattern) if part.dtype.kind == "f" else _integers(part, rng, limits)
            )
    return dense


def _integers(part: Data, rng: np.random.Generator, limits: tuple[float, float] | None) -> Data:
    info = np.iinfo(part.dtype)
    low, high = limits or ((info.min, info.max) if info.bits == 8 else (0, RANDOM_INTEGERS - 1))
    low, high = (int(min(max(bound, info.min), info.max)) for bound in (low, high))
    return rng.integers(low, high, part.shape, part.dtype, endpoint=True)


def _floats(
    kind: str, part: Data, rng: np.random.Generator, limits: tuple[float, float] | None, pattern: str | None
) -> Data:
    draw = rng.standard_normal if kind == "normal" else rng.random
    values: Data = np.asarray(draw(part.shape, np.float32))
    info = np.finfo(part.dtype)
    if pattern:
        values = PATTERNS[pattern](values, info)
    if not limits:
        return values
    low, high = max(limits[0], float(info.min)), min(limits[1], float(info.max))
    least, most = float(values.min()), float(values.max())
    if low <= least and most <= high:
        return values
    # Move and shrink into the range. Clipping would make most of the values equal.
    scale = min(1.0, (high - low) / (most - least)) if most > least else 1.0
    start = min(max(least * scale, low), high - (most - least) * scale)
    moved = ((values.astype(np.float64) - least) * scale + start).astype(part.dtype)
    # Rounding to the type may have stepped just outside.
    moved = np.where(moved.astype(np.float64) < low, np.nextafter(moved, info.max), moved)
    return np.where(moved.astype(np.float64) > high, np.nextafter(moved, info.min), moved)


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Floats as float64, as a reference sees them."""
    base = dtype.base
    if base.names is None:
        return np.dtype(np.float64) if base.kind == "f" else base
    return np.dtype([(name, widened(base[name]), base[name].shape) for name in base.names])


def conform(value: Any, shape: tuple[int, ...], dtype: np.dtype[Any], *, expected: bool = False) -> Data:
    """A user's value as an array of this shape. Raises ValueError rather than lose or reorder data.

    Expected values keep their precision. For an integer output they may be fractions, to go with a tolerance.
    """
    if dtype.names is not None:
        return _conform_records(value, shape, dtype, expected)
    if hasattr(value, "detach"):  # A PyTorch tensor.
        value = value.detach().cpu()
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError("its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise ValueError("it is None" if value is None else f"it holds {array.dtype}, and not real numbers")
    # A transposed array has the right size too, so only flat arrays and runs of whole axes may be reshaped.
    mine, theirs = ({math.prod(axes[:n]) for n in range(len(axes) + 1)} for axes in (shape, array.shape))
    if array.size != math.prod(shape) or not (mine <= theirs or theirs <= mine):
        raise ValueError(f"it has shape {list(array.shape)}, and {list(shape)} is needed")
    array = array.reshape(shape)
    if expected:
        return array.astype(np.float64, copy=False) if dtype.kind == "f" or array.dtype.kind == "b" else array
    with np.errstate(all="ignore"):
        converted = np.array(array, dtype, order="C")
    if array.dtype != dtype:
        lost = np.isinf(converted) & np.isfinite(array) if dtype.kind == "f" else converted != array
        if lost.any():
            raise ValueError(f"its value {array[lost].flat[0]} does not fit in {dtype}")
    return converted


def _conform_records(value: Any, shape: tuple[int, ...], dtype: np.dtype[Any], expected: bool) -> Data:
    assert dtype.names is not None
    if isinstance(value, list) and value and all(isinstance(record, Mapping) for record in value):
        value = {name: [record.get(name) for record in value] for record in value[:1] for name in record}
    given = list(value) if isinstance(value, Mapping) else getattr(getattr(value, "dtype", None), "names", None)
    if not given:
        raise ValueError(f"it must be a structured array or a dict, with the fields {', '.join(dtype.names)}")
    if unknown := next((name for name in given if name not in dtype.names), None):
        raise ValueError(f'the struct has no field "{unknown}"{did_you_mean(unknown, dtype.names)}')
    parts = {}
    for name in dtype.names:
        if name not in given:
            raise ValueError(f'it lacks the field "{name}"')
        try:
            parts[name] = conform(value[name], shape + dtype[name].shape, dtype[name].base, expected=expected)
        except ValueError as error:
            raise ValueError(f'in the field "{name}", {error}') from None
    records = np.empty(shape, [(name, part.dtype, dtype[name].shape) for name, part in parts.items()])
    for name, part in parts.items():
        records[name] = part
    return records


def filled(number: float, layout: Layout) -> Any:
    """A value with this number in every place, ready for `conform`."""

    def fill(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        if dtype.names is None:
            return np.broadcast_to(number, shape)
        return {name: fill(shape + dtype[name].shape, dtype[name].base) for name in dtype.names}

    return fill(layout.shape, layout.dtype)
