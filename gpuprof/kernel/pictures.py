"""A PNG's pixels, in the channels and the number format of a texture or a buffer. No colour profile is applied."""

from __future__ import annotations

import io
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gpuprof.kernel.textures import FORMATS
from gpuprof.wgsl.semantics.layout import Data, Layout

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Its place in the header.
_COLOUR_TYPE = slice(9, 10)
_DEPTH_IN_FILE = 24
_COLOUR_TYPE_IN_FILE = 25
_CHANNELS = {1: "grey", 2: "grey and alpha", 3: "RGB", 4: "RGBA"}


def read_picture(path: Path, layout: Layout, texture_format: str) -> Data:
    """`texture_format` is empty for a buffer. Raises ValueError."""
    if texture_format and FORMATS[texture_format].packed:
        raise ValueError(f"gpuprof cannot pack a picture as {texture_format}; give its texels in a .npy file")
    data = path.read_bytes()
    pixels = _decode(data, layout.shape)
    if (
        data[_COLOUR_TYPE_IN_FILE] == 0
        and data[_DEPTH_IN_FILE] < 8
        and layout.dtype.kind != "f"
        and "norm" not in texture_format
    ):
        # Pillow widens greys of under 8 bits.
        pixels = np.dstack([pixels[..., 0] // (255 // (2 ** data[_DEPTH_IN_FILE] - 1)), pixels[..., 1:]])
    height, width, present = pixels.shape
    channels = math.prod(layout.shape) // (height * width)
    if len(layout.shape) == 1 and channels not in (1, present, 4 if present == 3 else present):
        raise ValueError(_misfit(height, width, layout.shape))
    pixels = _in_channels(pixels, channels)
    if texture_format.startswith("bgra"):
        pixels = pixels[..., [2, 1, 0, 3]]
    return _in_numbers(pixels, layout.dtype, texture_format).reshape(layout.shape)


def _decode(data: bytes, shape: tuple[int, ...]) -> Data:
    """As [height, width, channels] of u8 or u16. Its size is judged first, as a small file can hold a vast picture."""
    import png

    if not data.startswith(_SIGNATURE):
        raise ValueError("it is not a PNG file")
    try:
        # This tries every checksum, which Pillow does not.
        chunks = list(png.Reader(bytes=data).chunks())
        _check_order(chunks)
        width, height, rows, info = png.Reader(bytes=data).read()
        if _fits(height, width, shape):
            _check_length(b"".join(content for kind, content in chunks if kind == b"IDAT"), info)
            return _decode_samples(rows, info) if info["bitdepth"] == 16 else _decode_bytes(data, info)
    except (png.Error, zlib.error, OSError, ValueError, SyntaxError) as error:
        raise ValueError(f"it is truncated or damaged ({error}); save or copy it again") from None
    raise ValueError(_misfit(height, width, shape))


def _check_order(chunks: list[tuple[bytes, bytes]]) -> None:
    """Without its palette a picture would come out black."""
    kinds = [kind for kind, _ in chunks if kind in (b"IHDR", b"PLTE", b"tRNS", b"bKGD", b"IDAT")]
    if chunks[0][0] != b"IHDR":
        raise ValueError("it has no header")
    has_indices = chunks[0][1][_COLOUR_TYPE] == b"\x03"
    if has_indices and kinds[1:2] != [b"PLTE"]:
        raise ValueError("its palette is missing or out of place")


def _check_length(deflated: bytes, info: dict[str, Any]) -> None:
    """Pillow would take missing rows for black."""
    width, height = info["size"]
    row_bytes = 1 + math.ceil(width * info["planes"] * info["bitdepth"] / 8)
    if len(zlib.decompressobj().decompress(deflated, height * row_bytes)) < height * row_bytes:
        raise ValueError("some rows are missing")


def _decode_bytes(data: bytes, info: dict[str, Any]) -> Data:
    """Pillow is many times quicker than pypng, but it cuts 16-bit colour to 8 bits."""
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(io.BytesIO(data)) as image:
        mode = ("L" if info["greyscale"] else "RGB") + ("A" if image.has_transparency_data else "")
        if info["greyscale"] and "transparent" in info:
            # Pillow widens greys of 2 and 4 bits, and not the one of them that is transparent.
            image.info["transparency"] = info["transparent"][0] * 255 // (2 ** info["bitdepth"] - 1)
        return np.atleast_3d(np.asarray(image.convert(mode)))


def _decode_samples(rows: Any, info: dict[str, Any]) -> Data:
    width, height = info["size"]
    pixels = np.array([np.asarray(row) for row in rows], np.uint16).reshape(height, width, info["planes"])
    if "transparent" not in info:
        return pixels
    is_opaque = (pixels != info["transparent"]).any(axis=2)
    return np.dstack([pixels, np.where(is_opaque, 0xFFFF, 0).astype(np.uint16)])


def _fits(height: int, width: int, shape: tuple[int, ...]) -> bool:
    """Rows and columns may share one axis, and layers are stacked from the top of the picture down."""
    count = height * width
    if not count or math.prod(shape) not in [count * channels for channels in _CHANNELS]:
        return False
    channels = math.prod(shape) // count
    if len(shape) <= 1:
        return True
    if shape[-1] == channels and shape[:-1] == (count,):
        return True
    return shape[-2:] == (width, channels) or (channels == 1 and shape[-1] == width)


def _misfit(height: int, width: int, shape: tuple[int, ...]) -> str:
    return (
        f"it is {width} wide and {height} high, which suits the shape [{height}, {width}] or "
        f"[{height}, {width}, channels], and not {list(shape)}"
    )


def _in_channels(pixels: Data, channels: int) -> Data:
    """The first of red, green, blue and alpha, as a browser takes them. One is left out only if it adds nothing."""
    present = pixels.shape[2]
    if present == channels:
        return pixels
    planes = [pixels[..., index] for index in range(present)]
    colours = planes[:1] * 3 if present <= 2 else planes[:3]
    alpha = planes[-1] if present in (2, 4) else np.full_like(planes[0], np.iinfo(pixels.dtype).max)
    rgba = [*colours, alpha]
    for name, plane in list(zip(("red", "green", "blue", "alpha"), rgba, strict=True))[channels:]:
        if plane.min() != plane.max() and not np.array_equal(plane, planes[0]):
            raise ValueError(
                f"it is {_CHANNELS[present]}, and with {channels} of its channels, its {name} would be lost; "
                'save it without, or give the shape 4 channels (with dtype = "u8", to pack a pixel in a u32)'
            )
    return np.dstack(rgba[:channels])


def _in_numbers(pixels: Data, dtype: np.dtype[Any], texture_format: str) -> Data:
    """Where the shader reads a float, white is 1. Where it reads an integer, it gets the file's own."""
    white = np.iinfo(pixels.dtype).max
    if dtype.kind == "f":
        return pixels / white
    if "norm" in texture_format and pixels.dtype != dtype:
        return np.rint(pixels / white * np.iinfo(dtype).max).astype(dtype)
    return pixels
