"""One tensor from a .safetensors file, which may hold many gigabytes of others."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from gpuprof.kernel.arrays import check_shape
from gpuprof.wgsl.semantics.layout import Data, Layout

_NUMPY_TYPES = {
    "BOOL": "?", "U8": "<u1", "I8": "<i1", "U16": "<u2", "I16": "<i2", "U32": "<u4", "I32": "<i4",
    "U64": "<u8", "I64": "<i8", "F16": "<f2", "F32": "<f4", "F64": "<f8",
}  # fmt: skip
# Floats that neither numpy nor WGSL has, by their names in ml_dtypes. An f32 holds each of them exactly.
_OTHER_FLOATS = {
    "BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz",
}  # fmt: skip
# The file starts with the length of its header.
_LENGTH_BYTES = 8


def tensor_names(path: Path) -> list[str]:
    """Raises ValueError unless the header is sound, and agrees with the file's size."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "np") as file:
            return list(file.keys())
    except SafetensorError as error:
        raise ValueError(f"it is truncated, damaged or not a .safetensors file ({error}); copy it again") from None


def read_tensor(path: Path, key: str, layout: Layout) -> Data:
    """`key` is one of `tensor_names`. Raises ValueError."""
    # The library would read it too, but for numpy it knows no 8-bit float.
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        entry = json.loads(file.read(header_bytes))[key]
        shape = tuple(entry["shape"])
        try:
            check_shape(shape, layout.shape)
        except ValueError as error:
            raise ValueError(
                f'its {entry["dtype"]} tensor "{key}" does not suit the buffer: {error}{_packing_hint(entry, layout)}'
            ) from None
        dtype = _dtype(key, entry["dtype"])
        tensor = np.fromfile(file, dtype, math.prod(shape), offset=entry["data_offsets"][0]).reshape(shape)
    if entry["dtype"] not in _OTHER_FLOATS:
        return tensor
    # A kernel that unpacks such floats itself wants their bits.
    bits = np.dtype(f"<u{dtype.itemsize}")
    return tensor.view(bits) if layout.dtype == bits else tensor.astype(np.float32)


def _dtype(key: str, name: str) -> np.dtype[Any]:
    if name in _NUMPY_TYPES:
        return np.dtype(_NUMPY_TYPES[name])
    if name not in _OTHER_FLOATS:
        raise ValueError(f'its tensor "{key}" holds {name}; gpuprof reads {", ".join([*_NUMPY_TYPES, *_OTHER_FLOATS])}')
    import ml_dtypes

    scalar: type[np.generic] = getattr(ml_dtypes, _OTHER_FLOATS[name])
    return np.dtype(scalar)


def _packing_hint(entry: dict[str, Any], layout: Layout) -> str:
    """For a tensor that has the buffer's bytes, in smaller elements."""
    start, end = entry["data_offsets"]
    name = entry["dtype"]
    if end - start != layout.size_bytes or math.prod(entry["shape"]) <= math.prod(layout.shape):
        return ""
    dtype = "u16" if name == "BF16" else "u8" if name.startswith("F8") else name.lower()
    return f'; to pack it, give the buffer dtype = "{dtype}" and the tensor\'s shape'
