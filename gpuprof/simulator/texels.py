"""Turns raw texels into the four channels that WGSL reads, and back."""

from __future__ import annotations

import numpy as np

from gpuprof.kernel.textures import FORMATS
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Scalar, Vector

_BGRA = [2, 1, 0, 3]
# Of rgb10a2: where each channel starts, and its largest value.
_RGB10A2_SHIFTS = np.array([0, 10, 20, 30], np.uint32)
_RGB10A2_TOPS = np.array([1023, 1023, 1023, 3], np.uint32)
# Each channel of rg11b10ufloat is an f16 without its sign and its last few bits.
_RG11B10_SHIFTS = np.array([0, 11, 22], np.uint32)
_RG11B10_MASKS = np.array([0x7FF, 0x7FF, 0x3FF], np.uint32)
_RG11B10_DROPPED = np.array([4, 4, 5], np.uint32)
_RGB9E5_SHIFTS = np.array([0, 9, 18], np.uint32)
# Its exponent has a bias of 15, and its nine bits are all after the point.
_RGB9E5_BIAS = 24


def raw_type(format_: str) -> Scalar | Vector:
    """One texel, as it lies in memory."""
    stored = FORMATS[format_]
    scalar = Scalar(next(name for name, dtype in SCALAR_DTYPES.items() if dtype == stored.dtype))
    return Vector(scalar, stored.channels) if stored.channels > 1 else scalar


def decode(format_: str, raw: Data) -> Data:
    """A channel that the format lacks is 0, or 1 for alpha."""
    channels = _channels(format_, raw.reshape(len(raw), -1))
    texels = np.zeros((len(raw), 4), SCALAR_DTYPES[FORMATS[format_].scalar], order="F")
    texels[:, 3] = 1
    texels[:, : channels.shape[1]] = channels
    return texels


def within_range(format_: str, texels: Data) -> Data:
    """The nearest that a norm or a narrow integer can be."""
    stored = FORMATS[format_]
    if "norm" in format_:
        return texels.clip(-1 if format_.endswith("snorm") else 0, 1)
    if format_.endswith("int") and not stored.packed:
        limits = np.iinfo(stored.dtype)
        return texels.clip(limits.min, limits.max)
    return texels


def _channels(format_: str, raw: Data) -> Data:
    if format_.startswith("rgb10a2"):
        fields = (raw >> _RGB10A2_SHIFTS) & _RGB10A2_TOPS
        return np.asarray(fields / _RGB10A2_TOPS if format_.endswith("unorm") else fields)
    if format_ == "rg11b10ufloat":
        halves = ((raw >> _RG11B10_SHIFTS) & _RG11B10_MASKS) << _RG11B10_DROPPED
        return np.asarray(halves.astype(np.uint16).view(np.float16))
    if format_ == "rgb9e5ufloat":
        exponents = (raw >> 27).astype(np.int32) - _RGB9E5_BIAS
        return np.asarray(np.ldexp((raw >> _RGB9E5_SHIFTS) & 0x1FF, exponents))
    if "norm" not in format_:
        return raw
    if format_.startswith("bgra"):
        raw = raw[:, _BGRA]
    # The lowest two values of an snorm are both -1.
    fractions: Data = np.maximum(raw / np.float32(np.iinfo(raw.dtype).max), -1)
    if format_.endswith("srgb"):
        fractions[:, :3] = _linear(fractions[:, :3].astype(np.float64))
    return fractions


def _linear(srgb: Data) -> Data:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def encode(format_: str, texels: Data) -> Data:
    """For a storage format. An integer or a norm that does not fit is clamped."""
    stored = FORMATS[format_]
    if format_.startswith("rgb10a2"):
        fields = _steps(texels, 0, _RGB10A2_TOPS) if format_.endswith("unorm") else np.minimum(texels, _RGB10A2_TOPS)
        return _packed(fields, _RGB10A2_SHIFTS)
    if format_ == "rg11b10ufloat":
        return _packed(_small_floats(texels[:, :3]), _RG11B10_SHIFTS)
    if format_.startswith("bgra"):
        texels = texels[:, _BGRA]
    channels = texels[:, : stored.channels] if stored.channels > 1 else texels[:, 0]
    if "norm" in format_:
        channels = _steps(channels, -1 if format_.endswith("snorm") else 0, np.iinfo(stored.dtype).max)
    elif format_.endswith("int"):
        channels = within_range(format_, channels)
    return channels.astype(stored.dtype, copy=False)


def _steps(fractions: Data, lowest: int, top: int | Data) -> Data:
    clamped = np.clip(np.nan_to_num(fractions.astype(np.float64)), lowest, 1)
    return np.asarray(np.rint(clamped * top))


def _small_floats(channels: Data) -> Data:
    """They are rounded towards zero, as Direct3D requires and Vulkan allows."""
    positive = np.abs(np.maximum(channels, 0))
    halves = positive.astype(np.float16)
    halves = np.where(halves > positive, np.nextafter(halves, np.float16(0)), halves)
    return np.asarray(halves.view(np.uint16) >> _RG11B10_DROPPED)


def _packed(fields: Data, shifts: Data) -> Data:
    return np.asarray(np.bitwise_or.reduce(fields.astype(np.uint32) << shifts, axis=1))
