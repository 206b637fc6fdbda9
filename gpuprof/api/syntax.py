"""What an editor needs to know of WGSL: its words, and the patterns of its names and numbers."""

from __future__ import annotations

from gpuprof.wgsl.source import GENERATED
from gpuprof.wgsl.tokens import NAME, NUMBER
from gpuprof.wgsl.words import ATTRIBUTES, BUILTIN_VALUES, FUNCTIONS, KEYWORDS, TYPES

__all__ = ["FUNCTIONS", "GENERATED", "KEYWORDS", "NAME", "NUMBER", "PREDECLARED", "TYPES"]

PREDECLARED = KEYWORDS | TYPES | FUNCTIONS | ATTRIBUTES | BUILTIN_VALUES
