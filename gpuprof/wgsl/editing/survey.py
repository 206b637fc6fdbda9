"""Every file of a kernel's WGSL, under any params, read in every way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import resolve
from gpuprof.wgsl.editing.reading import Reading
from gpuprof.wgsl.editing.rough import DIRECTIVE, uncommented
from gpuprof.wgsl.editing.shaders import Shaders
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.hosts import is_host, split_line
from gpuprof.wgsl.preprocess.import_lists import read_imports
from gpuprof.wgsl.preprocess.packages import Packages
from gpuprof.wgsl.source import Source

_IMPORT = re.compile(r"(?<![#\w])import\b([^;#]*);")


class Survey:
    def __init__(self, shaders: Shaders, path: str) -> None:
        self.readings: list[Reading] = []
        # Each file, or each of a host's strings that is in use.
        self.sources: list[Source] = []
        read = {path: None}
        for root in shaders.roots:
            context = shaders.context(root)
            self._add(shaders.linked(root, context))
            read |= dict.fromkeys(context.texts)
        context = shaders.context(shaders.roots[0])
        given = dict.fromkeys(each for root in shaders.roots for each in (root.path, *root.context.prelude))
        # The list grows as it is read.
        waiting = list(dict.fromkeys([*given, *map(Path, read)]))
        hosts = {split_line(each)[0] for each in given if is_host(split_line(each)[0])}
        for each in waiting:
            file = split_line(each)[0]
            if file in hosts and each not in given:
                continue
            text = shaders.file(str(file)).text
            source = context.read_given(each, None) if file in hosts else Source.of(str(file), text)
            self.sources.append(source)
            self._add(shaders.flat(source))
            if each not in given:
                root = shaders.alone(str(file))
                self._add(shaders.linked(root, shaders.context(root)))
            waiting += [other for other in dict.fromkeys(_named_in(file, source, context)) if other not in waiting]
        # The files that only a branch that is off would bring in.
        self.dormant = {str(each) for each in waiting if each not in given} - set(read)

    def _add(self, reading: Reading | None) -> None:
        if reading:
            self.readings.append(reading)


def _named_in(path: Path, source: Source, context: Context) -> Iterator[Path]:
    """The files that any of its branches includes or imports."""
    code = uncommented(source.text)
    imports = [(match[1], False) for match in _IMPORT.finditer(code)]
    for directive in DIRECTIVE.finditer(code):
        if directive["name"] == "include":
            name = directive[0].partition("include")[2].strip("\"<>; '")
            folders = (path.parent, *context.folders)
            candidates = (resolve(folder, name + suffix) for folder in folders for suffix in ("", ".wgsl"))
            yield from islice(filter(context.files.exists, candidates), 1)
        elif not directive["name"]:
            imports.append((directive[0].partition("import")[2], True))
    packages = Packages(path, context)
    for text, is_oil in imports:
        with suppress(Error):
            for imported in read_imports(text, Location(str(path)), is_oil=is_oil):
                for module in filter(None, (imported.name, imported.name[:-1])):
                    if found := packages.find(packages.root_module(), module, is_oil=is_oil):
                        yield found.path
