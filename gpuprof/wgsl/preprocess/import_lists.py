"""What follows `import` or `#import`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from gpuprof.errors import Error, Location
from gpuprof.wgsl.syntax.lexer import MAX_NESTING, NAME, is_name

MAX_SEGMENTS = 64

# A module's or an item's full name. A file's name keeps its quotes.
FullName = tuple[str, ...]

_WORD = re.compile(rf'"[^"]*"|{NAME}|::|[^\s;]')


@dataclass(frozen=True)
class Imported:
    name: FullName
    alias: str
    at: Location
    # Whether it is naga_oil's `#import`, and not WESL's.
    is_oil: bool


def read_imports(text: str, at: Location, *, is_oil: bool) -> list[Imported]:
    """Flatten `a::{b, c::d as e}`, or the older `a::b c, d`, into full names and what each is called here."""
    found: list[Imported] = []
    prefixes: list[FullName] = [()]
    name: FullName = ()
    alias = previous = ""
    for word in [*_WORD.findall(text), ","]:
        if len(prefixes[-1]) + len(name) > MAX_SEGMENTS:
            raise Error(f"this import's path has over {MAX_SEGMENTS} parts", at)
        if word in (",", "}"):
            if full := (*prefixes[-1], *name) if name else ():
                # `a::*` and `a::{self}` are the module, whose names are all visible.
                full = full[:-1] if full[-1] in ("*", "self") and len(full) > 1 else full
                found.append(Imported(full, alias or PurePosixPath(full[-1].strip('"')).stem, at, is_oil))
            name, alias = (), ""
            if word == "}" and len(prefixes) > 1:
                prefixes.pop()
        elif word == "{" and len(prefixes) < MAX_NESTING:
            prefixes.append((*prefixes[-1], *name))
            name = ()
        elif previous == "as":
            alias = word
        elif word in ("as", "::"):
            pass
        elif is_name(word) or word == "*" or (word.startswith('"') and len(word) > 2):
            if name and previous != "::":
                prefixes.append((*prefixes[-1], *name))
                name = ()
            name += (word,)
        else:
            raise Error(f"unexpected `{word}` in this import", at)
        previous = word
    return found
