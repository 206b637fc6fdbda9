"""The shaders that an edited file may be part of, and the ways to read it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import Files
from gpuprof.wgsl.editing.reading import Reading
from gpuprof.wgsl.editing.rough import balanced, flattened
from gpuprof.wgsl.passes.params import apply_params
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.hosts import is_host
from gpuprof.wgsl.preprocess.imports import link
from gpuprof.wgsl.preprocess.missing import Unfilled
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.source import File, Source
from gpuprof.wgsl.syntax.parser import parse

# Reading more takes seconds. The largest real shaders are about 200 KiB.
MAX_CHARACTERS = 400_000


@dataclass(frozen=True)
class Root:
    """A stage's source, with its variant's params."""

    path: Path
    context: Context


@dataclass(frozen=True)
class Shaders:
    # Never empty. The likeliest to be meant comes first.
    roots: Sequence[Root]
    files: Files

    def with_text(self, path: str, text: str) -> Shaders:
        return replace(self, files=Files({**self.files.unsaved, path: text}))

    def file(self, path: str) -> File:
        text = self.files.read(Path(path))
        if len(text) > MAX_CHARACTERS:
            raise Error(f"{Path(path).name} is too large to look names up in: over {MAX_CHARACTERS:,} characters")
        return File(path, text)

    def offset(self, at: Location) -> int:
        file = self.file(at.path)
        return min(file.line_starts[min(at.line, len(file.line_starts)) - 1] + at.column - 1, len(file.text))

    def context(self, root: Root) -> Context:
        """A fresh one, as each gathers what was read with it."""
        old = root.context
        return Context(old.params, old.folders, self.files, old.prelude, old.wanted)

    def alone(self, path: str) -> Root:
        """Linking leaves out what nothing uses of an imported file, so that is also read as a source itself."""
        return replace(self.roots[0], path=Path(path))

    def linked(self, root: Root, context: Context) -> Reading | None:
        try:
            try:
                source, originals = link(root.path, context)
            except Unfilled as unfilled:
                source, originals = unfilled.source, unfilled.originals
            return _read(source, context, originals, is_flat=False)
        except Error:
            return None

    def flat(self, source: Source) -> Reading | None:
        """One file with all its branches, and nothing that it includes or imports."""
        context = self.context(self.roots[0])
        context.texts |= {span.file.path: span.file.text for span in source.spans if span.file}
        try:
            return _read(Source(flattened(source.text), source.spans), context, {}, is_flat=True)
        except Error:
            return None

    def readings(self, path: str) -> Iterator[Reading]:
        """The truest first. Each is made only if those before it had no answer."""
        text = self.file(path).text
        yield from self._linked_readings(path)
        if is_host(Path(path)):
            return
        mended = balanced(text)
        yield from self.with_text(path, mended)._linked_readings(path)
        if reading := self.flat(Source.of(path, mended)):
            yield reading

    def _linked_readings(self, path: str) -> Iterator[Reading]:
        own = [root for root in self.roots if str(root.path) == path]
        for root in own[:1] or [*self.roots, self.alone(path)]:
            if reading := self.linked(root, self.context(root)):
                yield reading


def _read(source: Source, context: Context, originals: dict[str, str], *, is_flat: bool) -> Reading:
    if len(source.text) > 2 * MAX_CHARACTERS:
        raise Error("the shader is too large")
    written = Reflection(parse(source))
    with suppress(Error):
        return Reading(apply_params(written, context, originals), originals, is_exact=not is_flat)
    return Reading(written, originals, is_exact=False)
