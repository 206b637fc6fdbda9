"""Messages as bytes. A frame is JSON, and then the data of its arrays; reading one runs no code.

The standard library's JSON is used, as params may be integers of any size, values NaN, and paths not Unicode.
"""

from __future__ import annotations

import hashlib
import json
import math
import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
import numpy as np

from gpuprof.wgsl.semantics.layout import Data

_LENGTH = struct.Struct("<Q")
# The keys of the arrays that are kept, the sizes of those that follow, and the body.
_Head = tuple[list[str], dict[str, Annotated[int, msgspec.Meta(ge=0)]], Any]


class Sender:
    """With `remember`, an array is sent once, and afterwards named by its hash. It must not change until `forget`."""

    def __init__(self, stream: IO[bytes], remember: bool, hidden: str = "") -> None:
        """`hidden` is a folder whose name is cut from the front of every path, in messages' words too."""
        self._stream = stream
        self._hidden = hidden
        self._remember = remember
        # By an array's id. The array is held, so that its id stays its own.
        self._keys: dict[int, tuple[str, Data]] = {}
        # Their sizes, by key.
        self._sent: dict[str, int] = {}

    def forget(self) -> None:
        self._keys.clear()
        self._sent.clear()

    def send(self, message: msgspec.Struct, *, passing: bool = False) -> None:
        """The arrays of a `passing` message are never remembered."""
        remember = self._remember and not passing
        blobs: dict[str, Data] = {}

        def key_of(array: Data) -> str:
            key = self._key(array) if remember else str(len(blobs))
            if key not in self._sent:
                blobs[key] = as_bytes(array)
            return key

        body = to_body(message, key_of)
        write_frame(self._stream, body, blobs, self._sent, self._hidden)
        if remember:
            self._sent.update({key: blob.size for key, blob in blobs.items()})

    def trim(self, most_bytes: int, most_arrays: int) -> None:
        """Let go of the arrays themselves, and past these limits have the other side do so too."""
        self._keys.clear()
        if len(self._sent) > most_arrays or sum(self._sent.values()) > most_bytes:
            self._sent.clear()

    def _key(self, array: Data) -> str:
        if id(array) not in self._keys:
            self._keys[id(array)] = array_key(array), array
        return self._keys[id(array)][0]


def to_body(message: msgspec.Struct, key_of: Callable[[Data], str]) -> Any:
    def encode(item: Any) -> Any:
        if isinstance(item, Path):
            return str(item)
        if not isinstance(item, np.ndarray):
            raise TypeError(f"a message cannot hold a {type(item).__name__}")
        return [key_of(item), np.lib.format.dtype_to_descr(item.dtype), item.shape]

    return msgspec.to_builtins(message, enc_hook=encode)


def write_frame(
    stream: IO[bytes], body: Any, blobs: Mapping[str, Data], kept: Iterable[str] = (), hidden: str = ""
) -> None:
    text = json.dumps([sorted(kept), {key: blob.size for key, blob in blobs.items()}, body])
    head = (text.replace(json.dumps(hidden)[1:-1], "") if hidden else text).encode()
    stream.writelines([_LENGTH.pack(len(head)), head, *(blob.data for blob in blobs.values())])
    stream.flush()


def array_key(array: Data) -> str:
    return hashlib.sha256(as_bytes(array).data).hexdigest()


def as_bytes(array: Data) -> Data:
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
    """The limits are on a frame's JSON, and on all the arrays that are held at once."""

    def __init__(
        self, stream: IO[bytes], most_text_bytes: float = math.inf, most_array_bytes: float = math.inf
    ) -> None:
        self._stream = stream
        self._most_text_bytes = most_text_bytes
        self._most_array_bytes = most_array_bytes
        self._blobs: dict[str, bytes] = {}

    def receive(self) -> Frame:
        """Raises EOFError once the other side has gone."""
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        _refuse_over(length, self._most_text_bytes, "a message")
        kept, sizes, body = msgspec.convert(json.loads(self._read(length)), _Head)
        blobs = {key: self._blobs[key] for key in kept}
        _refuse_over(sum(sizes.values()) + sum(map(len, blobs.values())), self._most_array_bytes, "arrays")
        self._blobs = blobs | {key: self._read(size) for key, size in sizes.items()}
        return Frame(body, self._blobs)

    def _read(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise EOFError
        return data


def _refuse_over(size_bytes: int, most_bytes: float, what: str) -> None:
    if size_bytes > most_bytes:
        raise ValueError(f"{what} of {size_bytes:,} bytes, which is over the limit of {most_bytes // 2**20:,} MiB")
