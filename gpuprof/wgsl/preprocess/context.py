"""What a shader's files are read with."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuprof.errors import Location
from gpuprof.files import Files
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.values import Value, spell

# Counts every file read and every macro expanded, as either can double at each level.
MAX_EXPANDED_CHARACTERS = 4 * 2**20

_ODD_SPACE = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]|([\u200b\u2060\ufeff\u00ad\x1a])")


@dataclass
class Context:
    """What one shader's files are read with, and what reading them found."""

    params: Mapping[str, Value]
    folders: Sequence[Path] = ()
    files: Files = field(default_factory=Files)
    # Files that the host joins in front of the source.
    prelude: Sequence[Path] = ()
    texts: dict[str, str] = field(default_factory=dict)
    substitutions: dict[str, None] = field(default_factory=dict)
    spent: int = 0

    def note(self, name: str, how: str) -> None:
        self.substitutions[f"{name} = {spell(self.params[name])} {how}"] = None

    def spend(self, characters: int, source: Source, offset: int) -> None:
        # Each expansion has a cost of its own, however short it is.
        self.spent += characters + 16
        if self.spent > MAX_EXPANDED_CHARACTERS:
            raise source.error(offset, f"includes and macros expand to over {MAX_EXPANDED_CHARACTERS // 2**20} MiB")

    def read(self, path: Path, wanted_at: Location | None) -> Source:
        text = self.texts[str(path)] = self.files.read(path, wanted_at)
        source = Source.of(str(path), text)
        if "\0" in text:
            raise source.error(text.index("\0"), "the source holds a NUL character, where wgpu would cut it short")
        self.spend(len(text), source, 0)
        return source.edit(Edit(*m.span(), "" if m[1] else " ") for m in _ODD_SPACE.finditer(text))
