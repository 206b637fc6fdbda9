"""What a manifest says of each store: its type, its data, and whether it is checked."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuprof.capturing.folders.dataflow import Store, Use
from gpuprof.capturing.folders.layouts import bound_layout, bound_shape
from gpuprof.wgsl.semantics.conversions import scalar_of
from gpuprof.wgsl.semantics.layout import Layout, unwrapped
from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Sampler, Texture
from gpuprof.worker.checking.poison import bits
from gpuprof.worker.checking.tolerance import DEFAULT_FACTORS, typical_size

# Three workgroup counts, or a vec4.
MOST_LISTED_WORDS = 4

# Takes "in" or "out" and the data, and gives the name of a file.
Filer = Callable[[str, bytes], str]


def buffer_table(store: Store, file: Filer) -> dict[str, Any]:
    table = _typed(store)[0]
    if not store.is_replaced:
        table["init"] = _init(store, file)
    return table


def checked_table(store: Store, file: Filer) -> dict[str, Any]:
    table = {"output": True, "expected": file("out", store.current)}
    atol = _tighter_atol(_typed(store)[1], store)
    return table | {"atol": atol} if atol else table


def _is_zero(data: bytes) -> bool:
    return not np.frombuffer(data, np.uint8).any()


def _init(store: Store, file: Filer) -> Any:
    if _is_zero(store.initial):
        return "zeros"
    if len(store.initial) <= 4 * MOST_LISTED_WORDS and not any(use.variable for use in store.uses):
        return np.frombuffer(store.initial, "<u4").tolist()
    return file("in", store.initial)


def _typed(store: Store) -> tuple[dict[str, Any], Layout]:
    size_bytes = len(store.initial)
    typed = [use for use in store.uses if use.variable]
    first = typed[0] if typed else None
    scalars = {_scalar(use) for use in typed}
    if first and first.variable and (first.texels or (first.is_whole and _is_one_type(typed, scalars))):
        table: dict[str, Any] = {}
        if shape := bound_shape(first.variable, size_bytes, first.texels):
            table["shape"] = list(shape)
        if first.texels:
            table["format"] = first.texels.format
        return table, bound_layout(first.variable, size_bytes, first.texels)
    # Of several types, that of the last to write all of it. Otherwise bits, which are compared exactly.
    writer = next((use for use in reversed(typed) if use.access.writes), None)
    is_settled = writer and all(use.is_whole for use in typed)
    scalar = (_scalar(writer) if writer and is_settled else next(iter(scalars)) if len(scalars) == 1 else "") or "u32"
    dtype = np.dtype(SCALAR_DTYPES[scalar])
    count = size_bytes // dtype.itemsize
    return {"shape": [count], "dtype": scalar}, Layout.plain((count,), dtype)


def _is_one_type(uses: list[Use], scalars: set[str]) -> bool:
    """Enough for the first to stand for all."""
    types = {use.variable.type for use in uses if use.variable}
    return len(types) == 1 or (len(scalars) == 1 and "" not in scalars)


def _scalar(use: Use) -> str:
    """The one kind of number in it, if it has no padding."""
    if not use.variable or isinstance(use.variable.type, Texture | Sampler):
        return ""
    scalar = scalar_of(unwrapped(use.variable.type))
    return scalar.name if scalar and not bound_layout(use.variable, use.size, None).leaves else ""


def _tighter_atol(layout: Layout, store: Store) -> float | None:
    """The default follows the size of the whole output, and large values that others left there would widen it."""
    if layout.dtype.kind != "f":
        return None
    before, after = layout.unpack(store.initial), layout.unpack(store.current)
    written = typical_size(after[bits(before) != bits(after)], layout.dtype)
    if not 0 < 2 * written < typical_size(after, layout.dtype):
        return None
    atol = DEFAULT_FACTORS[layout.dtype.itemsize][1] * written
    return round(atol, 1 - math.floor(math.log10(atol)))
