"""What an editor needs to know of WGSL: its words, and the patterns of its names and numbers."""

from __future__ import annotations

from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS as FUNCTIONS
from gpuprof.wgsl.semantics.predeclared import TYPE_NAMES as TYPES
from gpuprof.wgsl.source import GENERATED
from gpuprof.wgsl.syntax import words
from gpuprof.wgsl.syntax.lexer import NAME, NUMBER
from gpuprof.wgsl.syntax.words import ATTRIBUTES, BUILTIN_VALUES

__all__ = [
    "ATTRIBUTES",
    "BUILTIN_VALUES",
    "FUNCTIONS",
    "GENERATED",
    "KEYWORDS",
    "NAME",
    "NUMBER",
    "PREDECLARED",
    "TYPES",
]

KEYWORDS = words.KEYWORDS | words.SPACES_AND_MODES
PREDECLARED = KEYWORDS | TYPES | FUNCTIONS | ATTRIBUTES | BUILTIN_VALUES
