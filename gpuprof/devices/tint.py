"""Tint, the compiler of Dawn and so of Chrome."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuprof.devices.dialect import Dialect
from gpuprof.devices.interface import Rejected, Remark
from gpuprof.devices.portability import portability_warnings
from gpuprof.errors import Diagnostic, Location
from gpuprof.plan.builder import Planned
from gpuprof.plan.program import Program, Target
from gpuprof.wgsl.passes import rewrites
from gpuprof.wgsl.semantics.features import SUBGROUP_MATRIX
from gpuprof.wgsl.source import GENERATED, Source

# Each is asked for if the adapter has it.
FEATURES = (
    "timestamp-query", "subgroups", "subgroup-size-control", "shader-f16", "float32-filterable",
    "texture-formats-tier1", "texture-formats-tier2", "atomic-vec2u-min-max", SUBGROUP_MATRIX,
)  # fmt: skip

# Dawn says which of its calls it was in, on lines of their own.
_CONTEXT = re.compile(r"^\s*- While .*", re.MULTILINE)
# An error in an override expression is found only with the pipeline, and has its position in its text.
_INLINE = re.compile(r":(\d+):(\d+) error: (.*)")


@dataclass(frozen=True)
class Message:
    """WebGPU's `GPUCompilationMessage`. A `line` of 0 means that it has no position."""

    type: str
    text: str
    line: int
    offset: int
    length: int


def warnings_among(messages: Sequence[Message], module: int, code: str, encoding: str) -> list[Remark]:
    """Raises Rejected for the first error. Positions count the code units of `encoding`."""
    data = code.encode(encoding)
    unit = len(" ".encode(encoding))

    def characters(units: int) -> int:
        return len(data[: units * unit].decode(encoding, "ignore"))

    found: list[tuple[str, Remark]] = []
    for message in messages:
        span = range(characters(message.offset), characters(message.offset + message.length))
        remark = Remark(message.text, module, span=span if message.line else None)
        if message.type == "info" and found:
            kind, last = found.pop()
            found.append((kind, replace(last, notes=(*last.notes, remark))))
        else:
            found.append((message.type, remark))
    for kind, remark in found:
        if kind == "error":
            raise Rejected(remark)
    return [remark for kind, remark in found if kind == "warning"]


class Tint(Dialect):
    def target(self, rewriting: bool) -> Target:
        return Target(
            rewrites.FOR_TINT if rewriting else (),
            knows_coherent=False,
            has_format_tiers=True,
        )

    def read(self, remark: Remark, source: Source, fallback: Location) -> Diagnostic:
        if inline := _INLINE.search(remark.text):
            return Diagnostic(inline[3], source.locate_line(int(inline[1]), int(inline[2])))
        at = _locate(remark, source) or fallback
        parts = [_text(remark), *(_note(note, source, at) for note in remark.notes)]
        return Diagnostic("; ".join(dict.fromkeys(parts)), at)

    def warnings(self, program: Program, planned: Planned) -> Sequence[Diagnostic]:
        return portability_warnings(program, planned)


def _locate(remark: Remark, source: Source) -> Location | None:
    return None if remark.span is None else source.locate(remark.span.start, len(remark.span))


def _text(remark: Remark) -> str:
    """The first paragraph, on one line. What follows it lists every overload of a builtin."""
    paragraph = _CONTEXT.sub("", remark.text).strip().partition("\n\n")[0]
    return "; ".join(line.strip() for line in paragraph.splitlines())


def _note(note: Remark, source: Source, main: Location) -> str:
    at = _locate(note, source)
    if at is None or at.path == GENERATED:
        return _text(note)
    return f"at {at.seen_from(main)}, {_text(note)}"
