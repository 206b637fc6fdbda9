"""Joins modules: naga_oil's `#import` and WESL's `import`. A name changes only where it would clash."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.files import resolve
from gpuprof.wgsl.declarations import Module
from gpuprof.wgsl.preprocess.conditions import apply_conditions
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.directives import MAX_INCLUDE_DEPTH, Directives
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.tokens import MAX_NESTING, NAME, without_comments
from gpuprof.wgsl.words import FUNCTIONS

# Bounds the search for `#define_import_path` when a kernel sits in, say, a home folder.
MAX_SEARCHED_ENTRIES = 50_000

_IMPORT = re.compile(
    r"^[^\S\n]*#[^\S\n]*import\b(?P<oil>[^\n]*)|(?:^|(?<=;))[^\S\n]*import\s(?P<wesl>[^;]*);"
    r"|^[^\S\n]*#[^\S\n]*define_import_path[^\n]*",
    re.MULTILINE,
)
_IMPORT_PATH = re.compile(r'^\s*#\s*define_import_path\s+"?([^\s;"]+)', re.MULTILINE)
_WORD = re.compile(rf'"[^"]*"|{NAME}|::|[^\s;]')
_SUFFIXES = (".wgsl", ".wesl")

_Name = tuple[str, ...]


@dataclass(eq=False)
class _Unit:
    path: Path
    module: Module
    # What each imported name stands for: a module's or an item's full name.
    aliases: dict[str, _Name]
    # Each stretch of tokens that names a declaration, and which one.
    uses: list[tuple[range, _Unit, str]] = field(default_factory=list)
    whole: list[_Unit] = field(default_factory=list)
    # Words that mean a local, a builtin or a value from the host.
    other_words: set[str] = field(default_factory=set)


def link(path: Path, context: Context, wanted_at: Location | None = None) -> tuple[Module, dict[str, str]]:
    """The file with all that it imports, and the original name of each declaration that was renamed."""
    return _Linker(path, context).link(wanted_at)


class _Linker:
    def __init__(self, root: Path, context: Context) -> None:
        self.root = root
        self.context = context
        self.folders = [root.parent, *context.folders]
        self.directives = Directives(context)
        self.units: dict[Path, _Unit] = {}
        self.depth = 0

    def link(self, wanted_at: Location | None) -> tuple[Module, dict[str, str]]:
        self._load(self.root, wanted_at)
        units = list(self.units.values())
        if len(units) == 1 and not units[0].uses:
            return units[0].module, {}
        names = self._choose_names(units)
        parts: list[Source] = []
        for unit in units:
            module = unit.module
            spelled = [(span, names[owner, name]) for span, owner, name in unit.uses]
            spelled += [(range(d.at, d.at + 1), names[unit, name]) for name, d in module.named.items()]
            parts.append(module.source.edit(module.replace(s, new) for s, new in spelled if module.text(s) != new))
            parts.append(Source.generated("\n"))
        return Module(Source.join(parts)), {new: old for (_, old), new in names.items() if new != old}

    def _choose_names(self, units: list[_Unit]) -> dict[tuple[_Unit, str], str]:
        # A local of that name would capture a reference that was spelled some other way.
        captured = {
            (owner, name)
            for unit in units
            for span, owner, name in unit.uses
            if name in unit.other_words and unit.module.text(span) != name
        }
        called = Counter(word for unit in units for word in unit.other_words if word.endswith("("))
        every_word = {word for unit in units for word in unit.module.tokens.texts}
        names: dict[tuple[_Unit, str], str] = {}
        taken: set[str] = set()
        for unit in units:
            for name in unit.module.named:
                new = name
                hides_builtin = called[name + "("] and name not in unit.module.entry_points
                if name in taken or (unit, name) in captured or hides_builtin:
                    new = re.sub(r"\W", "_", f"{unit.path.stem}_{name}").lstrip("_0123456789") or "item"
                    while new in taken or new in every_word:
                        new += "_"
                names[unit, name] = new
                taken.add(new)
        return names

    def _load(self, path: Path, wanted_at: Location | None) -> _Unit:
        if path in self.units:
            return self.units[path]
        if self.depth > MAX_INCLUDE_DEPTH:
            raise Error(f"imports are nested over {MAX_INCLUDE_DEPTH} deep", wanted_at)
        directives = Directives(self.context, self.directives.macros) if self.units else self.directives
        parts: list[Source] = []
        for file in () if self.units else self.context.prelude:
            parts += (directives.expand(file, wanted_at), Source.generated("\n"))
        source = apply_conditions(Source.join([*parts, directives.expand(path, wanted_at)]), directives.is_defined)
        source, imports = _take_imports(source)
        unit = self.units[path] = _Unit(path, Module(source), {alias: name for name, alias, _ in imports})
        self.depth += 1
        for name, _, at in imports:
            owner, item = self._resolve(unit, name, at)
            if not item:
                unit.whole.append(owner)
        if imports or len(self.units) > 1 or "::" in unit.module.tokens.texts:
            self._find_uses(unit)
        self.depth -= 1
        return unit

    def _find_uses(self, unit: _Unit) -> None:
        module, tokens = unit.module, unit.module.tokens
        for function in module.of_kind("fn"):
            unit.other_words.update(tokens.texts[i] for i in module.body(function)[1].values() if i is not None)
        for index in (i for declaration in module.all for i in module.free_names(declaration)):
            word, end = tokens.texts[index], index + 1
            if tokens[index - 1].text == "::":
                continue
            while tokens[end].text == "::" and tokens[end + 1].is_name:
                end += 2
            span = range(index, end)
            if len(span) == 1 and word in module.named:
                unit.uses.append((span, unit, word))
            elif len(span) > 1 or word in unit.aliases:
                name = (*unit.aliases.get(word, (word,)), *tokens.texts[index + 2 : end : 2])
                owner, item = self._resolve(unit, name, module.locate(index))
                if item or word in owner.module.named:
                    unit.uses.append((span, owner, item or word))
            # Early naga_oil made all of an imported module's names visible.
            elif word not in FUNCTIONS and (
                whole := next((other for other in unit.whole if word in other.module.named), None)
            ):
                unit.uses.append((span, whole, word))
            else:
                unit.other_words.add(word + "(" if tokens[end].text == "(" else word)

    def _resolve(self, unit: _Unit, name: _Name, at: Location) -> tuple[_Unit, str]:
        """The module of that name, or else an item of the module that its beginning names."""
        if path := self._find(unit, name):
            return self._load(path, at), ""
        if len(name) > 1 and (path := self._find(unit, name[:-1])):
            owner = self._load(path, at)
            if name[-1] not in owner.module.named:
                raise Error(f'no "{name[-1]}" in {path.name}{did_you_mean(name[-1], owner.module.named)}', at)
            return owner, name[-1]
        raise Error(f"cannot find {'::'.join(name)}; add its folder with -I, or to `include` in the manifest", at)

    def _find(self, unit: _Unit, name: _Name) -> Path | None:
        folders = [unit.path.parent, *self.folders]
        if name[0].startswith('"'):
            if len(name) > 1:
                return None
            # Bevy gives paths from its assets folder, which is often above the shader.
            candidates = [resolve(folder, name[0].strip('"')) for folder in [*folders, *self.root.parents]]
            return next(filter(self.context.files.exists, candidates), None)
        parts = list(name)
        if parts[0] == "super":
            folders = [unit.path]
            while parts[:1] == ["super"]:
                folders, parts = [folders[0].parent], parts[1:]
        elif parts[0] == "package":
            folders, parts = [*self.folders, *self.root.parents], parts[1:]
        elif declared := self._declared_paths.get("::".join(name)):
            return declared
        stems = ["/".join(parts)] if parts else ["package", "lib", "main"]
        candidates = [resolve(folder, stem + suffix) for folder in folders for stem in stems for suffix in _SUFFIXES]
        return next(filter(self.context.files.exists, candidates), None)

    @cached_property
    def _declared_paths(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for top in self.folders:
            seen = 0
            for folder, children, names in os.walk(top):
                children[:] = sorted(c for c in children if not c.startswith(".") and c != "node_modules")
                for path in (resolve(Path(folder), name) for name in sorted(names) if name.endswith(_SUFFIXES)):
                    try:
                        if match := _IMPORT_PATH.search(self.context.files.read(path)):
                            found.setdefault(match[1], path)
                    except Error:
                        continue  # An unreadable neighbour is no fault of this kernel.
                seen += len(names) + 1
                if seen > MAX_SEARCHED_ENTRIES:
                    break
        return found


def _take_imports(source: Source) -> tuple[Source, list[tuple[_Name, str, Location]]]:
    if "import" not in source.text:
        return source, []
    code = without_comments(source)
    edits: list[Edit] = []
    imports: list[tuple[_Name, str, Location]] = []
    end = 0
    while match := _IMPORT.search(code, end):
        end, text = match.end(), match["oil"] or match["wesl"] or ""
        depth = text.count("{") - text.count("}")
        while depth > 0 and end < len(code):  # naga_oil's braces may span lines.
            stop = code.find("\n", end + 1) % (len(code) + 1)
            more, end = code[end:stop], stop
            text, depth = text + more, depth + more.count("{") - more.count("}")
        at = source.locate(match.end() - len(match[0].lstrip()), len(match[0].strip()))
        imports += [(name, alias, at) for name, alias in _import_tree(_WORD.findall(text), at)]
        edits.append(Edit(match.start(), end, ""))
    return source.edit(edits), imports


def _import_tree(words: list[str], at: Location) -> list[tuple[_Name, str]]:
    """Flatten `a::{b, c::d as e}`, or the older `a::b c, d`, into full names and what each is called here."""
    found: list[tuple[_Name, str]] = []
    prefixes: list[_Name] = [()]
    name: _Name = ()
    alias = previous = ""
    for word in [*words, ","]:
        if word in ",}":
            if name:
                found.append(((*prefixes[-1], *name), alias or Path(name[-1].strip('"')).stem))
            name, alias = (), ""
            if word == "}" and len(prefixes) > 1:
                prefixes.pop()
        elif word == "{" and len(prefixes) < MAX_NESTING:
            prefixes.append((*prefixes[-1], *name))
            name = ()
        elif previous == "as":
            alias = word
        elif word.isidentifier() or (word.startswith('"') and len(word) > 2):
            if name and previous != "::" and word != "as":
                prefixes.append((*prefixes[-1], *name))
                name = ()
            name += (word,) if word != "as" else ()
        elif word != "::":
            raise Error(f"unexpected `{word}` in this import", at)
        previous = word
    return found
