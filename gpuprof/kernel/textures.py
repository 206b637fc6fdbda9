"""The textures that can be bound. Users see one as an array of raw texels, such as [height, width, channels]."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuprof.errors import did_you_mean
from gpuprof.wgsl.semantics.types import Texture

CUBE_FACES = 6
# The only count above one that WebGPU has.
SAMPLES = 4
# A guessed volume with a longer side would take seconds to fill.
LONGEST_GUESSED_EDGE = 64


class Format(NamedTuple):
    dtype: str
    channels: int
    # What WGSL reads from it.
    scalar: str
    # All of a texel's channels share one integer.
    packed: bool = False


_TEXELS = {
    "8unorm": ("<u1", "f32"), "8snorm": ("<i1", "f32"), "8uint": ("<u1", "u32"), "8sint": ("<i1", "i32"),
    "16unorm": ("<u2", "f32"), "16snorm": ("<i2", "f32"), "16uint": ("<u2", "u32"), "16sint": ("<i2", "i32"),
    "16float": ("<f2", "f32"), "32uint": ("<u4", "u32"), "32sint": ("<i4", "i32"), "32float": ("<f4", "f32"),
}  # fmt: skip
FORMATS = {
    **{
        channels + texel: Format(dtype, len(channels), scalar)
        for channels in ("r", "rg", "rgba")
        for texel, (dtype, scalar) in _TEXELS.items()
    },
    "bgra8unorm": Format("<u1", 4, "f32"),
    "rgba8unorm-srgb": Format("<u1", 4, "f32"),
    "bgra8unorm-srgb": Format("<u1", 4, "f32"),
    "rgb10a2unorm": Format("<u4", 1, "f32", packed=True),
    "rgb10a2uint": Format("<u4", 1, "u32", packed=True),
    "rg11b10ufloat": Format("<u4", 1, "f32", packed=True),
    "rgb9e5ufloat": Format("<u4", 1, "f32", packed=True),
    "depth16unorm": Format("<u2", 1, "f32"),
    "depth32float": Format("<f4", 1, "f32"),
}

# For each of WGSL's dimensions, the axes that come before the channels.
_AXES = {
    "1d": ("width",),
    "2d": ("height", "width"),
    "2d_array": ("layers", "height", "width"),
    "cube": ("layers", "height", "width"),
    "cube_array": ("layers", "height", "width"),
    "3d": ("depth", "height", "width"),
    "multisampled_2d": ("height", "width", "samples"),
}
_MULTISAMPLED = re.compile(r"(r|rg|rgba|bgra)(8unorm(-srgb)?|8[us]int|16[us]int|16float)|r32float|depth32float")


@dataclass(frozen=True)
class BoundTexture:
    format: str
    # WebGPU's: 1d, 2d or 3d. Arrays and cubes are 2d, with layers.
    dimension: str
    width: int
    height: int
    # Or the depth of a 3d texture.
    layers: int
    samples: int
    # It is bound as a storage texture.
    storage: bool
    # Of the dense array.
    shape: tuple[int, ...]

    def is_like(self, other: BoundTexture) -> bool:
        """Whether one can be copied to the other."""
        return (self.format, self.dimension, self.shape) == (other.format, other.dimension, other.shape)

    @property
    def is_drawn(self) -> bool:
        """WebGPU lets no copy write it, so a render pass fills it."""
        return self.samples > 1 or self.format == "depth32float"

    @property
    def value_range(self) -> tuple[float, float] | None:
        """For random data, where the usual would not fit, or would be next to nothing."""
        if self.format == "depth32float":
            return 0, 1
        if self.format.endswith(("16unorm", "16snorm")) or self.format.startswith("rgb10a2"):
            info = np.iinfo(FORMATS[self.format].dtype)
            return info.min, info.max
        return None


def guessed_shape(texture: Texture, side: str) -> list[str | int]:
    """A manifest's `shape` for a texture of this type. `side` names a param."""
    axes = _AXES.get(texture.dimension, _AXES["2d"])
    length = f"min({side}, {LONGEST_GUESSED_EDGE})" if texture.dimension == "3d" else side
    fixed = {"layers": CUBE_FACES, "samples": SAMPLES}
    stored = FORMATS.get(texture.texel)
    channels = stored.channels if stored else 1 if texture.depth else 4
    return [*(fixed.get(axis, length) for axis in axes), channels]


