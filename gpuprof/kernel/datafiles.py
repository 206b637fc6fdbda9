"""Arrays from .npy, .npz and raw .bin files. Pickles are never loaded."""

from __future__ import annotations

import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.files import reason, resolve
from gpuprof.kernel.model import DataFile
from gpuprof.wgsl.semantics.layout import Data, Layout

KINDS_OF_FILE = "a .npy, .npz or .bin file"


def read_data(file: DataFile, name: str, layout: Layout) -> Data:
    try:
        if file.path.exists() and not file.path.is_file():
            raise ValueError("it is not a regular file")
        if file.path.suffix.lower() == ".bin":
            return _read_raw(file, name, layout)
        if file.path.suffix.lower() == ".npz":
            return _read_member(file, name, layout)
        with file.path.open("rb") as stream:
            if stream.read(6) != b"\x93NUMPY":
                raise ValueError("it is not a .npy file")
            stream.seek(0)
            _check_header(stream, file.path.stat().st_size)
        return np.asarray(np.load(file.path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(f"cannot read {file.path}: {reason(error)}", file.at) from None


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
        key = file.key or (next(iter(members)) if len(members) == 1 else name)
        if key not in members:
            raise ValueError(f'it has no array "{key}"{did_you_mean(key, members)} (write FILE.npz:NAME)')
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
    """`x.npy`, `x.bin`, `x.npz` or `x.npz:key`."""
    name, _, key = text.rpartition(":")
    if name.lower().endswith(".npz"):
        return DataFile(resolve(folder, name), at, key)
    return DataFile(resolve(folder, text), at) if text.lower().endswith((".npy", ".npz", ".bin")) else None
