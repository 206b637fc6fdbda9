"""Names for folders, files and buffers. Of a program's own words, only plain letters and digits reach a path."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection

_WORDS = re.compile(r"[A-Za-z][A-Za-z0-9_ -]{0,39}")


def slug(*texts: str) -> str:
    """The plain words that the first of these to have any begins with."""
    found = next(filter(None, map(_WORDS.match, texts)), None)
    return "-".join(found[0].split()).rstrip("-_") if found else "kernel"


class Names:
    """Hands out each name once, as a disk that ignores case would."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, wanted: str, avoiding: Collection[str] = ()) -> str:
        """`avoiding` holds other things' names, which `wanted` itself may still be."""
        numbered = (f"{wanted}_{number}" for number in itertools.count(2))
        choices = itertools.chain([wanted], (name for name in numbered if name not in avoiding))
        name = next(name for name in choices if name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name
