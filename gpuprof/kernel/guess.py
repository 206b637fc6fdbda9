"""A manifest for a bare .wgsl file, guessed from its declarations and from what its code does with them."""

from __future__ import annotations

import keyword
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import Files
from gpuprof.kernel.configuration import adapter_facts
from gpuprof.kernel.guessed_sizes import SIZE_PARAMS, Sizes
from gpuprof.kernel.guessed_values import Values
from gpuprof.kernel.model import MAX_WORKGROUPS, Unit
from gpuprof.kernel.textures import guessed_shape
from gpuprof.kernel.toml_text import toml_key, toml_pair, toml_value
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.conversions import scalar_of
from gpuprof.wgsl.semantics.layout import Layout, unwrapped
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Array, Sampler, Texture, Type, runtime_array
from gpuprof.wgsl.semantics.usage import Usage, is_args, usage_of
from gpuprof.wgsl.shader import Shader, load_shader
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.values import Value

# Invocations times the turns of their loops. A software driver takes about a second over this many.
MAX_WORK = 2**26
MAX_LENGTH = 2**22
SMALLEST_SIZE = 16

_DIRECTIVE = re.compile(r"#[ \t]*(?:define[ \t]+\w+|(?:el|else[ \t]+)?if.*)|@[ \t]*(?:el)?if\b[^)\n]*")
_OUTPUT = re.compile(r"out|dst|dest|res|^[yc]$|next", re.IGNORECASE)


def guess_manifest(
    path: Path,
    files: Files,
    folders: Sequence[Path],
    params: Mapping[str, Value],
    reference: str = "",
    prelude: Sequence[Path] = (),
    inputs: Mapping[str, int | None] | None = None,
) -> str:
    """`inputs` has the buffers whose data is given, each with its count of values if that is known."""
    context = Context({**adapter_facts(Adapter("")), **params}, folders, files, prelude)
    shader = load_shader(path, context)
    if not shader.entry_points and not shader.module.problems:
        raise Error(
            "there is no @compute entry point; plain functions need a manifest with `each` stages",
            Location(str(path), 1),
        )
    entries: list[EntryPoint] = []
    for name in shader.module.entry_points:
        try:
            entries.append(shader.reflection.entry_point(name))
        except Error:
            # Planning meets the same fault, and has the compiler at hand to explain it.
            entries.append(EntryPoint(name, (1, 1, 1), 0, (), Location(str(path))))
    entries = entries or [EntryPoint("main", (1, 1, 1), 0, (), Location(str(path)))]
    guesser = _Guesser(shader, params, _names_of_sizes(shader, context), inputs or {})
    body = [line for entry in entries for line in guesser.variant(entry, alone=len(entries) == 1)]
    head = [f"# Guessed from {path.name}. Check every value against the host code that runs it.", "format = 1"]
    head += [f"source = {toml_value(path.name)}"]
    if folders:
        head.append(f"include = {toml_value([_relative(folder, path.parent) for folder in folders])}")
    if prelude:
        head.append(f"prelude = {toml_value([_relative(file, path.parent) for file in prelude])}")
    if reference:
        head += ["# Fill in the reference, then remove the # below. Until then, results are unchecked."]
        head += [f"# reference = {toml_value(reference)}"]
    stages, tables = (body[:1], body[1:]) if len(entries) == 1 else ([], body)
    values = [toml_pair(name, value) for name, value in guesser.params.items()]
    return "\n".join([*head, *stages, "", "[params]", *values, *tables, ""])


def _relative(folder: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(folder, start)).as_posix()
    except ValueError:  # On another drive.
        return folder.as_posix()


def _names_of_sizes(shader: Shader, context: Context) -> dict[str, str]:
    """A param would replace the WGSL's own constant or macro of its name, which only the user may ask for."""
    settable = shader.settable_names | {
        word for text in context.texts.values() for word in _words_in(_DIRECTIVE.findall(text))
    }
    return {
        name: f"guessed_{name}" if name in settable and name not in context.params else name for name in SIZE_PARAMS
    }


