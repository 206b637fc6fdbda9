"""A program's WGSL, read as a stranger's."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gpuprof.capturing.events import Obstacle
from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.journal import Launch
from gpuprof.errors import Error
from gpuprof.files import MAX_TEXT_BYTES, Files, decode
from gpuprof.report.text import format_bytes
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.scanning import code_of
from gpuprof.wgsl.semantics.reflection import EntryPoint, Reflection
from gpuprof.wgsl.shader import Shader, load_shader
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import without_comments
from gpuprof.wgsl.values import Value

# No WGSL has these, and gpuprof's preprocessor would follow them to other files.
_FOREIGN = re.compile(r"[#$]|::|\bimport\b")
_PATH = Path("kernel.wgsl")


@dataclass(frozen=True, eq=False)
class Reading:
    """A pipeline's module, and the entry point that it runs."""

    code: str
    shader: Shader
    entry: EntryPoint
    # By name, and in their own types.
    overrides: dict[str, Value]


class Readings:
    """Each distinct pipeline is read once."""

    def __init__(self) -> None:
        self._modules: dict[str, Shader] = {}
        self._found: dict[object, Reading | str] = {}

    def of(self, launch: Launch) -> Reading:
        if launch.code is None:
            raise CannotSave(f"its shader is not WGSL, or {CannotSave.of(Obstacle.UNSEEN)}")
        key = launch.code, launch.entry, launch.constants
        if key not in self._found:
            try:
                self._found[key] = self._read(launch.code, launch)
            except CannotSave as why:
                self._found[key] = str(why)
            except Error as error:
                self._found[key] = f"gpuprof cannot read its WGSL: {error}"
        if isinstance(found := self._found[key], str):
            raise CannotSave(found)
        return found

    def _read(self, code: str, launch: Launch) -> Reading:
        if code not in self._modules:
            self._modules[code] = _load(code)
        shader = self._modules[code]
        entries = shader.entry_points
        name = launch.entry or next(iter(entries), "")
        if name not in entries:
            raise CannotSave.of(Obstacle.NOT_RUN)
        overrides = _overrides(shader.reflection, dict(launch.constants))
        reflection = shader.reflection.with_overrides(overrides)
        entry = reflection.entry_point(name)
        slots = Counter((v.group, v.binding) for v in entry.variables if v.space != "immediate")
        if max(slots.values(), default=0) > 1:
            raise CannotSave.of(Obstacle.NOT_RUN)
        return Reading(code, Shader(_PATH, reflection), entry, overrides)


def as_read(code: str) -> str:
    """As it will be once its file is opened."""
    try:
        return decode(code.encode()).text
    except UnicodeError:
        raise CannotSave("its WGSL is not text") from None


def _load(code: str) -> Shader:
    if len(code.encode()) > MAX_TEXT_BYTES:
        raise CannotSave(f"its WGSL is over the limit of {format_bytes(MAX_TEXT_BYTES)}")
    source = Source.of(str(_PATH), as_read(code))
    if found := _FOREIGN.search(code_of(source)) or _FOREIGN.search(without_comments(source)):
        raise CannotSave(f'its shader has "{found[0]}" outside a comment, and so is not WGSL')
    return load_shader(_PATH, Context({}, files=Files({str(_PATH): source.text})))


def _overrides(reflection: Reflection, constants: dict[str, float]) -> dict[str, Value]:
    """WebGPU gives each as a float, by its `@id` if it has one."""
    found: dict[str, Value] = {}
    for variable in reflection.module.variables:
        if variable.kind is not tree.Kind.OVERRIDE:
            continue
        value = constants.get(str(reflection.number_in(variable, "id")), constants.get(variable.name))
        if value is not None:
            type_ = str(reflection.type_of(variable))
            found[variable.name] = bool(value) if type_ == "bool" else int(value) if type_[0] in "iu" else value
    return found
