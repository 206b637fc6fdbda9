"""The shader files near a kernel, and what they declare."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gpuprof import disk
from gpuprof.errors import Error
from gpuprof.files import Files, resolve
from gpuprof.wgsl.preprocess.hosts import is_host, wgsl_strings
from gpuprof.wgsl.preprocess.scanning import code_of, has_entry_point, import_path, module_names
from gpuprof.wgsl.source import Source

SUFFIXES = disk.SHADER_SUFFIXES
# Bounds the search when a kernel sits in, say, a home folder.
MAX_SEARCHED_ENTRIES = 50_000
# Advice is looked for while someone types, so its search is far smaller.
MAX_ADVICE_ENTRIES = 2000
MAX_ADVICE_FILES = 100
MAX_ADVICE_CHARACTERS = 2**20


@dataclass(frozen=True)
class Neighbour:
    # That of a host's string ends in its line.
    path: Path
    names: set[str]
    is_kernel: bool
    import_path: str


class Neighbours:
    """The files, and the host's other strings, that could be joined to what has been read."""

    def __init__(self, files: Files, folders: Sequence[Path], texts: Mapping[str, str], code: list[Source]) -> None:
        taken = {name for source in code for name in module_names(code_of(source))}
        found: list[Neighbour] = []
        budget = MAX_ADVICE_CHARACTERS
        for path, source in _unread_sources(files, folders, texts):
            budget -= len(source.text)
            if budget < 0:
                break
            try:
                text = code_of(source)
            except Error:
                continue
            neighbour = Neighbour(path, module_names(text), has_entry_point(text), import_path(text))
            # Joining a file that declares a name again would only bring a new error.
            if neighbour.import_path or neighbour.names.isdisjoint(taken):
                found.append(neighbour)
        self._found = sorted(found, key=lambda neighbour: neighbour.is_kernel)

    def declaring(self, name: str) -> list[Neighbour]:
        return [neighbour for neighbour in self._found if name in neighbour.names]


def _unread_sources(files: Files, folders: Sequence[Path], texts: Mapping[str, str]) -> Iterator[tuple[Path, Source]]:
    read = [Path(path) for path in texts]
    for host in filter(is_host, read):
        for string in wgsl_strings(host, Source.of(str(host), texts[str(host)])):
            yield Path(f"{host}:{string.lines.start}"), string.source
    nearby = shader_files(dict.fromkeys([*(path.parent for path in read), *folders]), MAX_ADVICE_ENTRIES)
    for path in islice(nearby, MAX_ADVICE_FILES):
        if str(path) in texts:
            continue
        try:
            yield path, Source.of(str(path), files.read(path))
        except Error:
            continue  # An unreadable neighbour is no fault of this kernel.


def shader_files(folders: Iterable[Path], limit: int = MAX_SEARCHED_ENTRIES) -> Iterator[Path]:
    """In and below each folder, once each. A folder's own files come before those below it."""
    found: set[Path] = set()
    for top in folders:
        for below in disk.current.shaders_below(top, limit):
            if (path := resolve(below.parent, below.name)) not in found:
                found.add(path)
                yield path
