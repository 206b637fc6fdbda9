"""What to capture, and how."""

from __future__ import annotations

import math
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from gpuprof.errors import Error
from gpuprof.kernel.catalog import absolute
from gpuprof.kernel.textures import FORMATS

DEFAULT_MAX_MIB = 1024
DEFAULT_IDLE_S = 3.0
MAX_SNAPSHOTS = 1000
MAX_RANGE = 256
# Of one shape, while its snapshots change nothing.
TRIES = 3
# The dispatches of a shape that are snapshotted too, as its first may be a warm-up that is like none of the others.
SPARES = (2, 8, 64, 512, 4096)
LARGEST_SPARE_BYTES = 16 * 2**20
# More is recorded than is kept, as which kernels are the costliest is known only at the end.
SPOOL_FACTOR = 3
LABEL_CHARACTERS = 200

_PAGE = re.compile(r"(.*?\.html?)([?#].*)?", re.IGNORECASE | re.DOTALL)
_RANGE = re.compile(r"\s*#?([0-9]{1,12})\s*(?:(?:\.\.|-|:)\s*#?([0-9]{1,12}))?\s*")


@dataclass(frozen=True)
class Page:
    name: str
    # With a `file`, only the query and the fragment.
    url: str
    file: Path | None = None


@dataclass(frozen=True)
class Program:
    name: str
    file: Path
    arguments: tuple[str, ...]
    python: str


@dataclass(frozen=True)
class Options:
    max_bytes: int = DEFAULT_MAX_MIB * 2**20
    # Of dispatches, by their numbers, with both ends.
    ranges: tuple[tuple[int, int], ...] = ()
    seconds: float | None = None
    clicks: tuple[str, ...] = ()
    show: bool = False
    offline: bool = False
    # 0 for never.
    idle_s: float = DEFAULT_IDLE_S

    @property
    def spool_bytes(self) -> int:
        return SPOOL_FACTOR * self.max_bytes

    def for_hooks(self) -> dict[str, Any]:
        return {
            "maxBytes": self.max_bytes,
            "maxSnapshots": MAX_SNAPSHOTS,
            "spoolBytes": self.spool_bytes,
            "tries": TRIES,
            "spares": SPARES,
            "largestSpareBytes": LARGEST_SPARE_BYTES,
            "spareBytes": self.max_bytes // 4,
            "ranges": self.ranges,
            "labelCharacters": LABEL_CHARACTERS,
            "texelBytes": {name: texel.channels * np.dtype(texel.dtype).itemsize for name, texel in FORMATS.items()},
        }


def looks_like_target(text: str) -> bool:
    return "://" in text or bool(_PAGE.fullmatch(text)) or text.lower().endswith(".py")


def read_target(text: str, arguments: Sequence[str], python: str | None) -> Page | Program:
    if text.lower().endswith(".py") and "://" not in text:
        if python is not None and not shutil.which(os.path.expanduser(python)):  # noqa: PTH111  (never raises)
            raise Error(f'the Python "{python}" is no program')
        interpreter = os.path.expanduser(python) if python else sys.executable  # noqa: PTH111
        return Program(Path(text).name, _existing(text), tuple(arguments), interpreter)
    page = _page(text)
    if arguments:
        raise Error(f'only a Python program takes arguments; give a page a query, as in "{text}?size=4"')
    if python is not None:
        raise Error("--python is for a Python program, and this is a page")
    return page


def _page(text: str) -> Page:
    if "://" in text:
        try:
            parts = urlsplit(text)
        except ValueError as error:
            raise Error(f"{text} is not a URL: {error}") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Error(f"{text} is not an http:// or https:// URL; name a local page by its path")
        # A password or a token must not travel with the capture.
        return Page(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}", text)
    if text.lower().endswith((".html", ".htm")) and os.path.isfile(text):  # noqa: PTH113  (never raises)
        return Page(Path(text).name, "", absolute(text))
    if match := _PAGE.fullmatch(text):
        return Page(Path(match[1]).name, match[2] or "", _existing(match[1]))
    raise Error(f'"{text}" is not a URL that starts with http:// or https://, an .html file or a .py program')


def _existing(text: str) -> Path:
    if not os.path.isfile(path := absolute(text)):  # noqa: PTH113  (never raises)
        raise Error(f"cannot read {text}: no such file")
    return path


def read_range(value: object) -> tuple[int, int]:
    """From text such as "5..8", or a pair."""
    text = "..".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    if not (match := _RANGE.fullmatch(text)):
        raise Error(f'a range is the numbers of its first and last dispatch, as in 5..8, and not "{text}"')
    first, last = int(match[1]), int(match[2] or match[1])
    if not 1 <= first <= last:
        raise Error(f"the range {text} is empty; dispatches are numbered from 1")
    if last - first >= MAX_RANGE:
        raise Error(f"the range {text} has {last - first + 1:,} dispatches, over the limit of {MAX_RANGE}")
    return first, last


def amount(name: str, value: object, *, may_be_zero: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise Error(f"{name} must be a finite number that is not negative, and not {value!r}")
    if not (value or may_be_zero):
        raise Error(f"{name} must be over 0")
    return value
