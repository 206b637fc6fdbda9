"""The names that WGSL itself declares."""

from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS as FUNCTIONS
from gpuprof.wgsl.semantics.predeclared import TYPE_NAMES as TYPES

__all__ = ["FUNCTIONS", "TYPES"]
