"""Dense arrays for buffers, converted from what users give."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuprof.errors import Error, did_you_mean
from gpuprof.wgsl.semantics.layout import Data, Layout

_DLPACK_CPU = 1


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Floats as float64, as a reference sees them."""
    base = dtype.base
    if base.names is None:
        return np.dtype(np.float64) if base.kind == "f" else base
    return np.dtype([(name, widened(base[name]), base[name].shape) for name in base.names])


def as_array(value: Any) -> Data:
    """Of a list, or of anything with `__array__` or DLPack, on any device. Raises ValueError."""
    try:
        if hasattr(value, "detach"):  # A PyTorch tensor.
            value = value.detach().cpu()
            value = value.float() if "bfloat16" in str(getattr(value, "dtype", "")) else value
        array = _converted(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ValueError("its rows differ in length" if isinstance(value, list | tuple) else str(error)) from None
    # Such as bfloat16 and int4, which numpy knows only by an extension.
    if array.dtype.kind == "V" and array.dtype.name.startswith(("int", "uint")):
        return array.astype(np.int8)
    return array.astype(np.float32) if "float" in array.dtype.name and array.dtype.kind != "f" else array


def _converted(value: Any) -> Data:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] != _DLPACK_CPU:
        return np.from_dlpack(value, device="cpu")
    return np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)


def input_array(name: str, value: Any) -> Data:
    if np.ma.is_masked(value):
        raise Error(f'the input "{name}" has masked values, which a buffer cannot hold; fill them with .filled(VALUE)')
    try:
        array = as_array(value)
    except ValueError as error:
        raise Error(f'the input "{name}" is not an array: {error}') from None
    if array.dtype.hasobject:
        raise Error(f'the input "{name}" holds Python objects, and not numbers')
    return array


def check_shape(given: tuple[int, ...], needed: tuple[int, ...]) -> None:
    """A transposed array has the right size too, so only flat arrays and runs of whole axes may be reshaped."""
    mine, theirs = ({math.prod(axes[:n]) for n in range(len(axes) + 1)} for axes in (needed, given))
    if math.prod(given) != math.prod(needed) or not (mine <= theirs or theirs <= mine):
        hint = ", which is its transpose" if given[::-1] == needed else ""
        raise ValueError(f"it has shape {list(given)}, and {list(needed)} is needed{hint}")


def conform(value: Any, shape: tuple[int, ...], dtype: np.dtype[Any], *, expected: bool = False) -> Data:
    """A user's value as an array of this shape. Raises ValueError rather than lose or reorder data.

    Expected values keep their precision. For an integer output they may be fractions, to go with a tolerance.
    """
    if dtype.names is not None:
        return _conform_records(value, shape, dtype, expected)
    array = as_array(value)
    if array.dtype.kind not in "biuf":
        raise ValueError("it is None" if value is None else f"it holds {array.dtype}, and not real numbers")
    check_shape(array.shape, shape)
    array = array.reshape(shape)
    if expected:
        # A transposed view would be copied again for each piece of each comparison.
        return np.asarray(array, np.float64 if dtype.kind == "f" or array.dtype.kind == "b" else None, order="C")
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
