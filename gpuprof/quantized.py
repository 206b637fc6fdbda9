"""Block-quantized weights, for a kernel's inputs and its reference.

Each block of weights along the last axis shares one f16 scale. A weight is `(value - 2 ** (bits - 1)) * scale`, as in
ONNX's MatMulNBits without zero points. In WGSL, the values of 4 bits lie eight to a `u32`, from its lowest bits up.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpuprof.errors import Error
from gpuprof.kernel.arrays import as_array, check_shape
from gpuprof.keywords import keywords

__all__ = ["from_ggml", "pack", "to_ggml", "unpack"]

_GGML_BLOCK = 32


@keywords()
def pack(weights: ArrayLike, bits: int = 4, block: int = 32) -> tuple[NDArray[np.uint8], NDArray[np.float16]]:
    """For weights `[..., k]`: the bytes `[..., k / block, block * bits / 8]`, and the scales `[..., k / block]`."""
    _check(bits, block)
    array = _numbers("weights", weights)
    if not array.ndim or not array.size or array.shape[-1] % block:
        raise Error(f"the last axis of weights {list(array.shape)} must be a multiple of the block, {block}; pad it")
    blocks = array.astype(np.float32).reshape(*array.shape[:-1], -1, block)
    middle = 2 ** (bits - 1)
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(-1)[..., None], -1)
    with np.errstate(all="ignore"):
        # The weight of largest size becomes the lowest value, which reaches one further than the highest.
        scales = (peaks / -middle).astype(np.float16)
        values = np.where(scales != 0, np.rint(blocks / scales), 0)
    if not np.isfinite(scales).all():
        raise Error(f"weights must be finite, and under {middle * 65504:,} for their scales to fit in f16")
    levels = np.clip(values + middle, 0, 2 * middle - 1).astype(np.uint8)
    return (_paired(levels) if bits == 4 else levels), scales[..., 0]


@keywords()
def unpack(values: ArrayLike, scales: ArrayLike, bits: int = 4, block: int = 32) -> NDArray[np.float32]:
    """The weights `[..., k]`, exactly, from what `pack` gave. `values` may also be flat, or `u32` words."""
    factors, packed = _blocks(values, scales, bits, block)
    levels = _levels(packed) if bits == 4 else packed
    weights = levels.astype(np.float32)
    weights -= 2 ** (bits - 1)
    weights *= factors[..., None].astype(np.float32)
    return weights.reshape(*factors.shape[:-1], -1)


@keywords()
def to_ggml(values: ArrayLike, scales: ArrayLike, bits: int = 4) -> NDArray[np.uint8]:
    """As llama.cpp's Q4_0 or Q8_0: `[..., k / 32, 18 or 34]` bytes, with each scale in front of its block."""
    factors, packed = _blocks(values, scales, bits, _GGML_BLOCK)
    if bits == 4:
        low, high = np.split(_levels(packed), 2, -1)
        body = low | high << 4
    else:
        body = packed ^ 0x80
    return np.concatenate([factors.astype("<f2")[..., None].view(np.uint8), body], -1)


@keywords()
def from_ggml(blocks: ArrayLike, bits: int = 4) -> tuple[NDArray[np.uint8], NDArray[np.float16]]:
    """The values and the scales of Q4_0 or Q8_0 blocks. The last axis is one block, or a row of them."""
    _check(bits, _GGML_BLOCK)
    raw = _bytes("blocks", blocks)
    size = 2 + _GGML_BLOCK * bits // 8
    if not raw.size or raw.shape[-1] % size:
        raise Error(f"a block of Q{bits}_0 has {size} bytes, and the last axis has {raw.shape[-1]:,}")
    if raw.shape[-1] != size or raw.ndim == 1:
        raw = raw.reshape(*raw.shape[:-1], -1, size)
    scales, body = raw[..., :2].copy().view("<f2")[..., 0], raw[..., 2:]
    if bits == 8:
        return body ^ np.uint8(0x80), scales
    return _paired(np.concatenate([body & 15, body >> 4], -1)), scales


def _check(bits: int, block: int) -> None:
    if bits not in (4, 8) or not isinstance(bits, int | np.integer):
        raise Error(f"bits must be 4 or 8, not {bits!r}")
    if not isinstance(block, int | np.integer) or block < 2 or block % 2:
        raise Error(f"block must be an even number from 2, not {block!r}")


def _numbers(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        array = as_array(value)
    except ValueError as error:
        raise Error(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "iuf":
        raise Error(f"{name} holds {array.dtype}, and not real numbers")
    return array


def _bytes(name: str, value: ArrayLike) -> NDArray[np.uint8]:
    array = _numbers(name, value)
    if array.dtype.kind == "f" or array.dtype.itemsize > 4:
        raise Error(f"{name} must be bytes or u32 words, not {array.dtype}")
    return np.ascontiguousarray(array).view(np.uint8)


def _blocks(values: ArrayLike, scales: ArrayLike, bits: int, block: int) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """The scales, and the bytes of each one's block."""
    _check(bits, block)
    factors, packed = np.atleast_1d(_numbers("scales", scales)), _bytes("values", values)
    if factors.dtype.kind != "f":
        raise Error(f'scales must be floats, not {factors.dtype}; give their buffer dtype = "f16"')
    if not packed.size or packed.size != factors.size * block * bits // 8:
        raise Error(
            f"{factors.size:,} scales need {factors.size * block * bits // 8:,} bytes of values, in blocks of {block} "
            f"at {bits} bits, and there are {packed.size:,}"
        )
    shape = (*factors.shape, block * bits // 8)
    try:
        check_shape(packed.shape, shape)
    except ValueError as error:
        raise Error(f"values does not suit scales of the shape {list(factors.shape)}: in bytes, {error}") from None
    return factors, packed.reshape(shape)


def _levels(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:-1], -1)


def _paired(levels: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(levels[..., ::2] | levels[..., 1::2] << 4, np.uint8)
