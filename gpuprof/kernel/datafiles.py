"""Arrays from .npy, .npz, .safetensors, .png and raw .bin files. Pickles are never loaded."""

from __future__ import annotations

import math
import os
import re
import stat
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from gpuprof import disk
from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.files import reason, resolve
from gpuprof.kernel.model import DataFile
from gpuprof.kernel.pictures import read_picture
from gpuprof.kernel.tensors import read_tensor, tensor_names
from gpuprof.wgsl.semantics.layout import Data, Layout

DATA_SUFFIXES = (".npy", ".npz", ".safetensors", ".png", ".bin")
KINDS_OF_FILE = f"a {', '.join(DATA_SUFFIXES[:-1])} or {DATA_SUFFIXES[-1]} file"

# A key may hold colons of its own, as `dense/kernel:0` does.
_WITH_KEY = re.compile(r"(.*\.(?:npz|safetensors)):(.*)", re.IGNORECASE | re.DOTALL)
_LFS_START = b"version https://git-lfs"


def read_data(file: DataFile, name: str, layout: Layout, texture_format: str) -> Data:
    """For the buffer `name`. Only a picture is converted to a texture's format: other files hold raw texels."""
    file = replace(file, path=disk.here(file.path))
    with _reading(file):
        match file.path.suffix.lower():
            case ".bin":
                return _read_raw(file, name, layout)
            case ".npz":
                return _read_member(file, name, layout)
            case ".safetensors":
                return read_tensor(file.path, _choose_key(file, name, tensor_names(file.path), "tensor"), layout)
            case ".png":
                return read_picture(file.path, layout, texture_format)
            case _:
                return _read_array(file)


def array_names(path: Path) -> list[str]:
    """The keys of a file that can hold several arrays. Other files have none."""
    with _reading(DataFile(path)):
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                return [name.removesuffix(".npy") for name in archive.namelist()]
        return tensor_names(path) if path.suffix.lower() == ".safetensors" else []


@contextmanager
def _reading(file: DataFile) -> Iterator[None]:
    try:
        if not stat.S_ISREG(file.path.stat().st_mode):
            raise ValueError("it is not a regular file")
        yield
    except (OSError, ValueError, EOFError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        why = (
            "it is a Git LFS pointer, and not the data; run `git lfs pull`" if _is_pointer(file.path) else reason(error)
        )
        raise Error(f"cannot read {file.path}: {why}", file.at) from None


def _is_pointer(path: Path) -> bool:
    """What a clone holds in place of weights that were never fetched."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(len(_LFS_START)) == _LFS_START
    return False


def _choose_key(file: DataFile, name: str, keys: Collection[str], noun: str) -> str:
    key = file.key or (next(iter(keys)) if len(keys) == 1 else name)
    if key not in keys:
        raise ValueError(f'it has no {noun} "{key}"{did_you_mean(key, keys)} (write FILE{file.path.suffix}:NAME)')
    return key


def _read_array(file: DataFile) -> Data:
    with file.path.open("rb") as stream:
        if stream.read(6) != b"\x93NUMPY":
            raise ValueError("it is not a .npy file")
        stream.seek(0)
        _check_header(stream, file.path.stat().st_size)
    return np.asarray(np.load(file.path, mmap_mode="r", allow_pickle=False))


def _read_raw(file: DataFile, name: str, layout: Layout) -> Data:
    size = file.path.stat().st_size
    dense = math.prod(layout.shape) * layout.dtype.itemsize
    if size == dense:
        return np.fromfile(file.path, layout.dtype).reshape(layout.shape)
    if size == layout.size_bytes:  # A dump of the GPU's buffer, padding and all.
        return layout.unpack(file.path.read_bytes())
    raise ValueError(f'it has {size:,} bytes, but "{name}" needs {dense:,}: {list(layout.shape)} of {layout.dtype}')


def _read_member(file: DataFile, name: str, layout: Layout) -> Data:
    with zipfile.ZipFile(file.path) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        key = _choose_key(file, name, members, "array")
        if members[key].file_size > 16 * layout.size_bytes + 2**20:
            raise ValueError(f'its array "{key}" is far larger than "{name}"')
        with archive.open(members[key]) as stream:
            _check_header(stream, members[key].file_size)
            stream.seek(0)
            return np.lib.format.read_array(stream, allow_pickle=False)


def _check_header(stream: IO[bytes], size_bytes: int) -> None:
    """Of a .npy file. numpy would speak of its own workings."""
    npy = np.lib.format
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    except ValueError:
        raise ValueError("its header is truncated or damaged; save or copy it again") from None
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which gpuprof never loads")
    needed = stream.tell() + math.prod(shape) * dtype.itemsize
    if size_bytes < needed:
        raise ValueError(
            f"it is truncated: it has {size_bytes:,} of the {needed:,} bytes that {list(shape)} of {dtype} needs; "
            "save or copy it again"
        )


def data_file(folder: Path, text: str, at: Location | None = None) -> DataFile | None:
    """Such as `x.npy`, `x.npz:key` or `model.safetensors:tensor.name`."""
    if match := _WITH_KEY.fullmatch(text):
        return DataFile(resolve(folder, match[1]), at, match[2])
    return DataFile(resolve(folder, text), at) if text.lower().endswith(DATA_SUFFIXES) else None


def count_values(source: object) -> int | None:
    """In an array, or in a .npy file. None where that cannot be told without reading the data."""
    if isinstance(source, np.ndarray):
        return source.size
    if not isinstance(source, str | os.PathLike) or not str(source).lower().endswith(".npy"):
        return None
    try:
        return int(np.load(os.path.expanduser(source), mmap_mode="r").size)  # noqa: PTH111  (never raises)
    except (OSError, ValueError, EOFError, AttributeError):
        return None  # Reading it reports why.
