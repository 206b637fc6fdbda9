"""From a file to one source, with what it uses of the modules that it imports: naga_oil's or WESL's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.wgsl.preprocess.advice import flags_that_declare
from gpuprof.wgsl.preprocess.attributes import apply_conditions
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.directives import Directives
from gpuprof.wgsl.preprocess.hosts import split_line
from gpuprof.wgsl.preprocess.import_lists import FullName, Imported
from gpuprof.wgsl.preprocess.joining import join
from gpuprof.wgsl.preprocess.macros import Macros
from gpuprof.wgsl.preprocess.missing import Missing, Unfilled
from gpuprof.wgsl.preprocess.packages import ModuleFile, Packages
from gpuprof.wgsl.preprocess.units import Target, Unit, read_unit
from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS
from gpuprof.wgsl.semantics.predeclared import TYPE_NAMES
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import NAME, without_comments
from gpuprof.wgsl.values import spell

# How many modules in a row may pass on an item that they import.
MAX_REEXPORTS = 32
# The module through which WESL reads its host's values.
HOST_MODULE = "constants"

_LINKAGE = re.compile(r"::|\bimport\b|\b(?:virtual|override)\s+fn\b")
_PATH = re.compile(rf"{NAME}(?:::{NAME})+")
_ONE_TERM = re.compile(r"[\w.]+(?:<.*>)?")


def link(path: Path, context: Context, wanted_at: Location | None = None) -> tuple[Source, dict[str, str]]:
    """The file with all that it needs, and the original name of each declaration that was renamed."""
    missing = Missing()
    directives = Directives(context, Macros(context), missing)
    try:
        source, originals = _link(path, directives, wanted_at)
    except Error as error:
        # What went wrong may have come of reading on without a value.
        missing.need(" ".join([error.diagnostic.message, *directives.undecided]))
        missing.check()
        raise
    missing.need(" ".join([source.text, *directives.undecided]))
    try:
        missing.check()
    except Error as error:
        raise (error if directives.undecided else Unfilled(error, source, originals)) from None
    return source, originals


def _link(path: Path, directives: Directives, wanted_at: Location | None) -> tuple[Source, dict[str, str]]:
    context = directives.context
    parts: list[Source] = []
    for file in dict.fromkeys(context.prelude):
        if file != path:
            parts += (directives.expand_given(file, wanted_at), Source.generated("\n"))
    source = Source.join([*parts, directives.expand_given(path, wanted_at)])
    context.expanded.append(source)
    if directives.imports or (_LINKAGE.search(source.text) and _LINKAGE.search(without_comments(source))):
        return _Linker(split_line(path)[0], source, directives).link()
    return apply_conditions(source, directives.macros, directives.missing), {}


class _Linker:
    """A module is read when a name first leads to it, so an import that nothing uses need not resolve."""

    def __init__(self, path: Path, source: Source, directives: Directives) -> None:
        self.context = directives.context
        self.macros = directives.macros
        self.missing = directives.missing
        self.packages = Packages(path, self.context)
        self.root = read_unit(self.packages.root_module(), source, directives)
        self.units = {path: self.root}
        self._waiting: list[tuple[Unit, tree.Item]] = []
        self._whole: dict[Unit, list[Unit]] = {}
        self._unreadable: dict[Path, Error] = {}
        # Each overridden function, with the root's functions that replace it in turn.
        self._overridden: dict[Target, list[str]] = {}

    def link(self) -> tuple[Source, dict[str, str]]:
        for override in self.root.overrides:
            target = self._target(self.root, override.target, override.at)
            if target is None or isinstance(target, str):
                raise Error(f"there is no function {override.target} to override", override.at)
            self._overridden.setdefault(target, []).append(override.function)
        for item in self.root.module.items:
            if not isinstance(item, tree.Import):
                self._keep(self.root, item)
        self._follow_uses()
        for unit, item in list(self._offered()):
            self._keep(unit, item)
        self._follow_uses()
        return join([unit for unit in self.units.values() if unit.kept or unit is self.root])

    def _offered(self) -> Iterator[tuple[Unit, tree.Item]]:
        """What a manifest or a param may name, though the root does not use it."""
        offered = [(unit, name) for unit in self._whole_modules(self.root)[1:] for name in unit.module.named]
        for imported in self.root.imports:
            owner = self._module_or_none(self.root, imported.name[:-1], imported)
            if owner and imported.name[-1] in owner.module.named:
                offered.append((owner, imported.name[-1]))
        wanted = set(self.context.wanted)
        for unit in list(self.units.values()):
            offered += ((unit, variable.name) for variable in unit.module.variables if variable.name in wanted)
        texts = [value for value in self.context.params.values() if isinstance(value, str)]
        words = {*self.context.wanted, *re.findall(NAME, " ".join(texts))}
        # A file that runs nothing itself is there for what it gathers.
        only_gathers = not self.root.module.entry_points
        for unit, name in offered:
            if only_gathers or name in unit.module.entry_points or name in words:
                yield unit, unit.module.named[name]

    def _keep(self, unit: Unit, item: tree.Item) -> None:
        if item in unit.kept:
            return
        items = [item]
        if not unit.kept:
            items += (other for other in unit.module.items if _comes_with_module(other))
            self.missing.need(" ".join(unit.undecided))
        unit.kept.update(items)
        self._waiting += ((unit, kept) for kept in dict.fromkeys(items))

    def _follow_uses(self) -> None:
        # The list grows as it is read, so values are asked for in the order of the text.
        for unit, item in self._waiting:
            for use in unit.names.free[item]:
                self._follow(unit, item, use)
        self._waiting.clear()

    def _follow(self, unit: Unit, item: tree.Item, use: tree.Name) -> None:
        target: Target | None
        if use.text in unit.module.named:
            target = (unit, use.text)
        elif "::" in use.text or use.text in unit.aliases:
            target = self._target(unit, use.text, unit.module.locate(use))
        else:
            target = self._in_whole_modules(unit, use.text) or self._given_path(unit, use)
        if target is None:
            return
        if chain := self._overridden.get(target):
            # An override calls the one before it, and everything else calls the last.
            caller = item.name if unit is self.root and isinstance(item, tree.Function) else ""
            earlier = chain[: chain.index(caller)] if caller in chain else chain
            target = (self.root, earlier[-1]) if earlier else target
        unit.uses[use] = target
        if not isinstance(target, str):
            owner, name = target
            self._keep(owner, owner.module.named[name])

    def _given_path(self, unit: Unit, use: tree.Name) -> Target | None:
        """A param such as `Pose::Sim3`, which means what it would if it stood in this place."""
        value = self.context.params.get(use.text)
        if not isinstance(value, str) or not (_PATH.fullmatch(value) or value in unit.aliases):
            return None
        self.context.note(use.text, "names an imported item")
        return self._target(unit, value, unit.module.locate(use))

    def _target(self, unit: Unit, text: str, at: Location) -> Target | None:
        first, *rest = text.split("::")
        imported = unit.aliases.get(first)
        written = Imported((first, *rest), first, at, is_oil=any(other.is_oil for other in unit.imports))
        if imported is None:
            return self._item(unit, written, 0) if rest else self._in_whole_modules(unit, first)
        if not rest:
            return self._item(unit, imported, 0)
        # The alias may be an item that happens to share a package's name.
        name = (*imported.name, *rest)
        if not self._find(unit, name[:-1], imported.is_oil) and (
            first == HOST_MODULE or self._find(unit, written.name[:-1], written.is_oil)
        ):
            return self._item(unit, written, 0)
        return self._item(unit, Imported(name, first, at, imported.is_oil), 0)

    def _item(self, unit: Unit, wanted: Imported, reexports: int) -> Target | None:
        """None, if the name is a module's that was used as a plain word."""
        parent, name = wanted.name[:-1], wanted.name[-1]
        owner = self._module(unit, parent, wanted)
        if owner and name in owner.module.named:
            return owner, name
        if owner and name in owner.aliases and owner is not unit and reexports < MAX_REEXPORTS:
            return self._item(owner, owner.aliases[name], reexports + 1)
        if parent == (HOST_MODULE,):
            return self._host_value(name, wanted.at)
        if module := self._module(unit, wanted.name, wanted):
            if name in module.module.named:
                return module, name
            if wanted.alias in unit.aliases and unit.aliases[wanted.alias] is wanted:
                return None
            raise Error(f"{'::'.join(wanted.name)} is a module, and not an item of one", wanted.at)
        if owner is None:
            where = "add its folder with -I, or to `include` in the manifest"
            raise Error(f"cannot find {'::'.join(wanted.name)}; {where}", wanted.at)
        self.missing.need(" ".join(owner.undecided))
        flags = flags_that_declare(name, self.context)
        advice = f"; {flags}" if flags else did_you_mean(name, owner.module.named)
        raise Error(f'no "{name}" in {owner.file.path.name}{advice}', wanted.at)

    def _host_value(self, name: str, at: Location) -> str:
        if name in self.context.params:
            self.context.note(name, f"fills {HOST_MODULE}::{name}")
            text = spell(self.context.params[name])
            return text if _ONE_TERM.fullmatch(text) else f"({text})"
        return self.missing.stand_in(name, f"{HOST_MODULE}::{name}", at)

    def _in_whole_modules(self, unit: Unit, word: str) -> Target | None:
        """Early naga_oil pasted a module in, and so made all its names visible to the others."""
        if word in BUILTIN_FUNCTIONS or word in TYPE_NAMES:
            return None
        for importer in (unit, self.root):
            for module in (importer, *self._whole_modules(importer)):
                if word in module.module.named:
                    return module, word
        return None

    def _whole_modules(self, unit: Unit) -> list[Unit]:
        if unit not in self._whole:
            found = self._whole[unit] = [unit]
            for importer in found:
                for imported in importer.imports:
                    # Only naga_oil's reach through one module into the next.
                    if importer is not unit and not imported.is_oil:
                        continue
                    module = self._module_or_none(importer, imported.name, imported)
                    if module and module not in found:
                        found.append(module)
        return self._whole[unit]

    def _module_or_none(self, unit: Unit, name: FullName, imported: Imported) -> Unit | None:
        """Of an import that may be unused, and so must stop nothing."""
        try:
            module = self._module(unit, name, imported)
        except Error as error:
            self.context.lost_imports[f"{'::'.join(imported.name)} cannot be read ({error})"] = None
            return None
        if imported.is_oil and not any(self._find(unit, path, True) for path in (imported.name, imported.name[:-1])):
            self.context.lost_imports[f"{'::'.join(imported.name)} cannot be found; add its folder with -I"] = None
        return module

    def _find(self, unit: Unit, name: FullName, is_oil: bool) -> ModuleFile | None:
        return self.packages.find(unit.file, name, is_oil=is_oil) if name else None

    def _module(self, unit: Unit, name: FullName, wanted: Imported) -> Unit | None:
        file = self._find(unit, name, wanted.is_oil)
        if file is None:
            return None
        if file.path in self._unreadable:
            raise self._unreadable[file.path]
        if file.path not in self.units:
            directives = Directives(self.context, self.macros.copy(), self.missing)
            try:
                self.units[file.path] = read_unit(file, directives.expand(file.path, wanted.at), directives)
            except Error as error:
                # What went wrong may have come of reading on without a value.
                self._unreadable[file.path] = self.missing.error_for(" ".join(directives.undecided)) or error
                raise self._unreadable[file.path] from None
        return self.units[file.path]


def _comes_with_module(item: tree.Item) -> bool:
    """Directives, assertions, what only a compiler can judge, and entry points, which a manifest may name."""
    if isinstance(item, tree.Function):
        return item.attribute("compute") is not None
    if isinstance(item, tree.Declaration):
        return not item.name
    return not isinstance(item, tree.Import)
