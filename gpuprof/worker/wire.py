"""Messages as bytes. A frame is JSON, and then the data of its arrays; reading one runs no code.

The standard library's JSON is used, as params may be integers of any size, values NaN, and paths not Unicode.
"""

from __future__ import annotations

import hashlib
import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from gpuprof.wgsl.semantics.layout import Data

_LENGTH = struct.Struct("<Q")


class Sender:
    """With `remember`, an array is sent once, and afterwards named by its hash. It must not change until `forget`."""

    def __init__(self, stream: IO[bytes], remember: bool) -> None:
        self._stream = stream
        self._remember = remember
        # By an array's id. The array is held, so that its id stays its own.
        self._keys: dict[int, tuple[str, Data]] = {}
        self._sent: set[str] = set()

    def forget(self) -> None:
        self._keys.clear()
        self._sent.clear()

    def send(self, message: msgspec.Struct, *, passing: bool = False) -> None:
        """The arrays of a `passing` message are never remembered."""
        remember = self._remember and not passing
        blobs: dict[str, Data] = {}

        def encode(item: Any) -> Any:
            if isinstance(item, Path):
                return str(item)
            if not isinstance(item, np.ndarray):
                raise TypeError(f"a message cannot hold a {type(item).__name__}")
            key = self._key(item) if remember else str(len(blobs))
            if key not in self._sent:
                blobs[key] = _as_bytes(item)
            return [key, np.lib.format.dtype_to_descr(item.dtype), item.shape]

        body = msgspec.to_builtins(message, enc_hook=encode)
        head = json.dumps([sorted(self._sent), {key: blob.size for key, blob in blobs.items()}, body]).encode()
        self._stream.writelines([_LENGTH.pack(len(head)), head, *(blob.data for blob in blobs.values())])
        self._stream.flush()
        if remember:
            self._sent.update(blobs)

    def _key(self, array: Data) -> str:
        if id(array) not in self._keys:
            self._keys[id(array)] = hashlib.sha256(_as_bytes(array).data).hexdigest(), array
        return self._keys[id(array)][0]


def _as_bytes(array: Data) -> Data:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


@dataclass(frozen=True)
class Frame:
    body: Any
    blobs: Mapping[str, bytes]

    def decode(self, type_: Any, part: Any = msgspec.UNSET) -> Any:
        """The body, or a part of it that was left untyped. Raises msgspec.ValidationError."""
        return msgspec.convert(self.body if part is msgspec.UNSET else part, type_, dec_hook=self._decode)

    def _decode(self, type_: Any, item: Any) -> Any:
        if type_ is Path:
            return Path(item)
        key, description, shape = item
        return np.frombuffer(self.blobs[key], np.lib.format.descr_to_dtype(description)).reshape(shape)


class Receiver:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._blobs: dict[str, bytes] = {}

    def receive(self) -> Frame:
        """Raises EOFError once the other side has gone."""
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        kept, sizes, body = json.loads(self._read(length))
        self._blobs = {key: self._blobs[key] for key in kept} | {key: self._read(size) for key, size in sizes.items()}
        return Frame(body, self._blobs)

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise EOFError
        return data
