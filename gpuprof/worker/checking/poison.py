"""Values that fill an output before a check, so that an element that is never written shows."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuprof.kernel.binding import BoundBuffer
from gpuprof.wgsl.semantics.layout import Data, field, field_paths
from gpuprof.worker.checking.tolerance import tolerance

# Signalling NaNs. Arithmetic quiets one, so a NaN that was computed never looks like one that was left alone.
FLOAT_POISON = {2: 0x7D5A, 4: 0x7FA5A5A5, 8: 0x7FF5A5A5A5A5A5A5}
INTEGER_POISON = 0xA5
OTHER_INTEGER_POISON = 0x3C


def bits(array: Data) -> Data:
    return array.view(f"<u{array.dtype.itemsize}")


def _repeated(byte: int, dtype: np.dtype[Any]) -> Any:
    return np.frombuffer(bytes([byte]) * dtype.itemsize, dtype)[0]


def poison(buffer: BoundBuffer, want: Data | None) -> Data:
    """Values that cannot pass the check."""
    dense = np.empty(buffer.layout.shape, buffer.layout.dtype)
    for path in field_paths(dense.dtype):
        part = field(dense, path)
        if part.dtype.kind == "f":
            bits(part)[...] = FLOAT_POISON[part.dtype.itemsize]
            continue
        part[...] = first = _repeated(INTEGER_POISON, part.dtype)
        if want is not None:
            limits = tolerance(buffer, part.dtype, want)
            reach = limits.atol + 2 * limits.rtol * abs(float(first)) + 1
            near = (field(want, path) >= float(first) - reach) & (field(want, path) <= float(first) + reach)
            np.copyto(part, _repeated(OTHER_INTEGER_POISON, part.dtype), where=near)
    return dense


def is_poison(got: Data) -> Data:
    if got.dtype.kind == "f":
        return np.asarray(bits(got) == FLOAT_POISON[got.dtype.itemsize])
    return np.asarray(
        (got == _repeated(INTEGER_POISON, got.dtype)) | (got == _repeated(OTHER_INTEGER_POISON, got.dtype))
    )


def count_poison(got: Data) -> tuple[int, int]:
    """How many elements still hold poison, and how many there are."""
    parts = [field(got, path) for path in field_paths(got.dtype)]
    first = [is_poison(p) if p.dtype.kind == "f" else p == _repeated(INTEGER_POISON, p.dtype) for p in parts]
    return sum(int(np.count_nonzero(mask)) for mask in first), sum(part.size for part in parts)


def differences(first: Data, second: Data) -> int:
    """How many elements differ in any bit."""
    paths = field_paths(first.dtype)
    return sum(int(np.count_nonzero(bits(field(first, path)) != bits(field(second, path)))) for path in paths)
