"""What a shader's files are read with."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.files import Files
from gpuprof.wgsl.preprocess.hosts import choose_string, is_host, split_line
from gpuprof.wgsl.preprocess.neighbours import Neighbours
from gpuprof.wgsl.preprocess.skipped import Skipped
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
    # The functions and variables that a manifest names, which are kept even if the source imports and never uses them.
    wanted: Collection[str] = ()
    texts: dict[str, str] = field(default_factory=dict)
    substitutions: dict[str, None] = field(default_factory=dict)
    warnings: dict[Diagnostic, None] = field(default_factory=dict)
    spent: int = 0
    # For advice: the branches that were not taken, the code that was, and the `#import`s that failed.
    skipped: list[Skipped] = field(default_factory=list)
    expanded: list[Source] = field(default_factory=list)
    lost_imports: dict[str, None] = field(default_factory=dict)

    @cached_property
    def neighbours(self) -> Neighbours:
        """Searched once, when advice first needs them."""
        return Neighbours(self.files, self.folders, self.texts, self.expanded)

    def note(self, name: str, how: str) -> None:
        self.substitutions[f"{name} = {spell(self.params[name])} {how}"] = None

    def spend(self, characters: int, at: Location) -> None:
        # Each expansion has a cost of its own, however short it is.
        self.spent += characters + 16
        if self.spent > MAX_EXPANDED_CHARACTERS:
            raise Error(f"includes and macros expand to over {MAX_EXPANDED_CHARACTERS // 2**20} MiB", at)

    def read(self, path: Path, wanted_at: Location | None) -> Source:
        return self._cleaned(self._file(path, wanted_at))

    def read_given(self, path: Path, wanted_at: Location | None) -> Source:
        """A source or a prelude, which may be a string in a host's file."""
        path, line = split_line(path)
        source = self._file(path, wanted_at)
        return self._cleaned(choose_string(path, source, line) if is_host(path) else source)

    def _file(self, path: Path, wanted_at: Location | None) -> Source:
        text = self.texts[str(path)] = self.files.read(path, wanted_at)
        return Source.of(str(path), text)

    def _cleaned(self, source: Source) -> Source:
        text = source.text
        if "\0" in text:
            raise source.error(text.index("\0"), "the source holds a NUL character, where wgpu would cut it short")
        self.spend(len(text), source.locate(0))
        return source.edit(Edit(*m.span(), "" if m[1] else " ") for m in _ODD_SPACE.finditer(text))