class _Guesser:
    def __init__(
        self, shader: Shader, given: Mapping[str, Value], names: Mapping[str, str], inputs: Mapping[str, int | None]
    ) -> None:
        self.inputs = inputs
        self.names = names
        self.shader = shader
        self.given = given
        self.params = dict(given)

    def variant(self, entry: EntryPoint, alone: bool) -> list[str]:
        is_real = entry.name in self.shader.entry_points
        sizes = self._sizes(entry) if is_real else Sizes(entry, Usage())
        types = {
            v.name: v.type for v in entry.variables if isinstance(v.type, Type) and is_args(v.space, v.type, v.writable)
        }
        values = Values(sizes, types)
        spellings = self._spellings(sizes, values)
        unit, counts = sizes.dispatch
        prefix = "" if alone else f"variants.{toml_key(entry.name)}."
        written = [_renamed([count.written for count in counts], spellings)]
        keys = [f"stages = [{toml_value({'entry': entry.name, unit.value: written[0]})}]"]
        tables: list[str] = []
        for variable in (v for v in entry.variables if not isinstance(v.type, Sampler)):
            name = toml_key(variable.name)
            if variable.name in types:
                table, value = "args", values.written((variable.name,), types[variable.name], self.given)
            else:
                table, value = "buffers", self._buffer(variable, entry, sizes)
            written.append(value := _renamed(value, spellings))
            if isinstance(value, dict):
                tables += ["", f"[{prefix}{table}.{name}]  # {variable.type}"]
                tables += [toml_pair(key, item) for key, item in value.items()]
            else:
                keys.append(f"args.{name} = {toml_value(value)}  # {variable.type}")
        keys += self._declare(_affordable(sizes, values), _words_in(written))
        return ["\n".join(keys if alone else ["", f"[{prefix[:-1]}]", *keys]), *tables]

    def _sizes(self, entry: EntryPoint) -> Sizes:
        reflection = self.shader.reflection
        functions = [each for each in reflection.reached_by(entry.name) if isinstance(each, tree.Function)]
        called = {name.text for function in functions for name in reflection.names.free[function]}
        return Sizes(entry, usage_of(reflection, entry.name), called)

    def _spellings(self, sizes: Sizes, values: Values) -> dict[str, str]:
        """A size grows with a uniform that stood for it, and that the user has set. A square would grow too fast."""
        spellings = dict(self.names)
        for size in SIZE_PARAMS if len(sizes.extents) == 1 else ():
            fields = [name for name in values.standing_for(size) if name != size and type(self.given.get(name)) is int]
            if fields:
                spellings[size] = f"max({', '.join([self.names[size], *fields])})"
        return spellings

    def _declare(self, sizes: Mapping[str, int], used: set[str]) -> list[str]:
        """An entry point that needs another size than an earlier one has it as its own param."""
        own = []
        for usual, size in sizes.items():
            name = self.names[usual]
            if name in used and self.params.setdefault(name, size) != size and name not in self.given:
                own.append(f"params.{name} = {size}")
        return own

    def _buffer(self, variable: Variable, entry: EntryPoint, sizes: Sizes) -> dict[str, object]:
        type_ = variable.type
        if isinstance(type_, Texture):
            shape = guessed_shape(type_, "edge" if len(sizes.extents) == 3 else "side")
            if type_.dimension == "2d_array" and variable.writable:
                shape[0] = "edge"  # The dispatch's z counts its layers.
            return {"shape": shape, **self._role(variable, entry, "uniform")}
        assert not isinstance(type_, Sampler)
        keys: dict[str, object] = {}
        if tail := runtime_array(type_):
            inner = Layout.of(Array(tail.element, 1), None).shape[1:]
            length = (sizes.total if variable.name in self.inputs else sizes.length(variable.name)).written
            if count := self.inputs.get(variable.name):
                length = max(1, count // math.prod(inner))
            keys["shape"] = [length, *inner]
        element = scalar_of(unwrapped(type_))
        return keys | self._role(variable, entry, "zeros" if element and element.atomic else "normal")

    def _role(self, variable: Variable, entry: EntryPoint, init: str) -> dict[str, object]:
        if not variable.writable:
            return {"init": init}
        reads, writes = self.shader.access(entry.name, variable.name)
        if not writes:
            others = [v for v in entry.variables if v.writable and self.shader.access(entry.name, v.name).writes]
            writes = isinstance(variable.type, Texture) or (not others and bool(_OUTPUT.search(variable.name)))
        return ({"init": init} if reads or not writes else {}) | ({"output": True} if writes else {})


def _affordable(sizes: Sizes, values: Values) -> dict[str, int]:
    """The default sizes, cut down until a check takes no more than seconds."""
    params = dict(sizes.defaults)
    lengths = [sizes.length(buffer) for buffer in sizes.usage.indices]

    def is_too_large() -> bool:
        is_slow = sizes.invocations(params) * values.most_turns(params) > MAX_WORK
        unit, counts = sizes.dispatch
        is_wide = unit is Unit.WORKGROUPS and any(count.value(params) > MAX_WORKGROUPS for count in counts)
        return is_slow or is_wide or any(length.value(params) > MAX_LENGTH for length in lengths)

    # Smaller buffers than the code's own constants ask for would be indexed past their ends.
    while not sizes.is_fixed and params["side"] > SMALLEST_SIZE and is_too_large():
        params["n"] //= 4 if params["n"] > params["side"] else 2
        params["side"] //= 2
        params["edge"] = min(params["edge"], params["side"] // 2)
    return params


def _renamed(value: object, spellings: Mapping[str, str]) -> object:
    if isinstance(value, dict):
        return {key: _renamed(item, spellings) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, spellings) for item in value]
    return re.sub(r"\w+", lambda word: spellings.get(word[0], word[0]), value) if isinstance(value, str) else value


def _words_in(value: object) -> set[str]:
    if isinstance(value, dict | list):
        return {word for item in (value.values() if isinstance(value, dict) else value) for word in _words_in(item)}
    return set(re.findall(r"\w+", value)) if isinstance(value, str) else set()


def reference_template(outputs: Sequence[str], inputs: Sequence[Sequence[str]], params: Sequence[str]) -> str:
    """`inputs` has each variant's. One that only some have is optional, and one that Python reserves is in `others`."""
    names = list(dict.fromkeys(name for own in inputs for name in own))
    plain = [name for name in names if name.isidentifier() and not keyword.iskeyword(name)]
    shared = [name for name in plain if all(name in own for own in inputs)]
    arguments = [*shared, *(f"{name}=None" for name in plain if name not in shared)]
    returned = "the output" if len(outputs) == 1 else "a dict of the outputs"
    about = "What the kernel should compute.\n\nOnce it is written, remove the # before\n`reference` in the manifest.\n"
    lines = [f'"""{about}"""', "", "import numpy as np  # noqa: F401", "", ""]
    lines += [
        f"def reference({', '.join(arguments if plain == names else [*arguments, '**others'])}):",
        f'    """Return {returned}: {", ".join(outputs)}.',
        "",
        "    Float buffers arrive as float64 arrays. To get a param, add an argument of its name"
        + (f": {', '.join(params)}." if params else "."),
        *(f'    The input {name} is others["{name}"].' for name in names if name not in plain),
        '    """',
        '    raise NotImplementedError("write the reference")',
    ]
    return "\n".join(lines) + "\n"
