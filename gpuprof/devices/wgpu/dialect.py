"""naga, the compiler of wgpu."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.devices.dialect import Dialect
from gpuprof.devices.interface import Remark
from gpuprof.devices.portability import barrier_warnings, portability_warnings
from gpuprof.devices.wgpu.messages import compiler_error
from gpuprof.errors import Diagnostic, Location
from gpuprof.plan.builder import Planned
from gpuprof.plan.program import Program, Target
from gpuprof.wgsl.passes import rewrites
from gpuprof.wgsl.source import Source


class Naga(Dialect):
    known_crash = "passing a pointer to part of a local variable, as in f(&a[1])"
    bounds_every_loop = True

    def target(self, rewriting: bool) -> Target:
        return Target(rewrites.FOR_WGPU if rewriting else rewrites.ALWAYS_FOR_WGPU)

    def read(self, remark: Remark, source: Source, fallback: Location) -> Diagnostic:
        return compiler_error(remark.text, source, fallback)

    def warnings(self, program: Program, planned: Planned) -> Sequence[Diagnostic]:
        return [*barrier_warnings(program), *portability_warnings(program, planned)]