def bind_texture(types: Sequence[Texture], shape: tuple[int, ...] | None, asked: str | None) -> BoundTexture:
    """One texture that suits every type that it is bound as. `asked` is the manifest's format. Raises ValueError."""
    axes = _axes(types)
    if shape is None or len(shape) - len(axes) not in (0, 1):
        raise ValueError(f"needs shape = [{', '.join(axes)}] or [{', '.join(axes)}, channels]")
    lengths = dict(zip(axes, shape, strict=False))
    channels = math.prod(shape[len(axes) :])
    name = _format(types, asked, channels)
    wanted = FORMATS[name].channels
    if len(shape) == len(axes) and wanted > 1:
        shape = (*shape, wanted)
    elif channels != wanted:
        packing = " here, as a texel is packed in one u32" if FORMATS[name].packed else ""
        raise ValueError(f"has {channels} channels, and {name} has {wanted}{packing}")
    texture = BoundTexture(
        format=name,
        dimension=types[0].dimension if types[0].dimension in ("1d", "3d") else "2d",
        width=lengths["width"],
        height=lengths.get("height", 1),
        layers=lengths.get("layers", lengths.get("depth", 1)),
        samples=lengths.get("samples", 1),
        storage=any(type_.access for type_ in types),
        shape=shape,
    )
    for type_ in types:
        _check_shape(texture, type_)
        _check_format(texture, type_)
    return texture


def _axes(types: Sequence[Texture]) -> tuple[str, ...]:
    for type_ in types:
        if type_.dimension not in _AXES:
            raise ValueError(f"is a `{type_}`, which gpuprof cannot make; declare it as texture_2d<f32>")
        if type_.access == "atomic":
            raise ValueError("has atomic access, which WebGPU's C interface cannot bind")
        if _AXES[type_.dimension] != _AXES[types[0].dimension]:
            raise ValueError(f"cannot be both a `{types[0]}` and a `{type_}`")
    return _AXES[types[0].dimension]


def _format(types: Sequence[Texture], asked: str | None, channels: int) -> str:
    stored = next((type_.texel for type_ in types if type_.access), None)
    name = stored or asked or _default_format(types, channels)
    if name == "r64uint":
        raise ValueError("has the format r64uint, which WebGPU's C interface lacks")
    if name not in FORMATS:
        raise ValueError(f"cannot have the format {name}{did_you_mean(name, FORMATS)}")
    return name


def _default_format(types: Sequence[Texture], channels: int) -> str:
    if any(type_.depth for type_ in types):
        return "depth32float"
    kind = {"u32": "uint", "i32": "sint"}.get(types[0].texel, "float")
    wide = f"{'rgba'[:channels]}32{kind}"
    if types[0].dimension == "multisampled_2d" and not _MULTISAMPLED.fullmatch(wide):
        return wide.replace("32", "16")
    return wide


def _check_shape(texture: BoundTexture, type_: Texture) -> None:
    if type_.dimension.startswith("cube") and texture.width != texture.height:
        raise ValueError(f"has faces of {texture.height} × {texture.width}, and a cube's are square")
    if type_.dimension == "cube" and texture.layers != CUBE_FACES:
        raise ValueError(f"has {texture.layers} layers, and a cube has {CUBE_FACES}")
    if type_.dimension == "cube_array" and texture.layers % CUBE_FACES:
        raise ValueError(f"has {texture.layers} layers, and an array of cubes has {CUBE_FACES} for each")
    if type_.dimension == "multisampled_2d" and texture.samples != SAMPLES:
        raise ValueError(f"has {texture.samples} samples, and WebGPU allows only {SAMPLES}")


def _check_format(texture: BoundTexture, type_: Texture) -> None:
    name = texture.format
    is_depth = name.startswith("depth")
    if type_.access:
        suits = type_.texel == name
    elif type_.depth:
        suits = is_depth
    else:
        suits = FORMATS[name].scalar == type_.texel and not (is_depth and texture.dimension != "2d")
    if not suits:
        raise ValueError(f"has the format {name}, which a `{type_}` cannot have")
    if texture.samples > 1 and not _MULTISAMPLED.fullmatch(name):
        raise ValueError(
            f"has the format {name}, which gpuprof cannot multisample; use a colour of 8 or 16 bits, or depth32float"
        )
