"""The texture formats that can be bound. Users see a texture as an array of [height, width, channels]."""

from __future__ import annotations

from typing import NamedTuple


class Format(NamedTuple):
    dtype: str
    channels: int


_TEXELS = {
    "8unorm": "<u1", "8snorm": "<i1", "8uint": "<u1", "8sint": "<i1",
    "16uint": "<u2", "16sint": "<i2", "16float": "<f2",
    "32uint": "<u4", "32sint": "<i4", "32float": "<f4",
}  # fmt: skip
FORMATS = {
    channels + texel: Format(dtype, len(channels))
    for channels in ("r", "rg", "rgba")
    for texel, dtype in _TEXELS.items()
}


def sampled_format(scalar: str, channels: int) -> str:
    """The format of a `texture_2d<scalar>` whose manifest names none."""
    return "rgba"[:channels] + {"f32": "32float", "u32": "32uint", "i32": "32sint"}.get(scalar, scalar)
