"""What the editor asks about a place in a kernel's files. Each answer reads them afresh, which takes a while."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuprof.api.kernels import is_builtin
from gpuprof.api.live import single_case
from gpuprof.api.options import Request
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.kernel.catalog import absolute
from gpuprof.kernel.configuration import Configuration, adapter_facts
from gpuprof.kernel.model import Kernel
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.editing import completion, looking_up, renaming
from gpuprof.wgsl.editing.completion import Completion
from gpuprof.wgsl.editing.looking_up import Description
from gpuprof.wgsl.editing.renaming import Renamed
from gpuprof.wgsl.editing.shaders import MAX_CHARACTERS, Root, Shaders
from gpuprof.wgsl.editing.symbols import Reach
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.values import Value

__all__ = ["Completion", "Description", "Project", "Renamed", "python_mistakes"]

# Comments, and the strings that are prose or paths. Other strings are kept, so that a # in one starts no comment.
_NOT_NAMES = re.compile(
    r"""\b(?:description|source|reference|onnx|captured)\s*=\s*(?:"[^"\n]*"|'[^'\n]*')"""
    r"""|(?P<kept>"[^"\n]*"|'[^'\n]*')|#.*"""
)


@dataclass(frozen=True)
class Project:
    """The open kernel, with the editor's text and the user's params."""

    request: Request
    # As it last loaded, which a mistake in mid-edit does not undo. None if it never has.
    kernel: Kernel | None
    # The one in front, whose params decide sizes and branches.
    variant: str
    adapter: Adapter | None = None

    def members_after(self, dot: Location) -> list[Completion]:
        return completion.members_after(self._shaders(dot), dot)

    def describe(self, at: Location) -> Description | None:
        return looking_up.describe(self._shaders(at), at)

    def definition(self, at: Location) -> Location | None:
        return looking_up.definition(self._shaders(at), at)

    def rename(self, at: Location, new: str) -> Renamed:
        """Raises Error with the reason that it is refused. Nothing is written."""
        _refuse_builtin(at.path)
        shaders = self._shaders(at)
        renamed = renaming.rename(shaders, at, new)
        for path in renamed.texts:
            _refuse_builtin(path)
        if renamed.reaches != {Reach.LOCAL}:
            self._refuse_outside_names(shaders, renamed, new)
        return renamed

    def _refuse_outside_names(self, shaders: Shaders, renamed: Renamed, new: str) -> None:
        """The manifest, params and inputs reach WGSL by name."""
        kernel = self.kernel
        files = self.request.files
        selection = self.request.selection
        chosen = " ".join(map(str, [*selection.params, *selection.params.values(), *selection.inputs]))
        users = {"a param or an input": chosen}
        known = set(re.findall(r"\w+", chosen)) | set(adapter_facts(Adapter("")))
        target = kernel.path if kernel else self._target()
        if target.suffix == ".toml":
            users[target.name] = _NOT_NAMES.sub(lambda match: match["kept"] or "", files.read(target))
            known |= {name for root in shaders.roots for name in (*root.context.params, *root.context.wanted)}
        if kernel and Reach.MEMBER in renamed.reaches:
            # A buffer of structs reaches Python as an array whose fields are named in quotes.
            for path in filter(files.exists, kernel.python_files):
                users[path.name] = " ".join(re.findall(r"""["'](\w+)["']""", files.read(path)))
        for user, text in users.items():
            if renamed.old in re.findall(r"\w+", text):
                raise Error(f"{user} also names `{renamed.old}`; change both with Replace")
        if new in known:
            raise Error(f"`{new}` is the name of a param or a buffer, which would then reach it")

    def _target(self) -> Path:
        return Path(str(self.request.kernels[0]))

    def _shaders(self, at: Location) -> Shaders:
        return Shaders(list(self._roots()) or [self._bare_root(at)], self.request.files)

    def _roots(self) -> Iterator[Root]:
        kernel = self.kernel
        if not kernel:
            return
        for name in sorted(kernel.variants, key=lambda name: name != self.variant):
            context = kernel.context(self._scope(kernel, name))
            for source in dict.fromkeys(stage.source for stage in kernel.variants[name].stages):
                yield Root(source, context)

    def _scope(self, kernel: Kernel, variant: str) -> dict[str, Value]:
        """With the first value of any sweep; or with the manifest's own, while a field makes no sense."""
        adapter = self.adapter or Adapter("")
        current = replace(kernel, files=self.request.files)
        with suppress(Error):
            return single_case(self.request.with_kernels([current]), variant).configuration.scope(adapter)
        params = {**kernel.params, **kernel.variants[variant].params}
        with suppress(Error):
            return Configuration(kernel, kernel.variants[variant], params).scope(adapter)
        return {**adapter_facts(adapter), **params}

    def _bare_root(self, at: Location) -> Root:
        request = self.request
        params = {**adapter_facts(self.adapter or Adapter("")), **request.selection.first_params}
        folders = [absolute(folder) for folder in request.include]
        context = Context(params, folders, prelude=[absolute(file) for file in request.prelude])
        return Root(Path(at.path) if self._target().suffix == ".toml" else self._target(), context)


def _refuse_builtin(path: str) -> None:
    if is_builtin(Path(path)):
        raise Error(f"{Path(path).name} is part of gpuprof; save the kernel as a copy, and rename it there")


def python_mistakes(path: Path, text: str) -> list[Diagnostic]:
    """Its first error of syntax, if it has one. It is only parsed, and never run."""
    if len(text) > MAX_CHARACTERS:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            # With a real file's name, Python would count columns in the text on disk.
            ast.parse(text, "<editor>")
    except SyntaxError as error:
        line, column = error.lineno or 1, error.offset or 1
        length = (error.end_offset or 0) - column if error.end_lineno == line else 1
        return [Diagnostic(error.msg, Location(str(path), line, column, length=max(1, length)))]
    except (ValueError, RecursionError, MemoryError):
        return [Diagnostic("Python cannot parse this file", Location(str(path), 1, 1))]
    return []
