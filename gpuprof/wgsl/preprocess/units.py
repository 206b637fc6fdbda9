"""One module, read as far as its tree."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from gpuprof.errors import Location
from gpuprof.wgsl.preprocess.attributes import apply_conditions
from gpuprof.wgsl.preprocess.directives import Directives
from gpuprof.wgsl.preprocess.import_lists import Imported, read_imports
from gpuprof.wgsl.preprocess.packages import ModuleFile
from gpuprof.wgsl.semantics.names import Names
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import NAME, without_comments
from gpuprof.wgsl.syntax.parser import parse

_VIRTUAL = re.compile(rf"\bvirtual\s+(?=fn\b)|\boverride\s+fn\s+(?P<target>(?:{NAME}\s*::\s*)*(?P<last>{NAME}))")


@dataclass(frozen=True)
class Override:
    """naga_oil's `override fn a::f`, which is declared as a plain function."""

    target: str
    function: str
    at: Location


@dataclass(eq=False)
class Unit:
    file: ModuleFile
    module: tree.Module
    names: Names
    imports: list[Imported]
    aliases: dict[str, Imported]
    overrides: list[Override]
    undecided: list[str]
    # What the linker keeps of it, and which declaration each name there stands for.
    kept: set[tree.Item] = field(default_factory=set)
    uses: dict[tree.Name, Target] = field(default_factory=dict)


# A module's declaration; or else text from the host, as for `constants::N`.
Target = tuple[Unit, str] | str


def read_unit(file: ModuleFile, expanded: Source, directives: Directives) -> Unit:
    source, overrides = _plain_functions(expanded)
    module = parse(apply_conditions(source, directives.macros, directives.missing))
    imports = list(directives.imports)
    for item in module.items:
        if isinstance(item, tree.Import):
            imports += read_imports(item.text, module.locate(item), is_oil=False)
    aliases = {imported.alias: imported for imported in imports}
    overrides = [override for override in overrides if override.function in module.named]
    return Unit(file, module, Names(module), imports, aliases, overrides, directives.undecided)


def _plain_functions(source: Source) -> tuple[Source, list[Override]]:
    if "virtual" not in source.text and "override" not in source.text:
        return source, []
    edits: list[Edit] = []
    overrides: list[Override] = []
    for match in _VIRTUAL.finditer(without_comments(source)):
        text = ""
        if match["target"]:
            function = f"{match['last']}_override_{len(overrides) + 1}"
            at = source.locate(match.start("target"), len(match["target"]))
            overrides.append(Override("".join(match["target"].split()), function, at))
            text = f"fn {function}"
        edits.append(Edit(*match.span(), text))
    return source.edit(edits), overrides
