"""Which file a module's name stands for: by WESL's packages, or by naga_oil's `#define_import_path`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuprof import disk
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.files import resolve
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.import_lists import FullName
from gpuprof.wgsl.preprocess.neighbours import SUFFIXES, shader_files
from gpuprof.wgsl.preprocess.scanning import import_path

# The files that may hold the items of a folder's own module.
_OWN_FILES = ("package", "lib", "main", "mod")


@dataclass(frozen=True)
class ModuleFile:
    path: Path
    # What `package::` may mean in it, the likeliest first.
    roots: tuple[Path, ...]


class Packages:
    def __init__(self, kernel: Path, context: Context) -> None:
        self.context = context
        self.kernel = kernel
        self.folders = (kernel.parent, *context.folders)
        self._tables: dict[Path, dict[str, Any]] = {}
        self._found: dict[tuple[ModuleFile, FullName, bool], ModuleFile | None] = {}

    def root_module(self) -> ModuleFile:
        return self._placed(self.kernel)

    def find(self, importer: ModuleFile, name: FullName, *, is_oil: bool) -> ModuleFile | None:
        key = (importer, name, is_oil)
        if key not in self._found:
            candidates = self._candidates(importer, name, is_oil)
            found = self._found[key] = next((file for file in candidates if self.context.files.exists(file.path)), None)
            if found and name[0] == "package":
                self._warn_of_rival(importer, name, found.path)
        return self._found[key]

    def _warn_of_rival(self, importer: ModuleFile, name: FullName, taken: Path) -> None:
        """With no `wesl.toml`, a crate's package may start at its `src` as well as at the kernel's folder."""
        crate = self._nearest(importer.path, "Cargo.toml")
        if not crate or self._nearest(importer.path, "wesl.toml") or crate / "src" not in importer.roots:
            return
        rivals = (file.path for file in _files(crate / "src", name[1:], ()) if self.context.files.exists(file.path))
        if (rival := next(rivals, taken)) != taken:
            message = (
                f"{'::'.join(name)} is taken from this file, and not from {rival}; a wesl.toml can give the `root`"
            )
            self.context.warnings[Diagnostic(message, Location(str(taken)), "warning")] = None

    def _candidates(self, importer: ModuleFile, name: FullName, is_oil: bool) -> Iterator[ModuleFile]:
        first, rest = name[0], name[1:]
        if first.startswith('"'):
            # Bevy gives paths from its assets folder, which is often above the shader.
            for folder in () if rest else (importer.path.parent, *self.folders, *self.kernel.parents):
                yield self._placed(resolve(folder, first.strip('"')))
        elif first == "super":
            folder = importer.path
            while name[:1] == ("super",):
                folder, name = folder.parent, name[1:]
            yield from _files(folder, name, importer.roots)
        elif first == "package":
            for root in importer.roots:
                yield from _files(root, rest, importer.roots)
        else:
            # The search for declared paths reads many files, so WESL's imports try it last.
            if is_oil:
                yield from (file for file in self._declared(name) if any(map(file.path.is_relative_to, self.folders)))
            for folder in () if rest else (importer.path.parent, *self.folders):
                # A module that is one file belongs to the package around it.
                paths = (folder / (first + suffix) for suffix in SUFFIXES)
                yield from map(self._placed, filter(self.context.files.exists, paths))
            for roots in self._package_roots(importer, first):
                yield from _files(roots[0], rest, roots)
            yield from self._declared(name)

    def _placed(self, path: Path) -> ModuleFile:
        """A file that was not reached through a package's name."""
        guesses = (*self.folders, *self.kernel.parents)
        project = self._nearest(path, "wesl.toml")
        if project and (root := self._stated_root(project)) in path.parents:
            return ModuleFile(path, (root, *guesses))
        crate = self._nearest(path, "Cargo.toml")
        if crate and crate in self.kernel.parents:
            return ModuleFile(path, guesses)
        # Bevy's packages start at `src`, and those of wesl-rs at `src/shaders`.
        for root in (crate / "src" / "shaders", crate / "src") if crate else ():
            if root in path.parents:
                return ModuleFile(path, (root, *guesses))
        return ModuleFile(path, guesses)

    def _package_roots(self, importer: ModuleFile, name: str) -> Iterator[tuple[Path, ...]]:
        """Where the package of this name may start, each with what else its `package::` may mean."""
        for manifest in ("wesl.toml", "Cargo.toml"):
            if folder := self._dependency(importer.path, manifest, name):
                yield from ((root,) for root in self._roots_in(folder))
        for folder in (importer.path.parent, *self.folders):
            # A plain subfolder may be a part of the package around it.
            yield from ((root, folder) for root in self._roots_in(folder / name))
        for folder in self._namesakes(importer, name):
            yield from ((root,) for root in self._roots_in(folder))

    def _namesakes(self, importer: ModuleFile, name: str) -> Iterator[Path]:
        """Folders that bear the package's name, in or around those that are known."""
        crate = self._nearest(importer.path, "Cargo.toml")
        for folder in (*self.context.folders, self.kernel.parent, *([crate] if crate else [])):
            for home in (folder, *folder.parents[:2]):
                if name in (home.name.replace("-", "_"), self._crate_name(home)):
                    yield from (home, folder) if folder in self.context.folders else (home,)
            for spelling in dict.fromkeys((name, name.replace("_", "-"))):
                yield from (folder / spelling, folder / "crates" / spelling)
                if folder == crate:
                    yield folder.parent / spelling

    def _roots_in(self, folder: Path) -> Iterator[Path]:
        if not os.path.isdir(disk.here(folder)):  # noqa: PTH112  (never raises, whatever the name)
            return
        if self.context.files.exists(folder / "wesl.toml"):
            yield self._stated_root(folder)
        yield from (folder, folder / "src", folder / "src" / "shaders", folder / "shaders")

    def _stated_root(self, project: Path) -> Path:
        manifest = project / "wesl.toml"
        root = self._setting(manifest, "package", "root") or self._setting(manifest, "root") or "shaders"
        path = resolve(project, root)
        return path.parent if path.suffix in SUFFIXES else path

    def _dependency(self, file: Path, manifest: str, name: str) -> Path | None:
        folder = self._nearest(file, manifest)
        for spelling in (name, name.replace("_", "-")):
            for table in ("dependencies", "build-dependencies"):
                if folder and (path := self._setting(folder / manifest, table, spelling, "path")):
                    return resolve(folder, path)
            for above in (folder, *folder.parents) if folder else ():
                if path := self._setting(above / manifest, "workspace", "dependencies", spelling, "path"):
                    return resolve(above, path)
        return None

    def _crate_name(self, folder: Path) -> str:
        return self._setting(folder / "Cargo.toml", "package", "name").replace("-", "_")

    def _nearest(self, file: Path, manifest: str) -> Path | None:
        return next((folder for folder in file.parents if self.context.files.exists(folder / manifest)), None)

    def _setting(self, manifest: Path, *keys: str) -> str:
        if manifest not in self._tables:
            self._tables[manifest] = self._read_table(manifest)
        value: Any = self._tables[manifest]
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""

    def _read_table(self, manifest: Path) -> dict[str, Any]:
        if not self.context.files.exists(manifest):
            return {}
        try:
            return tomllib.loads(self.context.files.read(manifest))
        except (Error, tomllib.TOMLDecodeError, RecursionError) as error:
            if manifest.name == "wesl.toml":
                message = f"cannot read this file, which says where packages are: {error}"
                raise Error(message, Location(str(manifest))) from None
            return {}  # Cargo reads a newer TOML than Python does, and its file gives only hints.

    def _declared(self, name: FullName) -> Iterator[ModuleFile]:
        text = "::".join(name)
        paths = self._declared_paths.get(text, [])
        if rival := next(
            (path for path in paths[1:] if self.context.files.read(path) != self.context.files.read(paths[0])), None
        ):
            message = f"{text} is taken from this file, though {rival} has the same #define_import_path"
            self.context.warnings[Diagnostic(message, Location(str(paths[0])), "warning")] = None
        yield from map(self._placed, paths[:1])

    @cached_property
    def _declared_paths(self) -> dict[str, list[Path]]:
        crate = self._nearest(self.kernel, "Cargo.toml")
        found: dict[str, list[Path]] = {}
        for path in shader_files([*self.folders, *([crate / "src"] if crate else [])]):
            try:
                text = self.context.files.read(path)
            except Error:
                continue  # An unreadable neighbour is no fault of this kernel.
            if name := import_path(text):
                found.setdefault(name, []).append(path)
        return found


def _files(root: Path, name: FullName, roots: tuple[Path, ...]) -> Iterator[ModuleFile]:
    """The files that may hold the module of this name, below a root."""
    folder = resolve(root, "/".join(name))
    own = [folder / stem for stem in _OWN_FILES]
    for stem in [folder, *own] if name else [*own, folder]:
        for suffix in SUFFIXES:
            yield ModuleFile(Path(f"{stem}{suffix}"), roots)
