"""What can be told from text that is not yet WGSL, as it still holds directives and placeholders."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax.lexer import NAME, without_comments

_PLACEHOLDER = re.compile(r"\$\{[^{}\n]*\}")
_DECLARATION = re.compile(
    rf"[{{}}]|\b(?P<kind>fn|struct|alias|const|override|let|var|define)(?:\s*<[^<>;]{{0,60}}>\s*|\s+)(?P<name>{NAME})"
)
_IMPORT_PATH = re.compile(r'^[^\S\n]*#[^\S\n]*define_import_path\s+"?([^\s;"]+)', re.MULTILINE)
_ENTRY_POINT = re.compile(r"@\s*(compute|vertex|fragment)\b")


class Declared(NamedTuple):
    name: str
    start: int
    at_module_scope: bool


def code_of(source: Source) -> str:
    """The text with its comments blanked. `${n // 2}` holds none."""
    masked = _PLACEHOLDER.sub(lambda match: match[0].replace("//", "\0\0"), source.text)
    return without_comments(Source(masked, source.spans)).replace("\0", "/")


def declarations(code: str) -> Iterator[Declared]:
    """Those of every branch, as found by their keywords. This is too rough to link by."""
    depth = 0
    for match in _DECLARATION.finditer(code):
        if match[0] == "{":
            depth += 1
        elif match[0] == "}":
            depth = max(0, depth - 1)
        else:
            is_local = match["kind"] == "let" or (match["kind"] in ("const", "var") and depth > 0)
            yield Declared(match["name"], match.start(), not is_local)


def module_names(code: str) -> set[str]:
    return {declared.name for declared in declarations(code) if declared.at_module_scope}


def import_path(text: str) -> str:
    """The name that a naga_oil module gives itself, if it does."""
    match = _IMPORT_PATH.search(text) if "define_import_path" in text else None
    return match[1] if match else ""


def has_entry_point(code: str) -> bool:
    return _ENTRY_POINT.search(code) is not None
