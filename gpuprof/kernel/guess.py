"""A manifest for a bare .wgsl file, guessed from its declarations."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.files import Files
from gpuprof.kernel.configuration import adapter_facts
from gpuprof.kernel.textures import guessed_shape
from gpuprof.kernel.toml_text import toml_key, toml_pair, toml_value
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.layout import Layout, unwrapped
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable
from gpuprof.wgsl.semantics.types import Array, Matrix, Sampler, Scalar, Struct, Texture, Type, Vector, runtime_array
from gpuprof.wgsl.shader import Shader, load_shader
from gpuprof.wgsl.values import Value

# The side of a guessed square, and of a cube. Both hold at most LENGTH elements.
SIDE = 256
CUBE_SIDE = 32
LENGTH = SIDE * SIDE

PADDING = re.compile(r"_*(pad|padding|unused|reserved)_?\d*|_+\d*|_pad\w*", re.IGNORECASE)
_ZERO = re.compile(r"offset|start|begin|base|first|flag|mode|index|(^|_)(off|min|id)($|_|\d)", re.IGNORECASE)
_LENGTH = re.compile(r"^(n|ne|num|total)$|len|count|size|num|elem|total|particles|^n_", re.IGNORECASE)
_SIDE = re.compile(r"^[mnkwh]$|width|height|row|col|dim|stride|^ld|^n[xy]$|res|^ne0?[01]$|shape", re.IGNORECASE)
_OUTPUT = re.compile(r"out|dst|dest|res|^[yc]$|next", re.IGNORECASE)


def guess_manifest(
    path: Path,
    files: Files,
    folders: Sequence[Path],
    params: Mapping[str, Value],
    reference: str = "",
    prelude: Sequence[Path] = (),
) -> str:
    shader = load_shader(path, Context({**adapter_facts(Adapter("")), **params}, folders, files, prelude))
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
    guesser = _Guesser(shader, dict(params))
    body = [line for entry in entries for line in guesser.variant(entry, alone=len(entries) == 1)]
    head = [f"# Guessed from {path.name}. Check every value against the host code that runs it.", "format = 1"]
    head += [f"source = {toml_value(path.name)}"]
    if folders:
        head.append(f"include = {toml_value([_relative(folder, path.parent) for folder in folders])}")
    if prelude:
        head.append(f"prelude = {toml_value([_relative(file, path.parent) for file in prelude])}")
    if reference:
        head += ["# Fill in the reference, then remove the # below. Until then, results are unchecked."]
        head += [f"# reference = {toml_value(reference)}", '# bytes = "8 * n"  # moved in an iteration, for GB/s']
    stages, tables = (body[:1], body[1:]) if len(entries) == 1 else ([], body)
    values = [toml_pair(name, value) for name, value in guesser.params.items()]
    return "\n".join([*head, *stages, "", "[params]", *values, *tables, ""])


def _relative(folder: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(folder, start)).as_posix()
    except ValueError:  # On another drive.
        return folder.as_posix()


class _Guesser:
    def __init__(self, shader: Shader, params: dict[str, Value]) -> None:
        self.shader = shader
        self.params = params
        self.length = "n"
        self.dimensions = 1

    def param(self, name: str, value: Value) -> str:
        self.params.setdefault(name, value)
        return name

    def variant(self, entry: EntryPoint, alone: bool) -> list[str]:
        self.dimensions = 3 if entry.workgroup_size[2] > 1 else 2 if entry.workgroup_size[1] > 1 else 1
        written = {v.type.dimension for v in entry.variables if isinstance(v.type, Texture) and v.writable}
        if written:
            self.dimensions = max(self.dimensions, 3 if written & {"3d", "2d_array"} else 2)
        if self.dimensions == 1:
            counts = [self.param("n", LENGTH if entry.invocations > 1 else SIDE)]
        else:
            side = self.param("side", SIDE) if self.dimensions == 2 else self.param("edge", CUBE_SIDE)
            counts = [side] * self.dimensions
        self.length = " * ".join(counts)
        prefix = "" if alone else f"variants.{toml_key(entry.name)}."
        keys = [f"stages = [{toml_value({'entry': entry.name, 'invocations': counts})}]"]
        tables: list[str] = []
        for variable in (v for v in entry.variables if not isinstance(v.type, Sampler)):
            table, values = self._variable(variable, entry)
            if isinstance(values, dict):
                tables += ["", f"[{prefix}{table}.{toml_key(variable.name)}]  # {variable.type}"]
                tables += [toml_pair(name, value) for name, value in values.items()]
            else:
                keys.append(f"args.{toml_key(variable.name)} = {toml_value(values)}  # {variable.type}")
        return ["\n".join(keys if alone else ["", f"[{prefix[:-1]}]", *keys]), *tables]

    def _variable(self, variable: Variable, entry: EntryPoint) -> tuple[str, object]:
        type_ = variable.type
        if isinstance(type_, Texture):
            side = self.param("edge", CUBE_SIDE) if self.dimensions == 3 else self.param("side", SIDE)
            return "buffers", {"shape": guessed_shape(type_, side), **self._role(variable, entry, True)}
        assert not isinstance(type_, Sampler)
        tail = runtime_array(type_)
        small = not tail and not variable.writable and type_.size <= 1024
        if variable.space == "immediate" or (small and (variable.space == "uniform" or isinstance(type_, Struct))):
            return "args", self._value(variable.name, type_)
        values: dict[str, object] = {}
        if tail:
            values["shape"] = [self.length, *Layout.of(Array(tail.element, 1), None).shape[1:]]
        element = unwrapped(type_)
        while isinstance(element, Array | Vector):
            element = element.element
        atomic = isinstance(element, Scalar) and element.atomic
        return "buffers", values | self._role(variable, entry, not atomic)

    def _role(self, variable: Variable, entry: EntryPoint, random: bool) -> dict[str, object]:
        init = ("uniform" if isinstance(variable.type, Texture) else "normal") if random else "zeros"
        reads, writes = self.shader.access(entry.name, variable.name) if variable.writable else (True, False)
        if isinstance(variable.type, Texture) and variable.writable:
            reads = "read" in variable.type.access
            writes = True
        if not writes and variable.writable:
            others = [v.name for v in entry.variables if v.writable and self.shader.access(entry.name, v.name).writes]
            writes = not others and bool(_OUTPUT.search(variable.name))
        return ({"init": init} if reads else {}) | ({"output": True} if writes else {})

    def _value(self, name: str, type_: Type, siblings: Sequence[str] = ()) -> object:
        if isinstance(type_, Struct):
            names = [member.name for member in type_.members]
            return {m.name: self._value(m.name, m.type, names) for m in type_.members if not PADDING.fullmatch(m.name)}
        if isinstance(type_, Matrix):
            rows = range(type_.element.count)
            return [[float(row == column) for row in rows] for column in range(type_.count or 1)]
        if isinstance(type_, Vector) and type_.element.name[0] in "iu" and re.search("size|dim|res|shape|grid", name):
            return [self.param("side", SIDE)] * 2 + [1] * (type_.count - 2)
        if not isinstance(type_, Scalar):
            return [self._value(name, type_.element)] * (type_.count or 1)
        if name in self.params and name != "n":
            return name
        if type_.name[0] == "f":
            return 1e-5 if "eps" in name.lower() else 0.01 if re.search("^dt$|delta|time_?step", name.lower()) else 1.0
        if _ZERO.search(name):
            return 0
        # Beside other extents, `n` or `size` is one of several, and no longer the whole length.
        alone = not any(_SIDE.search(other) for other in siblings if other.lower() != "n")
        if _LENGTH.search(name) and alone and (name.lower() != "n" or self.dimensions == 1):
            return self.length
        return self.param("side", SIDE) if _SIDE.search(name) or name.lower() in ("n", "size") else 1


def reference_template(outputs: Sequence[str], inputs: Sequence[str], params: Sequence[str]) -> str:
    returned = "the output" if len(outputs) == 1 else "a dict of the outputs"
    return (
        '"""What the kernel should compute."""\n\nimport numpy as np  # noqa: F401\n\n\n'
        f"def reference({', '.join(inputs)}):\n"
        f'    """Return {returned}: {", ".join(outputs)}.\n\n'
        "    Float buffers arrive as float64 arrays. To get a param, add an argument of its name"
        f'{": " + ", ".join(params) if params else ""}.\n    """\n'
        '    raise NotImplementedError("write the reference")\n'
    )
